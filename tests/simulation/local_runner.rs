//! `LocalRunner` and the service publish the same events for the same log and days.

use std::collections::BTreeMap;

use regulars::output::write_event_json;
use regulars::simulate::Sale;
use regulars::stream::Topic;
use regulars_core::customer::{BusinessZone, Days};
use regulars_core::engine::{LocalRunner, OutputRecord};
use regulars_core::model::ModelKind;
use serde_json::{Value, json};

use crate::harness::environment::{PublishedEvent, SimulationConfig, midnight_timestamp};
use crate::harness::scenario::{
    BusinessScenario, build_business, compute_first_live_day, config_with_fixed_model,
    list_step_times,
};

const LIVE_DAYS: i32 = 40;

/// Kafka orders events only within one topic and key.
fn group_events(events: Vec<PublishedEvent>) -> BTreeMap<(String, bool), Vec<Value>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        let is_alert = event.data.get("held_tier").is_some();
        let fields = json!([event.id, event.kind, event.sent_on, event.data]);
        groups.entry((event.customer, is_alert)).or_default().push(fields);
    }
    groups
}

#[test]
fn local_runner_and_service_publish_identical_alerts_and_tier_events() {
    let business = build_business(1_500, LIVE_DAYS);
    let mut refitting_config = SimulationConfig::default();
    refitting_config.settings.model.kind = ModelKind::ParetoNbd;
    for mut config in [config_with_fixed_model(&business), refitting_config] {
        (config.machine_count, config.partition_count) = (2, 3);
        config.settings.tiers.grace = Days(10);
        config.settings.alerts.holdout_share = 0.2;

        let fixed_model = config.fixed_model.as_deref().cloned();
        let mut runner =
            LocalRunner::new(config.settings.clone(), BusinessZone::default(), 2, fixed_model);
        let simulation = business.simulate().unwrap();
        let mut sales: Vec<_> = simulation.sales().collect();
        sales.sort_by_key(Sale::timestamp_ms);
        let mut local_events = Vec::new();
        let live_times =
            (0..LIVE_DAYS).flat_map(|day| list_step_times(compute_first_live_day() + day));
        for now in [midnight_timestamp(compute_first_live_day())].into_iter().chain(live_times) {
            let (due_count, writer) =
                (sales.partition_point(|sale| sale.timestamp_ms() <= now), simulation.writer());
            runner.set_time(now);
            runner.append_events(sales.drain(..due_count).map(|sale| writer.to_event(&sale)));
            runner.run_until_idle(|output| {
                if let OutputRecord::Event(event) = output {
                    let mut json = Vec::new();
                    write_event_json(event, "/regulars/app", now, &mut json);
                    local_events.push(PublishedEvent::from_json(
                        serde_json::from_slice(&json).unwrap(),
                        now,
                    ));
                }
            });
        }
        for kind in ["at_risk", "reactivated", "changed", "demotion_warning", "retained"] {
            assert!(local_events.iter().any(|event| event.kind == kind), "no {kind} event");
        }

        let mut scenario =
            BusinessScenario::start(&business, config, |sale| Some(sale.timestamp_ms()));
        scenario.run_days(LIVE_DAYS);
        let service_events = [Topic::Alerts, Topic::Holdout, Topic::Tiers]
            .map(|topic| scenario.environment.read_events(topic));
        let expected = group_events(service_events.into_iter().flatten().collect());
        let actual = group_events(local_events);
        assert_eq!(actual.len(), expected.len());
        for (key, expected_events) in &expected {
            assert_eq!(actual.get(key), Some(expected_events), "{key:?}");
        }
    }
}
