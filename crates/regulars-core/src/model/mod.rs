//! Likelihoods, fitting, forecasts and tier cutoffs. This module performs no I/O.
//!
//! [`Model::fit`] estimates named parameters from customer histories, and
//! [`Model::build_forecaster`] precomputes the tables that score one customer at a time.
//! `docs/models.md` describes the mathematics.

mod auto;
mod classic;
mod dd_hmm;
mod error;
mod estimate;
mod fitted;
mod forecast;
mod hmm;
mod mixture;
mod numeric;
mod settings;
mod spend;
mod status;
mod tiers;
mod timeline;
mod validation;
mod visit_forecast;

pub use classic::{ParetoNbd, RecencyFrequency};
pub use error::{FitError, ModelError};
pub use estimate::ParameterEstimates;
pub use fitted::Model;
pub use forecast::{Forecast, Forecaster};
pub(crate) use hmm::GapTable;
pub use hmm::HmmParameters;
pub(crate) use numeric::optimise;
pub use settings::{
    ModelKind, ModelSettings, ModelSettingsError, ParseModelKindError, SpendModelKind,
};
pub use spend::SpendModel;
pub use status::{DormancyEstimate, Status};
pub use tiers::{SoftTier, Tier, TierCutoffs};
pub use validation::{ValidationResult, validate_on_holdout};
