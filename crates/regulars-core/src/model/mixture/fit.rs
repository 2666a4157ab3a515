//! Maximum a posteriori estimation of a mixture.
//!
//! One pass over the customers gives each class its expected histogram of gaps. The gradient is
//! then computed from those histograms, at a cost that does not depend on the number of customers.

use multiversion::multiversion;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::clock::ModelClock;
use super::family::{LatentClass, MIN_PROBABILITY, MixtureFamily};
use super::log_tables::LogTables;
use crate::customer::{Day, History};
use crate::model::GapTable;
use crate::model::estimate::ParameterPrior;
use crate::model::numeric::optimise::{
    Optimiser, Optimum, invert_positive_definite, perturb_coordinate,
};
use crate::model::numeric::vector_ops::{ClassVector, add_scaled, apply_softmax, dot_product};

/// A customer's sufficient statistics.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GapPattern {
    cohort: u16,
    open_gap: u16,
    /// Each distinct completed gap and its count.
    gaps: Vec<(u16, u16)>,
}

/// The training data of a mixture: distinct gap patterns and their customer counts.
pub(in crate::model) struct MixtureSample<'a, F, const K: usize> {
    family: &'a F,
    parameters: Vec<ParameterPrior>,
    patterns: Vec<(GapPattern, f32)>,
    max_gap: usize,
}

/// The posterior weight on each row of the [`LogTables`].
struct ExpectedCounts<const K: usize> {
    log_likelihood: f64,
    cohorts: Vec<ClassVector<K>>,
    /// For completed gaps, and for open gaps.
    gaps: [Vec<ClassVector<K>>; 2],
}

/// The information matrix is estimated from at most this many patterns.
const MAX_INFORMATION_PATTERNS: usize = 3_000;

