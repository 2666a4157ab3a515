//! `regulars simulate`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Context;
use indicatif::ProgressBar;
use regulars_core::customer::{Day, Days};

use crate::cli::UsageError;
use crate::simulate::{Business, CustomerType, Programme, Simulation, customer_id};

/// Write a seeded synthetic visit log of any size.
///
/// The business is a salon with several types of customer, who arrive over time, visit at
/// individual rates, become dormant and sometimes return. With --members it also launches a loyalty
/// programme, and the programme's true lift is logged.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regulars simulate --customers 100000 --shops 20 --format jsonl > visits.jsonl
  regulars simulate --start 2024-01-01 --launch 2025-01-01 --members members.csv > visits.csv")]
pub struct SimulateArgs {
    /// The number of customers.
    #[arg(long, default_value_t = 5_000, value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    customers: u32,
    /// The same seed, dates and flags give the same log.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The length of the log.
    #[arg(long, default_value = "130w")]
    duration: Days,
    /// The log's first day.
    #[arg(long, value_name = "DATE", conflicts_with = "end")]
    start: Option<Day>,
    /// The log's last day [default: yesterday].
    #[arg(long, value_name = "DATE")]
    end: Option<Day>,
    /// The period in which first visits occur [default: the whole log].
    #[arg(long, value_name = "DURATION")]
    arrivals: Option<Days>,
    /// The visit frequency, as a multiple of a salon's.
    #[arg(long, default_value_t = 1.0)]
    pace: f64,
    /// The number of shops. With more than one, each row has its customer's shop as `location`.
    #[arg(long, default_value_t = 1)]
    shops: u32,
    /// Give each purchase an `id`.
    #[arg(long)]
    ids: bool,
    /// A range of days on which every shop is closed. May be repeated.
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_closure)]
    closed: Vec<RangeInclusive<Day>>,
    /// The output format.
    #[arg(long, default_value = "csv")]
    format: SimulatedLogFormat,
    #[command(flatten)]
    programme: ProgrammeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SimulatedLogFormat {
    Csv,
    Jsonl,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Loyalty programme")]
struct ProgrammeArgs {
    /// Launch a programme, and write its member list to this CSV file.
    #[arg(long, value_name = "FILE")]
    members: Option<PathBuf>,
    /// The launch day [default: two fifths of the way through the log].
    #[arg(long, value_name = "DATE", requires = "members")]
    launch: Option<Day>,
    /// The share of customers who give an email address at their first visit, and so are enrolled
    /// at the launch [default: 0.25].
    #[arg(long, value_name = "SHARE", requires = "members")]
    automatic_share: Option<f64>,
    /// The probability of giving an email address at each later visit before the launch [default:
    /// 0.05].
    #[arg(long = "sign-up-chance", value_name = "PROBABILITY", requires = "members")]
    sign_up_probability: Option<f64>,
    /// Make more loyal customer types more likely to enrol, which biases an estimate of the lift.
    #[arg(long, requires = "members")]
    hidden_selection: bool,
    /// The probability that a non-member joins at a visit after the launch [default: 0].
    #[arg(long = "join-chance", value_name = "PROBABILITY", requires = "members")]
    join_probability: Option<f64>,
    /// The relative reduction in members' probability of becoming dormant [default: 0.3].
    #[arg(long, value_name = "SHARE", requires = "members", allow_negative_numbers = true)]
    attrition_cut: Option<f64>,
    /// The relative increase in active members' visit frequency [default: 0.05].
    #[arg(long, value_name = "SHARE", requires = "members", allow_negative_numbers = true)]
    frequency_gain: Option<f64>,
}

fn parse_closure(text: &str) -> Result<RangeInclusive<Day>, regulars_core::customer::DayError> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    Ok(first.parse()?..=last.parse()?)
}

impl SimulateArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let simulation = self.build_business()?.simulate().map_err(UsageError::new)?;
        if let Some(path) = &self.programme.members {
            write_members(&simulation, path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if let Some(programme) = &simulation.business().programme
            && let Some(lift) = simulation.true_lift(260 * 7, 0.10)
        {
            let launch = programme.launch;
            tracing::info!("launched on {launch}, with a true five-year lift of {lift:.3}");
        }
        Ok(write_sales(&simulation, self.format)?)
    }

    fn build_business(&self) -> anyhow::Result<Business> {
        if !(0.01..=100.0).contains(&self.pace) {
            return Err(UsageError(format!(
                "--pace must be from 0.01 to 100, but is {}",
                self.pace
            ))
            .into());
        }
        let days = self.duration.0;
        let yesterday = Day::from_date(jiff::ZonedDateTime::now().date())? - 1;
        let start = self.start.unwrap_or(self.end.unwrap_or(yesterday) - (days - 1));
        let scale_frequency = |customer_type: CustomerType| CustomerType {
            gap_days: customer_type.gap_days / self.pace,
            ..customer_type
        };
        Ok(Business {
            seed: self.seed,
            customers: self.customers,
            start,
            days,
            arrival_days: self.arrivals.map(|arrivals| arrivals.0),
            shops: self.shops,
            purchase_ids: self.ids,
            closures: self.closed.clone(),
            customer_types: CustomerType::salon_types().into_iter().map(scale_frequency).collect(),
            programme: self.programme.build_programme(start + days * 2 / 5),
            ..Business::default()
        })
    }
}

impl ProgrammeArgs {
    fn build_programme(&self, default_launch: Day) -> Option<Programme> {
        let defaults = Programme::from_launch_day(self.launch.unwrap_or(default_launch));
        self.members.is_some().then(|| Programme {
            automatic_share: self.automatic_share.unwrap_or(defaults.automatic_share),
            sign_up_probability: self.sign_up_probability.unwrap_or(defaults.sign_up_probability),
            hidden_selection: self.hidden_selection,
            join_probability: self.join_probability.unwrap_or(defaults.join_probability),
            attrition_cut: self.attrition_cut.unwrap_or(defaults.attrition_cut),
            frequency_gain: self.frequency_gain.unwrap_or(defaults.frequency_gain),
            ..defaults
        })
    }
}

fn write_members(simulation: &Simulation, path: &Path) -> io::Result<()> {
    let mut output = BufWriter::new(File::create(path)?);
    writeln!(output, "customer_id,joined")?;
    for member in simulation.members() {
        writeln!(output, "{},{}", customer_id(member.customer), member.joined)?;
    }
    output.flush()
}

fn write_sales(simulation: &Simulation, format: SimulatedLogFormat) -> io::Result<()> {
    const BLOCK_BYTES: usize = 1 << 18;
    let business = simulation.business();
    let progress = ProgressBar::new(business.days as u64);
    let (mut output, mut block) = (io::stdout().lock(), Vec::new());
    let mut writer = simulation.writer();
    if let SimulatedLogFormat::Csv = format {
        writeln!(output, "{}", writer.csv_header())?;
    }
    for sale in simulation.sales() {
        match format {
            SimulatedLogFormat::Csv => writer.write_csv(&sale, &mut block),
            SimulatedLogFormat::Jsonl => writer.write_json(&sale, &mut block),
        }
        block.push(b'\n');
        if block.len() >= BLOCK_BYTES {
            output.write_all(&block)?;
            block.clear();
            progress.set_position((sale.day - business.start) as u64);
        }
    }
    progress.finish_and_clear();
    output.write_all(&block)
}
