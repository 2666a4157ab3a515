//! BG/NBD (Fader, Hardie and Lee, 2005): Poisson visits, and a beta-distributed probability of
//! dropout after each repeat visit. MBG/NBD (Batislam, Denizel and Filiztekin, 2007) also allows
//! dropout after the first visit.

use statrs::function::beta::ln_beta;
use statrs::function::gamma::{digamma, ln_gamma};
use statrs::function::logistic::logistic;

use super::horizon::{ConditionalForecast, ForecastHorizon, integrate_next_visit};
use super::recency_frequency::{
    DAYS_PER_WEEK, RecencyFrequency, RecencyFrequencyDays, mean_gap_weeks,
};
use crate::model::ModelError;
use crate::model::estimate::{ParameterEstimates, ParameterScale};
use crate::model::numeric::optimise::{fit_rows, sum_in_chunks};
use crate::model::numeric::quadrature::{LomaxSurvival, coarse_nodes};
use crate::model::numeric::vector_ops::add_scaled;

const PARAMETER_NAMES: [(&str, ParameterScale); 4] = [
    ("r", ParameterScale::Positive),
    ("alpha", ParameterScale::Positive),
    ("a", ParameterScale::Positive),
    ("b", ParameterScale::Positive),
];

/// The visit rate is gamma(`r`, `alpha`), in weeks, and the dropout probability is beta(`a`, `b`).
#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct BetaGeometric {
    r: f64,
    alpha: f64,
    a: f64,
    b: f64,
    /// Selects MBG/NBD.
    is_modified: bool,
}

pub(super) fn fit(rows: &[RecencyFrequencyDays], is_modified: bool) -> ParameterEstimates {
    let objective = |rows| {
        let rows = RecencyFrequencyDays::count_distinct(rows);
        move |unconstrained: &[f64], gradient: &mut [f64]| {
            let [r, alpha, a, b] = std::array::from_fn(|index| unconstrained[index].exp());
            let model = BetaGeometric { r, alpha, a, b, is_modified };
            sum_in_chunks(&rows, 8192, gradient, |rows, gradient| {
                let groups = rows.chunk_by(|a, b| a.0.repeats == b.0.repeats);
                groups.map(|group| model.log_likelihood(group, gradient)).sum()
            })
        }
    };
    let (optimum, covariance) =
        fit_rows(rows, &[0.0, mean_gap_weeks(rows).ln(), 0.0, 1.0], objective);
    ParameterEstimates::new(&PARAMETER_NAMES, &optimum, covariance.as_ref())
}

impl BetaGeometric {
    pub(super) fn from_estimate(
        estimate: &ParameterEstimates,
        is_modified: bool,
    ) -> Result<BetaGeometric, ModelError> {
        let [r, alpha, a, b] = estimate.get_all(&PARAMETER_NAMES)?;
        Ok(BetaGeometric { r, alpha, a, b, is_modified })
    }

    /// The number of visits after which the customer could have dropped out.
    fn count_dropout_opportunities(&self, repeats: f64) -> f64 {
        repeats + f64::from(u8::from(self.is_modified))
    }

    fn purchase_survival(&self, repeats: f64) -> LomaxSurvival {
        LomaxSurvival { scale: self.alpha, shape: self.r + repeats }
    }

    fn ln_dropout_odds(&self, customer: RecencyFrequency) -> f64 {
        let opportunity_count = self.count_dropout_opportunities(customer.repeats);
        if opportunity_count == 0.0 {
            return f64::NEG_INFINITY;
        }
        let purchase =
            self.purchase_survival(customer.repeats).conditional_on(customer.last_visit_weeks);
        (self.a / (self.b + (opportunity_count - 1.0))).ln()
            - purchase.ln_at(customer.age_weeks - customer.last_visit_weeks)
    }

    pub(super) fn p_alive(&self, customer: RecencyFrequency) -> f64 {
        logistic(-self.ln_dropout_odds(customer))
    }

