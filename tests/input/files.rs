//! Delimited and JSON text files, with localised dates and amounts.

use std::io::Read;

use proptest::prelude::*;
use regulars_core::customer::Day;
use regulars_input::table::{DateOrder, DecimalMark, TableOptions};
use regulars_input::{FileError, FileErrorKind, FileOptions, InputSettings, read_file};

use crate::seeded::seeded_config;
use crate::support::{parse_settings, read_and_format, read_rows, write_temp_file};

pub const EXPECTED_ROWS: &str = "7 2026-03-14 1234.50; 8 2026-04-02 -5.00";

fn read_with_defaults(bytes: impl AsRef<[u8]>) -> String {
    read_and_format(bytes, "", &FileOptions::default())
}

#[track_caller]
fn assert_fails(output: String, parts: &[&str]) {
    assert!(
        output.starts_with("error: ") && parts.iter().all(|part| output.contains(part)),
        "{output}"
    );
}

/// Reads `cells` as the column of `field`, and returns the parsed values or the error.
fn read_column(field: &str, cells: &[&str], table: TableOptions) -> String {
    let row = |cell: &&str| match field {
        "timestamp" => format!("a\t{cell}\t1\n"),
        _ => format!("a\t2000-01-01\t{cell}\n"),
    };
    let text =
        format!("customer_id\ttimestamp\tamount\n{}", cells.iter().map(row).collect::<String>());
    match read_and_format(text, "", &FileOptions { table, ..FileOptions::default() }) {
        error if error.starts_with("error: ") => error,
        rows => {
            let position = if field == "timestamp" { 1 } else { 2 };
            let cells = rows.split("; ").map(|row| row.split(' ').nth(position).unwrap());
            cells.collect::<Vec<_>>().join(" ")
        }
    }
}

#[test]
fn layouts_give_the_same_rows() {
    for text in [
        "customer_id,timestamp,amount\n7,2026-03-14,1234.5\n8,2026-04-02,-5",
        "\u{feff}CustomerID,Order Date,Total\r\n7,2026-03-14,1234.5\r\n8,2026-04-02,-5\r\n",
        "Customer,Date,Amount\r7,2026-03-14,1234.5\r8,2026-04-02,-5\r",
        "sep=;\nCustomer ID;Date;Total (€)\n7;14.03.2026;1.234,50 €\n8;02.04.2026;-5,00 €\n",
        "amount|note|client_id|date\n$1,234.50|\"two\nlines\"|7.0|3/14/26\n($5.00)||8.0|4/2/26\n",
        "Sales by customer, date\n,,\n\nuser_id,Date,Time,Sales\n7,2026-03-14,10:00,1234.5\n,,,\n\
         user_id,Date,Time,Sales\n8,2026-04-02,11:00,-5,,\nTotal,,,1229.5\nPrinted 3 April\n",
        "\"customer_id\", \"timestamp\", \"amount\"\n \"7\", 2026-03-14 , 1234.5\n=\"8\", 2026-04-02, -5\n",
        "Type,Customer,Date,Amount\nCard,7,2026-03-14,1234.5\nRefund,8,2026-04-02,5\nCard,NULL,2026-04-02,1\n",
        "// Sales\n{\"CustomerID\":7,\"Date\":\"14 Mar 2026\",\"Total\":1234.500}\n\n\
         {\"Total\":\"-5\",\"CustomerID\":\"8\",\"Date\":\"2026-04-02\"}",
        "[\n {\"customer_id\": 7, \"timestamp\": \"2026-03-14\", \"amount\": 1234.5},\n \
         {\"customer_id\": 8, \"timestamp\": \"2026-04-02\", \"amount\": -5}\n]",
    ] {
        assert_eq!(read_with_defaults(text), EXPECTED_ROWS, "{text}");
    }
}

#[test]
fn date_formats_are_parsed() {
    for date in [
        "20260314",
        "2026/3/14",
        "2026年3月14日",
        "14/03/2026 23:59",
        "3/14/2026 11:59:59 PM",
        "3/14/26 12:05 a.m.",
        "14-Mar-26",
        "14MAR2026:10:22:05",
        "14th of March, 2026",
        "Saturday, March 14, 2026 at 3:05 PM",
        "Sat Mar 14 10:22:05 2026",
        "Sun, 15 Mar 2026 00:30:00 +0100",
        "2026-03-13 23:30:00 -0500",
        "2026-03-14 23:59:59.999 UTC",
        "2026-03-13 20:00 EDT",
        "46095",
        "46095,99",
        "1773480125",
    ] {
        assert_eq!(
            read_column("timestamp", &[date], TableOptions::default()),
            "2026-03-14",
            "{date}"
        );
    }
}

