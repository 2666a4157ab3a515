//! Point estimates with standard errors, and shared statistical helpers.

use serde::Serialize;
use statrs::function::erf::erfc;
use statrs::statistics::{Data, OrderStatistics, Statistics};

/// A point estimate with its standard error, 95% interval and p-value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct IntervalEstimate {
    /// The point estimate.
    pub estimate: f64,
    /// The standard error of `estimate`.
    pub standard_error: f64,
    /// The lower and upper bound of the 95% interval.
    pub interval: [f64; 2],
    /// The two-sided p-value against zero, by the normal approximation.
    pub p_value: f64,
}

impl IntervalEstimate {
    pub(super) fn from_standard_error(estimate: f64, standard_error: f64) -> IntervalEstimate {
        let half_width = 1.959_963_984_540_054 * standard_error;
        let z_score = (estimate / standard_error).abs();
        let p_value = if z_score.is_nan() { 1.0 } else { erfc(z_score / 2f64.sqrt()) };
        IntervalEstimate {
            estimate,
            standard_error,
            interval: [estimate - half_width, estimate + half_width],
            p_value,
        }
    }

    /// `statistic(0)` is the value at the point estimate of the parameters, and `statistic(i)` for
    /// `i` in `1..=draw_count` is the value at parameter draw `i`. Non-finite draws are ignored.
    pub(super) fn from_draws(
        draw_count: usize,
        statistic: impl Fn(usize) -> f64,
    ) -> IntervalEstimate {
        let values: Vec<f64> =
            (1..=draw_count).map(&statistic).filter(|value| value.is_finite()).collect();
        let normal = IntervalEstimate::from_standard_error(statistic(0), values.iter().std_dev());
        let mut values = Data::new(values);
        IntervalEstimate { interval: [values.quantile(0.025), values.quantile(0.975)], ..normal }
    }

    /// Returns whether the 95% interval excludes zero.
    pub fn excludes_zero(&self) -> bool {
        self.interval[0] > 0.0 || self.interval[1] < 0.0
    }
}

/// The weighted mean of `(value, weight)` pairs; NaN if there are none.
pub(super) fn weighted_mean(pairs: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let add = |(weighted_sum, total_weight), (value, weight)| {
        (weighted_sum + value * weight, total_weight + weight)
    };
    let (weighted_sum, total_weight) = pairs.into_iter().fold((0.0, 0.0), add);
    weighted_sum / total_weight
}

/// Rescales each column of `rows` to mean 0 and standard deviation 1. A constant column becomes 0.
pub(super) fn standardise_columns<const N: usize>(rows: &mut [[f64; N]]) {
    for column in 0..N {
        let values = || rows.iter().map(|row| row[column]);
        let (mean, deviation) = (values().mean(), values().population_std_dev());
        let scale = if deviation > 1e-9 { deviation.recip() } else { 0.0 };
        rows.iter_mut().for_each(|row| row[column] = (row[column] - mean) * scale);
    }
}
