//! `auto`: a grid of duration-dependent HMMs on a seasonally adjusted clock.

mod ensemble;
mod grid;
mod season;

pub(super) use season::Seasonality;

use self::ensemble::EnsembleForecaster;
use self::grid::{ClassGrid, GridParameters};
use super::estimate::{ParameterEstimates, ParameterPrior};
use super::forecast::{VisitForecaster, VisitModel};
use super::mixture::{Drift, MixtureFamily, MixtureForecaster, MixtureOptions, MixtureSample};
use super::visit_forecast::frequency_segment_name;
use super::{ModelError, ModelSettings, ParetoNbd};
use crate::customer::{Calendar, Day, History};

/// The initial passes only need an approximate optimum, so they use about this many customers.
const SUBSAMPLE_CUSTOMER_COUNT: usize = 8_000;

const DRIFT: Drift = Drift { decay_ticks: 500.0, decay_visits: 50.0, max_return_rate_ratio: 3.0 };

/// Alternates between estimating the mixture's parameters and the seasonal levels.
pub(super) fn fit(
    histories: &[History],
    as_of: Day,
    calendar: &Calendar,
) -> (ParameterEstimates, Seasonality) {
    let parameters = ClassGrid.parameters();
    let mut season = Seasonality::new_uniform(histories, as_of);
    let mut unconstrained = ParameterPrior::collect_means(&parameters);
    let build_sample = |season: &Seasonality, stride| {
        MixtureSample::new(
            &ClassGrid,
            histories.iter().step_by(stride),
            &season.build_clock(as_of, calendar),
            as_of,
        )
    };
    let stride = histories.len().div_ceil(SUBSAMPLE_CUSTOMER_COUNT);
    // Each restart recomputes the information matrix, which changes fastest in the first steps.
    for evaluation_limits in [&[10, 20][..], &[15]] {
        let subsample = build_sample(&season, stride);
        unconstrained = evaluation_limits.iter().fold(unconstrained, |start, &max_evaluations| {
            subsample.maximise_posterior(&start, max_evaluations).0.point
        });
        season.update_levels(&unconstrained, histories, calendar);
    }
    let (optimum, covariance) = build_sample(&season, 1).maximise_posterior(&unconstrained, 30);
    let mut estimate = ParameterEstimates::with_priors(&parameters, optimum, covariance.as_ref());
    ensemble::fit(histories, &season.build_clock(as_of, calendar), as_of, &mut estimate);
    (estimate, season)
}

pub(super) struct AutoModel<'a> {
    unconstrained: Vec<f64>,
    pareto: ParetoNbd,
    season: &'a Seasonality,
}

impl<'a> AutoModel<'a> {
    pub fn from_estimate(
        estimate: &ParameterEstimates,
        season: Option<&'a Seasonality>,
    ) -> Result<AutoModel<'a>, ModelError> {
        let season = season.ok_or_else(|| ModelError::MissingParameter("season".into()))?;
        season.validate()?;
        Ok(AutoModel {
            unconstrained: estimate.get_unconstrained(&ClassGrid.parameters())?,
            pareto: ensemble::read_pareto(estimate)?,
            season,
        })
    }
}

impl VisitModel for AutoModel<'_> {
    fn build_forecaster(
        &self,
        as_of: Day,
        calendar: &Calendar,
        settings: &ModelSettings,
    ) -> Box<dyn VisitForecaster> {
        let horizon = (as_of + 1).iter_through(as_of + settings.horizon.0);
        let open_days = horizon.filter(|&day| !calendar.is_closed(day));
        let options = MixtureOptions {
            as_of,
            clock: self.season.build_clock(as_of, calendar),
            horizon_ticks: open_days.map(|day| self.season.level_on(day)).sum(),
            segment_names: ClassGrid
                .build_classes(&self.unconstrained)
                .map(|class| frequency_segment_name(class.mean_gap)),
            drift: Some(DRIFT),
        };
        let mixture = MixtureForecaster::new(&ClassGrid, &self.unconstrained, options, settings);
        Box::new(EnsembleForecaster::new(
            mixture,
            self.pareto,
            GridParameters::new(&self.unconstrained).regularity.exp(),
            settings,
        ))
    }
}
