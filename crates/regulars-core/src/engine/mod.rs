//! Turns events, the time and a model into state edits, scores and alerts. It performs no I/O and
//! does not read the wall clock.
//!
//! A [`StatePartition`] holds a subset of the customers and handles [`Message`]s. One
//! [`Coordinator`] decides what must be equal on all partitions: the event time, the model, and the
//! day through which alerts are evaluated. A [`LocalRunner`] runs both in memory. A [`CustomerBase`] applies the same ledgers, sampling
//! and scorer to a whole log in memory.

mod bottom_k;
mod context;
mod coordinator;
mod customer_base;
mod customer_store;
mod effects;
mod input_position;
mod local_runner;
mod message;
mod output_event;
mod partition;
mod redirect;
mod round_phase;
mod sample_builder;
mod scoring;
mod settings;
mod state;

pub use context::{EngineContext, ErasureKey};
pub use coordinator::{
    Coordinator, CoordinatorHealth, CoordinatorRequest, FitJob, FitOutcome, RefitStatus,
};
pub use customer_base::{CustomerBase, CustomerBaseBuilder};
pub use customer_store::{ApplyOutcome, CustomerLookup};
pub use effects::{Edit, Effects, OutputRecord};
pub use input_position::InputPosition;
pub use local_runner::LocalRunner;
pub use message::{InputOffsets, InputPartition, Message, OperatorCommand};
pub use output_event::{Alert, AlertKind, OutputEvent, TierEvent, TierEventKind, TierReason};
pub use partition::{EditReplayer, StatePartition};
pub use round_phase::RoundPhase;
pub use scoring::{ModelSnapshot, ModelVersion, Score, Scorer, round_to_fixed_point};
pub use settings::{
    AlertSettings, ClosureSettings, EngineSettings, EngineSettingsError, RefitSettings,
    TierSettings,
};
pub use state::CustomerAggregates;
