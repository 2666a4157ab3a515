//! Read-only access to a running node for metrics and the API. Only committed state is exposed.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use regulars_core::customer::{CustomerId, Day, Millis};
use regulars_core::engine::{
    AlertKind, AlertSettings, ApplyOutcome, CoordinatorHealth, CustomerAggregates, CustomerLookup,
    ModelSnapshot, OutputEvent, RefitStatus, Score, Scorer, StatePartition,
};
use regulars_core::model::ValidationResult;

/// Receives a node's events. Methods run on the node's thread and must not block.
pub trait Observer: Send {
    fn on_commit(&mut self, _commit: &CommitInfo<'_>) {}
    /// Called after a transaction or a restore has failed, before the node restores again.
    fn on_interruption(&mut self) {}
    fn on_refit(&mut self, _refit: &RefitInfo<'_>) {}
    /// Called several times a second while the state changes, and at least every few seconds.
    fn on_status(&mut self, _status: &NodeStatus) {}
}

pub struct CommitInfo<'a> {
    pub counters: &'a CommitCounters,
    /// The first 200 alerts and tier events of this commit, excluding holdout alerts.
    pub output_events: &'a [OutputEvent],
    pub duration: Duration,
    /// From the record timestamp of the first input in the transaction to the commit.
    pub end_to_end_latency: Option<Duration>,
    pub now: Millis,
}

#[derive(Clone, Debug, Default)]
pub struct CommitCounters {
    events: [u64; EventOutcome::ALL.len()],
    pub scores: u64,
    /// Indexed like [`OutputEvent::TYPES`]. Holdout alerts are counted in `holdout_alerts` instead.
    pub output_events: [u64; OutputEvent::TYPES.len()],
    pub holdout_alerts: u64,
    /// Input records read.
    pub records: u64,
    /// Events forwarded to a state partition on another instance.
    pub forwarded: u64,
    /// Input offsets that the broker deleted before they were read.
    pub expired_offsets: u64,
}

impl CommitCounters {
    /// The number of alerts of all kinds, excluding holdout alerts.
    pub fn alert_count(&self) -> u64 {
        self.output_events[..=AlertKind::Reactivated as usize].iter().sum()
    }
}

/// Each event has one outcome, counted on the instance that decides it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventOutcome {
    Counted,
    Outdated,
    Erased,
    Pooled,
    Redirected,
    Anonymous,
    Filtered,
    DeadLetter,
}

impl EventOutcome {
    pub const ALL: [(EventOutcome, &str); 8] = [
        (EventOutcome::Counted, "counted"),
        (EventOutcome::Outdated, "outdated"),
        (EventOutcome::Erased, "erased"),
        (EventOutcome::Pooled, "pooled"),
        (EventOutcome::Redirected, "relayed"),
        (EventOutcome::Anonymous, "anonymous"),
        (EventOutcome::Filtered, "filtered"),
        (EventOutcome::DeadLetter, "dead_letter"),
    ];
}

impl From<ApplyOutcome> for EventOutcome {
    fn from(outcome: ApplyOutcome) -> EventOutcome {
        match outcome {
            ApplyOutcome::Counted => EventOutcome::Counted,
            ApplyOutcome::Outdated => EventOutcome::Outdated,
            ApplyOutcome::Erased => EventOutcome::Erased,
            ApplyOutcome::Pooled => EventOutcome::Pooled,
            ApplyOutcome::Redirected => EventOutcome::Redirected,
        }
    }
}

impl Index<EventOutcome> for CommitCounters {
    type Output = u64;
    fn index(&self, outcome: EventOutcome) -> &u64 {
        &self.events[outcome as usize]
    }
}

impl IndexMut<EventOutcome> for CommitCounters {
    fn index_mut(&mut self, outcome: EventOutcome) -> &mut u64 {
        &mut self.events[outcome as usize]
    }
}

pub struct RefitInfo<'a> {
    pub decision: &'a RefitStatus,
    pub validation: Option<&'a ValidationResult>,
    pub duration: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NodeStage {
    /// Waiting for the group to assign partitions.
    #[default]
    Joining,
    /// `progress` runs from 0 to 1.
    Restoring {
        progress: f64,
    },
    Running,
}

/// The status of one instance. Counts cover only its own partitions, so they can be summed across
/// instances.
#[derive(Clone, Debug, Default)]
pub struct NodeStatus {
    pub stage: NodeStage,
    pub now: Millis,
    pub today: Day,
    pub partitions: Vec<u32>,
    pub aggregates: CustomerAggregates,
    /// Input and forwarded records not yet read.
    pub lag: u64,
    /// The size of the live changelog chunks.
    pub state_bytes: u64,
    /// The size of sled's files.
    pub disk_bytes: u64,
    pub event_time_day: Option<Day>,
    pub model_snapshot: Option<Arc<ModelSnapshot>>,
    /// Present only on the instance that hosts the coordinator.
    pub health: Option<CoordinatorHealth>,
}

/// The partitions that this instance owns, as last committed.
pub struct StateView<'a> {
    pub(super) owned_partitions: BTreeMap<u32, (&'a StatePartition, Option<Arc<Scorer>>)>,
    pub(super) partition_count: u32,
    pub(super) alert_settings: AlertSettings,
}

impl StateView<'_> {
    pub fn owned_partitions(&self) -> impl Iterator<Item = u32> {
        self.owned_partitions.keys().copied()
    }

    /// Returns `None` if another instance owns the customer. The scorer is `None` until the first
    /// model has been fitted.
    pub fn find_customer(
        &self,
        id: &CustomerId,
    ) -> Option<(CustomerLookup<'_>, Option<&Arc<Scorer>>)> {
        let (partition, scorer) =
            self.owned_partitions.get(&id.compute_partition(self.partition_count))?;
        Some((partition.lookup_customer(id), scorer.as_ref()))
    }

    /// Returns up to `limit` customers who are not active, in descending order of value at risk.
    /// Scans every customer.
    pub fn list_top_at_risk(&self, limit: usize) -> Vec<Score> {
        let scored = self
            .owned_partitions
            .values()
            .filter_map(|(partition, scorer)| Some((partition, scorer.as_ref()?)));
        let mut scores: Vec<_> = scored
            .flat_map(|(partition, scorer)| {
                partition.find_top_at_risk(limit, scorer, &self.alert_settings)
            })
            .collect();
        scores.sort_by(Score::compare_by_value_at_risk);
        scores.truncate(limit);
        scores
    }
}
