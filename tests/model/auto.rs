use std::sync::LazyLock;

use regulars::simulate::{Business, HiddenState};
use regulars_core::customer::{Calendar, Day, Days, History, Money};
use regulars_core::model::{
    Forecaster, Model, ModelKind, ModelSettings, Status, ValidationResult, validate_on_holdout,
};

use crate::support::*;

const HOLDOUT_DAYS: i32 = 180;

struct SalonFixture {
    business: Business,
    histories: Vec<History>,
    cutoff: Day,
    calibration: Vec<History>,
    model: Model,
}

static SALON: LazyLock<SalonFixture> = LazyLock::new(|| {
    let business = Business { customers: 3_000, start: START, days: 640, ..Business::default() };
    let (histories, cutoff) = (simulate_histories(&business), business.last_day() - HOLDOUT_DAYS);
    let calibration = truncate_histories(&histories, cutoff);
    let model = fit_model(&calibration, cutoff, &ModelSettings::default());
    SalonFixture { business, histories, cutoff, calibration, model }
});

fn build_salon_forecaster(as_of: Day) -> Forecaster {
    SALON.model.build_forecaster(as_of, &Calendar::default(), &ModelSettings::default())
}

#[test]
fn auto_has_lower_error_than_pareto_nbd_and_calibrated_intervals() {
    let SalonFixture { histories, cutoff, calibration, .. } = &*SALON;
    let holdout = |kind| ModelSettings {
        horizon: Days(HOLDOUT_DAYS),
        discount_rate: 0.0,
        ..settings_for(kind)
    };
    let auto =
        SALON.model.build_forecaster(*cutoff, &Calendar::default(), &holdout(ModelKind::Auto));
    let pareto = fit_forecaster(calibration, *cutoff, &holdout(ModelKind::ParetoNbd));
    let (mut errors, mut totals, mut covered, mut customers) = ([0.0; 2], [0.0; 2], 0.0, 0.0);
    for (full_history, calibration) in
        histories.iter().zip(calibration).filter(|(_, calibration)| !calibration.visits.is_empty())
    {
        let actual = (full_history.visits.len() - calibration.visits.len()) as f64;
        let forecasts = [&auto, &pareto].map(|model| model.forecast_customer(calibration));
        (0..2)
            .for_each(|model| errors[model] += (forecasts[model].expected_visits - actual).powi(2));
        totals = [totals[0] + forecasts[0].expected_visits, totals[1] + actual];
        let [low, high] = forecasts[0].clv_interval;
        covered += f64::from(
            (low..=high).contains(&(full_history.net_spend() - calibration.net_spend()).units()),
        );
        customers += 1.0;
    }
    assert!(errors[0] < 0.95 * errors[1], "{errors:?}");
    assert_near("total visits", totals[0], totals[1], 0.12);
    // The lower bound is often zero, so coverage is usually above 80%.
    assert!((0.78..0.92).contains(&(covered / customers)), "{}", covered / customers);
}

#[test]
fn dormant_status_has_precision_above_80_percent() {
    let SalonFixture { business, histories, cutoff, .. } = &*SALON;
    let (truth, forecaster) =
        (business.simulate().unwrap(), build_salon_forecaster(business.last_day()));
    let (mut alerts, mut true_positives) = (0.0, 0.0);
    for (customer, full_history) in histories.iter().enumerate() {
        let mut previous_status = Status::Dormant;
        for day in cutoff.iter_through(business.last_day()) {
            let history = full_history.truncated_to(day);
            if history.visits.is_empty() {
                continue;
            }
            let status = forecaster.estimate_dormancy(&history, day).status;
            if status == Status::Dormant && previous_status != Status::Dormant {
                alerts += 1.0;
                true_positives +=
                    f64::from(truth.state_on(customer as u32, day) == HiddenState::Dormant);
            }
            previous_status = status;
        }
    }
    assert!(alerts > 400.0 && true_positives / alerts > 0.8, "{true_positives} of {alerts}");
}

#[test]
fn status_is_monotonic_during_lapse() {
    let forecaster = build_salon_forecaster(START + 1_200);
    for (visits, gap) in [(1, 0), (12, 30), (40, 7)] {
        let customer = build_history((0..visits).map(|visit| 50 + visit * gap), Some(20.0));
        let last = customer.last_visit().unwrap();
        let lapse: Vec<_> = last
            .iter_through(last + 700)
            .map(|day| forecaster.estimate_dormancy(&customer, day))
            .collect();
        assert_eq!(lapse[0].p_dormant, 0.0);
        assert!(lapse.is_sorted_by_key(|estimate| estimate.status));
        assert!(lapse[..=gap as usize].iter().all(|estimate| estimate.status == Status::Active));
        assert!(lapse.iter().any(|estimate| estimate.status == Status::AtRisk));
        assert_eq!(lapse[700].status, Status::Dormant);
    }
}

