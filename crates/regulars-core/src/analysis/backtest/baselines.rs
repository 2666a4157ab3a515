//! Naive forecasts, which a useful model must outperform.

use super::accuracy::{ForecastEvaluation, HoldoutPrediction};
use super::holdout::{HoldoutCustomer, HoldoutSplit};
use crate::analysis::checked_ratio;

/// The minimum denominator of a customer's visit rate. Without it, two visits in a new customer's
/// first week would be extrapolated to a very high rate.
const MIN_AGE_DAYS: i32 = 28;

pub(super) fn evaluate_baselines(holdout: &HoldoutSplit) -> Vec<ForecastEvaluation> {
    let HoldoutSplit { cutoff, known, .. } = holdout;
    let holdout_days = f64::from(holdout.day_count());
    let age_days = |customer: &HoldoutCustomer| *cutoff - customer.first_visit();
    // Extrapolates the rate of repeat visits in the last `window_days` over the holdout.
    let extrapolate_visits = |customer: &HoldoutCustomer, window_days: i32| {
        let repeat_visits = &customer.history.visits[1..customer.prior_visit_count];
        let recent_count =
            repeat_visits.iter().filter(|visit| *cutoff - visit.day < window_days).count();
        recent_count as f64 / f64::from(age_days(customer).max(MIN_AGE_DAYS).min(window_days))
            * holdout_days
    };
    let sum_by = |metric: &dyn Fn(&HoldoutCustomer) -> f64| known.iter().map(metric).sum::<f64>();
    let pooled_rate = checked_ratio(
        sum_by(&|customer| customer.prior_visit_count as f64 - 1.0),
        sum_by(&|customer| age_days(customer).into()),
    );
    let mean_spends: Vec<f64> = known.iter().map(compute_mean_spend).collect();

    let evaluate = |name: &str, predict_visits: &dyn Fn(&HoldoutCustomer) -> f64| {
        let predict = |(customer, spend): (&HoldoutCustomer, &f64)| {
            let visits = predict_visits(customer);
            HoldoutPrediction {
                visits,
                // The probability that a Poisson count is at least 1.
                p_visit: -(-visits).exp_m1(),
                revenue: visits * spend,
                visits_interval: None,
                revenue_interval: None,
            }
        };
        ForecastEvaluation::from_predictions(
            name.into(),
            known.iter().zip(&mean_spends).map(predict).collect(),
            known,
        )
    };
    vec![
        evaluate("own-pace", &|customer| extrapolate_visits(customer, i32::MAX)),
        evaluate("last-period", &|customer| extrapolate_visits(customer, holdout.day_count())),
        evaluate("average-pace", &|_| pooled_rate.unwrap_or(0.0) * holdout_days),
        evaluate("no-visits", &|_| 0.0),
    ]
}

fn compute_mean_spend(customer: &HoldoutCustomer) -> f64 {
    let known_history = customer.known_history();
    let priced_visit_count =
        known_history.visits.iter().filter(|visit| visit.spend.is_some()).count();
    checked_ratio(known_history.net_spend().units(), priced_visit_count as f64)
        .unwrap_or(0.0)
        .max(0.0)
}
