//! The observer that keeps the API's state up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use regulars_core::engine::RefitStatus;

use super::local::LocalApi;
use super::observed_state::LastRefit;
use crate::stream::{CommitInfo, EventOutcome, NodeStatus, Observer, RefitInfo};

/// Queries also prune the alert cache. This interval applies when there are no queries.
const ALERT_PRUNE_INTERVAL: Duration = Duration::from_secs(10);

pub struct ApiObserver {
    local: Arc<LocalApi>,
    last_pruned_at: Instant,
}

impl ApiObserver {
    pub fn new(local: Arc<LocalApi>) -> ApiObserver {
        ApiObserver { local, last_pruned_at: Instant::now() }
    }
}

impl Observer for ApiObserver {
    fn on_commit(&mut self, commit: &CommitInfo<'_>) {
        let event_count =
            EventOutcome::ALL.iter().map(|&(outcome, _)| commit.counters[outcome]).sum();
        let mut observed = self.local.lock_observed_state();
        observed.throughput.record_events(event_count);
        observed.alerts.record_commit(commit);
    }

    fn on_refit(&mut self, refit: &RefitInfo<'_>) {
        let failure_reason = match refit.decision {
            RefitStatus::Skipped => return,
            RefitStatus::Promoted => None,
            RefitStatus::Rejected => Some("it did worse than a naive forecast".into()),
            RefitStatus::Failed(cause) => Some(cause.to_string()),
        };
        self.local.lock_observed_state().last_refit =
            Some(LastRefit { failure_reason, validation: refit.validation.copied() });
    }

    fn on_status(&mut self, status: &NodeStatus) {
        self.local.lock_observed_state().status = status.clone();
        if self.last_pruned_at.elapsed() >= ALERT_PRUNE_INTERVAL {
            self.last_pruned_at = Instant::now();
            self.local.schedule_alert_pruning();
        }
    }
}
