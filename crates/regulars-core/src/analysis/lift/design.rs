//! Builds a study's cohort: assigns customers to the member and control groups as of the launch,
//! and to segments by their pre-launch visit count.

use std::ops::RangeInclusive;

use super::cohort::{CohortSegment, StudyCohort, Subject};
use super::{CohortRule, LiftError, LiftSettings, LoggedCustomer, VisitLog, balance, selection};
use crate::customer::Day;

/// The minimum pre-launch visit count of each band. Bands become segments after pooling.
const BAND_MIN_VISITS: [usize; 11] = [1, 2, 3, 4, 5, 6, 7, 10, 15, 25, 50];
const PAPER_MAX_VISITS: usize = 6;
const PAPER_TENURE_DAYS: RangeInclusive<i32> = 183..=274;
/// Visits more than this many days before the launch are ignored.
const LOOKBACK_DAYS: i32 = 260 * 7;
const MIN_DAYS_BEFORE_LAUNCH: i32 = 4 * 7;
const MIN_DAYS_SINCE_LAUNCH: i32 = 13 * 7;
/// A segment is pooled with the next unless this many customers of each group have visited since
/// the launch.
const MIN_RETURNED_PER_SEGMENT: usize = 40;
/// The study fails unless this many customers of each group have visited since the launch.
const MIN_RETURNED_PER_COHORT: usize = 15;

/// How the groups and the study period are defined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StudyDesign {
    Main,
    /// The paper's design. Customers join during a visit, so this removes the most frequent
    /// visitors from the controls.
    WithoutLaterJoiners,
    /// Controls are weighted by their latent class.
    HiddenSelection,
    /// The same groups with a placebo launch on this day. Visits from the real launch on are
    /// excluded.
    Placebo(Day),
}

/// Assigns the customers of `log` to groups and segments, and weights the controls.
pub(super) fn build_cohort<'a>(
    log: &'a VisitLog,
    settings: &LiftSettings,
    design: StudyDesign,
) -> Result<StudyCohort<'a>, LiftError> {
    let (launch, last_day) = match design {
        StudyDesign::Placebo(day) => (day, settings.launch - 1),
        _ => (settings.launch, log.last_day),
    };
    validate_dates(log, launch, last_day)?;

    let mut bands: [CohortSegment; BAND_MIN_VISITS.len()] = Default::default();
    for customer in log.customers.iter().filter(|customer| is_eligible(customer, settings)) {
        let count_visits_before = |day| customer.visits.partition_point(|visit| visit.day < day);
        let first_index = count_visits_before(launch - LOOKBACK_DAYS);
        let subject = Subject {
            visits: &customer.visits[first_index..count_visits_before(last_day + 1)],
            pre_launch_count: count_visits_before(launch) - first_index,
            joined: customer.joined,
            weight: 1.0,
        };
        let band =
            BAND_MIN_VISITS.iter().rposition(|&min_visits| min_visits <= subject.pre_launch_count);
        let Some(band) = band else { continue };
        if customer.is_automatic(settings.launch) {
            bands[band].members.push(subject);
        } else if customer.joined.is_none() || design != StudyDesign::WithoutLaterJoiners {
            bands[band].controls.push(subject);
        }
    }

    validate_groups(&bands, settings)?;
    let segments = pool_undersized_bands(bands);
    let subjects = segments.iter().flat_map(CohortSegment::subjects);
    let first_day = subjects.map(|subject| subject.visits[0].day).min().unwrap_or(launch);
    let mut cohort = StudyCohort { first_day, launch, last_day, calendar: &log.calendar, segments };
    if design == StudyDesign::HiddenSelection {
        selection::weight_controls_by_latent_class(&mut cohort, settings);
    }
    if settings.cohort == CohortRule::All {
        cohort
            .segments
            .iter_mut()
            .for_each(|segment| balance::balance_control_weights(segment, launch));
    }
    Ok(cohort)
}

fn is_eligible(customer: &LoggedCustomer, settings: &LiftSettings) -> bool {
    let launch = settings.launch;
    settings.cohort == CohortRule::All
        || PAPER_TENURE_DAYS.contains(&(launch - customer.visits[0].day))
            && customer.visits.partition_point(|visit| visit.day < launch) <= PAPER_MAX_VISITS
}

fn validate_dates(log: &VisitLog, launch: Day, last_day: Day) -> Result<(), LiftError> {
    let first_visits = log.customers.iter().map(|customer| customer.visits[0].day);
    let first_day = first_visits.min().ok_or(LiftError::NoVisits)?;
    let (days_before, days_since) =
        (launch - first_day, log.calendar.count_open_days_between(launch - 1, last_day));
    if !(first_day..=last_day).contains(&launch) {
        Err(LiftError::LaunchOutsideLog { launch, first_day, last_day })
    } else if days_before < MIN_DAYS_BEFORE_LAUNCH {
        Err(LiftError::TooFewDaysBeforeLaunch {
            day_count: days_before,
            min_day_count: MIN_DAYS_BEFORE_LAUNCH,
        })
    } else if days_since < MIN_DAYS_SINCE_LAUNCH {
        Err(LiftError::TooFewDaysSinceLaunch {
            day_count: days_since,
            min_day_count: MIN_DAYS_SINCE_LAUNCH,
        })
    } else {
        Ok(())
    }
}

fn validate_groups(bands: &[CohortSegment], settings: &LiftSettings) -> Result<(), LiftError> {
    let launch = settings.launch;
    let has_members = bands.iter().any(|band| !band.members.is_empty());
    let has_controls = bands.iter().any(|band| !band.controls.is_empty());
    match (has_members, has_controls) {
        (false, false) if settings.cohort == CohortRule::Paper => {
            let (min_tenure, max_tenure) = PAPER_TENURE_DAYS.into_inner();
            let (first_day, last_day) = (launch - max_tenure, launch - min_tenure);
            return Err(LiftError::EmptyPaperCohort { first_day, last_day });
        }
        (false, _) => return Err(LiftError::NoMembers { launch }),
        (_, false) => return Err(LiftError::NoControls),
        _ => {}
    }
    let members = bands.iter().map(|band| count_returned(&band.members)).sum();
    let controls = bands.iter().map(|band| count_returned(&band.controls)).sum();
    let counts = [("automatic members", members), ("controls", controls)];
    match counts.into_iter().find(|&(_, count)| count < MIN_RETURNED_PER_COHORT) {
        Some((group, count)) => {
            Err(LiftError::TooFewReturned { group, count, min_count: MIN_RETURNED_PER_COHORT })
        }
        None => Ok(()),
    }
}

/// Merges each undersized band into the next one. An undersized remainder is merged into the last
/// segment.
fn pool_undersized_bands<'a>(
    bands: impl IntoIterator<Item = CohortSegment<'a>>,
) -> Vec<CohortSegment<'a>> {
    let mut segments = Vec::new();
    let mut pending = CohortSegment::default();
    for band in bands {
        pending.merge(band);
        if !is_undersized(&pending) {
            segments.push(std::mem::take(&mut pending));
        }
    }
    match segments.last_mut() {
        Some(last) => last.merge(pending),
        None => segments.push(pending),
    }
    segments
}

fn count_returned(group: &[Subject]) -> usize {
    group.iter().filter(|subject| !subject.post_launch_visits().is_empty()).count()
}

fn is_undersized(segment: &CohortSegment) -> bool {
    count_returned(&segment.members).min(count_returned(&segment.controls))
        < MIN_RETURNED_PER_SEGMENT
}
