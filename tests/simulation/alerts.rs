//! The conditions under which lapse alerts are sent or withheld.

use std::collections::BTreeSet;

use regulars::simulate::{Business, Sale};
use regulars::stream::Topic;
use regulars_core::customer::Day;
use regulars_core::engine::OperatorCommand;
use serde_json::json;

use crate::harness::environment::{
    HOUR_MS, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};
use crate::harness::scenario::{
    BusinessScenario, build_business, compute_first_live_day, config_with_fixed_model,
};

fn arrive_on_time(sale: &Sale) -> Option<i64> {
    Some(sale.timestamp_ms())
}

fn build_salon(live_days: i32) -> (Business, SimulationConfig) {
    let business = build_business(3_000, live_days);
    let config = SimulationConfig { machine_count: 2, ..config_with_fixed_model(&business) };
    (business, config)
}

fn format_visit(customer: &str, day: Day) -> String {
    json!({"customer_id": customer, "timestamp": day.to_string(), "amount": 40}).to_string()
}

#[test]
fn lapsing_gold_customer_gets_each_alert_once_with_held_tier() {
    let business = build_business(1_000, 190);
    let mut scenario =
        BusinessScenario::start(&business, config_with_fixed_model(&business), arrive_on_time);
    (0..20).for_each(|visits_ago| {
        scenario
            .environment
            .publish_record(format_visit("ada", compute_first_live_day() - 1 - 14 * visits_ago))
    });
    scenario.run_days(185);
    scenario.environment.publish_record(format_visit("ada", scenario.today - 1));
    scenario.run_days(1);

    let read_customer_events = |topic| {
        scenario
            .environment
            .read_events(topic)
            .into_iter()
            .filter(|event| event.customer == "ada")
            .collect::<Vec<_>>()
    };
    let alerts = read_customer_events(Topic::Alerts);
    assert_eq!(
        alerts.iter().map(|alert| alert.kind.as_str()).collect::<Vec<_>>(),
        ["at_risk", "dormant", "reactivated"]
    );
    for alert in &alerts[..2] {
        assert_eq!(alert.data["held_tier"], "gold");
        assert_eq!(
            alert.data["days_since_visit"],
            alert.data["as_of"].as_str().unwrap().parse::<Day>().unwrap() - alert.last_visit
        );
        let get_number = |field: &str| alert.data[field].as_f64().unwrap();
        assert!(get_number("days_since_visit") > get_number("usual_gap_days"));
        assert!(get_number("value_at_risk") > 100.0);
    }
}

#[test]
fn backfill_into_running_service_raises_no_alert_in_any_order() {
    let (business, config) = build_salon(0);
    let simulation = business.simulate().unwrap();
    let sort_keys: [fn(&Sale) -> i64; 4] = [
        |sale| sale.timestamp_ms(),
        |sale| -sale.timestamp_ms(),
        |sale| sale.customer.into(),
        |sale| (sale.number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1) as i64,
    ];
    for sort_key in sort_keys {
        let mut environment = SimulationEnvironment::new(
            config.clone(),
            midnight_timestamp(compute_first_live_day()) + HOUR_MS,
        );
        environment.run_until_idle();
        let mut sales: Vec<_> = simulation.sales().collect();
        sales.sort_by_key(sort_key);
        // Publish half of the remaining sales at a time, and let rounds complete in between.
        let mut remaining = sales.as_slice();
        for step in 1.. {
            let Some(part) = remaining.split_off(..remaining.len() / 2 + 1) else { break };
            for sale in part {
                let mut record = Vec::new();
                simulation.writer().write_json(sale, &mut record);
                environment.publish_record(record);
            }
            environment
                .set_time(midnight_timestamp(compute_first_live_day()) + HOUR_MS + step * 60_000);
            environment.run_until_idle();
        }
        environment.set_time(midnight_timestamp(compute_first_live_day()) + 2 * HOUR_MS);
        environment.run_until_idle();
        assert_eq!(environment.read_latest_scores().len(), 3_000);
        assert_eq!(environment.read_events(Topic::Alerts).len(), 0);
        let initial_tier_events = environment
            .read_events(Topic::Tiers)
            .into_iter()
            .filter(|event| event.data["from"].is_null());
        assert_eq!(initial_tier_events.count(), 3_000);
    }
}

#[test]
fn month_long_input_outage_raises_no_false_alert() {
    let (business, config) = build_salon(50);
    let outage = compute_first_live_day() + 5..compute_first_live_day() + 35;
    let arrival_time = |sale: &Sale| {
        Some(if outage.contains(&sale.day) {
            midnight_timestamp(outage.end)
        } else {
            sale.timestamp_ms()
        })
    };
    let mut scenario = BusinessScenario::start(&business, config, arrival_time);
    scenario.run_days(30);
    assert_eq!(scenario.environment.health().event_time_day, Some(outage.start - 1));
    scenario.run_days(20);
    assert_eq!(scenario.count_alerts_sent(outage.start + 2, 28), 0);
    assert!(scenario.count_alerts_sent(outage.end, 15) > 50);
    assert_eq!(scenario.find_false_alerts(0).len(), 0);
}

