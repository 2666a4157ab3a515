//! Compares the API of a single instance with the records on its output topics.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::client::{build_customer_path, collect_keys, expect_str};
use crate::demo::RunningDemo;
use crate::process::wait_until;

fn collect_ids(events: &[Value]) -> BTreeSet<&str> {
    events.iter().map(|event| expect_str(&event["id"])).collect()
}

#[test]
fn model_summary_and_alerts_match_output_topics() {
    let demo = RunningDemo::start_with_fast_model(|demo| {
        demo.env("REGULARS_ALERTS__HOLDOUT_SHARE", "0.4")
    });
    let (client, scores) = (&demo.client, demo.app.read_latest_scores());
    assert_eq!(&client.get_json("/api/v1/model"), demo.read_topic_values("models").last().unwrap());

    let summary = client.get_json("/api/v1/summary");
    assert_eq!(summary["customers"], scores.len());
    let tiers = summary["tiers"].as_array().unwrap();
    assert!(tiers.iter().map(|tier| &tier["tier"]).eq(["gold", "silver", "bronze"]), "{tiers:?}");
    for tier in tiers {
        let tier_scores = || scores.values().filter(|score| score["tier"] == tier["tier"]);
        for status in ["active", "at_risk", "dormant"] {
            assert_eq!(
                tier[status],
                tier_scores().filter(|score| score["status"] == status).count()
            );
        }
        let clv: f64 = tier_scores().map(|score| score["clv"].as_f64().unwrap()).sum();
        assert!((tier["clv"].as_f64().unwrap() / clv - 1.0).abs() < 1e-4);
    }
    let events = summary["events_per_5s"].as_array().unwrap().iter();
    let visits = scores.values().map(|score| score["visits"].as_u64().unwrap());
    assert!(events.map(|count| count.as_u64().unwrap()).sum::<u64>() >= visits.sum());

    let (api_alerts, topic_alerts) =
        (client.get_json_array("/api/v1/alerts"), demo.read_topic_values("alerts"));
    assert!(
        !demo.read_topic_values("holdout").is_empty() && (1..100).contains(&topic_alerts.len())
    );
    assert_eq!(collect_ids(&api_alerts), collect_ids(&topic_alerts));
    assert!(api_alerts.is_sorted_by(|a, b| expect_str(&a["time"]) >= expect_str(&b["time"])));
    assert!(topic_alerts.iter().any(|alert| alert["data"] == api_alerts[0]["data"]));

    for (path, expected_error) in [
        ("at-risk?limit=5001", "limit is 5001, but must be at most 5000"),
        ("alerts?limit=101", "limit is 101, but must be at most 100"),
        ("alerts?limit=-1", "limit: invalid digit"),
        ("at-risk?limt=5", "unknown field `limt`"),
    ] {
        let response = client.get(&format!("/api/v1/{path}"));
        let body: Value = serde_json::from_str(&response.body).unwrap();
        assert_eq!(response.status, 400, "{path}");
        assert!(expect_str(&body["error"]).contains(expected_error), "{path}: {body}");
    }
    assert_eq!(client.get(&build_customer_path(&"x".repeat(257))).status, 400);
}

/// Clients depend on the summary's names, and instances of other releases on the internal ones.
#[test]
fn json_field_names_are_stable() {
    let demo = RunningDemo::start_with_fast_model(|demo| demo);
    let summary = demo.client.get_json("/api/v1/summary");
    let partial = demo.client.get_json("/internal/v1/demo/share?at_risk=1&alerts=1&edition=true");
    for (object, expected_keys) in [
        (
            &summary,
            "app_id breaker_tripped clock customers events_per_5s held_alerts held_demotions \
             instances judged lag last_refit loading model paused silent_inputs silent_locations \
             tiers today value_at_risk",
        ),
        (&summary["model"], "as_of fitted_at horizon_days kind model_version"),
        (&summary["last_refit"], "grade problem"),
        (&summary["last_refit"]["grade"], "baseline_rmse days model_rmse passed"),
        (&partial, "alerts at_risk edition oversight partitions totals"),
    ] {
        assert_eq!(Vec::from_iter(collect_keys(object)).join(" "), expected_keys);
    }
}

#[test]
fn merged_id_resolves_to_target_and_erased_id_is_not_found() {
    let demo = RunningDemo::start_with_fast_model(|demo| demo);
    let client = &demo.client;
    let today = client.get_json("/api/v1/summary")["clock"].clone();
    let get_alerted_ids = || -> BTreeSet<String> {
        let alerts = client.get_json_array("/api/v1/alerts");
        alerts.iter().map(|alert| expect_str(&alert["data"]["customer_id"]).into()).collect()
    };
    let [merged, erased, returning] =
        std::array::from_fn(|n| get_alerted_ids().into_iter().nth(n).unwrap());
    let visits = client.get_json(&build_customer_path(&merged))["visits"].clone();

    let target_id = "a/b ?#%+é";
    demo.publish_records([json!({"type": "merge", "customer_id": merged, "into": target_id})]);
    let profile = wait_until("the merge is applied", || {
        let body = client.get(&build_customer_path(&merged)).body;
        serde_json::from_str::<Value>(&body)
            .ok()
            .filter(|profile| profile["customer_id"] == target_id)
    });
    assert_eq!((&profile["visits"], &profile["merged_ids"]), (&visits, &json!([merged])));
    assert_eq!(client.get_json(&build_customer_path(target_id)), profile);

    let yesterday =
        (expect_str(&today).parse::<regulars_core::customer::Day>().unwrap() - 1).to_string();
    let build_erasure =
        |id: &str| json!({"type": "erase", "customer_id": id, "timestamp": yesterday});
    demo.publish_records([
        build_erasure(&erased),
        build_erasure(&returning),
        json!({"customer_id": returning, "timestamp": today, "amount": 12.5}),
        json!({"type": "erase", "customer_id": target_id}),
    ]);
    wait_until("the erasures are applied", || {
        (client.get(&build_customer_path(target_id)).status == 404).then_some(())
    });
    wait_until("the merged id is erased too", || {
        (!get_alerted_ids().contains(&merged)).then_some(())
    });
    assert_eq!(client.get(&build_customer_path(&erased)).status, 404);
    let new_profile = client.get_json(&build_customer_path(&returning));
    assert_eq!(new_profile["visits"], json!([{"day": today, "amount": 12.5}]));
    let remaining_ids = get_alerted_ids();
    assert!(
        !remaining_ids.is_empty()
            && !remaining_ids.contains(&erased)
            && !remaining_ids.contains(&returning)
    );
}
