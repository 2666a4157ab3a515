//! Propensity score matching: each member's nearest control, with replacement, within a caliper.

use statrs::function::logistic::logistic;
use statrs::statistics::Statistics;

use super::outcome::{OutcomeExtractor, RegressionOutcome};
use super::panel::PanelUnit;
use super::regression::{ObservationCluster, RegressionFamily, RegressionProblem};
use crate::analysis::lift::CohortRule;
use crate::analysis::lift::cohort::Subject;
use crate::analysis::lift::estimate::standardise_columns;

const CALIPER: f64 = 0.001;
const COVARIATE_COUNT: usize = 6;
const MONTH_DAYS: f64 = 365.25 / 12.0;

pub(super) fn match_controls(units: &mut [PanelUnit], extractor: OutcomeExtractor) {
    let Some(scores) = estimate_propensity_scores(units, extractor) else { return };
    let (members, mut controls): (Vec<usize>, Vec<usize>) =
        (0..units.len()).partition(|&unit| units[unit].is_member);
    controls.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    let sorted_scores: Vec<f64> = controls.iter().map(|&control| scores[control]).collect();

    // Controls with equal scores are used round-robin. `use_counts` holds the counter of each run
    // of ties at the run's first index.
    let mut use_counts = vec![0; controls.len()];
    for member in members {
        let distance = |other: f64| (other - scores[member]).abs();
        let upper_index = sorted_scores.partition_point(|&score| score < scores[member]);
        let neighbours =
            &sorted_scores[upper_index.saturating_sub(1)..sorted_scores.len().min(upper_index + 1)];
        let nearest = neighbours.iter().min_by(|&&a, &&b| distance(a).total_cmp(&distance(b)));
        let Some(&nearest) = nearest.filter(|&&score| distance(score) <= CALIPER) else { continue };
        let tie_start = sorted_scores.partition_point(|&score| score < nearest);
        let tie_count = sorted_scores[tie_start..].partition_point(|&score| score <= nearest);
        units[controls[tie_start + use_counts[tie_start] % tie_count]].match_count += 1;
        use_counts[tie_start] += 1;
        units[member].match_count = 1;
    }
}

/// Returns each unit's probability of being an automatic member, given its pre-launch visits.
fn estimate_propensity_scores(
    units: &[PanelUnit],
    extractor: OutcomeExtractor,
) -> Option<Vec<f64>> {
    let mut rows: Vec<_> =
        units.iter().map(|unit| compute_covariates(unit.subject, extractor)).collect();
    standardise_columns(&mut rows);
    let fill_cluster = |index: usize, cluster: &mut ObservationCluster| {
        cluster.weight = 1.0;
        rows[index]
            .iter()
            .enumerate()
            .for_each(|(column, &value)| cluster.push_term(column, value));
        cluster.push_term(COVARIATE_COUNT, 1.0);
        cluster.finish_row(units[index].is_member.into());
    };
    let problem = RegressionProblem {
        family: RegressionFamily::Logit,
        column_count: COVARIATE_COUNT + 1,
        reported_column_count: COVARIATE_COUNT + 1,
        cluster_count: rows.len(),
        fill_cluster,
    };
    let coefficients = problem.fit_coefficients()?;
    let predictor = |row: &[f64; COVARIATE_COUNT]| -> f64 {
        row.iter().chain(&[1.0]).zip(&coefficients).map(|(value, slope)| value * slope).sum()
    };
    Some(rows.iter().map(|row| logistic(predictor(row))).collect())
}

/// Returns the paper's four covariates, then tenure and recency. The last two are zero for
/// `CohortRule::Paper`.
fn compute_covariates(subject: &Subject, extractor: OutcomeExtractor) -> [f64; COVARIATE_COUNT] {
    let launch = extractor.cohort.launch;
    let spends = (0..subject.pre_launch_count)
        .filter_map(|index| extractor.extract_outcome(RegressionOutcome::NetSpend, subject, index));
    let spend = Some(spends.mean()).filter(|mean| mean.is_finite()).unwrap_or(0.0);
    let product_share =
        subject.pre_launch_visits().iter().map(|visit| f64::from(visit.bought_product)).mean();
    let (visit_count, tenure) = (subject.pre_launch_count as f64, subject.tenure_days(launch));
    let visits_per_month = visit_count / (tenure / MONTH_DAYS).max(1.0);
    let indicator = f64::from(extractor.settings.cohort == CohortRule::All);
    [
        spend,
        product_share,
        visit_count,
        visits_per_month,
        indicator * tenure,
        indicator * subject.recency_days(launch),
    ]
}
