//! The persisted state of a partition as a whole.

use serde::{Deserialize, Serialize};

use crate::customer::Day;
use crate::engine::message::{EventCounters, InputOffsets, PendingCounts, ScanRequest};

/// A partition's persisted state other than its slots. Part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionMetadata {
    pub(crate) event_time_day: Option<Day>,
    pub(crate) is_backfilling: bool,
    pub(crate) paused: bool,
    pub(crate) watermarks: InputOffsets,
    pub(crate) event_counters: EventCounters,
    pub(crate) erasure_count: u64,
    pub(crate) scan: Option<ScanProgress>,
    pub(crate) completed_catch_up_tokens: Vec<u64>,
}

/// A scan in progress, which resumes at `next_slot` after a restore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScanProgress {
    pub(crate) scan_id: u64,
    pub(crate) request: ScanRequest,
    pub(crate) next_slot: u32,
    pub(crate) pending_counts: PendingCounts,
}
