//! The settings and the time that the caller supplies to the engine.

use std::sync::Arc;

use super::scoring::{ModelSnapshot, Scorer};
use super::settings::EngineSettings;
use crate::customer::{BusinessZone, Day, Millis};

/// The SipHash key for erased ids. Only the keyed hash of an erased id is stored.
pub type ErasureKey = [u8; 16];

/// The settings and the current time, shared by all partitions of one process.
pub struct EngineContext {
    /// The settings that affect scores and events.
    pub settings: EngineSettings,
    /// The time zone of the business days.
    pub zone: BusinessZone,
    /// The number of state partitions of the application.
    pub partition_count: u32,
    /// The key for hashing erased ids.
    pub erasure_key: ErasureKey,
    now: Millis,
    today: Day,
    /// The most recently built scorer. All partitions request the same one.
    cached_scorer: Option<Arc<Scorer>>,
}

impl EngineContext {
    /// Creates a context whose time is the Unix epoch until [`EngineContext::set_time`] is called.
    pub fn new(
        settings: EngineSettings,
        zone: BusinessZone,
        partition_count: u32,
        erasure_key: ErasureKey,
    ) -> EngineContext {
        EngineContext {
            settings,
            zone,
            partition_count,
            erasure_key,
            now: 0,
            today: Day::MIN,
            cached_scorer: None,
        }
    }

    /// Sets the wall-clock time that the engine sees.
    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
        self.today = self.zone.to_day(now).unwrap_or(Day::MAX);
    }

    /// Returns the time that was last set.
    pub fn now(&self) -> Millis {
        self.now
    }

    /// Returns the business day of [`EngineContext::now`].
    pub fn today(&self) -> Day {
        self.today
    }

    /// Returns the last day that is older than `alerts.max_age`.
    pub(crate) fn backfill_cutoff_day(&self) -> Day {
        self.today - self.settings.alerts.max_age.0 - 1
    }

    pub(super) fn get_or_build_scorer(
        &mut self,
        model_snapshot: &ModelSnapshot,
        day: Day,
    ) -> Arc<Scorer> {
        self.cached_scorer.take_if(|cached| {
            cached.as_of() != day || *cached.model_version() != model_snapshot.model_version
        });
        self.cached_scorer.get_or_insert_with(|| Arc::new(Scorer::new(model_snapshot, day))).clone()
    }
}
