//! `regulars score`

use std::io;

use regulars_core::engine::Scorer;

use crate::cli::config::{AsOfArgs, ConfigArgs, FileArgs, ModelArgs, ModelFileArgs};
use crate::report::{ScoreFormat, ScoreWriter};

#[derive(clap::Args)]
pub struct ScoreArgs {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    model_file: ModelFileArgs,
    /// The output format.
    #[arg(long, default_value = "csv")]
    format: ScoreFormat,
    #[command(flatten)]
    config: ConfigArgs,
}

impl ScoreArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load_config()?;
        self.model.apply_overrides(&mut config)?;
        let fixed_model = self.model_file.load_model(&config)?;
        let base = self.file.load_customers(&config)?;
        let as_of =
            self.as_of.resolve_day(&base, &self.file.resolve_settings(&config).time_zone)?;
        let snapshot =
            base.build_model_snapshot(as_of, &config.engine_settings(), fixed_model.as_ref())?;
        let (mut writer, mut customer_count) =
            (ScoreWriter::new(io::stdout().lock(), self.format), 0);
        for score in base.score_customers(&Scorer::new(&snapshot, as_of)) {
            writer.write(&score)?;
            customer_count += 1;
        }
        writer.finish()?;
        tracing::info!("scored {customer_count} customers as of {as_of}");
        Ok(())
    }
}
