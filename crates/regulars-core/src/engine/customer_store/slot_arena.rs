//! A paged arena of slots. Growing it never copies or doubles the whole allocation.

use std::hint::black_box;
use std::ops::{Index, IndexMut};

use crate::engine::state::{Customer, Slot};

/// The number of customers to prefetch into the CPU cache at a time.
pub const PREFETCH_BATCH_SIZE: usize = 32;
/// A page is a few megabytes, so the allocator's size rounding wastes little.
const SLOTS_PER_PAGE: u32 = 32_768;

#[derive(Default)]
pub struct SlotArena {
    pages: Vec<Vec<Slot>>,
    slot_count: u32,
}

impl SlotArena {
    pub fn slot_count(&self) -> u32 {
        self.slot_count
    }

    /// Appends a vacant slot and returns its index.
    pub fn push_vacant_slot(&mut self) -> u32 {
        if self.slot_count.is_multiple_of(SLOTS_PER_PAGE) {
            self.pages.push(Vec::new());
        }
        self.pages[(self.slot_count / SLOTS_PER_PAGE) as usize].push(Slot::Vacant);
        self.slot_count += 1;
        self.slot_count - 1
    }

    #[inline]
    pub fn get(&self, slot: u32) -> Option<&Slot> {
        self.pages.get((slot / SLOTS_PER_PAGE) as usize)?.get((slot % SLOTS_PER_PAGE) as usize)
    }

    #[inline]
    pub fn get_customer(&self, slot: u32) -> Option<&Customer> {
        self.get(slot)?.customer()
    }

    #[inline]
    pub fn get_customer_mut(&mut self, slot: u32) -> Option<&mut Customer> {
        match (slot < self.slot_count).then(|| &mut self[slot])? {
            Slot::Customer(customer) => Some(customer),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Slot)> {
        (0..).zip(self.pages.iter().flatten())
    }

    pub fn customers(&self) -> impl Iterator<Item = (u32, &Customer)> {
        self.iter().filter_map(|(slot_index, slot)| Some((slot_index, slot.customer()?)))
    }

    /// Iterates over the customers in `slots`, prefetching them in batches.
    pub fn iter_prefetched(
        &self,
        slots: impl IntoIterator<Item = u32>,
    ) -> impl Iterator<Item = (u32, &Customer)> {
        let mut slots = slots.into_iter();
        let batches = std::iter::from_fn(move || {
            let batch: Vec<u32> = slots.by_ref().take(PREFETCH_BATCH_SIZE).collect();
            self.prefetch_customers(batch.iter().copied());
            Some(batch).filter(|batch| !batch.is_empty())
        });
        batches.flatten().filter_map(|slot| Some((slot, self.get_customer(slot)?)))
    }

    /// Loads these customers into the CPU cache. Each access misses twice, on the slot and then on
    /// the ledger. Loading all slots first and all ledgers second lets the misses overlap.
    #[inline]
    pub fn prefetch_customers(&self, slots: impl Iterator<Item = u32> + Clone) {
        let customers = slots.filter_map(|slot| self.get_customer(slot));
        black_box(customers.clone().fold(0, |sum, customer| {
            sum ^ customer.id.as_str().len() ^ customer.output_state.lapse.last_visit.0 as usize
        }));
        black_box(customers.fold(0, |sum, customer| sum ^ customer.ledger.prefetch_cache_lines()));
    }
}

impl Index<u32> for SlotArena {
    type Output = Slot;

    #[inline]
    fn index(&self, slot: u32) -> &Slot {
        self.get(slot).expect("slot index is below slot_count")
    }
}

impl IndexMut<u32> for SlotArena {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut Slot {
        &mut self.pages[(slot / SLOTS_PER_PAGE) as usize][(slot % SLOTS_PER_PAGE) as usize]
    }
}
