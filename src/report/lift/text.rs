//! Text formatting that is shared by the sections of the lift report.

use regulars_core::analysis::lift::{IntervalEstimate, LiftStudy, MeanAndDeviation};

use crate::report::format::{MISSING, format_number};

pub(super) const STARS_NOTE: &str =
    "Standard errors in brackets. * p < 0.1, ** p < 0.05, *** p < 0.01.";

/// Formats an estimate and its standard error as `1.23 (0.45)`.
pub(super) fn format_with_error(
    estimate: impl Into<Option<IntervalEstimate>>,
    decimals: usize,
) -> String {
    format_estimate(estimate.into(), decimals, "")
}

/// Formats an estimate with significance stars as `1.23*** (0.45)`.
pub(super) fn format_with_stars(
    estimate: impl Into<Option<IntervalEstimate>>,
    decimals: usize,
) -> String {
    let estimate = estimate.into();
    let levels = [0.1, 0.05, 0.01]
        .into_iter()
        .filter(|&level| estimate.is_some_and(|estimate| estimate.p_value < level));
    format_estimate(estimate, decimals, &"*".repeat(levels.count()))
}

fn format_estimate(estimate: Option<IntervalEstimate>, decimals: usize, stars: &str) -> String {
    estimate.map_or(MISSING.into(), |IntervalEstimate { estimate, standard_error, .. }| {
        format!(
            "{}{stars} ({})",
            format_number(estimate, decimals),
            format_number(standard_error, decimals)
        )
    })
}

/// Formats the horizon as, for example, `5 years` or `26 weeks`.
pub(super) fn format_horizon(study: &LiftStudy) -> String {
    let days = study.settings.horizon.0;
    match (days / 364, days % 364) {
        (1, 0..=1) => "one year".into(),
        (years, remainder) if years > 1 && remainder <= 2 * years => format!("{years} years"),
        _ => format!("{} weeks", days / 7),
    }
}

pub(super) fn format_mean_and_deviation(
    MeanAndDeviation { mean, deviation }: MeanAndDeviation,
    decimals: usize,
) -> String {
    format!("{} ({})", format_number(mean, decimals), format_number(deviation, decimals))
}
