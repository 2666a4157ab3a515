use regulars_core::model::{SoftTier, Tier, TierCutoffs};

#[test]
fn cutoffs_follow_cumulative_value_shares() {
    // The running total is 40, 66, 73, 79.5, 85.5, 91, 96 and 100.
    let values = [40.0, 26.0, 7.0, 6.5, 6.0, 5.5, 5.0, 4.0, 0.0];
    let cutoffs =
        TierCutoffs::from_weighted(values.iter().rev().map(|&value| (value, 1.0)).collect());
    let hard = values.map(|value| cutoffs.assign_tier(value).as_str()).join(" ");
    assert_eq!(hard, "gold gold gold silver silver silver bronze bronze bronze");
    let soft = values.map(|value| cutoffs.assign_soft_tier(value).as_str()).join(" ");
    assert_eq!(
        soft,
        "gold gold gold-silver gold-silver silver silver-bronze silver-bronze bronze bronze"
    );
    for value in values {
        let band = cutoffs.assign_soft_tier(value);
        assert!((band.lower_tier()..=band.upper_tier()).contains(&cutoffs.assign_tier(value)));
    }
}

#[test]
fn weight_is_equivalent_to_repeated_customers() {
    let repeated = [vec![(50.0, 1.0)], vec![(8.0, 1.0); 4], vec![(1.0, 1.0); 18]].concat();
    let weighted = vec![(1.0, 18.0), (50.0, 1.0), (8.0, 4.0)];
    assert_eq!(TierCutoffs::from_weighted(weighted), TierCutoffs::from_weighted(repeated));
}

#[test]
fn zero_value_is_bronze() {
    let cutoffs = TierCutoffs::from_weighted(vec![(0.0, 5.0)]);
    assert_eq!(
        (cutoffs.assign_tier(0.0), cutoffs.assign_soft_tier(0.0)),
        (Tier::Bronze, SoftTier::Bronze)
    );
}
