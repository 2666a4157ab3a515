//! The duration-dependent hidden Markov model of Gopalakrishnan, Jiang, Nevskaya and Thomadsen.
//!
//! In the period after a visit, a customer may become dormant. A dormant customer may return in
//! each period, and an active one visits with a hazard that depends on the time spent active. Every
//! visit resets the process, so the gaps between visits are independent.
//!
//! The caller chooses the length of a period, such as a day or a week.

use serde::{Deserialize, Serialize};

use super::estimate::ParameterScale;
use super::numeric::vector_ops::dot_product;

/// The parameters of one segment of the duration-dependent HMM, with the paper's symbols.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HmmParameters {
    /// `ad`: the probability of becoming dormant in the period after a visit.
    pub dormancy_rate: f64,
    /// `da`: the probability per period that a dormant customer becomes active.
    pub return_rate: f64,
    /// `a`: the visit hazard in the first active period, as a fraction of `ceiling`.
    pub onset: f64,
    /// `p`: the upper bound of the visit hazard.
    pub ceiling: f64,
    /// `c`: above one, the hazard rises with the time spent active.
    pub shape: f64,
}

impl HmmParameters {
    pub(super) const PARAMETER_NAMES: [(&str, ParameterScale); 5] = [
        ("dormancy_rate", ParameterScale::Probability),
        ("return_rate", ParameterScale::Probability),
        ("onset", ParameterScale::Probability),
        ("ceiling", ParameterScale::Probability),
        ("shape", ParameterScale::Positive),
    ];

    /// From five unconstrained values: the logits of the four probabilities, then `ln(shape)`.
    pub(super) fn from_unconstrained(unconstrained: &[f64]) -> HmmParameters {
        let [dormancy_rate, return_rate, onset, ceiling, shape] = std::array::from_fn(|index| {
            Self::PARAMETER_NAMES[index].1.to_constrained(unconstrained[index])
        });
        HmmParameters { dormancy_rate, return_rate, onset, ceiling, shape }
    }

    /// The visit hazard in the `duration`-th active period, counted from 1: the discrete Weibull
    /// `p (1 - (1-a)^(d^c - (d-1)^c))`.
    pub fn hazard_at(&self, duration: usize) -> f64 {
        let d = duration as f64;
        // Factored, so that a large `shape` overflows to infinity rather than to NaN.
        let step = -d.powf(self.shape) * (self.shape * (-1.0 / d).ln_1p()).exp_m1();
        -self.ceiling * (step.min(f64::MAX) * (-self.onset).ln_1p()).exp_m1()
    }

    /// Tabulates the gap distribution for 0 to `periods` periods.
    pub(super) fn build_gap_table(&self, periods: usize) -> GapTable {
        GapTable::new(self.dormancy_rate, self.return_rate, |d| self.hazard_at(d), periods)
    }
}

/// The gap distribution and P(dormant), for 0 to [`GapTable::periods`] periods after a visit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GapTable {
    mass: Vec<f64>,
    survival: Vec<f64>,
    /// The joint probability of no visit and of being dormant.
    dormant: Vec<f64>,
}

impl GapTable {
    /// Builds the table for a visit `hazard` that is a function of active duration, counted from 1.
    pub fn new(
        dormancy_rate: f64,
        return_rate: f64,
        hazard: impl Fn(usize) -> f64,
        periods: usize,
    ) -> GapTable {
        Self::from_active_gaps(
            dormancy_rate,
            return_rate,
            &Self::masses_from_hazard(hazard, periods),
        )
    }

    pub(super) fn masses_from_hazard(hazard: impl Fn(usize) -> f64, periods: usize) -> Vec<f64> {
        let mut survival = 1.0;
        let mass = |duration| {
            let mass = if survival > 1e-100 { survival * hazard(duration) } else { 0.0 };
            survival -= mass;
            mass
        };
        (1..=periods).map(mass).collect()
    }

    /// Builds the table from `masses`, the probabilities that an active gap is 1, 2, ... periods.
    pub(super) fn from_active_gaps(
        dormancy_rate: f64,
        return_rate: f64,
        masses: &[f64],
    ) -> GapTable {
        let len = masses.len() + 1;
        let mut table =
            GapTable { mass: vec![0.0; len], survival: vec![1.0; len], dormant: vec![0.0; len] };
        let (mut active_survival, mut dormant) = (1.0_f64, dormancy_rate);
        // The active gap's mass and survival, convolved with a geometric duration of dormancy.
        let (mut delayed_mass, mut delayed_survival) = (0.0, 0.0);
        let p_stays_dormant = 1.0 - return_rate;
        for (n, &active_mass) in (1..len).zip(masses) {
            active_survival -= active_mass;
            let still_active = active_survival.max(0.0);
            let mix = |active, delayed| (1.0 - dormancy_rate) * active + dormancy_rate * delayed;
            table.mass[n] = mix(active_mass, delayed_mass);
            table.survival[n] = mix(still_active, delayed_survival) + dormant;
            table.dormant[n] = dormant;
            delayed_mass = p_stays_dormant * delayed_mass + return_rate * active_mass;
            delayed_survival = p_stays_dormant * delayed_survival + return_rate * still_active;
            dormant *= p_stays_dormant;
        }
        table
    }

