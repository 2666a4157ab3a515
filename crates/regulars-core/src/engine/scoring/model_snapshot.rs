//! The model snapshot, and the scorer that applies it on one day.

use serde::{Deserialize, Serialize};

use super::model_version::ModelVersion;
use super::sample::TrainingSet;
use super::score::Score;
use crate::customer::{Calendar, CustomerId, Day, History};
use crate::model::{DormancyEstimate, Forecast, Forecaster, Model, ModelSettings, TierCutoffs};

/// A model with everything else that a score depends on, apart from the ledger and the day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSnapshot {
    /// A hash of `model`, `settings`, `closed_days` and `cutoffs`.
    pub model_version: ModelVersion,
    /// The last day of the ledgers that the tier cutoffs were computed from.
    pub as_of: Day,
    /// The number of customers with a visit through `as_of`.
    pub customers: u64,
    /// The fitted visit and spend models.
    pub model: Model,
    /// The settings that the model forecasts with.
    pub settings: ModelSettings,
    /// The declared and detected closures.
    pub closed_days: Calendar,
    /// The CLV boundaries between tiers.
    pub cutoffs: TierCutoffs,
}

impl ModelSnapshot {
    pub(in crate::engine) fn new(
        model: Model,
        training_set: &TrainingSet,
        settings: &ModelSettings,
    ) -> ModelSnapshot {
        let forecaster =
            model.build_forecaster(training_set.as_of, &training_set.calendar, settings);
        let values = training_set
            .weighted_histories()
            .map(|(history, weight)| (forecaster.forecast_customer(history).clv, weight));
        let cutoffs = TierCutoffs::from_weighted(values.collect());
        let contents = serde_json::to_vec(&(&model, settings, &training_set.calendar, &cutoffs))
            .expect("a model serializes to JSON");
        ModelSnapshot {
            model_version: ModelVersion::from_contents(&contents),
            as_of: training_set.as_of,
            customers: training_set.customer_count,
            model,
            settings: settings.clone(),
            closed_days: training_set.calendar.clone(),
            cutoffs,
        }
    }
}

/// Computes scores from one model snapshot for one day.
pub struct Scorer {
    forecaster: Forecaster,
    cutoffs: TierCutoffs,
    model_version: ModelVersion,
    horizon_days: u32,
    as_of: Day,
}

impl Scorer {
    /// Precomputes the model's tables for `as_of`. Build one scorer and reuse it for all customers.
    pub fn new(snapshot: &ModelSnapshot, as_of: Day) -> Scorer {
        Scorer {
            forecaster: snapshot.model.build_forecaster(
                as_of,
                &snapshot.closed_days,
                &snapshot.settings,
            ),
            cutoffs: snapshot.cutoffs,
            model_version: snapshot.model_version.clone(),
            horizon_days: snapshot.settings.horizon.0 as u32,
            as_of,
        }
    }

    /// Returns the day that scores are computed for.
    pub fn as_of(&self) -> Day {
        self.as_of
    }

    /// Returns the version of the model snapshot.
    pub fn model_version(&self) -> &ModelVersion {
        &self.model_version
    }

    /// Returns the tier cutoffs.
    pub fn cutoffs(&self) -> &TierCutoffs {
        &self.cutoffs
    }

    /// Estimates dormancy on `day`. `history` must have no visit after `day`.
    pub fn estimate_dormancy(&self, history: &History, day: Day) -> DormancyEstimate {
        self.forecaster.estimate_dormancy(history, day)
    }

    /// Returns `None` if `history` has no visit. It must have none after [`Scorer::as_of`].
    #[inline]
    pub fn score_customer(&self, customer: &CustomerId, history: &History) -> Option<Score> {
        let (first_visit, last_visit) = (history.first_visit()?, history.last_visit()?);
        let forecast = self.forecaster.forecast_customer(history);
        let Forecast { dormancy, clv, visits_interval, clv_interval, .. } = forecast;
        Some(Score {
            customer_id: customer.clone(),
            as_of: self.as_of,
            horizon_days: self.horizon_days,
            model_version: self.model_version.clone(),
            visits: history.visits.len() as u32,
            first_visit,
            last_visit,
            spend: history.net_spend(),
            segment: forecast.segment.into(),
            status: dormancy.status,
            p_dormant: dormancy.p_dormant,
            p_visit: forecast.p_visit,
            expected_visits: forecast.expected_visits,
            expected_spend_per_visit: forecast.expected_spend_per_visit,
            clv,
            tier: self.cutoffs.assign_tier(clv),
            soft_tier: self.cutoffs.assign_soft_tier(clv),
            value_at_risk: (forecast.clv_if_active - clv).max(0.0),
            visits_low: visits_interval[0],
            visits_high: visits_interval[1],
            clv_low: clv_interval[0],
            clv_high: clv_interval[1],
            next_visit: forecast.next_visit,
        })
    }
}

/// Embeds a model snapshot as JSON in a binary format, so that the model's own format version
/// governs its compatibility.
pub mod as_json {
    use std::sync::Arc;

    use serde::de::Error as _;
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::ModelSnapshot;

    pub fn serialize<S: Serializer>(
        snapshot: &ModelSnapshot,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(snapshot).map_err(S::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Arc<ModelSnapshot>, D::Error> {
        let snapshot: ModelSnapshot =
            serde_json::from_str(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)?;
        snapshot.model.validate().map_err(D::Error::custom)?;
        snapshot.settings.validate().map_err(D::Error::custom)?;
        Ok(Arc::new(snapshot))
    }
}