#[test]
fn date_order_is_inferred_from_column_or_option() {
    let dates = |cells: &[&str]| read_column("timestamp", cells, TableOptions::default());
    assert_eq!(dates(&["03/04/2026", "13/04/2026"]), "2026-04-03 2026-04-13");
    assert_eq!(dates(&["03/04/2026", "04/13/2026"]), "2026-03-04 2026-04-13");
    assert_eq!(dates(&["97-03-04", "01-02-03"]), "1997-03-04 2001-02-03");
    assert_fails(dates(&["03/04/2026", "05/04/2026"]), &["line 2", "03/04/2026", "--date-order"]);
    assert_fails(dates(&["13/04/2026", "04/13/2026"]), &["line 2", "line 3", "--date-order"]);
    assert_fails(dates(&["26-03-14", "26-03-15"]), &["day or the year", "--date-order"]);
    assert_fails(dates(&["2026-03-14 10:00 IST"]), &["is not a date"]);
    let explicit_options =
        TableOptions { date_order: Some(DateOrder::Mdy), ..TableOptions::default() };
    assert_eq!(read_column("timestamp", &["03/04/2026"], explicit_options), "2026-03-04");
}

#[test]
fn amount_formats_are_parsed() {
    let amounts = |cells: &[&str]| read_column("amount", cells, TableOptions::default());
    for cell in [
        "1 234,5",
        "１，２３４．５",
        "1\u{a0}234,50 kr",
        "CHF 1'234.50",
        "Rs.1,234.50",
        "+1.2345E3",
        "$1,234.50 CAD",
    ] {
        assert_eq!(amounts(&[cell]), "1234.50", "{cell}");
    }
    for cell in ["−5", "5.00-", "(5,00 €)", "-$5", "$-5", "-5,-"] {
        assert_eq!(amounts(&[cell]), "-5.00", "{cell}");
    }
    assert_eq!(amounts(&["₹12,34,567", ".5", "0,125", "N/A"]), "1234567.00 0.50 0.1250 unpriced");
    assert_eq!(amounts(&["1.234", "2,50"]), "1234.00 2.50");
    assert_eq!(amounts(&["1.234", "1,234", "2.50"]), "1.2340 1234.00 2.50");
    assert_fails(amounts(&["250", "1.234"]), &["line 3", "1.234", "--decimal-mark"]);
    for cell in ["12k", "10%", "1,2,3", "1.2.3", "5 - 6", "free"] {
        assert_fails(amounts(&[cell]), &["is not a number"]);
    }
    let explicit_options =
        TableOptions { decimal_mark: Some(DecimalMark::Comma), ..TableOptions::default() };
    assert_eq!(read_column("amount", &["1.234", "1,234"], explicit_options), "1234.00 1.2340");
}

#[test]
#[rustfmt::skip]
fn errors_identify_ambiguous_or_malformed_input() {
    let items = "customer_id,timestamp,amount,id\na,2026-03-14,1,x\na,2026-03-14,2,x\na,2026-03-14,3,x\n";
    for (text, parts) in [
        ("Customer,Date,Total,Revenue\na,2026-03-14,1,2", &["Total", "Revenue", "--amount-column"][..]),
        ("Customer ID,User ID,Date\na,b,2026-03-14", &["--customer-column"]),
        ("Who,Date\na,2026-03-14", &["Who", "--customer-column"]),
        ("Customer,Date,Qty,Price\na,2026-03-14,2,3", &["--quantity-column \"Qty\" --price-column \"Price\""]),
        (items, &["line 3", "--order-column id"]),
        ("Customer,Date,Total\r\n\r\na,2026-03-14,1,50\r\n", &["line 3", "more cells"]),
        ("Customer,Date,Note\na,2026-03-14,\"6 inch\nb,2026-03-14,\nc,2026-03-14,\n", &["line 2", "never closed"]),
        ("Customer,Date\n1.23457E+15,2026-03-14", &["lost digits"]),
        ("Customer,Date,Total\n", &["no purchases"]),
        ("", &["empty"]),
    ] {
        assert_fails(read_with_defaults(text), parts);
    }
    assert_fails(read_with_defaults(b"Customer,Date\nJos\xe9,2026-03-14"), &["--encoding"]);
    assert_fails(read_with_defaults(format!("Customer,Date\n{}", "a".repeat(17 << 20))), &["larger than"]);
}

#[test]
fn currencies_are_never_added_together() {
    for text in [
        "Customer,Date,Total,Currency\na,2026-03-14,1,USD\nb,2026-03-14,2,eur\n",
        "Customer,Date,Total\na,2026-03-14,$1\nb,2026-03-14,2 €\n",
    ] {
        assert_fails(read_with_defaults(text), &["line 3", "--currency"]);
        assert_eq!(
            read_and_format(text, "currency = 'EUR'", &FileOptions::default()),
            "b 2026-03-14 2.00"
        );
    }
}

