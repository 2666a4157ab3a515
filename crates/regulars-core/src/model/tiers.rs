//! Tiers by share of total value, with soft margins (Naidu and Putchala).

use serde::{Deserialize, Serialize};

/// A customer's rank by share of total CLV.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    /// The last 10% of total value.
    Bronze,
    /// From 70% to 90% of total value.
    Silver,
    /// The most valuable customers, who make up the first 70% of total value.
    Gold,
}

impl Tier {
    /// Lowest first.
    pub const ALL: [Tier; 3] = [Tier::Bronze, Tier::Silver, Tier::Gold];

    /// The name in JSON and CSV output.
    pub fn as_str(self) -> &'static str {
        ["bronze", "silver", "gold"][self as usize]
    }
}

/// A tier, or the band in which two overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SoftTier {
    /// The last 5% of total value.
    Bronze,
    /// From 85% to 95% of total value.
    SilverBronze,
    /// From 75% to 85% of total value.
    Silver,
    /// From 65% to 75% of total value.
    GoldSilver,
    /// The first 65% of total value.
    Gold,
}

impl SoftTier {
    /// Lowest first.
    pub const ALL: [SoftTier; 5] =
        [Self::Bronze, Self::SilverBronze, Self::Silver, Self::GoldSilver, Self::Gold];

    /// The name in JSON and CSV output.
    pub fn as_str(self) -> &'static str {
        ["bronze", "silver-bronze", "silver", "gold-silver", "gold"][self as usize]
    }

    /// The lower of the band's two tiers, or the tier itself.
    pub fn lower_tier(self) -> Tier {
        Tier::ALL[self as usize / 2]
    }

    /// The higher of the band's two tiers, or the tier itself.
    pub fn upper_tier(self) -> Tier {
        Tier::ALL[(self as usize).div_ceil(2)]
    }
}

/// The minimum CLV of each tier and band above bronze.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TierCutoffs {
    /// For silver and gold.
    pub hard: [f64; 2],
    /// For silver-bronze, silver, gold-silver and gold.
    pub soft: [f64; 4],
}

impl TierCutoffs {
    /// Computes cutoffs from pairs of a CLV and a sampling weight. The customer whose value crosses
    /// a cumulative share is in the higher tier, and equal values are in the same tier.
    pub fn from_weighted(mut customers: Vec<(f64, f64)>) -> TierCutoffs {
        customers.retain(|&(value, weight)| value > 0.0 && weight > 0.0);
        customers.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let mut total = 0.0;
        for (value, weight_then_total) in &mut customers {
            total += *value * *weight_then_total;
            *weight_then_total = total;
        }
        let cutoff = |share: f64| {
            let crossing = customers.partition_point(|customer| customer.1 < share * total);
            customers.get(crossing).map_or(0.0, |customer| customer.0)
        };
        TierCutoffs { hard: [0.90, 0.70].map(cutoff), soft: [0.95, 0.85, 0.75, 0.65].map(cutoff) }
    }

    /// The tier of a customer whose CLV is `value`.
    pub fn assign_tier(&self, value: f64) -> Tier {
        Tier::ALL[count_cutoffs_reached(&self.hard, value)]
    }

    /// The soft tier of a customer whose CLV is `value`.
    pub fn assign_soft_tier(&self, value: f64) -> SoftTier {
        SoftTier::ALL[count_cutoffs_reached(&self.soft, value)]
    }
}

/// A value of zero reaches no cutoff, even if the cutoffs are zero.
fn count_cutoffs_reached(cutoffs: &[f64], value: f64) -> usize {
    cutoffs.iter().filter(|&&cutoff| value > 0.0 && value >= cutoff).count()
}
