//! Batch scoring of a whole log in memory, with the same ledgers, sampling and scorer as the
//! stream.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::customer_store::CustomerStore;
use super::effects::{Edit, Effects, OutputRecord};
use super::message::Message;
use super::redirect::RedirectedMessage;
use super::sample_builder::SampleBuilder;
use super::scoring::{ModelSnapshot, Score, Scorer, build_calendar};
use super::settings::EngineSettings;
use super::state::Customer;
use crate::customer::{BusinessZone, Calendar, CustomerId, Day, Event, History};
use crate::model::{FitError, Model};

/// The ledgers of all customers of one business.
pub struct CustomerBase {
    store: CustomerStore,
}

/// Builds a [`CustomerBase`]. Events are buffered and applied in batches, which allows prefetching.
pub struct CustomerBaseBuilder {
    base: CustomerBase,
    zone: BusinessZone,
    buffered_events: Vec<Event>,
}

impl CustomerBaseBuilder {
    const BATCH_EVENT_COUNT: usize = 256;

    /// Creates an empty builder. `zone` determines the day of an erasure.
    pub fn new(zone: BusinessZone) -> CustomerBaseBuilder {
        // Nothing is persisted, so the erasure key need not be secret.
        let base = CustomerBase { store: CustomerStore::new(1, [0; 16]) };
        CustomerBaseBuilder { base, zone, buffered_events: Vec::new() }
    }

    /// Adds an event. It may stay buffered until the next flush.
    #[inline]
    pub fn add_event(&mut self, event: Event) {
        self.buffered_events.push(event);
        if self.buffered_events.len() == Self::BATCH_EVENT_COUNT {
            self.flush_events();
        }
    }

    /// Applies the buffered events and returns the current state.
    pub fn flush_events(&mut self) -> &CustomerBase {
        let (store, mut redirects) = (&mut self.base.store, RedirectQueue(VecDeque::new()));
        store.apply_events(&mut self.buffered_events, &self.zone, &mut redirects, drop);
        while let Some(redirect) = redirects.0.pop_front() {
            store.apply_redirect(redirect, &self.zone, &mut redirects);
        }
        &self.base
    }

    /// Applies the buffered events and returns the result.
    pub fn finish(mut self) -> CustomerBase {
        self.flush_events();
        self.base
    }
}

impl CustomerBase {
    /// Applies all `events` in order.
    pub fn from_events(
        events: impl IntoIterator<Item = Event>,
        zone: BusinessZone,
    ) -> CustomerBase {
        let mut builder = CustomerBaseBuilder::new(zone);
        events.into_iter().for_each(|event| builder.add_event(event));
        builder.finish()
    }

    /// Returns the last day with visits that is not after `today`, ignoring outlier dates.
    pub fn compute_event_time_day(&self, today: Day) -> Option<Day> {
        self.store.daily_counts().compute_event_time_day(today)
    }

    /// Returns the history of each customer with a visit through `as_of`, in sample rank order.
    pub fn collect_histories(&self, as_of: Day) -> Vec<(CustomerId, History)> {
        let arena = self.store.arena();
        let mut histories: Vec<_> = arena
            .iter_prefetched(0..arena.slot_count())
            .map(|(_, customer)| (customer.id.clone(), customer.ledger.to_history(as_of)))
            .filter(|(_, history)| !history.visits.is_empty())
            .collect();
        histories.sort_by_cached_key(|(id, _)| id.sample_rank());
        histories
    }

    /// Returns the number of ids with too many purchases to be one person. They are not scored.
    pub fn pooled_account_count(&self) -> u64 {
        self.store.aggregates().pooled_count
    }

    /// Returns the declared closures and those detected before `as_of`.
    pub fn build_calendar(&self, as_of: Day, settings: &EngineSettings) -> Calendar {
        build_calendar(self.store.daily_counts(), as_of, &settings.closures)
    }

    /// Fits a model on the ledgers through `as_of`, unless `fixed_model` is set, and computes the
    /// tier cutoffs.
    pub fn build_model_snapshot(
        &self,
        as_of: Day,
        settings: &EngineSettings,
        fixed_model: Option<&Model>,
    ) -> Result<ModelSnapshot, FitError> {
        let mut sample_builder = SampleBuilder::new(as_of, settings, 1);
        sample_builder.add_slots(self.store.arena(), 0..self.store.arena().slot_count());
        let training_set = sample_builder.finish(&self.store).into_training_set(as_of, settings);
        let model = fixed_model
            .map_or_else(|| training_set.fit(&settings.model), |model| Ok(model.clone()))?;
        Ok(ModelSnapshot::new(model, &training_set, &settings.model))
    }

    /// Iterates over the scores in id order. They are computed in parallel batches.
    pub fn score_customers<'a>(&'a self, scorer: &'a Scorer) -> impl Iterator<Item = Score> + 'a {
        const CUSTOMERS_PER_TASK: usize = 512;
        let (arena, slots) = (self.store.arena(), self.sort_slots_by_id());
        let score_slots = move |slots: &[u32]| {
            let (mut history, mut scores) = (History::default(), Vec::with_capacity(slots.len()));
            for (_, customer) in arena.iter_prefetched(slots.iter().copied()) {
                customer.ledger.fill_history(scorer.as_of(), &mut history);
                scores.extend(scorer.score_customer(&customer.id, &history));
            }
            scores
        };
        let batch_size = 8 * CUSTOMERS_PER_TASK * rayon::current_num_threads();
        (0..slots.len()).step_by(batch_size).flat_map(move |start| {
            let batch = &slots[start..slots.len().min(start + batch_size)];
            batch
                .par_chunks(CUSTOMERS_PER_TASK)
                .map(score_slots)
                .collect::<Vec<_>>()
                .into_iter()
                .flatten()
        })
    }

    fn sort_slots_by_id(&self) -> Vec<u32> {
        // The prefix decides most comparisons without dereferencing the id.
        let prefix = |id: &CustomerId| {
            let mut bytes = [0; 16];
            bytes.iter_mut().zip(id.as_str().bytes()).for_each(|(target, byte)| *target = byte);
            u128::from_be_bytes(bytes)
        };
        let customers = self.store.arena().customers();
        let mut keys: Vec<_> =
            customers.map(|(slot, Customer { id, .. })| (prefix(id), id, slot)).collect();
        keys.par_sort_unstable();
        keys.into_iter().map(|(_, _, slot)| slot).collect()
    }
}

/// Queues redirected messages and discards all other effects: a batch run has one partition and no
/// store.
struct RedirectQueue(VecDeque<RedirectedMessage>);

impl Effects for RedirectQueue {
    fn record_edit(&mut self, _: &Edit<'_>) {}

    fn send_message(&mut self, _: u32, message: &Message) {
        if let Message::Redirect(redirect) = message {
            self.0.push_back(redirect.clone());
        }
    }

    fn publish_output(&mut self, _: OutputRecord<'_>) {}
}
