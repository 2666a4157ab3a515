//! Validation of a refit: its forecast error on a holdout period against that of a naive baseline.

use serde::{Deserialize, Serialize};

use super::{Model, ModelSettings, SpendModelKind};
use crate::customer::{Calendar, Day, Days, History};

const MAX_HOLDOUT_DAYS: i32 = 56;
const MIN_HOLDOUT_DAYS: i32 = 7;
const MIN_CUSTOMER_COUNT: usize = 30;
/// The minimum denominator of the baseline's visit rate.
const BASELINE_MIN_AGE_DAYS: i32 = 28;

/// A model fails if its RMSE exceeds this multiple of the baseline's by more than
/// [`MAX_STANDARD_ERRORS`]. The baseline is nearly optimal for customers who never lapse.
const MAX_RMSE_RATIO: f64 = 1.1;
const MAX_STANDARD_ERRORS: f64 = 3.0;

/// The holdout error of a model's visit forecast, compared with that of a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValidationResult {
    /// The length of the holdout period.
    pub days: i32,
    /// The model's root mean squared error, in visits per customer.
    pub model_rmse: f64,
    /// The same error for a forecast that extrapolates each customer's past visit rate.
    pub baseline_rmse: f64,
    /// False if the model is significantly worse than the baseline.
    pub passed: bool,
}

/// Fits a model without the most recent days and evaluates it on them. Returns `None` if there is
/// too little history.
pub fn validate_on_holdout(
    histories: &[History],
    as_of: Day,
    calendar: &Calendar,
    settings: &ModelSettings,
) -> Option<ValidationResult> {
    let mut ages: Vec<i32> =
        histories.iter().filter_map(|history| Some(as_of - history.first_visit()?)).collect();
    if ages.len() < MIN_CUSTOMER_COUNT {
        return None;
    }
    // The 90th percentile, because one outlier date would determine the maximum.
    let percentile_index = ages.len() * 9 / 10;
    let days = (*ages.select_nth_unstable(percentile_index).1 / 4).min(MAX_HOLDOUT_DAYS);
    if days < MIN_HOLDOUT_DAYS {
        return None;
    }
    let cutoff = as_of - days;
    let calibration: Vec<History> =
        histories.iter().map(|history| history.truncated_to(cutoff)).collect();
    let settings = ModelSettings { spend_model: SpendModelKind::Mean, ..settings.clone() };
    let model = Model::fit(&calibration, cutoff, calendar, &settings).ok()?;
    ValidationResult::evaluate_model(&model, histories, as_of, calendar)
}

impl ValidationResult {
    /// Evaluates `model` on the visits after [`Model::as_of`], up to `as_of`. Returns `None` if
    /// there are too few customers, or if fewer than half of the days are open.
    pub fn evaluate_model(
        model: &Model,
        histories: &[History],
        as_of: Day,
        calendar: &Calendar,
    ) -> Option<ValidationResult> {
        let cutoff = model.as_of();
        let (days, open_days) = (as_of - cutoff, calendar.count_open_days_between(cutoff, as_of));
        if open_days < 1 || 2 * open_days < days {
            return None;
        }
        let settings = ModelSettings { horizon: Days(days), ..ModelSettings::default() };
        let forecaster = model.build_forecaster(cutoff, &Calendar::default(), &settings);
        let open_share = f64::from(open_days) / f64::from(days);
        let squared_errors = |history: &History| {
            let calibration = history.truncated_to(cutoff);
            let age = calendar.count_open_days_between(calibration.first_visit()?, cutoff);
            let actual = (history.visits.len() - calibration.visits.len()) as f64;
            let rate =
                (calibration.visits.len() - 1) as f64 / f64::from(age.max(BASELINE_MIN_AGE_DAYS));
            let forecast = forecaster.forecast_customer(&calibration).expected_visits * open_share;
            Some(((forecast - actual).powi(2), (rate * f64::from(open_days) - actual).powi(2)))
        };
        let errors: Vec<(f64, f64)> = histories.iter().filter_map(squared_errors).collect();
        if errors.len() < MIN_CUSTOMER_COUNT {
            return None;
        }
        let count = errors.len() as f64;
        let mean = |term: &dyn Fn(&(f64, f64)) -> f64| errors.iter().map(term).sum::<f64>() / count;
        // An error of 0.25 visits is always tolerated, however small the baseline's error is.
        let excess = |error: &(f64, f64)| error.0 - MAX_RMSE_RATIO.powi(2) * error.1 - 0.25 * 0.25;
        let mean_excess = mean(&excess);
        let standard_error = (mean(&|error| (excess(error) - mean_excess).powi(2)) / count).sqrt();
        Some(ValidationResult {
            days,
            model_rmse: mean(&|error| error.0).sqrt(),
            baseline_rmse: mean(&|error| error.1).sqrt(),
            passed: mean_excess <= MAX_STANDARD_ERRORS * standard_error,
        })
    }
}
