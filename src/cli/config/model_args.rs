//! Flags for the `[model]` table and for model files.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use regulars_core::customer::Days;
use regulars_core::model::{Model, ModelKind, SpendModel, SpendModelKind};

use super::settings::{Config, read_text};
use crate::cli::UsageError;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ModelArgs {
    /// The model of visits: auto, dd-hmm, pareto-nbd, bg-nbd or mbg-nbd. [default: auto]
    #[arg(long, env = "REGULARS_MODEL")]
    pub model: Option<ModelKind>,
    #[command(flatten)]
    pub value: ValueArgs,
}

/// The flags of [`ModelArgs`] other than --model.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ValueArgs {
    /// The model of spend per visit: auto, gamma-gamma or mean. [default: auto]
    #[arg(long, value_name = "MODEL", env = "REGULARS_SPEND_MODEL")]
    pub spend_model: Option<SpendModelKind>,
    /// The forecast horizon, such as 90d or 52w. [default: 52w]
    #[arg(long, value_name = "DURATION", env = "REGULARS_HORIZON")]
    pub horizon: Option<Days>,
    /// The yearly rate at which future revenue is discounted. [default: 0.10]
    #[arg(
        long,
        value_name = "RATE",
        env = "REGULARS_DISCOUNT_RATE",
        allow_negative_numbers = true
    )]
    pub discount_rate: Option<f64>,
    /// The share of revenue that is profit, as in 0.35. Without it, CLV is revenue.
    #[arg(long, value_name = "SHARE", env = "REGULARS_MARGIN", allow_negative_numbers = true)]
    pub margin: Option<f64>,
}

impl ModelArgs {
    /// Overrides `config.model` with the flags that are set, and validates the result.
    pub fn apply_overrides(&self, config: &mut Config) -> Result<(), UsageError> {
        let (model, flags) = (&mut config.model, &self.value);
        model.kind = self.model.unwrap_or(model.kind);
        model.spend_model = flags.spend_model.unwrap_or(model.spend_model);
        model.horizon = flags.horizon.unwrap_or(model.horizon);
        model.discount_rate = flags.discount_rate.unwrap_or(model.discount_rate);
        model.margin = flags.margin.or(model.margin);
        model.validate().map_err(UsageError::new)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ModelFileArgs {
    /// Use a model printed by `fit` instead of fitting one. Overrides --model and --spend-model.
    #[arg(long, value_name = "FILE", env = "REGULARS_MODEL_FILE")]
    pub model_file: Option<PathBuf>,
}

impl ModelFileArgs {
    pub fn load_model(&self, config: &Config) -> Result<Option<Model>, UsageError> {
        let Some(path) = self.model_file.as_ref().or(config.model_file.as_ref()) else {
            return Ok(None);
        };
        let to_usage_error =
            |error| UsageError(format!("--model-file {}: {error}", path.display()));
        read_model(path).map(Some).map_err(to_usage_error)
    }
}

fn read_model(path: &Path) -> anyhow::Result<Model> {
    let text = read_text(path)?;
    match serde_json::from_str::<Model>(&text) {
        Ok(model) => model.validate().map(|()| model).map_err(|error| anyhow!(error)),
        Err(_) if serde_json::from_str::<SpendModel>(&text).is_ok_and(is_gamma_gamma) => {
            bail!("the file models only spend; fit a visit model with --spend-model gamma-gamma")
        }
        Err(error) => bail!("not a model printed by `regulars fit`: {error}"),
    }
}

fn is_gamma_gamma(spend: SpendModel) -> bool {
    spend.kind == SpendModelKind::GammaGamma
}
