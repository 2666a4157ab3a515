//! Compares the study's estimates with the simulator's true lift. `cargo bench --bench lift` does
//! the same with 100 seeds.

use regulars::simulate::{Business, Downturn};
use regulars_core::analysis::lift::{
    CohortRule, LiftSettings, LiftStudy, RobustnessCheck, estimate_effects,
};

use crate::salons::{
    self, make_growing_salon, modify_programme, run_trials, with_hidden_selection, without_effect,
};

fn run_study(business: &Business, configure: impl FnOnce(&mut LiftSettings)) -> LiftStudy {
    let mut settings = LiftSettings { draws: 200, ..salons::default_settings(business) };
    configure(&mut settings);
    LiftStudy::new(&salons::simulate_visit_log(business), &settings, |_| ()).unwrap()
}

#[test]
fn estimate_recovers_true_lift() {
    let summary = run_trials(&make_growing_salon(), CohortRule::All, 8);
    assert!(
        summary.true_lift > 0.15 && (summary.mean_lift - summary.true_lift).abs() < 0.05,
        "{summary:?}"
    );
    assert!(
        summary.covered_count >= 6 && summary.interval_width < 6.0 * summary.deviation.max(0.04),
        "{summary:?}"
    );
}

#[test]
fn later_joiners_and_downturn_cause_no_spurious_lift() {
    let business = without_effect(make_growing_salon(), 0.05);
    let downturn = Some(Downturn { from: business.start + 364, dormancy_factor: 1.4 });
    let summary = run_trials(&Business { downturn, ..business }, CohortRule::All, 8);
    assert!(summary.mean_lift.abs() < 0.05 && summary.covered_count >= 6, "{summary:?}");
}

#[test]
fn excluding_later_joiners_causes_spurious_lift() {
    let study = run_study(&without_effect(make_growing_salon(), 0.05), |_| ());
    let excess_lift = |check: &RobustnessCheck| {
        check.overall().unwrap().lift - study.effects.overall.effect.total.lift
    };
    assert!(excess_lift(&study.checks.without_later_joiners) > 0.12);
    assert!(excess_lift(&study.checks.mixture).abs() < 0.06);
    assert_eq!(study.placebo_drift(), None);
}

#[test]
fn decomposition_separates_attrition_from_frequency() {
    let split = |attrition_cut, frequency_gain| {
        let business = modify_programme(make_growing_salon(), |programme| {
            (programme.attrition_cut, programme.frequency_gain) = (attrition_cut, frequency_gain);
        });
        let settings = LiftSettings { draws: 100, ..salons::default_settings(&business) };
        let effect = estimate_effects(&salons::simulate_visit_log(&business), &settings)
            .unwrap()
            .overall
            .effect;
        [effect.attrition_only.lift, effect.frequency_only.lift]
    };
    let ([attrition, no_frequency], [no_attrition, frequency]) = (split(0.6, 0.0), split(0.0, 0.5));
    assert!(attrition > 0.3 && no_frequency.abs() < 0.03, "{attrition} {no_frequency}");
    assert!(no_attrition.abs() < 0.1 && frequency > 0.12, "{no_attrition} {frequency}");
}

#[test]
fn placebo_detects_pre_launch_divergence() {
    let business =
        modify_programme(make_growing_salon(), |programme| programme.attrition_cut = 0.7);
    let true_launch = salons::default_settings(&business).launch;
    let study = run_study(&business, |settings| {
        (settings.launch, settings.placebo) = (true_launch + 364, Some(true_launch));
    });
    assert!(study.placebo_drift().unwrap() > 0.3);
    assert!(study.warnings[0].contains("already drifting apart"));
}

#[test]
fn hidden_selection_check_removes_selection_bias() {
    let business = Business { customers: 30_000, ..salons::make_quarterly_salon() };
    let business = with_hidden_selection(without_effect(business, 0.0));
    let study = run_study(&business, |settings| settings.cohort = CohortRule::Paper);
    assert!(study.effects.overall.effect.total.lift_interval[0] > 0.0);
    assert!(study.lift_under_hidden_selection().unwrap().abs() < 0.05);
}

#[test]
fn closed_days_do_not_change_estimate() {
    let open = Business { customers: 4_000, ..make_growing_salon() };
    let first = open.start + 500;
    let closed =
        Business { closures: vec![first..=first + 69], days: open.days + 70, ..open.clone() };
    let [open, closed] = [open, closed].map(|business| {
        let settings = LiftSettings { draws: 100, ..salons::default_settings(&business) };
        estimate_effects(&salons::simulate_visit_log(&business), &settings)
            .unwrap()
            .overall
            .effect
            .total
    });
    assert_eq!((open.lift, open.value_without), (closed.lift, closed.value_without));
}
