//! Native and mapped JSON records.

use proptest::prelude::*;
use regulars_core::customer::Money;
use regulars_input::{
    Decoder, FileOptions, InputField, MAX_NESTING_DEPTH, MAX_RECORD_BYTES, MappingError,
    RowIdGenerator,
};
use serde_json::json;

use crate::seeded::seeded_config;
use crate::support::{DecodedTopic, WRITTEN_AT, format_event, parse_settings, read_rows};

#[track_caller]
fn assert_decoded(toml: &str, cases: &[(&str, &str)]) {
    for (fields, expected) in cases {
        assert_eq!(DecodedTopic::new(toml).send(format!("{{{fields}}}")), *expected, "{fields}");
    }
}

fn decode_amount(toml: &str, amount: &str) -> String {
    let record = format!(r#"{{"customer_id":"a","timestamp":"2026-03-14","amount":{amount}}}"#);
    DecodedTopic::new(toml).send(record).replace("a 2026-03-14 ", "")
}

fn decode_timestamp(toml: &str, time: &str) -> String {
    let record = format!(r#"{{"customer_id":"a","timestamp":{time}}}"#);
    DecodedTopic::new(toml).send(record).replace("a ", "").replace(" unpriced", "")
}

#[test]
fn amounts_are_exact() {
    for (amount, expected) in [
        ("21.00", "21.00"),
        ("\"21.5\"", "21.50"),
        ("-3", "-3.00"),
        ("0.1e3", "100.00"),
        ("0.00005", "0.0001"),
        ("-0.00005", "-0.0001"),
        ("0.000049999999999999999999999", "0.00"),
        ("39999999999.9999", "39999999999.9999"),
        ("1e-400", "0.00"),
        ("21.499999999999999999999999999999999999999999", "21.50"),
        ("\"0000000000000000000000000000000000000000021.5\"", "21.50"),
        ("21500000000000000000000000000000e-30", "21.50"),
        ("100000000000000000000000000000000000000000", "amount_out_of_range"),
        ("\"1_000\"", "bad_amount"),
        ("null", "unpriced"),
        ("\"\"", "unpriced"),
        ("40000000000.0001", "amount_out_of_range"),
        ("-1e400", "amount_out_of_range"),
        ("\"NaN\"", "bad_amount"),
        ("\"1,5\"", "bad_amount"),
        ("true", "bad_amount"),
        ("[1]", "bad_amount"),
    ] {
        assert_eq!(decode_amount("", amount), expected, "{amount}");
    }
    for (currency, expected) in [("USD", "12.34"), ("JPY", "1234.00"), ("KWD", "1.2340")] {
        let toml = format!("amount_unit = 'minor'\ncurrency = '{currency}'");
        assert_eq!(decode_amount(&toml, "1234"), expected);
    }
}

#[test]
fn timestamps_resolve_to_business_day() {
    let new_york = "time_zone = 'America/New_York'";
    for (toml, time, expected) in [
        ("", r#""2026-03-14T23:59:59.999999999Z""#, "2026-03-14"),
        ("", r#""2026-03-14T23:30:00-05:00""#, "2026-03-15"),
        ("", r#""2026-03-14T23:30[America/New_York]""#, "2026-03-15"),
        (new_york, r#""2026-03-14""#, "2026-03-14"),
        (new_york, r#""2026-03-14 00:10:00""#, "2026-03-14"),
        // The clocks go forward on 8 March and back on 1 November.
        (new_york, r#""2026-03-08T04:30:00Z""#, "2026-03-07"),
        (new_york, r#""2026-03-09T04:30:00Z""#, "2026-03-09"),
        (new_york, r#""2026-03-08T02:30:00""#, "2026-03-08"),
        (new_york, r#""2026-11-02T04:30:00Z""#, "2026-11-01"),
        // This day had no midnight.
        ("time_zone = 'America/Sao_Paulo'", r#""2018-11-04""#, "2018-11-04"),
        ("", "1773446400", "2026-03-14"),
        ("", "1773446399.9", "2026-03-13"),
        ("", "1773446400000", "2026-03-14"),
        ("", "\"1773446400000000\"", "2026-03-14"),
        ("", "1773446399999999999", "2026-03-13"),
        ("", "20526", "bad_timestamp"),
        ("time_unit = 'days'\ntime_zone = 'America/New_York'", "20526", "2026-03-14"),
        ("time_unit = 'seconds'", "86400", "1970-01-02"),
        ("time_unit = 'seconds'", "1773446400000", "date_out_of_range"),
        (new_york, "1773446400", "2026-03-13"),
        ("local_epoch = true\ntime_zone = 'America/New_York'", "1773446400", "2026-03-14"),
        ("", r#""1969-12-31""#, "date_out_of_range"),
        ("", r#""2149-06-06""#, "2149-06-06"),
        ("", r#""2149-06-07""#, "date_out_of_range"),
        ("", r#""9999-12-31T23:59:59-20:00""#, "date_out_of_range"),
        ("", r#""2026-02-30""#, "bad_timestamp"),
        ("", r#""03/04/2026""#, "bad_timestamp"),
        ("", "null", "no_timestamp"),
    ] {
        assert_eq!(decode_timestamp(toml, time), expected, "{toml} {time}");
    }
}

#[test]
#[rustfmt::skip]
fn ids_types_and_currencies_are_validated() {
    let erased = format!("a erased at {WRITTEN_AT}");
    let merged = format!("a merged into 7 at {WRITTEN_AT}");
    assert_decoded("currency = 'usd'", &[
        (r#""customer_id":9007199254740993,"timestamp":"2026-03-14""#, "9007199254740993 2026-03-14 unpriced"),
        (r#""customer_id":17850.0,"timestamp":"2026-03-14""#, "17850 2026-03-14 unpriced"),
        (r#""customer\u005fid":"Jos\u00e9 \"J\"","timestamp":"2026-03-14""#, "José \"J\" 2026-03-14 unpriced"),
        (r#""customer_id":"1e5","timestamp":"2026-03-14""#, "1e5 2026-03-14 unpriced"),
        (r#""customer_id":9.007199e+15,"timestamp":"2026-03-14""#, "bad_customer_id"),
        (r#""customer_id":{"id":1},"timestamp":"2026-03-14""#, "bad_customer_id"),
        (r#""customer_id":null,"timestamp":"2026-03-14""#, "anonymous"),
        (r#""timestamp":"2026-03-14","amount":5"#, "anonymous"),
        (r#""user":"a","when":"2026-03-14""#, "missing_field"),
        (r#""customer_id":"a","customer_id":"b","timestamp":"2026-03-14""#, "not_json"),
        (r#""customer_id":"a","type":"erase""#, &erased),
        (r#""customer_id":"a","type":"erase","timestamp":"1970-01-02""#, "a erased at 86400000"),
        (r#""customer_id":"a","type":"merge","into":7"#, &merged),
        (r#""customer_id":"a","type":"merge","into":"a""#, "filtered"),
        (r#""customer_id":"a","type":"merge""#, "missing_field"),
        (r#""customer_id":"a","type":"refund","timestamp":"2026-03-14","amount":5"#, "a 2026-03-14 -5.00"),
        (r#""customer_id":"a","type":"refund","timestamp":"2026-03-14","amount":0"#, "filtered"),
        (r#""customer_id":"a","type":"cancel","id":1"#, "a 2026-03-20 cancelled"),
        (r#""customer_id":"a","type":"page_view","timestamp":"2026-03-14""#, "bad_field"),
        (r#""customer_id":"a","timestamp":"2026-03-14","currency":"Usd""#, "a 2026-03-14 unpriced"),
        (r#""customer_id":"a","timestamp":"2026-03-14","currency":"EUR""#, "other_currency"),
    ]);
}

#[test]
fn revision_replaces_purchase_but_refund_does_not() {
    let mut topic = DecodedTopic::new("");
    for (amount, updated_at) in [(30, "2026-03-16"), (20, "2026-03-15"), (-5, "2026-03-17")] {
        topic.send(json!({"customer_id": "a", "timestamp": "2026-03-14", "id": 1,
            "amount": amount, "updated_at": updated_at}));
    }
    assert_eq!(topic.format_ledger("a"), ["2026-03-14 30.00", "2026-03-14 -5.00"]);
}

#[test]
#[rustfmt::skip]
fn mapping_selects_fields_and_filters_records() {
    let toml = r#"
        id_prefix = "web:"
        fields = { customer_id = ["/who/a~1b", "/ids/1"], timestamp = "at", quantity = "n", price = "each" }
        keep = { "/shop" = [1, 2] }
        drop = { test = true }
    "#;
    assert_decoded(toml, &[
        (r#""shop":1,"who":{"a/b":"x"},"at":"2026-03-14","n":3,"each":"0.335""#, "web:x 2026-03-14 1.0050"),
        (r#""shop":"2","ids":[0,"y"],"at":"2026-03-14","test":false,"amount":4"#, "web:y 2026-03-14 4.00"),
        (r#""shop":3,"ids":[0,"y"],"at":"2026-03-14""#, "filtered"),
        (r#""ids":[0,"y"],"at":"2026-03-14""#, "filtered"),
        (r#""shop":1,"test":true"#, "filtered"),
        (r#""shop":1,"ids":[0,"y"],"type":"merge","into":"z","at":"1970-01-01""#, "web:y merged into web:z at 0"),
    ]);
}

#[test]
fn topic_settings_override_shared_mapping_and_preset_replaces_it() {
    let shared = "id_prefix = 'all:'\nfields.customer_id = 'who'\n[topics.orders]\n";
    let record = json!({"who": "a", "customer_id": "b", "timestamp": "2026-03-14"});
    for (overrides, customer) in
        [("", "all:a"), ("id_prefix = 'x:'", "x:a"), ("preset = 'native'", "b")]
    {
        let output = DecodedTopic::new(&format!("{shared}{overrides}")).send(&record);
        assert_eq!(output, format!("{customer} 2026-03-14 unpriced"));
    }
}

#[test]
fn invalid_mappings_are_rejected() {
    for (toml, expected) in [
        ("fields.price = 'each'", MappingError::UnpairedQuantityOrPrice),
        ("root = 'data'", MappingError::InvalidRoot("data".into())),
        (
            "fields.id = 'a + $.b'",
            MappingError::InvalidFieldSelector(InputField::Id, "a + $.b".into()),
        ),
        ("keep.'$.kind' = 'sale'", MappingError::InvalidConditionSelector("$.kind".into())),
    ] {
        assert_eq!(Decoder::new(&parse_settings(toml), "orders").err(), Some(expected));
    }
}

#[test]
#[rustfmt::skip]
fn unpaired_surrogate_escapes_are_accepted() {
    assert_decoded("", &[
        (r#""note":"cut \ud83d","customer_id":"\ud83d\ude00","timestamp":"2026-03-14""#, "😀 2026-03-14 unpriced"),
        (r#""\uDE00":1,"customer_id":"a\ud83d","timestamp":"2026-03-14""#, r"a\ud83d 2026-03-14 unpriced"),
        (r#""note":"\ud83d","customer_id":"a","timestamp":"2026-03-14","#, "not_json"),
    ]);
}

#[test]
fn limits_are_enforced_at_boundary() {
    let send = |id: &str, extra: &str| {
        let record = format!(r#"{{"customer_id":"{id}","timestamp":"2026-03-14","x":{extra}}}"#);
        DecodedTopic::new("").send(record)
    };
    let nested = |levels: usize| "[".repeat(levels - 1) + &"]".repeat(levels - 1);
    assert_eq!(send("a", &nested(MAX_NESTING_DEPTH)), "a 2026-03-14 unpriced");
    assert_eq!(send("a", &nested(MAX_NESTING_DEPTH + 1)), "too_deep");
    let max_length_id = "a".repeat(256);
    assert_eq!(send(&max_length_id, "0"), format!("{max_length_id} 2026-03-14 unpriced"));
    assert_eq!(send(&"a".repeat(257), "0"), "bad_customer_id");
    let huge = vec![b' '; MAX_RECORD_BYTES + 1];
    assert_eq!(DecodedTopic::new("").send_with_headers(Some(&huge), &[]), "too_large");
    assert_eq!(DecodedTopic::new("").send_with_headers(Some(b"{\"a\":\"\xff\"}"), &[]), "not_json");
    assert_eq!(DecodedTopic::new("").send_with_headers(None, &[]), "filtered");
}

#[test]
fn published_rows_round_trip_and_republishing_is_idempotent() {
    let zone = "time_zone = 'America/New_York'";
    let export = "customer_id,timestamp,amount,id,type,location\n\
        \"a\"\"\",2026-03-14,5,,,High St\n\"a\"\"\",2026-03-14,5,,,High St\n\
        \"a\"\"\",2026-03-15T02:00:00Z,,,,\n\"a\"\"\",2026-03-16 23:30,7,o1,,\n\
        \"a\"\"\",2026-03-17,-2,o1,,\n\"a\"\"\",2026-03-17,-2,o1,cancel,\n";
    let mut topic = DecodedTopic::new(zone);
    // The second pass has no time zone configured.
    for toml in [zone, ""] {
        let mut id_generator = RowIdGenerator::default();
        for mut row in read_rows(export, &parse_settings(toml), &FileOptions::default()).unwrap().0
        {
            id_generator.assign_id(&mut row);
            let mut record = Vec::new();
            row.write_json(&mut record);
            let read_back = topic.send_with_headers(Some(&record), &[]);
            assert!(toml.is_empty() || read_back == format_event(&row.event));
        }
    }
    let mut ledger = topic.format_ledger("a\"");
    ledger.sort();
    let expected = ["14 5.00", "14 5.00", "14 unpriced", "16 7.00", "17 cancelled"];
    assert_eq!(ledger, expected.map(|purchase| format!("2026-03-{purchase}")));
}

#[test]
fn generated_id_is_record_hash_and_occurrence() {
    let export = "customer_id,timestamp,amount\na,2026-03-14,5\na,14 Mar 2026,5.00\n";
    let record = br#"{"customer_id":"a","timestamp":"2026-03-14","amount":5.00}"#;
    let mut id_generator = RowIdGenerator::default();
    let rows = read_rows(export, &parse_settings(""), &FileOptions::default()).unwrap().0;
    for (mut row, occurrence) in rows.into_iter().zip(1..) {
        id_generator.assign_id(&mut row);
        let hash = xxhash_rust::xxh3::xxh3_64(record);
        assert_eq!(row.id.unwrap(), format!("{hash:016x}-{occurrence}"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..seeded_config() })]

    #[test]
    fn amounts_round_trip_through_text(ten_thousandths in -Money::MAX_AMOUNT.0..=Money::MAX_AMOUNT.0) {
        let amount = Money(ten_thousandths).to_string();
        prop_assert_eq!(decode_amount("", &amount), amount);
    }

    #[test]
    fn timestamp_fast_path_matches_jiff(
        time in r"(1970|20[0-9]{2})-[01][0-9]-[0-3][0-9][T ][0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{1,4})?Z"
    ) {
        let expected = time.parse::<jiff::Timestamp>().map(|instant| format!("a erased at {}", instant.as_millisecond()));
        let output = DecodedTopic::new("").send(json!({"customer_id": "a", "type": "erase", "timestamp": time}));
        prop_assert_eq!(output, expected.unwrap_or("bad_timestamp".into()));
    }

    #[test]
    fn syntax_validation_matches_serde_json(
        value in r#"(\{|\}|\[|\]|,|:|"k"|"\\n"|"\\u00e9"|"\\ud83d"|"\\x"|"a longer string"|0|1|-|\.|e|true|null| ){1,6}"#
    ) {
        let record = format!(r#"{{"customer_id":"a","timestamp":"2026-03-14","x":{value}}}"#);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&record).is_ok();
        prop_assert_eq!(DecodedTopic::new("").send(record) != "not_json", is_json);
    }
}
