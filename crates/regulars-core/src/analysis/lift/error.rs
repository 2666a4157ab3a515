//! The errors of a lift study.

use super::LiftSettingsError;
use crate::customer::{CustomerId, Day};

/// Why a study cannot be run on the given log, member list and settings.
///
/// A robustness check that fails with one of these errors is skipped, and the message appears in
/// the report.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LiftError {
    /// A setting is invalid.
    #[error(transparent)]
    InvalidSettings(#[from] LiftSettingsError),
    /// The log is empty.
    #[error("the log has no visits")]
    NoVisits,
    /// The member list is empty.
    #[error("the members file lists no members")]
    EmptyMemberList,
    /// No id in the member list occurs in the log.
    #[error(
        "none of the {id_count} ids in the members file matches a customer in the log: the file \
         has {:?}, the log has {:?}", .member.as_str(), .customer.as_str()
    )]
    NoIdMatches {
        /// The length of the member list.
        id_count: usize,
        /// An example id from the member list.
        member: CustomerId,
        /// An example id from the log.
        customer: CustomerId,
    },
    /// The launch is before the log's first day or after its last.
    #[error("the launch, {launch}, is outside the log, which runs from {first_day} to {last_day}")]
    LaunchOutsideLog {
        /// The launch day.
        launch: Day,
        /// The log's first day.
        first_day: Day,
        /// The log's last day.
        last_day: Day,
    },
    /// The log starts too soon before the launch.
    #[error(
        "too little time before the launch: the log has {day_count} days and needs {min_day_count}"
    )]
    TooFewDaysBeforeLaunch {
        /// The days from the first visit to the launch.
        day_count: i32,
        /// The required number of days.
        min_day_count: i32,
    },
    /// The log ends too soon after the launch.
    #[error(
        "too little time since the launch: the log has {day_count} days and needs {min_day_count}"
    )]
    TooFewDaysSinceLaunch {
        /// The open days from the launch to the end of the log.
        day_count: i32,
        /// The required number of days.
        min_day_count: i32,
    },
    /// No customer is eligible for the paper's cohort.
    #[error(
        "nobody was first seen from {first_day} to {last_day} and made at most six visits before \
         the launch, as --cohort paper needs"
    )]
    EmptyPaperCohort {
        /// The earliest eligible day of a first visit.
        first_day: Day,
        /// The latest eligible day of a first visit.
        last_day: Day,
    },
    /// The cohort has no automatic members.
    #[error(
        "no automatic members: nobody in the cohort both visited before {launch} and had joined by \
         then; check --launch and the `joined` column"
    )]
    NoMembers {
        /// The launch day.
        launch: Day,
    },
    /// The cohort has only automatic members.
    #[error(
        "no controls: everyone in the cohort is a member, so there is nobody to compare them with; \
         the log must include customers who are not members"
    )]
    NoControls,
    /// Too few customers of one group visited after the launch.
    #[error("too few {group} came back after the launch: {count}, and the study needs {min_count}")]
    TooFewReturned {
        /// The group's label.
        group: &'static str,
        /// The number of its customers who visited after the launch.
        count: usize,
        /// The required number.
        min_count: usize,
    },
    /// The optimiser did not converge to a maximum of a segment's likelihood.
    #[error("the model does not settle for customers with {segment} before the launch")]
    FitNotConverged {
        /// The segment's name.
        segment: String,
    },
}
