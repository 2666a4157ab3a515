//! Models of spend per visit.

mod credibility;
mod forecast;
mod gamma_gamma;
mod net_spend;

use serde::{Deserialize, Serialize};

use self::credibility::CredibilityModel;
pub(super) use self::forecast::SpendForecast;
use self::gamma_gamma::GammaGamma;
use self::net_spend::{sum_net_spend, unrefunded_share};
use super::SpendModelKind;
use super::error::{FitError, MODEL_FORMAT_VERSION, ModelError};
use super::estimate::{ParameterEstimates, ParameterScale};
use crate::customer::History;

/// A fitted spend model. On its own it is what `fit --model gamma-gamma` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpendModel {
    format: u32,
    /// The model that was fitted.
    #[serde(rename = "model")]
    pub kind: SpendModelKind,
    /// Its fitted parameters.
    #[serde(flatten)]
    pub estimate: ParameterEstimates,
}

impl SpendModel {
    /// Fits a spend model of the given `kind`. Only Gamma-Gamma can fail, when no repeat visit has
    /// a positive amount.
    pub fn fit(histories: &[History], kind: SpendModelKind) -> Result<SpendModel, FitError> {
        let estimate = match kind {
            SpendModelKind::GammaGamma => gamma_gamma::fit(histories)?,
            SpendModelKind::Auto => credibility::fit(histories),
            SpendModelKind::Mean => fit_mean(histories),
        };
        Ok(SpendModel { format: MODEL_FORMAT_VERSION, kind, estimate })
    }

    pub(super) fn build_forecaster(&self) -> Result<SpendForecaster, ModelError> {
        Ok(match self.kind {
            SpendModelKind::GammaGamma => {
                SpendForecaster::GammaGamma(GammaGamma::from_estimate(&self.estimate)?)
            }
            SpendModelKind::Auto => {
                SpendForecaster::Auto(CredibilityModel::from_estimate(&self.estimate)?)
            }
            SpendModelKind::Mean => {
                let [mean, relative_variance] = self.estimate.get_all(&MEAN_PARAMETER_NAMES)?;
                SpendForecaster::Mean { mean, relative_variance }
            }
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum SpendForecaster {
    Auto(CredibilityModel),
    GammaGamma(GammaGamma),
    /// The customer's own mean, or the population `mean` for a customer with no amounts.
    Mean {
        mean: f64,
        relative_variance: f64,
    },
}

impl SpendForecaster {
    #[inline]
    pub fn forecast_spend(&self, history: &History) -> SpendForecast {
        match *self {
            SpendForecaster::Auto(model) => model.forecast_spend(history),
            SpendForecaster::GammaGamma(model) => model.forecast_spend(history),
            SpendForecaster::Mean { mean, relative_variance } => {
                let (count, total) = sum_net_spend(history, 0);
                let per_visit = if count > 0.0 { total / count } else { mean };
                SpendForecast {
                    per_visit,
                    mean_relative_variance: relative_variance / count.max(1.0),
                    visit_relative_variance: relative_variance,
                }
            }
        }
    }
}

const MEAN_PARAMETER_NAMES: [(&str, ParameterScale); 2] =
    [("mean", ParameterScale::NonNegative), ("scatter", ParameterScale::NonNegative)];

fn fit_mean(histories: &[History]) -> ParameterEstimates {
    let (mut visits, mut spend, mut sum_of_squares, mut degrees_of_freedom) =
        (0.0, 0.0, 0.0, 0.0_f64);
    for history in histories {
        let (count, total) = sum_net_spend(history, 0);
        visits += count;
        spend += total;
        if total > 0.0 {
            let scale = unrefunded_share(history) * count / total;
            let amounts = history.visits.iter().filter_map(|visit| visit.spend);
            sum_of_squares +=
                amounts.map(|amount| (amount.units() * scale - 1.0).powi(2)).sum::<f64>();
            degrees_of_freedom += count - 1.0;
        }
    }
    let mut estimate = ParameterEstimates::default();
    let values = [spend / f64::max(visits, 1.0), sum_of_squares / degrees_of_freedom.max(1.0)];
    for ((name, _), value) in MEAN_PARAMETER_NAMES.iter().zip(values) {
        estimate.insert(name, value, None);
    }
    estimate
}
