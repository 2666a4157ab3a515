//! Maximum likelihood on argmin's L-BFGS, adding bounds, an evaluation limit and a convergence
//! check.

use std::cell::RefCell;

use argmin::core::{CostFunction, Error, Executor, Gradient};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::vector_ops::add_scaled;

/// A function that takes unconstrained parameters (logarithms and logits), adds the
/// log-likelihood's gradient to its zeroed second argument, and returns the log-likelihood: the sum
/// over observations, not the mean.
pub trait Objective: Fn(&[f64], &mut [f64]) -> f64 {}
impl<F: Fn(&[f64], &mut [f64]) -> f64> Objective for F {}

/// The settings of a bounded L-BFGS maximisation.
#[derive(Clone, Debug)]
pub struct Optimiser {
    /// The divisor of the log-likelihood, which makes `tolerance` independent of the sample size.
    pub observation_count: f64,
    /// The maximum absolute value of each unconstrained parameter.
    pub bound: f64,
    /// The maximum number of evaluations of the objective.
    pub max_evaluations: usize,
    /// The norm of the mean gradient at which the optimiser stops.
    pub tolerance: f64,
    /// An approximate covariance of the estimate, used as a preconditioner. If it is present,
    /// gradients are measured in coordinates in which it is the identity.
    pub initial_covariance: Option<DMatrix<f64>>,
}

/// The result of [`Optimiser::find_maximum`].
#[derive(Clone, Debug, PartialEq)]
pub struct Optimum {
    /// The best point evaluated, or the initial point if the objective was never finite.
    pub point: Vec<f64>,
    /// The objective's value at `point`.
    pub log_likelihood: f64,
    /// Whether the gradient norm at `point` is at most 100 times the tolerance.
    pub converged: bool,
}

impl Optimiser {
    /// The default settings for an objective that sums over `observation_count` observations.
    pub fn new(observation_count: f64) -> Optimiser {
        let observation_count = observation_count.max(1.0);
        Optimiser {
            observation_count,
            bound: 14.0,
            max_evaluations: 600,
            tolerance: 1e-6,
            initial_covariance: None,
        }
    }

    /// Maximises `objective` from `start`, restarting L-BFGS if it stops before convergence.
    pub fn find_maximum(&self, objective: impl Objective, start: &[f64]) -> Optimum {
        const MAX_ATTEMPTS: usize = 4;
        let cholesky = self
            .initial_covariance
            .as_ref()
            .and_then(|matrix| (matrix * self.observation_count).cholesky());
        let origin = vec![0.0; start.len()];
        let initial = ObjectiveEvaluation {
            steps: origin,
            cost: f64::INFINITY,
            ..ObjectiveEvaluation::default()
        };
        let problem = PreconditionedProblem {
            optimiser: self,
            objective: &objective,
            start: DVector::from_column_slice(start),
            axes: cholesky
                .map_or(DMatrix::identity(start.len(), start.len()), |cholesky| cholesky.l()),
            state: RefCell::new(EvaluationState {
                last: ObjectiveEvaluation::default(),
                best: initial,
                evaluation_count: 0,
            }),
        };
        for _ in 0..MAX_ATTEMPTS {
            let before = problem.state.borrow().best.clone();
            // A failed line search or the evaluation limit ends the run. `state` keeps the best
            // point.
            let _ = problem.run_lbfgs(before.steps);
            let best = &problem.state.borrow().best;
            if best.gradient_norm() <= self.tolerance
                || before.cost - best.cost < self.tolerance.powi(2)
            {
                break;
            }
        }
        let best = problem.state.borrow().best.clone();
        Optimum {
            converged: best.cost.is_finite() && best.gradient_norm() <= 100.0 * self.tolerance,
            log_likelihood: if best.cost.is_finite() {
                best.log_likelihood
            } else {
                f64::NEG_INFINITY
            },
            point: self.clamp_to_bounds(problem.to_parameters(&best.steps).as_slice()),
        }
    }

    fn clamp_to_bounds(&self, point: &[f64]) -> Vec<f64> {
        point.iter().map(|value| value.clamp(-self.bound, self.bound)).collect()
    }
}

#[derive(Clone, Default)]
struct ObjectiveEvaluation {
    /// The offset from the initial point, in preconditioned coordinates.
    steps: Vec<f64>,
    log_likelihood: f64,
    cost: f64,
    gradient: Vec<f64>,
}

