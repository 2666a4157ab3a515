//! Messages between input readers, state partitions, the coordinator and the operator.
//!
//! Messages are written to a topic, so they are part of the stored format: never reorder variants
//! or fields.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::redirect::RedirectedMessage;
use super::scoring::{LedgerSample, ModelSnapshot, as_json};
use crate::customer::{DailyCounts, Day, Event, Location, Millis};

/// One partition of an input topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InputPartition {
    /// The topic's name.
    pub topic: CompactString,
    /// The partition's index in the topic.
    pub partition: i32,
}

impl fmt::Display for InputPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.partition)
    }
}

/// An offset for each input partition.
pub type InputOffsets = BTreeMap<InputPartition, i64>;

/// A message to a state partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    /// An input event for a customer of this partition.
    Event(Event),
    /// An event or merge transfer that is redirected from a merged id to its target.
    Redirect(RedirectedMessage),
    /// Every event before `offset` in `input` has been delivered.
    OffsetWatermark {
        /// The input partition that was read.
        input: InputPartition,
        /// The next offset to read.
        offset: i64,
    },
    /// Event time has changed to this day.
    EventTime(Day),
    /// A new model snapshot replaces the current one.
    ModelSnapshot(#[serde(with = "as_json")] Arc<ModelSnapshot>),
    /// The operator has paused or resumed alerts.
    Paused(bool),
    /// The coordinator has restarted, and each partition must send its progress again.
    ProgressRequest,
    /// Starts a scan of all customers.
    Scan {
        /// A unique id, which the replies repeat.
        scan_id: u64,
        /// What to do with each customer.
        request: ScanRequest,
    },
    /// The catch-up commands with these tokens have completed.
    CaughtUp(Vec<u64>),
    /// A message for the coordinator that this partition hosts.
    Coordinator(CoordinatorMessage),
}

impl Message {
    /// The partition that hosts the coordinator.
    pub const COORDINATOR_PARTITION: u32 = 0;

    /// Wraps an operator command for the coordinator's partition.
    pub fn from_command(command: OperatorCommand) -> Message {
        Message::Coordinator(CoordinatorMessage::OperatorCommand(command))
    }
}

/// The coordinator's request to scan all customers of a partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScanRequest {
    /// Build a sample of the ledgers for a refit.
    Sample { as_of: Day },
    /// Rescore every customer.
    Rescore {
        /// A backfill is in progress, so tiers computed now would be wrong.
        is_backfilling: bool,
        /// Publish every score from another model version or day, however small the change.
        republish: bool,
        alert_params: Option<AlertEvaluationParams>,
    },
    /// Emit the pending alerts and demotions, except for customers of `delayed_locations`. Nothing
    /// is emitted after `expires_at`, because too much unread input may have been written since the
    /// round started.
    EmitPending { delayed_locations: DelayedLocations, expires_at: Millis },
    /// Discard the pending alerts and demotions.
    DiscardPending,
}

/// Parameters for evaluating alerts. Input is treated as complete through `day`, so a customer with
/// no visit by then may get an alert.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlertEvaluationParams {
    pub day: Day,
    /// Only a lapse that crossed a threshold after this day gets an alert. With `None`, statuses
    /// are recorded and no lapse gets an alert.
    pub alert_after: Option<Day>,
    pub delayed_locations: DelayedLocations,
}

/// Locations whose data may be late. Both lists are sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DelayedLocations {
    /// Far below their baseline volume. Delays events for every customer who has visited them.
    pub low_volume: Vec<Location>,
    /// No new events since the previous round. Delays events for customers whose last visit was
    /// there.
    pub without_new_events: Vec<Location>,
}

/// A message for the coordinator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CoordinatorMessage {
    PartitionProgress { partition: u32, progress: PartitionProgress },
    InputCounts { input: InputPartition, daily_counts: DailyCounts },
    SamplePart { scan_id: u64, part: LedgerSample },
    ScanCompleted { scan_id: u64, partition: u32, pending_counts: PendingCounts },
    OperatorCommand(OperatorCommand),
}

/// A command from the operator to the coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum OperatorCommand {
    /// Read to the end of the input, refit, publish every score, and then broadcast this token.
    CatchUp(u64),
    /// Hold all alerts, warnings and demotions until `Resume`.
    Pause,
    /// End a pause.
    Resume,
    /// Reset the circuit breaker, so that the pending events are emitted.
    Release,
    /// Discard the pending events and reset the circuit breaker.
    Drop,
}

/// A state partition's input watermarks, recent daily counts and event counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionProgress {
    pub watermarks: InputOffsets,
    pub event_time_window: DailyCounts,
    pub event_counters: EventCounters,
}

/// Cumulative counts since the partition was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventCounters {
    /// Ledger changes other than backfilled visits.
    pub live_count: u64,
    /// Visits that were older than `alerts.max_age` when they arrived.
    pub backfill_count: u64,
    pub redirects_sent: u64,
    pub redirects_received: u64,
}

impl AddAssign for EventCounters {
    fn add_assign(&mut self, other: EventCounters) {
        self.live_count += other.live_count;
        self.backfill_count += other.backfill_count;
        self.redirects_sent += other.redirects_sent;
        self.redirects_received += other.redirects_received;
    }
}

/// The numbers of alerts and demotions that became pending during a rescoring scan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PendingCounts {
    pub alerts: u64,
    pub demotions: u64,
}

impl AddAssign for PendingCounts {
    fn add_assign(&mut self, other: PendingCounts) {
        self.alerts += other.alerts;
        self.demotions += other.demotions;
    }
}