#[test]
fn closed_days_do_not_raise_lapsed_count() {
    let SalonFixture { cutoff, calibration, .. } = &*SALON;
    let (closure_start, settings) = (*cutoff - 10, ModelSettings::default());
    let mut shifted = calibration.clone();
    let later = shifted
        .iter_mut()
        .flat_map(|history| &mut history.visits)
        .filter(|visit| visit.day >= closure_start);
    later.for_each(|visit| visit.day = visit.day + 28);
    let calendar =
        Calendar::from(closure_start.iter_through(closure_start + 27).collect::<Vec<_>>());
    let model = Model::fit(&shifted, *cutoff + 28, &calendar, &settings).unwrap();
    let count_lapsed = |forecaster: Forecaster, histories: &[History]| {
        let calibration = histories.iter().filter(|history| !history.visits.is_empty());
        calibration
            .filter(|history| {
                forecaster.forecast_customer(history).dormancy.status != Status::Active
            })
            .count() as f64
    };
    let baseline_count = count_lapsed(build_salon_forecaster(*cutoff), calibration);
    assert_near(
        "lapsed",
        count_lapsed(model.build_forecaster(*cutoff + 28, &calendar, &settings), &shifted),
        baseline_count,
        0.04,
    );
    assert!(count_lapsed(build_salon_forecaster(*cutoff + 28), &shifted) > 1.1 * baseline_count);
}

#[test]
fn total_clv_is_stable_after_refit_with_outlier_date() {
    let SalonFixture { histories, cutoff, calibration, .. } = &*SALON;
    let total = |forecaster: Forecaster| -> f64 {
        calibration
            .iter()
            .filter(|history| !history.visits.is_empty())
            .map(|history| forecaster.forecast_customer(history).clv)
            .sum()
    };
    let mut next = truncate_histories(histories, *cutoff + 1);
    next.push(build_history([-START.0], Some(20.0)));
    let refitted = fit_forecaster(&next, *cutoff + 1, &ModelSettings::default());
    assert_near("total CLV", total(refitted), total(build_salon_forecaster(*cutoff + 1)), 0.03);
}

#[test]
fn spend_forecast_nets_refunds_and_stays_positive_after_free_visit() {
    let forecaster = build_salon_forecaster(START + 400);
    let spend = |history: &History| forecaster.forecast_customer(history).expected_spend_per_visit;
    let mut customer = build_history((0..30).map(|visit| 10 * visit), Some(50.0));
    assert_near("spend", spend(&customer), 50.0, 0.1);
    customer.refunds.push((START + 300, -Money::from_units(750.0).unwrap()));
    assert_near("spend", spend(&customer), 25.0, 0.1);
    assert!(
        (1.0..spend(&build_history([0], None))).contains(&spend(&build_history([0], Some(0.0))))
    );
}

#[test]
fn validation_passes_fitted_models_and_fails_corrupted_ones() {
    let calendar = Calendar::default();
    for seed in 0..20 {
        let business = Business { seed, customers: 80, days: 300, ..Business::default() };
        let kind = if seed < 3 { ModelKind::Auto } else { ModelKind::ParetoNbd };
        let result = validate_on_holdout(
            &simulate_histories(&business),
            business.last_day(),
            &calendar,
            &settings_for(kind),
        );
        assert!(result.unwrap().passed, "{seed}: {result:?}");
    }
    let SalonFixture { histories, cutoff, calibration, .. } = &*SALON;
    assert_eq!(
        validate_on_holdout(
            &truncate_histories(calibration, START + 10),
            START + 10,
            &calendar,
            &settings_for(ModelKind::Auto)
        ),
        None
    );

    let validate = |model: &Model| {
        ValidationResult::evaluate_model(
            model,
            &truncate_histories(histories, *cutoff + 56),
            *cutoff + 56,
            &calendar,
        )
    };
    assert!(validate(&SALON.model).unwrap().passed);
    let valid =
        serde_json::to_value(fit_model(calibration, *cutoff, &settings_for(ModelKind::ParetoNbd)))
            .unwrap();
    for (name, value) in [("alpha", 1e9), ("r", 30.0)] {
        let mut corrupted = valid.clone();
        corrupted["parameters"][name] = value.into();
        assert!(!validate(&serde_json::from_value(corrupted).unwrap()).unwrap().passed, "{name}");
    }
}
