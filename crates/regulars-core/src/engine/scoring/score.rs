//! A customer's score.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::model_version::ModelVersion;
use crate::customer::{CustomerId, Day, Money};
use crate::model::{SoftTier, Status, Tier};

/// One customer's history, dormancy and forecasts on one day.
///
/// Serialization rounds money to four decimals, and probabilities and expected counts to six. NaN
/// and infinities serialize as null, which deserializes as NaN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The customer that the score is for.
    pub customer_id: CustomerId,
    /// The day that the score was computed for.
    pub as_of: Day,
    /// The length of the forecast period, which starts on the day after `as_of`.
    pub horizon_days: u32,
    /// The version of the model snapshot that produced the score.
    pub model_version: ModelVersion,
    /// The number of days with a purchase.
    pub visits: u32,
    /// The first day with a purchase.
    pub first_visit: Day,
    /// The last day with a purchase.
    pub last_visit: Day,
    /// Purchases minus refunds, through `as_of`.
    #[serde(with = "major_units")]
    pub spend: Money,
    /// The name of the most likely latent segment.
    pub segment: Cow<'static, str>,
    /// Follows from `p_dormant` and the time since the last visit.
    pub status: Status,
    /// The probability of being dormant on `as_of`.
    #[serde(with = "Rounded::<6>")]
    pub p_dormant: f64,
    /// The probability of at least one visit within the horizon.
    #[serde(with = "Rounded::<6>")]
    pub p_visit: f64,
    /// The expected number of visits within the horizon, not discounted.
    #[serde(with = "Rounded::<6>")]
    pub expected_visits: f64,
    /// The expected amount of a future visit, in major units.
    #[serde(with = "Rounded::<4>")]
    pub expected_spend_per_visit: f64,
    /// Customer lifetime value: discounted revenue within the horizon, times the margin.
    #[serde(with = "Rounded::<4>")]
    pub clv: f64,
    /// The tier of `clv` under the hard cutoffs.
    pub tier: Tier,
    /// The tier of `clv`, or two adjacent tiers if it is near a cutoff.
    pub soft_tier: SoftTier,
    /// The CLV conditional on being active, minus `clv`.
    #[serde(with = "Rounded::<4>")]
    pub value_at_risk: f64,
    /// The lower bound of the 80% prediction interval of the visit count.
    pub visits_low: u32,
    /// The upper bound of the 80% prediction interval of the visit count.
    pub visits_high: u32,
    /// The lower bound of the 80% prediction interval of `clv`.
    #[serde(with = "Rounded::<4>")]
    pub clv_low: f64,
    /// The upper bound of the 80% prediction interval of `clv`.
    #[serde(with = "Rounded::<4>")]
    pub clv_high: f64,
    /// The expected day of the next visit, or `None` if a visit is too unlikely.
    pub next_visit: Option<Day>,
}

impl Score {
    /// Orders by descending value at risk, and then by id.
    pub fn compare_by_value_at_risk(a: &Score, b: &Score) -> Ordering {
        b.value_at_risk.total_cmp(&a.value_at_risk).then_with(|| a.customer_id.cmp(&b.customer_id))
    }
}

/// Rounds a non-negative `value` half up to an integer in units of `10^-DECIMALS`, or returns
/// `None` if it is not finite. Every output format rounds a [`Score`] this way, so they all agree.
#[inline]
pub fn round_to_fixed_point<const DECIMALS: u32>(value: f64) -> Option<i64> {
    value.is_finite().then(|| (value * f64::from(10_u32.pow(DECIMALS)) + 0.5) as i64)
}

/// A `serde(with)` adapter for an `f64` with `DECIMALS` decimals.
struct Rounded<const DECIMALS: u32>;

impl<const DECIMALS: u32> Rounded<DECIMALS> {
    fn serialize<S: serde::Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        round_to_fixed_point::<DECIMALS>(*value)
            .map(|scaled| scaled as f64 / f64::from(10_u32.pow(DECIMALS)))
            .serialize(serializer)
    }

    fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
    }
}

/// A `serde(with)` adapter for [`Money`] as a number of major units.
mod major_units {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::customer::Money;

    pub fn serialize<S: Serializer>(money: &Money, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(money.units())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Money, D::Error> {
        // A sum can exceed the limit of `Money::from_units`.
        f64::deserialize(deserializer)
            .map(|units| Money((units * Money::PER_UNIT as f64).round() as i64))
    }
}
