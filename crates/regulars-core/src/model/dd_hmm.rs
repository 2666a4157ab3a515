//! `dd-hmm`: latent segments (Web Appendix A of Gopalakrishnan et al.) in calendar days.

use std::array::from_fn;

use super::estimate::{ParameterEstimates, ParameterPrior, ParameterScale};
use super::forecast::{VisitForecaster, VisitModel};
use super::hmm::{GapTable, HmmParameters};
use super::mixture::{
    LatentClass, MixtureFamily, MixtureForecaster, MixtureOptions, MixtureSample, ModelClock,
};
use super::{ModelError, ModelSettings};
use crate::customer::{Calendar, Day, History};

const SEGMENT_COUNT: usize = 5;
/// In ascending order of expected visits in the first year.
const SEGMENT_NAMES: [&str; SEGMENT_COUNT] =
    ["passing", "occasional", "steady", "regular", "devoted"];
/// The five [`HmmParameters`], then the segment's weight.
const PARAMETERS_PER_SEGMENT: usize = 6;

struct SegmentFamily;

impl LatentClass for HmmParameters {
    fn transition_rates(&self) -> (f64, f64) {
        (self.dormancy_rate, self.return_rate)
    }

    fn active_gap_masses(&self, periods: usize) -> Vec<f64> {
        GapTable::masses_from_hazard(|duration| self.hazard_at(duration), periods)
    }
}

impl MixtureFamily<SEGMENT_COUNT> for SegmentFamily {
    type Component = HmmParameters;
    const COHORT_COUNT: usize = 1;

    /// The priors separate the segments initially, and favour long periods of dormancy.
    fn parameters(&self) -> Vec<ParameterPrior> {
        const DORMANCY_AND_GAP: [(f64, f64); SEGMENT_COUNT] =
            [(0.6, 120.0), (0.25, 60.0), (0.1, 28.0), (0.05, 12.0), (0.02, 4.0)];
        let segment = |(name, (dormancy_rate, gap_days)): (&str, (f64, f64))| {
            let medians = [dormancy_rate, 0.001, 0.3, 1.0 / gap_days, 1.3, 1.0];
            let deviations = [1.5, 0.7, 3.0, 1.5, 0.7, 1.5];
            let fields = HmmParameters::PARAMETER_NAMES
                .into_iter()
                .chain([("weight", ParameterScale::Positive)]);
            let parameter = |(index, (field, scale))| {
                ParameterPrior::new(
                    format!("{name}.{field}"),
                    scale,
                    medians[index],
                    deviations[index],
                )
            };
            fields.enumerate().map(parameter).collect::<Vec<_>>()
        };
        SEGMENT_NAMES.into_iter().zip(DORMANCY_AND_GAP).flat_map(segment).collect()
    }

    fn build_classes(&self, unconstrained: &[f64]) -> [HmmParameters; SEGMENT_COUNT] {
        from_fn(|segment| {
            HmmParameters::from_unconstrained(&unconstrained[segment * PARAMETERS_PER_SEGMENT..])
        })
    }

    fn compute_weights(
        &self,
        unconstrained: &[f64],
        _: &[HmmParameters; SEGMENT_COUNT],
    ) -> Vec<[f64; SEGMENT_COUNT]> {
        vec![from_fn(|segment| unconstrained[(segment + 1) * PARAMETERS_PER_SEGMENT - 1].exp())]
    }
}

pub(super) fn fit(histories: &[History], as_of: Day) -> ParameterEstimates {
    let parameters = SegmentFamily.parameters();
    let sample =
        MixtureSample::new(&SegmentFamily, histories.iter(), &ModelClock::default(), as_of);
    let start = ParameterPrior::collect_means(&parameters);
    let warm_start = [15, 25, 60].into_iter().fold(start, |start, max_evaluations| {
        sample.maximise_posterior(&start, max_evaluations).0.point
    });
    let (optimum, covariance) = sample.maximise_posterior(&warm_start, 60);

    // Labels may have switched during optimisation, so each segment is renamed by its rank.
    let first_year_visits = SegmentFamily
        .build_classes(&optimum.point)
        .map(|class| class.build_gap_table(364).visit_probabilities().iter().sum::<f64>());
    let mut renamed = parameters.clone();
    for (index, parameter) in renamed.iter_mut().enumerate() {
        let sort_key = |segment: usize| (first_year_visits[segment], segment);
        let rank = (0..SEGMENT_COUNT)
            .filter(|&other| sort_key(other) < sort_key(index / PARAMETERS_PER_SEGMENT))
            .count();
        parameter.name.clone_from(
            &parameters[rank * PARAMETERS_PER_SEGMENT + index % PARAMETERS_PER_SEGMENT].name,
        );
    }
    ParameterEstimates::with_priors(&renamed, optimum, covariance.as_ref())
}

pub(super) struct SegmentModel(Vec<f64>);

impl SegmentModel {
    pub fn from_estimate(estimate: &ParameterEstimates) -> Result<SegmentModel, ModelError> {
        estimate.get_unconstrained(&SegmentFamily.parameters()).map(SegmentModel)
    }
}

impl VisitModel for SegmentModel {
    fn build_forecaster(
        &self,
        as_of: Day,
        _: &Calendar,
        settings: &ModelSettings,
    ) -> Box<dyn VisitForecaster> {
        let options = MixtureOptions {
            as_of,
            clock: ModelClock::default(),
            horizon_ticks: settings.horizon.0.into(),
            segment_names: SEGMENT_NAMES,
            drift: None,
        };
        Box::new(MixtureForecaster::new(&SegmentFamily, &self.0, options, settings))
    }
}
