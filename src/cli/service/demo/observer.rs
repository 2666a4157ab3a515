//! Forwards the service's observer callbacks to the demo's thread through a channel.

use std::sync::mpsc;

use regulars_core::engine::{OutputEvent, RefitStatus};

use crate::stream::{CommitInfo, NodeStatus, Observer, RefitInfo};

pub enum ServiceUpdate {
    Status(Box<NodeStatus>),
    Activity(ServiceActivity),
    Interrupted,
}

/// The service's counts and events over an interval.
#[derive(Default)]
pub struct ServiceActivity {
    pub record_count: u64,
    pub score_count: u64,
    pub alert_count: u64,
    /// Indexed like [`OutputEvent::TYPES`].
    pub event_counts: [u64; OutputEvent::TYPES.len()],
    /// At most a few hundred events per commit, excluding the holdout group's.
    pub events: Vec<OutputEvent>,
    pub promoted_model_count: u64,
    pub refit_failure: Option<String>,
    /// Whether the circuit breaker tripped and the demo released it.
    pub was_released: bool,
}

impl ServiceActivity {
    pub fn merge(&mut self, later: ServiceActivity) {
        self.record_count += later.record_count;
        self.score_count += later.score_count;
        self.alert_count += later.alert_count;
        self.event_counts
            .iter_mut()
            .zip(later.event_counts)
            .for_each(|(total, count)| *total += count);
        self.events.extend(later.events);
        self.promoted_model_count += later.promoted_model_count;
        self.was_released |= later.was_released;
        self.refit_failure = later.refit_failure.or(self.refit_failure.take());
    }
}

pub struct ChannelObserver {
    inner: Box<dyn Observer>,
    updates: mpsc::Sender<ServiceUpdate>,
}

impl ChannelObserver {
    /// Returns an observer that also forwards every callback to `inner`, and the receiver of its
    /// updates.
    pub fn wrap_observer(
        inner: Box<dyn Observer>,
    ) -> (ChannelObserver, mpsc::Receiver<ServiceUpdate>) {
        let (updates, receiver) = mpsc::channel();
        (ChannelObserver { inner, updates }, receiver)
    }
}

impl Observer for ChannelObserver {
    fn on_commit(&mut self, commit: &CommitInfo<'_>) {
        self.inner.on_commit(commit);
        _ = self.updates.send(ServiceUpdate::Activity(ServiceActivity {
            record_count: commit.counters.records,
            score_count: commit.counters.scores,
            alert_count: commit.counters.alert_count(),
            event_counts: commit.counters.output_events,
            events: commit.output_events.to_vec(),
            ..ServiceActivity::default()
        }));
    }

    fn on_interruption(&mut self) {
        self.inner.on_interruption();
        _ = self.updates.send(ServiceUpdate::Interrupted);
    }

    fn on_refit(&mut self, refit: &RefitInfo<'_>) {
        self.inner.on_refit(refit);
        _ = self.updates.send(ServiceUpdate::Activity(match refit.decision {
            RefitStatus::Promoted => {
                ServiceActivity { promoted_model_count: 1, ..ServiceActivity::default() }
            }
            RefitStatus::Failed(cause) => ServiceActivity {
                refit_failure: Some(cause.to_string()),
                ..ServiceActivity::default()
            },
            RefitStatus::Rejected | RefitStatus::Skipped => return,
        }));
    }

    fn on_status(&mut self, status: &NodeStatus) {
        self.inner.on_status(status);
        _ = self.updates.send(ServiceUpdate::Status(Box::new(status.clone())));
    }
}
