//! Validates real records against the files in `schemas/`.

use std::collections::{BTreeMap, BTreeSet};

use regulars::output::SCORE_COLUMNS;
use regulars::stream::{Application, StreamError, Topic, read_topic};
use regulars_core::engine::OutputEvent;
use serde_json::{Value, json};

use crate::client::{collect_keys, expect_str};
use crate::demo::RunningDemo;
use crate::process::wait_until;

const SCHEMA_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas");

fn read_schema(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{SCHEMA_DIRECTORY}/{name}")).unwrap()).unwrap()
}

/// Compiles the schema that the AsyncAPI document gives for `part` of the message on `channel`.
fn compile_validator(channel: &str, part: &str) -> impl Fn(&Value) -> Result<(), String> + use<> {
    let api = read_schema("asyncapi.json");
    let message =
        api["channels"][channel]["messages"].as_object().unwrap().values().next().unwrap();
    let file = &api.pointer(&expect_str(&message["$ref"])[1..]).unwrap()[part]["$ref"];
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let index = compiler
        .compile(&format!("{SCHEMA_DIRECTORY}/{}", expect_str(file)), &mut schemas)
        .unwrap();
    move |record| schemas.validate(record, index).map_err(|error| format!("{error:#}: {record}"))
}

#[test]
fn records_match_schemas_and_schemas_cover_all_fields() {
    // A low threshold and a short grace period produce every event type within 24 days.
    let demo = RunningDemo::start_with(|demo| {
        demo.args(["--days", "24", "--model", "bg-nbd"]).envs([
            ("REGULARS_ALERTS__HOLDOUT_SHARE", "0.2"),
            ("REGULARS_ALERTS__BREAKER_FLOOR", "1000"),
            ("REGULARS_MODEL__AT_RISK", "0.2"),
            ("REGULARS_TIERS__GRACE", "10d"),
        ])
    });
    let read_field_names =
        |file: &str, pointer: &str| collect_keys(read_schema(file).pointer(pointer).unwrap());
    let score = read_field_names("score.json", "/properties");
    assert!(score.iter().eq(SCORE_COLUMNS.iter().collect::<BTreeSet<_>>()));
    let mut types = BTreeSet::new();
    for (topic, file) in
        [("alerts", "alert.json"), ("holdout", "alert.json"), ("tiers", "tier.json")]
    {
        let (validate, events) =
            (compile_validator(topic, "payload"), demo.read_topic_values(topic));
        let described = &score | &read_field_names(file, "/properties/data/properties");
        let envelope = read_field_names("event.json", "/properties");
        for event in &events {
            validate(event).unwrap();
            assert!(
                collect_keys(event) == envelope
                    && collect_keys(&event["data"]).is_subset(&described),
                "{event}"
            );
            types.insert(expect_str(&event["type"]).to_owned());
        }
        let mut invalid_event = events[0].clone();
        invalid_event["data"]["p_dormant"] = json!(1.5);
        let error = validate(&invalid_event).unwrap_err();
        assert!(error.contains("/data/p_dormant"), "{error}");
    }
    assert!(types.iter().eq(BTreeSet::from(OutputEvent::TYPES)), "{types:?}");
    for (topic, file) in [("scores", "score.json"), ("models", "model.json")] {
        let (validate, records) =
            (compile_validator(topic, "payload"), demo.read_topic_values(topic));
        records.iter().try_for_each(validate).unwrap();
        assert_eq!(collect_keys(&records[0]), read_field_names(file, "/properties"));
    }

    let valid_records = [
        json!({"customer_id": 7, "timestamp": 1_750_000_000, "amount": "3.50", "id": 1}),
        json!({"customer_id": 7, "type": "cancel", "id": 1}),
        json!({"customer_id": 7, "type": "merge", "into": "8"}),
        json!({"customer_id": 8, "type": "erase"}),
        json!({"customer_id": null, "timestamp": "2025-01-01"}),
    ];
    let invalid_records = [
        json!({"customer_id": "a"}),
        json!({"customer_id": "a", "type": "merge"}),
        json!({"customer_id": "a", "timestamp": "2025-01-01", "type": "gift"}),
        json!(["last"]),
    ];
    demo.publish_records(valid_records.iter().chain(&invalid_records));
    let dead_letters = wait_until("the invalid records are dead-lettered", || {
        Some(read_records_with_headers(&demo, "demo.dead-letters"))
            .filter(|records| records.iter().any(|record| record.0 == invalid_records[3]))
    });
    assert!(
        dead_letters.iter().map(|dead_letter| &dead_letter.0).eq(&invalid_records),
        "{dead_letters:?}"
    );
    let validate = compile_validator("dead-letters", "headers");
    dead_letters.iter().try_for_each(|(_, headers)| validate(headers)).unwrap();
    let validate = compile_validator("input", "payload");
    let input_records = read_records_with_headers(&demo, "visits");
    assert!(input_records.len() > valid_records.len() + invalid_records.len());
    for (record, _) in input_records {
        assert_eq!(validate(&record).is_err(), invalid_records.contains(&record), "{record}");
    }
}

/// Each record's value and headers.
fn read_records_with_headers(demo: &RunningDemo, topic: &str) -> Vec<(Value, Value)> {
    let mut records = Vec::new();
    read_topic(&demo.app.connection(), topic, |record| {
        let headers =
            record.headers.iter().map(|(name, value)| (name, str::from_utf8(value).unwrap()));
        let value = serde_json::from_slice(record.value.unwrap()).unwrap();
        records.push((value, json!(headers.collect::<BTreeMap<_, _>>())));
        Ok::<_, StreamError>(())
    })
    .unwrap();
    records
}

#[test]
fn asyncapi_document_lists_all_topics_with_retention() {
    let (api, app) = (read_schema("asyncapi.json"), Application::new("shop", &[]).unwrap());
    assert_eq!(api["info"]["version"], env!("CARGO_PKG_VERSION"));
    let channels = api["channels"].as_object().unwrap();
    assert_eq!(channels.len(), Topic::MANAGED.len() + 1);
    for topic in Topic::MANAGED {
        let matches_topic = |channel: &&Value| {
            expect_str(&channel["address"]).replace("{app}", "shop") == app.topic_name(topic)
        };
        let channel = channels.values().find(matches_topic).unwrap();
        let documented = &channel["bindings"]["kafka"]["topicConfiguration"];
        let settings = BTreeMap::from_iter(topic.config_entries());
        assert_eq!(documented["cleanup.policy"], json!([settings["cleanup.policy"]]));
        assert_eq!(
            documented["retention.ms"].as_i64(),
            settings.get("retention.ms").map(|ms| ms.parse().unwrap())
        );
    }
}
