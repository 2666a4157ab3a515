//! Alerts and tier events.

use serde::{Deserialize, Serialize};

use super::scoring::Score;
use crate::customer::Day;
use crate::model::Tier;

/// An event for the application's consumers.
#[derive(Clone, Debug, PartialEq)]
pub enum OutputEvent {
    /// A change in a customer's activity.
    Alert(Alert),
    /// A change in a customer's held tier.
    Tier(TierEvent),
}

/// Reports that a customer has become at risk or dormant, or has returned.
#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    /// The type of the alert.
    pub kind: AlertKind,
    /// The customer is in the control group, and must not be contacted.
    pub holdout: bool,
    /// The customer's score at the time of the event.
    pub score: Score,
    /// Calendar days from `score.last_visit` to `score.as_of`.
    pub days_since_visit: i32,
    /// The customer's typical interval between visits, in open days.
    pub usual_gap_days: f64,
    /// The tier held at the last visit.
    pub held_tier: Tier,
}

/// The type of an [`Alert`]. Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AlertKind {
    /// The customer's status has become `at_risk`.
    AtRisk,
    /// The customer's status has become `dormant`.
    Dormant,
    /// A customer who had an alert has visited again.
    Reactivated,
}

/// Reports a change, or a possible change, of the tier that a customer holds.
#[derive(Clone, Debug, PartialEq)]
pub struct TierEvent {
    /// The type of the event.
    pub kind: TierEventKind,
    /// The number of earlier tier events for this customer.
    pub sequence: u16,
    /// The tier held before the event, or `None` in the customer's first event.
    pub from: Option<Tier>,
    /// The tier held after the event or, in a warning, after the demotion.
    pub to: Tier,
    /// The customer's score at the time of the event.
    pub score: Score,
}

/// The type of a [`TierEvent`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TierEventKind {
    /// The held tier has changed.
    Changed(TierReason),
    /// The customer will be demoted unless they recover.
    Warning {
        /// The first day on which the demotion can happen.
        effective: Day,
    },
    /// A warned customer has recovered.
    Retained,
}

/// Why a held tier changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TierReason {
    /// The customer held no tier before.
    Initial,
    /// CLV rose above the soft band around a higher tier's cutoff.
    Promotion,
    /// CLV was still below the held tier when the grace period ended.
    Demotion,
}

impl OutputEvent {
    /// Every CloudEvents `type`.
    pub const TYPES: [&str; 6] = [
        "regulars.customer.at_risk",
        "regulars.customer.dormant",
        "regulars.customer.reactivated",
        "regulars.tier.changed",
        "regulars.tier.demotion_warning",
        "regulars.tier.retained",
    ];

    /// Returns the index of this event's type in [`OutputEvent::TYPES`].
    pub fn type_index(&self) -> usize {
        match self {
            OutputEvent::Alert(alert) => alert.kind as usize,
            OutputEvent::Tier(TierEvent { kind: TierEventKind::Changed(_), .. }) => 3,
            OutputEvent::Tier(TierEvent { kind: TierEventKind::Warning { .. }, .. }) => 4,
            OutputEvent::Tier(TierEvent { kind: TierEventKind::Retained, .. }) => 5,
        }
    }

    /// Returns the customer's score at the time of the event.
    pub fn score(&self) -> &Score {
        match self {
            OutputEvent::Alert(Alert { score, .. })
            | OutputEvent::Tier(TierEvent { score, .. }) => score,
        }
    }

    /// Returns a deterministic id, so that consumers can deduplicate the event.
    pub fn id(&self) -> u128 {
        let score = self.score();
        let sequence = match self {
            OutputEvent::Alert(_) => 0,
            // A merge can reset the sequence, but it also changes the visit count.
            OutputEvent::Tier(event) => u64::from(event.sequence) << 16 | u64::from(score.visits),
        };
        let seed = sequence << 24 | (score.last_visit.0 as u64) << 8 | self.type_index() as u64;
        // On up to 16 bytes, XXH3 XORs the seed into the input, so a difference in one cancels a
        // difference in the other. The padding byte never occurs in UTF-8.
        let mut padded_id = [0xff; 17];
        let mut input = score.customer_id.as_str().as_bytes();
        if let Some(prefix) = padded_id.get_mut(..input.len()) {
            prefix.copy_from_slice(input);
            input = &padded_id;
        }
        xxhash_rust::xxh3::xxh3_128_with_seed(input, seed)
    }
}
