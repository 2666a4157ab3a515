//! Tests that discounts, rewards and memberships are updated by revisions and merges.

use regulars_core::analysis::lift::{
    LoggedCustomer, LoggedVisit, PurchaseAttributes, VisitLogBuilder,
};
use regulars_core::customer::{
    Action, BusinessZone, Day, Event, Money, Purchase, PurchaseId, PurchaseKind, PurchaseVersion,
};

const START: Day = Day(20_000);

fn make_event(customer: &str, day: i32, action: Action) -> Event {
    let at = i64::from((START + day).0) * 86_400_000;
    Event { customer: customer.parse().unwrap(), timestamp: at, action }
}

/// `revision` is the purchase's id and version.
fn make_purchase(customer: &str, day: i32, amount: f64, revision: Option<(&str, i64)>) -> Event {
    let purchase = Purchase {
        id: revision.map(|(id, _)| PurchaseId::from_purchase_id(id.as_bytes())),
        version: PurchaseVersion {
            offset: revision.map_or(0, |(_, offset)| offset),
            ..PurchaseVersion::default()
        },
        ..Purchase::new(START + day, PurchaseKind::Amount(Money::from_units(amount).unwrap()))
    };
    make_event(customer, day, Action::Purchase { purchase, location_name: None, currency: None })
}

fn make_reward_attributes(discount: f64) -> PurchaseAttributes {
    PurchaseAttributes {
        discount: Money::from_units(discount).unwrap(),
        reward: true,
        product: false,
    }
}

fn make_visit(day: i32, net: f64, discount: f64) -> LoggedVisit {
    LoggedVisit {
        day: START + day,
        net_spend: Some(net),
        discount,
        used_reward: discount > 0.0,
        bought_product: false,
    }
}

fn build_customers(
    rows: Vec<(Event, PurchaseAttributes)>,
    members: &[(&str, i32)],
) -> Vec<LoggedCustomer> {
    let mut builder = VisitLogBuilder::new(BusinessZone::default());
    rows.into_iter().for_each(|(event, attributes)| builder.add_event(event, attributes));
    let members: Vec<_> =
        members.iter().map(|&(id, day)| (id.parse().unwrap(), START + day)).collect();
    builder.finish(&members, START + 100, &Default::default()).unwrap().customers
}

#[test]
fn discount_comes_from_latest_purchase_version_in_any_order() {
    let rows = vec![
        (make_purchase("a", 0, 15.0, Some(("x", 1))), make_reward_attributes(5.0)),
        (make_purchase("a", 0, 20.0, Some(("x", 2))), PurchaseAttributes::default()),
        (make_purchase("a", 9, 17.0, Some(("y", 3))), make_reward_attributes(3.0)),
        (make_purchase("a", 9, 16.0, Some(("y", 4))), make_reward_attributes(-4.0)),
    ];
    for rows in [rows.clone(), rows.into_iter().rev().collect()] {
        let actual = build_customers(rows, &[("a", 0)]);
        assert_eq!(actual[0].visits, [make_visit(0, 20.0, 0.0), make_visit(9, 16.0, 4.0)]);
    }
}

#[test]
fn refund_reduces_previous_visit_and_adds_no_visit() {
    let rows = [(0, 20.0), (3, -8.0), (9, 30.0)];
    let rows = rows.map(|(day, amount)| {
        (make_purchase("a", day, amount, None), PurchaseAttributes::default())
    });
    let actual = build_customers(rows.into(), &[("a", 0)]);
    assert_eq!(actual[0].visits, [make_visit(0, 12.0, 0.0), make_visit(9, 30.0, 0.0)]);
}

#[test]
fn merge_transfers_rewards_and_earliest_join_date() {
    let rows = vec![
        (make_purchase("old", 0, 15.0, None), make_reward_attributes(5.0)),
        (make_purchase("new", 9, 20.0, None), PurchaseAttributes::default()),
        (
            make_event("old", 10, Action::Merge { into: "new".parse().unwrap() }),
            PurchaseAttributes::default(),
        ),
    ];
    let visits = vec![make_visit(0, 15.0, 5.0), make_visit(9, 20.0, 0.0)];
    let actual = build_customers(rows, &[("new", 9), ("old", 2)]);
    assert_eq!(actual, [LoggedCustomer { joined: Some(START + 2), visits }]);
}
