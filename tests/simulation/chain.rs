//! Alert and tier quality for a simulated chain with delayed uploads and closures, measured against
//! the customers' true hidden states.

use std::collections::{BTreeMap, BTreeSet};

use regulars::simulate::{Business, HiddenState, Sale};
use regulars::stream::Topic;
use regulars_core::customer::{Day, Days};

use crate::harness::environment::{HOUR_MS, SimulationConfig, midnight_timestamp};
use crate::harness::scenario::{
    BusinessScenario, build_business, compute_first_live_day, config_with_fixed_model,
};

fn build_chain(customer_count: u32, live_days: i32) -> Business {
    Business { shops: 200, ..build_business(customer_count, live_days) }
}

#[test]
fn customers_with_delayed_location_uploads_get_no_alert() {
    let business = build_chain(40_000, 24);
    let outage = compute_first_live_day() + 8..compute_first_live_day() + 15;
    // Twenty locations upload nightly. Five more have an outage, because one would affect too few
    // customers for a meaningful test.
    let arrival_time = |sale: &Sale| {
        Some(match sale.shop {
            0..20 => midnight_timestamp(sale.day + 1) + 3 * HOUR_MS,
            20..25 if outage.contains(&sale.day) => midnight_timestamp(outage.end) + 3 * HOUR_MS,
            _ => sale.timestamp_ms(),
        })
    };
    let mut scenario =
        BusinessScenario::start(&business, config_with_fixed_model(&business), arrival_time);
    scenario.run_days(14);
    let delayed_locations = scenario.environment.health().delayed_locations;
    assert!(
        (20..25).all(|shop| delayed_locations.contains(&format!("shop-{shop}"))),
        "{delayed_locations:?}"
    );
    assert!(
        delayed_locations.len() < 60,
        "{} locations are reported as delayed",
        delayed_locations.len()
    );
    scenario.run_days(10);

    let upload_delays: BTreeMap<_, _> = scenario
        .simulation
        .sales()
        .filter(|sale| sale.day >= compute_first_live_day())
        .fold(BTreeMap::new(), |mut delays, sale| {
            delays
                .entry(format!("c-{}", sale.customer))
                .or_insert_with(Vec::new)
                .push(sale.timestamp_ms()..arrival_time(&sale).unwrap());
            delays
        });
    let alerts = scenario.read_lapse_alerts();
    let false_alerts: Vec<_> = alerts
        .iter()
        .filter(|alert| {
            upload_delays
                .get(&alert.customer)
                .into_iter()
                .flatten()
                .any(|delay| delay.contains(&alert.sent_at))
        })
        .collect();
    println!(
        "{} alerts, {} to a customer whose visit had not been uploaded",
        alerts.len(),
        false_alerts.len()
    );
    assert!(alerts.len() > 1_000 && false_alerts.is_empty(), "{false_alerts:#?}");
}

#[test]
fn closed_days_do_not_raise_alert_count() {
    let closure_start = compute_first_live_day() + 6;
    let config = config_with_fixed_model(&build_chain(10_000, 0));
    let count_alerts_after_closure = |closed_days: i32| {
        let closures = Vec::from_iter(
            (closed_days > 0).then(|| closure_start..=closure_start + (closed_days - 1)),
        );
        let business =
            Business { closures, arrival_days: Some(420), ..build_chain(10_000, 20 + closed_days) };
        let mut scenario =
            BusinessScenario::start(&business, config.clone(), |sale| Some(sale.timestamp_ms()));
        scenario.run_days(20 + closed_days);
        assert!(!scenario.environment.health().breaker_tripped);
        scenario.count_alerts_sent(closure_start + closed_days, 14) as f64
    };
    let baseline_count = count_alerts_after_closure(0);
    for closed_days in [14, 28] {
        let ratio = count_alerts_after_closure(closed_days) / baseline_count;
        println!("after {closed_days} closed days: {ratio:.3} of {baseline_count} alerts");
        assert!((0.8..=1.2).contains(&ratio));
    }
}

