//! One customer's forecast, from a model prepared for one day.

use super::ModelSettings;
use super::spend::SpendForecaster;
use super::status::{DormancyEstimate, StatusRule};
use super::timeline::Timeline;
use super::visit_forecast::VisitForecast;
use crate::customer::{Calendar, Day, History};

/// One customer's forecast over the horizon, [`ModelSettings::horizon`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forecast {
    /// The name of the customer's most probable segment.
    pub segment: &'static str,
    /// The customer's dormancy on the forecaster's day.
    pub dormancy: DormancyEstimate,
    /// The probability of at least one visit.
    pub p_visit: f64,
    /// The expected number of visits.
    pub expected_visits: f64,
    /// The expected spend per visit, net of refunds.
    pub expected_spend_per_visit: f64,
    /// Customer lifetime value: discounted expected visits times spend per visit times the margin.
    pub clv: f64,
    /// The CLV conditional on the customer being active. It is at least `clv`.
    pub clv_if_active: f64,
    /// The 10th and 90th percentiles of the number of visits.
    pub visits_interval: [u32; 2],
    /// The 10th and 90th percentiles of the realised value.
    pub clv_interval: [f64; 2],
    /// The expected day of the next visit, given that it is within the horizon. `None` if `p_visit`
    /// is below 0.1.
    pub next_visit: Option<Day>,
}

const MIN_P_VISIT_FOR_DATE: f64 = 0.1;

/// A visit model whose parameters have been read and checked.
pub(super) trait VisitModel {
    fn build_forecaster(
        &self,
        as_of: Day,
        calendar: &Calendar,
        settings: &ModelSettings,
    ) -> Box<dyn VisitForecaster>;
}

/// A visit model, prepared for one day.
pub(super) trait VisitForecaster: Send + Sync {
    fn forecast_visits(&self, history: &History) -> VisitForecast;
    fn p_dormant(&self, history: &History, day: Day) -> f64;
}

/// A model with its tables precomputed for one day. See
/// [`Model::build_forecaster`](super::Model::build_forecaster).
pub struct Forecaster {
    pub(super) as_of: Day,
    pub(super) visits: Box<dyn VisitForecaster>,
    pub(super) spend: SpendForecaster,
    pub(super) status: StatusRule,
    pub(super) open_days: Timeline,
    pub(super) margin: f64,
}

impl Forecaster {
    /// The day before the horizon starts.
    pub fn as_of(&self) -> Day {
        self.as_of
    }

    /// Forecasts one customer. `history` must have at least one visit, and end on or before
    /// [`Forecaster::as_of`].
    pub fn forecast_customer(&self, history: &History) -> Forecast {
        let visits = self.visits.forecast_visits(history);
        let spend = self.spend.forecast_spend(history);
        let (visits_interval, value_interval) = visits.compute_intervals(&spend);
        let value_per_visit = spend.per_visit * self.margin;
        let wait_days = ((visits.wait_days + 0.5) as i32).max(1);
        Forecast {
            segment: visits.segment,
            dormancy: self.apply_status_rule(history, self.as_of, visits.p_dormant),
            p_visit: visits.p_visit.clamp(0.0, 1.0),
            expected_visits: visits.visits,
            expected_spend_per_visit: spend.per_visit,
            clv: visits.discounted_visits * value_per_visit,
            clv_if_active: visits.discounted_visits_if_active.max(visits.discounted_visits)
                * value_per_visit,
            visits_interval,
            clv_interval: value_interval.map(|visits| visits * value_per_visit),
            next_visit: (visits.p_visit >= MIN_P_VISIT_FOR_DATE).then(|| self.as_of + wait_days),
        }
    }

    /// Estimates dormancy on `day`, which may be any day from the last visit to
    /// [`Forecaster::as_of`].
    pub fn estimate_dormancy(&self, history: &History, day: Day) -> DormancyEstimate {
        self.apply_status_rule(history, day, self.visits.p_dormant(history, day))
    }

    fn apply_status_rule(&self, history: &History, day: Day, p_dormant: f64) -> DormancyEstimate {
        let open_day = |day| self.open_days.tick_at(day);
        self.status.estimate_dormancy(&history.visits, day, p_dormant.clamp(0.0, 1.0), open_day)
    }
}
