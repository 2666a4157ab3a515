//! Linear and logistic regression on sparse rows, with standard errors clustered by customer.
//!
//! The design matrix can have millions of rows, so it is generated one customer at a time and never
//! stored.

use nalgebra::{DMatrix, DVector};
use statrs::function::logistic::logistic;

use crate::analysis::lift::IntervalEstimate;

/// Added to the diagonal of the scaled normal equations, so that collinear dummies need not be
/// detected and dropped. Identified coefficients are unchanged to about seven digits.
const RIDGE: f64 = 1e-9;
const MAX_NEWTON_STEPS: usize = 40;
/// A logit coefficient of greater magnitude indicates separation: its estimate diverges.
const SEPARATION_THRESHOLD: f64 = 10.0;

#[derive(Clone, Copy, PartialEq)]
pub enum RegressionFamily {
    Linear,
    /// Linear, with an intercept for each customer.
    Within,
    Logit,
}

/// A column index and its value.
pub type SparseTerm = (usize, f64);

/// One customer's rows.
#[derive(Default)]
pub struct ObservationCluster {
    pub weight: f64,
    /// Each row's outcome and its end index in `terms`.
    rows: Vec<(f64, usize)>,
    terms: Vec<SparseTerm>,
}

impl ObservationCluster {
    #[inline]
    pub fn push_term(&mut self, column: usize, value: f64) {
        if value != 0.0 {
            self.terms.push((column, value));
        }
    }

    /// Completes a row that has the terms pushed since the previous row.
    #[inline]
    pub fn finish_row(&mut self, outcome: f64) {
        self.rows.push((outcome, self.terms.len()));
    }

    fn rows(&self) -> impl Iterator<Item = (f64, &[SparseTerm])> {
        let mut start = 0;
        self.rows
            .iter()
            .map(move |&(y, end)| (y, &self.terms[std::mem::replace(&mut start, end)..end]))
    }

    fn mean_residual(&self, coefficients: &DVector<f64>) -> f64 {
        let outcomes: f64 = self.rows.iter().map(|row| row.0).sum();
        (outcomes - sparse_dot(&self.terms, coefficients)) / self.rows.len() as f64
    }
}

#[inline]
fn sparse_dot(terms: &[SparseTerm], coefficients: &DVector<f64>) -> f64 {
    terms.iter().map(|&(column, value)| coefficients[column] * value).sum()
}

pub struct RegressionProblem<F> {
    pub family: RegressionFamily,
    pub column_count: usize,
    /// The number of leading columns to report; the rest are nuisance parameters.
    pub reported_column_count: usize,
    pub cluster_count: usize,
    /// Writes the rows of the cluster with the given index into an empty cluster.
    pub fill_cluster: F,
}

pub struct RegressionFit {
    /// One per reported column; `None` if the coefficient is not identified.
    pub estimates: Vec<Option<IntervalEstimate>>,
    pub observation_count: usize,
    /// R², or McFadden's pseudo-R² for a logit.
    pub r_squared: f64,
    /// For a logit, the mean predicted probability of the rows in which column 0 is set, without
    /// that term and with it.
    pub treated_rates: Option<[f64; 2]>,
}

/// The inverse of the information matrix. `collinearity` is near 0 for an identified column, and
/// sums to the rank deficiency.
struct InverseInformation {
    matrix: DMatrix<f64>,
    collinearity: DVector<f64>,
}

impl<F: Fn(usize, &mut ObservationCluster)> RegressionProblem<F> {
    pub fn fit_coefficients(&self) -> Option<DVector<f64>> {
        self.run_newton().map(|(coefficients, _)| coefficients)
    }

