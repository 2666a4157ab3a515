//! Forecast accuracy for known customers.

use serde::Serialize;

use super::holdout::HoldoutCustomer;
use crate::analysis::checked_ratio;
use crate::engine::Score;

/// One customer's forecast for the holdout period.
#[derive(Clone, Copy, Debug)]
pub(super) struct HoldoutPrediction {
    /// The expected number of visits.
    pub visits: f64,
    /// The probability of at least one visit.
    pub p_visit: f64,
    /// The expected revenue.
    pub revenue: f64,
    /// The 80% prediction interval of the visits. Baselines have none.
    pub visits_interval: Option<[f64; 2]>,
    /// The 80% prediction interval of the revenue. Baselines have none.
    pub revenue_interval: Option<[f64; 2]>,
}

impl From<&Score> for HoldoutPrediction {
    fn from(score: &Score) -> HoldoutPrediction {
        HoldoutPrediction {
            visits: score.expected_visits,
            p_visit: score.p_visit,
            revenue: score.clv,
            visits_interval: Some([score.visits_low.into(), score.visits_high.into()]),
            revenue_interval: Some([score.clv_low, score.clv_high]),
        }
    }
}

/// The accuracy of one model or baseline.
#[derive(Debug, Serialize)]
pub struct ForecastEvaluation {
    /// The name of the model or baseline.
    pub name: String,
    /// Accuracy over all known customers.
    pub all: ForecastAccuracy,
    /// Accuracy over customers with two or more visits up to the cutoff.
    pub repeat: ForecastAccuracy,
    /// Accuracy over customers with one visit up to the cutoff.
    pub one_time: ForecastAccuracy,
}

/// Accuracy metrics for a group of customers. A metric is `None` where it is undefined, as for an
/// empty group.
#[derive(Debug, Serialize)]
pub struct ForecastAccuracy {
    /// The number of customers.
    pub customers: usize,
    /// Total visits in the holdout.
    pub actual_visits: f64,
    /// Total expected visits.
    pub predicted_visits: f64,
    /// The root mean squared error of the customers' visits.
    pub rmse: Option<f64>,
    /// `predicted_visits / actual_visits - 1`.
    pub bias: Option<f64>,
    /// The Brier score of `p_visit`.
    pub brier: Option<f64>,
    /// The area under the ROC curve of `p_visit`.
    pub auc: Option<f64>,
    /// Total revenue in the holdout, net of refunds.
    pub actual_revenue: f64,
    /// Total expected revenue.
    pub predicted_revenue: f64,
    /// The root mean squared error of the customers' revenue.
    pub revenue_rmse: Option<f64>,
    /// `predicted_revenue / actual_revenue - 1`.
    pub revenue_bias: Option<f64>,
    /// The share of customers whose visits are inside their 80% interval.
    pub visits_coverage: Option<f64>,
    /// The share of customers whose revenue is inside their 80% interval.
    pub revenue_coverage: Option<f64>,
}

type PredictionPair<'a> = (&'a HoldoutPrediction, &'a HoldoutCustomer);

impl ForecastEvaluation {
    /// `predictions` must have one element for each of `customers`, in the same order.
    pub(super) fn from_predictions(
        name: String,
        predictions: Vec<HoldoutPrediction>,
        customers: &[HoldoutCustomer],
    ) -> ForecastEvaluation {
        assert_eq!(
            predictions.len(),
            customers.len(),
            "expected one prediction per known customer"
        );
        let all: Vec<PredictionPair> = predictions.iter().zip(customers).collect();
        let (one_time, repeat): (Vec<PredictionPair>, Vec<PredictionPair>) =
            all.iter().partition(|(_, customer)| customer.prior_visit_count == 1);
        let [all, repeat, one_time] =
            [all, repeat, one_time].map(|pairs| ForecastAccuracy::from_pairs(&pairs));
        ForecastEvaluation { name, all, repeat, one_time }
    }
}

impl ForecastAccuracy {
    fn from_pairs(pairs: &[PredictionPair]) -> ForecastAccuracy {
        type PairMetric<'a, T> = &'a dyn Fn(&HoldoutPrediction, &HoldoutCustomer) -> T;
        let sum_by = |metric: PairMetric<f64>| {
            pairs.iter().fold(0.0, |sum, pair| sum + metric(pair.0, pair.1))
        };
        let mean_square = |error: PairMetric<f64>| {
            checked_ratio(
                sum_by(&|forecast, customer| error(forecast, customer).powi(2)),
                pairs.len() as f64,
            )
        };
        let coverage = |metric: PairMetric<(Option<[f64; 2]>, f64)>| {
            let covered = pairs.iter().map(|(forecast, customer)| {
                let (interval, actual) = metric(forecast, customer);
                interval.map(|[low, high]| f64::from((low..=high).contains(&actual)))
            });
            checked_ratio(covered.sum::<Option<f64>>()?, pairs.len() as f64)
        };
        let actual_visits = sum_by(&|_, customer| customer.actual_visits);
        let predicted_visits = sum_by(&|forecast, _| forecast.visits);
        let actual_revenue = sum_by(&|_, customer| customer.actual_revenue);
        let predicted_revenue = sum_by(&|forecast, _| forecast.revenue);
        ForecastAccuracy {
            customers: pairs.len(),
            actual_visits,
            predicted_visits,
            rmse: mean_square(&|forecast, customer| forecast.visits - customer.actual_visits)
                .map(f64::sqrt),
            bias: checked_ratio(predicted_visits - actual_visits, actual_visits),
            brier: mean_square(&|forecast, customer| {
                forecast.p_visit - f64::from(customer.actual_visits > 0.0)
            }),
            auc: compute_auc(pairs),
            actual_revenue,
            predicted_revenue,
            revenue_rmse: mean_square(&|forecast, customer| {
                forecast.revenue - customer.actual_revenue
            })
            .map(f64::sqrt),
            revenue_bias: checked_ratio(predicted_revenue - actual_revenue, actual_revenue),
            visits_coverage: coverage(&|forecast, customer| {
                (forecast.visits_interval, customer.actual_visits)
            }),
            // Intervals start at zero, so negative revenue from refunds is clamped to zero.
            revenue_coverage: coverage(&|forecast, customer| {
                (forecast.revenue_interval, customer.actual_revenue.max(0.0))
            }),
        }
    }
}

/// Returns the probability that a customer who visited has a higher `p_visit` than one who did not.
/// A tie counts as one half.
fn compute_auc(pairs: &[PredictionPair]) -> Option<f64> {
    let mut ranked: Vec<(f64, bool)> = pairs
        .iter()
        .map(|(forecast, customer)| (forecast.p_visit, customer.actual_visits > 0.0))
        .collect();
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut concordant_pairs, mut negatives_below) = (0.0, 0.0);
    for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
        let positives = tied.iter().filter(|customer| customer.1).count() as f64;
        let negatives = tied.len() as f64 - positives;
        concordant_pairs += positives * (negatives_below + negatives / 2.0);
        negatives_below += negatives;
    }
    checked_ratio(concordant_pairs, negatives_below * (ranked.len() as f64 - negatives_below))
}
