use std::collections::HashMap;
use std::sync::LazyLock;

use rand::SeedableRng;
use rand_distr::{Distribution, Exp, Gamma};
use rand_pcg::Pcg64;
use regulars::simulate::{Business, Sale};
use regulars_core::analysis::backtest::ConfusionMatrix;
use regulars_core::customer::Day;
use regulars_core::model::ModelKind;
use serde_json::{Value, json};

use crate::fixture::{LogFixture, assert_near, collect_column};

/// The simulated log ends 39 weeks after this day.
const CUTOFF: &str = "2024-12-31";

/// Sales in chronological order.
static SALON: LazyLock<Vec<(String, Day, f64)>> = LazyLock::new(|| {
    let business = Business { customers: 2_000, days: 366 + 273, ..Business::default() };
    let row = |sale: Sale| (sale.customer.to_string(), sale.day, sale.amount.units());
    business.simulate().unwrap().sales().map(row).collect()
});
static SALON_BACKTEST: LazyLock<Value> = LazyLock::new(|| {
    LogFixture::from_rows(SALON.clone()).run_for_json(&format!("backtest --cutoff {CUTOFF}"))
});

fn find_evaluation<'a>(backtest: &'a Value, name: &str) -> &'a Value {
    let lists = ["models", "baselines"].map(|list| backtest[list].as_array().unwrap());
    lists.into_iter().flatten().find(|evaluation| evaluation["name"] == name).unwrap()
}