    /// The small-sample factor is `G/(G-1) (N-1)/(N-K)` for G clusters, N rows and rank K, where K
    /// excludes the customer intercepts.
    pub fn fit(&self) -> Option<RegressionFit> {
        let reported_count = self.reported_column_count;
        let (coefficients, inverse) = self.run_newton()?;
        let inverse_columns: Vec<_> =
            (0..reported_count).map(|j| inverse.matrix.column(j).into_owned()).collect();
        let (mut variances, mut influences) =
            (vec![0.0; reported_count], vec![0.0; reported_count]);
        let (mut cluster_count, mut observation_count, mut loss) = (0.0, 0, 0.0);
        let (mut moments, mut treated) = ([0.0; 3], [0.0; 3]);
        self.for_each_cluster(|cluster| {
            let weight = cluster.weight;
            let intercept = match self.family {
                RegressionFamily::Within => cluster.mean_residual(&coefficients),
                _ => 0.0,
            };
            influences.fill(0.0);
            for (outcome, terms) in cluster.rows() {
                let predictor = intercept + sparse_dot(terms, &coefficients);
                let residual = outcome - self.apply_inverse_link(predictor);
                for (influence, inverse_column) in influences.iter_mut().zip(&inverse_columns) {
                    *influence += weight * residual * sparse_dot(terms, inverse_column);
                }
                add_weighted(&mut moments, weight, [1.0, outcome, outcome * outcome]);
                if self.family != RegressionFamily::Logit {
                    loss += weight * residual * residual;
                    continue;
                }
                loss -= weight * (-residual.abs()).ln_1p();
                if terms[0].0 == 0 {
                    let untreated = logistic(predictor - coefficients[0]);
                    add_weighted(&mut treated, weight, [1.0, untreated, outcome - residual]);
                }
            }
            variances
                .iter_mut()
                .zip(&influences)
                .for_each(|(sum, influence)| *sum += influence * influence);
            cluster_count += 1.0;
            observation_count += cluster.rows.len();
        });

        let (row_count, rank) = (
            observation_count as f64,
            (self.column_count as f64 - inverse.collinearity.sum()).round(),
        );
        if cluster_count < 2.0 || row_count <= rank {
            return None;
        }
        let small_sample_factor =
            cluster_count / (cluster_count - 1.0) * (row_count - 1.0) / (row_count - rank);
        let estimate_column = |column: usize| {
            let is_separated = self.family == RegressionFamily::Logit
                && coefficients[column].abs() > SEPARATION_THRESHOLD;
            (inverse.collinearity[column] < 1e-4 && !is_separated).then(|| {
                IntervalEstimate::from_standard_error(
                    coefficients[column],
                    (small_sample_factor * variances[column]).sqrt(),
                )
            })
        };
        let ([total, sum, squares], mean) = (moments, moments[1] / moments[0]);
        let null_loss = match self.family {
            RegressionFamily::Logit => -sum * mean.ln() - (total - sum) * (-mean).ln_1p(),
            _ => squares - sum * mean,
        };
        Some(RegressionFit {
            estimates: (0..reported_count).map(estimate_column).collect(),
            observation_count,
            r_squared: 1.0 - loss / null_loss,
            treated_rates: (treated[0] > 0.0)
                .then(|| [1, 2].map(|index| treated[index] / treated[0])),
        })
    }

    fn apply_inverse_link(&self, predictor: f64) -> f64 {
        if self.family == RegressionFamily::Logit { logistic(predictor) } else { predictor }
    }

    fn for_each_cluster(&self, mut callback: impl FnMut(&ObservationCluster)) {
        let mut cluster = ObservationCluster::default();
        for index in 0..self.cluster_count {
            cluster.rows.clear();
            cluster.terms.clear();
            (self.fill_cluster)(index, &mut cluster);
            if !cluster.rows.is_empty() {
                callback(&cluster);
            }
        }
    }

    /// Newton's method. A linear model converges in one step.
    fn run_newton(&self) -> Option<(DVector<f64>, InverseInformation)> {
        let mut coefficients = DVector::zeros(self.column_count);
        for _ in 0..MAX_NEWTON_STEPS {
            let (information, score) = self.build_normal_equations(&coefficients);
            let scale =
                information.diagonal().map(|d| if d > 1e-9 { d.sqrt().recip() } else { 0.0 });
            let scales = &scale * scale.transpose();
            let ridge = DMatrix::from_diagonal_element(self.column_count, self.column_count, RIDGE);
            let factor = (information.component_mul(&scales) + ridge).cholesky()?;
            let step = factor.solve(&score.component_mul(&scale)).component_mul(&scale);
            coefficients += &step;
            // A dummy whose rows all have the same outcome diverges, so only the reported
            // coefficients must converge.
            let newton_decrement = step.dot(&score);
            let has_converged = newton_decrement < 1e-7
                || newton_decrement < 1e-7 * self.cluster_count as f64
                    && step.rows(0, self.reported_column_count).amax() < 1e-7;
            if self.family != RegressionFamily::Logit || has_converged {
                let inverse = factor.inverse();
                let collinearity = inverse.diagonal() * RIDGE;
                return Some((
                    coefficients,
                    InverseInformation { matrix: inverse.component_mul(&scales), collinearity },
                ));
            }
        }
        None
    }

    fn build_normal_equations(&self, coefficients: &DVector<f64>) -> (DMatrix<f64>, DVector<f64>) {
        let mut information = DMatrix::zeros(self.column_count, self.column_count);
        let mut score = DVector::zeros(self.column_count);
        let mut add_row = |terms: &[SparseTerm], curvature: f64, residual: f64| {
            for &(column, value) in terms {
                score[column] += residual * value;
                for &(row, other) in terms {
                    information[(row, column)] += curvature * value * other;
                }
            }
        };
        let mut sums: Vec<SparseTerm> = Vec::new();
        self.for_each_cluster(|cluster| {
            let weight = cluster.weight;
            for (outcome, terms) in cluster.rows() {
                let mean = self.apply_inverse_link(sparse_dot(terms, coefficients));
                let variance =
                    if self.family == RegressionFamily::Logit { mean * (1.0 - mean) } else { 1.0 };
                add_row(terms, weight * variance, weight * (outcome - mean));
            }
            if self.family == RegressionFamily::Within {
                // Demeaning within the cluster is a rank-one update.
                sums.clone_from(&cluster.terms);
                sums.sort_unstable_by_key(|term| term.0);
                sums.dedup_by(|next, kept| {
                    kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
                    next.0 == kept.0
                });
                let row_count = cluster.rows.len() as f64;
                add_row(&sums, -weight / row_count, -weight * cluster.mean_residual(coefficients));
            }
        });
        (information, score)
    }
}

fn add_weighted(totals: &mut [f64; 3], weight: f64, terms: [f64; 3]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += weight * term);
}