    /// Adds a probability of permanent loss after the visit. A lost customer counts as dormant.
    pub(super) fn with_loss(mut self, loss_rate: f64) -> GapTable {
        let p_retained = 1.0 - loss_rate;
        self.mass.iter_mut().for_each(|mass| *mass *= p_retained);
        for column in [&mut self.survival, &mut self.dormant] {
            column[1..]
                .iter_mut()
                .for_each(|probability| *probability = p_retained * *probability + loss_rate);
        }
        self
    }

    /// [`GapTable::mass_at`] and [`GapTable::survival_at`] for every `n`.
    #[inline]
    pub(super) fn columns(&self) -> [&[f64]; 2] {
        [&self.mass, &self.survival]
    }

    /// The largest `n` in the table.
    pub fn periods(&self) -> usize {
        self.mass.len() - 1
    }

    /// F(n): the probability that the next visit is exactly `n` periods later.
    pub fn mass_at(&self, n: usize) -> f64 {
        self.mass[n]
    }

    /// S(n): the probability of `n` periods without a visit.
    pub fn survival_at(&self, n: usize) -> f64 {
        self.survival[n]
    }

    /// The probability of being dormant after `n` periods without a visit.
    pub fn p_dormant(&self, n: usize) -> f64 {
        if self.survival[n] > 0.0 { self.dormant[n] / self.survival[n] } else { 1.0 }
    }

    /// The probability of a visit in each period, given a visit in period 0, by the renewal
    /// equation. Element 0 is 1.
    pub fn visit_probabilities(&self) -> Vec<f64> {
        self.visit_probabilities_until(self.periods())
    }

    pub(super) fn visit_probabilities_until(&self, last: usize) -> Vec<f64> {
        // Filled in reverse, so that the convolution reads both operands in ascending order.
        let mut probabilities = vec![1.0; last + 1];
        for index in (0..last).rev() {
            probabilities[index] = dot_product(&self.mass[1..], &probabilities[index + 1..]);
        }
        probabilities.reverse();
        probabilities
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;
    use crate::model::optimise::{Optimiser, estimate_covariance, with_numeric_gradient};

    const WEEKLY: HmmParameters = HmmParameters {
        dormancy_rate: 0.169,
        return_rate: 0.006,
        onset: 0.004,
        ceiling: 0.143,
        shape: 4.097,
    };

    #[test]
    fn gap_table_matches_enumerated_paths() {
        let table = WEEKLY.build_gap_table(260);
        for (n, expected) in [
            (1, [0.0004753320, 0.9995246680, 0.1690803693]),
            (4, [0.0631475980, 0.8990833531, 0.1846060378]),
            (13, [0.0322065598, 0.3533789828, 0.4449206890]),
            (26, [0.0051257247, 0.1790154353, 0.8121866296]),
            (260, [0.0002271500, 0.0376311914, 0.9449575403]),
        ] {
            let actual = [table.mass_at(n), table.survival_at(n), table.p_dormant(n)];
            let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10);
            assert!(is_close, "period {n}: {actual:?}, expected {expected:?}");
        }
    }

    #[test]
    fn fit_recovers_single_segment_within_standard_errors() {
        const GAP_COUNT: u32 = 50_000;
        const PERIODS: usize = 150;
        let (mut rng, true_table) = (Pcg64::seed_from_u64(1), WEEKLY.build_gap_table(PERIODS));
        // Inverse transform sampling. The last element counts the censored gaps.
        let mut gap_counts = [0.0; PERIODS + 2];
        for _ in 0..GAP_COUNT {
            let draw: f64 = rng.random();
            gap_counts[true_table.survival.partition_point(|&survival| survival > draw)] += 1.0;
        }
        let objective = with_numeric_gradient(|unconstrained| {
            let table = HmmParameters::from_unconstrained(unconstrained).build_gap_table(PERIODS);
            let completed: f64 = (1..=PERIODS).map(|n| gap_counts[n] * table.mass_at(n).ln()).sum();
            completed + gap_counts[PERIODS + 1] * table.survival_at(PERIODS).ln()
        });
        let start = [-1.0, -4.0, -2.0, -1.0, 0.5];
        let optimum = Optimiser::new(GAP_COUNT.into()).find_maximum(&objective, &start);
        assert!(optimum.converged, "{optimum:?}");

        let covariance = estimate_covariance(&objective, &optimum.point).unwrap();
        let HmmParameters { dormancy_rate, return_rate, onset, ceiling, shape } = WEEKLY;
        let true_values = [dormancy_rate, return_rate, onset, ceiling, shape];
        for (index, (name, scale)) in HmmParameters::PARAMETER_NAMES.into_iter().enumerate() {
            let error = optimum.point[index] - scale.to_unconstrained(true_values[index]);
            let standard_error = covariance[(index, index)].sqrt();
            assert!(
                standard_error < 0.2 && error.abs() < 3.5 * standard_error,
                "{name}: error {error}, standard error {standard_error}"
            );
        }
    }
}
