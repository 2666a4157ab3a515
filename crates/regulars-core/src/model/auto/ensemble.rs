//! A weighted average of the visit forecasts of the mixture and of Pareto/NBD, on the same clock.
//!
//! Averaging models with different errors lowers the error. Pareto/NBD assumes memoryless gaps, so
//! its weight tends to zero as the fitted regularity rises.

use super::grid::CLASS_COUNT;
use crate::customer::{Day, History};
use crate::model::classic::{ForecastHorizon, ParetoNbd, RecencyFrequencyDays, fit_pareto};
use crate::model::forecast::VisitForecaster;
use crate::model::mixture::{MAX_GAP_TICKS, MixtureForecaster, ModelClock};
use crate::model::visit_forecast::VisitForecast;
use crate::model::{ModelError, ModelSettings, ParameterEstimates};

const MAX_PARETO_WEIGHT: f64 = 0.55;
const HALF_WEIGHT_REGULARITY: f64 = 3.0;

const PARAMETER_PREFIX: &str = "pareto.";
/// Pareto/NBD is given only this many recent repeat visits, as if they were the whole history.
const MAX_RECENT_REPEATS: usize = 48;

#[inline]
fn summarise_recent_visits(
    history: &History,
    clock: &ModelClock,
    as_of: Day,
) -> RecencyFrequencyDays {
    let open_gap = clock.open_gap(history, as_of);
    let (mut repeats, mut span) = (0, 0);
    for gap in clock.recent_gaps(history).take(MAX_RECENT_REPEATS) {
        if span + gap + open_gap > MAX_GAP_TICKS {
            break;
        }
        (repeats, span) = (repeats + 1, span + gap);
    }
    RecencyFrequencyDays { repeats, last_visit: span as u16, age: (span + open_gap) as u16 }
}

pub(super) fn fit(
    histories: &[History],
    clock: &ModelClock,
    as_of: Day,
    estimate: &mut ParameterEstimates,
) {
    let with_visits = histories.iter().filter(|history| !history.visits.is_empty());
    let pareto = fit_pareto(
        &with_visits
            .map(|history| summarise_recent_visits(history, clock, as_of))
            .collect::<Vec<_>>(),
    );
    for (name, &value) in &pareto.parameters {
        estimate.insert(&format!("{PARAMETER_PREFIX}{name}"), value, pareto.standard_errors[name]);
    }
}

pub(super) fn read_pareto(estimate: &ParameterEstimates) -> Result<ParetoNbd, ModelError> {
    ParetoNbd::from_estimate(estimate, PARAMETER_PREFIX)
}

/// Precomputed Pareto/NBD terms for one customer age, in ticks.
struct ParetoAgeEntry {
    /// The log probability of no visit by this age, per unit of gamma shape, and of no dropout.
    ln_survivals: [f64; 2],
    /// The expected visits of a customer who is alive, per unit of gamma shape.
    visits: f64,
    discounted_visits: f64,
    /// By repeat count: the probability of dropout before both the next visit and the end of the
    /// table, for a customer who is alive.
    p_dropout: [f32; MAX_RECENT_REPEATS + 1],
}

pub(super) struct EnsembleForecaster {
    mixture: MixtureForecaster<CLASS_COUNT>,
    pareto_weight: f64,
    shape: f64,
    ages: Vec<ParetoAgeEntry>,
}

impl EnsembleForecaster {
    pub fn new(
        mixture: MixtureForecaster<CLASS_COUNT>,
        model: ParetoNbd,
        regularity: f64,
        settings: &ModelSettings,
    ) -> EnsembleForecaster {
        let horizon = ForecastHorizon::new(settings, mixture.days_per_tick);
        let unit_shape_model = ParetoNbd { r: 1.0, ..model };
        let [purchase, dropout] = unit_shape_model.survival_functions(0.0, 0.0);
        let mut ages: Vec<ParetoAgeEntry> = Vec::new();
        for age in (0..=MAX_GAP_TICKS as u16).rev() {
            let without_repeats =
                RecencyFrequencyDays { age, ..RecencyFrequencyDays::default() }.to_weeks();
            let (if_alive, weeks) = (
                unit_shape_model.forecast_if_alive(without_repeats, horizon),
                without_repeats.age_weeks,
            );
            let ln_survivals = [purchase.ln_at(weeks), dropout.ln_at(weeks)];
            // Both hazards are approximately constant within one tick.
            let p_dropout = |repeats: usize| {
                let Some(next) = ages.last() else { return 0.0 };
                let dropout_hazard = ln_survivals[1] - next.ln_survivals[1];
                let total_hazard = dropout_hazard
                    + (model.r + repeats as f64) * (ln_survivals[0] - next.ln_survivals[0]);
                let p_event = -(-total_hazard).exp_m1();
                (p_event * dropout_hazard / total_hazard
                    + (1.0 - p_event) * f64::from(next.p_dropout[repeats])) as f32
            };
            let (visits, discounted_visits) = (if_alive.visits, if_alive.discounted_visits);
            ages.push(ParetoAgeEntry {
                ln_survivals,
                visits,
                discounted_visits,
                p_dropout: std::array::from_fn(p_dropout),
            });
        }
        ages.reverse();
        let pareto_weight =
            MAX_PARETO_WEIGHT / (1.0 + (regularity / HALF_WEIGHT_REGULARITY).powi(2));
        EnsembleForecaster { mixture, pareto_weight, shape: model.r, ages }
    }
}

impl VisitForecaster for EnsembleForecaster {
    fn forecast_visits(&self, history: &History) -> VisitForecast {
        let mixture = self.mixture.forecast_visits(history);
        let recent = summarise_recent_visits(history, &self.mixture.clock, self.mixture.as_of);
        let (last, now) =
            (&self.ages[usize::from(recent.last_visit)], &self.ages[usize::from(recent.age)]);
        let (repeats, shape) =
            (usize::from(recent.repeats), self.shape + f64::from(recent.repeats));
        let p_alive_without_visit = (shape * (now.ln_survivals[0] - last.ln_survivals[0])
            + now.ln_survivals[1]
            - last.ln_survivals[1])
            .exp();
        let p_dropped_out = f64::from(last.p_dropout[repeats])
            - p_alive_without_visit * f64::from(now.p_dropout[repeats]);
        let p_alive =
            p_alive_without_visit / (p_alive_without_visit + p_dropped_out.max(f64::MIN_POSITIVE));

        let blend =
            |mixture: f64, pareto: f64| mixture + self.pareto_weight * (shape * pareto - mixture);
        let visits = blend(mixture.visits, p_alive * now.visits).max(mixture.p_visit);
        let scale = if mixture.visits > 0.0 { visits / mixture.visits } else { 1.0 };
        VisitForecast {
            visits,
            visits_squared: mixture.visits_squared * scale * scale,
            discounted_visits: mixture.discounted_visits * scale,
            discounted_visits_if_active: blend(
                mixture.discounted_visits_if_active,
                now.discounted_visits,
            ),
            ..mixture
        }
    }

    fn p_dormant(&self, history: &History, day: Day) -> f64 {
        self.mixture.p_dormant(history, day)
    }
}
