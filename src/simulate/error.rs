//! The error for an invalid simulation setting.

use std::fmt::Display;

/// A setting of a simulated business that is out of range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{setting} must be {requirement}, but is {value}")]
pub struct SimulationSettingError {
    setting: &'static str,
    value: String,
    requirement: String,
}

impl SimulationSettingError {
    pub(super) fn new(setting: &'static str, value: impl Display, requirement: &str) -> Self {
        Self { setting, value: value.to_string(), requirement: requirement.into() }
    }
}

pub(super) fn check_range<T: PartialOrd + Display>(
    setting: &'static str,
    value: T,
    min: T,
    max: T,
) -> Result<(), SimulationSettingError> {
    if min <= value && value <= max {
        return Ok(());
    }
    Err(SimulationSettingError::new(setting, value, &format!("from {min} to {max}")))
}
