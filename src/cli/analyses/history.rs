//! `regulars history`

use anyhow::Context;
use regulars_core::analysis::history::{HistoricValue, HistorySettings, Period};
use regulars_core::customer::{Days, Money};

use super::OutputArgs;
use crate::cli::UsageError;
use crate::cli::config::{AsOfArgs, ConfigArgs, FileArgs, ModelArgs, ValueArgs};
use crate::report;

/// Report historic customer value: ARPU, cohort retention and contractual CLV.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  regulars history visits.csv --period year --report history.html"
)]
pub struct HistoryArgs {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    as_of: AsOfArgs,
    /// The length of a cohort and contract period. [default: selected from the length of the log]
    #[arg(long)]
    period: Option<PeriodFlag>,
    /// The horizon of the contractual value, rounded to whole periods.
    #[arg(long, value_name = "DURATION", default_value = "260w")]
    horizon: Days,
    /// The yearly rate at which future cash flow is discounted. [default: 0.10]
    #[arg(long, value_name = "RATE", env = "REGULARS_DISCOUNT_RATE")]
    discount_rate: Option<f64>,
    /// The share of revenue that is cash flow, as in 0.35. [default: all of it]
    #[arg(long, value_name = "SHARE", env = "REGULARS_MARGIN")]
    margin: Option<f64>,
    /// Net cash flow per active customer and period, in place of the log's revenue and --margin.
    #[arg(long, value_name = "AMOUNT")]
    cash_flow: Option<f64>,
    /// How many customers to list by ARPU. JSON lists all.
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PeriodFlag {
    Month,
    Quarter,
    Year,
}

impl From<PeriodFlag> for Period {
    fn from(flag: PeriodFlag) -> Period {
        match flag {
            PeriodFlag::Month => Period::Month,
            PeriodFlag::Quarter => Period::Quarter,
            PeriodFlag::Year => Period::Year,
        }
    }
}

impl HistoryArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let HistoryArgs { period, horizon, discount_rate, margin, cash_flow, .. } = self;
        let mut config = self.config.load_config()?;
        let value = ValueArgs { spend_model: None, horizon: Some(horizon), discount_rate, margin };
        ModelArgs { model: None, value }.apply_overrides(&mut config)?;
        let max_amount = Money::MAX_AMOUNT.units();
        if let Some(amount) = cash_flow.filter(|amount| !(0.0..=max_amount).contains(amount)) {
            let message = format!("--cash-flow is {amount}, but must be from 0 to {max_amount}");
            return Err(UsageError(message).into());
        }
        let (discount_rate, margin) = (config.model.discount_rate, config.model.margin);
        let period = period.map(Period::from);
        let settings = HistorySettings { period, horizon, discount_rate, margin, cash_flow };

        let base = self.file.load_customers(&config)?;
        let as_of =
            self.as_of.resolve_day(&base, &self.file.resolve_settings(&config).time_zone)?;
        let value = HistoricValue::from_histories(&base.collect_histories(as_of), as_of, &settings)
            .with_context(|| format!("the log has no visits up to {as_of}"))?;
        self.output.write(&value, &report::history::build_document(&value, self.top))
    }
}
