//! Decoding arbitrary bytes never panics under any preset, and agrees with serde_json on syntax.
#![no_main]

use std::cell::RefCell;

use libfuzzer_sys::fuzz_target;
use regulars_core::customer::{Action, Day, Money, PurchaseKind, PurchaseVersion};
use regulars_input::{DecodeOutcome, Decoder, InputSettings, RecordError};
use serde::de::IgnoredAny;
use serde_json::json;

fn build_decoders() -> Vec<Decoder> {
    let settings = [
        json!({}),
        json!({"preset": "segment", "time_zone": "America/Sao_Paulo", "id_prefix": "web:"}),
        json!({"preset": "shopify", "currency": "USD"}),
        json!({"preset": "square"}),
        json!({"preset": "stripe"}),
        json!({"preset": "debezium", "binary_decimal_scale": 2, "time_unit": "days"}),
        json!({"preset": "cloudevents"}),
        json!({
            "time_zone": "Pacific/Apia",
            "local_epoch": true,
            "fields": {"quantity": "/lines/0/n", "price": "amount"},
        }),
    ];
    let decoder = |settings| {
        Decoder::new(&serde_json::from_value::<InputSettings>(settings).unwrap(), "topic").unwrap()
    };
    settings.into_iter().map(decoder).collect()
}

thread_local!(static DECODERS: RefCell<Vec<Decoder>> = RefCell::new(build_decoders()));

fuzz_target!(|record: &[u8]| {
    DECODERS.with_borrow_mut(|decoders| {
        decoders.iter_mut().for_each(|decoder| check_record(decoder, record))
    });
});

fn check_record(decoder: &mut Decoder, record: &[u8]) {
    let version = PurchaseVersion { written_at: 1_700_000_000_000, ..PurchaseVersion::default() };
    let mut events = Vec::new();
    let value = &record[..record.len().min(20)];
    let headers = || ["ce_id", "ce_source", "ce_time", "ce_type"].map(|name| (name, value)).into();
    let outcome = decoder.decode(Some(record), &headers, version, &mut events);
    assert_eq!(events.len(), usize::from(outcome == Ok(DecodeOutcome::Decoded)));

    if let Some(Action::Purchase { purchase, .. }) = events.first().map(|event| &event.action) {
        assert!((Day::MIN..=Day::MAX).contains(&purchase.day));
        if let PurchaseKind::Amount(amount) = purchase.kind {
            assert!(amount.0.abs() <= Money::MAX_AMOUNT.0);
        }
    }
    if let Ok(text @ [b'{', ..]) = str::from_utf8(record).map(str::as_bytes) {
        let is_json = serde_json::from_slice::<IgnoredAny>(text).is_ok();
        match outcome {
            Err(
                RecordError::TooDeep | RecordError::NotJson { problem: "a key is repeated", .. },
            ) => {}
            Err(RecordError::NotJson { .. }) => assert!(!is_json),
            _ => assert!(is_json),
        }
    }
}