impl ObjectiveEvaluation {
    fn gradient_norm(&self) -> f64 {
        self.gradient.iter().map(|part| part * part).sum::<f64>().sqrt()
    }
}

struct EvaluationState {
    last: ObjectiveEvaluation,
    best: ObjectiveEvaluation,
    evaluation_count: usize,
}

struct PreconditionedProblem<'a> {
    optimiser: &'a Optimiser,
    /// A trait object, so that the solver is compiled once rather than for each model.
    objective: &'a dyn Objective,
    start: DVector<f64>,
    axes: DMatrix<f64>,
    state: RefCell<EvaluationState>,
}

impl PreconditionedProblem<'_> {
    fn to_parameters(&self, steps: &[f64]) -> DVector<f64> {
        &self.start + &self.axes * DVector::from_column_slice(steps)
    }

    fn run_lbfgs(&self, steps: Vec<f64>) -> Result<(), Error> {
        const LBFGS_HISTORY_LEN: usize = 20;
        let Optimiser { tolerance, max_evaluations, .. } = *self.optimiser;
        let solver = LBFGS::new(MoreThuenteLineSearch::new(), LBFGS_HISTORY_LEN)
            .with_tolerance_grad(tolerance)?
            .with_tolerance_cost(0.1 * tolerance * tolerance)?;
        let executor = Executor::new(self, solver);
        executor
            .configure(|solver_state| solver_state.param(steps).max_iters(max_evaluations as u64))
            .run()
            .map(drop)
    }

    /// Evaluates the objective at `steps` and stores the result in `state.last`. The line search
    /// does not terminate on a non-finite cost, so such a cost is replaced by one above the best.
    fn evaluate_at(&self, steps: &[f64]) -> Result<(), Error> {
        let mut state = self.state.borrow_mut();
        if state.last.steps == steps {
            return Ok(());
        }
        state.evaluation_count += 1;
        if state.evaluation_count > self.optimiser.max_evaluations
            || steps.iter().any(|step| !step.is_finite())
        {
            return Err(Error::msg("max_evaluations is exceeded or a step is not finite"));
        }
        let point = self.to_parameters(steps);
        let clamped = self.optimiser.clamp_to_bounds(point.as_slice());
        let mut derivatives = DVector::zeros(steps.len());
        let log_likelihood = (self.objective)(&clamped, derivatives.as_mut_slice());
        let mut cost = -log_likelihood / self.optimiser.observation_count;
        for ((derivative, value), clamped) in derivatives.iter_mut().zip(&point).zip(clamped) {
            let excess = value - clamped;
            cost += 0.5 * excess * excess;
            *derivative = if excess == 0.0 {
                -*derivative / self.optimiser.observation_count
            } else {
                excess
            };
        }
        let gradient = self.axes.tr_mul(&derivatives).as_slice().to_vec();
        let mut evaluation =
            ObjectiveEvaluation { steps: steps.to_vec(), log_likelihood, cost, gradient };
        if !(cost + evaluation.gradient_norm()).is_finite() {
            if !state.best.cost.is_finite() {
                return Err(Error::msg("the objective is not finite at the initial point"));
            }
            evaluation.cost = state.best.cost + 10.0;
            evaluation.gradient.fill(0.0);
        } else if cost < state.best.cost {
            state.best = evaluation.clone();
        }
        state.last = evaluation;
        Ok(())
    }
}

impl CostFunction for &PreconditionedProblem<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    fn cost(&self, point: &Vec<f64>) -> Result<f64, Error> {
        self.evaluate_at(point).map(|()| self.state.borrow().last.cost)
    }
}

impl Gradient for &PreconditionedProblem<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;
    fn gradient(&self, point: &Vec<f64>) -> Result<Vec<f64>, Error> {
        self.evaluate_at(point).map(|()| self.state.borrow().last.gradient.clone())
    }
}

/// Wraps `log_likelihood` as an [`Objective`] whose gradient is computed by central differences.
pub fn with_numeric_gradient(log_likelihood: impl Fn(&[f64]) -> f64) -> impl Objective {
    const STEP: f64 = 1e-5;
    move |point: &[f64], gradient: &mut [f64]| {
        for (index, derivative) in gradient.iter_mut().enumerate() {
            let at = |step| log_likelihood(&perturb_coordinate(point, index, step));
            *derivative += (at(STEP) - at(-STEP)) / (2.0 * STEP);
        }
        log_likelihood(point)
    }
}