#[test]
fn lagging_input_partition_holds_alerts_until_it_catches_up() {
    let (business, config) = build_salon(60);
    let (from, until) = (compute_first_live_day() + 5, compute_first_live_day() + 45);
    let arrival_time =
        |sale: &Sale| match sale.customer % 2 == 1 && (from..until).contains(&sale.day) {
            true => Some((sale.timestamp_ms() + 30 * 24 * HOUR_MS).min(midnight_timestamp(until))),
            false => Some(sale.timestamp_ms()),
        };
    let mut scenario = BusinessScenario::start(&business, config, arrival_time);
    scenario.run_days(42);
    assert_eq!(scenario.environment.health().delayed_inputs.len(), 1);
    scenario.run_days(18);
    assert_eq!(scenario.environment.health().delayed_inputs.len(), 0);
    assert!(scenario.count_alerts_sent(until, 15) > 50);
    assert_eq!(scenario.find_false_alerts(36).len(), 0);
}

#[test]
fn far_future_timestamp_changes_neither_event_time_nor_alerts() {
    let (business, config) = build_salon(10);
    let alert_ids = |future_day: Option<Day>| {
        let mut scenario = BusinessScenario::start(&business, config.clone(), arrive_on_time);
        scenario.run_days(3);
        future_day
            .into_iter()
            .for_each(|day| scenario.environment.publish_record(format_visit("typo", day)));
        scenario.run_days(7);
        assert_eq!(scenario.environment.health().event_time_day, Some(scenario.today - 1));
        scenario
            .read_lapse_alerts()
            .into_iter()
            .map(|alert| (alert.id, alert.sent_on))
            .collect::<BTreeSet<_>>()
    };
    let baseline = alert_ids(None);
    assert!(baseline.len() > 20);
    assert_eq!(alert_ids(Some(compute_first_live_day() + 3_000)), baseline);
}

#[test]
fn paused_alerts_are_sent_on_resume_only_to_customers_still_lapsed() {
    let (business, config) = build_salon(12);
    let mut scenario = BusinessScenario::start(&business, config, arrive_on_time);
    scenario.run_days(3);
    scenario.environment.send_command(OperatorCommand::Pause);
    let sent_count = scenario.environment.read_events(Topic::Alerts).len();
    scenario.run_days(8);
    assert_eq!(scenario.environment.read_events(Topic::Alerts).len(), sent_count);
    scenario.environment.send_command(OperatorCommand::Resume);
    scenario.environment.run_until_idle();
    assert!(scenario.count_alerts_sent(scenario.today - 1, 1) > 30);
    assert_eq!(scenario.find_false_alerts(0).len(), 0);
}

#[test]
fn breaker_holds_alert_spike_until_released_or_dropped() {
    let (business, config) = build_salon(80);
    for command in [OperatorCommand::Release, OperatorCommand::Drop] {
        let mut scenario = BusinessScenario::start(&business, config.clone(), arrive_on_time);
        // 300 customers who visit on the same days and stop together.
        for (member, visits_ago) in
            (0..300).flat_map(|member| (0..12).map(move |visits_ago| (member, visits_ago)))
        {
            scenario.environment.publish_record(format_visit(
                &format!("club-{member}"),
                compute_first_live_day() - 1 - 14 * visits_ago,
            ));
        }
        let count_club_alerts = |scenario: &BusinessScenario| {
            scenario
                .read_lapse_alerts()
                .iter()
                .filter(|alert| alert.customer.starts_with("club"))
                .count()
        };
        let mut alert_count = 0;
        // Their demotion warnings also trip the breaker, possibly on an earlier day.
        while scenario.environment.sum_aggregates().pending_alert_count < 300 {
            assert!(scenario.today < business.last_day());
            if scenario.environment.health().breaker_tripped {
                scenario.environment.send_command(OperatorCommand::Release);
                scenario.environment.run_until_idle();
            }
            alert_count = scenario.read_lapse_alerts().len();
            scenario.run_days(1);
        }
        assert!(scenario.environment.health().breaker_tripped && alert_count > 0);
        scenario.run_days(1);
        assert_eq!(count_club_alerts(&scenario), 0);
        scenario.environment.send_command(command);
        scenario.run_days(1);
        assert!(!scenario.environment.health().breaker_tripped);
        assert_eq!(
            count_club_alerts(&scenario),
            if command == OperatorCommand::Release { 300 } else { 0 }
        );
    }
}

#[test]
fn holdout_customers_never_appear_on_alerts_topic() {
    let (business, mut config) = build_salon(40);
    config.settings.alerts.holdout_share = 0.3;
    let mut scenario = BusinessScenario::start(&business, config, arrive_on_time);
    scenario.run_days(40);
    let [treated, held_out] = [Topic::Alerts, Topic::Holdout].map(|topic| {
        scenario
            .environment
            .read_events(topic)
            .into_iter()
            .map(|alert| alert.customer)
            .collect::<BTreeSet<_>>()
    });
    assert!(treated.is_disjoint(&held_out));
    let share = held_out.len() as f64 / (treated.len() + held_out.len()) as f64;
    assert!((0.22..0.38).contains(&share), "{share}");
}
