//! The errors of a backtest.

use crate::customer::Day;
use crate::model::FitError;

/// Why a backtest cannot run.
#[derive(Debug, thiserror::Error)]
pub enum BacktestError {
    /// The holdout period has no days.
    #[error("the cutoff is {cutoff}, but must be before the end of the holdout, {end}")]
    EmptyHoldout {
        /// The requested cutoff.
        cutoff: Day,
        /// The last day of the holdout.
        end: Day,
    },
    /// The calibration period has no visits.
    #[error("the cutoff is {cutoff}, but must not be before the log's first visit, on {first_day}")]
    EmptyCalibrationPeriod {
        /// The requested cutoff.
        cutoff: Day,
        /// The day of the log's first visit.
        first_day: Day,
    },
    /// The log has no visit up to this day, which is the last of the holdout.
    #[error("the log has no visits up to {0}")]
    NoVisits(Day),
    /// The follow-up duration is out of range.
    #[error(
        "the follow-up is {follow_up_days}d, but must be at least 1d and shorter than the \
         holdout, which is {holdout_days}d"
    )]
    InvalidFollowUp {
        /// The requested follow-up.
        follow_up_days: i32,
        /// The length of the holdout.
        holdout_days: i32,
    },
    /// The selected model cannot be fitted on the calibration period.
    #[error("cannot fit the visits up to the cutoff, {cutoff}")]
    Fit {
        /// The requested cutoff.
        cutoff: Day,
        /// The cause.
        source: FitError,
    },
}
