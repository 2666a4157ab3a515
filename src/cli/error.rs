//! The error that selects exit status 2.

use std::fmt::Display;

/// An invalid flag or setting. The process exits with status 2, and with 1 for other errors.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

impl UsageError {
    pub fn new(message: impl Display) -> UsageError {
        UsageError(message.to_string())
    }
}
