//! A customer's cohort and gaps, measured in model time.

use super::cohorts::CohortBins;
use crate::customer::{Day, History};
use crate::model::timeline::Timeline;

/// Longer completed and open gaps are clamped to this many ticks.
pub(in crate::model) const MAX_GAP_TICKS: usize = 1095;
/// Older gaps carry little information about current behaviour, and would slow scoring.
const MAX_RECENT_GAPS: usize = 128;

/// Converts a history's dates to row indices of the tables.
#[derive(Clone, Debug, Default)]
pub(in crate::model) struct ModelClock {
    pub timeline: Timeline,
    /// `None` puts everyone in one cohort.
    pub cohorts: Option<CohortBins>,
}

impl ModelClock {
    #[inline]
    pub fn cohort_index(&self, history: &History) -> usize {
        let first = self.cohorts.as_ref().zip(history.visits.first());
        first.map_or(0, |(cohorts, first)| cohorts.cohort_index(first, &self.timeline))
    }

    /// The recent completed gaps, latest first.
    #[inline]
    pub fn recent_gaps(&self, history: &History) -> impl Iterator<Item = usize> {
        let mut ticks = history.visits.iter().rev().map(|visit| self.timeline.tick_at(visit.day));
        let mut later_tick = ticks.next().unwrap_or_default();
        ticks.take(MAX_RECENT_GAPS).map(move |tick| {
            let gap = std::mem::replace(&mut later_tick, tick) - tick;
            gap.clamp(1, MAX_GAP_TICKS as i32) as usize
        })
    }

    /// The ticks from the last visit to `day`: the right-censored gap.
    #[inline]
    pub fn open_gap(&self, history: &History, day: Day) -> usize {
        let ticks =
            self.timeline.tick_at(day) - self.timeline.tick_at(history.last_visit().unwrap_or(day));
        ticks.clamp(0, MAX_GAP_TICKS as i32) as usize
    }
}
