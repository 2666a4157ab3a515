//! A state partition: its customers, and its side of the protocol with the coordinator.

mod alerts;
mod evaluation_context;
mod evaluator;
mod replay;
mod tiers;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

pub use replay::EditReplayer;

use self::evaluator::{CustomerEvaluator, EvaluationTrigger};
use super::bottom_k::BottomK;
use super::context::EngineContext;
use super::coordinator::{Coordinator, CoordinatorRequest};
use super::customer_store::{
    ApplyOutcome, CustomerLookup, CustomerStore, PREFETCH_BATCH_SIZE, StoreCounters,
};
use super::effects::{Edit, Effects};
use super::message::{
    CoordinatorMessage, EventCounters, InputOffsets, Message, PartitionProgress, PendingCounts,
    ScanRequest,
};
use super::sample_builder::SampleBuilder;
use super::scoring::{ModelSnapshot, Score, Scorer};
use super::settings::AlertSettings;
use super::state::{CustomerAggregates, PartitionMetadata, ScanProgress};
use crate::customer::{CustomerId, Day, Event};
use crate::model::Status;

/// The customers whose ids hash to one partition index. Build it with [`EditReplayer`].
pub struct StatePartition {
    index: u32,
    store: CustomerStore,
    metadata: PartitionMetadata,
    persisted_metadata: PartitionMetadata,
    model_snapshot: Option<Arc<ModelSnapshot>>,
    cached_scorer: Option<Arc<Scorer>>,
    sample_builder: Option<SampleBuilder>,
    /// Customers with purchases after the event-time day. They are rescored when it changes.
    slots_ahead_of_event_time: hashbrown::HashSet<u32>,
    reported_progress: Option<PartitionProgress>,
    coordinator: Option<Coordinator>,
}

impl StatePartition {
    /// Drains and applies `events` in order, and calls `on_outcome` for each.
    pub fn apply_events(
        &mut self,
        events: &mut Vec<Event>,
        context: &EngineContext,
        effects: &mut impl Effects,
        on_outcome: impl FnMut(ApplyOutcome),
    ) {
        self.store.backfill_cutoff_day = context.backfill_cutoff_day();
        self.store.apply_events(events, &context.zone, effects, on_outcome);
    }

    /// Handles one message from an input reader, another partition or the coordinator.
    pub fn handle_message(
        &mut self,
        message: Message,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) {
        match message {
            Message::Event(event) => self.apply_events(&mut vec![event], context, effects, drop),
            Message::Redirect(redirect) => {
                self.metadata.event_counters.redirects_received += 1;
                self.store.backfill_cutoff_day = context.backfill_cutoff_day();
                self.store.apply_redirect(redirect, &context.zone, effects);
            }
            Message::OffsetWatermark { input, offset } => {
                _ = self.metadata.watermarks.insert(input, offset)
            }
            Message::EventTime(day) => {
                self.metadata.event_time_day = Some(day);
                self.cached_scorer = None;
                self.slots_ahead_of_event_time.drain().for_each(|slot| self.store.mark_dirty(slot));
            }
            Message::ModelSnapshot(model_snapshot) => {
                effects.record_edit(&Edit::ModelSnapshot(model_snapshot.clone()));
                self.model_snapshot = Some(model_snapshot);
                self.cached_scorer = None;
            }
            Message::Paused(paused) => self.metadata.paused = paused,
            Message::ProgressRequest => self.reported_progress = None,
            Message::Scan { scan_id, request } => {
                if let ScanRequest::Rescore { is_backfilling, .. } = request {
                    self.metadata.is_backfilling = is_backfilling;
                }
                self.sample_builder = None;
                self.metadata.scan = Some(ScanProgress {
                    scan_id,
                    request,
                    next_slot: 0,
                    pending_counts: PendingCounts::default(),
                });
            }
            Message::CaughtUp(tokens) => self.metadata.completed_catch_up_tokens = tokens,
            Message::Coordinator(report) => {
                if let Some(coordinator) = &mut self.coordinator {
                    coordinator.handle_message(report, context, effects);
                }
            }
        }
    }

    /// Returns whether a scan is in progress, so that [`StatePartition::advance_scan`] has work.
    pub fn is_scanning(&self) -> bool {
        self.metadata.scan.is_some()
    }

