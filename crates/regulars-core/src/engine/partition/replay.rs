//! Rebuilds a partition from its edits.

use std::sync::Arc;

use super::StatePartition;
use crate::customer::Day;
use crate::engine::context::EngineContext;
use crate::engine::coordinator::Coordinator;
use crate::engine::customer_store::{CustomerStore, PREFETCH_BATCH_SIZE, SlotArena};
use crate::engine::effects::Edit;
use crate::engine::message::Message;
use crate::engine::scoring::ModelSnapshot;
use crate::engine::state::{CoordinatorState, PartitionMetadata};

/// Builds a [`StatePartition`] from stored edits, or an empty one from none.
///
/// The edits may start at any point, provided that they include one complete snapshot. An edit that
/// precedes its slot's snapshot entry finds the slot vacant and is skipped.
#[derive(Default)]
pub struct EditReplayer {
    arena: SlotArena,
    metadata: PartitionMetadata,
    model_snapshot: Option<Arc<ModelSnapshot>>,
    coordinator_state: CoordinatorState,
    /// An upper bound on the day of any purchase, which usually avoids a scan of all ledgers.
    last_day: Option<Day>,
}

impl EditReplayer {
    /// Applies `edits` in order.
    pub fn apply_edits<'a>(&mut self, edits: impl Iterator<Item = Edit<'a>>) {
        let (mut edits, mut batch) = (edits.fuse(), Vec::with_capacity(PREFETCH_BATCH_SIZE));
        loop {
            batch.extend(edits.by_ref().take(PREFETCH_BATCH_SIZE));
            if batch.is_empty() {
                return;
            }
            self.arena.prefetch_customers(batch.iter().filter_map(|edit| match edit {
                Edit::Purchase(slot, _) | Edit::OutputState(slot, _) => Some(*slot),
                _ => None,
            }));
            batch.drain(..).for_each(|edit| self.apply_edit(edit));
        }
    }

    #[inline]
    fn apply_edit(&mut self, edit: Edit<'_>) {
        match edit {
            Edit::Slot(slot, contents) => {
                while self.arena.slot_count() <= slot {
                    self.arena.push_vacant_slot();
                }
                let last_day = contents.customer().and_then(|customer| customer.ledger.last_day());
                self.last_day = self.last_day.max(last_day);
                self.arena[slot] = contents.into_owned();
            }
            Edit::Purchase(slot, purchase) => {
                if let Some(customer) = self.arena.get_customer_mut(slot) {
                    customer.ledger.record_purchase(purchase);
                    self.last_day = self.last_day.max(Some(purchase.day));
                }
            }
            Edit::OutputState(slot, output_state) => {
                if let Some(customer) = self.arena.get_customer_mut(slot) {
                    customer.output_state = output_state;
                }
            }
            Edit::Metadata(metadata) => self.metadata = *metadata,
            Edit::ModelSnapshot(model_snapshot) => self.model_snapshot = Some(model_snapshot),
            Edit::CoordinatorState(coordinator_state) => {
                self.coordinator_state = *coordinator_state
            }
        }
    }

    /// Builds the indexes and returns the partition.
    pub fn finish(self, partition_index: u32, context: &EngineContext) -> StatePartition {
        let EditReplayer { arena, metadata, model_snapshot, coordinator_state, last_day } = self;
        let store = CustomerStore::from_arena(arena, context.partition_count, context.erasure_key);
        let is_ahead_of_event_time =
            |last_day| metadata.event_time_day.is_some() && last_day > metadata.event_time_day;
        let mut slots_ahead_of_event_time = hashbrown::HashSet::new();
        if is_ahead_of_event_time(last_day) {
            slots_ahead_of_event_time.extend(store.arena().customers().filter_map(
                |(slot, customer)| {
                    is_ahead_of_event_time(customer.ledger.last_day()).then_some(slot)
                },
            ));
        }
        StatePartition {
            index: partition_index,
            slots_ahead_of_event_time,
            store,
            persisted_metadata: metadata.clone(),
            metadata,
            model_snapshot,
            cached_scorer: None,
            sample_builder: None,
            reported_progress: None,
            coordinator: (partition_index == Message::COORDINATOR_PARTITION)
                .then(|| Coordinator::from_state(coordinator_state)),
        }
    }
}
