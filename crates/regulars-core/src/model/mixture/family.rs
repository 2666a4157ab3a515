//! The traits that a model implements to be fitted and scored as a mixture.

use crate::model::GapTable;
use crate::model::estimate::ParameterPrior;

/// Added to every probability, so that logarithms are finite.
pub(super) const MIN_PROBABILITY: f64 = 1e-14;

/// Maps unconstrained parameters to `K` classes and their prior probabilities.
pub(in crate::model) trait MixtureFamily<const K: usize>: Sync {
    type Component: LatentClass;
    /// The number of values that `ModelClock::cohort_index` can return.
    const COHORT_COUNT: usize;

    fn parameters(&self) -> Vec<ParameterPrior>;
    fn build_classes(&self, unconstrained: &[f64]) -> [Self::Component; K];
    /// The unnormalised prior probability of each class, by cohort.
    fn compute_weights(
        &self,
        unconstrained: &[f64],
        classes: &[Self::Component; K],
    ) -> Vec<[f64; K]>;

    /// The prior probability of each class, by cohort.
    fn compute_shares(
        &self,
        unconstrained: &[f64],
        classes: &[Self::Component; K],
    ) -> Vec<[f64; K]> {
        let normalised = |weights: [f64; K]| {
            let total: f64 = weights.iter().sum();
            weights.map(|weight| weight / total + MIN_PROBABILITY)
        };
        self.compute_weights(unconstrained, classes).into_iter().map(normalised).collect()
    }
}

pub(in crate::model) trait LatentClass: PartialEq + Sync {
    /// The dormancy rate and the return rate.
    fn transition_rates(&self) -> (f64, f64);
    /// The probability of permanent loss after a visit.
    fn loss_rate(&self) -> f64 {
        0.0
    }
    /// The probabilities that an active customer's gap is 1, 2, ... `periods`.
    fn active_gap_masses(&self, periods: usize) -> Vec<f64>;

    fn build_table(&self, periods: usize) -> GapTable {
        let (dormancy_rate, return_rate) = self.transition_rates();
        GapTable::from_active_gaps(dormancy_rate, return_rate, &self.active_gap_masses(periods))
            .with_loss(self.loss_rate())
    }
}
