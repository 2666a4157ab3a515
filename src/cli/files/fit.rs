//! `regulars fit`

use std::io::{self, Write};

use regulars_core::model::{Model, ModelKind, SpendModel, SpendModelKind};

use crate::cli::config::{AsOfArgs, ConfigArgs, FileArgs, ModelArgs, ValueArgs};

#[derive(clap::Args)]
pub struct FitArgs {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    as_of: AsOfArgs,
    /// The model to fit: auto, dd-hmm, pareto-nbd, bg-nbd, mbg-nbd, or gamma-gamma for spend only.
    /// [default: auto]
    #[arg(long, env = "REGULARS_MODEL", value_parser = parse_fit_target)]
    model: Option<FitTarget>,
    #[command(flatten)]
    value: ValueArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy)]
enum FitTarget {
    FullModel(ModelKind),
    GammaGamma,
}

fn parse_fit_target(name: &str) -> Result<FitTarget, String> {
    match name {
        "gamma-gamma" => Ok(FitTarget::GammaGamma),
        _ => name
            .parse()
            .map(FitTarget::FullModel)
            .map_err(|error| format!("{error}, `gamma-gamma`")),
    }
}

impl FitArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load_config()?;
        let model =
            if let Some(FitTarget::FullModel(kind)) = self.model { Some(kind) } else { None };
        ModelArgs { model, value: self.value }.apply_overrides(&mut config)?;
        let base = self.file.load_customers(&config)?;
        let as_of =
            self.as_of.resolve_day(&base, &self.file.resolve_settings(&config).time_zone)?;
        let histories: Vec<_> =
            base.collect_histories(as_of).into_iter().map(|(_, history)| history).collect();

        let json = if let Some(FitTarget::GammaGamma) = self.model {
            serde_json::to_string_pretty(&SpendModel::fit(&histories, SpendModelKind::GammaGamma)?)
        } else {
            let calendar = base.build_calendar(as_of, &config.engine_settings());
            serde_json::to_string_pretty(&Model::fit(&histories, as_of, &calendar, &config.model)?)
        };
        Ok(writeln!(io::stdout(), "{}", json?)?)
    }
}
