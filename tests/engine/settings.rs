//! Validation of the engine's settings.

use regulars_core::engine::EngineSettings;
use serde_json::json;

#[test]
fn validation_error_names_setting_and_value() {
    EngineSettings::default().validate().unwrap();
    for (table, key, value, expected_suffix) in [
        ("alerts", "max_age", json!("4d"), "(36), but is 4d"),
        ("alerts", "source_grace", json!("366d"), "but is 366d"),
        ("alerts", "holdout_share", json!(1.5), "but is 1.5"),
        ("alerts", "breaker_factor", json!(1.0), "but is 1"),
        ("refit", "every", json!("0d"), "but is 0d"),
        ("refit", "sample_size", json!(49_999), "but is 49999"),
        ("closures", "declared", json!([["2026-03-02", "2026-03-01"]]), "2026-03-02 to 2026-03-01"),
    ] {
        let settings: EngineSettings =
            serde_json::from_value(json!({table: {key: value}})).unwrap();
        let message = settings.validate().unwrap_err().to_string();
        assert!(message.starts_with(&format!("{table}.{key} ")), "{message}");
        assert!(message.ends_with(expected_suffix), "{message}");
    }
}
