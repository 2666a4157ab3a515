use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use regulars_core::customer::{Calendar, History};
use regulars_core::model::{HmmParameters, Model, ModelKind};

use crate::support::*;

/// Simulates the hidden states, and returns the periods of the visits, starting with period 0.
fn simulate_visit_periods(truth: &HmmParameters, periods: i32, rng: &mut Pcg64) -> Vec<i32> {
    let (mut visits, mut active_duration) = (vec![0], Some(0));
    for period in 1..=periods {
        active_duration = match active_duration {
            Some(0) if rng.random_bool(truth.dormancy_rate) => None,
            Some(duration) => Some(duration + 1),
            None => rng.random_bool(truth.return_rate).then_some(1),
        };
        if active_duration.is_some_and(|duration| rng.random_bool(truth.hazard_at(duration))) {
            visits.push(period);
            active_duration = Some(0);
        }
    }
    visits
}

const SLOW: HmmParameters = HmmParameters {
    dormancy_rate: 0.25,
    return_rate: 0.002,
    onset: 0.01,
    ceiling: 0.03,
    shape: 2.0,
};
const FAST: HmmParameters =
    HmmParameters { dormancy_rate: 0.03, return_rate: 0.001, onset: 0.1, ceiling: 0.3, shape: 2.0 };

#[test]
fn fit_recovers_latent_segments() {
    let mut rng = Pcg64::seed_from_u64(2);
    let truth = |customer: usize| if customer.is_multiple_of(4) { FAST } else { SLOW };
    let histories: Vec<History> = (0..3_000)
        .map(|customer| {
            build_history(simulate_visit_periods(&truth(customer), 500, &mut rng), None)
        })
        .collect();
    let model = fit_model(&histories, START + 500, &settings_for(ModelKind::DdHmm));

    // Five segments are fitted to two true ones, so each true one is compared with a weighted mean.
    let get_parameter =
        |name: &str, field: &str| model.estimate().parameters[&format!("{name}.{field}")];
    let names = ["passing", "occasional", "steady", "regular", "devoted"];
    let weight =
        |names: &[&str]| names.iter().map(|name| get_parameter(name, "weight")).sum::<f64>();
    let (fast, slow): (Vec<&str>, Vec<&str>) =
        names.iter().partition(|name| get_parameter(name, "ceiling") > 0.15);
    assert_near("share", weight(&fast) / weight(&names), 0.25, 0.1);
    assert!(fast.contains(&"devoted") && slow.contains(&"passing"));
    for (names, truth) in [(fast, FAST), (slow, SLOW)] {
        let mean = |field| {
            names
                .iter()
                .map(|name| get_parameter(name, "weight") * get_parameter(name, field))
                .sum::<f64>()
                / weight(&names)
        };
        assert_near("dormancy", mean("dormancy_rate"), truth.dormancy_rate, 0.15);
        assert_near("return", mean("return_rate"), truth.return_rate, 0.25);
        assert_near("ceiling", mean("ceiling"), truth.ceiling, 0.15);
    }
}

#[test]
fn forecast_matches_monte_carlo_simulation() {
    let histories: Vec<History> = (1..20).map(|gap| build_history([0, gap], Some(1.0))).collect();
    let settings = settings_for(ModelKind::DdHmm);
    let mut json = serde_json::to_value(fit_model(&histories, START + 30, &settings)).unwrap();
    let fields = serde_json::to_value(SLOW).unwrap();
    for (name, value) in json["parameters"].as_object_mut().unwrap() {
        *value = fields.get(name.split_once('.').unwrap().1).cloned().unwrap_or(1.into());
    }
    let model: Model = serde_json::from_value(json).unwrap();
    let inactive_days = 75;
    let forecaster = model.build_forecaster(START + inactive_days, &Calendar::default(), &settings);
    let forecast = forecaster.forecast_customer(&build_history([0], Some(1.0)));

    let mut rng = Pcg64::seed_from_u64(3);
    let paths = (0..60_000)
        .map(|_| simulate_visit_periods(&SLOW, inactive_days + 364, &mut rng).split_off(1));
    let mut conditional_paths: Vec<Vec<i32>> =
        paths.filter(|days| days.iter().all(|&day| day > inactive_days)).collect();
    conditional_paths.sort_by_key(Vec::len);
    let mean = |statistic: &dyn Fn(&Vec<i32>) -> f64| {
        conditional_paths.iter().map(statistic).sum::<f64>() / conditional_paths.len() as f64
    };
    let discount_factor = |day: &i32| 1.1_f64.powf(f64::from(inactive_days - day) / 365.25);
    let p_visit = mean(&|days| days.len().min(1) as f64);
    assert_near("p_visit", forecast.p_visit, p_visit, 0.02);
    assert_near("visits", forecast.expected_visits, mean(&|days| days.len() as f64), 0.02);
    assert_near("clv", forecast.clv, mean(&|days| days.iter().map(discount_factor).sum()), 0.02);
    let next = mean(&|days| days.first().map_or(0.0, |&day| day.into())) / p_visit;
    assert_near("next visit", (forecast.next_visit.unwrap() - START).into(), next, 0.02);
    for (end, tenths) in forecast.visits_interval.into_iter().zip([1, 9]) {
        assert!(
            end.abs_diff(conditional_paths[conditional_paths.len() * tenths / 10].len() as u32)
                <= 1
        );
    }
}