/// Returns the precision of `dormant` alerts, and that of a fixed days-since-visit rule that sends
/// at most as many.
fn measure_precision(scenario: &BusinessScenario) -> (f64, f64) {
    let is_dormant = |customer: &str, day| {
        scenario.simulation.state_on(customer[2..].parse().unwrap(), day) == HiddenState::Dormant
    };
    let true_positive_share = |alerts: &[(&str, Day)]| {
        alerts.iter().filter(|(customer, day)| is_dormant(customer, *day)).count() as f64
            / alerts.len() as f64
    };
    let sent = scenario.read_lapse_alerts();
    let model_alerts: Vec<_> = sent
        .iter()
        .filter(|alert| alert.kind == "dormant")
        .map(|alert| (alert.customer.as_str(), alert.sent_on.min(scenario.today - 1)))
        .collect();
    let fixed_rule_alerts = |days: i32| -> Vec<(&str, Day)> {
        let lapses = scenario.visits.iter().flat_map(|(customer, visits)| {
            let has_no_visit_after =
                move |&&visit: &&Day| visits.range(visit + 1..=visit + days).next().is_none();
            visits
                .iter()
                .filter(has_no_visit_after)
                .map(move |&visit| (customer.as_str(), visit + days))
        });
        lapses.filter(|(_, day)| (compute_first_live_day()..scenario.today).contains(day)).collect()
    };
    let days = (7..400).find(|&days| fixed_rule_alerts(days).len() <= model_alerts.len()).unwrap();
    let (model_precision, rule_precision) =
        (true_positive_share(&model_alerts), true_positive_share(&fixed_rule_alerts(days)));
    println!(
        "{} dormant alerts, {model_precision:.3} true; a {days}-day rule, {rule_precision:.3}",
        model_alerts.len()
    );
    (model_precision, rule_precision)
}

/// The share of customers whose held tier changed and changed back within 30 days.
fn measure_reversal_share(scenario: &BusinessScenario) -> f64 {
    let events = scenario.environment.read_events(Topic::Tiers);
    let mut last_change = BTreeMap::new();
    let mut reversed = BTreeSet::new();
    for event in events.iter().filter(|event| event.kind == "changed") {
        let change = (event.sent_on, event.data["reason"].as_str().unwrap());
        if let Some((day, reason)) = last_change.insert(&event.customer, change)
            && ![change.1, "initial"].contains(&reason)
            && change.0 - day <= 30
        {
            reversed.insert(&event.customer);
        }
    }
    println!("{} of {} customers reversed within 30 days", reversed.len(), last_change.len());
    reversed.len() as f64 / last_change.len() as f64
}

/// Checks that each demotion follows its warning by the grace period, and that most promotions
/// happen on the day of a visit.
fn check_tier_timing(scenario: &BusinessScenario) {
    let events = scenario.environment.read_events(Topic::Tiers);
    let (mut previous_events, mut demotions, mut promotions) = (BTreeMap::new(), 0, Vec::new());
    for event in &events {
        match (event.data["reason"].as_str(), previous_events.insert(&event.customer, event)) {
            (Some("demotion"), Some(warning)) => {
                assert!(
                    warning.kind == "demotion_warning" && event.sent_on - warning.sent_on >= 90
                );
                demotions += 1;
            }
            (Some("promotion"), _) => promotions.push(event.sent_on == event.last_visit),
            _ => {}
        }
    }
    let same_day_promotions = promotions.iter().filter(|&&is_same_day| is_same_day).count();
    assert!(
        demotions > 100 && same_day_promotions * 2 > promotions.len(),
        "{demotions} {same_day_promotions}"
    );
}

fn check_one_year(business: &Business, config: SimulationConfig) {
    let mut scenario = BusinessScenario::start(business, config, |sale| Some(sale.timestamp_ms()));
    scenario.run_days(365);
    assert!(!scenario.environment.health().breaker_tripped);
    check_tier_timing(&scenario);
    let ((model_precision, rule_precision), reversal_share) =
        (measure_precision(&scenario), measure_reversal_share(&scenario));
    assert!(model_precision >= 0.8 && model_precision > rule_precision && reversal_share < 0.01);
}

#[test]
fn dormant_alerts_are_precise_and_tiers_stable_with_fixed_model() {
    let business = Business { shops: 10, ..build_chain(3_000, 365) };
    check_one_year(&business, config_with_fixed_model(&business));
}

#[test]
fn dormant_alerts_are_precise_and_tiers_stable_with_periodic_refits() {
    let mut config = SimulationConfig::default();
    config.settings.refit.every = Days(14);
    check_one_year(&Business { shops: 10, ..build_chain(3_000, 365) }, config);
}
