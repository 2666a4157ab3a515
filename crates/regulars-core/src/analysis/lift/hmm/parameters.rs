//! A group's model parameters on both sides of the launch.

use crate::model::HmmParameters;

/// One group's parameters before and after the launch. The return rate is shared, which leaves the
/// paper's nine parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PrePostModel {
    /// The pre-launch parameters. `ceiling` is 0 in the one-visit segment, which has no completed
    /// gap before the launch.
    pub before: HmmParameters,
    /// The post-launch parameters.
    pub after: HmmParameters,
}

impl PrePostModel {
    /// Returns the difference-in-differences of the dormancy rate (equation 6). `self` is the
    /// members' model.
    pub fn dormancy_effect(&self, controls: &PrePostModel) -> f64 {
        let change = |group: &PrePostModel| group.after.dormancy_rate - group.before.dormancy_rate;
        change(self) - change(controls)
    }
}

/// Returns the hazard indexed by active duration, valid from 1 to `max_duration`.
pub(super) fn tabulate_hazards(parameters: &HmmParameters, max_duration: usize) -> Vec<f64> {
    let mut table = vec![parameters.ceiling; max_duration + 1];
    for (duration, hazard) in table.iter_mut().enumerate().skip(1) {
        *hazard = parameters.hazard_at(duration);
        // The remaining entries already hold the ceiling, so skip their slow exponentiation.
        if *hazard == parameters.ceiling && parameters.shape >= 1.0 {
            break;
        }
    }
    table
}
