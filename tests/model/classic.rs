use regulars_core::customer::{Calendar, Day, Days};
use regulars_core::model::{
    ModelKind, ModelSettings, ParameterEstimates, ParetoNbd, RecencyFrequency, SpendModel,
    SpendModelKind,
};

use crate::support::*;

fn cdnow_cutoff() -> Day {
    "1997-09-30".parse().unwrap()
}

fn assert_estimates_match(
    estimate: &ParameterEstimates,
    parameters: &[(&str, f64)],
    log_likelihood: f64,
) {
    assert_eq!(estimate.parameters.len(), parameters.len());
    for &(name, value) in parameters {
        assert_near(name, estimate.parameters[name], value, 0.005);
        assert!(estimate.standard_errors[name].is_some_and(|error| error < value));
    }
    assert!((estimate.log_likelihood - log_likelihood).abs() < 0.01, "{estimate:?}");
}

#[test]
fn cdnow_fit_matches_published_parameters() {
    let histories = load_cdnow_histories(cdnow_cutoff());
    let fit_kind =
        |kind| fit_model(&histories, cdnow_cutoff(), &settings_for(kind)).estimate().clone();
    let pareto = [("r", 0.5533), ("alpha", 10.578), ("s", 0.6062), ("beta", 11.668)];
    assert_estimates_match(&fit_kind(ModelKind::ParetoNbd), &pareto, -9594.976);
    let bg = [("r", 0.2426), ("alpha", 4.4136), ("a", 0.7929), ("b", 2.4259)];
    assert_estimates_match(&fit_kind(ModelKind::BgNbd), &bg, -9582.429);
    let mbg = [("r", 0.5248), ("alpha", 6.1831), ("a", 0.8914), ("b", 1.6140)];
    assert_estimates_match(&fit_kind(ModelKind::MbgNbd), &mbg, -9582.136);
    let spend = SpendModel::fit(&histories, SpendModelKind::GammaGamma).unwrap();
    assert_estimates_match(
        &spend.estimate,
        &[("p", 6.2496), ("q", 3.7442), ("gamma", 15.4435)],
        -4055.918,
    );
}

#[test]
fn standard_errors_scale_with_inverse_root_of_sample_size() {
    // Twenty copies also exceed the size above which the fit starts from a subsample.
    let few = load_cdnow_histories(cdnow_cutoff());
    let many: Vec<_> = few.iter().cycle().take(20 * few.len()).cloned().collect();
    let [few, many] =
        [few, many].map(|all| fit_model(&all, cdnow_cutoff(), &settings_for(ModelKind::ParetoNbd)));
    assert_eq!(few.estimate().standard_errors.len(), 4);
    for (name, error) in &few.estimate().standard_errors {
        let (few, many) = (few.estimate(), many.estimate());
        assert_near(name, many.parameters[name], few.parameters[name], 0.002);
        assert_near(
            name,
            many.standard_errors[name].unwrap() * 20_f64.sqrt(),
            error.unwrap(),
            0.02,
        );
    }
}

#[test]
fn pareto_nbd_matches_high_precision_reference_values() {
    let cases: Vec<&str> = include_str!("pareto_nbd_hard_cases.csv").lines().skip(1).collect();
    assert_eq!(cases.len(), 44);
    for case in cases {
        let (name, numbers) = case.split_once(',').unwrap();
        let numbers: Vec<f64> = numbers.split(',').map(|text| text.parse().unwrap()).collect();
        let [r, alpha, s, beta, repeats, last_visit_weeks, age_weeks, horizon, ref expected @ ..] =
            numbers[..]
        else {
            panic!("{case}");
        };
        let model = ParetoNbd { r, alpha, s, beta };
        let customer = RecencyFrequency { repeats, last_visit_weeks, age_weeks };
        for (actual, expected) in [
            (model.log_likelihood(customer), expected[0]),
            (model.ln_p_alive(customer), expected[3]),
        ] {
            let is_close = (actual - expected).abs() <= 1e-8 * expected.abs().clamp(1e-4, 1.0);
            assert!(is_close, "{name}: {actual} for {expected}");
        }
        assert_near(name, model.ln_p_alive(customer).exp(), expected[1], 1e-8);
        assert_near(name, model.expected_visits(customer, horizon), expected[2], 1e-8);
    }
}

/// Equation 10 of Fader, Hardie and Lee (2005), by the hypergeometric series.
#[test]
fn bg_nbd_forecast_matches_closed_form() {
    let settings = ModelSettings { horizon: Days(273), ..settings_for(ModelKind::BgNbd) };
    let model = fit_model(&load_cdnow_histories(cdnow_cutoff()), cdnow_cutoff(), &settings);
    let [r, alpha, a, b] = ["r", "alpha", "a", "b"].map(|name| model.estimate().parameters[name]);
    let (x, last, age, t) = (2.0, 30.0, 38.0, 39.0);
    let (mut term, mut series) = (1.0, 1.0);
    for k in (0..200).map(f64::from) {
        term *=
            (r + x + k) * (b + x + k) / (a + b + x - 1.0 + k) / (k + 1.0) * t / (alpha + age + t);
        series += term;
    }
    let if_alive = (a + b + x - 1.0) / (a - 1.0)
        * (1.0 - ((alpha + age) / (alpha + age + t)).powf(r + x) * series);
    let dropout_odds = a / (b + x - 1.0) * ((alpha + age) / (alpha + last)).powf(r + x);

    let forecaster = model.build_forecaster(START + 38 * 7, &Calendar::default(), &settings);
    let forecast = forecaster.forecast_customer(&build_history([0, 50, 30 * 7], Some(10.0)));
    assert_near("visits", forecast.expected_visits, if_alive / (1.0 + dropout_odds), 1e-6);
}

#[test]
fn clv_is_discounted_visits_times_spend_and_margin() {
    let histories = load_cdnow_histories(cdnow_cutoff());
    let customer = build_history((0..20).map(|week| 7 * week), Some(30.0));
    for kind in ModelKind::ALL {
        let undiscounted_settings = ModelSettings {
            spend_model: SpendModelKind::Mean,
            discount_rate: 0.0,
            ..settings_for(kind)
        };
        let model = fit_model(&histories, cdnow_cutoff(), &undiscounted_settings);
        let forecast = |settings: &ModelSettings| {
            model
                .build_forecaster(START + 135, &Calendar::default(), settings)
                .forecast_customer(&customer)
        };
        let undiscounted = forecast(&undiscounted_settings);
        assert_near("clv", undiscounted.clv, 30.0 * undiscounted.expected_visits, 1e-5);
        let net = forecast(&ModelSettings {
            discount_rate: 0.1,
            margin: Some(0.5),
            ..undiscounted_settings
        });
        // The visit rate declines over the year, so the mean visit is under half a year ahead.
        let factor = net.clv / (0.5 * undiscounted.clv);
        assert!(1.1_f64.powf(-0.5) < factor && factor < 1.1_f64.powf(-0.25), "{kind}: {factor}");
    }
}
