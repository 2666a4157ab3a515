//! Consumers drop duplicates by id, so different events must never share one.

use std::collections::HashSet;

use regulars_core::customer::Day;
use regulars_core::engine::{
    Alert, AlertKind, OutputEvent, Score, TierEvent, TierEventKind, TierReason,
};
use regulars_core::model::Tier;

use crate::score_text::build_example_score;

fn build_events(customer_id: &str, last_visit: Day, visits: u32) -> [OutputEvent; 3] {
    let customer_id = serde_json::from_value(customer_id.into()).unwrap();
    let score = Score { customer_id, last_visit, visits, ..build_example_score() };
    let build_alert = |kind| {
        OutputEvent::Alert(Alert {
            kind,
            holdout: false,
            score: score.clone(),
            days_since_visit: 30,
            usual_gap_days: 7.0,
            held_tier: Tier::Gold,
        })
    };
    let tier_event = OutputEvent::Tier(TierEvent {
        kind: TierEventKind::Changed(TierReason::Initial),
        sequence: 0,
        from: None,
        to: Tier::Gold,
        score: score.clone(),
    });
    [build_alert(AlertKind::AtRisk), build_alert(AlertKind::Dormant), tier_event]
}

/// Sequential customer ids differ in the same few bits as days and event types do.
#[test]
fn event_ids_are_distinct_for_sequential_customer_ids_of_any_length() {
    for length in [3, 4, 6, 8, 9, 12, 16, 17, 18, 24, 36, 130, 250] {
        let mut event_ids = HashSet::new();
        for customer in 0..100 {
            // The digits that vary come last in some ids and first in others.
            for customer_id in [format!("{customer:c>length$}"), format!("{customer:d<length$}")] {
                for day in 20_480..20_496 {
                    for event in build_events(&customer_id, Day(day), 1) {
                        assert!(event_ids.insert(event.id()), "duplicate id: {event:?}");
                    }
                }
            }
        }
    }
}

/// The values are XXH3-128 from Python's `xxhash`, with the seed that release 0.1.0 uses.
#[test]
fn event_ids_are_stable() {
    let compute_ids =
        |customer_id| build_events(customer_id, Day(20_526), 4).map(|event| event.id());
    assert_eq!(
        compute_ids("cus_NffrFeUfNV2Hib"),
        [
            0xa8ea640279f72f1c35e7dfe79627e521,
            0x7963650c7db3c689f8eade4df6c1e76d,
            0xb811068888807510ae93c2caf19f8acd
        ]
    );
    assert_eq!(
        compute_ids("c-1042"),
        [
            0xeeeb86d2777b83cd13f5f3bcb27b7c69,
            0xe8efd20d2c9da6cb67ba595aaae88393,
            0x478fce44282d1c49f51d880039e9c1b3
        ]
    );
}
