//! A ledger is equivalent to a list of purchases under every row layout.

use std::collections::BTreeMap;

use proptest::prelude::*;
use regulars_core::customer::{
    Day, Ledger, Location, Money, Purchase, PurchaseId, PurchaseKind, PurchaseVersion,
};

use crate::seeded::seeded_config;

fn arbitrary_kind() -> impl Strategy<Value = PurchaseKind> {
    let amount = |amount| PurchaseKind::Amount(Money(amount));
    let boundary = 1_i64 << 31;
    prop_oneof![
        8 => (-1_000_000..1_000_000_i64).prop_map(amount),
        1 => (boundary - 3..boundary + 3).prop_map(amount),
        1 => (-boundary - 3..-boundary + 3).prop_map(amount),
        1 => (-boundary << 17..boundary << 17).prop_map(amount),
        1 => Just(PurchaseKind::Unpriced),
        1 => Just(PurchaseKind::Cancelled),
    ]
}

prop_compose! {
    fn arbitrary_purchase()(
        day in prop_oneof![20_000..20_005, 0..=65_535],
        kind in arbitrary_kind(),
        id in prop::option::weighted(0.4, 0..5_u8),
        updated_at in prop_oneof![4 => Just(0), 1 => 0..1_i64 << 48],
        written_at in prop_oneof![0..2_i64, 0..1_i64 << 48],
        offset in prop_oneof![0..2_i64, 0..1_i64 << 32],
        location in prop::option::weighted(0.1, "[a-c]"),
    ) -> Purchase {
        Purchase {
            day: Day(day),
            kind,
            id: id.map(|id| PurchaseId::from_purchase_id(&[id])),
            version: id
                .map(|_| PurchaseVersion { updated_at, written_at, offset })
                .unwrap_or_default(),
            location: location.map(|name| Location::from_name(&name)),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, ..seeded_config() })]

    #[test]
    fn ledger_keeps_latest_version_of_each_purchase_in_day_order(
        purchases in prop::collection::vec(arbitrary_purchase(), 0..16),
    ) {
        let mut ledger = Ledger::default();
        for &purchase in &purchases {
            ledger.record_purchase(purchase);
            ledger = postcard::from_bytes(&postcard::to_vec(&ledger).unwrap()).unwrap();
        }

        let (mut revised, mut expected): (Vec<_>, Vec<_>) =
            purchases.into_iter().partition(|purchase| purchase.id.is_some());
        revised.sort_by_key(|&purchase| (purchase.version, purchase));
        let latest: BTreeMap<_, _> =
            revised.iter().map(|&purchase| (purchase.id, purchase)).collect();
        expected.extend(latest.into_values());
        expected.sort();

        let mut stored: Vec<_> = ledger.purchases().collect();
        prop_assert!(stored.is_sorted_by_key(|purchase| purchase.day));
        stored.sort();
        prop_assert_eq!(stored, expected);
    }
}
