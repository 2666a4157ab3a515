//! The "buy till you die" models: Pareto/NBD, BG/NBD and MBG/NBD. They use calendar time in weeks,
//! so that their parameters are comparable with published ones.

mod beta_geometric;
mod horizon;
mod pareto;
mod pareto_fit;
mod recency_frequency;

use std::sync::OnceLock;

pub(super) use horizon::ForecastHorizon;
pub use pareto::ParetoNbd;
pub(super) use pareto_fit::fit_pareto;
pub use recency_frequency::RecencyFrequency;
pub(super) use recency_frequency::RecencyFrequencyDays;

use self::beta_geometric::BetaGeometric;
use self::horizon::ConditionalForecast;
use self::recency_frequency::DAYS_PER_WEEK;
use super::forecast::{VisitForecaster, VisitModel};
use super::visit_forecast::{VisitForecast, frequency_segment_name};
use super::{ModelError, ModelKind, ModelSettings, ParameterEstimates};
use crate::customer::{Calendar, Day, History};

pub(super) fn fit(kind: ModelKind, histories: &[History], as_of: Day) -> ParameterEstimates {
    let rows: Vec<RecencyFrequencyDays> = histories
        .iter()
        .filter_map(|history| RecencyFrequencyDays::from_history(history, as_of))
        .collect();
    match kind {
        ModelKind::BgNbd | ModelKind::MbgNbd => {
            beta_geometric::fit(&rows, kind == ModelKind::MbgNbd)
        }
        _ => fit_pareto(&rows),
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ClassicModel {
    Pareto(ParetoNbd),
    BetaGeometric(BetaGeometric),
}

impl ClassicModel {
    pub fn from_estimate(
        kind: ModelKind,
        estimate: &ParameterEstimates,
    ) -> Result<ClassicModel, ModelError> {
        match kind {
            ModelKind::BgNbd | ModelKind::MbgNbd => {
                BetaGeometric::from_estimate(estimate, kind == ModelKind::MbgNbd)
                    .map(ClassicModel::BetaGeometric)
            }
            _ => ParetoNbd::from_estimate(estimate, "").map(ClassicModel::Pareto),
        }
    }
}

impl VisitModel for ClassicModel {
    fn build_forecaster(
        &self,
        as_of: Day,
        _: &Calendar,
        settings: &ModelSettings,
    ) -> Box<dyn VisitForecaster> {
        let horizon = ForecastHorizon::new(settings, 1.0);
        let cache = (0..CACHED_AGE_COUNT).map(|_| OnceLock::new()).collect();
        Box::new(ClassicForecaster { model: *self, as_of, horizon, cache })
    }
}

struct ClassicForecaster {
    model: ClassicModel,
    as_of: Day,
    horizon: ForecastHorizon,
    /// Indexed by age and then by repeat count, because many customers share both.
    cache: Vec<OnceLock<Box<[OnceLock<ConditionalForecast>; CACHED_REPEAT_COUNT]>>>,
}

const CACHED_AGE_COUNT: usize = 4_096;
const CACHED_REPEAT_COUNT: usize = 64;

impl ClassicForecaster {
    fn forecast_if_alive(&self, row: RecencyFrequencyDays) -> ConditionalForecast {
        let compute = || match self.model {
            ClassicModel::Pareto(model) => model.forecast_if_alive(row.to_weeks(), self.horizon),
            ClassicModel::BetaGeometric(model) => {
                model.forecast_if_alive(row.to_weeks(), self.horizon)
            }
        };
        let new_entries = || Box::new([const { OnceLock::new() }; CACHED_REPEAT_COUNT]);
        let age_entries =
            self.cache.get(usize::from(row.age)).map(|cache| cache.get_or_init(new_entries));
        match age_entries.and_then(|cache| cache.get(usize::from(row.repeats))) {
            Some(cached) => *cached.get_or_init(compute),
            None => compute(),
        }
    }

    fn p_alive(&self, customer: RecencyFrequency) -> f64 {
        match self.model {
            ClassicModel::Pareto(model) => model.ln_p_alive(customer).exp(),
            ClassicModel::BetaGeometric(model) => model.p_alive(customer),
        }
    }
}

impl VisitForecaster for ClassicForecaster {
    fn forecast_visits(&self, history: &History) -> VisitForecast {
        let row = RecencyFrequencyDays::from_history(history, self.as_of).unwrap_or_default();
        let (p_alive, if_alive) = (self.p_alive(row.to_weeks()), self.forecast_if_alive(row));
        VisitForecast {
            segment: frequency_segment_name(
                DAYS_PER_WEEK / if_alive.purchase_survival.hazard_at(0.0),
            ),
            p_dormant: 1.0 - p_alive,
            p_visit: p_alive * if_alive.p_visit,
            visits: p_alive * if_alive.visits,
            visits_squared: p_alive * if_alive.visits_squared,
            discounted_visits: p_alive * if_alive.discounted_visits,
            discounted_visits_if_active: if_alive.discounted_visits,
            wait_days: if_alive.wait_weeks * DAYS_PER_WEEK,
        }
    }

    fn p_dormant(&self, history: &History, day: Day) -> f64 {
        1.0 - self.p_alive(
            RecencyFrequencyDays::from_history(history, day).unwrap_or_default().to_weeks(),
        )
    }
}
