//! Per-customer output state: the last published score, and the alert and tier state machines.
//! Unlike a ledger, it depends on the order and timing of events.

use serde::{Deserialize, Serialize};

use crate::customer::Day;
use crate::engine::output_event::AlertKind;
use crate::model::{SoftTier, Status, Tier};

/// The members are packed to 2-byte alignment, which saves eight bytes per customer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputState {
    pub published: Option<PublishedScore>,
    pub lapse: LapseState,
    pub held_tier: Option<HeldTier>,
}

/// The parts of the last published score that change detection and the aggregates need.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(Rust, packed(2))]
pub struct PublishedScore {
    pub visits: u16,
    /// A hash of the visits and spend. Hashes are byte arrays, which encode shorter than varints.
    pub history_hash: [u8; 4],
    /// A hash of the model version and the day.
    pub scorer_hash: [u8; 4],
    pub percent_dormant: u8,
    pub clv: f32,
    pub value_at_risk: f32,
    pub status: Status,
    pub tier: Tier,
    pub soft_tier: SoftTier,
}

/// The alert state for the period since the customer's last visit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LapseState {
    pub last_visit: Day,
    /// The worst status that has been evaluated, whether or not it raised an alert.
    pub evaluated_status: Status,
    pub alerted: bool,
    /// An alert that is emitted on the next `ScanRequest::EmitPending`.
    pub pending_alert: Option<AlertKind>,
    /// A backfill has changed the ledger, so the next evaluation raises no alert.
    pub backfilled: bool,
}

impl Default for LapseState {
    fn default() -> LapseState {
        LapseState {
            last_visit: Day(0),
            evaluated_status: Status::Active,
            alerted: false,
            pending_alert: None,
            backfilled: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(Rust, packed(2))]
pub struct HeldTier {
    pub tier: Tier,
    pub tier_at_last_visit: Tier,
    pub demotion: DemotionState,
    /// The day on which the grace period or the postponement ends.
    pub grace_end_day: Day,
    /// The number of tier events emitted, which makes their ids distinct.
    pub event_count: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DemotionState {
    None,
    WarningPending,
    Warned,
    DemotionPending,
    /// The operator discarded the pending warning.
    Postponed,
}

impl OutputState {
    pub(crate) fn has_pending_demotion(&self) -> bool {
        self.held_tier.is_some_and(|held_tier| {
            matches!(
                held_tier.demotion,
                DemotionState::WarningPending | DemotionState::DemotionPending
            )
        })
    }
}

/// Counts and sums over a partition's published scores. They are additive across partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CustomerAggregates {
    /// Customers with a ledger, scored or not.
    pub customer_count: u64,
    /// Ids that are treated as pooled accounts.
    pub pooled_count: u64,
    /// Scored customers, indexed by `Tier as usize` and then by `Status as usize`.
    pub scored_counts: [[u64; 3]; 3],
    /// The sum of CLV, indexed by `Tier as usize`.
    pub clv: [f64; 3],
    /// The sum of value at risk, indexed by `Status as usize`.
    pub value_at_risk: [f64; 3],
    /// Alerts that are pending.
    pub pending_alert_count: u64,
    /// Demotions and demotion warnings that are pending.
    pub pending_demotion_count: u64,
}

impl CustomerAggregates {
    /// Adds a customer if `sign` is 1, and removes one if it is -1.
    #[inline]
    pub(crate) fn add_weighted(&mut self, output_state: &OutputState, sign: i64) {
        let adjust = |count: &mut u64, applies: bool| {
            *count = count.wrapping_add_signed(sign * i64::from(applies));
        };
        adjust(&mut self.customer_count, true);
        adjust(&mut self.pending_alert_count, output_state.lapse.pending_alert.is_some());
        adjust(&mut self.pending_demotion_count, output_state.has_pending_demotion());
        if let Some(PublishedScore { tier, status, clv, value_at_risk, .. }) =
            output_state.published
        {
            adjust(&mut self.scored_counts[tier as usize][status as usize], true);
            self.clv[tier as usize] += sign as f64 * f64::from(clv);
            self.value_at_risk[status as usize] += sign as f64 * f64::from(value_at_risk);
        }
    }

    /// Adds the aggregates of another partition.
    pub fn add(&mut self, other: &CustomerAggregates) {
        self.customer_count += other.customer_count;
        self.pooled_count += other.pooled_count;
        self.pending_alert_count += other.pending_alert_count;
        self.pending_demotion_count += other.pending_demotion_count;
        for index in 0..3 {
            self.clv[index] += other.clv[index];
            self.value_at_risk[index] += other.value_at_risk[index];
            (0..3).for_each(|status| {
                self.scored_counts[index][status] += other.scored_counts[index][status]
            });
        }
    }
}
