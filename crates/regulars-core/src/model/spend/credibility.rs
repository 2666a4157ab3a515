//! The default spend model: a customer's recent mean, shrunk towards the population's on a log
//! scale.
//!
//! The fit minimises the error of predicting each amount from the preceding ones, so it assumes no
//! distribution: zero amounts are valid, and the influence of an outlier is damped.

use super::forecast::SpendForecast;
use super::net_spend::unrefunded_share;
use crate::customer::{History, Money};
use crate::model::ModelError;
use crate::model::estimate::{ParameterEstimates, ParameterPrior, ParameterScale};
use crate::model::numeric::optimise::{Optimiser, estimate_covariance, with_numeric_gradient};

/// The number of most recent visits that a prediction uses.
const MAX_RECENT_VISITS: usize = 48;
/// The fit subsamples customers to keep to about this many predicted amounts.
const MAX_PREDICTION_COUNT: usize = 20_000;
/// Above this ratio of amount to prediction, the loss grows logarithmically instead of linearly.
const OUTLIER_RATIO: f64 = 10.0;

const EMPIRICAL_PARAMETER_NAMES: [(&str, ParameterScale); 2] =
    [("typical_spend", ParameterScale::NonNegative), ("scatter", ParameterScale::NonNegative)];

fn parameter_priors() -> [ParameterPrior; 4] {
    [
        ParameterPrior::new("prior_ratio", ParameterScale::Positive, 1.0, 0.5),
        ParameterPrior::new("prior_visits", ParameterScale::Positive, 1.0, 1.0),
        ParameterPrior::new("memory", ParameterScale::Probability, 0.97, 0.15),
        ParameterPrior::new("floor", ParameterScale::Positive, 0.1, 1.0),
    ]
}

#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct CredibilityModel {
    typical_spend: f64,
    relative_variance: f64,
    /// The logarithm of the prediction for a customer with no amounts, relative to `typical_spend`.
    ln_prior_ratio: f64,
    /// The weight of that prior prediction, in visits.
    prior_visits: f64,
    /// The factor by which each later visit multiplies a visit's weight (`memory` in the JSON).
    decay_factor: f64,
    /// Added to a customer's relative mean, so that a mean of zero has a finite logarithm (`floor`
    /// in the JSON).
    mean_offset: f64,
}

/// The number of amounts, and their exponentially decayed weight and total.
#[derive(Clone, Copy, Default)]
struct SpendStatistics {
    visit_count: f64,
    weight: f64,
    total: f64,
}

#[inline]
fn recent_amounts(history: &History) -> impl Iterator<Item = f64> {
    let scale = unrefunded_share(history) / Money::PER_UNIT as f64;
    let recent = &history.visits[history.visits.len().saturating_sub(MAX_RECENT_VISITS)..];
    recent.iter().filter_map(move |visit| Some(visit.spend?.0 as f64 * scale))
}

pub(super) fn fit(histories: &[History]) -> ParameterEstimates {
    let prediction_count: usize =
        histories.iter().map(|history| history.visits.len().clamp(1, MAX_RECENT_VISITS) - 1).sum();
    let sample = histories.iter().step_by(prediction_count.div_ceil(MAX_PREDICTION_COUNT).max(1));
    let mut customers: Vec<Vec<f64>> =
        sample.map(|history| recent_amounts(history).collect()).collect();
    let mut positive_amounts: Vec<f64> =
        customers.iter().flatten().copied().filter(|&amount| amount > 0.0).collect();
    if positive_amounts.is_empty() {
        positive_amounts
            .extend(histories.iter().flat_map(recent_amounts).filter(|&amount| amount > 0.0));
    }
    positive_amounts.sort_unstable_by(f64::total_cmp);
    let typical_spend = positive_amounts.get(positive_amounts.len() / 2).copied().unwrap_or(0.0);
    customers.retain(|amounts| amounts.len() > 1 && typical_spend > 0.0);
    customers.iter_mut().flatten().for_each(|amount| *amount /= typical_spend);

    let priors = parameter_priors();
    let quasi_likelihood = with_numeric_gradient(|unconstrained| {
        let mut total = 0.0;
        // The gamma quasi-likelihood, whose maximum gives predictions that are unbiased on average.
        CredibilityModel::new(unconstrained, [1.0, 0.0]).replay_predictions(
            &customers,
            |ratio, ln_prediction, _| {
                let loss = if ratio > OUTLIER_RATIO {
                    OUTLIER_RATIO * (1.0 + (ratio / OUTLIER_RATIO).ln())
                } else {
                    ratio
                };
                total -= loss + ln_prediction;
            },
        );
        total
    });
    let objective = |unconstrained: &[f64], gradient: &mut [f64]| {
        quasi_likelihood(unconstrained, gradient)
            + ParameterPrior::ln_prior(&priors, unconstrained, gradient)
    };
    let start = ParameterPrior::collect_means(&priors);
    let optimiser = Optimiser {
        tolerance: 1e-4,
        max_evaluations: 60,
        initial_covariance: estimate_covariance(objective, &start),
        ..Optimiser::new(prediction_count.min(MAX_PREDICTION_COUNT) as f64)
    };
    let optimum = optimiser.find_maximum(objective, &start);

    let model = CredibilityModel::new(&optimum.point, [1.0, 0.0]);
    let (mut sum_of_squares, mut degrees_of_freedom) = (0.0, 0.0_f64);
    model.replay_predictions(&customers, |ratio, _, statistics| {
        sum_of_squares += (ratio.min(OUTLIER_RATIO) - 1.0).powi(2);
        degrees_of_freedom += 1.0 + 1.0 / (statistics.visit_count + model.prior_visits);
    });
    let covariance = estimate_covariance(objective, &optimum.point);
    let mut estimate = ParameterEstimates::with_priors(&priors, optimum, covariance.as_ref());
    for ((name, _), value) in EMPIRICAL_PARAMETER_NAMES
        .iter()
        .zip([typical_spend, sum_of_squares / degrees_of_freedom.max(1.0)])
    {
        estimate.insert(name, value, None);
    }
    estimate
}

