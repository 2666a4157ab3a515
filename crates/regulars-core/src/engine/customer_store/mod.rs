//! One partition's customer records, and how purchases, merges and erasures change them.

mod identity;
mod indexed_table;
mod slot_arena;

use std::borrow::Cow;

use compact_str::CompactString;
pub use slot_arena::{PREFETCH_BATCH_SIZE, SlotArena};

use self::indexed_table::IndexedTable;
use super::context::ErasureKey;
use super::effects::{Edit, Effects, OutputRecord};
use super::redirect::{RedirectPayload, RedirectedMessage};
use super::state::{Customer, CustomerAggregates, LapseState, OutputState, Slot};
use crate::customer::{
    Action, BusinessZone, CustomerId, DailyCounts, Day, Event, Ledger, LedgerChange, Location,
    Purchase,
};

/// Further locations are still tracked, but their names are not stored.
const MAX_LOCATION_NAMES: usize = 10_000;

pub struct CustomerStore {
    slots: IndexedTable,
    partition_count: u32,
    erasure_key: ErasureKey,
    /// A visit on or before this day counts as backfill.
    pub backfill_cutoff_day: Day,
    /// Slots whose ledgers changed since the last commit, without duplicates.
    dirty_slots: Vec<u32>,
    /// Counts since the owning partition last reset them.
    pub counters: StoreCounters,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct StoreCounters {
    pub live_count: u64,
    pub backfill_count: u64,
    pub redirect_count: u64,
    pub erasure_count: u64,
}

/// The result of applying an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApplyOutcome {
    /// The event changed the state.
    Counted,
    /// The event had no effect: the same or a later version was already applied.
    Outdated,
    /// The event is not later than its customer's erasure, and was dropped.
    Erased,
    /// The id is a pooled account, whose purchases are not stored.
    Pooled,
    /// The id was merged, and the event was redirected to the merge target.
    Redirected,
}

