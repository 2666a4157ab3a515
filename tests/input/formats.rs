//! Compressed, non-UTF-8 and binary files.

use std::io::Write;
use std::sync::Arc;

use flate2::write::GzEncoder;
use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use regulars_input::FileOptions;
use regulars_input::table::TableOptions;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::files::EXPECTED_ROWS;
use crate::support::read_and_format;

const CSV: &str = "customer_id,timestamp,amount\n7,2026-03-14,£1234.5\n8,2026-04-02,-£5\n";

fn with_table_options(table: TableOptions) -> FileOptions {
    FileOptions { table, ..FileOptions::default() }
}

#[test]
fn gzipped_and_non_utf8_files_are_decoded() {
    let gzip = |part: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(part.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let with_bom = format!("\u{feff}{CSV}");
    let utf16_le: Vec<_> = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf16_be = with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let windows_1252 = encoding_rs::WINDOWS_1252.encode(CSV).0.into_owned();
    for bytes in [[gzip(&CSV[..35]), gzip(&CSV[35..])].concat(), utf16_le, utf16_be, windows_1252] {
        assert_eq!(read_and_format(bytes, "", &FileOptions::default()), EXPECTED_ROWS);
    }
    let explicit_options = with_table_options(TableOptions {
        encoding: Some(encoding_rs::WINDOWS_1252),
        ..Default::default()
    });
    assert_eq!(
        read_and_format(b"Customer,Date\nJos\xe9,2026-03-14", "", &explicit_options),
        "José 2026-03-14 unpriced"
    );

    let compressed = gzip(CSV);
    assert!(
        read_and_format(&compressed[..compressed.len() - 12], "", &FileOptions::default())
            .starts_with("error: cannot read")
    );
}

#[test]
fn xlsx_sheet_and_header_are_detected() -> anyhow::Result<()> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "About this export")?;
    let add_sales = |workbook: &mut Workbook, name: &str| -> anyhow::Result<()> {
        let sheet = workbook.add_worksheet().set_name(name)?;
        let date = ExcelDateTime::from_ymd(2026, 3, 14)?.and_hms(23, 59, 59)?;
        sheet.write(0, 0, "Sales")?.write_row(2, 1, ["Customer ID", "Order Date", "Total"])?;
        sheet.write(3, 1, 7)?.write(3, 3, 1234.5)?;
        sheet.write_with_format(3, 2, date, &Format::new().set_num_format("dd/mm/yy"))?;
        sheet
            .write_row(5, 1, ["8", "2 April 2026", "(5.00)"])?
            .write(1_000_000, 16_000, "stray")?;
        Ok(())
    };
    add_sales(&mut workbook, "North")?;
    assert_eq!(
        read_and_format(workbook.save_to_buffer()?, "", &FileOptions::default()),
        EXPECTED_ROWS
    );

    add_sales(&mut workbook, "South")?;
    let two_sheets = workbook.save_to_buffer()?;
    assert!(read_and_format(&two_sheets, "", &FileOptions::default()).contains("--sheet"));
    let explicit_options =
        with_table_options(TableOptions { sheet: Some("south".into()), ..Default::default() });
    assert_eq!(read_and_format(&two_sheets, "", &explicit_options), EXPECTED_ROWS);
    Ok(())
}

type RowGroupWriter<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

fn build_parquet_file(columns: &str, write: impl Fn(&mut RowGroupWriter)) -> Vec<u8> {
    let schema = parse_message_type(&format!("message sales {{ {columns} }}")).unwrap();
    let mut file =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    write(&mut group);
    group.close().unwrap();
    file.into_inner().unwrap()
}

fn write_column<T: DataType>(
    group: &mut RowGroupWriter,
    values: &[T::T],
    definition_levels: Option<&[i16]>,
) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, definition_levels, None).unwrap();
    column.close().unwrap();
}

#[test]
fn parquet_logical_types_are_converted() {
    let typed = build_parquet_file(
        "optional double CustomerID; required int32 date (DATE); required int64 amount (DECIMAL(12,3));",
        |group| {
            write_column::<DoubleType>(group, &[7.0, 8.0], Some(&[1, 0, 1]));
            write_column::<Int32Type>(group, &[20_526, 20_527, 20_545], None);
            write_column::<Int64Type>(group, &[1_234_500, 1, -5_000], None);
        },
    );
    let new_york = "time_zone = 'America/New_York'";
    assert_eq!(read_and_format(typed, new_york, &FileOptions::default()), EXPECTED_ROWS);

    // A 38-digit mantissa exceeds `rust_decimal`'s 96 bits, as an id and as an amount.
    let wide = build_parquet_file(
        "required binary customer_id (DECIMAL(38,0)); required int32 date (DATE); \
         required binary amount (DECIMAL(38,30));",
        |group| {
            let encode = |mantissa: i128| [mantissa.to_be_bytes().to_vec().into()];
            write_column::<ByteArrayType>(group, &encode(10_i128.pow(37) + 1), None);
            write_column::<Int32Type>(group, &[20_526], None);
            write_column::<ByteArrayType>(group, &encode(-215 * 10_i128.pow(29)), None);
        },
    );
    let expected = format!("{} 2026-03-14 -21.50", 10_i128.pow(37) + 1);
    assert_eq!(read_and_format(wide, "", &FileOptions::default()), expected);

    for (is_utc, day) in [(true, 13), (false, 14)] {
        let columns = format!(
            "required binary customer_id (STRING); \
             required int64 timestamp (TIMESTAMP(NANOS,{is_utc})); required double amount;"
        );
        let file = build_parquet_file(&columns, |group| {
            write_column::<ByteArrayType>(group, &["NA".into()], None);
            write_column::<Int64Type>(group, &[1_773_446_400_000_000_000], None);
            write_column::<DoubleType>(group, &[1.234], None);
        });
        assert_eq!(
            read_and_format(file, new_york, &FileOptions::default()),
            format!("NA 2026-03-{day} 1.2340")
        );
    }
}
