//! The types that a partition persists. They are part of the stored format: never reorder their
//! fields or variants.

mod breaker;
mod coordinator;
mod metadata;
mod output_state;
mod slot;

pub use coordinator::CoordinatorState;
pub(crate) use coordinator::{Round, RoundSnapshot};
pub use metadata::PartitionMetadata;
pub(crate) use metadata::ScanProgress;
pub use output_state::{
    CustomerAggregates, DemotionState, HeldTier, LapseState, OutputState, PublishedScore,
};
pub use slot::{Customer, Slot};
