//! `regulars lift`

use std::time::Duration;

use indicatif::ProgressBar;
use regulars_core::analysis::lift::{
    CohortRule, LiftError, LiftSettings, LiftStudy, PriceChange, PurchaseAttributes, RewardRule,
    VisitLog, VisitLogBuilder,
};
use regulars_core::customer::{Day, Days};

use super::OutputArgs;
use super::members::MemberArgs;
use crate::cli::UsageError;
use crate::cli::config::{
    AsOfArgs, Config, ConfigArgs, FileArgs, classify_usage_error, warn_about_pooled_accounts,
};
use crate::report;

/// Measure what a loyalty programme did to customer value.
///
/// Compares the members who were enrolled at the launch with similar customers who were not, before
/// and after it. The log must include customers who are not members.
#[derive(clap::Args)]
#[command(after_help = "Example:
  regulars simulate --customers 100000 --start 2024-01-01 --launch 2025-01-01 \\
      --members members.csv > visits.csv
  regulars lift visits.csv --members members.csv --launch 2025-01-01 \\
      --margin 0.6 --reward 5/100 --redemption-rate 0.3 --report lift.html")]
pub struct LiftArgs {
    /// The programme's first day.
    #[arg(long, value_name = "DATE")]
    launch: Day,
    #[command(flatten)]
    members: MemberArgs,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    study: StudyArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The study")]
struct StudyArgs {
    /// Which customers are compared.
    #[arg(long, default_value = "all")]
    cohort: CohortArg,
    /// The model's time step; visits within one period count as one [default: 1w].
    #[arg(long, value_name = "DURATION")]
    period: Option<Days>,
    /// How far ahead value is counted [default: 260w].
    #[arg(long, value_name = "DURATION")]
    horizon: Option<Days>,
    /// The yearly discount rate [default: 0.10].
    #[arg(long, value_name = "RATE", env = "REGULARS_DISCOUNT_RATE")]
    discount_rate: Option<f64>,
    /// The revenue of a visit [default: the members' mean since the launch].
    #[arg(long, value_name = "AMOUNT")]
    spend_per_visit: Option<f64>,
    /// Adjust earlier spend for a price change, as in 2025-02-01=1.00 or 2025-02-01=5%. Repeatable.
    #[arg(long, value_name = "DATE=CHANGE")]
    price_change: Vec<PriceChange>,
    /// The share of revenue that is profit, as in 0.6.
    #[arg(long, value_name = "SHARE", env = "REGULARS_MARGIN")]
    margin: Option<f64>,
    /// The reward rate, as in 5/100 for 5 off every 100 spent. Requires --margin.
    #[arg(long, value_name = "AMOUNT/SPEND")]
    reward: Option<RewardRule>,
    /// The share of earned rewards that are redeemed [default: 1].
    #[arg(long, value_name = "SHARE", requires = "reward")]
    redemption_rate: Option<f64>,
    /// A placebo launch date, to test whether the groups were already diverging [default: a year
    /// before the launch, or half of the pre-launch period if that is shorter].
    #[arg(long, value_name = "DATE")]
    placebo: Option<Day>,
    /// The number of parameter draws from which intervals are computed [default: 1000].
    #[arg(long, value_name = "COUNT")]
    draws: Option<usize>,
    /// The random seed of the parameter draws.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CohortArg {
    /// Everyone with a visit before the launch; controls are weighted to resemble members.
    All,
    /// First seen six to nine months before the launch, with one to six visits.
    Paper,
}

impl LiftArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        let settings = self.study.to_settings(self.launch, &config);
        settings.validate().map_err(|error| UsageError(error.to_string()))?;
        let log = self.read_visit_log(&config)?;
        let progress = ProgressBar::new_spinner();
        progress.enable_steady_tick(Duration::from_millis(120));
        let study = LiftStudy::new(&log, &settings, |stage| progress.set_message(stage));
        progress.finish_and_clear();
        let study = study?;
        self.output.write(&study, &report::lift::build_document(&study))
    }

    fn read_visit_log(&self, config: &Config) -> anyhow::Result<VisitLog> {
        let input = self.file.resolve_settings(config);
        let members =
            self.members.read_members(self.launch, &input, &self.file.reading.to_table_options());
        let members = members.map_err(classify_usage_error)?;
        let mut builder = VisitLogBuilder::new(input.time_zone.clone());
        self.file.read_rows(config, |row| {
            let discount = row.discount.unwrap_or_default();
            let product = row.product.is_some_and(|name| !is_false_value(&name));
            builder
                .add_event(row.event, PurchaseAttributes { discount, reward: row.reward, product });
            Ok(())
        })?;
        let purchases = builder.purchase_ledgers();
        warn_about_pooled_accounts(purchases);
        let as_of = self.as_of.resolve_day(purchases, &input.time_zone)?;
        // Days after the end of the log would be treated as days on which nobody visited.
        let last_day = purchases.compute_event_time_day(as_of).ok_or(LiftError::NoVisits)?;
        Ok(builder.finish(&members, last_day, &config.engine_settings())?)
    }
}

/// The `product` column holds either a product name or a boolean.
fn is_false_value(text: &str) -> bool {
    ["0", "false", "no", "n"].iter().any(|false_value| text.eq_ignore_ascii_case(false_value))
}

impl StudyArgs {
    fn to_settings(&self, launch: Day, config: &Config) -> LiftSettings {
        let defaults = LiftSettings::new(launch);
        LiftSettings {
            launch,
            cohort: match self.cohort {
                CohortArg::All => CohortRule::All,
                CohortArg::Paper => CohortRule::Paper,
            },
            period: self.period.unwrap_or(defaults.period),
            horizon: self.horizon.unwrap_or(defaults.horizon),
            discount_rate: self.discount_rate.unwrap_or(config.model.discount_rate),
            spend_per_visit: self.spend_per_visit,
            price_changes: self.price_change.clone(),
            margin: self.margin.or(config.model.margin),
            reward: self.reward,
            redemption_rate: self.redemption_rate.unwrap_or(defaults.redemption_rate),
            placebo: self.placebo,
            draws: self.draws.unwrap_or(defaults.draws),
            seed: self.seed,
        }
    }
}
