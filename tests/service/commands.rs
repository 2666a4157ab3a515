//! Dead letters, `check`, `export`, `erase` and `alerts`.

use std::assert_matches;
use std::collections::BTreeMap;

use regulars::stream::{StreamError, read_topic};
use serde_json::{Value, json};

use crate::broker::TestBroker;
use crate::failures::{deploy_simulated_salon, list_files_recursively};
use crate::process::{TestDeployment, run_successfully};
use crate::producer::InputProducer;

#[test]
fn invalid_records_are_dead_lettered_unchanged_and_processing_continues() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let purchase_in = |currency| {
        json!({"customer_id": "x", "timestamp": "2026-01-05", "amount": 5, "currency": currency})
            .to_string()
    };
    let invalid_records = [
        b"\xff not json".to_vec(),
        br#"{"customer_id":"x","timestamp":"soon"}"#.into(),
        vec![b'['; 3_000_000],
        purchase_in("EUR").into(),
    ];
    // A single partition guarantees that the USD purchase is read first and sets the currency.
    let producer = InputProducer::new(&deployment, 1);
    producer.send(purchase_in("USD"));
    invalid_records.iter().for_each(|record| producer.send(record));
    producer.flush();

    let report = run_successfully(&mut deployment.build_command("check"));
    assert!(report.contains("3 refused") && report.contains(r#"timestamp "soon""#), "{report}");
    let scores = format!("{}.scores", deployment.app_id);
    assert_matches!(
        read_topic(&broker.connection(), &scores, |_| Ok(())),
        Err(StreamError::Fatal(message)) if message.contains("does not exist"),
        "`check` must not create topics"
    );

    run_successfully(deployment.build_run_command("state").arg("--until-caught-up"));
    assert_eq!(deployment.read_latest_scores()["x"]["spend"], 5.0);
    let mut dead_letters = Vec::new();
    read_topic(&broker.connection(), &format!("{}.dead-letters", deployment.app_id), |record| {
        let headers: BTreeMap<_, _> = record
            .headers
            .iter()
            .map(|(name, value)| (*name, str::from_utf8(value).unwrap()))
            .collect();
        assert_eq!(
            (headers["regulars.topic"], headers["regulars.partition"]),
            (deployment.topic.as_str(), "0")
        );
        assert!(
            headers["regulars.offset"].parse::<i64>().is_ok()
                && !headers["regulars.reason"].is_empty()
        );
        dead_letters.push((headers["regulars.code"].to_owned(), record.value.unwrap().to_vec()));
        Ok::<_, StreamError>(())
    })
    .unwrap();
    let expected_codes =
        ["not_json", "bad_timestamp", "not_json", "other_currency"].map(String::from);
    let (actual_codes, actual_records): (Vec<_>, Vec<_>) = dead_letters.into_iter().unzip();
    assert_eq!(actual_codes, expected_codes);
    assert!(actual_records == invalid_records);
}

#[test]
fn export_filters_scores_and_sorts_by_value_at_risk() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    run_successfully(deployment.build_run_command("state").arg("--until-caught-up"));
    let lines = run_successfully(deployment.build_command("export").args([
        "--status",
        "at_risk,dormant",
        "--tier",
        "bronze",
        "--format",
        "jsonl",
    ]));
    let exported: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut expected: Vec<_> = deployment
        .read_latest_scores()
        .into_values()
        .filter(|score| score["status"] != "active" && score["tier"] == "bronze")
        .collect();
    expected.sort_by(|a, b| {
        b["value_at_risk"].as_f64().partial_cmp(&a["value_at_risk"].as_f64()).unwrap()
    });
    assert!(expected.len() > 50);
    assert_eq!(exported, expected);

    let count_rows = |flags: &[&str]| {
        let mut export = deployment.build_command("export");
        run_successfully(export.env("REGULARS_ALERTS__HOLDOUT_SHARE", "0.5").args(flags))
            .lines()
            .count()
            - 1
    };
    assert!((160..240).contains(&count_rows(&[])) && count_rows(&["--include-holdout"]) == 400);
}

#[test]
fn erase_prints_receipt_and_removes_ids_from_state_directory() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let history = deployment.path_to("history.jsonl");
    let records = [
        json!({"customer_id": "secret-card", "timestamp": "2026-01-05", "amount": 5}),
        json!({"customer_id": "secret-login", "timestamp": "2026-01-06", "amount": 7}),
        json!({"type": "merge", "customer_id": "secret-card", "into": "secret-login", "timestamp": "2026-01-07"}),
    ];
    std::fs::write(&history, records.map(|record| format!("{record}\n")).concat()).unwrap();
    deployment.publish_file(&history, 2);
    run_successfully(deployment.build_run_command("state").arg("--until-caught-up"));
    let is_on_disk = || {
        let mut contents = list_files_recursively(&deployment.path_to("state"))
            .into_iter()
            .filter_map(|file| std::fs::read(file).ok());
        contents.any(|bytes| bytes.array_windows().any(|window| window == b"secret-"))
    };
    assert!(is_on_disk() && deployment.read_latest_scores()["secret-login"]["spend"] == 12.0);

    let mut service = deployment.spawn_instance(&mut deployment.build_run_command("state"));
    let receipt: Value = serde_json::from_str(&run_successfully(
        deployment.build_command("erase").arg("secret-login"),
    ))
    .unwrap();
    assert_eq!(
        (&receipt["status"], &receipt["customer_id"]),
        (&json!("applied"), &json!("secret-login"))
    );
    assert!(!deployment.read_latest_scores().contains_key("secret-login"));
    assert_eq!(run_successfully(deployment.build_command("alerts").arg("pause")), "applied\n");
    service.send_sigterm();
    assert!(service.wait_for_exit().success());

    deployment.publish_file(&history, 2);
    for state in ["state", "rebuilt"] {
        run_successfully(deployment.build_run_command(state).arg("--until-caught-up"));
        assert!(!is_on_disk());
        let scores = deployment.read_latest_scores();
        assert_eq!(scores.len(), 400);
        assert!(scores.keys().all(|id| !id.starts_with("secret")));
    }
}

#[test]
fn insufficient_history_logs_missing_model_and_publishes_no_scores() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let producer = InputProducer::new(&deployment, 1);
    run_successfully(deployment.build_run_command("state").arg("--until-caught-up"));
    producer
        .send(json!({"customer_id": "first", "timestamp": "2026-01-05", "amount": 5}).to_string());
    producer.flush();
    let mut run =
        deployment.spawn_instance(deployment.build_run_command("state").arg("--until-caught-up"));
    assert!(run.wait_for_exit().success() && run.log().contains("there is no model yet"));
    assert_eq!(deployment.read_latest_scores().len(), 0);
}
