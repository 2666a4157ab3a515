//! Samples one partition's customers for a refit.

use std::cmp::Reverse;
use std::ops::Range;

use super::bottom_k::BottomK;
use super::customer_store::{CustomerStore, SlotArena};
use super::scoring::{LedgerSample, TOP_SPENDER_COUNT, compute_volume_window_days};
use super::settings::EngineSettings;
use super::state::Customer;
use crate::customer::{DailyCounts, Day, History, Location, Money};

/// Builds one partition's sample, a range of slots at a time.
pub struct SampleBuilder {
    as_of: Day,
    volume_window_start: Day,
    lowest_ranked: BottomK<(u64, u32)>,
    top_spenders: BottomK<(Reverse<Money>, u64, u32)>,
    customer_count: u64,
    locations: hashbrown::HashMap<Location, DailyCounts>,
    history: History,
}

impl SampleBuilder {
    pub fn new(as_of: Day, settings: &EngineSettings, partition_count: u32) -> SampleBuilder {
        let size = settings.refit.sample_size;
        SampleBuilder {
            as_of,
            volume_window_start: as_of - compute_volume_window_days(settings),
            // Rank is independent of partition, so this capacity is at least 25 standard deviations
            // above the expected number of sampled customers in one partition.
            lowest_ranked: BottomK::new(size.min(size / partition_count as usize * 5 / 4 + 1_000)),
            top_spenders: BottomK::new(TOP_SPENDER_COUNT),
            customer_count: 0,
            locations: hashbrown::HashMap::new(),
            history: History::default(),
        }
    }

    pub fn add_slots(&mut self, arena: &SlotArena, slots: Range<u32>) {
        arena.iter_prefetched(slots).for_each(|(slot, customer)| self.add_customer(slot, customer));
    }

    fn add_customer(&mut self, slot: u32, customer: &Customer) {
        customer.ledger.fill_history(self.as_of, &mut self.history);
        if self.history.visits.is_empty() {
            return;
        }
        self.customer_count += 1;
        let rank = customer.id.sample_rank();
        self.lowest_ranked.push_item((rank, slot));
        let spend = Reverse(self.history.net_spend());
        self.top_spenders.push_item((spend, rank, slot));
        let newest_first = customer.ledger.purchases().rev();
        for purchase in newest_first.take_while(|purchase| purchase.day >= self.volume_window_start)
        {
            if let Some(location) = purchase.location {
                self.locations.entry(location).or_default().add(purchase.day, 1);
            }
        }
    }

    pub fn finish(self, store: &CustomerStore) -> LedgerSample {
        // A customer may have been erased or merged since they were observed.
        let entry = |rank: u64, slot: u32| {
            let customer = store
                .arena()
                .get_customer(slot)
                .filter(|customer| customer.id.sample_rank() == rank)?;
            let history = customer.ledger.to_history(self.as_of);
            (!history.visits.is_empty()).then_some((rank, history))
        };
        let with_name = |(location, daily_counts)| {
            (location, (store.get_location_name(location), daily_counts))
        };
        LedgerSample {
            lowest_ranked: self
                .lowest_ranked
                .iter()
                .filter_map(|item| entry(item.0, item.1))
                .collect(),
            top_spenders: self
                .top_spenders
                .iter()
                .filter_map(|item| entry(item.1, item.2))
                .collect(),
            customer_count: self.customer_count,
            daily_counts: store.daily_counts().copy_latest_days(self.as_of, usize::MAX),
            locations: self.locations.into_iter().map(with_name).collect(),
        }
    }
}
