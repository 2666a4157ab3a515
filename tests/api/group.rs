//! Several instances of `run`: each returns results for the whole group, or 503.

use std::collections::BTreeMap;

use regulars_core::customer::{CustomerId, Day};
use serde_json::{Value, json};

use crate::broker::{TestBroker, find_free_port};
use crate::client::{ApiClient, build_customer_path, expect_str};
use crate::demo::publish_records;
use crate::process::{
    ServiceProcess, TestDeployment, regulars_command, run_successfully, wait_until,
};

const TOKEN: &str = "a-token-that-all-instances-share";

fn start_instance(app: &TestDeployment, name: &str) -> (ServiceProcess, ApiClient) {
    let port = find_free_port();
    let mut command = app.build_run_command(name);
    command.args(["--model", "bg-nbd", "--listen", &format!("127.0.0.1:{port}")]);
    let instance = app.spawn_instance(command.env("REGULARS_API_TOKEN", TOKEN));
    (instance, ApiClient::from_port(port).with_header("authorization", &format!("Bearer {TOKEN}")))
}

#[test]
fn instances_return_file_scores_or_503() {
    let broker = TestBroker::start();
    let app = TestDeployment::new(&broker);
    let file = app.path_to("sales.csv");
    std::fs::write(
        &file,
        run_successfully(regulars_command().args(["simulate", "--customers", "400"])),
    )
    .unwrap();
    let run_score =
        |flags: &[&str]| run_successfully(regulars_command().arg("score").arg(&file).args(flags));
    let expected: BTreeMap<String, Value> = run_score(&["--model", "bg-nbd", "--format", "jsonl"])
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .map(|score| (expect_str(&score["customer_id"]).into(), score))
        .collect();
    let mut lapsed: Vec<_> =
        expected.values().filter(|score| score["status"] != "active").cloned().collect();
    lapsed.sort_by(|a, b| {
        b["value_at_risk"].as_f64().partial_cmp(&a["value_at_risk"].as_f64()).unwrap()
    });

    app.publish_file(&file, 4);
    run_successfully(app.build_run_command("first").args([
        "--model",
        "bg-nbd",
        "--until-caught-up",
    ]));
    // An alert from before either instance started.
    let mut data = lapsed[0].clone();
    data.as_object_mut().unwrap().extend([
        ("days_since_visit".into(), json!(60)),
        ("usual_gap_days".into(), json!(20.5)),
        ("held_tier".into(), json!("gold")),
    ]);
    let time = "2026-01-01T00:00:00Z";
    let alert = json!({"id": "1", "type": "regulars.customer.at_risk", "time": time, "data": data});
    publish_records(&app.connection(), &format!("{}.alerts", app.app_id), [&alert]);

    let ((_first, first_client), (second, second_client)) =
        (start_instance(&app, "first"), start_instance(&app, "second"));
    for client in [&first_client, &second_client] {
        wait_until("both own partitions", || {
            (client.get_json("/api/v1/summary")["instances"] == 2).then_some(())
        });
        assert_eq!(client.get_json("/api/v1/summary")["customers"], expected.len());
        assert_eq!(client.get_json_array("/api/v1/at-risk?limit=25"), lapsed[..25]);
        assert_eq!(client.get_json_array("/api/v1/alerts"), std::slice::from_ref(&alert));
        assert_eq!(client.get_json("/api/v1/model")["model_version"], lapsed[0]["model_version"]);
        for (id, score) in expected.iter().take(20) {
            let profile = client.get_json(&build_customer_path(id));
            assert_eq!(&profile["score"], score);
            assert_eq!(score["visits"], profile["visits"].as_array().unwrap().len());
        }
    }

    let export = first_client.get("/api/v1/at-risk.csv?limit=25").body;
    let rows = run_score(&["--model", "bg-nbd"]);
    assert_eq!((export.lines().count(), export.lines().next()), (26, rows.lines().next()));
    assert!(export.lines().all(|line| rows.lines().any(|row| row == line)));

    // A timeline point equals the output of `score --as-of` for that day with the current model.
    let model = app.path_to("model.json");
    std::fs::write(&model, first_client.get_json("/api/v1/model")["model"].to_string()).unwrap();
    let id = expect_str(&lapsed[0]["customer_id"]);
    let timeline =
        first_client.get_json(&build_customer_path(id))["timeline"].as_array().unwrap().clone();
    assert_eq!(timeline.last().unwrap()["p_dormant"], lapsed[0]["p_dormant"]);
    let day = (expect_str(&lapsed[0]["last_visit"]).parse::<Day>().unwrap() - 3).to_string();
    let past_scores =
        run_score(&["--model-file", model.to_str().unwrap(), "--as-of", &day, "--format", "jsonl"]);
    let past_score = past_scores.lines().find(|line| line.contains(&format!("\"{id}\""))).unwrap();
    let point = timeline.iter().find(|point| point["day"] == day).unwrap();
    assert_eq!(point["p_dormant"], serde_json::from_str::<Value>(past_score).unwrap()["p_dormant"]);

    drop(second);
    assert_eq!(first_client.try_get("/api/v1/at-risk").unwrap().status, 503);
    let mut statuses = [0, 1, 2, 3].map(|partition| {
        let is_in_partition =
            |id: &&String| CustomerId::new(*id).unwrap().compute_partition(4) == partition;
        first_client
            .try_get(&build_customer_path(expected.keys().find(is_in_partition).unwrap()))
            .unwrap()
            .status
    });
    // Until the session times out, two of the four partitions belong to the killed instance.
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 503, 503]);
    assert_eq!(first_client.get_json_array("/api/v1/at-risk?limit=25"), lapsed[..25]);
    assert_eq!(first_client.get_json_array("/api/v1/alerts"), [alert]);
    assert_eq!(first_client.get_json("/api/v1/summary")["instances"], 1);
}
