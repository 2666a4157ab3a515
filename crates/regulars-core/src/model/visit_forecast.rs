//! A visit model's forecast for one customer, and the prediction intervals derived from it.

use std::f64::consts::SQRT_2;
use std::sync::LazyLock;

use statrs::function::erf::erf_inv;

use super::spend::SpendForecast;

/// All numeric fields except `p_dormant` are expectations over the horizon.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct VisitForecast {
    pub segment: &'static str,
    pub p_dormant: f64,
    pub p_visit: f64,
    pub visits: f64,
    pub visits_squared: f64,
    pub discounted_visits: f64,
    pub discounted_visits_if_active: f64,
    /// The mean number of days until the next visit, if there is one.
    pub wait_days: f64,
}

/// The ends of an 80% interval.
const QUANTILES: [f64; 2] = [0.1, 0.9];

impl VisitForecast {
    /// The 80% intervals of the visit count, and of discounted revenue in units of the expected
    /// spend per visit. Each distribution is a point mass at zero plus a moment-matched gamma.
    #[inline]
    pub fn compute_intervals(&self, spend: &SpendForecast) -> ([u32; 2], [f64; 2]) {
        let (mut visits, mut value) = ([0; 2], [0.0; 2]);
        let p_no_visit = 1.0 - self.p_visit;
        if p_no_visit >= QUANTILES[1] || self.visits <= 0.0 {
            return (visits, value);
        }
        let mean = (self.visits / self.p_visit).max(1.0);
        let variance = (self.visits_squared / self.p_visit - mean * mean).max(0.0);
        // A positive count is modelled as the ceiling of a continuous variable with a mean 0.5
        // lower.
        let count = GammaApproximation::new((variance + 1.0 / 12.0) / (mean - 0.5).powi(2));
        let total = GammaApproximation::new(
            (1.0 + variance / (mean * mean)) * (1.0 + spend.mean_relative_variance) - 1.0
                + spend.visit_relative_variance / mean,
        );
        for (end, quantile) in QUANTILES.into_iter().enumerate() {
            if quantile > p_no_visit {
                let z = normal_quantile((quantile - p_no_visit) / self.p_visit);
                visits[end] = ((mean - 0.5) * count.quantile_at(z)) as u32 + 1;
                value[end] = self.discounted_visits / self.p_visit * total.quantile_at(z);
            }
        }
        (visits, value)
    }
}

/// The Wilson-Hilferty approximation of a gamma distribution with mean 1: the cube of a normal
/// variable with this mean and standard deviation.
struct GammaApproximation {
    mean: f64,
    standard_deviation: f64,
}

impl GammaApproximation {
    #[inline]
    fn new(variance: f64) -> GammaApproximation {
        // The approximation fails above a variance of 3, where the quantiles barely widen further.
        let cube_root_variance = variance.clamp(0.0, 3.0) / 9.0;
        GammaApproximation {
            mean: 1.0 - cube_root_variance,
            standard_deviation: cube_root_variance.sqrt(),
        }
    }

    #[inline]
    fn quantile_at(&self, z: f64) -> f64 {
        (self.mean + z * self.standard_deviation).max(0.0).powi(3)
    }
}

#[inline]
fn normal_quantile(probability: f64) -> f64 {
    const STEPS: usize = 256;
    static TABLE: LazyLock<[f64; STEPS + 2]> = LazyLock::new(|| {
        let probability = |step| (step as f64 / STEPS as f64).clamp(0.001, 0.999);
        std::array::from_fn(|step| SQRT_2 * erf_inv(2.0 * probability(step) - 1.0))
    });
    let position = probability.clamp(0.0, 1.0) * STEPS as f64;
    let step = position as usize;
    TABLE[step] + (position - step as f64) * (TABLE[step + 1] - TABLE[step])
}

/// The name of the segment whose active customers have a mean gap of `gap_days`.
pub(super) fn frequency_segment_name(gap_days: f64) -> &'static str {
    const SEGMENTS: [(f64, &str); 6] = [
        (3.5, "daily"),
        (10.0, "weekly"),
        (21.0, "fortnightly"),
        (52.0, "monthly"),
        (130.0, "quarterly"),
        (270.0, "half-yearly"),
    ];
    SEGMENTS.iter().find(|segment| gap_days < segment.0).map_or("rare", |segment| segment.1)
}