/// The result of looking up a customer id.
pub enum CustomerLookup<'a> {
    /// The id was never seen, or was erased.
    Unknown,
    /// The id is a pooled account, which has no ledger.
    Pooled,
    /// The id is an alias of this id.
    MergedInto(&'a CustomerId),
    /// The id has a ledger.
    Customer(&'a Customer),
}

impl CustomerStore {
    pub fn new(partition_count: u32, erasure_key: ErasureKey) -> CustomerStore {
        CustomerStore::from_arena(SlotArena::default(), partition_count, erasure_key)
    }

    pub fn from_arena(
        arena: SlotArena,
        partition_count: u32,
        erasure_key: ErasureKey,
    ) -> CustomerStore {
        CustomerStore {
            slots: IndexedTable::from_arena(arena),
            partition_count,
            erasure_key,
            backfill_cutoff_day: Day(-1),
            dirty_slots: Vec::new(),
            counters: StoreCounters::default(),
        }
    }

    /// Drains and applies `events` in order, prefetching their customers in batches.
    pub fn apply_events(
        &mut self,
        events: &mut Vec<Event>,
        zone: &BusinessZone,
        effects: &mut impl Effects,
        mut on_outcome: impl FnMut(ApplyOutcome),
    ) {
        let mut events = events.drain(..);
        while events.len() > 0 {
            self.slots.prefetch_by_id(events.as_slice().iter().map(|event| &event.customer));
            for event in events.by_ref().take(PREFETCH_BATCH_SIZE) {
                on_outcome(self.apply_event(event, Vec::new(), zone, effects));
            }
        }
    }

    pub fn apply_redirect(
        &mut self,
        redirect: RedirectedMessage,
        zone: &BusinessZone,
        effects: &mut impl Effects,
    ) {
        match redirect.payload {
            RedirectPayload::Event(event) => {
                self.apply_event(event, redirect.visited_ids, zone, effects);
            }
            RedirectPayload::MergeTransfer(target_id, transfer) => {
                self.apply_merge_transfer(target_id, transfer, redirect.visited_ids, zone, effects)
            }
        }
    }

    #[inline]
    fn apply_event(
        &mut self,
        event: Event,
        visited_ids: Vec<CustomerId>,
        zone: &BusinessZone,
        effects: &mut impl Effects,
    ) -> ApplyOutcome {
        if let Some(erased_at) =
            self.get_erasure_time(&event.customer).filter(|&erased_at| event.timestamp <= erased_at)
        {
            // The erasure arrived before an earlier merge, so it also applies to the merge target.
            if let Action::Merge { into } = &event.action {
                self.send_erasure(into, erased_at, effects);
            }
            return ApplyOutcome::Erased;
        }
        if event.action == Action::Erase {
            self.erase_customer(event, zone, effects);
            return ApplyOutcome::Counted;
        }
        let slot = self.get_or_insert_slot(&event.customer, effects);
        if let Some(into) = self.resolve_alias(slot, &visited_ids, effects) {
            let from = event.customer;
            let payload = RedirectPayload::Event(Event { customer: into, ..event });
            self.redirect_from(from, visited_ids, payload, effects);
            return ApplyOutcome::Redirected;
        }
        match event.action {
            Action::Purchase { purchase, location_name, .. } => {
                if let (Some(location), Some(name)) = (purchase.location, location_name) {
                    self.register_location_name(location, name, effects);
                }
                self.record_purchase(slot, purchase, effects)
            }
            Action::Merge { into } => self.merge_customer(
                slot,
                event.customer,
                into,
                event.timestamp,
                &visited_ids,
                effects,
            ),
            Action::Erase => unreachable!("Action::Erase is handled above"),
        }
    }

    #[inline]
    fn record_purchase(
        &mut self,
        slot: u32,
        purchase: Purchase,
        effects: &mut impl Effects,
    ) -> ApplyOutcome {
        let Some(change) = self.slots.record_purchase(slot, purchase) else {
            return ApplyOutcome::Pooled;
        };
        if change == LedgerChange::Outdated {
            return ApplyOutcome::Outdated;
        }
        effects.record_edit(&Edit::Purchase(slot, purchase));
        let customer =
            self.slots.arena().get_customer(slot).expect("slot holds the updated customer");
        if customer.ledger.len() > Ledger::MAX_PURCHASE_COUNT {
            self.mark_pooled(slot, effects);
            return ApplyOutcome::Pooled;
        }
        if change == LedgerChange::Added
            && purchase.is_visit()
            && purchase.day <= self.backfill_cutoff_day
        {
            self.counters.backfill_count += 1;
            let output_state = customer.output_state;
            let lapse = LapseState { backfilled: true, ..output_state.lapse };
            self.set_output_state(slot, OutputState { lapse, ..output_state }, effects);
        } else {
            self.counters.live_count += 1;
        }
        self.mark_dirty(slot);
        ApplyOutcome::Counted
    }

    fn mark_pooled(&mut self, slot: u32, effects: &mut impl Effects) {
        if let Some(Customer { id, merged_ids, .. }) = self.arena().get_customer(slot) {
            let pooled = Slot::Pooled { id: id.clone(), merged_ids: merged_ids.clone() };
            self.replace_slot(slot, pooled, effects);
        }
    }

    /// Returns the slot of `id`, inserting an empty customer if the id is new.
    #[inline]
    fn get_or_insert_slot(&mut self, id: &CustomerId, effects: &mut impl Effects) -> u32 {
        self.slots
            .find_slot(id)
            .unwrap_or_else(|| self.insert_slot(Slot::Customer(Customer::new(id.clone())), effects))
    }

    fn insert_slot(&mut self, contents: Slot, effects: &mut impl Effects) -> u32 {
        let slot = self.slots.allocate_slot();
        self.replace_slot(slot, contents, effects);
        slot
    }

    /// Replaces a slot's contents. Publishes a tombstone if that removes a published score.
    fn replace_slot(&mut self, slot: u32, contents: Slot, effects: &mut impl Effects) -> Slot {
        effects.record_edit(&Edit::Slot(slot, Cow::Borrowed(&contents)));
        let keeps_score =
            matches!(&contents, Slot::Customer(new) if new.output_state.published.is_some());
        let previous = self.slots.replace_slot(slot, contents);
        if let Slot::Customer(old) = &previous
            && old.output_state.published.is_some()
            && !keeps_score
        {
            effects.publish_output(OutputRecord::ScoreTombstone(&old.id));
        }
        previous
    }

    fn register_location_name(
        &mut self,
        location: Location,
        mut name: CompactString,
        effects: &mut impl Effects,
    ) {
        let location_names = self.slots.location_names();
        if location_names.len() < MAX_LOCATION_NAMES && !location_names.contains_key(&location) {
            name.truncate(name.floor_char_boundary(CustomerId::MAX_BYTES));
            self.insert_slot(Slot::Location(location, name), effects);
        }
    }

    #[inline]
    pub fn set_output_state(
        &mut self,
        slot: u32,
        output_state: OutputState,
        effects: &mut impl Effects,
    ) {
        if self.slots.set_output_state(slot, output_state) {
            effects.record_edit(&Edit::OutputState(slot, output_state));
        }
    }

    #[inline]
    pub fn mark_dirty(&mut self, slot: u32) {
        if self.slots.set_dirty(slot, true) {
            self.dirty_slots.push(slot);
        }
    }

    pub fn take_dirty_slots(&mut self) -> Vec<u32> {
        let dirty_slots = std::mem::take(&mut self.dirty_slots);
        dirty_slots.iter().for_each(|&slot| _ = self.slots.set_dirty(slot, false));
        dirty_slots
    }

    pub fn lookup_customer(&self, id: &CustomerId) -> CustomerLookup<'_> {
        match self.slots.find_slot(id).map(|slot| &self.arena()[slot]) {
            Some(Slot::Customer(customer)) => CustomerLookup::Customer(customer),
            Some(Slot::Pooled { .. }) => CustomerLookup::Pooled,
            Some(Slot::Alias { into, .. }) => CustomerLookup::MergedInto(into),
            _ => CustomerLookup::Unknown,
        }
    }

    #[inline]
    pub fn arena(&self) -> &SlotArena {
        self.slots.arena()
    }

    pub fn get_location_name(&self, location: Location) -> Option<CompactString> {
        self.slots.location_names().get(&location).cloned()
    }

    /// Returns the number of purchases per day, excluding refunds and cancelled purchases.
    pub fn daily_counts(&self) -> &DailyCounts {
        self.slots.daily_counts()
    }

    pub fn aggregates(&self) -> &CustomerAggregates {
        self.slots.aggregates()
    }
}
