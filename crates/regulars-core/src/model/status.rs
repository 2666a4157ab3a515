//! Derives a customer's status from the probability of dormancy and the time since their last
//! visit.

use serde::{Deserialize, Serialize};

use super::ModelSettings;
use crate::customer::{Calendar, Day, History, Visit};

/// A customer's dormancy status, in increasing order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Meets the conditions of neither other status.
    Active,
    /// Has reached `model.at_risk`, with no visit for over 1.5 usual gaps and 7 open days.
    AtRisk,
    /// Has reached `model.dormant`, with no visit for over 2 usual gaps and 35 open days.
    Dormant,
}

impl Status {
    /// Every status, in increasing order of severity.
    pub const ALL: [Status; 3] = [Status::Active, Status::AtRisk, Status::Dormant];

    /// The name in JSON and CSV output.
    pub fn as_str(self) -> &'static str {
        ["active", "at_risk", "dormant"][self as usize]
    }
}

/// A customer's dormancy on one day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DormancyEstimate {
    /// The posterior probability that the customer is dormant.
    pub p_dormant: f64,
    /// Depends on both `p_dormant` and the open days since the last visit.
    pub status: Status,
    /// The customer's usual gap between visits, in open days.
    pub usual_gap_days: f64,
}

/// The inactivity that a status requires: both a multiple of the usual gap and a number of open
/// days. The latter prevents a daily customer's weekend or holiday from counting as a lapse.
struct InactivityThreshold {
    gap_multiple: f64,
    min_days: f64,
}

const AT_RISK: InactivityThreshold = InactivityThreshold { gap_multiple: 1.5, min_days: 7.0 };
const DORMANT: InactivityThreshold = InactivityThreshold { gap_multiple: 2.0, min_days: 35.0 };

/// The usual gap is estimated from this many recent gaps.
const MAX_RECENT_GAPS: usize = 12;

#[derive(Clone, Debug)]
pub(super) struct StatusRule {
    at_risk: f64,
    dormant: f64,
    typical_gap_days: f64,
}

impl StatusRule {
    pub fn new(settings: &ModelSettings, typical_gap_days: f64) -> StatusRule {
        StatusRule { at_risk: settings.at_risk, dormant: settings.dormant, typical_gap_days }
    }

    #[inline]
    pub fn estimate_dormancy(
        &self,
        visits: &[Visit],
        day: Day,
        p_dormant: f64,
        open_day: impl Fn(Day) -> i32,
    ) -> DormancyEstimate {
        let usual_gap_days = self.estimate_usual_gap(visits, &open_day);
        let inactive_days = visits.last().map_or(0, |last| open_day(day) - open_day(last.day));
        let exceeds = |threshold: InactivityThreshold| {
            f64::from(inactive_days)
                > (threshold.gap_multiple * usual_gap_days).max(threshold.min_days)
        };
        let status = if p_dormant >= self.dormant && exceeds(DORMANT) {
            Status::Dormant
        } else if p_dormant >= self.at_risk && exceeds(AT_RISK) {
            Status::AtRisk
        } else {
            Status::Active
        };
        DormancyEstimate { p_dormant, status, usual_gap_days }
    }

    /// The mean of the recent gaps and the population's typical gap. Each is capped at twice the
    /// uncapped mean, to limit the influence of an earlier lapse.
    #[inline]
    fn estimate_usual_gap(&self, visits: &[Visit], open_day: impl Fn(Day) -> i32) -> f64 {
        let recent = &visits[visits.len().saturating_sub(MAX_RECENT_GAPS + 1)..];
        let mut gaps = [self.typical_gap_days; MAX_RECENT_GAPS + 1];
        let mut days = recent.iter().map(|visit| open_day(visit.day));
        let mut previous = days.next().unwrap_or_default();
        for (gap, day) in gaps[1..].iter_mut().zip(days) {
            *gap = f64::from((day - previous).max(1));
            previous = day;
        }
        let gaps = &gaps[..recent.len().max(1)];
        let cap = 2.0 * gaps.iter().sum::<f64>() / gaps.len() as f64;
        gaps.iter().map(|gap| gap.min(cap)).sum::<f64>() / gaps.len() as f64
    }
}

/// The median, over repeat customers, of the mean gap in open days.
pub(super) fn typical_gap_days(histories: &[History], calendar: &Calendar) -> f64 {
    let mean_gap = |history: &History| match &history.visits[..] {
        [first, between @ .., last] => {
            let span = calendar.count_open_days_between(first.day, last.day);
            Some(f64::from(span) / (between.len() + 1) as f64)
        }
        _ => None,
    };
    let mut gaps: Vec<f64> = histories.iter().filter_map(mean_gap).collect();
    if gaps.is_empty() {
        return 1.0;
    }
    let middle = gaps.len() / 2;
    gaps.select_nth_unstable_by(middle, f64::total_cmp).1.max(1.0)
}