impl<'a, F: MixtureFamily<K>, const K: usize> MixtureSample<'a, F, K> {
    pub fn new<'h>(
        family: &'a F,
        histories: impl Iterator<Item = &'h History>,
        clock: &ModelClock,
        as_of: Day,
    ) -> Self {
        let (mut max_gap, mut gaps) = (1, Vec::new());
        let pattern = |history: &History| {
            gaps.clear();
            gaps.extend(clock.recent_gaps(history));
            gaps.sort_unstable();
            let open_gap = clock.open_gap(history, as_of);
            max_gap = max_gap.max(open_gap).max(gaps.last().copied().unwrap_or(0));
            let gap_counts = gaps
                .chunk_by(usize::eq)
                .map(|equal_gaps| (equal_gaps[0] as u16, equal_gaps.len() as u16));
            let cohort = clock.cohort_index(history) as u16;
            GapPattern { cohort, open_gap: open_gap as u16, gaps: gap_counts.collect() }
        };
        let mut all_patterns: Vec<GapPattern> =
            histories.filter(|history| !history.visits.is_empty()).map(pattern).collect();
        all_patterns.sort_unstable();
        let mut patterns: Vec<(GapPattern, f32)> = Vec::new();
        for pattern in all_patterns {
            match patterns.last_mut() {
                Some((last, count)) if *last == pattern => *count += 1.0,
                _ => patterns.push((pattern, 1.0)),
            }
        }
        MixtureSample { family, parameters: family.parameters(), patterns, max_gap }
    }

    /// Runs L-BFGS from `start` for at most `max_evaluations`, or until it is within a fraction of
    /// a standard error of the posterior mode. Also returns the covariance at `start`.
    pub fn maximise_posterior(
        &self,
        start: &[f64],
        max_evaluations: usize,
    ) -> (Optimum, Option<DMatrix<f64>>) {
        let (information, gradient) = self.compute_information(start);
        let optimiser = Optimiser {
            observation_count: 1.0,
            bound: ParameterPrior::BOUND,
            max_evaluations,
            tolerance: 0.2,
            initial_covariance: self.compute_damped_covariance(&information, &gradient),
        };
        let objective = |unconstrained: &[f64], gradient: &mut [f64]| {
            self.log_posterior(unconstrained, gradient)
        };
        (optimiser.find_maximum(objective, start), invert_positive_definite(information))
    }

    /// Far from the mode, the Newton step is too long. Levenberg-Marquardt damping adds prior
    /// precision until the step is under one prior standard deviation, which shortens it most in
    /// the flat directions.
    fn compute_damped_covariance(
        &self,
        information: &DMatrix<f64>,
        gradient: &DVector<f64>,
    ) -> Option<DMatrix<f64>> {
        let deviations = DVector::from_iterator(
            gradient.len(),
            self.parameters.iter().map(|prior| prior.standard_deviation),
        );
        let prior_precision =
            DMatrix::from_diagonal(&deviations.map(|deviation| deviation.powi(-2)));
        let damped_covariance = |doublings: i32| {
            invert_positive_definite(information + &prior_precision * (2_f64.powi(doublings) - 1.0))
        };
        let is_short_step = |covariance: &DMatrix<f64>| {
            (covariance * gradient).component_div(&deviations).norm() < 1.0
        };
        (0..40).filter_map(damped_covariance).find(is_short_step)
    }

    /// The information matrix and the gradient. The matrix is the prior precision plus the outer
    /// product of the customers' scores (Berndt, Hall, Hall and Hausman), which unlike the negative
    /// Hessian is positive definite at every point.
    fn compute_information(&self, unconstrained: &[f64]) -> (DMatrix<f64>, DVector<f64>) {
        // Well above the rounding error of the single-precision tables.
        const STEP: f64 = 5e-3;
        let stride = self.patterns.len().div_ceil(MAX_INFORMATION_PATTERNS);
        let sample = || self.patterns.iter().step_by(stride);
        let (classes, tables) = self.build_tables(unconstrained);
        let likelihoods = |unconstrained: &[f64]| -> Vec<f64> {
            let perturbed = self.family.build_classes(unconstrained);
            let changed = (perturbed != classes).then(|| self.build_tables(unconstrained).1);
            let shares = self.family.compute_shares(unconstrained, &perturbed);
            let log_tables =
                LogTables::new(&shares, changed.as_ref().unwrap_or(&tables), self.max_gap);
            sample().map(|(pattern, _)| compute_posterior(pattern, &log_tables).1).collect()
        };
        let unperturbed = likelihoods(unconstrained);
        let scores = |index| -> Vec<f64> {
            let perturbed = likelihoods(&perturb_coordinate(unconstrained, index, STEP));
            let weights = sample().map(|(_, count)| (f64::from(*count) * stride as f64).sqrt());
            perturbed
                .iter()
                .zip(&unperturbed)
                .zip(weights)
                .map(|((a, b), w)| w * (a - b) / STEP)
                .collect()
        };
        let scores: Vec<Vec<f64>> = (0..unconstrained.len()).into_par_iter().map(scores).collect();
        let information =
            DMatrix::from_fn(unconstrained.len(), unconstrained.len(), |row, column| {
                let prior = if row == column {
                    self.parameters[row].standard_deviation.powi(-2)
                } else {
                    0.0
                };
                prior + dot_product(&scores[row], &scores[column])
            });
        let mut gradient = vec![0.0; unconstrained.len()];
        self.log_posterior(unconstrained, &mut gradient);
        (information, DVector::from_vec(gradient))
    }

    fn build_tables(&self, unconstrained: &[f64]) -> ([F::Component; K], Vec<GapTable>) {
        let classes = self.family.build_classes(unconstrained);
        let tables = classes.iter().map(|class| class.build_table(self.max_gap)).collect();
        (classes, tables)
    }

    fn log_posterior(&self, unconstrained: &[f64], gradient: &mut [f64]) -> f64 {
        const STEP: f64 = 1e-5;
        let (classes, tables) = self.build_tables(unconstrained);
        let shares = self.family.compute_shares(unconstrained, &classes);
        let counts = self.compute_expected_counts(&LogTables::new(&shares, &tables, self.max_gap));
        // The derivative with respect to a table probability is its expected count divided by it.
        let class_derivatives = |class: usize| {
            [0, 1].map(|column| -> Vec<f64> {
                let rows = counts.gaps[column].iter().zip(tables[class].columns()[column]);
                rows.map(|(row, probability)| {
                    f64::from(row[class]) / (probability + MIN_PROBABILITY)
                })
                .collect()
            })
        };
        let table_derivatives: Vec<[Vec<f64>; 2]> = (0..K).map(class_derivatives).collect();
        let linear_term = |class: usize, table: &GapTable| -> f64 {
            table_derivatives[class]
                .iter()
                .zip(table.columns())
                .map(|(derivatives, probabilities)| dot_product(derivatives, probabilities))
                .sum()
        };
        let linear_terms: Vec<f64> =
            (0..K).map(|class| linear_term(class, &tables[class])).collect();
        gradient.par_iter_mut().enumerate().for_each(|(index, derivative)| {
            let unconstrained = perturb_coordinate(unconstrained, index, STEP);
            let perturbed = self.family.build_classes(&unconstrained);
            let changed = (0..K).filter(|&class| perturbed[class] != classes[class]);
            let gap_change: f64 = changed
                .map(|class| {
                    linear_term(class, &perturbed[class].build_table(self.max_gap))
                        - linear_terms[class]
                })
                .sum();
            let perturbed_shares = self.family.compute_shares(&unconstrained, &perturbed);
            let cells = perturbed_shares.as_flattened().iter().zip(shares.as_flattened());
            let share_change: f64 = cells
                .zip(counts.cohorts.as_flattened())
                .map(|((perturbed, share), &count)| f64::from(count) * (perturbed / share - 1.0))
                .sum();
            *derivative += (gap_change + share_change) / STEP;
        });
        counts.log_likelihood + ParameterPrior::ln_prior(&self.parameters, unconstrained, gradient)
    }

    /// Chunk boundaries depend only on the data, so the result is independent of the thread count.
    fn compute_expected_counts(&self, log_tables: &LogTables<K>) -> ExpectedCounts<K> {
        let chunk_len = self.patterns.len().div_ceil(16).max(8192);
        let count = |patterns: &[(GapPattern, f32)]| {
            let mut counts = ExpectedCounts {
                log_likelihood: 0.0,
                cohorts: vec![[0.0; K]; F::COHORT_COUNT],
                gaps: [0, 1].map(|_| vec![[0.0; K]; self.max_gap + 1]),
            };
            add_posteriors(patterns, log_tables, &mut counts);
            counts
        };
        let parts: Vec<ExpectedCounts<K>> =
            self.patterns.par_chunks(chunk_len).map(count).collect();
        parts.into_iter().reduce(ExpectedCounts::merge).unwrap_or_else(|| count(&[]))
    }
}

