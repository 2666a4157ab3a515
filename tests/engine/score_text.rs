//! The text of a score in JSON and CSV.

use std::collections::HashMap;

use jiff::ToSpan;
use proptest::prelude::*;
use regulars::output::{SCORE_COLUMNS, write_score_csv, write_score_json};
use regulars_core::customer::{Day, Money};
use regulars_core::engine::Score;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::seeded::seeded_config;

pub fn build_example_score() -> Score {
    serde_json::from_str(
        r#"{"customer_id": "a", "as_of": "2026-03-14", "horizon_days": 365,
        "model_version": "0123456789ab", "visits": 1, "first_visit": "2026-03-14",
        "last_visit": "2026-03-14", "spend": 1, "segment": "new", "status": "active",
        "p_dormant": 0, "p_visit": 0, "expected_visits": 0, "expected_spend_per_visit": 0,
        "clv": 0, "tier": "gold", "soft_tier": "gold", "value_at_risk": 0, "visits_low": 0,
        "visits_high": 0, "clv_low": 0, "clv_high": 0, "next_visit": null}"#,
    )
    .unwrap()
}

/// Returns each column's CSV cell, after checking it against the JSON writer and `Serialize`.
fn format_columns(score: &Score) -> HashMap<&'static str, String> {
    let (mut json, mut csv) = (Vec::new(), Vec::new());
    write_score_json(score, &mut json);
    write_score_csv(score, &mut csv);
    assert_eq!(
        serde_json::from_slice::<Value>(&json).unwrap(),
        serde_json::to_value(score).unwrap()
    );
    let json: HashMap<&str, &RawValue> = serde_json::from_slice(&json).unwrap();
    let cells: Vec<_> = str::from_utf8(&csv).unwrap().split(',').collect();
    assert_eq!((json.len(), cells.len()), (SCORE_COLUMNS.len(), SCORE_COLUMNS.len()));
    let check_cell = |(&column, cell): (&&'static str, &str)| {
        assert_eq!(json[column].get().trim_matches('"').replace("null", ""), cell);
        (column, cell.to_owned())
    };
    SCORE_COLUMNS.iter().zip(cells).map(check_cell).collect()
}

fn format_decimal(scaled: i64, decimals: usize) -> String {
    let digits = format!("{:01$}", scaled.abs(), decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    let sign = if scaled < 0 { "-" } else { "" };
    format!("{sign}{whole}.{:0<2}", fraction.trim_end_matches('0'))
}

/// Generates integers of every length, often with runs of zeros or nines.
fn arbitrary_number() -> impl Strategy<Value = i64> {
    (0..100_000_000_i64, 0..9_u32, 0..7_u32, 0..2_i64).prop_map(|(digits, shift, zeros, offset)| {
        (digits / 10_i64.pow(shift) * 10_i64.pow(zeros) - offset).max(0)
    })
}

#[test]
fn non_finite_values_are_null_in_json_and_empty_in_csv() {
    for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        let score = Score { clv: value, p_dormant: value, ..build_example_score() };
        let columns = format_columns(&score);
        assert_eq!([&columns["clv"], &columns["p_dormant"], &columns["p_visit"]], ["", "", "0.00"]);

        let mut json = Vec::new();
        write_score_json(&score, &mut json);
        assert!(str::from_utf8(&json).unwrap().contains(r#""clv":null,"#));
        let decoded: Score = serde_json::from_slice(&json).unwrap();
        assert!(decoded.clv.is_nan() && decoded.p_dormant.is_nan());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5_000, ..seeded_config() })]

    #[test]
    fn numbers_and_dates_match_standard_formatting(
        [count, spend, value, rate] in prop::array::uniform4(arbitrary_number()),
        sign in prop::sample::select(vec![1, -1]),
        day in 0..=65_535,
    ) {
        let columns = format_columns(&Score {
            visits: count as u32,
            spend: Money(sign * spend),
            clv: value as f64 / 1e4,
            expected_visits: rate as f64 / 1e6,
            first_visit: Day(day),
            ..build_example_score()
        });
        prop_assert_eq!(&columns["visits"], &(count as u32).to_string());
        prop_assert_eq!(&columns["spend"], &format_decimal(sign * spend, 4));
        prop_assert_eq!(&columns["clv"], &format_decimal(value, 4));
        prop_assert_eq!(&columns["expected_visits"], &format_decimal(rate, 6));
        let date = jiff::civil::date(1970, 1, 1) + day.days();
        prop_assert_eq!(&columns["first_visit"], &date.to_string());
    }
}
