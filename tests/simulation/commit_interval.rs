//! The timing of commits. The simulated commit interval is two ticks.

use regulars::stream::Topic;
use regulars_core::customer::Day;
use serde_json::json;

use crate::faults::HIGH_CHURN_MODEL;
use crate::harness::environment::{
    HOUR_MS, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};

const TODAY: Day = Day(20_000);

#[test]
fn idle_node_commits_immediately_and_then_once_per_interval() {
    let fixed_model = Some(HIGH_CHURN_MODEL.clone());
    let config = SimulationConfig {
        partition_count: 1,
        input_partition_counts: vec![1],
        fixed_model,
        ..SimulationConfig::default()
    };
    let mut environment = SimulationEnvironment::new(config, midnight_timestamp(TODAY) + HOUR_MS);
    let visit = |customer| json!({"customer_id": customer, "timestamp": TODAY.to_string()});
    (100..150).for_each(|customer| environment.publish_record(visit(customer).to_string()));
    environment.catch_up().unwrap();

    let count_scores = |environment: &SimulationEnvironment| {
        environment.broker.borrow().read_committed(Topic::Scores).len()
    };
    let initial_count = count_scores(&environment);
    let score_counts = [0, 1, 2, 3, 4].map(|customer| {
        environment.publish_record(visit(customer).to_string());
        environment.run_tick().unwrap();
        count_scores(&environment) - initial_count
    });
    assert_eq!(score_counts, [1, 1, 3, 3, 5]);
}
