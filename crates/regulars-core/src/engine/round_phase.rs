//! The names of a round's phases, for logs and status reports.

/// What the coordinator's current round is waiting for. A round passes through the phases in this
/// order, and may return to `Idle` early.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RoundPhase {
    /// No round is due.
    #[default]
    Idle,
    /// The caller is fetching the end offsets of the input.
    FetchingEndOffsets,
    /// The partitions are applying the input up to those offsets.
    AwaitingWatermarks,
    /// The partitions are sampling their ledgers.
    Sampling,
    /// The caller is fitting the model.
    Fitting,
    /// The partitions are rescoring their customers.
    Rescoring,
    /// The partitions are emitting their pending events, or discarding them on an operator's command.
    Emitting,
}
