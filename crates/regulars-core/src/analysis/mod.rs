//! Batch analyses of a complete visit log.

pub mod backtest;
pub mod campaign;
pub mod history;
pub mod lift;
mod observed_outcome;
mod ratio;

pub use self::ratio::checked_ratio;
