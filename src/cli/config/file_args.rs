//! The command-line argument for a file of purchases, and the flags that control its parsing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use regulars_core::customer::{BusinessZone, Currency, Day, Ledger};
use regulars_core::engine::{CustomerBase, CustomerBaseBuilder};
use regulars_input::table::{DateOrder, DecimalMark, Encoding, TableOptions};
use regulars_input::{
    AmountUnit, EventRow, FileError, FileOptions, InputField, InputSettings, Preset,
    RowIdGenerator, SourceSettings, StringList, TimeUnit, read_file,
};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::settings::Config;
use crate::cli::UsageError;

/// Smaller files are read too quickly to need a progress bar.
const MIN_PROGRESS_BYTES: u64 = 32 << 20;

const PRESETS: &[(&str, Preset)] = &[
    ("native", Preset::Native),
    ("segment", Preset::Segment),
    ("rudderstack", Preset::Rudderstack),
    ("shopify", Preset::Shopify),
    ("square", Preset::Square),
    ("stripe", Preset::Stripe),
    ("debezium", Preset::Debezium),
    ("cloudevents", Preset::Cloudevents),
];
const AMOUNT_UNITS: &[(&str, AmountUnit)] =
    &[("major", AmountUnit::Major), ("minor", AmountUnit::Minor)];
const TIME_UNITS: &[(&str, TimeUnit)] = &[
    ("days", TimeUnit::Days),
    ("seconds", TimeUnit::Seconds),
    ("milliseconds", TimeUnit::Milliseconds),
    ("microseconds", TimeUnit::Microseconds),
    ("nanoseconds", TimeUnit::Nanoseconds),
];
const DATE_ORDERS: &[(&str, DateOrder)] =
    &[("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)];
const DECIMAL_MARKS: &[(&str, DecimalMark)] =
    &[("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];

#[derive(Clone, Debug, clap::Args)]
pub struct FileArgs {
    /// Purchases in CSV, TSV or JSON Lines (plain or gzipped), Parquet or xlsx; - is standard input.
    pub file: PathBuf,
    #[command(flatten)]
    pub reading: FileOptionArgs,
}

/// Separate from [`FileArgs`], for commands whose file is optional.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Reading the file")]
pub struct FileOptionArgs {
    /// The column of customer ids. [default: detected from the header]
    #[arg(long, value_name = "NAME")]
    customer_column: Option<String>,
    /// The column of dates or timestamps. [default: detected from the header]
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column of amounts. [default: detected from the header]
    #[arg(long, value_name = "NAME", conflicts_with = "price_column")]
    amount_column: Option<String>,
    /// The column of quantities, which are multiplied by --price-column to give the amount.
    #[arg(long, value_name = "NAME", requires = "price_column")]
    quantity_column: Option<String>,
    /// The column of unit prices.
    #[arg(long, value_name = "NAME", requires = "quantity_column")]
    price_column: Option<String>,
    /// Rows with the same value in this column are versions of one purchase; the latest is used.
    #[arg(long, value_name = "NAME", conflicts_with = "order_column")]
    id_column: Option<String>,
    /// Rows with the same value in this column are line items of one purchase, and are summed.
    #[arg(long, value_name = "NAME")]
    order_column: Option<String>,
    /// The column of any other field, as in location=Store. With no name, the field is not read.
    #[arg(long, value_name = "FIELD=NAME", value_parser = parse_field_column)]
    column: Vec<(InputField, String)>,
    /// Read only rows with this value. Repeat it for more values or columns.
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_key_value)]
    keep: Vec<(String, String)>,
    /// Skip rows with this value.
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_key_value)]
    drop: Vec<(String, String)>,
    /// Rows with this value are refunds, whatever the sign of their amount.
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_key_value)]
    refund: Vec<(String, String)>,
    /// Rows with this value cancel the purchase that has their id.
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_key_value)]
    cancel: Vec<(String, String)>,
    /// The built-in mapping for the records of a JSON file.
    #[arg(long, value_parser = build_choice_parser(PRESETS))]
    preset: Option<Preset>,
    /// The time zone that defines business days, such as Europe/London. [default: UTC]
    #[arg(long, value_name = "ZONE", env = "REGULARS_TIME_ZONE")]
    time_zone: Option<BusinessZone>,
    /// Skip rows in any currency but this ISO 4217 code.
    #[arg(long, value_name = "CODE", env = "REGULARS_CURRENCY")]
    currency: Option<Currency>,
    /// Whether amounts are in pounds (major) or pence (minor). [default: major]
    #[arg(long, value_name = "UNIT", value_parser = build_choice_parser(AMOUNT_UNITS))]
    amount_unit: Option<AmountUnit>,
    /// The unit of numeric timestamps since 1970. [default: inferred from their magnitude]
    #[arg(long, value_name = "UNIT", value_parser = build_choice_parser(TIME_UNITS))]
    time_unit: Option<TimeUnit>,
    /// Fail if more than this percentage of rows is invalid.
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    #[arg(default_value_t = FileOptions::default().max_bad_percent)]
    max_bad_percent: f64,
    /// The order of day, month and year in dates such as 03/04/2026.
    #[arg(long, value_name = "ORDER", value_parser = build_choice_parser(DATE_ORDERS))]
    date_order: Option<DateOrder>,
    /// The decimal separator in numbers such as 1.234.
    #[arg(long, value_name = "MARK", value_parser = build_choice_parser(DECIMAL_MARKS))]
    decimal_mark: Option<DecimalMark>,
    /// The sheet of a workbook to read.
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8 and has no byte-order mark, as in windows-1252.
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    #[command(flatten)]
    _end: EndOfHeading,
}

