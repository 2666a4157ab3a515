//! The forecast period, and the forecast over it that every classic model produces.

use super::recency_frequency::DAYS_PER_WEEK;
use crate::model::ModelSettings;
use crate::model::numeric::quadrature::{LomaxSurvival, integrate_survivals};

#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct ForecastHorizon {
    pub(super) weeks: f64,
    pub(super) discount_per_week: f64,
}

impl ForecastHorizon {
    /// Converts the horizon to a model clock on which one tick lasts `days_per_tick` days.
    pub fn new(settings: &ModelSettings, days_per_tick: f64) -> ForecastHorizon {
        let days_per_week = DAYS_PER_WEEK * days_per_tick;
        ForecastHorizon {
            weeks: f64::from(settings.horizon.0) / days_per_week,
            discount_per_week: settings.discount_per_day() * days_per_week,
        }
    }
}

/// The forecast for a customer, conditional on being alive at the start of the horizon.
#[derive(Clone, Copy)]
pub(in crate::model) struct ConditionalForecast {
    /// The survival function of the time to the next visit, in the absence of dropout.
    pub(super) purchase_survival: LomaxSurvival,
    pub(super) p_visit: f64,
    pub(super) wait_weeks: f64,
    pub visits: f64,
    pub(super) visits_squared: f64,
    pub discounted_visits: f64,
}

/// The probability of a visit within `weeks`, and the conditional mean time to it. The first
/// element of `survivals` is the purchase process, and any other is a dropout process.
pub(super) fn integrate_next_visit<const N: usize>(
    survivals: [LomaxSurvival; N],
    weeks: f64,
) -> (f64, f64) {
    let (mut probability, mut wait) = (0.0, 0.0);
    integrate_survivals(survivals, weeks, |t, weight, _| {
        let density = weight * survivals[0].hazard_at(t);
        probability += density;
        wait += density * t;
    });
    (probability, wait / probability)
}
