//! Erasure, merging and pooled accounts.

use regulars::stream::Topic;
use regulars_core::customer::{Day, Ledger};
use serde_json::json;

use crate::faults::HIGH_CHURN_MODEL;
use crate::harness::environment::{
    HOUR_MS, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};

const TODAY: Day = Day(20_000);

fn create_environment() -> SimulationEnvironment {
    let config = SimulationConfig {
        machine_count: 2,
        partition_count: 4,
        fixed_model: Some(HIGH_CHURN_MODEL.clone()),
        ..SimulationConfig::default()
    };
    let mut environment =
        SimulationEnvironment::new(config, midnight_timestamp(TODAY) + 20 * HOUR_MS);
    (0..5).for_each(|days_ago| {
        publish_purchase(&mut environment, "other-customer", TODAY - days_ago, "09:00")
    });
    environment
}

fn publish_purchase(environment: &mut SimulationEnvironment, customer: &str, day: Day, time: &str) {
    environment.publish_record(
        json!({"customer_id": customer, "timestamp": format!("{day}T{time}:00Z"), "amount": 10})
            .to_string(),
    );
}

fn publish_merge(environment: &mut SimulationEnvironment, from: &str, into: &str) {
    environment.publish_record(json!({"type": "merge", "customer_id": from, "into": into, "timestamp": (TODAY - 1).to_string()}).to_string());
}

fn read_visit_counts(environment: &mut SimulationEnvironment) -> Vec<(String, u32)> {
    environment.catch_up().unwrap();
    environment
        .read_latest_scores()
        .into_iter()
        .map(|(id, score)| (id, score.visits))
        .filter(|(id, _)| id != "other-customer")
        .collect()
}

#[test]
fn erasure_removes_all_aliases_and_ignores_replayed_events() {
    for erased in ["secret-card", "secret-login"] {
        let mut environment = create_environment();
        let publish_history = |environment: &mut SimulationEnvironment| {
            publish_purchase(environment, "secret-card", TODAY - 3, "10:00");
            publish_purchase(environment, "secret-login", TODAY - 2, "10:00");
            publish_merge(environment, "secret-card", "secret-login");
        };
        let contains_secret =
            |bytes: &Vec<u8>| bytes.array_windows().any(|window| window == b"secret");
        publish_history(&mut environment);
        assert_eq!(read_visit_counts(&mut environment), [("secret-login".into(), 2)]);
        assert!(environment.read_disk_values().iter().any(contains_secret));

        environment.publish_record(json!({"type": "erase", "customer_id": erased, "timestamp": format!("{TODAY}T12:00:00Z")}).to_string());
        assert_eq!(read_visit_counts(&mut environment), []);
        // Run until unowned local copies have been deleted and the forward topic has been trimmed.
        (0..15_000).for_each(|_| environment.run_tick().unwrap());
        assert!(!environment.read_disk_values().iter().any(contains_secret));
        for topic in
            [Topic::Changelog, Topic::Scores, Topic::Forward, Topic::Positions, Topic::Models]
        {
            let mut broker = environment.broker.borrow_mut();
            broker
                .list_partitions(|candidate| candidate == topic && candidate != Topic::Forward)
                .into_iter()
                .for_each(|topic_partition| broker.compact_log(topic_partition));
            assert!(
                !broker
                    .read_committed(topic)
                    .iter()
                    .flat_map(|record| record.key.iter().chain(&record.value))
                    .any(contains_secret),
                "{topic:?}"
            );
        }

        environment.discard_disks_and_consumed_input();
        publish_history(&mut environment);
        assert_eq!(read_visit_counts(&mut environment), []);
        publish_purchase(&mut environment, "secret-card", TODAY, "13:00");
        assert_eq!(read_visit_counts(&mut environment), [("secret-card".into(), 1)]);
    }
}

#[test]
fn merge_cycle_resolves_to_smallest_id_and_is_idempotent() {
    let mut environment = create_environment();
    let cycle = ["c", "a", "d", "b"];
    for round in 0..2 {
        for (index, id) in cycle.iter().enumerate() {
            publish_purchase(&mut environment, id, TODAY - (4 * round + index as i32), "10:00");
            publish_merge(&mut environment, id, cycle[(index + 1) % 4]);
        }
        assert_eq!(read_visit_counts(&mut environment), [("a".into(), 4 + 4 * round as u32)]);
    }
}

#[test]
fn account_over_purchase_limit_is_permanently_pooled() {
    let mut environment = create_environment();
    (0..Ledger::MAX_PURCHASE_COUNT).for_each(|sale| {
        publish_purchase(&mut environment, "walk-in", TODAY - sale as i32 % 5, "10:00")
    });
    assert_eq!(read_visit_counts(&mut environment), [("walk-in".into(), 5)]);
    for _ in 0..2 {
        publish_purchase(&mut environment, "walk-in", TODAY, "10:00");
        assert_eq!(read_visit_counts(&mut environment), []);
        environment.discard_disks_and_consumed_input();
    }
}
