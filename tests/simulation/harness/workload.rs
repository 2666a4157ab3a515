//! A small seeded workload with revisions, refunds, duplicates, merges, erasures and invalid
//! records, and the ledgers that it must produce.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use regulars_core::customer::Day;
use serde_json::json;

pub const FIRST_LIVE_DAY: Day = Day(20_000);
pub const LIVE_DAYS: i32 = 24;
const HISTORY_DAYS: i32 = 40;
const CUSTOMER_COUNT: usize = 24;

/// The customers who only make purchases. Of the others, 0 and 1 merge into each other, 2 merges
/// into 3, 3 into 4 and 5 into 6. Customer 7 and either 5 or 6 are erased.
pub const ORDINARY_CUSTOMERS: std::ops::Range<usize> = 8..CUSTOMER_COUNT;

pub fn format_customer_id(customer: usize) -> String {
    format!("person-{customer:02}")
}

pub struct SeededWorkload {
    /// Records, keyed by the day at the end of which they are published.
    pub records: BTreeMap<Day, Vec<String>>,
    pub invalid_record_count: usize,
    /// Each customer's visit days and net spend in cents, computed without the engine.
    pub expected_ledgers: BTreeMap<String, (BTreeSet<Day>, i64)>,
}

impl SeededWorkload {
    pub fn new(seed: u64) -> SeededWorkload {
        let mut rng = Pcg64::seed_from_u64(!seed);
        let mut workload = SeededWorkload {
            records: BTreeMap::new(),
            invalid_record_count: 0,
            expected_ledgers: BTreeMap::new(),
        };
        let (first_day, last_day) =
            (FIRST_LIVE_DAY - HISTORY_DAYS, FIRST_LIVE_DAY + (LIVE_DAYS - 1));
        let format_timestamp = |day: Day, time: &str| format!("{day}T{time}Z");
        let mut add_record = |day: Day, record: serde_json::Value| {
            workload.records.entry(day.min(last_day)).or_default().push(record.to_string());
        };

        let erased_on = FIRST_LIVE_DAY + rng.random_range(6..LIVE_DAYS);
        for (from, into) in [(0, 1), (1, 0), (2, 3), (3, 4), (5, 6)] {
            let day = FIRST_LIVE_DAY + rng.random_range(4..6);
            add_record(
                day,
                json!({"type": "merge", "customer_id": format_customer_id(from), "into": format_customer_id(into), "timestamp": format_timestamp(day, "20:00:00")}),
            );
        }
        for customer in [rng.random_range(5..7), 7] {
            add_record(
                erased_on,
                json!({"type": "erase", "customer_id": format_customer_id(customer), "timestamp": format_timestamp(erased_on, "23:00:00")}),
            );
        }

        for customer in 0..CUSTOMER_COUNT {
            let mean_gap_days = rng.random_range(1..5);
            let churn_day = FIRST_LIVE_DAY + rng.random_range(-12..2 * LIVE_DAYS);
            let return_day = churn_day + rng.random_range(10..40);
            for day in first_day.iter_through(last_day) {
                // The last customer visits every day, so that event time keeps advancing.
                let skips_day = rng.random_range(0..mean_gap_days) != 0
                    || (churn_day..return_day).contains(&day);
                if customer + 1 < CUSTOMER_COUNT && skips_day || customer == 5 && day > erased_on {
                    continue;
                }
                let mut cents = rng.random_range(500..5_000i64) * (1 + customer as i64 % 5);
                let record = |cents: i64| json!({"customer_id": format_customer_id(customer), "timestamp": format_timestamp(day, "12:00:00"), "amount": cents as f64 / 100.0});
                let version = |cents, hour: i32| {
                    let mut order = record(cents);
                    order["id"] = format!("{customer}/{day}").into();
                    order["updated_at"] = format_timestamp(day, &format!("{hour}:00:00")).into();
                    order
                };
                match rng.random_range(0..10) {
                    0 => {
                        // Either version may be written first, and the older one is repeated.
                        let delays = [0, rng.random_range(0..4)];
                        let order_index = rng.random_range(0..2);
                        add_record(day + delays[order_index], version(cents + 700, 13));
                        add_record(day + delays[1 - order_index], version(cents, 14));
                        add_record(day + 5, version(cents + 700, 13));
                    }
                    1 => {
                        add_record(day, record(cents));
                        add_record(day + 1, record(-200));
                        cents -= 200;
                    }
                    2 => {
                        add_record(day, record(cents));
                        add_record(day, record(cents));
                        cents *= 2;
                    }
                    _ => add_record(day, record(cents)),
                }
                if (5..8).contains(&customer) && day <= erased_on {
                    continue;
                }
                let merge_target = [0, 0, 4, 4].get(customer).copied().unwrap_or(customer);
                let ledger =
                    workload.expected_ledgers.entry(format_customer_id(merge_target)).or_default();
                ledger.0.insert(day);
                ledger.1 += cents;
            }
        }
        for day in FIRST_LIVE_DAY.iter_through(last_day).filter(|_| rng.random_range(0..6) == 0) {
            add_record(day, json!({"customer_id": "nobody", "timestamp": "soon"}));
            workload.invalid_record_count += 1;
        }
        workload
    }
}
