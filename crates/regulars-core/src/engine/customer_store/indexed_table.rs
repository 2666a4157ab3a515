//! A partition's slot arena, with the indexes and aggregates that are derived from it.

use std::hash::BuildHasher;

use compact_str::CompactString;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::slot_arena::{PREFETCH_BATCH_SIZE, SlotArena};
use crate::customer::{CustomerId, DailyCounts, Day, LedgerChange, Location, Millis, Purchase};
use crate::engine::state::{CustomerAggregates, OutputState, Slot};

#[derive(Default)]
pub struct IndexedTable {
    arena: SlotArena,
    /// One bit per slot, stored separately so that the bits stay in the CPU cache.
    dirty_bits: Vec<u64>,
    /// Slot index and id hash. Storing the hash lets the table grow without reading any slot.
    id_index: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    erasures: HashMap<u64, (u32, Millis)>,
    location_names: HashMap<Location, CompactString>,
    vacant_slots: Vec<u32>,
    daily_counts: DailyCounts,
    aggregates: CustomerAggregates,
}

impl IndexedTable {
    pub fn from_arena(arena: SlotArena) -> IndexedTable {
        let mut indexed = IndexedTable {
            id_index: HashTable::with_capacity(arena.slot_count() as usize),
            ..IndexedTable::default()
        };
        let mut visits_by_day = Vec::new();
        for (slot_index, slot) in arena.iter() {
            indexed.add_to_indexes(slot_index, slot);
            for Day(day) in iter_visit_days(slot) {
                visits_by_day.resize(visits_by_day.len().max(day as usize + 1), 0);
                visits_by_day[day as usize] += 1;
            }
        }
        for (day, count) in visits_by_day.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            indexed.daily_counts.add(Day(day as i32), count);
        }
        IndexedTable { dirty_bits: vec![0; arena.slot_count() as usize / 64 + 1], arena, ..indexed }
    }

    pub fn arena(&self) -> &SlotArena {
        &self.arena
    }

    #[inline]
    pub fn find_slot(&self, id: &CustomerId) -> Option<u32> {
        let hash = self.hasher.hash_one(id) as u32;
        let is_match = |&(slot, stored_hash): &(u32, u32)| {
            stored_hash == hash && self.arena[slot].id() == Some(id)
        };
        self.id_index.find(widen_hash(hash), is_match).map(|entry| entry.0)
    }

    /// Prefetches the customers of the first `PREFETCH_BATCH_SIZE` of `ids`.
    #[inline]
    pub fn prefetch_by_id<'a>(&self, ids: impl Iterator<Item = &'a CustomerId>) {
        let (mut entries, mut count) = ([0; PREFETCH_BATCH_SIZE], 0);
        for (hash, id) in entries.iter_mut().zip(ids) {
            *hash = self.hasher.hash_one(id) as u32;
            count += 1;
        }
        for element in &mut entries[..count] {
            let hash = *element;
            *element = self
                .id_index
                .find(widen_hash(hash), |entry| entry.1 == hash)
                .map_or(u32::MAX, |entry| entry.0);
        }
        self.arena.prefetch_customers(entries[..count].iter().copied());
    }

    /// Returns the index of a vacant slot, which the caller must fill.
    pub fn allocate_slot(&mut self) -> u32 {
        self.vacant_slots.pop().unwrap_or_else(|| {
            let slot = self.arena.push_vacant_slot();
            self.dirty_bits.resize(slot as usize / 64 + 1, 0);
            slot
        })
    }

    pub fn replace_slot(&mut self, slot: u32, contents: Slot) -> Slot {
        let previous = std::mem::take(&mut self.arena[slot]);
        self.remove_from_indexes(slot, &previous);
        iter_visit_days(&previous).for_each(|day| self.daily_counts.remove_one(day));
        self.add_to_indexes(slot, &contents);
        iter_visit_days(&contents).for_each(|day| self.daily_counts.add(day, 1));
        self.arena[slot] = contents;
        previous
    }

    /// Returns `None` if the slot holds no customer.
    #[inline]
    pub fn record_purchase(&mut self, slot: u32, purchase: Purchase) -> Option<LedgerChange> {
        let change = self.arena.get_customer_mut(slot)?.ledger.record_purchase(purchase);
        if let LedgerChange::Replaced(replaced) = change
            && replaced.is_visit()
        {
            self.daily_counts.remove_one(replaced.day);
        }
        if change != LedgerChange::Outdated && purchase.is_visit() {
            self.daily_counts.add(purchase.day, 1);
        }
        Some(change)
    }

    /// Returns whether the output state changed.
    #[inline]
    pub fn set_output_state(&mut self, slot: u32, output_state: OutputState) -> bool {
        match &mut self.arena[slot] {
            Slot::Customer(customer) if customer.output_state != output_state => {
                self.aggregates.add_weighted(&customer.output_state, -1);
                self.aggregates.add_weighted(&output_state, 1);
                customer.output_state = output_state;
                true
            }
            _ => false,
        }
    }

    /// Returns whether the dirty bit changed.
    #[inline]
    pub fn set_dirty(&mut self, slot: u32, is_dirty: bool) -> bool {
        let (word, bit) = (&mut self.dirty_bits[slot as usize / 64], 1 << (slot % 64));
        let changed = (*word & bit != 0) != is_dirty;
        *word ^= if changed { bit } else { 0 };
        changed
    }

    /// Returns the slot and timestamp of each erasure, by the keyed hash of the erased id.
    pub fn erasures(&self) -> &HashMap<u64, (u32, Millis)> {
        &self.erasures
    }

    pub fn location_names(&self) -> &HashMap<Location, CompactString> {
        &self.location_names
    }

    pub fn daily_counts(&self) -> &DailyCounts {
        &self.daily_counts
    }

    pub fn aggregates(&self) -> &CustomerAggregates {
        &self.aggregates
    }

    fn add_to_indexes(&mut self, slot_index: u32, slot: &Slot) {
        if let Some(id) = slot.id() {
            let hash = self.hasher.hash_one(id) as u32;
            self.id_index
                .insert_unique(widen_hash(hash), (slot_index, hash), |entry| widen_hash(entry.1));
        }
        match slot {
            Slot::Vacant => self.vacant_slots.push(slot_index),
            Slot::Customer(customer) => self.aggregates.add_weighted(&customer.output_state, 1),
            Slot::Pooled { .. } => self.aggregates.pooled_count += 1,
            Slot::Alias { .. } => {}
            Slot::Erased { hash, erased_at } => {
                _ = self.erasures.insert(*hash, (slot_index, *erased_at))
            }
            Slot::Location(location, name) => {
                _ = self.location_names.insert(*location, name.clone())
            }
        }
    }

    /// Erasures and locations are never removed.
    fn remove_from_indexes(&mut self, slot_index: u32, slot: &Slot) {
        if let Some(id) = slot.id() {
            let hash = widen_hash(self.hasher.hash_one(id) as u32);
            if let Ok(entry) = self.id_index.find_entry(hash, |entry| entry.0 == slot_index) {
                entry.remove();
            }
        }
        match slot {
            Slot::Customer(customer) => self.aggregates.add_weighted(&customer.output_state, -1),
            Slot::Pooled { .. } => self.aggregates.pooled_count -= 1,
            _ => {}
        }
    }
}

/// Repeats a 32-bit hash, because `HashTable` uses both the high and the low bits of a `u64`.
#[inline]
fn widen_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn iter_visit_days(slot: &Slot) -> impl Iterator<Item = Day> {
    slot.customer().into_iter().flat_map(|customer| customer.ledger.visit_days())
}
