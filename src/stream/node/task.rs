//! The stream task: one state partition with its changelog writer and, on partition 0, the fit.

use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

use regulars_core::customer::Event;
use regulars_core::engine::{
    CoordinatorRequest, FitJob, FitOutcome, InputOffsets, RefitStatus, StatePartition,
};

use super::output_buffer::{OutputBuffer, TaskEffects};
use super::shared::SharedResources;
use crate::store::{ChangelogWriter, Disk};
use crate::stream::{Cluster, RefitInfo, StreamError};

pub struct StreamTask {
    pub partition: StatePartition,
    pub changelog_writer: ChangelogWriter,
    /// Events from the current poll, which are applied as one batch.
    pub pending_events: Vec<Event>,
    pub forward_offset: i64,
    /// A lower bound on the changelog's end offset, counted from the records that this task wrote.
    pub changelog_end: i64,
    /// The partition's erasure count when its local files were last recreated.
    pub purged_erasure_count: u64,
    pub fit_receiver: Option<Receiver<(FitOutcome, Duration)>>,
}

impl StreamTask {
    pub fn new(partition: StatePartition, changelog_writer: ChangelogWriter) -> StreamTask {
        let forward_offset = changelog_writer.forward_offset();
        StreamTask {
            partition,
            changelog_writer,
            pending_events: Vec::new(),
            forward_offset,
            changelog_end: 0,
            purged_erasure_count: 0,
            fit_receiver: None,
        }
    }

    #[inline]
    pub fn borrow_with_effects<'a, C>(
        &'a mut self,
        output: &'a mut OutputBuffer<C>,
    ) -> (&'a mut StatePartition, TaskEffects<'a, C>) {
        (&mut self.partition, TaskEffects { output, changelog_writer: &mut self.changelog_writer })
    }

    pub fn apply_pending_events<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) {
        let mut counters = std::mem::take(&mut shared.output.counters);
        let mut effects = TaskEffects {
            output: &mut shared.output,
            changelog_writer: &mut self.changelog_writer,
        };
        self.partition.apply_events(
            &mut self.pending_events,
            &shared.context,
            &mut effects,
            |outcome| counters[outcome.into()] += 1,
        );
        // Applying events changes no other counter, so nothing is overwritten here.
        shared.output.counters = counters;
    }

    /// Runs the coordinator if this task hosts it, and serves its requests for a fit or for end
    /// offsets.
    pub fn run_coordinator<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        match self.fit_receiver.as_ref().map(Receiver::try_recv) {
            None | Some(Err(TryRecvError::Empty)) => {}
            Some(Err(TryRecvError::Disconnected)) => {
                return Err(StreamError::Fatal("the model fitting thread panicked".into()));
            }
            Some(Ok((outcome, duration))) => {
                log_refit(&outcome, duration);
                shared.observer.on_refit(&RefitInfo {
                    decision: &outcome.status,
                    validation: outcome.validation.as_ref(),
                    duration,
                });
                self.fit_receiver = None;
                self.partition
                    .coordinator_mut()
                    .expect("only the coordinator should request a fit")
                    .set_fit_outcome(outcome);
            }
        }
        let (partition, mut effects) = self.borrow_with_effects(&mut shared.output);
        let request = partition.advance_coordinator(&shared.context, &mut effects);
        match request {
            None => {}
            Some(CoordinatorRequest::Fit(job)) => self.fit_receiver = Some(start_fit(job, shared)),
            Some(CoordinatorRequest::InputEndOffsets) => {
                let mut end_offsets = InputOffsets::new();
                for topic_partition in shared.output.cluster.list_input_partitions()? {
                    end_offsets.insert(
                        shared.to_input_partition(topic_partition),
                        shared.output.cluster.fetch_offset_range(topic_partition)?.end,
                    );
                }
                self.partition
                    .coordinator_mut()
                    .expect("only the coordinator should request end offsets")
                    .set_input_end_offsets(end_offsets);
                return self.run_coordinator(shared);
            }
        }
        Ok(())
    }

    pub fn is_disk_purged(&self) -> bool {
        self.purged_erasure_count == self.partition.erasure_count()
            && !self.changelog_writer.is_rewriting()
    }
}

fn start_fit<C: Cluster, D: Disk>(
    job: Box<FitJob>,
    shared: &SharedResources<C, D>,
) -> Receiver<(FitOutcome, Duration)> {
    let (sender, receiver) = channel();
    let fixed_model = shared.options.fixed_model.clone();
    let run_fit = move || {
        let started_at = Instant::now();
        // The receiver has been dropped if the partition was revoked during the fit.
        _ = sender.send((job.run(fixed_model.as_deref()), started_at.elapsed()));
    };
    if shared.options.fit_inline {
        run_fit();
    } else {
        std::thread::spawn(run_fit);
    }
    receiver
}

fn log_refit(outcome: &FitOutcome, duration: Duration) {
    match (&outcome.status, outcome.model_snapshot()) {
        (RefitStatus::Promoted, Some(snapshot)) => tracing::info!(
            model_version = %snapshot.model_version, as_of = %snapshot.as_of, customers = snapshot.customers, took = ?duration,
            "new model"
        ),
        (RefitStatus::Rejected, _) => {
            tracing::warn!(grade = ?outcome.validation, "the refit scored worse than the baseline forecast in validation; keeping the current model");
        }
        (RefitStatus::Failed(cause), Some(_)) => {
            tracing::warn!("the refit failed; keeping the current model: {cause}")
        }
        (RefitStatus::Failed(cause), None) => {
            tracing::warn!("there is no model yet, so no scores are published: {cause}")
        }
        _ => {}
    }
}