impl<const K: usize> ExpectedCounts<K> {
    fn merge(mut self, other: ExpectedCounts<K>) -> ExpectedCounts<K> {
        self.log_likelihood += other.log_likelihood;
        let totals = self.gaps.iter_mut().chain([&mut self.cohorts]);
        for (totals, terms) in totals.zip(other.gaps.iter().chain([&other.cohorts])) {
            add_scaled(totals.as_flattened_mut(), 1.0, terms.as_flattened());
        }
        self
    }
}

#[multiversion(targets = "simd")]
fn add_posteriors<const K: usize>(
    patterns: &[(GapPattern, f32)],
    log_tables: &LogTables<K>,
    counts: &mut ExpectedCounts<K>,
) {
    for (pattern, customers) in patterns {
        let (weights, log_likelihood) = compute_posterior(pattern, log_tables);
        counts.log_likelihood += f64::from(*customers) * log_likelihood;
        let [completed, open] = &mut counts.gaps;
        add_scaled(&mut counts.cohorts[usize::from(pattern.cohort)], *customers, &weights);
        add_scaled(&mut open[usize::from(pattern.open_gap)], *customers, &weights);
        for &(gap, gap_count) in &pattern.gaps {
            add_scaled(
                &mut completed[usize::from(gap)],
                customers * f32::from(gap_count),
                &weights,
            );
        }
    }
}

/// The posterior class probabilities of `pattern`, and its log-likelihood.
#[multiversion(targets = "simd")]
fn compute_posterior<const K: usize>(
    pattern: &GapPattern,
    log_tables: &LogTables<K>,
) -> (ClassVector<K>, f64) {
    let mut weights = log_tables.share[usize::from(pattern.cohort)];
    add_scaled(&mut weights, 1.0, &log_tables.survival[usize::from(pattern.open_gap)]);
    for &(gap, gap_count) in &pattern.gaps {
        add_scaled(&mut weights, gap_count.into(), &log_tables.mass[usize::from(gap)]);
    }
    let ln_total = apply_softmax(&mut weights);
    (weights, ln_total())
}
