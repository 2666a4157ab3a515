//! Gamma-Gamma (Fader, Hardie and Lee, 2005): gamma-distributed amounts whose rate is
//! gamma-distributed over customers. As in the paper, it uses repeat visits only.

use statrs::function::beta::ln_beta;
use statrs::function::gamma::digamma;

use super::forecast::SpendForecast;
use super::net_spend::sum_net_spend;
use crate::customer::History;
use crate::model::estimate::{ParameterEstimates, ParameterScale};
use crate::model::numeric::optimise::{fit_rows, sum_in_chunks};
use crate::model::numeric::vector_ops::add_scaled;
use crate::model::{FitError, ModelError};

/// With q at or below one the mean spend would be infinite.
const PARAMETER_NAMES: [(&str, ParameterScale); 3] = [
    ("p", ParameterScale::Positive),
    ("q", ParameterScale::AboveOne),
    ("gamma", ParameterScale::Positive),
];

#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct GammaGamma {
    p: f64,
    q: f64,
    gamma: f64,
}

pub(super) fn fit(histories: &[History]) -> Result<ParameterEstimates, FitError> {
    let mut rows: Vec<(f64, f64)> =
        histories.iter().map(|history| sum_net_spend(history, 1)).collect();
    rows.retain(|&(_, total)| total > 0.0);
    if rows.is_empty() {
        return Err(FitError::NoRepeatSpend);
    }
    // Fitting in units of a typical amount keeps any currency inside the optimiser's bounds.
    let customer_count = rows.len() as f64;
    let ln_unit =
        rows.iter().map(|(count, total)| (total / count).ln()).sum::<f64>() / customer_count;
    let objective = |mut rows: Vec<(f64, f64)>| {
        rows.sort_by_key(|&(count, _)| count as u32);
        move |unconstrained: &[f64], gradient: &mut [f64]| {
            let (p, q, gamma) = (
                unconstrained[0].exp(),
                1.0 + unconstrained[1].exp(),
                (unconstrained[2] + ln_unit).exp(),
            );
            sum_in_chunks(&rows, 8192, gradient, |rows, gradient| {
                let model = GammaGamma { p, q, gamma };
                let groups = rows.chunk_by(|a, b| a.0 == b.0);
                groups.map(|group| model.log_likelihood(group, gradient)).sum()
            })
        }
    };
    let (mut optimum, covariance) = fit_rows(&rows, &[1.0, 1.0, 0.0], objective);
    optimum.point[2] += ln_unit;
    // Adds each density's factor of 1 / mean amount, which does not depend on the parameters.
    optimum.log_likelihood -= customer_count * ln_unit;
    Ok(ParameterEstimates::new(&PARAMETER_NAMES, &optimum, covariance.as_ref()))
}

impl GammaGamma {
    pub(super) fn from_estimate(estimate: &ParameterEstimates) -> Result<GammaGamma, ModelError> {
        let [p, q, gamma] = estimate.get_all(&PARAMETER_NAMES)?;
        Ok(GammaGamma { p, q, gamma })
    }

    /// The log-likelihood of customers with the same repeat count, each given as that count and
    /// their total spend. Adds its gradient to `gradient`.
    fn log_likelihood(&self, group: &[(f64, f64)], gradient: &mut [f64]) -> f64 {
        let Self { p, q, gamma } = *self;
        let (shape, customer_count) = (p * group[0].0, group.len() as f64);
        let (mut ln_spend_shares, mut ln_prior_shares, mut prior_share) = (0.0, 0.0, 0.0);
        for &(_, total) in group {
            ln_spend_shares -= (gamma / total).ln_1p();
            ln_prior_shares -= (total / gamma).ln_1p();
            prior_share += gamma / (gamma + total);
        }
        let digamma_total = digamma(shape + q);
        let derivatives = [
            shape * (ln_spend_shares + customer_count * (digamma_total - digamma(shape))),
            (q - 1.0) * (ln_prior_shares + customer_count * (digamma_total - digamma(q))),
            customer_count * q - (shape + q) * prior_share,
        ];
        add_scaled(gradient, 1.0, &derivatives);
        shape * ln_spend_shares + q * ln_prior_shares - customer_count * ln_beta(shape, q)
    }

    pub(super) fn forecast_spend(&self, history: &History) -> SpendForecast {
        let (count, total) = sum_net_spend(history, 1);
        let shape = self.p * count + self.q;
        let mean_relative_variance = 1.0 / (shape - 2.0).max(0.5);
        SpendForecast {
            per_visit: self.p * (self.gamma + total) / (shape - 1.0),
            mean_relative_variance,
            visit_relative_variance: (1.0 + mean_relative_variance) / self.p,
        }
    }
}
