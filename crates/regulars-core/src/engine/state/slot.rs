//! The contents of one slot of a partition's arena.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::output_state::OutputState;
use crate::customer::{CustomerId, Ledger, Location, Millis};
use crate::engine::redirect::MergedIds;

/// Part of the stored format: never reorder the variants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Slot {
    #[default]
    Vacant,
    Customer(Customer),
    Pooled {
        id: CustomerId,
        merged_ids: MergedIds,
    },
    /// A merged id. Its output state is needed again if a merge cycle makes it the surviving id.
    Alias {
        id: CustomerId,
        into: CustomerId,
        output_state: OutputState,
    },
    Erased {
        hash: u64,
        erased_at: Millis,
    },
    Location(Location, CompactString),
}

/// All stored state of one customer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Customer {
    /// The surviving id, if others were merged into it.
    pub id: CustomerId,
    /// The purchases under all of the customer's ids.
    pub ledger: Ledger,
    /// What has been published about the customer, and what is pending.
    pub output_state: OutputState,
    /// The ids that were merged into `id`.
    pub merged_ids: MergedIds,
}

impl Customer {
    pub(crate) fn new(id: CustomerId) -> Customer {
        Customer {
            id,
            ledger: Ledger::default(),
            output_state: OutputState::default(),
            merged_ids: MergedIds::default(),
        }
    }
}

impl Slot {
    #[inline]
    pub fn customer(&self) -> Option<&Customer> {
        if let Slot::Customer(customer) = self { Some(customer) } else { None }
    }

    #[inline]
    pub fn id(&self) -> Option<&CustomerId> {
        match self {
            Slot::Customer(Customer { id, .. })
            | Slot::Pooled { id, .. }
            | Slot::Alias { id, .. } => Some(id),
            _ => None,
        }
    }
}
