//! The messages that follow a merged id to its target. Part of the stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::customer::{CustomerId, Event, Millis, Purchase};

/// An event or merge transfer that is redirected along a chain of merged ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RedirectedMessage {
    /// The merged ids that the message has passed through, in order.
    pub(crate) visited_ids: Vec<CustomerId>,
    pub(crate) payload: RedirectPayload,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum RedirectPayload {
    Event(Event),
    MergeTransfer(CustomerId, MergeTransfer),
}

/// The purchases and aliases that a merged id transfers to the merge target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MergeTransfer {
    pub(crate) merged_at: Millis,
    pub(crate) ids: MergedIds,
    pub(crate) purchases: Vec<Purchase>,
    pub(crate) pooled: bool,
}

/// The ids that were merged into a customer. Erasing the customer also erases them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(clippy::box_collection, reason = "8 bytes per customer instead of 24")]
pub struct MergedIds(Option<Box<BTreeSet<CustomerId>>>);

impl MergedIds {
    /// Iterates over the ids in ascending order.
    pub fn ids(&self) -> impl Iterator<Item = &CustomerId> {
        self.0.iter().flat_map(|ids| ids.iter())
    }

    pub(crate) fn insert(&mut self, id: CustomerId) {
        self.0.get_or_insert_default().insert(id);
    }
}
