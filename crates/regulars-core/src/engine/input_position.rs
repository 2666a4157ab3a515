//! The engine's side of reading one input partition.

use serde::{Deserialize, Serialize};

use super::context::EngineContext;
use super::message::{CoordinatorMessage, InputPartition, Message};
use super::scoring::compute_volume_window_days;
use crate::customer::{Action, DailyCounts, Event, Millis};

/// Purchases dated up to this many days after the wall clock are kept in the daily counts.
const MAX_FUTURE_DAYS: i32 = 31;

/// How far one input partition has been read. Part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InputPosition {
    /// The next offset to read.
    pub offset: i64,
    /// Recent purchase counts per day, from which the coordinator detects a delayed input.
    daily_counts: DailyCounts,
}

impl InputPosition {
    /// Starts reading at `offset`.
    pub fn from_offset(offset: i64) -> InputPosition {
        InputPosition { offset, ..InputPosition::default() }
    }

    /// Accounts for an event from a record that was written at `written_at`, and returns the index
    /// of the state partition that must apply it.
    #[inline]
    pub fn route_event(
        &mut self,
        event: &mut Event,
        written_at: Millis,
        context: &EngineContext,
    ) -> u32 {
        match &event.action {
            Action::Purchase { purchase, .. } => self.daily_counts.add(purchase.day, 1),
            // An erasure dated in the future would discard all visits until then.
            _ => event.timestamp = event.timestamp.min(context.now().max(written_at)),
        }
        event.customer.compute_partition(context.partition_count)
    }

    /// Sends the daily counts to the coordinator and an offset watermark to every state partition.
    /// `send_message` must deliver each after the events that were routed before this call.
    pub fn send_progress(
        &mut self,
        input: &InputPartition,
        context: &EngineContext,
        mut send_message: impl FnMut(u32, &Message),
    ) {
        self.daily_counts = self.daily_counts.copy_latest_days(
            context.today() + MAX_FUTURE_DAYS,
            (compute_volume_window_days(&context.settings) + MAX_FUTURE_DAYS) as usize,
        );
        let input_counts = CoordinatorMessage::InputCounts {
            input: input.clone(),
            daily_counts: self.daily_counts.clone(),
        };
        send_message(Message::COORDINATOR_PARTITION, &Message::Coordinator(input_counts));
        let watermark = Message::OffsetWatermark { input: input.clone(), offset: self.offset };
        (0..context.partition_count).for_each(|partition| send_message(partition, &watermark));
    }
}
