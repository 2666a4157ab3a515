//! Control weights for the hidden-selection check.
//!
//! Matching on pre-launch visits is unbiased if customers became members because they visited, for
//! example when checkout asks for an email address. If customers with a higher latent visit rate
//! were more likely to sign up, a member has a higher rate than a control with the same visits, and
//! the lift is overestimated. The log cannot distinguish the two cases, so this module estimates
//! the second. It fits two latent classes to the controls, then weights each control by its class
//! posterior given its full history, so that both groups have the same mean pre-launch posterior.

use statrs::statistics::Statistics;

use super::LiftSettings;
use super::cohort::StudyCohort;
use super::hmm::{LatentClassModel, PeriodGrid};

/// Keeps every control in the sample, however much it differs from the members.
const MIN_WEIGHT: f64 = 0.05;

pub(super) fn weight_controls_by_latent_class(cohort: &mut StudyCohort, settings: &LiftSettings) {
    let periods = PeriodGrid::new(cohort, settings.period);
    let classes = LatentClassModel::fit(&cohort.controls().collect::<Vec<_>>(), periods);
    let members_before =
        classes.compute_first_class_posteriors(cohort.members(), periods.truncate_at_launch());
    let controls_before =
        classes.compute_first_class_posteriors(cohort.controls(), periods.truncate_at_launch());
    let controls_full_history = classes.compute_first_class_posteriors(cohort.controls(), periods);

    let excess = members_before.mean() - controls_before.iter().mean();
    let slope = excess / controls_before.iter().population_covariance(controls_full_history.iter());
    let mean = controls_full_history.iter().mean();
    let controls = cohort.segments.iter_mut().flat_map(|segment| &mut segment.controls);
    for (control, probability) in controls.zip(controls_full_history).filter(|_| slope.is_finite())
    {
        control.weight = (1.0 + slope * (probability - mean)).max(MIN_WEIGHT);
    }
}
