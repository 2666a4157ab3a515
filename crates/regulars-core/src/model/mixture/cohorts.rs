//! Bins customers by the date and the amount of their first visit, which select the class prior.

use serde::{Deserialize, Serialize};

use crate::customer::{Day, History, Money, Visit};
use crate::model::timeline::Timeline;

const ARRIVAL_BIN_COUNT: usize = 12;
/// The quantiles of first-visit spend that separate the spend bins.
const SPEND_BIN_QUANTILES: [f64; 4] = [0.1, 0.35, 0.65, 0.9];
/// The standard score that represents each spend bin.
const SPEND_BIN_SCORES: [f64; 5] = [-1.75, -0.78, 0.0, 0.78, 1.75];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::model) struct CohortBins {
    /// The first day of the log, ignoring outlier dates.
    pub log_start: Day,
    first_spend_edges: [Money; SPEND_BIN_QUANTILES.len()],
}

impl CohortBins {
    pub const COUNT: usize = ARRIVAL_BIN_COUNT * SPEND_BIN_SCORES.len();

    pub fn new(histories: &[History], as_of: Day) -> CohortBins {
        const MAX_ARRIVAL_GAP_DAYS: i32 = 60;
        let first_visits = || histories.iter().filter_map(|history| history.visits.first());
        let mut days: Vec<Day> = first_visits().map(|first| first.day).collect();
        days.sort_unstable();
        days.truncate(3 + days.len() / 100);
        let last_run = days.chunk_by(|a, b| *b - *a <= MAX_ARRIVAL_GAP_DAYS).next_back();
        let mut spends: Vec<Money> = first_visits().filter_map(|first| first.spend).collect();
        spends.sort_unstable();
        let edge = |share: f64| spends.get((share * spends.len() as f64) as usize).copied();
        CohortBins {
            log_start: last_run.map_or(as_of, |days| days[0]).min(as_of),
            first_spend_edges: SPEND_BIN_QUANTILES.map(|share| edge(share).unwrap_or_default()),
        }
    }

    /// The cohort of a first visit. Arrival bins are narrowest at the start of the log, where the
    /// class prior changes fastest.
    #[inline]
    pub(super) fn cohort_index(&self, first: &Visit, timeline: &Timeline) -> usize {
        let ticks = (timeline.tick_at(first.day) - timeline.tick_at(self.log_start)).max(0);
        let arrival = ((ticks as f32 / 3.0).sqrt() as usize).min(ARRIVAL_BIN_COUNT - 1);
        // An amount equal to an edge counts as half, so that a uniform price is in the middle bin.
        let count_half_edges = |spend: Money| -> usize {
            let half_edges = |&edge: &Money| usize::from(spend > edge) + usize::from(spend >= edge);
            self.first_spend_edges.iter().map(half_edges).sum()
        };
        arrival * SPEND_BIN_SCORES.len()
            + first.spend.map_or(SPEND_BIN_QUANTILES.len(), count_half_edges) / 2
    }

    /// The midpoint of each arrival bin, in ticks since the start of the log. Cohorts are numbered
    /// by arrival bin, then by spend bin.
    pub fn arrival_midpoints() -> [f64; ARRIVAL_BIN_COUNT] {
        std::array::from_fn(|arrival| (3 * arrival * (arrival + 1) + 1) as f64)
    }

    pub fn spend_scores() -> [f64; SPEND_BIN_SCORES.len()] {
        SPEND_BIN_SCORES
    }
}
