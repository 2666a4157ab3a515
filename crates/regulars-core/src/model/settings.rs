//! The `[model]` table of the configuration.

use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::customer::Days;

/// How visits are modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    /// A seasonally adjusted grid of duration-dependent HMMs, averaged with Pareto/NBD.
    #[default]
    Auto,
    /// Five latent segments of the duration-dependent HMM.
    DdHmm,
    /// Pareto/NBD: dropout at any time.
    ParetoNbd,
    /// BG/NBD: dropout after a repeat visit.
    BgNbd,
    /// MBG/NBD: dropout after any visit.
    MbgNbd,
}

impl ModelKind {
    /// Every kind, in the order of reports.
    pub const ALL: [ModelKind; 5] =
        [Self::Auto, Self::DdHmm, Self::ParetoNbd, Self::BgNbd, Self::MbgNbd];
}

/// How spend per visit is modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SpendModelKind {
    /// The customer's recent mean, shrunk towards the population's.
    #[default]
    Auto,
    /// Gamma-Gamma on repeat visits.
    GammaGamma,
    /// The customer's mean.
    Mean,
}

/// The text is not the name of a [`ModelKind`] or [`SpendModelKind`]. The message lists the names.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.to_string().replace("variant", "model"))]
pub struct ParseModelKindError(serde::de::value::Error);

/// Implements `FromStr` and `Display` with the serde names, so that flags match the JSON.
macro_rules! impl_from_str_and_display {
    ($($kind:ty),*) => {$(
        impl FromStr for $kind {
            type Err = ParseModelKindError;
            fn from_str(name: &str) -> Result<Self, Self::Err> {
                Self::deserialize(name.into_deserializer()).map_err(ParseModelKindError)
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
impl_from_str_and_display!(ModelKind, SpendModelKind);

/// Selects the models and configures their forecasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The visit model.
    pub kind: ModelKind,
    /// The model of spend per visit.
    pub spend_model: SpendModelKind,
    /// The length of the forecast period, which starts on the day after the score's date.
    pub horizon: Days,
    /// The yearly discount rate: revenue one year ahead is divided by `1 + discount_rate`.
    pub discount_rate: f64,
    /// The fraction of revenue that is profit. If it is `None`, CLV is revenue.
    pub margin: Option<f64>,
    /// The minimum probability of dormancy for the status `at_risk`.
    pub at_risk: f64,
    /// The minimum probability of dormancy for the status `dormant`.
    pub dormant: f64,
}

impl Default for ModelSettings {
    fn default() -> Self {
        ModelSettings {
            kind: ModelKind::Auto,
            spend_model: SpendModelKind::Auto,
            horizon: Days(364),
            discount_rate: 0.10,
            margin: None,
            at_risk: 0.5,
            dormant: 0.9,
        }
    }
}

impl ModelSettings {
    /// Checks that every setting is in range.
    pub fn validate(&self) -> Result<(), ModelSettingsError> {
        let ModelSettings { horizon, discount_rate, margin, at_risk, dormant, .. } = *self;
        if horizon.0 < 1 {
            return Err(ModelSettingsError::Horizon(horizon));
        }
        if !(0.0..=1.0).contains(&discount_rate) {
            return Err(ModelSettingsError::DiscountRate(discount_rate));
        }
        if let Some(margin) = margin
            && !(margin > 0.0 && margin <= 1.0)
        {
            return Err(ModelSettingsError::Margin(margin));
        }
        if !(0.0 < at_risk && at_risk <= dormant && dormant < 1.0) {
            return Err(ModelSettingsError::Thresholds { at_risk, dormant });
        }
        Ok(())
    }

    /// The continuous daily rate: the discount factor `t` days ahead is `exp(-t * rate)`.
    pub(super) fn discount_per_day(&self) -> f64 {
        self.discount_rate.ln_1p() / 365.25
    }
}

/// A setting in [`ModelSettings`] that is out of range, with its value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelSettingsError {
    /// The horizon is shorter than one day.
    #[error("model.horizon must be at least 1d, but is {days}d", days = (.0).0)]
    Horizon(Days),
    /// The discount rate is not from 0 to 1.
    #[error("model.discount_rate must be from 0 to 1, such as 0.10 for 10% a year, but is {0}")]
    DiscountRate(f64),
    /// The margin is not above 0 and at most 1.
    #[error("model.margin must be above 0 and at most 1, such as 0.35 for 35%, but is {0}")]
    Margin(f64),
    /// The status thresholds are not probabilities in ascending order.
    #[error(
        "model.at_risk and model.dormant must satisfy 0 < at_risk <= dormant < 1, but are \
         {at_risk} and {dormant}"
    )]
    Thresholds {
        /// The value of `model.at_risk`.
        at_risk: f64,
        /// The value of `model.dormant`.
        dormant: f64,
    },
}
