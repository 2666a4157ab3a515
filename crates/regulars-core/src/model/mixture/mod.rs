//! A mixture of latent classes, each a duration-dependent HMM. `auto` and `dd-hmm` both use it.
//!
//! Filtering computes a customer's posterior over class and state. Gaps are independent within a
//! class, so the log posterior is a sum of table rows, one per gap.

mod class_forecast;
mod clock;
mod cohorts;
mod family;
mod fit;
mod forecast;
mod log_tables;

pub(super) use clock::{MAX_GAP_TICKS, ModelClock};
pub(super) use cohorts::CohortBins;
pub(super) use family::{LatentClass, MixtureFamily};
pub(super) use fit::MixtureSample;
pub(super) use forecast::{Drift, MixtureForecaster, MixtureOptions};
