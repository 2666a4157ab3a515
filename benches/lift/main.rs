//! Measures the bias and interval coverage of `lift` on simulated salons: `cargo bench --bench
//! lift`.

#[path = "../../tests/lift/salons.rs"]
mod salons;

use regulars_core::analysis::lift::CohortRule;
use salons::{
    make_growing_salon, make_quarterly_salon, modify_programme, run_trials, with_hidden_selection,
    without_effect,
};

const SEED_COUNT: u64 = 100;

fn main() {
    use CohortRule::{All, Paper};
    let with_later_joiners =
        |business| modify_programme(business, |programme| programme.join_probability = 0.05);
    let cases = [
        ("growing", All, make_growing_salon()),
        ("growing, no effect", All, without_effect(make_growing_salon(), 0.0)),
        ("growing, no effect, later joiners", All, without_effect(make_growing_salon(), 0.05)),
        ("growing, later joiners", All, with_later_joiners(make_growing_salon())),
        (
            "growing, no effect, hidden selection",
            All,
            with_hidden_selection(without_effect(make_growing_salon(), 0.05)),
        ),
        ("one quarter", All, make_quarterly_salon()),
        (
            "one quarter, no effect, later joiners",
            All,
            without_effect(make_quarterly_salon(), 0.05),
        ),
        ("one quarter", Paper, make_quarterly_salon()),
        (
            "one quarter, no effect, later joiners",
            Paper,
            without_effect(make_quarterly_salon(), 0.05),
        ),
    ];
    println!("{:40}cohort   truth  estimate  deviation  width  covered of {SEED_COUNT}", "salon");
    for (name, cohort, business) in cases {
        let summary = run_trials(&business, cohort, SEED_COUNT);
        println!(
            "{name:40}{:6}{:8.3}{:10.3}{:11.3}{:7.3}{:9}",
            format!("{cohort:?}"),
            summary.true_lift,
            summary.mean_lift,
            summary.deviation,
            summary.interval_width,
            summary.covered_count
        );
    }
}
