//! The errors of fitting and of validating a model, and the limits that they report.

use std::ops::RangeInclusive;

/// The value of `format` in a model's JSON.
pub(super) const MODEL_FORMAT_VERSION: u32 = 1;
pub(super) const MIN_CUSTOMER_COUNT: usize = 10;
pub(super) const MIN_REPEAT_CUSTOMER_COUNT: usize = 3;

/// The reason that a model cannot be fitted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FitError {
    /// Fewer than 10 customers have a visit. Holds their number.
    #[error("too little history: a model needs {MIN_CUSTOMER_COUNT} customers, and there are {0}")]
    TooFewCustomers(usize),
    /// Fewer than 3 customers have a repeat visit. Holds their number.
    #[error(
        "too little history: a model needs {MIN_REPEAT_CUSTOMER_COUNT} customers with a repeat \
         visit on a later day, and there are {0}"
    )]
    TooFewRepeatCustomers(usize),
    /// Gamma-Gamma was requested, but no repeat visit has a positive amount.
    #[error("gamma-gamma needs repeat visits with amounts above zero; use --spend-model mean")]
    NoRepeatSpend,
    /// The fitted parameters fail [`Model::validate`](super::Model::validate).
    #[error("the fit found no usable parameters ({0}); try another --model")]
    InvalidParameters(ModelError),
}

/// The reason that a model cannot be used for scoring.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The model has this unknown format version.
    #[error("the model's format is {0}, but this release reads only format {MODEL_FORMAT_VERSION}")]
    UnsupportedFormat(u32),
    /// The model does not have the parameter with this name.
    #[error("the model's {0} is missing")]
    MissingParameter(String),
    /// A parameter is outside its valid range.
    #[error(
        "the model's {name} is {value:?}, but must be from {:?} to {:?}",
        .range.start(),
        .range.end()
    )]
    OutOfRange {
        /// The parameter's name in the model's JSON.
        name: String,
        /// Its value.
        value: f64,
        /// The valid values.
        range: RangeInclusive<f64>,
    },
    /// The log-likelihood is this infinite or NaN value.
    #[error("the model's log_likelihood is {0}, but must be finite")]
    NonFiniteLogLikelihood(f64),
}

/// Returns `value` if it is within `range`.
pub(super) fn check_range(
    name: &str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<f64, ModelError> {
    if range.contains(&value) {
        Ok(value)
    } else {
        Err(ModelError::OutOfRange { name: name.into(), value, range })
    }
}
