//! Merging two ids into one ledger, and erasing a customer under all of their ids.

use siphasher::sip::SipHasher13;

use super::{ApplyOutcome, CustomerStore};
use crate::customer::{Action, BusinessZone, CustomerId, Day, Event, Millis};
use crate::engine::effects::Effects;
use crate::engine::message::Message;
use crate::engine::redirect::{MergeTransfer, MergedIds, RedirectPayload, RedirectedMessage};
use crate::engine::state::{Customer, OutputState, Slot};

/// Keeps each message of a merge transfer below Kafka's default record size limit.
const MAX_PURCHASES_PER_TRANSFER: usize = 4_000;

impl CustomerStore {
    /// Returns the target id if `slot` is an alias.
    ///
    /// Merges in opposite directions form a cycle of aliases. When `visited_ids` shows a cycle, its
    /// smallest id becomes a customer again.
    #[inline]
    pub(super) fn resolve_alias(
        &mut self,
        slot: u32,
        visited_ids: &[CustomerId],
        effects: &mut impl Effects,
    ) -> Option<CustomerId> {
        let Slot::Alias { id, into, output_state } = &self.arena()[slot] else { return None };
        let cycle = visited_ids
            .iter()
            .rposition(|visited_id| visited_id == id)
            .map(|start| &visited_ids[start..]);
        // If the alias now has a different target, the cycle has already been broken.
        if cycle.is_some_and(|cycle| cycle.get(1) == Some(into) && cycle.iter().min() == Some(id)) {
            let survivor = Customer { output_state: *output_state, ..Customer::new(id.clone()) };
            self.replace_slot(slot, Slot::Customer(survivor), effects);
            return None;
        }
        Some(into.clone())
    }

    pub(super) fn merge_customer(
        &mut self,
        slot: u32,
        id: CustomerId,
        into: CustomerId,
        merged_at: Millis,
        visited_ids: &[CustomerId],
        effects: &mut impl Effects,
    ) -> ApplyOutcome {
        if into == id || visited_ids.contains(&into) {
            return ApplyOutcome::Outdated;
        }
        let output_state = self
            .arena()
            .get_customer(slot)
            .map(|customer| OutputState { published: None, ..customer.output_state });
        let alias = Slot::Alias {
            id: id.clone(),
            into: into.clone(),
            output_state: output_state.unwrap_or_default(),
        };
        let (mut ids, purchases, pooled) = match self.replace_slot(slot, alias, effects) {
            Slot::Customer(customer) => {
                (customer.merged_ids, customer.ledger.purchases().collect(), false)
            }
            Slot::Pooled { merged_ids, .. } => (merged_ids, Vec::new(), true),
            _ => unreachable!("a merge event for an alias is redirected"),
        };
        ids.insert(id.clone());
        self.counters.live_count += 1;
        for part in 0..purchases.len().div_ceil(MAX_PURCHASES_PER_TRANSFER).max(1) {
            let purchases = purchases
                .iter()
                .skip(part * MAX_PURCHASES_PER_TRANSFER)
                .take(MAX_PURCHASES_PER_TRANSFER);
            let transfer = MergeTransfer {
                merged_at,
                ids: ids.clone(),
                purchases: purchases.copied().collect(),
                pooled,
            };
            self.redirect_from(
                id.clone(),
                Vec::new(),
                RedirectPayload::MergeTransfer(into.clone(), transfer),
                effects,
            );
        }
        ApplyOutcome::Counted
    }

    pub(super) fn apply_merge_transfer(
        &mut self,
        target_id: CustomerId,
        mut transfer: MergeTransfer,
        visited_ids: Vec<CustomerId>,
        zone: &BusinessZone,
        effects: &mut impl Effects,
    ) {
        // An erasure that arrived before this earlier merge also applies to the merged ids.
        if let Some(erased_at) =
            self.get_erasure_time(&target_id).filter(|&erased_at| transfer.merged_at <= erased_at)
        {
            std::mem::take(&mut transfer.ids)
                .ids()
                .for_each(|id| self.send_erasure(id, erased_at, effects));
            transfer
                .purchases
                .retain(|purchase| purchase.day > to_last_erased_day(erased_at, zone));
            if transfer.purchases.is_empty() {
                return;
            }
        }
        let slot = self.get_or_insert_slot(&target_id, effects);
        if let Some(into) = self.resolve_alias(slot, &visited_ids, effects) {
            return self.redirect_from(
                target_id,
                visited_ids,
                RedirectPayload::MergeTransfer(into, transfer),
                effects,
            );
        }
        let mut contents = self.arena()[slot].clone();
        if let Slot::Customer(Customer { merged_ids, .. }) | Slot::Pooled { merged_ids, .. } =
            &mut contents
        {
            transfer
                .ids
                .ids()
                .filter(|&id| *id != target_id)
                .for_each(|id| merged_ids.insert(id.clone()));
        }
        self.replace_slot(slot, contents, effects);
        if transfer.pooled {
            self.mark_pooled(slot, effects);
        }
        // These purchases were already counted as live or backfill under the merged id.
        let counters = self.counters;
        transfer
            .purchases
            .into_iter()
            .for_each(|purchase| _ = self.record_purchase(slot, purchase, effects));
        self.counters = counters;
    }

