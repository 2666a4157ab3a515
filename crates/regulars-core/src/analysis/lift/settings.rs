//! The parameters of a lift study.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::customer::{Day, Days};

/// The parameters of a lift study. [`LiftSettings::new`] gives the defaults.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LiftSettings {
    /// The programme's first day.
    pub launch: Day,
    /// Which customers are compared.
    pub cohort: CohortRule,
    /// The model's time step. Visits within one period count as one, and their spend is summed.
    pub period: Days,
    /// How far ahead value is counted.
    pub horizon: Days,
    /// The nominal yearly discount rate, compounded each period.
    pub discount_rate: f64,
    /// The revenue of a visit; `None` uses the members' mean since the launch.
    pub spend_per_visit: Option<f64>,
    /// Price changes. Earlier spend is adjusted to the latest prices.
    pub price_changes: Vec<PriceChange>,
    /// The share of revenue that is profit; with `None`, profit is not estimated.
    pub margin: Option<f64>,
    /// The reward that members earn. Requires `margin`.
    pub reward: Option<RewardRule>,
    /// The share of earned rewards that are redeemed.
    pub redemption_rate: f64,
    /// The placebo launch day; `None` uses a year before the launch, or half of the pre-launch
    /// period if that is shorter.
    pub placebo: Option<Day>,
    /// The number of parameter draws from which intervals are computed.
    pub draws: usize,
    /// The random seed of the parameter draws.
    pub seed: u64,
}

/// Which customers a study compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CohortRule {
    /// Everyone with a visit before the launch, with controls weighted to resemble members.
    All,
    /// First seen six to nine months before the launch, with at most six visits; no weights.
    Paper,
}

/// An invalid value in [`LiftSettings`]. The messages name each setting by its command-line flag.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LiftSettingsError {
    /// A setting is outside its valid range.
    #[error("{flag} must be {expected}, but is {value}")]
    OutOfRange {
        /// The setting's flag.
        flag: &'static str,
        /// The invalid value.
        value: String,
        /// A description of the valid range.
        expected: &'static str,
    },
    /// `reward` is set and `margin` is not.
    #[error("--reward needs --margin")]
    RewardWithoutMargin,
    /// The placebo launch is on or after the real launch.
    #[error("--placebo must be before --launch ({launch}), but is {placebo}")]
    PlaceboNotBeforeLaunch {
        /// The day of the placebo launch.
        placebo: Day,
        /// The day of the real launch.
        launch: Day,
    },
    /// The text cannot be parsed as a [`PriceChange`].
    #[error("expected a price change such as 2025-02-01=1.00 or 2025-02-01=5%, found {0:?}")]
    InvalidPriceChange(String),
    /// The text cannot be parsed as a [`RewardRule`].
    #[error("expected a reward such as 5/100, for 5 off every 100 spent, found {0:?}")]
    InvalidRewardRule(String),
}

impl LiftSettings {
    /// Returns the default settings for a programme that started on `launch`.
    pub fn new(launch: Day) -> LiftSettings {
        LiftSettings {
            launch,
            cohort: CohortRule::All,
            period: Days(7),
            horizon: Days(260 * 7),
            discount_rate: 0.10,
            spend_per_visit: None,
            price_changes: Vec::new(),
            margin: None,
            reward: None,
            redemption_rate: 1.0,
            placebo: None,
            draws: 1_000,
            seed: 1,
        }
    }

    /// Checks that every setting is in range. The error names the flag to change.
    pub fn validate(&self) -> Result<(), LiftSettingsError> {
        let is_share = |share| (0.0..=1.0).contains(&share);
        let is_valid_period = (1..=28).contains(&self.period.0);
        ensure_in_range(is_valid_period, "--period", self.period, "between 1d and 4w")?;
        let is_valid_horizon = (28..=3_653).contains(&self.horizon.0);
        ensure_in_range(is_valid_horizon, "--horizon", self.horizon, "between 4w and 10 years")?;
        let rate = self.discount_rate;
        ensure_in_range(is_share(rate), "--discount-rate", rate, "between 0 and 1")?;
        if let Some(spend) = self.spend_per_visit {
            let is_valid = spend.is_finite() && spend > 0.0;
            ensure_in_range(is_valid, "--spend-per-visit", spend, "above 0")?;
        }
        if let Some(margin) = self.margin {
            let is_valid = is_share(margin) && margin > 0.0;
            ensure_in_range(is_valid, "--margin", margin, "above 0 and at most 1")?;
        } else if self.reward.is_some() {
            return Err(LiftSettingsError::RewardWithoutMargin);
        }
        let rate = self.redemption_rate;
        ensure_in_range(is_share(rate), "--redemption-rate", rate, "between 0 and 1")?;
        if let Some(placebo) = self.placebo.filter(|&placebo| placebo >= self.launch) {
            return Err(LiftSettingsError::PlaceboNotBeforeLaunch { placebo, launch: self.launch });
        }
        let is_valid_draw_count = (100..=100_000).contains(&self.draws);
        ensure_in_range(is_valid_draw_count, "--draws", self.draws, "between 100 and 100000")
    }

    /// Adjusts `spend` on `day` for every later price change.
    pub(super) fn adjust_to_latest_prices(&self, day: Day, spend: f64) -> f64 {
        let later_changes = self.price_changes.iter().filter(|change| day < change.day);
        later_changes.fold(spend, |spend, change| spend * (1.0 + change.share) + change.amount)
    }
}

/// A price change, parsed from `2025-02-01=1.00` (an amount per visit) or `2025-02-01=5%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PriceChange {
    /// The first day of the new prices.
    pub day: Day,
    /// The absolute change per visit.
    pub amount: f64,
    /// The relative change; 0.05 is 5%.
    pub share: f64,
}

impl FromStr for PriceChange {
    type Err = LiftSettingsError;
    fn from_str(text: &str) -> Result<PriceChange, LiftSettingsError> {
        let parse = || {
            let (day, size) = text.split_once('=')?;
            let (amount, share) = match size.strip_suffix('%') {
                Some(percent) => {
                    (0.0, parse_finite(percent).filter(|&percent| percent > -100.0)? / 100.0)
                }
                None => (parse_finite(size)?, 0.0),
            };
            Some(PriceChange { day: day.parse().ok()?, amount, share })
        };
        parse().ok_or_else(|| LiftSettingsError::InvalidPriceChange(text.into()))
    }
}

/// The reward rate, parsed from `5/100`: a reward of 5 for every 100 spent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RewardRule {
    /// The value of one reward.
    pub amount: f64,
    /// The spend that earns one reward.
    pub per_spend: f64,
}

impl FromStr for RewardRule {
    type Err = LiftSettingsError;
    fn from_str(text: &str) -> Result<RewardRule, LiftSettingsError> {
        let parse = || {
            let (amount, per_spend) = text.split_once('/')?;
            let (amount, per_spend) = (parse_finite(amount)?, parse_finite(per_spend)?);
            (0.0..per_spend).contains(&amount).then_some(RewardRule { amount, per_spend })
        };
        parse().ok_or_else(|| LiftSettingsError::InvalidRewardRule(text.into()))
    }
}

impl fmt::Display for RewardRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for every {} spent", self.amount, self.per_spend)
    }
}

fn ensure_in_range(
    is_in_range: bool,
    flag: &'static str,
    value: impl fmt::Display,
    expected: &'static str,
) -> Result<(), LiftSettingsError> {
    if is_in_range {
        return Ok(());
    }
    Err(LiftSettingsError::OutOfRange { flag, value: value.to_string(), expected })
}

fn parse_finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}