    /// Continues the current scan over at most `max_slots` slots.
    pub fn advance_scan(
        &mut self,
        max_slots: u32,
        context: &mut EngineContext,
        effects: &mut impl Effects,
    ) {
        let Some(mut scan) = self.metadata.scan.take() else { return };
        if matches!(scan.request, ScanRequest::Sample { .. }) && self.sample_builder.is_none() {
            // A partial sample is not persisted, so sampling restarts after a restore.
            scan.next_slot = 0;
        }
        let slot_count = self.store.arena().slot_count();
        let range = scan.next_slot..slot_count.min(scan.next_slot.saturating_add(max_slots));
        scan.next_slot = range.end;

        let trigger = match &scan.request {
            ScanRequest::Sample { as_of } => {
                let sample_builder = self.sample_builder.get_or_insert_with(|| {
                    SampleBuilder::new(*as_of, &context.settings, context.partition_count)
                });
                sample_builder.add_slots(self.store.arena(), range.clone());
                None
            }
            ScanRequest::Rescore { republish, alert_params, .. } => {
                Some(EvaluationTrigger::Rescore {
                    republish: *republish,
                    alert_params: alert_params.as_ref(),
                })
            }
            ScanRequest::EmitPending { delayed_locations, expires_at } => (!self.metadata.paused
                && context.now() <= *expires_at)
                .then_some(EvaluationTrigger::EmitPending { delayed_locations }),
            ScanRequest::DiscardPending => Some(EvaluationTrigger::DiscardPending),
        };
        if let Some(trigger) = trigger {
            scan.pending_counts +=
                self.evaluate_slots(&range.collect::<Vec<_>>(), trigger, context, effects);
        }

        if scan.next_slot < slot_count {
            self.metadata.scan = Some(scan);
            return;
        }
        let ScanProgress { scan_id, pending_counts, .. } = scan;
        let sample = self
            .sample_builder
            .take()
            .map(|sample_builder| sample_builder.finish(&self.store).into_parts());
        let parts = sample
            .into_iter()
            .flatten()
            .map(|part| CoordinatorMessage::SamplePart { scan_id, part });
        for report in parts.chain([CoordinatorMessage::ScanCompleted {
            scan_id,
            partition: self.index,
            pending_counts,
        }]) {
            effects.send_message(Message::COORDINATOR_PARTITION, &Message::Coordinator(report));
        }
    }