    pub(super) fn erase_customer(
        &mut self,
        event: Event,
        zone: &BusinessZone,
        effects: &mut impl Effects,
    ) {
        let Event { customer: id, timestamp: erased_at, .. } = event;
        let hash = self.hash_erased_id(&id);
        let slot = self.slots.erasures().get(&hash).map(|(slot, _)| *slot);
        let slot = slot.unwrap_or_else(|| self.slots.allocate_slot());
        self.replace_slot(slot, Slot::Erased { hash, erased_at }, effects);
        self.counters.erasure_count += 1;
        self.counters.live_count += 1;

        let Some(slot) = self.slots.find_slot(&id) else { return };
        let (linked_ids, ledger) = match self.replace_slot(slot, Slot::Vacant, effects) {
            Slot::Customer(customer) => {
                (customer.merged_ids.ids().cloned().collect(), Some(customer.ledger))
            }
            Slot::Pooled { merged_ids, .. } => (merged_ids.ids().cloned().collect(), None),
            Slot::Alias { into, .. } => (vec![into], None),
            _ => unreachable!("only Customer, Pooled and Alias slots are indexed by id"),
        };
        linked_ids.iter().for_each(|linked_id| self.send_erasure(linked_id, erased_at, effects));
        // Purchases dated after the erasure that arrived before it start a new ledger.
        let Some(mut ledger) = ledger else { return };
        ledger.retain_purchases(|purchase| purchase.day > to_last_erased_day(erased_at, zone));
        if !ledger.is_empty() {
            let new_customer = Customer {
                id,
                ledger,
                output_state: OutputState::default(),
                merged_ids: MergedIds::default(),
            };
            let slot = self.insert_slot(Slot::Customer(new_customer), effects);
            self.mark_dirty(slot);
        }
    }

    #[inline]
    pub fn get_erasure_time(&self, id: &CustomerId) -> Option<Millis> {
        let erasures = self.slots.erasures();
        if erasures.is_empty() {
            None
        } else {
            erasures.get(&self.hash_erased_id(id)).map(|(_, erased_at)| *erased_at)
        }
    }

    fn hash_erased_id(&self, id: &CustomerId) -> u64 {
        SipHasher13::new_with_key(&self.erasure_key).hash(id.as_str().as_bytes())
    }

    pub(super) fn send_erasure(
        &mut self,
        id: &CustomerId,
        erased_at: Millis,
        effects: &mut impl Effects,
    ) {
        let event = Event { customer: id.clone(), timestamp: erased_at, action: Action::Erase };
        self.send_redirect(
            RedirectedMessage { visited_ids: Vec::new(), payload: RedirectPayload::Event(event) },
            effects,
        );
    }

    pub(super) fn redirect_from(
        &mut self,
        id: CustomerId,
        mut visited_ids: Vec<CustomerId>,
        payload: RedirectPayload,
        effects: &mut impl Effects,
    ) {
        visited_ids.push(id);
        self.send_redirect(RedirectedMessage { visited_ids, payload }, effects);
    }

    fn send_redirect(&mut self, redirect: RedirectedMessage, effects: &mut impl Effects) {
        let (RedirectPayload::Event(Event { customer, .. })
        | RedirectPayload::MergeTransfer(customer, _)) = &redirect.payload;
        self.counters.redirect_count += 1;
        effects.send_message(
            customer.compute_partition(self.partition_count),
            &Message::Redirect(redirect),
        );
    }
}

/// Ledgers store days and not times, so an erasure removes the whole day of its timestamp.
fn to_last_erased_day(erased_at: Millis, zone: &BusinessZone) -> Day {
    zone.to_day(erased_at).unwrap_or(Day::MAX)
}