pub fn perturb_coordinate(point: &[f64], index: usize, step: f64) -> Vec<f64> {
    let mut perturbed = point.to_vec();
    perturbed[index] += step;
    perturbed
}

/// The covariance of the unconstrained parameters at a maximum: the inverse of the negative
/// Hessian. `None` if that matrix is not positive definite.
pub fn estimate_covariance(objective: impl Objective, point: &[f64]) -> Option<DMatrix<f64>> {
    const STEP: f64 = 1e-4;
    let size = point.len();
    let gradient_at = |point: &[f64]| {
        let mut gradient = vec![0.0; size];
        objective(point, &mut gradient);
        gradient
    };
    let unperturbed = gradient_at(point);
    let perturbed: Vec<_> =
        (0..size).map(|index| gradient_at(&perturb_coordinate(point, index, STEP))).collect();
    let information = DMatrix::from_fn(size, size, |row, column| {
        (unperturbed[row] - perturbed[column][row] + unperturbed[column] - perturbed[row][column])
            / (2.0 * STEP)
    });
    invert_positive_definite(information)
}

/// The inverse of a positive definite matrix.
pub fn invert_positive_definite(information: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let inverse = information.cholesky()?.inverse();
    inverse.iter().all(|entry| entry.is_finite()).then_some(inverse)
}

/// Sums a log-likelihood and its gradient over fixed chunks in a fixed order, so that the result
/// does not depend on the number of threads.
pub fn sum_in_chunks<T: Sync>(
    items: &[T],
    chunk_len: usize,
    gradient: &mut [f64],
    term: impl Fn(&[T], &mut [f64]) -> f64 + Sync,
) -> f64 {
    if items.len() <= chunk_len {
        return term(items, gradient);
    }
    let size = gradient.len();
    let part = |chunk| {
        let mut gradient = vec![0.0; size];
        (term(chunk, &mut gradient), gradient)
    };
    let parts: Vec<_> = items.par_chunks(chunk_len).map(part).collect();
    parts.iter().for_each(|(_, part)| add_scaled(gradient, 1.0, part));
    parts.iter().map(|(value, _)| value).sum()
}

/// Maximises the likelihood that `build_objective` creates from a set of rows. A large set is first
/// fitted on a subsample, whose estimate and covariance leave only a few steps on the full set.
pub fn fit_rows<T: Copy, F: Objective>(
    rows: &[T],
    start: &[f64],
    build_objective: impl Fn(Vec<T>) -> F,
) -> (Optimum, Option<DMatrix<f64>>) {
    const SAMPLE_SIZE: usize = 10_000;
    let mut optimiser = Optimiser::new(rows.len() as f64);
    let mut start = start.to_vec();
    if rows.len() > 4 * SAMPLE_SIZE {
        let sample: Vec<T> = rows.iter().step_by(rows.len() / SAMPLE_SIZE).copied().collect();
        let size = sample.len() as f64;
        let objective = build_objective(sample);
        start = Optimiser::new(size).find_maximum(&objective, &start).point;
        optimiser.initial_covariance = estimate_covariance(&objective, &start)
            .map(|matrix| matrix * (size / optimiser.observation_count));
    }
    let objective = build_objective(rows.to_vec());
    let optimum = optimiser.find_maximum(&objective, &start);
    let covariance_matrix = estimate_covariance(&objective, &optimum.point);
    (optimum, covariance_matrix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn optimiser_returns_finite_point_if_maximum_is_in_nan_region() {
        let objective =
            with_numeric_gradient(|x| if x[0] > 1.0 { f64::NAN } else { -(x[0] - 3.0).powi(2) });
        let optimum = Optimiser::new(1.0).find_maximum(objective, &[-5.0]);
        assert!(!optimum.converged && (-5.0..=1.0).contains(&optimum.point[0]), "{optimum:?}");
        assert!(optimum.log_likelihood.is_finite(), "{optimum:?}");
    }

    #[test]
    fn optimiser_returns_initial_point_if_objective_is_always_nan() {
        let objective = |_: &[f64], _: &mut [f64]| f64::NAN;
        assert_eq!(
            Optimiser::new(1.0).find_maximum(objective, &[2.0]),
            Optimum { point: vec![2.0], log_likelihood: f64::NEG_INFINITY, converged: false }
        );
    }
}
