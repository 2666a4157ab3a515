//! The stream's decoder, on native and mapped records.

use std::hint::black_box;

use anyhow::ensure;
use regulars_core::customer::{Day, PurchaseVersion};
use regulars_input::Decoder;

use crate::cpu::measure_cpu_seconds;

const RECORD_COUNT: usize = 10_000;
const PASS_COUNT: usize = 10;
const ROUND_COUNT: usize = 15;

/// A name, `[input]`, and a record in which `WHO`, `DAY`, `SUM` and `KEY` vary.
const SOURCES: &[(&str, &str, &str)] = &[
    (
        "native",
        "",
        r#"{"customer_id":"c-WHO","timestamp":"DAYT10:22:05Z","amount":SUM.50,"id":"order-KEY"}"#,
    ),
    (
        "the same values, renamed and nested",
        "fields = { customer_id = '/buyer/id', timestamp = '/at', amount = '/total', id = '/number' }",
        r#"{"buyer":{"id":"c-WHO"},"at":"DAYT10:22:05Z","total":SUM.50,"number":"order-KEY"}"#,
    ),
    (
        "Segment, with one product",
        "preset = 'segment'",
        r#"{"type":"track","event":"Order Completed","userId":"c-WHO","messageId":"022bb90c-bbac-11e4-8dfc-KEY","timestamp":"DAYT10:22:05.000Z","context":{"library":{"name":"analytics.js","version":"2.11.1"}},"properties":{"order_id":"order-KEY","total":SUM.50,"currency":"USD","products":[{"product_id":"507f1f77bcf86cd7","name":"Wash and cut","price":19,"quantity":1}]}}"#,
    ),
    (
        "native, padded to that size",
        "",
        r#"{"kind":"track","event":"Order Completed","customer_id":"c-WHO","messageId":"022bb90c-bbac-11e4-8dfc-KEY","timestamp":"DAYT10:22:05.000Z","context":{"library":{"name":"analytics.js","version":"2.11.1"}},"id":"order-KEY","amount":SUM.50,"currency":"USD","properties":{"products":[{"product_id":"507f1f77bcf86cd7","name":"Wash and cut","price":19,"quantity":1}]}}"#,
    ),
];

pub fn benchmark_decoder() -> anyhow::Result<()> {
    let mut cases = Vec::new();
    for (_, settings, template) in SOURCES {
        let decoder = Decoder::new(&toml::from_str(settings)?, "")?;
        let records: Vec<_> =
            (0..RECORD_COUNT).map(|number| render_record(template, number)).collect();
        cases.push((decoder, records, f64::INFINITY));
    }
    // Rounds alternate between the sources, and the minimum time of each is reported.
    let mut events = Vec::with_capacity(RECORD_COUNT);
    for _ in 0..ROUND_COUNT {
        for (decoder, records, min_seconds) in &mut cases {
            let (seconds, outcome) = measure_cpu_seconds(|| {
                (0..PASS_COUNT).try_for_each(|_| {
                    events.clear();
                    for record in records.iter() {
                        let payload = Some(black_box(record.as_bytes()));
                        decoder.decode(
                            payload,
                            &Vec::new,
                            PurchaseVersion::default(),
                            &mut events,
                        )?;
                    }
                    ensure!(black_box(&events).len() == RECORD_COUNT);
                    Ok(())
                })
            });
            outcome?;
            *min_seconds = min_seconds.min(seconds);
        }
    }
    println!("| record | bytes | ns | against native |\n|---|---|---|---|");
    for ((name, ..), (_, records, seconds)) in SOURCES.iter().zip(&cases) {
        let (bytes, nanos) =
            (records[RECORD_COUNT - 1].len(), seconds * 1e9 / (RECORD_COUNT * PASS_COUNT) as f64);
        println!("| {name} | {bytes} | {nanos:.0} | {:.2} |", seconds / cases[0].2);
    }
    Ok(())
}

fn render_record(template: &str, number: usize) -> String {
    template
        .replace("WHO", &(number * 7_919 % 1_000_003).to_string())
        .replace("DAY", &Day(20_000 + (number / 20) as i32).to_string())
        .replace("SUM", &(number * 31 % 140).to_string())
        .replace("KEY", &number.to_string())
}
