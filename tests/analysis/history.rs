use proptest::prelude::*;
use regulars_core::analysis::history::{HistoricValue, HistorySettings, Period};
use regulars_core::customer::{Day, Days, History, Money, Visit};
use serde_json::{Value, json};

use crate::fixture::{LogFixture, assert_near, collect_column};

/// Naidu and Putchala, Table 1.
fn create_table_1_log() -> LogFixture {
    LogFixture::from_rows([
        ("James", "2016-09-07", 190),
        ("James", "2016-10-10", 100),
        ("Mary", "2017-01-01", 50),
        ("Mary", "2017-01-02", 75),
        ("Mary", "2017-02-20", 150),
    ])
}

#[test]
fn arpu_matches_paper_table_2() {
    let arpu = &create_table_1_log().run_for_json("history --as-of 2017-03-01")["arpu"];
    let [mary, james] = [&arpu["customers"][0], &arpu["customers"][1]];
    assert_eq!((&james["customer_id"], &james["months"]), (&json!("James"), &json!(6)));
    assert_near(&james["per_month"], 48.33, 0.005);
    assert_near(&mary["per_month"], 137.5, 0.0);
    assert_near(&arpu["per_month"], 92.9, 0.05);
    assert_near(&arpu["per_year"], 1115.0, 1e-9);
    assert_near(&arpu["pooled_per_month"], 565.0 / 8.0, 0.0);
}

#[test]
fn cohorts_and_residual_value_match_paper_tables_3_and_4() {
    let table_3: [&[u32]; 5] = [
        &[10000, 8559, 6899, 3264, 2504],
        &[10000, 6334, 5179, 3264],
        &[10000, 7339, 4367],
        &[10000, 6334],
        &[10000],
    ];
    let log = LogFixture::from_rows((2012..).zip(table_3).flat_map(|(cohort, counts)| {
        (cohort..).zip(counts).flat_map(move |(year, &active)| {
            (0..active).map(move |n| (format!("{cohort}-{n}"), format!("{year}-01-01"), 200))
        })
    }));
    let history = log.run_for_json("history --as-of 2016-12-31 --horizon 156w");

    let table_4: [&[f64]; 5] =
        [&[0.86, 0.81, 0.47, 0.77], &[0.63, 0.82, 0.63], &[0.73, 0.60], &[0.63], &[]];
    let rounded = |ratio: f64| (ratio * 100.0).round() / 100.0;
    for (index, (counts, ratios)) in table_3.iter().zip(table_4).enumerate() {
        let cohort = &history["cohorts"][index];
        assert_eq!(cohort["active"], json!(counts));
        let actual = cohort["retention"].as_array().unwrap().iter().filter_map(Value::as_f64);
        assert_eq!(actual.map(rounded).collect::<Vec<_>>(), ratios);
    }
    let periods = &history["periods"];
    assert_eq!(collect_column(periods, "active"), [10000.0, 18559.0, 23233.0, 25782.0, 26469.0]);
    let overall: Vec<f64> = collect_column(periods, "retention").into_iter().map(rounded).collect();
    assert_eq!(overall, [0.86, 0.71, 0.68, 0.64]);

    // The geometric series in closed form, over three years.
    let discounted_retention: f64 = 16469.0 / 25782.0 / 1.1;
    let residual_per_customer = 200.0 * discounted_retention * (1.0 - discounted_retention.powi(3))
        / (1.0 - discounted_retention);
    assert_near(&history["contractual"]["clv"], 200.0 + residual_per_customer, 1e-9);
    assert_near(&history["contractual"]["residual_value"], 26469.0 * residual_per_customer, 1e-4);
}

#[test]
fn incomplete_period_has_no_retention_and_refunds_are_not_visits() {
    let log = LogFixture::from_rows([
        ("a", "2025-01-10", 30),
        ("b", "2025-01-31", 10),
        ("a", "2025-02-01", 50),
        ("b", "2025-02-02", -10),
        ("a", "2025-03-05", 20),
    ]);
    let history =
        log.run_for_json("history --as-of 2025-03-30 --margin 0.5 --discount-rate 0 --horizon 61d");
    assert_eq!(history["cohorts"][0]["active"], json!([2, 1, 1]));
    assert_eq!(history["cohorts"][0]["retention"], json!([null, 0.5, null]));
    assert_eq!(collect_column(&history["periods"], "revenue"), [40.0, 40.0, 20.0]);
    assert_near(&history["contractual"]["clv"], 20.0 + 10.0 + 5.0, 1e-9);
    let with_cash_flow = log
        .run_for_json("history --as-of 2025-03-30 --cash-flow 8 --discount-rate 0 --horizon 30d");
    assert_near(&with_cash_flow["contractual"]["residual_value"], 4.0, 1e-9);
}

#[test]
fn reports_insufficient_data_and_invalid_flags() {
    let one_day = LogFixture::from_rows([("a", "2025-01-10", 0)]);
    assert!(one_day.run_for_stdout("history").contains("need two complete months"));
    one_day.assert_fails("history --as-of 2024-01-01", 1, "no visits up to 2024-01-01");
    one_day.assert_fails("history --discount-rate 10", 2, "discount_rate");
    one_day.assert_fails("history --cash-flow NaN", 2, "--cash-flow is NaN");
}

#[test]
fn escapes_customer_ids() {
    let log = LogFixture::from_rows([("<script>\u{1b}[2J", "2025-01-10", 5)]);
    let page = log.run_for_html("history");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(!log.run_for_stdout("history").contains('\u{1b}'));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded::seeded_config() })]

    #[test]
    fn cohorts_hold_every_customer_and_all_revenue_once(
        customers in prop::collection::vec(prop::collection::btree_set(0..900, 1..9), 1..20),
        period in prop::sample::select(vec![Period::Month, Period::Quarter, Period::Year]),
    ) {
        let visit = |&day: &i32| Visit { day: Day(day), spend: Money::from_units(3.0) };
        let histories: Vec<_> = (0..).zip(&customers).map(|(id, days)| {
            let visits = days.iter().map(visit).collect();
            (format!("{id}").parse().unwrap(), History { visits, refunds: Vec::new() })
        }).collect();
        let settings = HistorySettings {
            period: Some(period),
            horizon: Days(365),
            discount_rate: 0.1,
            margin: None,
            cash_flow: None,
        };
        let value = HistoricValue::from_histories(&histories, Day(900), &settings).unwrap();
        let customer_count: usize = value.cohorts.iter().map(|cohort| cohort.active[0]).sum();
        prop_assert_eq!(customer_count, customers.len());
        let revenue: f64 = value.periods.iter().map(|totals| totals.revenue).sum();
        prop_assert_eq!(revenue, 3.0 * customers.iter().flatten().count() as f64);
        let last_complete = value.periods.iter().rfind(|totals| totals.complete);
        let has_retention = last_complete.is_some_and(|totals| totals.retention.is_some());
        let is_non_negative = value.contractual.map(|value| value.residual_value >= 0.0);
        prop_assert_eq!(is_non_negative, has_retention.then_some(true));
    }
}