impl CredibilityModel {
    fn new(
        unconstrained: &[f64],
        [typical_spend, relative_variance]: [f64; 2],
    ) -> CredibilityModel {
        CredibilityModel {
            typical_spend,
            relative_variance,
            ln_prior_ratio: unconstrained[0],
            prior_visits: unconstrained[1].exp(),
            decay_factor: ParameterScale::Probability.to_constrained(unconstrained[2]),
            mean_offset: unconstrained[3].exp(),
        }
    }

    pub(super) fn from_estimate(
        estimate: &ParameterEstimates,
    ) -> Result<CredibilityModel, ModelError> {
        Ok(CredibilityModel::new(
            &estimate.get_unconstrained(&parameter_priors())?,
            estimate.get_all(&EMPIRICAL_PARAMETER_NAMES)?,
        ))
    }

    #[inline]
    fn add_amount(&self, statistics: SpendStatistics, amount: f64) -> SpendStatistics {
        SpendStatistics {
            visit_count: statistics.visit_count + 1.0,
            weight: self.decay_factor * statistics.weight + 1.0,
            total: self.decay_factor * statistics.total + amount,
        }
    }

    /// The logarithm of the predicted amount, relative to `typical_spend`.
    #[inline]
    fn ln_prediction(&self, statistics: SpendStatistics) -> f64 {
        let mean = statistics.total
            / (statistics.weight.max(1.0) * self.typical_spend.max(f64::MIN_POSITIVE));
        let ln_customer_mean = ((mean + self.mean_offset) / (1.0 + self.mean_offset)).ln();
        (statistics.visit_count * ln_customer_mean + self.prior_visits * self.ln_prior_ratio)
            / (statistics.visit_count + self.prior_visits)
    }

    /// For each amount after a customer's first, calls `on_prediction` with the ratio of the amount
    /// to its prediction, the prediction's logarithm, and the statistics that it was made from.
    fn replay_predictions(
        &self,
        customers: &[Vec<f64>],
        mut on_prediction: impl FnMut(f64, f64, SpendStatistics),
    ) {
        for amounts in customers {
            let mut statistics = self.add_amount(SpendStatistics::default(), amounts[0]);
            for &amount in &amounts[1..] {
                let ln_prediction = self.ln_prediction(statistics);
                on_prediction(amount * (-ln_prediction).exp(), ln_prediction, statistics);
                statistics = self.add_amount(statistics, amount);
            }
        }
    }

    #[inline]
    pub(super) fn forecast_spend(&self, history: &History) -> SpendForecast {
        let statistics = recent_amounts(history)
            .fold(SpendStatistics::default(), |statistics, amount| {
                self.add_amount(statistics, amount)
            });
        // If no amount is positive, there is no scale to shrink on, and the prediction is zero.
        let ratio =
            if self.typical_spend > 0.0 { self.ln_prediction(statistics).exp() } else { 0.0 };
        SpendForecast {
            per_visit: self.typical_spend * ratio,
            mean_relative_variance: self.relative_variance
                / (statistics.visit_count + self.prior_visits),
            visit_relative_variance: self.relative_variance,
        }
    }
}
