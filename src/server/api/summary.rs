//! The response of `/api/v1/summary`: customer totals and service status.

use jiff::Timestamp;
use regulars_core::customer::Day;
use regulars_core::engine::ModelVersion;
use regulars_core::model::{ModelKind, Status, Tier};
use serde::{Deserialize, Serialize};

use super::observed_state::{LastRefit, ObservedState};

#[derive(Serialize)]
pub struct ApplicationSummary {
    pub app_id: String,
    /// The number of instances that own partitions.
    pub instances: usize,
    #[serde(flatten)]
    pub totals: SummaryTotals,
    #[serde(flatten)]
    pub coordinator: CoordinatorStatus,
}

/// Values that are summed across instances.
#[derive(Serialize, Deserialize)]
pub struct SummaryTotals {
    pub customers: u64,
    /// Highest tier first.
    pub tiers: [TierTotals; 3],
    /// Summed over the customers who are at risk or dormant.
    pub value_at_risk: f64,
    pub held_alerts: u64,
    pub held_demotions: u64,
    pub lag: u64,
    /// Oldest first.
    pub events_per_5s: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct TierTotals {
    pub tier: Tier,
    pub active: u64,
    pub at_risk: u64,
    pub dormant: u64,
    pub clv: f64,
}

/// Status fields that only the coordinator's host has.
#[derive(Serialize, Deserialize)]
pub struct CoordinatorStatus {
    pub today: Day,
    #[serde(rename = "clock")]
    pub event_time_day: Option<Day>,
    #[serde(rename = "judged")]
    pub evaluated_day: Option<Day>,
    #[serde(rename = "loading")]
    pub is_backfilling: bool,
    pub paused: bool,
    pub breaker_tripped: bool,
    pub silent_inputs: Vec<String>,
    pub silent_locations: Vec<String>,
    pub model: Option<ModelSummary>,
    /// `None` if this process has not run a refit.
    pub last_refit: Option<LastRefit>,
}

#[derive(Serialize, Deserialize)]
pub struct ModelSummary {
    pub model_version: ModelVersion,
    pub kind: ModelKind,
    pub as_of: Day,
    pub fitted_at: Option<Timestamp>,
    pub horizon_days: i32,
}

impl TierTotals {
    pub fn customer_count(&self) -> u64 {
        self.active + self.at_risk + self.dormant
    }
}

impl SummaryTotals {
    pub(super) fn from_observed_state(observed: &ObservedState) -> SummaryTotals {
        let aggregates = &observed.status.aggregates;
        let to_tier_totals = |tier: Tier| {
            let [active, at_risk, dormant] = aggregates.scored_counts[tier as usize];
            TierTotals {
                tier,
                active,
                at_risk,
                dormant,
                clv: aggregates.clv[tier as usize].max(0.0),
            }
        };
        let lapsed = [Status::AtRisk, Status::Dormant]
            .map(|status| aggregates.value_at_risk[status as usize]);
        SummaryTotals {
            customers: aggregates.customer_count,
            tiers: [Tier::Gold, Tier::Silver, Tier::Bronze].map(to_tier_totals),
            value_at_risk: lapsed.iter().sum::<f64>().max(0.0),
            held_alerts: aggregates.pending_alert_count,
            held_demotions: aggregates.pending_demotion_count,
            lag: observed.status.lag,
            events_per_5s: observed.throughput.event_counts(),
        }
    }

    pub(super) fn add_totals(mut self, other: SummaryTotals) -> SummaryTotals {
        self.customers += other.customers;
        self.value_at_risk += other.value_at_risk;
        self.held_alerts += other.held_alerts;
        self.held_demotions += other.held_demotions;
        self.lag += other.lag;
        for (tier, other) in self.tiers.iter_mut().zip(other.tiers) {
            tier.active += other.active;
            tier.at_risk += other.at_risk;
            tier.dormant += other.dormant;
            tier.clv += other.clv;
        }
        for (events, other) in self.events_per_5s.iter_mut().zip(other.events_per_5s) {
            *events += other;
        }
        self
    }

    pub fn sum_over_tiers<T: std::iter::Sum>(&self, get_value: impl Fn(&TierTotals) -> T) -> T {
        self.tiers.iter().map(get_value).sum()
    }
}

impl CoordinatorStatus {
    pub(super) fn from_observed_state(observed: &ObservedState) -> Option<CoordinatorStatus> {
        let (status, health) = (&observed.status, observed.status.health.as_ref()?);
        Some(CoordinatorStatus {
            today: status.today,
            event_time_day: health.event_time_day,
            evaluated_day: health.evaluated_day,
            is_backfilling: health.is_backfilling,
            paused: health.paused,
            breaker_tripped: health.breaker_tripped,
            silent_inputs: health.delayed_inputs.iter().map(ToString::to_string).collect(),
            silent_locations: health.delayed_locations.clone(),
            model: status.model_snapshot.as_ref().map(|model_snapshot| ModelSummary {
                model_version: model_snapshot.model_version.clone(),
                kind: model_snapshot.model.kind(),
                as_of: model_snapshot.model.as_of(),
                fitted_at: health.fitted_at.and_then(|ms| Timestamp::from_millisecond(ms).ok()),
                horizon_days: model_snapshot.settings.horizon.0,
            }),
            last_refit: observed.last_refit.clone(),
        })
    }
}
