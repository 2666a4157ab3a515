//! The interface through which the engine changes the outside world.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::message::Message;
use super::output_event::OutputEvent;
use super::round_phase::RoundPhase;
use super::scoring::{ModelSnapshot, Score, as_json};
use super::state::{CoordinatorState, OutputState, PartitionMetadata, Slot};
use crate::customer::{CustomerId, Purchase};

/// Receives the engine's side effects. The caller must commit all effects of one step atomically.
pub trait Effects {
    /// Stores a change to the state of the calling partition.
    fn record_edit(&mut self, edit: &Edit<'_>);
    /// Delivers `message` to `partition`, after all earlier messages from the calling partition.
    fn send_message(&mut self, partition: u32, message: &Message);
    /// Publishes a record to the application's consumers.
    fn publish_output(&mut self, output: OutputRecord<'_>);
    /// Reports that the coordinator's round has changed phase. It is not part of the commit.
    fn log_round_transition(&mut self, _from: RoundPhase, _to: RoundPhase) {}
}

/// One change to a partition's state. Part of the stored format: never reorder the variants.
#[derive(Debug, Serialize, Deserialize)]
pub enum Edit<'a> {
    /// Replaces the contents of the slot with this index.
    Slot(u32, Cow<'a, Slot>),
    /// Records a purchase for the customer in this slot.
    Purchase(u32, Purchase),
    /// Replaces the output state of the customer in this slot.
    OutputState(u32, OutputState),
    /// Replaces the partition's metadata.
    Metadata(Box<PartitionMetadata>),
    /// Replaces the partition's model snapshot.
    ModelSnapshot(#[serde(with = "as_json")] Arc<ModelSnapshot>),
    /// Replaces the coordinator's state.
    CoordinatorState(Box<CoordinatorState>),
}

/// A record for the application's consumers.
#[derive(Clone, Copy)]
pub enum OutputRecord<'a> {
    /// A customer's new score.
    Score(&'a Score),
    /// The customer no longer has a score.
    ScoreTombstone(&'a CustomerId),
    /// An alert or a tier event.
    Event(&'a OutputEvent),
    /// A new model snapshot.
    ModelSnapshot(&'a ModelSnapshot),
}
