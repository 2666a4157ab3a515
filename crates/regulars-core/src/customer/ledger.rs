//! One customer's purchases, packed as fixed-width rows in day order.
//!
//! The bytes are the same in memory and in stored state. The first byte is the `RowLayout`, which
//! selects the optional columns, so input without purchase ids or locations uses no space for them.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::layout::{RowLayout, clamp_to_stored_range, read_day};
use super::{Day, History, Purchase};

/// All purchases and refunds of one customer, with the latest version of each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// No spare capacity: the allocator's size classes already let most growth happen in place.
    bytes: Box<[u8]>,
}

/// The result of [`Ledger::record_purchase`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LedgerChange {
    /// The purchase was new.
    Added,
    /// The purchase replaced this earlier version.
    Replaced(Purchase),
    /// The ledger already holds this version of the purchase, or a later one.
    Outdated,
}

impl Ledger {
    /// An id with more purchases than this is treated as a pooled account, not as one person.
    pub const MAX_PURCHASE_COUNT: usize = 20_000;

    /// Inserts `purchase`, or replaces an earlier version with the same id. The resulting set of
    /// purchases does not depend on the order of calls.
    pub fn record_purchase(&mut self, purchase: Purchase) -> LedgerChange {
        let purchase = clamp_to_stored_range(purchase);
        let layout = self.layout().widen_for(&purchase);
        if self.bytes.first() != Some(&layout.0) {
            *self = Ledger::from_purchases(layout, self.purchases());
        }
        let row_width = layout.row_width();
        let existing_index =
            purchase.id.and_then(|id| self.rows().position(|row| layout.read_id(row) == Some(id)));
        let mut bytes = Vec::from(std::mem::take(&mut self.bytes));
        let change =
            match existing_index.map(|index| 1 + index * row_width..1 + (index + 1) * row_width) {
                None => LedgerChange::Added,
                Some(row) => match layout.decode_row(&bytes[row.clone()]) {
                    // Equal versions are ordered by content, so the result is independent of arrival
                    // order.
                    stored if (stored.version, stored) >= (purchase.version, purchase) => {
                        LedgerChange::Outdated
                    }
                    stored => {
                        bytes.drain(row);
                        LedgerChange::Replaced(stored)
                    }
                },
            };
        if change != LedgerChange::Outdated {
            layout.insert_row(&purchase, &mut bytes);
        }
        self.bytes = bytes.into();
        change
    }

    /// Iterates over the purchases, oldest first.
    pub fn purchases(&self) -> impl DoubleEndedIterator<Item = Purchase> + ExactSizeIterator {
        let layout = self.layout();
        self.rows().map(move |row| layout.decode_row(row))
    }

    /// Iterates over the day of each purchase that counts as a visit.
    #[inline]
    pub(crate) fn visit_days(&self) -> impl Iterator<Item = Day> {
        self.partial_purchases().filter(Purchase::is_visit).map(|purchase| purchase.day)
    }

    /// Returns the number of rows, including refunds and cancelled purchases.
    pub fn len(&self) -> usize {
        self.rows().len()
    }

    /// Returns whether the ledger has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Overwrites `history` with the daily totals through `as_of`, reusing its allocations.
    pub(crate) fn fill_history(&self, as_of: Day, history: &mut History) {
        history.clear();
        for purchase in self.partial_purchases().take_while(|purchase| purchase.day <= as_of) {
            history.push(purchase);
        }
    }

    /// Returns the daily totals through `as_of`.
    pub fn to_history(&self, as_of: Day) -> History {
        let mut history = History { visits: Vec::with_capacity(self.len()), refunds: Vec::new() };
        self.fill_history(as_of, &mut history);
        history
    }

    /// Reads one byte from each of the first four cache lines and from the last, to prefetch them.
    #[inline]
    pub(crate) fn prefetch_cache_lines(&self) -> u8 {
        let byte_at = |index: usize| {
            self.bytes.get(index.min(self.bytes.len().wrapping_sub(1))).copied().unwrap_or(0)
        };
        byte_at(0) ^ byte_at(64) ^ byte_at(128) ^ byte_at(192) ^ byte_at(usize::MAX)
    }

    /// Returns the latest day with a row of any kind.
    pub fn last_day(&self) -> Option<Day> {
        self.rows().next_back().map(read_day)
    }

    /// Keeps only the purchases for which `predicate` returns true.
    pub(crate) fn retain_purchases(&mut self, predicate: impl FnMut(&Purchase) -> bool) {
        *self = Ledger::from_purchases(self.layout(), self.purchases().filter(predicate));
    }

    /// Decodes only the day and the kind of each row, which is faster than a full decode.
    #[inline]
    fn partial_purchases(&self) -> impl Iterator<Item = Purchase> {
        let layout = self.layout();
        self.rows().map(move |row| Purchase::new(read_day(row), layout.read_kind(row)))
    }

    fn from_purchases(layout: RowLayout, purchases: impl Iterator<Item = Purchase>) -> Ledger {
        let mut bytes = Vec::with_capacity(1 + layout.row_width() * purchases.size_hint().0);
        bytes.push(layout.0);
        purchases.for_each(|purchase| layout.encode_row(&purchase, &mut bytes));
        Ledger { bytes: bytes.into() }
    }

    fn from_bytes(bytes: &[u8]) -> Option<Ledger> {
        let ledger = Ledger { bytes: bytes.into() };
        let is_valid = ledger.layout().is_known()
            && ledger.rows().remainder().is_empty()
            && ledger.rows().map(read_day).is_sorted();
        is_valid.then_some(ledger)
    }

    fn layout(&self) -> RowLayout {
        self.bytes.first().map_or(RowLayout::NARROWEST, |&flags| RowLayout(flags))
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, u8> {
        self.bytes.get(1..).unwrap_or_default().chunks_exact(self.layout().row_width())
    }
}

impl Serialize for Ledger {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.bytes)
    }
}

impl<'de> Deserialize<'de> for Ledger {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Ledger, D::Error> {
        Ledger::from_bytes(<&[u8]>::deserialize(deserializer)?).ok_or_else(|| {
            serde::de::Error::custom("ledger has an invalid row layout, length or order")
        })
    }
}
