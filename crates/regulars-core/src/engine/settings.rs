//! The configuration tables that the engine reads.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::customer::{CustomerId, Day, Days};
use crate::model::{ModelSettings, ModelSettingsError};

/// All settings that affect scores and events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineSettings {
    /// How models are fitted, and the horizon and thresholds of scores.
    pub model: ModelSettings,
    /// When alerts are sent.
    pub alerts: AlertSettings,
    /// When held tiers change.
    pub tiers: TierSettings,
    /// When the model is refitted, and on how many customers.
    pub refit: RefitSettings,
    /// Which days count as closed.
    pub closures: ClosureSettings,
}

/// The `[alerts]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    /// A lapse that crossed its threshold longer ago than this raises no alert. A visit older than
    /// this on arrival counts as backfill.
    pub max_age: Days,
    /// Allowed lateness: the hours from the end of a day until alerts are evaluated for it.
    pub settle_hours: u32,
    /// The maximum time for which a delayed location or input partition holds back alerts.
    pub source_grace: Days,
    /// The share of customers whose alerts go to `ID.holdout`, as a control group.
    pub holdout_share: f64,
    /// Seeds the holdout hash. Changing it selects a new control group.
    pub holdout_salt: String,
    /// The circuit breaker trips when a day's alerts or demotions exceed this multiple of the
    /// baseline.
    pub breaker_factor: f64,
    /// The circuit breaker never trips on a day with this many or fewer.
    pub breaker_floor: u64,
}

impl AlertSettings {
    /// Returns whether `customer` is in the control group.
    pub fn is_in_holdout(&self, customer: &CustomerId) -> bool {
        let hash_customer = || {
            xxh3_64_with_seed(customer.as_str().as_bytes(), xxh3_64(self.holdout_salt.as_bytes()))
                >> 11
        };
        self.holdout_share > 0.0
            && (hash_customer() as f64) < self.holdout_share * (1u64 << 53) as f64
    }
}

impl Default for AlertSettings {
    fn default() -> Self {
        AlertSettings {
            max_age: Days(7),
            settle_hours: 36,
            source_grace: Days(45),
            holdout_share: 0.0,
            holdout_salt: "regulars".into(),
            breaker_factor: 3.0,
            breaker_floor: 50,
        }
    }
}

/// The `[tiers]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TierSettings {
    /// The time from a demotion warning to the demotion.
    pub grace: Days,
}

impl Default for TierSettings {
    fn default() -> Self {
        TierSettings { grace: Days(90) }
    }
}

/// The `[refit]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefitSettings {
    /// Business days between refits.
    pub every: Days,
    /// A larger business is fitted on this many customers, chosen by a hash of their ids.
    pub sample_size: usize,
}

impl Default for RefitSettings {
    fn default() -> Self {
        RefitSettings { every: Days(1), sample_size: 50_000 }
    }
}

/// The `[closures]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClosureSettings {
    /// First and last day of each closure: `[["2026-12-24", "2027-01-02"]]`.
    pub declared: Vec<[Day; 2]>,
    /// Whether days with at most 5% of the baseline volume also count as closed.
    pub detect: bool,
}

impl Default for ClosureSettings {
    fn default() -> Self {
        ClosureSettings { declared: Vec::new(), detect: true }
    }
}

/// A setting that is outside its valid range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EngineSettingsError {
    /// A setting of the `[model]` table is invalid.
    #[error(transparent)]
    Model(#[from] ModelSettingsError),
    /// `alerts.max_age` leaves too little time after the allowed lateness to send an alert.
    #[error(
        "alerts.max_age must be at least three days longer than alerts.settle_hours \
         ({settle_hours}), but is {max_age}"
    )]
    MaxAge {
        /// The value of `alerts.max_age`.
        max_age: Days,
        /// The value of `alerts.settle_hours`.
        settle_hours: u32,
    },
    /// `alerts.source_grace` is too long.
    #[error("alerts.source_grace must be at most 365d, but is {0}")]
    SourceGrace(Days),
    /// `alerts.holdout_share` is outside 0 to 1.
    #[error("alerts.holdout_share must be from 0 to 1, but is {0}")]
    HoldoutShare(f64),
    /// `alerts.breaker_factor` would trip the circuit breaker on a normal day.
    #[error("alerts.breaker_factor must be above 1, but is {0}")]
    BreakerFactor(f64),
    /// `refit.every` is zero.
    #[error("refit.every must be at least 1d, but is {0}")]
    RefitInterval(Days),
    /// `refit.sample_size` is too small or too large.
    #[error("refit.sample_size must be from 50000 to 1000000, but is {0}")]
    SampleSize(usize),
    /// An entry of `closures.declared` has this first day and an earlier last day.
    #[error("closures.declared has a closure that ends before it starts: {0} to {1}")]
    ReversedClosure(Day, Day),
}

impl EngineSettings {
    /// Checks that every setting is in its valid range.
    pub fn validate(&self) -> Result<(), EngineSettingsError> {
        let EngineSettings { model, alerts, refit, closures, .. } = self;
        model.validate()?;
        let AlertSettings { max_age, settle_hours, .. } = *alerts;
        if i64::from(max_age.0) * 24 < i64::from(settle_hours) + 72 {
            return Err(EngineSettingsError::MaxAge { max_age, settle_hours });
        }
        if alerts.source_grace.0 > 365 {
            return Err(EngineSettingsError::SourceGrace(alerts.source_grace));
        }
        if !(0.0..=1.0).contains(&alerts.holdout_share) {
            return Err(EngineSettingsError::HoldoutShare(alerts.holdout_share));
        }
        if alerts.breaker_factor <= 1.0 || alerts.breaker_factor.is_nan() {
            return Err(EngineSettingsError::BreakerFactor(alerts.breaker_factor));
        }
        if refit.every.0 < 1 {
            return Err(EngineSettingsError::RefitInterval(refit.every));
        }
        if !(50_000..=1_000_000).contains(&refit.sample_size) {
            return Err(EngineSettingsError::SampleSize(refit.sample_size));
        }
        match closures.declared.iter().find(|[first, last]| first > last) {
            Some(&[first, last]) => Err(EngineSettingsError::ReversedClosure(first, last)),
            None => Ok(()),
        }
    }
}