#[test]
fn non_adjacent_order_lines_are_summed() {
    let text = "Invoice,Customer,Date,Total\n1,a,2026-03-15,10\n2,a,2026-03-16,-4\n1,b,2026-03-15,1\n\
                1,a,2026-03-14,-3\n,a,2026-03-17,2\n";
    let options = FileOptions { order_column: Some("invoice".into()), ..FileOptions::default() };
    let expected = "a 2026-03-14 7.00; a 2026-03-16 -4.00; b 2026-03-15 1.00; a 2026-03-17 2.00";
    assert_eq!(read_and_format(text, "", &options), expected);
}

#[test]
fn skipped_rows_are_counted_by_reason() {
    let valid_rows = "a,2026-03-14,1,paid\n".repeat(200);
    let text = format!(
        "customer_id,timestamp,amount,status\n{valid_rows},2026-03-14,1,paid\n,,,\na,soon,1,paid\n\
         a,2026-03-14,x,paid\na,2026-03-14,1,TEST\n"
    );
    let settings = parse_settings("drop.status = 'test'");
    let (_, counts) = read_rows(&text, &settings, &FileOptions::default()).unwrap();
    let reasons = "bad_amount: 1, bad_timestamp: 1, blank: 1, filtered: 1, no_customer: 1";
    assert_eq!(counts.to_string(), format!("read 200 rows, skipped 5 ({reasons})"));
    assert_eq!(counts.first_errors["bad_timestamp"].0, 204);
    let strict = FileOptions { max_bad_percent: 0.0, ..FileOptions::default() };
    let error = read_rows(&text, &settings, &strict).unwrap_err();
    assert!(
        matches!(
            error.kind(),
            FileErrorKind::TooManyInvalidRows { invalid_count: 2, row_count: 202, .. }
        ),
        "{error}"
    );
    assert_eq!((error.line(), error.is_usage_error()), (Some(204), false));
}

#[test]
fn callback_error_stops_reading_and_is_returned() {
    let file = write_temp_file("Customer,Date\na,2026-03-14\nb,2026-03-14\n");
    let mut call_count = 0;
    let result = read_file(file.path(), &InputSettings::default(), &FileOptions::default(), |_| {
        call_count += 1;
        Err(anyhow::anyhow!("output closed"))
    });
    let error = result.unwrap_err();
    assert!(!error.is::<FileError>());
    assert_eq!((error.to_string().as_str(), call_count), ("output closed", 1));
}

#[test]
fn text_is_read_through_reader_wrapper() {
    let mut options = FileOptions::default();
    options.table.wrap_reader = Some(|file, byte_count| Box::new(file.take(byte_count - 1)));
    let output = read_and_format("Customer,Date,Total\na,2026-03-14,123", "", &options);
    assert_eq!(output, "a 2026-03-14 12.00");
}

#[test]
fn preset_applies_to_json_files_but_not_csv() {
    let dump = r#"{"data":{"object":{"object":"charge","customer":"a","created":1773480125,"amount":250}}}"#;
    for text in [dump, "Customer,Date,Total\na,2026-03-14,2.50"] {
        let toml = "preset = 'stripe'\nid_prefix = 's:'";
        assert_eq!(read_and_format(text, toml, &FileOptions::default()), "s:a 2026-03-14 2.50");
    }
}

#[test]
fn undated_erasure_uses_latest_preceding_timestamp() {
    let text = "{\"customer_id\":\"a\",\"timestamp\":\"1970-01-02\"}\n{\"customer_id\":\"a\",\"type\":\"erase\"}";
    assert_eq!(read_with_defaults(text), "a 1970-01-02 unpriced; a erased at 86400000");
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn date_column_is_parsed_correctly_or_reported_as_ambiguous(
        days in prop::collection::vec(7_400..25_000, 1..6),
        format in prop::sample::select(vec!["%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%b %e, %Y", "%Y.%m.%d"]),
    ) {
        let cells: Vec<_> = days.iter().map(|&day| Day(day).date().strftime(format).to_string()).collect();
        let cells: Vec<_> = cells.iter().map(String::as_str).collect();
        let expected: Vec<_> = days.iter().map(|&day| Day(day).to_string()).collect();
        let is_unambiguous = days.iter().any(|&day| Day(day).date().day() > 12);
        let output = read_column("timestamp", &cells, TableOptions::default());
        prop_assert!(output == expected.join(" ") || !is_unambiguous && output.contains("--date-order"), "{}", output);
    }

    #[test]
    fn arbitrary_cells_do_not_panic(cell in r"([0-9]{1,11}|[-+.,:/' ()$€é]|PM|Mar|e){1,12}") {
        for field in ["timestamp", "amount"] {
            prop_assert!(!read_column(field, &[&cell], TableOptions::default()).is_empty());
        }
    }
}
