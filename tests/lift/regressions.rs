//! The regressions against statsmodels 0.15.
//!
//! The expected values come from the log of `regulars simulate --customers 3000 --start 2024-01-01
//! --launch 2024-10-01 --arrivals 26w --join-chance 0.03 --hidden-selection --automatic-share 0.33
//! --sign-up-chance 0`, with a price rise of 1 on 2024-11-01. The cohort, weights and matches were made
//! again in pandas and SciPy, and fitted by `WLS` and the binomial `GLM` on full-rank dummies with
//! `cov_type="cluster"`; customer effects were taken out by demeaning.

use regulars::simulate::Business;
use regulars_core::analysis::lift::{
    CohortRule, DescriptiveAnalysis, IntervalEstimate, LiftSettings,
};

use crate::salons;

/// Each row has the observation count, then the coefficient and standard error of the effect and of
/// membership. The outcomes are net spend, gross spend, days between visits and hiatus, each with
/// segment effects, customer effects (except for the hiatus) and matching.
type ExpectedRegressions = [(usize, [f64; 2], Option<[f64; 2]>); 11];

const PAPER_COHORT: ExpectedRegressions = [
    (7488, [-0.197894, 0.399698], Some([0.286797, 0.363494])),
    (7488, [-0.051694, 0.247350], None),
    (4129, [-0.546504, 0.526841], Some([0.510055, 0.451241])),
    (7488, [-0.008748, 0.402437], Some([0.286797, 0.363494])),
    (7488, [0.120885, 0.246990], None),
    (4129, [-0.342710, 0.528039], Some([0.510055, 0.451241])),
    (5839, [-6.679597, 1.735437], Some([1.026988, 1.380768])),
    (5839, [-3.973178, 1.798363], None),
    (3290, [-6.202139, 2.796985], Some([1.348117, 2.130521])),
    (6354, [-0.506875, 0.168626], Some([-0.044684, 0.102517])),
    (3488, [-0.523006, 0.207476], Some([0.032241, 0.120613])),
];
const BALANCED_COHORT: ExpectedRegressions = [
    (31014, [-0.297316, 0.200196], Some([0.145494, 0.247750])),
    (31014, [-0.078545, 0.117392], None),
    (17818, [-0.112234, 0.306085], Some([0.360055, 0.324071])),
    (31014, [-0.142804, 0.201841], Some([0.145494, 0.247750])),
    (31014, [0.078286, 0.117837], None),
    (17818, [0.022035, 0.310730], Some([0.360055, 0.324071])),
    (27094, [-2.169993, 0.629081], Some([0.061137, 0.573604])),
    (27094, [-1.031299, 0.591306], None),
    (15781, [-0.150844, 1.139956], Some([0.106583, 1.411760])),
    (25738, [-0.347945, 0.110414], Some([-0.047922, 0.076544])),
    (14700, [-0.205483, 0.131165], Some([-0.057185, 0.094876])),
];
/// Net spend and days between visits, from two visits before a reward to two after.
const REWARD_CYCLE: [[[f64; 2]; 5]; 2] = [
    [
        [-0.232892, 0.547314],
        [1.765963, 0.674684],
        [-4.824286, 0.565269],
        [0.750329, 0.521243],
        [0.383983, 0.63493],
    ],
    [
        [-7.357527, 2.568812],
        [-2.512066, 2.138887],
        [-6.34703, 2.206032],
        [-1.860715, 2.289186],
        [-0.396492, 2.432029],
    ],
];

fn run_regressions(cohort: CohortRule) -> DescriptiveAnalysis {
    let business =
        Business { customers: 3_000, arrival_days: Some(182), ..salons::make_quarterly_salon() };
    let business = salons::modify_programme(salons::with_hidden_selection(business), |programme| {
        programme.join_probability = 0.03
    });
    let price_changes = vec!["2024-11-01=1".parse().unwrap()];
    let settings = LiftSettings { cohort, price_changes, ..salons::default_settings(&business) };
    DescriptiveAnalysis::from_log(&salons::simulate_visit_log(&business), &settings).unwrap()
}

#[track_caller]
fn assert_near(actual: Option<IntervalEstimate>, expected: Option<[f64; 2]>, tolerance: f64) {
    let actual = actual.map(|actual| [actual.estimate, actual.standard_error]);
    let is_near = match (actual, expected) {
        (Some(a), Some(b)) => (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) < tolerance,
        (a, b) => a == b,
    };
    assert!(is_near, "expected {expected:?} within {tolerance}, got {actual:?}");
}

fn assert_regressions_match(
    actual: &DescriptiveAnalysis,
    expected: ExpectedRegressions,
    tolerance: f64,
) {
    assert_eq!(actual.regressions.len(), expected.len());
    for (actual, (observations, effect, member)) in actual.regressions.iter().zip(expected) {
        assert_eq!(actual.observations, observations, "{actual:?}");
        assert_near(Some(actual.effect), Some(effect), tolerance);
        assert_near(actual.member, member, tolerance);
    }
}

#[test]
fn paper_cohort_matches_statsmodels() {
    let actual = run_regressions(CohortRule::Paper);
    assert_eq!(actual.matched_members, 340);
    assert_regressions_match(&actual, PAPER_COHORT, 1e-5);
    assert_eq!(actual.reward_cycles.len(), 2);
    for (cycle, expected) in actual.reward_cycles.iter().zip(REWARD_CYCLE) {
        for (&actual, expected) in cycle.around_reward.iter().zip(expected) {
            assert_near(actual, Some(expected), 1e-5);
        }
    }
}

#[test]
fn balanced_cohort_matches_statsmodels() {
    let actual = run_regressions(CohortRule::All);
    assert_eq!(actual.matched_members, 909);
    // The weights come from two different optimisers.
    assert_regressions_match(&actual, BALANCED_COHORT, 2e-4);
}
