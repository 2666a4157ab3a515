//! Tests of the simulator.

use std::collections::HashMap;

use regulars::simulate::{Business, CustomerType, HiddenState, Programme, Sale};
use regulars_core::customer::Day;

fn simulate_sales(business: &Business) -> Vec<Sale> {
    business.simulate().unwrap().sales().collect()
}

/// One kind of customer, which never returns from dormancy. All customers arrive in the first week.
fn make_single_kind_business(dormancy_rate: f64) -> Business {
    let kind = CustomerType {
        gap_days: 20.0,
        dormancy_rate,
        return_rate: 0.0,
        ..CustomerType::salon_types().remove(1)
    };
    Business { customer_types: vec![kind], arrival_days: Some(7), ..Business::default() }
}

#[test]
fn log_is_deterministic_ordered_and_has_one_sale_per_customer_day() {
    let business = Business { customers: 500, ..Business::default() };
    let log = simulate_sales(&business);
    assert_eq!(log, simulate_sales(&business));
    assert_ne!(log, simulate_sales(&Business { seed: 2, ..business.clone() }));
    assert!(log.is_sorted_by_key(Sale::timestamp_ms));
    assert!(log[0].day >= business.start && log[log.len() - 1].day <= business.last_day());
    let mut last_visits = HashMap::new();
    for sale in &log {
        assert!(last_visits.insert(sale.customer, sale.day) < Some(sale.day));
    }
    assert_eq!(last_visits.len(), 500);
}

#[test]
fn visits_follow_dormancy_rate_and_weekday_weights() {
    let business = make_single_kind_business(0.25);
    let log = simulate_sales(&business);
    assert!((log.len() as f64 / 5_000.0 - 4.0).abs() < 0.15, "{} sales", log.len());
    for (weekday, weight) in business.weekday_weights.iter().enumerate() {
        let count = log.iter().filter(|sale| sale.day.weekday() == weekday).count();
        assert!((count as f64 / log.len() as f64 - weight / 7.0).abs() < 0.01);
    }
}

#[test]
fn closure_delays_later_sales_by_its_length() {
    let open = Business { customers: 300, ..make_single_kind_business(0.05) };
    let first = open.start + 100;
    let closed =
        Business { closures: vec![first..=first + 27], days: open.days + 28, ..open.clone() };
    let delayed = |sale: Sale| (sale.customer, sale.day + if sale.day < first { 0 } else { 28 });
    let expected: Vec<(u32, Day)> = simulate_sales(&open).into_iter().map(delayed).collect();
    let actual: Vec<_> =
        simulate_sales(&closed).iter().map(|sale| (sale.customer, sale.day)).collect();
    assert!(expected.iter().any(|&(_, day)| day > first), "no sale follows the closure");
    assert_eq!(actual, expected);
}

#[test]
fn hidden_state_matches_later_visits() {
    let business =
        Business { customers: 500, arrival_days: Some(200), ..make_single_kind_business(0.2) };
    let (simulation, log) = (business.simulate().unwrap(), simulate_sales(&business));
    let day = business.start + 100;
    for customer in 0..business.customers {
        let days: Vec<Day> = log.iter().filter(|s| s.customer == customer).map(|s| s.day).collect();
        let expected = match (days[0] > day, days[days.len() - 1] >= day) {
            (true, _) => HiddenState::NotAcquired,
            (_, true) => HiddenState::Active,
            (_, false) => HiddenState::Dormant,
        };
        assert_eq!(simulation.state_on(customer, day), expected);
    }
}

#[test]
fn programme_affects_only_members_after_joining() {
    let without = Business { customers: 1_000, ..Business::default() };
    let programme =
        Programme { join_probability: 0.05, ..Programme::from_launch_day(without.start + 400) };
    let with = Business { programme: Some(programme.clone()), ..without.clone() };
    let joined: HashMap<u32, Day> =
        with.simulate().unwrap().members().map(|member| (member.customer, member.joined)).collect();
    assert!(joined.values().any(|&day| day == programme.launch));
    assert!(joined.values().any(|&day| day > programme.launch));
    let unaffected_sales = |business| -> Vec<Sale> {
        let is_unaffected =
            |sale: &Sale| joined.get(&sale.customer).is_none_or(|&day| sale.day < day);
        simulate_sales(business)
            .into_iter()
            .filter(is_unaffected)
            .map(|sale| Sale { number: 0, ..sale })
            .collect()
    };
    let expected = unaffected_sales(&without);
    assert!(!expected.is_empty());
    assert_eq!(unaffected_sales(&with), expected);
    assert!(simulate_sales(&with).iter().any(Sale::is_reward));
}

#[test]
fn true_lift_matches_geometric_series() {
    // A dormancy rate of d leaves (1 - d) / d further visits: 1 at 0.5, and 3 at 0.25.
    let lift = |attrition_cut, frequency_gain| {
        let business = make_single_kind_business(0.5);
        let defaults = Programme::from_launch_day(business.start + 100);
        let programme = Some(Programme { attrition_cut, frequency_gain, ..defaults });
        Business { programme, ..business }.simulate().unwrap().true_lift(36_500, 0.0).unwrap()
    };
    assert!((lift(0.5, 0.0) - 2.0).abs() < 0.05);
    assert_eq!(lift(0.0, 0.0), 0.0);
}

#[test]
fn rows_use_native_field_names() {
    let business = Business { shops: 3, purchase_ids: true, ..Business::default() };
    let simulation = business.simulate().unwrap();
    let mut writer = simulation.writer();
    let sale = Sale {
        customer: 7,
        day: "2024-03-05".parse().unwrap(),
        second: 9 * 3600 + 62,
        shop: 2,
        amount: regulars_core::customer::Money(215_000),
        ..simulation.sales().next().unwrap()
    };
    let (mut csv, mut json) = (Vec::new(), Vec::new());
    writer.write_csv(&sale, &mut csv);
    writer.write_json(&sale, &mut json);
    assert_eq!(writer.csv_header(), "customer_id,timestamp,amount,id,location");
    assert_eq!(csv, b"c-7,2024-03-05T09:01:02Z,21.50,order-1,shop-2");
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&json).unwrap(),
        serde_json::json!({"customer_id": "c-7", "timestamp": "2024-03-05T09:01:02Z",
            "amount": 21.5, "id": "order-1", "location": "shop-2"})
    );
}