/// Keeps the flags that follow from being listed under the same heading.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = None)]
struct EndOfHeading {}

impl FileArgs {
    /// Returns `[input]`, overridden by --time-zone and --currency.
    pub fn resolve_settings(&self, config: &Config) -> InputSettings {
        let mut settings = config.input.clone();
        settings.time_zone = self.reading.time_zone.clone().unwrap_or(settings.time_zone);
        settings.currency = self.reading.currency.or(settings.currency);
        settings
    }

    pub fn load_customers(&self, config: &Config) -> anyhow::Result<CustomerBase> {
        let mut builder = CustomerBaseBuilder::new(self.resolve_settings(config).time_zone);
        let mut is_priced = false;
        self.read_rows(config, |row| {
            is_priced |= row.amount().is_some();
            builder.add_event(row.event);
            Ok(())
        })?;
        if !is_priced {
            tracing::warn!("no row has an amount; if the file has them, pass --amount-column");
        }
        warn_about_pooled_accounts(builder.flush_events());
        Ok(builder.finish())
    }

    /// Gives every purchase an id, so that publishing the rows is idempotent.
    pub fn read_rows_with_ids(
        &self,
        config: &Config,
        mut visitor: impl FnMut(EventRow) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut id_generator = RowIdGenerator::default();
        self.read_rows(config, |mut row| {
            id_generator.assign_id(&mut row);
            visitor(row)
        })
    }

