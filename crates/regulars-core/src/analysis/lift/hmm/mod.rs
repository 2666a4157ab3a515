//! The hidden Markov model of one group in one segment, with separate parameters before and after
//! the launch.

mod fit;
mod gaps;
mod parameters;
mod value;

pub(super) use fit::{LatentClassModel, PrePostClass, fit_groups};
pub(super) use gaps::PeriodGrid;
pub use parameters::PrePostModel;
pub use value::{DiscountedVisits, VisitValuation};