    /// Advances the coordinator, if this partition hosts it.
    pub fn advance_coordinator(
        &mut self,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> Option<CoordinatorRequest> {
        self.coordinator.as_mut()?.advance_state(self.model_snapshot.as_ref(), context, effects)
    }

    /// Scores the changed customers, persists the metadata and reports progress. Call it once
    /// before each commit.
    pub fn prepare_commit(&mut self, context: &mut EngineContext, effects: &mut impl Effects) {
        let dirty_slots = self.store.take_dirty_slots();
        if !dirty_slots.is_empty() {
            self.evaluate_slots(&dirty_slots, EvaluationTrigger::LedgerChanged, context, effects);
        }
        let StoreCounters { live_count, backfill_count, redirect_count, erasure_count } =
            std::mem::take(&mut self.store.counters);
        self.metadata.event_counters += EventCounters {
            live_count,
            backfill_count,
            redirects_sent: redirect_count,
            redirects_received: 0,
        };
        self.metadata.erasure_count += erasure_count;
        if self.metadata != self.persisted_metadata {
            effects.record_edit(&Edit::Metadata(self.metadata.clone().into()));
            self.persisted_metadata = self.metadata.clone();
        }
        let progress = PartitionProgress {
            watermarks: self.metadata.watermarks.clone(),
            event_time_window: self.store.daily_counts().copy_event_time_window(context.today()),
            event_counters: self.metadata.event_counters,
        };
        if self.reported_progress.as_ref() != Some(&progress) {
            self.reported_progress = Some(progress.clone());
            let report = CoordinatorMessage::PartitionProgress { partition: self.index, progress };
            effects.send_message(Message::COORDINATOR_PARTITION, &Message::Coordinator(report));
        }
        if let Some(coordinator) = &mut self.coordinator {
            coordinator.prepare_commit(effects);
        }
    }

    fn evaluate_slots(
        &mut self,
        slots: &[u32],
        trigger: EvaluationTrigger<'_>,
        context: &mut EngineContext,
        effects: &mut impl Effects,
    ) -> PendingCounts {
        let Some(scorer) = self.get_or_build_scorer(context) else {
            return PendingCounts::default();
        };
        let mut evaluator = CustomerEvaluator::new(&scorer, &self.metadata, trigger, context);
        for (index, &slot) in slots.iter().enumerate() {
            if index % PREFETCH_BATCH_SIZE == 0
                && !matches!(
                    trigger,
                    EvaluationTrigger::EmitPending { .. } | EvaluationTrigger::DiscardPending
                )
            {
                self.store
                    .arena()
                    .prefetch_customers(slots[index..].iter().copied().take(PREFETCH_BATCH_SIZE));
            }
            let Some(customer) = self.store.arena().get_customer(slot) else { continue };
            if let Some(output_state) = evaluator.evaluate_customer(customer, effects) {
                if customer.ledger.last_day() > Some(scorer.as_of()) {
                    self.slots_ahead_of_event_time.insert(slot);
                }
                self.store.set_output_state(slot, output_state, effects);
            }
        }
        evaluator.pending_counts
    }

    /// Returns the scorer for the current model snapshot and event time, once both are known.
    pub fn get_or_build_scorer(&mut self, context: &mut EngineContext) -> Option<Arc<Scorer>> {
        if self.cached_scorer.is_none() {
            self.cached_scorer =
                Some(context.get_or_build_scorer(
                    self.model_snapshot.as_ref()?,
                    self.metadata.event_time_day?,
                ));
        }
        self.cached_scorer.clone()
    }

    /// Writes entry `index` of a full snapshot, or returns `false` if there is no such entry. Entry
    /// 0 is the metadata, and entry `n` is slot `n - 1`.
    pub fn write_snapshot_entry(&self, index: u32, mut write: impl FnMut(&Edit<'_>)) -> bool {
        let Some(slot) = index.checked_sub(1) else {
            write(&Edit::Metadata(self.persisted_metadata.clone().into()));
            self.model_snapshot
                .iter()
                .for_each(|model_snapshot| write(&Edit::ModelSnapshot(model_snapshot.clone())));
            self.coordinator.iter().for_each(|coordinator| write(&coordinator.to_snapshot_edit()));
            return true;
        };
        let contents = self.store.arena().get(slot);
        contents.map(|contents| write(&Edit::Slot(slot, Cow::Borrowed(contents)))).is_some()
    }

    /// Returns the scores of the `limit` at-risk or dormant customers with the highest published
    /// value at risk, in unspecified order. The list is used to contact customers, so it excludes
    /// the control group.
    pub fn find_top_at_risk(
        &self,
        limit: usize,
        scorer: &Scorer,
        settings: &AlertSettings,
    ) -> Vec<Score> {
        let mut top_slots = BottomK::new(limit);
        for (slot, customer) in self.store.arena().customers() {
            if let Some(published) = customer.output_state.published
                && published.status != Status::Active
                && !settings.is_in_holdout(&customer.id)
            {
                top_slots.push_item((Reverse(published.value_at_risk.to_bits()), slot));
            }
        }
        let customers =
            top_slots.iter().filter_map(|&(_, slot)| self.store.arena().get_customer(slot));
        customers
            .filter_map(|customer| {
                scorer.score_customer(&customer.id, &customer.ledger.to_history(scorer.as_of()))
            })
            .collect()
    }

    /// Looks up `id` in this partition.
    pub fn lookup_customer(&self, id: &CustomerId) -> CustomerLookup<'_> {
        self.store.lookup_customer(id)
    }

    /// Returns the coordinator, if this partition hosts it.
    pub fn coordinator(&self) -> Option<&Coordinator> {
        self.coordinator.as_ref()
    }

    /// Returns the coordinator, if this partition hosts it.
    pub fn coordinator_mut(&mut self) -> Option<&mut Coordinator> {
        self.coordinator.as_mut()
    }

    /// Returns the aggregates over this partition's customers.
    pub fn aggregates(&self) -> &CustomerAggregates {
        self.store.aggregates()
    }

    /// Returns the day that scores are computed for.
    pub fn event_time_day(&self) -> Option<Day> {
        self.metadata.event_time_day
    }

    /// Returns the current model snapshot.
    pub fn model_snapshot(&self) -> Option<&Arc<ModelSnapshot>> {
        self.model_snapshot.as_ref()
    }

    /// Returns, for each input partition, the offset before which all events have been delivered.
    pub fn watermarks(&self) -> &InputOffsets {
        &self.metadata.watermarks
    }

    /// Returns the cumulative number of erasures, as of the last
    /// [`StatePartition::prepare_commit`].
    pub fn erasure_count(&self) -> u64 {
        self.metadata.erasure_count
    }

    /// Returns whether the catch-up command with this `token` has completed.
    pub fn has_caught_up(&self, token: u64) -> bool {
        self.metadata.completed_catch_up_tokens.contains(&token)
    }
}