    /// Generates no ids, so it is faster than [`FileArgs::read_rows_with_ids`].
    pub fn read_rows(
        &self,
        config: &Config,
        visitor: impl FnMut(EventRow) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let options = self.reading.to_file_options();
        let counts = read_file(&self.file, &self.resolve_settings(config), &options, visitor)
            .map_err(classify_usage_error)?;
        for (reason, (line, error)) in &counts.first_errors {
            let row_count = counts.skipped[reason];
            tracing::warn!("skipped {row_count} invalid rows, such as line {line}: {error}");
        }
        tracing::info!("{counts}");
        Ok(())
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct AsOfArgs {
    /// Ignore purchases after this day. [default: the file's last business day]
    #[arg(long, value_name = "DATE")]
    pub as_of: Option<Day>,
}

impl AsOfArgs {
    pub fn resolve_day(&self, base: &CustomerBase, zone: &BusinessZone) -> anyhow::Result<Day> {
        let today = zone.to_day(jiff::Timestamp::now().as_millisecond())?;
        let day = self.as_of.or_else(|| base.compute_event_time_day(today));
        day.context("the file has no visit up to today; to read later ones, pass --as-of")
    }
}

pub fn warn_about_pooled_accounts(base: &CustomerBase) {
    if let pooled_count @ 1.. = base.pooled_account_count() {
        let max_count = Ledger::MAX_PURCHASE_COUNT;
        tracing::warn!(
            "skipped {pooled_count} pooled accounts, with over {max_count} purchases each"
        );
    }
}

/// Converts an error that a flag can fix into a usage error, which exits with status 2.
pub fn classify_usage_error(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().is_some_and(FileError::is_usage_error) {
        true => UsageError(format!("{error:#}")).into(),
        false => error,
    }
}

impl FileOptionArgs {
    pub fn to_table_options(&self) -> TableOptions {
        TableOptions {
            date_order: self.date_order,
            decimal_mark: self.decimal_mark,
            sheet: self.sheet.clone(),
            encoding: self.encoding,
            wrap_reader: Some(attach_progress_bar),
        }
    }

    fn to_file_options(&self) -> FileOptions {
        let named_columns = [
            (InputField::CustomerId, &self.customer_column),
            (InputField::Timestamp, &self.time_column),
            (InputField::Amount, &self.amount_column),
            (InputField::Quantity, &self.quantity_column),
            (InputField::Price, &self.price_column),
            (InputField::Id, &self.id_column),
        ];
        let named_columns =
            named_columns.into_iter().filter_map(|(field, name)| Some((field, name.clone()?)));
        let columns = self.column.iter().cloned().chain(named_columns);
        let list = |name: String| StringList(if name.is_empty() { Vec::new() } else { vec![name] });
        let source = SourceSettings {
            preset: self.preset,
            fields: columns.map(|(field, name)| (field, list(name))).collect(),
            amount_unit: self.amount_unit,
            time_unit: self.time_unit,
            keep: group_by_column(&self.keep),
            drop: group_by_column(&self.drop),
            cancel: group_by_column(&self.cancel),
            refund: group_by_column(&self.refund),
            ..SourceSettings::default()
        };
        FileOptions {
            table: self.to_table_options(),
            source,
            order_column: self.order_column.clone(),
            max_bad_percent: self.max_bad_percent,
        }
    }
}

fn attach_progress_bar(file: File, byte_count: u64) -> Box<dyn Read> {
    if byte_count < MIN_PROGRESS_BYTES {
        return Box::new(file);
    }
    let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}")
        .expect("the template is valid");
    let bar = ProgressBar::new(byte_count).with_finish(ProgressFinish::AndClear).with_style(style);
    Box::new(bar.wrap_read(file))
}

/// The equivalent of `clap::ValueEnum` for the enums of a crate that does not depend on clap.
fn build_choice_parser<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name)).map(move |selected| {
        choices.iter().find(|(name, _)| *name == selected).expect("clap validated the name").1
    })
}

fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(name.as_bytes()).ok_or("expected an encoding such as windows-1252")
}

fn group_by_column(pairs: &[(String, String)]) -> BTreeMap<String, StringList> {
    let mut groups = BTreeMap::<_, StringList>::new();
    for (name, value) in pairs.iter().cloned() {
        groups.entry(name).or_default().0.push(value);
    }
    groups
}

fn parse_key_value(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected two parts separated by '='")?;
    Ok((name.trim().into(), value.trim().into()))
}

fn parse_field_column(text: &str) -> Result<(InputField, String), String> {
    let (field, name) = parse_key_value(text)?;
    let field = InputField::deserialize(field.into_deserializer());
    Ok((field.map_err(|error: serde::de::value::Error| error.to_string())?, name))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a number from 0 to 100")
}