#[test]
fn confusion_rates_match_paper_tables_9_and_13() {
    let cases = [
        (
            [[535, 323, 234], [142, 527, 874], [28, 257, 2293]],
            [0.76, 0.88, 0.48, 0.75, 0.67, 0.84, 0.64],
        ),
        (
            [[586, 246, 186], [91, 604, 563], [28, 257, 2652]],
            [0.83, 0.90, 0.55, 0.84, 0.78, 0.84, 0.74],
        ),
    ];
    for (counts, expected) in cases {
        let ConfusionMatrix { tiers, accuracy, .. } = ConfusionMatrix::from(counts);
        let rates = tiers.iter().flat_map(|tier| [tier.sensitivity, tier.specificity]);
        let rounded = rates.chain([accuracy]).map(|rate| (rate.unwrap() * 100.0).round() / 100.0);
        assert_eq!(rounded.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn cdnow_pareto_nbd_accuracy_matches_reference() {
    let log = LogFixture::from_csv(&std::fs::read_to_string(crate::cdnow::get_path()).unwrap());
    let backtest =
        log.run_for_json("backtest --cutoff 1997-09-30 --model pareto-nbd --spend-model mean");
    let frequencies = &backtest["pareto_nbd"]["actual_customers"];
    assert_eq!(*frequencies, json!([1411, 439, 214, 100, 62, 38, 29, 64]));
    let pareto = find_evaluation(&backtest, "pareto-nbd");
    assert_eq!(pareto["all"]["actual_visits"], 1882.0);
    assert_eq!(pareto["one_time"]["customers"], 1411);
    assert_near(&pareto["all"]["rmse"], 1.6028, 5e-4);
    assert_near(&pareto["all"]["bias"], -0.12, 0.006);
    assert_near(&pareto["all"]["brier"], 0.1619, 2e-4);

    // Unlike the values above, these are regression values from this program.
    let known = &backtest["tiers"]["known"];
    assert_eq!(known["customers"], 2357);
    assert_near(&known["hard"]["accuracy"], 0.693, 0.001);
    assert_near(&known["soft"]["accuracy"], 0.795, 0.001);
    assert_near(&known["all_bronze_accuracy"], 0.835, 0.001);
}

#[test]
fn accuracy_matches_score_command_output() {
    let cutoff: Day = CUTOFF.parse().unwrap();
    let mut holdout_outcomes: HashMap<&str, (Vec<Day>, f64)> = HashMap::new();
    for (id, day, amount) in SALON.iter().filter(|row| row.1 > cutoff) {
        let (days, revenue) = holdout_outcomes.entry(id).or_default();
        days.extend((!days.contains(day)).then_some(day));
        *revenue += amount;
    }
    // This file excludes the holdout, so equal metrics show that the backtest does not leak it.
    let scores = LogFixture::from_rows(SALON.iter().filter(|row| row.1 <= cutoff).cloned())
        .run_for_stdout(&format!(
            "score --as-of {CUTOFF} --horizon 39w --discount-rate 0 --format jsonl"
        ));
    let scores: Vec<Value> = scores.lines().map(|line| line.parse().unwrap()).collect();
    let outcome = |score: &Value| {
        let found = holdout_outcomes.get(score["customer_id"].as_str().unwrap());
        found.map_or((0.0, 0.0), |(days, revenue)| (days.len() as f64, *revenue))
    };
    type ScoreMetric<'a> = &'a dyn Fn(&dyn Fn(&str) -> f64, (f64, f64)) -> f64;
    let mean = |metric: ScoreMetric| {
        let evaluate =
            |score: &Value| metric(&|name| score[name].as_f64().unwrap(), outcome(score));
        scores.iter().map(evaluate).sum::<f64>() / scores.len() as f64
    };

    let accuracy = &find_evaluation(&SALON_BACKTEST, "auto")["all"];
    let squared = mean(&|score, (visits, _)| (score("expected_visits") - visits).powi(2));
    assert_near(&accuracy["rmse"], squared.sqrt(), 1e-5);
    let squared = mean(&|score, (_, revenue)| (score("clv") - revenue).powi(2));
    assert_near(&accuracy["revenue_rmse"], squared.sqrt(), 1e-3);
    let inside = |low, actual, high| f64::from(low <= actual && actual <= high);
    let covered =
        mean(&|score, (visits, _)| inside(score("visits_low"), visits, score("visits_high")));
    assert_near(&accuracy["visits_coverage"], covered, 1e-9);
    let covered = mean(&|score, (_, revenue)| inside(score("clv_low"), revenue, score("clv_high")));
    assert_near(&accuracy["revenue_coverage"], covered, 1e-3);

    let collect_probabilities = |visited: bool| {
        let group = scores.iter().filter(move |score| (outcome(score).0 > 0.0) == visited);
        group.map(|score| score["p_visit"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let (visited, absent) = (collect_probabilities(true), collect_probabilities(false));
    let count_concordant =
        |a: &f64| absent.iter().map(|b| f64::from(a > b) + f64::from(a == b) / 2.0).sum::<f64>();
    let pairs = (visited.len() * absent.len()) as f64;
    assert_near(&accuracy["auc"], visited.iter().map(count_concordant).sum::<f64>() / pairs, 1e-4);

    let total_revenue: f64 = scores.iter().map(|score| outcome(score).1).sum();
    for (index, tier) in ["gold", "silver", "bronze"].into_iter().enumerate() {
        let members = scores.iter().filter(|score| score["tier"] == tier);
        let share = &SALON_BACKTEST["tiers"]["known"]["shares"][index];
        let revenue: f64 = members.clone().map(|score| outcome(score).1).sum();
        assert_near(&share["customers"], members.count() as f64 / scores.len() as f64, 1e-9);
        assert_near(&share["revenue"], revenue / total_revenue, 1e-9);
    }

    let weeks = &SALON_BACKTEST["weeks"];
    let predicted = collect_column(weeks, "predicted_visits");
    assert_near(&accuracy["predicted_visits"], predicted.iter().sum(), 1e-6);
    let actual: f64 =
        collect_column(weeks, "actual_visits").iter().rev().take(predicted.len()).sum();
    assert_eq!((predicted.len(), actual), (39, scores.iter().map(|score| outcome(score).0).sum()));
}

#[test]
fn expected_frequencies_match_pareto_nbd_simulation() {
    const SIMULATIONS_PER_CUSTOMER: usize = 100;
    let fit = &SALON_BACKTEST["pareto_nbd"];
    let parameter = |name: &str| fit[name].as_f64().unwrap();
    let mut first_visits: HashMap<&str, Day> = HashMap::new();
    for (id, day, _) in SALON.iter().rev() {
        first_visits.insert(id, *day);
    }
    let mut first_days: Vec<Day> = first_visits.into_values().collect();
    first_days.retain(|&first| first <= CUTOFF.parse().unwrap());
    first_days.sort();
    let mut rng = Pcg64::seed_from_u64(1);
    let [visit_rates, dropout_rates] = [("r", "alpha"), ("s", "beta")]
        .map(|(shape, rate)| Gamma::new(parameter(shape), 1.0 / parameter(rate)).unwrap());
    let mut simulated = [0.0; 8];
    for first in first_days.repeat(SIMULATIONS_PER_CUSTOMER) {
        let age = f64::from(CUTOFF.parse::<Day>().unwrap() - first) / 7.0;
        let lifetime = Exp::new(dropout_rates.sample(&mut rng)).unwrap().sample(&mut rng).min(age);
        let gaps = Exp::new(visit_rates.sample(&mut rng)).unwrap();
        let mut time = 0.0;
        let repeats = (0..7).take_while(|_| {
            time += gaps.sample(&mut rng);
            time < lifetime
        });
        simulated[repeats.count()] += 1.0 / SIMULATIONS_PER_CUSTOMER as f64;
    }
    for (repeats, customers) in simulated.into_iter().enumerate() {
        assert_near(&fit["expected_customers"][repeats], customers, 0.4 * f64::sqrt(customers));
    }
}

/// `days` returns a customer's visit days as offsets from 2020-01-01.
fn create_log(
    customers: i32,
    days: impl Fn(i32) -> Vec<i32>,
    amount: impl Fn(i32) -> i32,
) -> LogFixture {
    let visits = (0..customers).flat_map(|id| days(id).into_iter().map(move |day| (id, day)));
    LogFixture::from_rows(visits.map(|(id, day)| (id, Day(18_262 + day), amount(id))))
}

fn generate_periodic_days(gap: i32, from: i32, until: i32) -> Vec<i32> {
    (from..until).step_by(gap as usize).collect()
}

#[test]
fn baselines_and_new_customer_forecasts_exclude_holdout_data() {
    // Ten customers visit every 10 days. Two new customers differ only after their first visit.
    let days = |id| match id {
        10 => vec![110],
        11 => generate_periodic_days(5, 110, 151),
        _ => generate_periodic_days(10, 0, 151),
    };
    let backtest =
        create_log(12, days, |_| 20).run_for_json("backtest --cutoff 2020-04-10 --model bg-nbd");
    for name in ["own-pace", "last-period", "average-pace"] {
        assert_near(&find_evaluation(&backtest, name)["all"]["revenue_rmse"], 0.0, 1e-9);
    }
    assert_near(&find_evaluation(&backtest, "no-visits")["all"]["rmse"], 5.0, 0.0);
    let tiers = &backtest["tiers"];
    assert_eq!(tiers["new"]["hard"]["counts"], json!([[1, 0, 1], [0, 0, 0], [0, 0, 0]]));
    assert_eq!(tiers["all"]["hard"]["counts"], json!([[11, 0, 1], [0, 0, 0], [0, 0, 0]]));
}

#[test]
fn degenerate_logs_produce_finite_metrics() {
    let varied = |id| generate_periodic_days(7 + id % 9, id % 13, 200 - 4 * id);
    let cases = [
        (create_log(10, varied, |id| 5 + id), "--cutoff 2020-04-01"),
        (create_log(40, varied, |_| 21), "--cutoff 2020-04-01"),
        (create_log(40, varied, |_| 0), "--cutoff 2020-04-01"),
        (create_log(40, varied, |_| 21), "--cutoff 2020-04-01 --end 2020-04-02"),
        (
            create_log(10, |_| generate_periodic_days(1, -3653, 0), |id| 3 + id),
            "--cutoff 2019-09-30",
        ),
    ];
    for (log, flags) in cases {
        let backtest = log.run_for_json(&format!("backtest {flags} --report report.html"));
        assert_eq!(backtest["unfitted"], json!([]));
        let models = backtest["models"].as_array().unwrap();
        assert_eq!(models.len(), ModelKind::ALL.len(), "{flags}");
        for metric in ["rmse", "brier", "predicted_visits", "predicted_revenue"] {
            let is_valid = |model: &Value| model["all"][metric].as_f64().is_some_and(|x| x >= 0.0);
            assert!(models.iter().all(is_valid), "{flags}: {metric} in {models:?}");
        }
        assert!(!std::fs::read_to_string(log.resolve_path("report.html")).unwrap().contains("NaN"));
    }
}

#[test]
fn reports_insufficient_data_and_invalid_flags() {
    let cutoff = "backtest --cutoff 2020-02-01";
    create_log(90, |id| vec![id], |_| 5).assert_fails(cutoff, 1, "repeat visit");
    create_log(3, |_| generate_periodic_days(3, 0, 90), |_| 5).assert_fails(
        cutoff,
        1,
        "10 customers",
    );
    create_log(20, |_| vec![31], |_| 5).assert_fails(cutoff, 2, "the cutoff is 2020-02-01");
    let log = create_log(20, |_| generate_periodic_days(3, 0, 91), |_| 5);
    log.assert_fails("backtest --cutoff 2019-01-01", 2, "first visit, on 2020-01-01");
    log.assert_fails("backtest --cutoff 2021-01-01", 2, "end of the holdout, 2020-03-31");
    log.assert_fails(&format!("{cutoff} --end 2020-01-15"), 2, "end of the holdout, 2020-01-15");
    let overrun = log.run(&format!("{cutoff} --end 2020-05-01"));
    assert!(String::from_utf8_lossy(&overrun.stderr).contains("the log ends on 2020-03-31"));
    log.assert_fails(&format!("{cutoff} --follow-up 52w"), 2, "the follow-up is 364d");
    log.assert_fails(&format!("{cutoff} --report no/such/directory.html"), 1, "--report");
}
