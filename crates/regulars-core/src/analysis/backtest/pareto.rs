//! The Pareto/NBD fit (Naidu and Putchala, Table 5 and Figures 1 to 3).

use serde::Serialize;

use super::curves::MAX_REPEAT_BIN;
use super::holdout::HoldoutSplit;
use crate::model::Model;

/// Pareto/NBD parameters and goodness of fit. The unit of time is one week.
#[derive(Debug, Serialize)]
pub struct ParetoFit {
    /// The shape of the visit rate's gamma distribution.
    pub r: f64,
    /// The rate parameter of the visit rate's gamma distribution.
    pub alpha: f64,
    /// The shape of the dropout rate's gamma distribution.
    pub s: f64,
    /// The rate parameter of the dropout rate's gamma distribution.
    pub beta: f64,
    /// The log-likelihood of the fit.
    pub log_likelihood: f64,
    /// The number of customers with 0, 1, ..., and 7 or more repeat visits up to the cutoff.
    pub actual_customers: [usize; MAX_REPEAT_BIN + 1],
    /// The expected values of `actual_customers` under the model.
    pub expected_customers: [f64; MAX_REPEAT_BIN + 1],
}

impl ParetoFit {
    pub(super) fn from_model(model: &Model, holdout: &HoldoutSplit) -> Option<ParetoFit> {
        let estimate = model.estimate();
        let get_parameter = |name: &str| estimate.parameters.get(name).copied();
        let mut fit = ParetoFit {
            r: get_parameter("r")?,
            alpha: get_parameter("alpha")?,
            s: get_parameter("s")?,
            beta: get_parameter("beta")?,
            log_likelihood: estimate.log_likelihood,
            actual_customers: Default::default(),
            expected_customers: Default::default(),
        };
        let mut customers_by_age = vec![0.0; (holdout.cutoff - holdout.first_day + 1) as usize];
        for customer in &holdout.known {
            fit.actual_customers[(customer.prior_visit_count - 1).min(MAX_REPEAT_BIN)] += 1;
            customers_by_age[(holdout.cutoff - customer.first_visit()) as usize] += 1.0;
        }
        for repeat_count in 0..MAX_REPEAT_BIN {
            fit.expected_customers[repeat_count] =
                fit.compute_expected_customers(repeat_count, &customers_by_age);
        }
        let expected_below_max: f64 = fit.expected_customers.iter().sum();
        fit.expected_customers[MAX_REPEAT_BIN] =
            (holdout.known.len() as f64 - expected_below_max).max(0.0);
        Some(fit)
    }

    /// Returns the expected number of customers with `repeat_count` repeat visits. Each customer
    /// contributes one term for being alive at the cutoff, and one for each possible dropout day.
    fn compute_expected_customers(
        &self,
        repeat_count: usize,
        customers_by_age_days: &[f64],
    ) -> f64 {
        let survival = |days: f64| (-self.s * (days / 7.0 / self.beta).ln_1p()).exp();
        let negative_binomial = |days: f64| {
            let weeks = days / 7.0;
            let p_zero = (-self.r * (weeks / self.alpha).ln_1p()).exp();
            let term_ratio = |k: f64| (self.r + k) / (k + 1.0) * weeks / (self.alpha + weeks);
            p_zero * (0..repeat_count).map(|k| term_ratio(k as f64)).product::<f64>()
        };
        let (mut expected, mut after_dropout) = (0.0, 0.0);
        for (age, customers) in (0..).map(f64::from).zip(customers_by_age_days) {
            expected += customers * (survival(age) * negative_binomial(age) + after_dropout);
            after_dropout += (survival(age) - survival(age + 1.0)) * negative_binomial(age + 0.5);
        }
        expected
    }
}
