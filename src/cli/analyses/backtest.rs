//! `regulars backtest`

use std::time::Duration;

use indicatif::ProgressBar;
use regulars_core::analysis::backtest::{BacktestError, BacktestReport, BacktestWindow};
use regulars_core::customer::{Day, Days};

use super::OutputArgs;
use crate::cli::UsageError;
use crate::cli::config::{AsOfArgs, ConfigArgs, FileArgs, ModelArgs};
use crate::report;

/// Fit every model up to a cutoff, and evaluate forecasts, alerts and tiers on the later data.
///
/// Alerts, tiers and charts use --model. Forecasts run to the end of the holdout and are
/// compared with revenue, so the discount rate and the margin are not applied.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  regulars backtest visits.csv --cutoff 2025-12-31 --report backtest.html",
    mut_arg("horizon", |arg| arg.hide(true)),
    mut_arg("discount_rate", |arg| arg.hide(true)),
    mut_arg("margin", |arg| arg.hide(true))
)]
pub struct BacktestArgs {
    #[command(flatten)]
    file: FileArgs,
    /// The last day of data that the models are fitted on.
    #[arg(long, value_name = "DATE")]
    cutoff: Day,
    /// The last day of the holdout period. [default: the file's last business day]
    #[arg(long, value_name = "DATE")]
    end: Option<Day>,
    /// An alert is correct if no visit follows within this duration. [default: half the holdout, up
    /// to 90d]
    #[arg(long, value_name = "DURATION")]
    follow_up: Option<Days>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

impl BacktestArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load_config()?;
        self.model.apply_overrides(&mut config)?;
        let value = &self.model.value;
        if value.horizon.is_some() {
            tracing::warn!("--horizon is ignored: forecasts run from --cutoff to --end");
        }
        if value.margin.is_some() || value.discount_rate.is_some_and(|rate| rate > 0.0) {
            tracing::warn!("--margin and --discount-rate are ignored: backtests predict revenue");
        }
        let base = self.file.load_customers(&config)?;
        let zone = self.file.resolve_settings(&config).time_zone;
        let end = AsOfArgs { as_of: self.end }.resolve_day(&base, &zone)?;
        if let Some(last_day) =
            base.compute_event_time_day(Day::MAX).filter(|&last_day| last_day < end)
        {
            tracing::warn!(
                "the log ends on {last_day}: the days from then to --end count as no visits"
            );
        }

        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(120));
        let window = BacktestWindow { cutoff: self.cutoff, end, follow_up: self.follow_up };
        let report_progress = |stage: &str| spinner.set_message(stage.to_owned());
        let backtest =
            BacktestReport::run(&base, &config.engine_settings(), window, &report_progress);
        spinner.finish_and_clear();
        let backtest = backtest.map_err(|error| match error {
            BacktestError::Fit { .. } => anyhow::Error::from(error),
            _ => UsageError::new(error).into(),
        })?;
        self.output.write(&backtest, &report::backtest::build_document(&backtest))
    }
}
