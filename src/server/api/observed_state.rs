//! The state that the API collects from the node's observer callbacks.

use std::collections::VecDeque;
use std::time::Instant;

use regulars_core::model::ValidationResult;
use serde::{Deserialize, Serialize};

use super::recent_alerts::RecentAlertCache;
use crate::stream::NodeStatus;

#[derive(Default)]
pub struct ObservedState {
    pub status: NodeStatus,
    pub throughput: ThroughputWindow,
    pub last_refit: Option<LastRefit>,
    pub alerts: RecentAlertCache,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LastRefit {
    /// Why the refit gave no new model, if it did not.
    #[serde(rename = "problem")]
    pub failure_reason: Option<String>,
    #[serde(rename = "grade")]
    pub validation: Option<ValidationResult>,
}

/// A sliding window of event counts, in periods of wall-clock time rather than event time.
pub struct ThroughputWindow {
    started_at: Instant,
    /// Pairs of period index and event count, oldest first.
    periods: VecDeque<(u64, u64)>,
}

impl Default for ThroughputWindow {
    fn default() -> ThroughputWindow {
        ThroughputWindow { started_at: Instant::now(), periods: VecDeque::new() }
    }
}

impl ThroughputWindow {
    const PERIOD_SECONDS: u64 = 5;
    const PERIOD_COUNT: u64 = 60;

    pub fn record_events(&mut self, event_count: u64) {
        let current_period = self.current_period();
        match self.periods.back_mut() {
            Some((period, count)) if *period == current_period => *count += event_count,
            _ => self.periods.push_back((current_period, event_count)),
        }
        self.periods.retain(|(period, _)| current_period - period < Self::PERIOD_COUNT);
    }

    /// One count per period, oldest first. The last period is incomplete.
    pub fn event_counts(&self) -> Vec<u64> {
        let current_period = self.current_period();
        let find_period =
            |age| self.periods.iter().find(|(period, _)| current_period - period == age);
        (0..Self::PERIOD_COUNT)
            .rev()
            .map(|age| find_period(age).map_or(0, |&(_, count)| count))
            .collect()
    }

    fn current_period(&self) -> u64 {
        self.started_at.elapsed().as_secs() / Self::PERIOD_SECONDS
    }
}
