//! A fitted model: what `fit` prints, and what the service publishes to its instances.

use serde::{Deserialize, Serialize};

use super::auto::{self, Seasonality};
use super::error::{
    FitError, MIN_CUSTOMER_COUNT, MIN_REPEAT_CUSTOMER_COUNT, MODEL_FORMAT_VERSION, ModelError,
    check_range,
};
use super::forecast::VisitModel;
use super::status::{StatusRule, typical_gap_days};
use super::timeline::Timeline;
use super::{
    Forecaster, ModelKind, ModelSettings, ParameterEstimates, SpendModel, classic, dd_hmm,
};
use crate::customer::{Calendar, Day, History};

/// A fitted visit model and spend model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    format: u32,
    #[serde(rename = "model")]
    kind: ModelKind,
    as_of: Day,
    customers: usize,
    #[serde(flatten)]
    visits: ParameterEstimates,
    /// The population's median gap, which is the prior for each customer's usual gap.
    typical_gap_days: f64,
    spend: SpendModel,
    /// Present only for `auto`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    season: Option<Seasonality>,
}

impl Model {
    /// Fits the models that `settings` selects. `histories` must end on or before `as_of`. The
    /// result is bit-reproducible, and independent of the number of threads.
    pub fn fit(
        histories: &[History],
        as_of: Day,
        calendar: &Calendar,
        settings: &ModelSettings,
    ) -> Result<Model, FitError> {
        let count_with_visits = |min_visit_count| {
            histories.iter().filter(|history| history.visits.len() >= min_visit_count).count()
        };
        let (customers, repeat_customer_count) = (count_with_visits(1), count_with_visits(2));
        if customers < MIN_CUSTOMER_COUNT {
            return Err(FitError::TooFewCustomers(customers));
        }
        if repeat_customer_count < MIN_REPEAT_CUSTOMER_COUNT {
            return Err(FitError::TooFewRepeatCustomers(repeat_customer_count));
        }
        let spend = SpendModel::fit(histories, settings.spend_model)?;
        let (visits, season) = match settings.kind {
            ModelKind::Auto => {
                let (estimate, season) = auto::fit(histories, as_of, calendar);
                (estimate, Some(season))
            }
            ModelKind::DdHmm => (dd_hmm::fit(histories, as_of), None),
            kind => (classic::fit(kind, histories, as_of), None),
        };
        let model = Model {
            format: MODEL_FORMAT_VERSION,
            kind: settings.kind,
            as_of,
            customers,
            spend,
            visits,
            season,
            typical_gap_days: typical_gap_days(histories, calendar),
        };
        model.validate().map_err(FitError::InvalidParameters)?;
        Ok(model)
    }

    /// The kind of visit model.
    pub fn kind(&self) -> ModelKind {
        self.kind
    }

    /// The last day of the training data.
    pub fn as_of(&self) -> Day {
        self.as_of
    }

    /// The number of customers in the training data.
    pub fn customers(&self) -> usize {
        self.customers
    }

    /// The visit model's parameters.
    pub fn estimate(&self) -> &ParameterEstimates {
        &self.visits
    }

    /// The spend model.
    pub fn spend(&self) -> &SpendModel {
        &self.spend
    }

    /// Checks the format version and the parameters of a deserialised model.
    pub fn validate(&self) -> Result<(), ModelError> {
        if self.format != MODEL_FORMAT_VERSION {
            return Err(ModelError::UnsupportedFormat(self.format));
        }
        check_range("typical_gap_days", self.typical_gap_days, 1.0..=f64::from(Day::MAX.0))?;
        if !self.visits.log_likelihood.is_finite() {
            return Err(ModelError::NonFiniteLogLikelihood(self.visits.log_likelihood));
        }
        self.spend.build_forecaster()?;
        self.build_visit_model().map(drop)
    }

    fn build_visit_model(&self) -> Result<Box<dyn VisitModel + '_>, ModelError> {
        Ok(match self.kind {
            ModelKind::Auto => {
                Box::new(auto::AutoModel::from_estimate(&self.visits, self.season.as_ref())?)
            }
            ModelKind::DdHmm => Box::new(dd_hmm::SegmentModel::from_estimate(&self.visits)?),
            kind => Box::new(classic::ClassicModel::from_estimate(kind, &self.visits)?),
        })
    }

    /// Precomputes the tables for scoring as of `as_of`. `settings.kind` and `settings.spend_model`
    /// are ignored.
    ///
    /// # Panics
    ///
    /// If the model was deserialised and fails [`Model::validate`].
    pub fn build_forecaster(
        &self,
        as_of: Day,
        calendar: &Calendar,
        settings: &ModelSettings,
    ) -> Forecaster {
        const EXPECT_VALIDATED: &str = "the model should have passed Model::validate";
        Forecaster {
            as_of,
            visits: self
                .build_visit_model()
                .expect(EXPECT_VALIDATED)
                .build_forecaster(as_of, calendar, settings),
            spend: self.spend.build_forecaster().expect(EXPECT_VALIDATED),
            status: StatusRule::new(settings, self.typical_gap_days),
            open_days: Timeline::from_open_days(calendar),
            margin: settings.margin.unwrap_or(1.0),
        }
    }
}
