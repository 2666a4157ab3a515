//! Division with an undefined result for an empty denominator.

/// Returns `numerator / denominator`, or `None` unless `denominator` is positive.
pub fn checked_ratio(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}
