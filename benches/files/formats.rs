//! `score` on one log in every format, at two row counts.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use flate2::write::GzEncoder;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int32Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use regulars_core::customer::Day;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::cpu::run_timed;
use crate::{build_score_command, write_simulated_log};

struct LogRow {
    customer: String,
    day: Day,
    amount: f64,
}

type FormatEncoder = fn(&[LogRow]) -> anyhow::Result<Vec<u8>>;

const FORMATS: [(&str, FormatEncoder); 6] = [
    ("CSV", encode_csv),
    ("gzipped CSV", encode_gzipped_csv),
    ("CSV with `14.03.2026;21,50 €`", encode_localized_csv),
    ("JSON Lines", encode_json_lines),
    ("Parquet", encode_parquet),
    ("xlsx", encode_xlsx),
];

pub fn benchmark_formats(directory: &Path) -> anyhow::Result<()> {
    let logs = [simulate_sales(70_000, directory)?, simulate_sales(700_000, directory)?];
    let [small, large] = [logs[0].len(), logs[1].len()];
    println!("\n| format | {small} rows, s | {large} rows, s | ratio |\n|---|---|---|---|");
    let mut expected = [None, None];
    for (name, write) in FORMATS {
        let mut seconds = [f64::INFINITY; 2];
        for (size, log) in logs.iter().enumerate() {
            let file = directory.join("log");
            std::fs::write(&file, write(log)?)?;
            for _ in 0..3 {
                let (elapsed, scores) = run_timed(&mut build_score_command(&file, "bg-nbd"));
                ensure!(*expected[size].get_or_insert(scores.clone()) == scores, "{name} differs");
                seconds[size] = seconds[size].min(elapsed);
            }
        }
        let [small, large] = seconds;
        println!("| {name} | {small:.3} | {large:.3} | {:.1} |", large / small);
    }
    Ok(())
}

fn simulate_sales(approximate_row_count: u32, directory: &Path) -> anyhow::Result<Vec<LogRow>> {
    let rows = csv::Reader::from_path(write_simulated_log(approximate_row_count, directory)?)?
        .into_records();
    rows.map(|row| {
        let row = row?;
        Ok(LogRow { customer: row[0].into(), day: row[1][..10].parse()?, amount: row[2].parse()? })
    })
    .collect()
}

fn encode_lines(
    header: &str,
    sales: &[LogRow],
    line: impl Fn(&LogRow) -> String,
) -> anyhow::Result<Vec<u8>> {
    Ok(sales.iter().fold(header.to_owned(), |text, sale| text + &line(sale) + "\n").into_bytes())
}

fn encode_csv(sales: &[LogRow]) -> anyhow::Result<Vec<u8>> {
    encode_lines("customer_id,timestamp,amount\n", sales, |LogRow { customer, day, amount }| {
        format!("{customer},{day},{amount:.2}")
    })
}

fn encode_gzipped_csv(sales: &[LogRow]) -> anyhow::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(&encode_csv(sales)?)?;
    Ok(encoder.finish()?)
}

fn encode_localized_csv(sales: &[LogRow]) -> anyhow::Result<Vec<u8>> {
    encode_lines("Customer;Date;Total\n", sales, |LogRow { customer, day, amount }| {
        let amount = format!("{amount:.2}").replace('.', ",");
        format!("{customer};{};{amount} €", day.date().strftime("%d.%m.%Y"))
    })
}

fn encode_json_lines(sales: &[LogRow]) -> anyhow::Result<Vec<u8>> {
    encode_lines("", sales, |LogRow { customer, day, amount }| {
        format!(r#"{{"customer_id":"{customer}","timestamp":"{day}","amount":{amount}}}"#)
    })
}

fn encode_parquet(sales: &[LogRow]) -> anyhow::Result<Vec<u8>> {
    let schema = parse_message_type(
        "message sales { required binary customer_id (STRING); required int32 timestamp (DATE); \
         required double amount; }",
    )?;
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Default::default())?;
    let mut group = file.next_row_group()?;
    macro_rules! column {
        ($type:ty, $value:expr) => {
            let mut column = group.next_column()?.context("the schema has three columns")?;
            let values: Vec<_> = sales.iter().map($value).collect();
            column.typed::<$type>().write_batch(&values, None, None)?;
            column.close()?;
        };
    }
    column!(ByteArrayType, |sale| ByteArray::from(sale.customer.as_str()));
    column!(Int32Type, |sale| sale.day.0);
    column!(DoubleType, |sale| sale.amount);
    group.close()?;
    Ok(file.into_inner()?)
}

fn encode_xlsx(sales: &[LogRow]) -> anyhow::Result<Vec<u8>> {
    let (mut workbook, as_date) = (Workbook::new(), Format::new().set_num_format("yyyy-mm-dd"));
    let sheet = workbook.add_worksheet().write_row(0, 0, ["customer_id", "timestamp", "amount"])?;
    for (row, LogRow { customer, day, amount }) in (1..).zip(sales) {
        let date = ExcelDateTime::from_timestamp(i64::from(day.0) * 86_400)?;
        sheet.write(row, 0, customer)?.write_with_format(row, 1, date, &as_date)?;
        sheet.write(row, 2, *amount)?;
    }
    Ok(workbook.save_to_buffer()?)
}
