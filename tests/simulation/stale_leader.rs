//! An instance that restarts and reads from a stale leader loses no purchase and duplicates no
//! event.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regulars::stream::Topic;
use regulars_core::customer::Day;
use serde_json::json;

use crate::faults::HIGH_CHURN_MODEL;
use crate::harness::environment::{
    HOUR_MS, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};

const TODAY: Day = Day(20_000);
/// 20 seconds, which is longer than a cluster takes to fail over.
const STALE_TICKS: usize = 400;

fn publish_purchases(environment: &mut SimulationEnvironment, customers: Range<u32>) {
    for customer in customers {
        let purchase =
            json!({"customer_id": customer, "timestamp": TODAY.to_string(), "amount": 10});
        environment.publish_record(purchase.to_string());
    }
    environment.run_until_idle();
}

#[test]
fn restart_on_stale_end_offsets_keeps_all_purchases() {
    let topics = [Topic::Changelog, Topic::Forward, Topic::Positions, Topic::Input(0)];
    for topic_mask in 1..1 << topics.len() {
        let stale_topics: Vec<_> = (0..topics.len())
            .filter(|bit| topic_mask >> bit & 1 == 1)
            .map(|bit| topics[bit])
            .collect();
        let config = SimulationConfig {
            fixed_model: Some(HIGH_CHURN_MODEL.clone()),
            ..SimulationConfig::default()
        };
        let mut environment =
            SimulationEnvironment::new(config, midnight_timestamp(TODAY) + HOUR_MS);
        publish_purchases(&mut environment, 0..50);
        environment.catch_up().unwrap();
        let end_offsets = {
            let broker = environment.broker.borrow();
            broker
                .capture_end_offsets(&broker.list_partitions(|topic| stale_topics.contains(&topic)))
        };
        publish_purchases(&mut environment, 0..100);

        environment.kill_node(0);
        environment.set_stale_end_offsets(0, end_offsets);
        for _ in 0..STALE_TICKS {
            environment.run_tick().unwrap_or_else(|error| panic!("{stale_topics:?}: {error}"));
        }
        environment.set_stale_end_offsets(0, BTreeMap::new());
        publish_purchases(&mut environment, 0..100);
        environment.catch_up().unwrap_or_else(|error| panic!("{stale_topics:?}: {error}"));

        let total_spend: i64 =
            environment.read_latest_scores().values().map(|score| score.spend.0).sum();
        assert_eq!(
            total_spend,
            250 * 10 * regulars_core::customer::Money::PER_UNIT,
            "{stale_topics:?}"
        );
        let tier_events = environment.read_events(Topic::Tiers);
        let distinct_ids: BTreeSet<_> = tier_events.iter().map(|event| &event.id).collect();
        assert!(tier_events.len() >= 100, "{stale_topics:?}");
        assert_eq!(distinct_ids.len(), tier_events.len(), "{stale_topics:?}");
    }
}
