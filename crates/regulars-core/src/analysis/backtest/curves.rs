//! Predicted and actual visits, grouped by probability, by past frequency and by week.

use rayon::prelude::*;
use serde::Serialize;
use statrs::statistics::Statistics;

use super::holdout::{
    HoldoutCustomer, HoldoutSplit, MAX_SCORER_COUNT, build_scorer, sample_customers,
};
use crate::analysis::checked_ratio;
use crate::customer::Day;
use crate::engine::{ModelSnapshot, Score};

/// The last frequency bin, which also holds all higher counts, as in the literature's plots.
pub(super) const MAX_REPEAT_BIN: usize = 7;
/// The sample size for the weekly curve. Each point rescores its customers, so the curve is
/// computed on a sample and scaled to the total.
const MAX_TRACKED_CUSTOMERS: usize = 2_000;

/// The customers whose `p_visit` is in one of ten equal-width bins.
#[derive(Debug, Serialize)]
pub struct CalibrationBin {
    /// The number of customers.
    pub customers: usize,
    /// Their mean predicted probability of a visit.
    pub mean_p_visit: f64,
    /// The share of them with a visit in the holdout.
    pub share_visited: f64,
}

/// The customers with the same number of repeat visits up to the cutoff.
#[derive(Debug, Serialize)]
pub struct FrequencyBin {
    /// The number of repeat visits. The last bin, 7, also holds higher counts.
    pub repeat_visits: usize,
    /// The number of customers.
    pub customers: usize,
    /// Their mean expected visits in the holdout.
    pub predicted_visits: f64,
    /// Their mean actual visits in the holdout.
    pub actual_visits: f64,
}

/// Known customers' repeat visits in one week.
#[derive(Debug, Serialize)]
pub struct WeeklyVisits {
    /// The last of the week's seven days.
    pub last_day: Day,
    /// The number of repeat visits.
    pub actual_visits: usize,
    /// The expected number of visits. `None` for weeks up to the cutoff.
    pub predicted_visits: Option<f64>,
}

pub(super) fn compute_calibration_bins(
    scores: &[Score],
    holdout_customers: &[HoldoutCustomer],
) -> Vec<CalibrationBin> {
    let pairs = scores.iter().zip(holdout_customers).map(|(score, customer)| {
        (
            ((score.p_visit * 10.0) as usize).min(9),
            score.p_visit,
            f64::from(customer.actual_visits > 0.0),
        )
    });
    let bin = |(_, customers, mean_p_visit, share_visited)| CalibrationBin {
        customers,
        mean_p_visit,
        share_visited,
    };
    compute_bin_means(pairs).into_iter().map(bin).collect()
}

pub(super) fn compute_frequency_bins(
    scores: &[Score],
    holdout_customers: &[HoldoutCustomer],
) -> Vec<FrequencyBin> {
    let pairs = scores.iter().zip(holdout_customers).map(|(score, customer)| {
        (
            (customer.prior_visit_count - 1).min(MAX_REPEAT_BIN),
            score.expected_visits,
            customer.actual_visits,
        )
    });
    let bin = |(repeat_visits, customers, predicted_visits, actual_visits)| FrequencyBin {
        repeat_visits,
        customers,
        predicted_visits,
        actual_visits,
    };
    compute_bin_means(pairs).into_iter().map(bin).collect()
}

/// Maps `(bin, predicted, actual)` items to `(bin, count, mean predicted, mean actual)` for each
/// non-empty bin.
fn compute_bin_means(
    pairs: impl Iterator<Item = (usize, f64, f64)>,
) -> Vec<(usize, usize, f64, f64)> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by_key(|pair| pair.0);
    let means = |bin: &[(usize, f64, f64)]| {
        let (predicted, actual) = (bin.iter().map(|pair| pair.1), bin.iter().map(|pair| pair.2));
        (bin[0].0, bin.len(), predicted.mean(), actual.mean())
    };
    pairs.chunk_by(|a, b| a.0 == b.0).map(means).collect()
}

/// Returns the whole weeks before and after the cutoff, aligned so that one week ends on it.
pub(super) fn compute_weekly_visits(
    snapshot: &ModelSnapshot,
    scores: &[Score],
    holdout: &HoldoutSplit,
) -> Vec<WeeklyVisits> {
    let HoldoutSplit { first_day, cutoff, end, known, .. } = holdout;
    let mut visits_by_day = vec![0; (*end - *first_day + 1) as usize];
    for visit in known.iter().flat_map(|customer| &customer.history.visits[1..]) {
        visits_by_day[(visit.day - *first_day) as usize] += 1;
    }

    let tracked = sample_customers(known.iter(), MAX_TRACKED_CUSTOMERS);
    let known_histories: Vec<_> =
        tracked.iter().map(|customer| (&customer.id, customer.known_history())).collect();
    let expected_until = |day: Day| {
        let scorer = build_scorer(snapshot, *cutoff, day);
        let scores =
            known_histories.iter().filter_map(|(id, history)| scorer.score_customer(id, history));
        scores.map(|score| score.expected_visits).sum::<f64>()
    };
    let expected_total: f64 = scores.iter().map(|score| score.expected_visits).sum();
    let scale = checked_ratio(expected_total, expected_until(*end)).unwrap_or(0.0);
    let weeks_after = holdout.day_count() / 7;
    let step = (weeks_after - 1).max(0) / MAX_SCORER_COUNT + 1;
    let knots: Vec<i32> = (0..weeks_after).step_by(step as usize).chain([weeks_after]).collect();
    let cumulative: Vec<f64> = knots
        .par_iter()
        .map(|&week| if week == 0 { 0.0 } else { scale * expected_until(*cutoff + 7 * week) })
        .collect();
    let predicted = |week: i32| {
        let knot_index = ((week - 1) / step) as usize;
        (cumulative[knot_index + 1] - cumulative[knot_index])
            / f64::from(knots[knot_index + 1] - knots[knot_index])
    };

    let weeks_before = (*cutoff - *first_day + 1) / 7;
    let week = |week_number: i32| {
        let last_day = *cutoff + 7 * week_number;
        let days = (last_day - 6).iter_through(last_day);
        WeeklyVisits {
            last_day,
            actual_visits: days.map(|day| visits_by_day[(day - *first_day) as usize]).sum(),
            predicted_visits: (week_number > 0).then(|| predicted(week_number)),
        }
    };
    (1 - weeks_before..=weeks_after).map(week).collect()
}
