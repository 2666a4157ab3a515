//! Entropy balancing: reweights a segment's controls so that their mean tenure, recency and visit
//! count match the members', while staying as close as possible to the current weights.

use nalgebra::SVector;

use super::cohort::{CohortSegment, Subject};
use super::estimate::standardise_columns;
use crate::customer::Day;
use crate::model::optimise::Optimiser;

const COVARIATE_COUNT: usize = 6;
type CovariateVector = SVector<f64, COVARIATE_COUNT>;

/// L2 penalty on the multipliers. It allows a small imbalance so that the weights stay finite when
/// no control resembles the members.
const RIDGE_PENALTY: f64 = 0.002;

pub(super) fn balance_control_weights(segment: &mut CohortSegment, launch: Day) {
    let mut rows: Vec<_> =
        segment.subjects().map(|subject| compute_covariates(subject, launch)).collect();
    standardise_columns(&mut rows);
    let (members, controls) = rows.split_at(segment.members.len());
    let member_means =
        members.iter().map(|&row| CovariateVector::from(row)).sum::<CovariateVector>()
            / members.len() as f64;
    let offset = |(&row, control): (&[f64; COVARIATE_COUNT], &Subject)| {
        (CovariateVector::from(row) - member_means, control.weight)
    };
    let offsets: Vec<(CovariateVector, f64)> =
        controls.iter().zip(&segment.controls).map(offset).collect();

    let dual_objective = |multipliers: &[f64], gradient: &mut [f64]| {
        let multipliers = CovariateVector::from_column_slice(multipliers);
        let (mut total_weight, mut imbalance) = (0.0, CovariateVector::zeros());
        for (offset, base_weight) in &offsets {
            let weight = base_weight * offset.dot(&multipliers).exp();
            total_weight += weight;
            imbalance += offset * weight;
        }
        gradient
            .copy_from_slice((-imbalance / total_weight - multipliers * RIDGE_PENALTY).as_slice());
        -total_weight.ln() - RIDGE_PENALTY * multipliers.norm_squared() / 2.0
    };
    let optimiser = Optimiser { tolerance: 1e-5, ..Optimiser::new(1.0) };
    let multipliers = CovariateVector::from_column_slice(
        &optimiser.find_maximum(dual_objective, &[0.0; COVARIATE_COUNT]).point,
    );

    let weights: Vec<f64> = offsets
        .iter()
        .map(|(offset, base_weight)| base_weight * offset.dot(&multipliers).exp())
        .collect();
    let mean_weight = weights.iter().sum::<f64>() / weights.len() as f64;
    for (control, weight) in segment.controls.iter_mut().zip(weights) {
        control.weight = weight / mean_weight;
    }
}

/// Recency enters in three forms because the dormancy probability is strongly nonlinear in it.
fn compute_covariates(subject: &Subject, launch: Day) -> [f64; COVARIATE_COUNT] {
    let (tenure, recency) = (subject.tenure_days(launch), subject.recency_days(launch));
    let log_visit_count = (subject.pre_launch_count as f64).ln();
    [tenure, tenure.sqrt(), recency, recency.sqrt(), (recency + 7.0).ln(), log_visit_count]
}
