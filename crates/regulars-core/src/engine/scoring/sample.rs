//! The bounded, mergeable summary of ledgers that a model is fitted on.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::closures::build_calendar;
use crate::customer::{Calendar, DailyCounts, Day, History, Location};
use crate::engine::settings::EngineSettings;
use crate::model::{FitError, Model, ModelSettings};

/// A few customers account for much of the revenue, so tier cutoffs use all of the top spenders
/// rather than a sample of them.
pub const TOP_SPENDER_COUNT: usize = 2_000;
/// Keeps each part of a sample well below Kafka's default record size limit.
const MAX_DAYS_PER_PART: usize = 16_000;

/// Returns how many days of counts delay detection needs for each source: the baseline period, plus
/// the longest delay that can affect an alert.
pub fn compute_volume_window_days(settings: &EngineSettings) -> i32 {
    settings.alerts.source_grace.0 + settings.alerts.max_age.0 + 56
}

/// Each location's name, if it is known, and its recent purchase counts.
pub type LocationCounts = BTreeMap<Location, (Option<CompactString>, DailyCounts)>;

/// A mergeable sample of histories. Customers are identified only by their sample rank.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LedgerSample {
    pub(crate) lowest_ranked: Vec<(u64, History)>,
    pub(crate) top_spenders: Vec<(u64, History)>,
    pub(crate) customer_count: u64,
    pub(crate) daily_counts: DailyCounts,
    pub(crate) locations: LocationCounts,
}

impl LedgerSample {
    pub fn merge(&mut self, other: LedgerSample) {
        self.lowest_ranked.extend(other.lowest_ranked);
        self.top_spenders.extend(other.top_spenders);
        self.customer_count += other.customer_count;
        self.daily_counts.merge(&other.daily_counts);
        for (location, (name, daily_counts)) in other.locations {
            let merged = self.locations.entry(location).or_default();
            merged.0 = merged.0.take().or(name);
            merged.1.merge(&daily_counts);
        }
    }

    /// Splits the sample into parts of bounded size, which [`LedgerSample::merge`] recombines.
    pub fn into_parts(self) -> Vec<LedgerSample> {
        let LedgerSample { lowest_ranked, top_spenders, customer_count, daily_counts, locations } =
            self;
        let mut parts =
            vec![LedgerSample { customer_count, daily_counts, ..LedgerSample::default() }];
        let count_days =
            |(_, history): &(u64, History)| history.visits.len() + history.refunds.len();
        for lowest_ranked in split_into_batches(lowest_ranked, count_days) {
            parts.push(LedgerSample { lowest_ranked, ..LedgerSample::default() });
        }
        for top_spenders in split_into_batches(top_spenders, count_days) {
            parts.push(LedgerSample { top_spenders, ..LedgerSample::default() });
        }
        for locations in
            split_into_batches(locations, |(_, (_, daily_counts))| daily_counts.days().len() + 32)
        {
            parts.push(LedgerSample {
                locations: locations.into_iter().collect(),
                ..LedgerSample::default()
            });
        }
        parts
    }

    /// The result does not depend on how customers are distributed over partitions.
    pub fn into_training_set(mut self, as_of: Day, settings: &EngineSettings) -> TrainingSet {
        self.lowest_ranked.sort_unstable_by_key(|(rank, _)| *rank);
        self.lowest_ranked.truncate(settings.refit.sample_size);
        self.top_spenders
            .sort_by_cached_key(|(rank, history)| (Reverse(history.net_spend()), *rank));
        self.top_spenders.truncate(TOP_SPENDER_COUNT);
        let top_spender_ranks: HashSet<u64> =
            self.top_spenders.iter().map(|(rank, _)| *rank).collect();
        TrainingSet {
            as_of,
            customer_count: self.customer_count,
            calendar: build_calendar(&self.daily_counts, as_of, &settings.closures),
            is_top_spender: self
                .lowest_ranked
                .iter()
                .map(|(rank, _)| top_spender_ranks.contains(rank))
                .collect(),
            histories: self.lowest_ranked.into_iter().map(|(_, history)| history).collect(),
            top_spenders: self.top_spenders.into_iter().map(|(_, history)| history).collect(),
        }
    }
}

/// The merged sample of all partitions, which a model is fitted on.
pub struct TrainingSet {
    pub as_of: Day,
    pub customer_count: u64,
    pub calendar: Calendar,
    pub histories: Vec<History>,
    is_top_spender: Vec<bool>,
    top_spenders: Vec<History>,
}

impl TrainingSet {
    pub fn fit(&self, settings: &ModelSettings) -> Result<Model, FitError> {
        Model::fit(&self.histories, self.as_of, &self.calendar, settings)
    }

    /// Iterates over the histories, each with the number of customers that it represents.
    pub fn weighted_histories(&self) -> impl Iterator<Item = (&History, f64)> {
        let others = self
            .histories
            .iter()
            .zip(&self.is_top_spender)
            .filter(|(_, is_top_spender)| !**is_top_spender);
        let weight = (self.customer_count as f64 - self.top_spenders.len() as f64)
            / others.clone().count().max(1) as f64;
        let top_spenders = self.top_spenders.iter().map(|history| (history, 1.0));
        top_spenders.chain(others.map(move |(history, _)| (history, weight)))
    }
}

fn split_into_batches<T>(
    items: impl IntoIterator<Item = T>,
    days: impl Fn(&T) -> usize,
) -> Vec<Vec<T>> {
    let mut result: Vec<Vec<T>> = Vec::new();
    let mut batch_days = 0;
    for item in items {
        batch_days += days(&item) + 1;
        match result.last_mut() {
            Some(batch) if batch_days <= MAX_DAYS_PER_PART => batch.push(item),
            _ => {
                batch_days = days(&item);
                result.push(vec![item]);
            }
        }
    }
    result
}
