//! The persisted state of the coordinator.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::breaker::CircuitBreaker;
use crate::customer::{DailyCounts, Day, Millis};
use crate::engine::message::{AlertEvaluationParams, EventCounters, InputPartition, PendingCounts};

/// The coordinator's persisted state. Part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CoordinatorState {
    pub(crate) event_time_day: Option<Day>,
    pub(crate) scan_count: u64,
    pub(crate) input_counts: BTreeMap<InputPartition, DailyCounts>,
    /// The snapshot of the last completed round.
    pub(crate) last_round: Option<RoundSnapshot>,
    /// The event-time day and the wall-clock time of the last promoted fit.
    pub(crate) last_fit: Option<(Day, Millis)>,
    /// The last day for which alerts were evaluated.
    pub(crate) evaluated_day: Option<Day>,
    /// Days through this one raise no alerts: they passed during a backfill or while input was
    /// stale.
    pub(crate) alerts_suppressed_through: Day,
    pub(crate) breaker: CircuitBreaker,
    pub(crate) paused: bool,
    pub(crate) is_discard_requested: bool,
    /// Start a round even if event time and the watermark have not changed.
    pub(crate) is_round_requested: bool,
    pub(crate) pending_catch_up_tokens: Vec<u64>,
    pub(crate) completed_catch_up_tokens: Vec<u64>,
    /// The current round, once its fit has completed. Before that, a restore restarts the round.
    pub(crate) round: Option<Round>,
    pub(crate) delayed_inputs: Vec<InputPartition>,
    pub(crate) delayed_locations: Vec<String>,
}

/// The event time, watermark and counters that one round works with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoundSnapshot {
    pub(crate) event_time_day: Day,
    /// The last day that is past the allowed lateness.
    pub(crate) watermark_day: Day,
    pub(crate) event_counters: EventCounters,
    pub(crate) is_backfilling: bool,
    /// When the input's end offsets were fetched or, for a completed round, when it completed.
    pub(crate) timestamp: Millis,
}

/// A round in progress, with the replies to its current scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Round {
    /// Identifies the scan that the partitions are running.
    pub(crate) scan_id: u64,
    pub(crate) snapshot: RoundSnapshot,
    pub(crate) catch_up_tokens: Vec<u64>,
    pub(crate) alert_params: Option<AlertEvaluationParams>,
    pub(crate) completed_partitions: BTreeSet<u32>,
    pub(crate) pending_counts: PendingCounts,
}