    /// The log-likelihood of customers with the same repeat count. Adds its gradient with respect
    /// to the parameters' logarithms to `gradient`.
    fn log_likelihood(&self, group: &[(RecencyFrequencyDays, f64)], gradient: &mut [f64]) -> f64 {
        let Self { r, alpha, a, b, .. } = *self;
        let repeats = f64::from(group[0].0.repeats);
        let (opportunity_count, purchase) =
            (self.count_dropout_opportunities(repeats), self.purchase_survival(repeats));
        let (mut total, mut customer_count) = (0.0, 0.0);
        for &(row, count) in group {
            let customer = row.to_weeks();
            let ln_odds = self.ln_dropout_odds(customer);
            let p_dropped_out = logistic(ln_odds);
            let ends = [
                (p_dropped_out, customer.last_visit_weeks),
                (1.0 - p_dropped_out, customer.age_weeks),
            ];
            for (probability, t) in ends {
                let derivatives =
                    [purchase.ln_at(t) * r / purchase.shape, t * purchase.hazard_at(t)];
                add_scaled(gradient, count * probability, &derivatives);
            }
            if opportunity_count > 0.0 {
                add_scaled(
                    &mut gradient[2..],
                    count * p_dropped_out,
                    &[1.0, -b / (b + (opportunity_count - 1.0))],
                );
            }
            let ln_one_plus_odds = ln_odds.max(0.0) + (-ln_odds.abs()).exp().ln_1p();
            total += count * (purchase.ln_at(customer.age_weeks) + ln_one_plus_odds);
            customer_count += count;
        }
        let digamma_difference = digamma(a + b) - digamma(a + b + opportunity_count);
        let derivatives = [
            r * (digamma(r + repeats) - digamma(r)),
            -repeats,
            a * digamma_difference,
            b * (digamma_difference + digamma(b + opportunity_count) - digamma(b)),
        ];
        add_scaled(gradient, customer_count, &derivatives);
        let ln_count_factor = ln_gamma(r + repeats) - ln_gamma(r) - repeats * alpha.ln();
        total
            + customer_count * (ln_count_factor + ln_beta(a, b + opportunity_count) - ln_beta(a, b))
    }

    pub(super) fn forecast_if_alive(
        &self,
        customer: RecencyFrequency,
        horizon: ForecastHorizon,
    ) -> ConditionalForecast {
        let purchase = self.purchase_survival(customer.repeats).conditional_on(customer.age_weeks);
        let moments_within = |weeks| {
            self.compute_visit_moments(
                purchase,
                self.b + self.count_dropout_opportunities(customer.repeats),
                weeks,
            )
        };
        let (visits, visits_squared) = moments_within(horizon.weeks);
        // Integration by parts: the final discount factor times all visits, plus the integral of
        // cumulative visits over the rest of the discount factor's range.
        let last_factor = (-horizon.discount_per_week * horizon.weeks).exp();
        let mut discounted_visits = last_factor * visits;
        if last_factor < 1.0 {
            for (discount_fraction, weight) in coarse_nodes(1.0 - last_factor) {
                discounted_visits += weight
                    * moments_within(-(-discount_fraction).ln_1p() / horizon.discount_per_week).0;
            }
        }
        let (p_visit, wait_weeks) = integrate_next_visit([purchase], horizon.weeks);
        ConditionalForecast {
            purchase_survival: purchase,
            p_visit,
            wait_weeks,
            visits,
            visits_squared,
            discounted_visits,
        }
    }

    /// The mean and mean square of the visit count within `weeks`. The k-th visit occurs if a
    /// negative binomial count reaches k and the customer survives k - 1 dropout opportunities.
    /// Unlike the published closed form, that sum has no pole at a = 1.
    fn compute_visit_moments(&self, purchase: LomaxSurvival, b: f64, weeks: f64) -> (f64, f64) {
        const RESCALE_THRESHOLD: f64 = 1e100;
        let odds = weeks / (purchase.scale + weeks);
        // The first terms underflow for a high visit rate, so a term is `mass * exp(ln_unit)`.
        let (mut mass, mut ln_unit) = (1.0, purchase.ln_at(weeks));
        let mut unit = ln_unit.exp();
        let (mut p_count_reached, mut p_no_dropout) = (-ln_unit.exp_m1(), 1.0);
        let (mut mean, mut mean_square) = (0.0, 0.0);
        let max_term_count = 1000 + 10 * (weeks * DAYS_PER_WEEK) as u32;
        for k in (1..max_term_count).map(f64::from) {
            let p_kth_visit = p_count_reached * p_no_dropout;
            if p_kth_visit <= 1e-9 * mean {
                break;
            }
            mean += p_kth_visit;
            mean_square += (2.0 * k - 1.0) * p_kth_visit;
            mass *= odds * (purchase.shape + k - 1.0) / k;
            if mass > RESCALE_THRESHOLD {
                (mass, ln_unit) = (mass / RESCALE_THRESHOLD, ln_unit + RESCALE_THRESHOLD.ln());
                unit = ln_unit.exp();
            }
            p_count_reached -= mass * unit;
            p_no_dropout *= (b + k - 1.0) / (self.a + b + k - 1.0);
        }
        (mean, mean_square)
    }
}
