use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use regulars_core::customer::{Calendar, Days, History, Money};
use regulars_core::model::{FitError, Model, ModelKind, ModelSettings, SpendModelKind};

use crate::support::*;

/// Asserts that every model that fits gives valid forecasts, on the fit's day and 2,000 days later.
/// Returns the errors of the models that do not fit.
fn check_all_models(histories: &[History], days: i32, horizon: i32) -> Vec<FitError> {
    let spend_models = [SpendModelKind::Auto, SpendModelKind::Mean, SpendModelKind::GammaGamma];
    let kinds = ModelKind::ALL.map(|kind| (kind, SpendModelKind::Auto));
    let (calendar, mut errors) = (Calendar::default(), Vec::new());
    for (kind, spend_model) in
        kinds.into_iter().chain(spend_models.map(|spend_model| (ModelKind::BgNbd, spend_model)))
    {
        let settings = ModelSettings { spend_model, horizon: Days(horizon), ..settings_for(kind) };
        let model = match Model::fit(histories, START + days, &calendar, &settings) {
            Ok(model) => model,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        for days_after_fit in [0, 2_000] {
            let forecaster =
                model.build_forecaster(START + days + days_after_fit, &calendar, &settings);
            for history in histories.iter().chain([&build_history([days], None)]) {
                let score = forecaster.forecast_customer(history);
                let [low, high] = score.clv_interval;
                let amounts = [
                    score.expected_visits,
                    score.expected_spend_per_visit,
                    score.clv,
                    score.clv_if_active,
                    low,
                    high,
                ];
                let is_valid = amounts.iter().all(|amount| amount.is_finite() && *amount >= 0.0)
                    && [score.p_visit, score.dormancy.p_dormant]
                        .iter()
                        .all(|p| (0.0..=1.0).contains(p))
                    && score.p_visit <= score.expected_visits * 1.001 + 1e-9
                    && score.visits_interval.is_sorted()
                    && low <= high
                    && score
                        .next_visit
                        .is_none_or(|day| (1..=horizon + 1).contains(&(day - forecaster.as_of())));
                assert!(
                    is_valid,
                    "{kind} and {spend_model}, {days_after_fit} days later: {score:?}"
                );
            }
        }
    }
    errors
}

fn build_histories(customers: i32, build_customer: impl Fn(i32) -> History) -> Vec<History> {
    (0..customers).map(build_customer).collect()
}

fn build_varied_histories(amount: Option<f64>) -> Vec<History> {
    build_histories(40, |n| {
        build_history((0..=n % 5).map(|visit| n + visit * (3 + n % 11)), amount)
    })
}

#[test]
fn insufficient_history_returns_specific_error() {
    let for_all_models = |error| vec![error; 8];
    assert_eq!(check_all_models(&[], 10, 364), for_all_models(FitError::TooFewCustomers(0)));
    let no_repeats = for_all_models(FitError::TooFewRepeatCustomers(0));
    assert_eq!(
        check_all_models(&build_histories(50, |n| build_history([n], Some(5.0))), 60, 364),
        no_repeats
    );
    assert_eq!(
        check_all_models(&build_histories(50, |_| build_history([0], Some(5.0))), 0, 364),
        no_repeats
    );
}

#[test]
fn fit_succeeds_with_ten_customers_or_two_days() {
    assert_eq!(check_all_models(&build_varied_histories(Some(9.0))[..10], 120, 364), []);
    assert_eq!(
        check_all_models(&build_histories(12, |n| build_history(0..=n % 2, Some(5.0))), 1, 1),
        []
    );
}

#[test]
fn fit_handles_equal_large_zero_and_missing_amounts() {
    assert_eq!(check_all_models(&build_varied_histories(Some(21.0)), 120, 3_650), []);
    assert_eq!(check_all_models(&build_varied_histories(Some(3e10)), 120, 30), []);
    assert_eq!(
        check_all_models(&build_varied_histories(Some(0.0)), 120, 30),
        [FitError::NoRepeatSpend]
    );
    assert_eq!(check_all_models(&build_varied_histories(None), 120, 30), [FitError::NoRepeatSpend]);
}

#[test]
fn daily_customers_are_forecast_to_visit_daily() {
    let histories = build_histories(12, |_| build_history(0..3_650, Some(3.0)));
    assert_eq!(check_all_models(&histories, 3_649, 364), []);
    for kind in ModelKind::ALL {
        let forecast = fit_forecaster(&histories, START + 3_649, &settings_for(kind))
            .forecast_customer(&histories[0]);
        assert_near(&kind.to_string(), forecast.expected_visits, 364.0, 0.2);
    }
}

#[test]
fn random_histories_give_valid_forecasts() {
    for seed in 0..4 {
        let mut rng = Pcg64::seed_from_u64(seed);
        let days = rng.random_range(5..300);
        let customer = |_| {
            let (visit_probability, amount) =
                (rng.random::<f64>().powi(4), 10_f64.powf(rng.random_range(-2.0..7.0)));
            let first = rng.random_range(0..days);
            let visits =
                (first..=days).filter(|&day| day == first || rng.random_bool(visit_probability));
            let mut customer = build_history(visits, Some(amount));
            if rng.random_bool(0.2) {
                customer.refunds.push((START + days, -Money::from_units(3.0 * amount).unwrap()));
            }
            customer
        };
        let histories: Vec<History> = (0..25).map(customer).collect();
        assert_eq!(check_all_models(&histories, days, 90), [], "{seed}");
    }
}
