//! Input events, independent of the format that they were decoded from.

use std::num::{NonZeroU32, NonZeroU64};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Currency, CustomerId, Day, Millis, Money};

/// A purchase, erasure or merge for one customer. Part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The customer that the event is about.
    pub customer: CustomerId,
    /// When the event occurred. A date without a time means the start of that business day.
    pub timestamp: Millis,
    /// What happened.
    pub action: Action,
}

/// The payload of an [`Event`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Records a purchase, a refund or a new version of either.
    Purchase {
        /// The row for the customer's ledger.
        purchase: Purchase,
        /// The name that `purchase.location` is the hash of.
        location_name: Option<CompactString>,
        /// The currency of the amount, if the source states one.
        currency: Option<Currency>,
    },
    /// Deletes the customer's data up to the event's timestamp.
    Erase,
    /// Moves the customer's purchases to the id `into`, and redirects later events there.
    Merge {
        /// The id that survives the merge.
        into: CustomerId,
    },
}

/// One row of a ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Purchase {
    /// The business day of the purchase.
    pub day: Day,
    /// The amount, or the reason why there is none.
    pub kind: PurchaseKind,
    /// Identifies the purchase across versions. Without it, every record is a new purchase.
    pub id: Option<PurchaseId>,
    /// Ignored without an `id`.
    pub version: PurchaseVersion,
    /// Where the purchase was made.
    pub location: Option<Location>,
}

/// The amount of a [`Purchase`], or the reason why it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PurchaseKind {
    /// A visit if the amount is zero or more; a refund if it is negative.
    Amount(Money),
    /// A visit with no stated amount.
    Unpriced,
    /// Neither a visit nor spend. The row is kept so that an older version cannot be reinserted.
    Cancelled,
}

impl Purchase {
    /// Creates a purchase with no id and no location.
    pub fn new(day: Day, kind: PurchaseKind) -> Purchase {
        Purchase { day, kind, id: None, version: PurchaseVersion::default(), location: None }
    }

    /// Returns whether the purchase counts as a visit: it is neither a refund nor cancelled.
    pub fn is_visit(&self) -> bool {
        match self.kind {
            PurchaseKind::Amount(amount) => amount >= Money::ZERO,
            PurchaseKind::Unpriced => true,
            PurchaseKind::Cancelled => false,
        }
    }
}

/// A 48-bit hash of a purchase's id, which need only be unique within one customer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PurchaseId(pub(super) NonZeroU64);

impl PurchaseId {
    /// Hashes the source's id of a purchase.
    pub fn from_purchase_id(id: &[u8]) -> PurchaseId {
        PurchaseId::from_seeded_hash(id, 0)
    }

    /// Hashes the source's id of a refund. Refunds use a different seed, so that a refund never
    /// replaces the purchase with the same id.
    pub fn from_refund_id(id: &[u8]) -> PurchaseId {
        PurchaseId::from_seeded_hash(id, 1)
    }

    fn from_seeded_hash(id: &[u8], seed: u64) -> PurchaseId {
        PurchaseId(NonZeroU64::new(xxh3_64_with_seed(id, seed) >> 16).unwrap_or(NonZeroU64::MIN))
    }
}

/// Orders the versions of one purchase; the highest is kept. A field that is unknown is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PurchaseVersion {
    /// The source's modification time.
    pub updated_at: Millis,
    /// The Kafka record's timestamp; zero in a file.
    pub written_at: Millis,
    /// The Kafka record's offset, or the row's number in a file.
    pub offset: i64,
}

/// A hash of a location's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location(pub(super) NonZeroU32);

impl Location {
    /// Hashes a location's name.
    pub fn from_name(name: &str) -> Location {
        Location(NonZeroU32::new(xxh3_64(name.as_bytes()) as u32).unwrap_or(NonZeroU32::MIN))
    }
}
