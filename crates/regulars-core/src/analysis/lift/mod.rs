//! Estimates the effect of a loyalty programme on customer value.
//!
//! This is the difference-in-differences study of Gopalakrishnan, Jiang, Nevskaya and Thomadsen,
//! "Can Non-tiered Customer Loyalty Programs Be Profitable?". Table, figure and equation numbers in
//! this module refer to that paper. Build a [`VisitLog`] with [`VisitLogBuilder`], then pass it to
//! [`LiftStudy::new`].

mod balance;
mod cohort;
mod descriptive;
mod design;
mod effects;
mod error;
mod estimate;
mod hmm;
mod profit;
mod selection;
mod settings;
mod study;
mod summary;
mod visit_log;

pub use descriptive::{
    DescriptiveAnalysis, Regression, RegressionOutcome, RewardCycle, Specification,
};
pub use effects::{
    HmmParameterEstimates, LiftEffects, OverallEffect, ProgrammeEffect, SegmentEffect, Uplift,
};
pub use error::LiftError;
pub use estimate::IntervalEstimate;
pub use hmm::{DiscountedVisits, PrePostModel, VisitValuation};
pub use profit::Profit;
pub use settings::{CohortRule, LiftSettings, LiftSettingsError, PriceChange, RewardRule};
pub use study::{LiftStudy, RobustnessCheck, RobustnessChecks, estimate_effects};
pub use summary::{CohortCoverage, CohortSummary, GroupSummary, MeanAndDeviation};
pub use visit_log::{LoggedCustomer, LoggedVisit, PurchaseAttributes, VisitLog, VisitLogBuilder};
