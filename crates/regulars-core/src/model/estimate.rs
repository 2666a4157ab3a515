//! Fitted parameters by name: the form in which every model is printed and stored.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use statrs::function::logistic::{logistic, logit};

use super::error::{ModelError, check_range};
use super::numeric::optimise::Optimum;

/// The result of fitting one model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ParameterEstimates {
    /// The point estimates, by parameter name.
    pub parameters: BTreeMap<String, f64>,
    /// `None` where the data do not determine the parameter.
    #[serde(default)]
    pub standard_errors: BTreeMap<String, Option<f64>>,
    /// The log-likelihood at the estimates, excluding any prior.
    #[serde(default)]
    pub log_likelihood: f64,
}

/// The transformation from the optimiser's unconstrained value to a parameter.
#[derive(Clone, Copy, Debug)]
pub(super) enum ParameterScale {
    Positive,
    NonNegative,
    AboveOne,
    Probability,
    /// The identity, for slopes and logarithms.
    Signed,
}

impl ParameterScale {
    pub fn to_constrained(self, unconstrained: f64) -> f64 {
        match self {
            ParameterScale::Positive | ParameterScale::NonNegative => unconstrained.exp(),
            ParameterScale::AboveOne => 1.0 + unconstrained.exp(),
            ParameterScale::Probability => logistic(unconstrained),
            ParameterScale::Signed => unconstrained,
        }
    }

    pub fn to_unconstrained(self, value: f64) -> f64 {
        match self {
            ParameterScale::Positive | ParameterScale::NonNegative => value.ln(),
            ParameterScale::AboveOne => (value - 1.0).ln(),
            ParameterScale::Probability => logit(value),
            ParameterScale::Signed => value,
        }
    }

    fn derivative_at(self, unconstrained: f64) -> f64 {
        match self {
            ParameterScale::Positive | ParameterScale::NonNegative | ParameterScale::AboveOne => {
                unconstrained.exp()
            }
            ParameterScale::Probability => logistic(unconstrained) * logistic(-unconstrained),
            ParameterScale::Signed => 1.0,
        }
    }

    /// Wider than any fit reaches, and narrow enough that no forecast overflows.
    fn valid_range(self) -> RangeInclusive<f64> {
        match self {
            ParameterScale::Positive => 1e-12..=1e18,
            ParameterScale::NonNegative => 0.0..=1e18,
            ParameterScale::AboveOne => 1.0 + 1e-12..=1e18,
            ParameterScale::Probability => 0.0..=1.0,
            ParameterScale::Signed => -100.0..=100.0,
        }
    }
}

/// A parameter's name and scale, and a normal prior on its unconstrained value.
#[derive(Clone, Debug)]
pub(super) struct ParameterPrior {
    pub name: String,
    pub scale: ParameterScale,
    pub mean: f64,
    pub standard_deviation: f64,
}

impl ParameterPrior {
    /// The maximum absolute unconstrained value.
    pub const BOUND: f64 = 16.0;

    pub fn new(
        name: impl Into<String>,
        scale: ParameterScale,
        median: f64,
        standard_deviation: f64,
    ) -> ParameterPrior {
        let name = name.into();
        ParameterPrior { name, scale, mean: scale.to_unconstrained(median), standard_deviation }
    }

    pub fn collect_means(parameters: &[ParameterPrior]) -> Vec<f64> {
        parameters.iter().map(|parameter| parameter.mean).collect()
    }

    /// The log prior density, up to a constant. Adds its gradient to `gradient`.
    pub fn ln_prior(
        parameters: &[ParameterPrior],
        unconstrained: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        let term =
            |((parameter, unconstrained), derivative): ((&ParameterPrior, &f64), &mut f64)| {
                let z = (unconstrained - parameter.mean) / parameter.standard_deviation;
                *derivative -= z / parameter.standard_deviation;
                -0.5 * z * z
            };
        parameters.iter().zip(unconstrained).zip(gradient).map(term).sum()
    }
}

impl ParameterEstimates {
    /// From a posterior mode. The prior density is subtracted from the reported log-likelihood.
    pub(super) fn with_priors(
        parameters: &[ParameterPrior],
        mut optimum: Optimum,
        covariance: Option<&DMatrix<f64>>,
    ) -> ParameterEstimates {
        let unused = &mut vec![0.0; parameters.len()];
        optimum.log_likelihood -= ParameterPrior::ln_prior(parameters, &optimum.point, unused);
        let names: Vec<_> =
            parameters.iter().map(|parameter| (&parameter.name, parameter.scale)).collect();
        ParameterEstimates::new(&names, &optimum, covariance)
    }

    pub(super) fn get_unconstrained(
        &self,
        parameters: &[ParameterPrior],
    ) -> Result<Vec<f64>, ModelError> {
        let read_parameter = |ParameterPrior { name, scale, .. }: &ParameterPrior| {
            Ok(scale
                .to_unconstrained(self.get(name, *scale)?)
                .clamp(-ParameterPrior::BOUND, ParameterPrior::BOUND))
        };
        parameters.iter().map(read_parameter).collect()
    }

    /// Standard errors are derived from the unconstrained `covariance` by the delta method.
    pub(super) fn new(
        names: &[(impl AsRef<str>, ParameterScale)],
        optimum: &Optimum,
        covariance: Option<&DMatrix<f64>>,
    ) -> ParameterEstimates {
        let mut estimate =
            ParameterEstimates { log_likelihood: optimum.log_likelihood, ..Self::default() };
        for (index, ((name, scale), &unconstrained)) in names.iter().zip(&optimum.point).enumerate()
        {
            let error = covariance
                .map(|matrix| matrix[(index, index)].sqrt() * scale.derivative_at(unconstrained));
            estimate.insert(name.as_ref(), scale.to_constrained(unconstrained), error);
        }
        estimate
    }

    pub(super) fn insert(&mut self, name: &str, value: f64, standard_error: Option<f64>) {
        self.parameters.insert(name.into(), value);
        self.standard_errors.insert(name.into(), standard_error.filter(|error| error.is_finite()));
    }

    pub(super) fn get(&self, name: &str, scale: ParameterScale) -> Result<f64, ModelError> {
        let value =
            self.parameters.get(name).ok_or_else(|| ModelError::MissingParameter(name.into()))?;
        check_range(name, *value, scale.valid_range())
    }

    pub(super) fn get_all<const N: usize>(
        &self,
        names: &[(impl AsRef<str>, ParameterScale); N],
    ) -> Result<[f64; N], ModelError> {
        let mut values = [0.0; N];
        for (value, (name, scale)) in values.iter_mut().zip(names) {
            *value = self.get(name.as_ref(), *scale)?;
        }
        Ok(values)
    }
}
