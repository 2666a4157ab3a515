//! Runs a whole application in memory, on a clock that the caller sets.

use std::collections::VecDeque;

use super::context::EngineContext;
use super::coordinator::{CoordinatorHealth, CoordinatorRequest};
use super::effects::{Edit, Effects, OutputRecord};
use super::input_position::InputPosition;
use super::message::{InputPartition, Message, OperatorCommand};
use super::partition::{EditReplayer, StatePartition};
use super::settings::EngineSettings;
use crate::customer::{BusinessZone, Event, Millis};
use crate::model::Model;

/// The state partitions and the coordinator of the service, without Kafka or a disk.
///
/// For the same events at the same times, it produces the alerts and tier events that the service
/// does. It has one input partition.
pub struct LocalRunner {
    context: EngineContext,
    fixed_model: Option<Model>,
    partitions: Vec<StatePartition>,
    /// The undelivered messages of each state partition.
    queues: Vec<Vec<Message>>,
    input: InputPartition,
    position: InputPosition,
    unread_events: VecDeque<Event>,
}

impl LocalRunner {
    /// The number of input events that one step reads.
    pub const EVENTS_PER_STEP: usize = 4_096;

    /// Creates an empty application. It refits its model unless `fixed_model` is set.
    ///
    /// # Panics
    ///
    /// If `partition_count` is 0.
    pub fn new(
        settings: EngineSettings,
        zone: BusinessZone,
        partition_count: u32,
        fixed_model: Option<Model>,
    ) -> LocalRunner {
        assert!(partition_count > 0, "partition_count must be at least 1");
        // Nothing is persisted, so the erasure key need not be secret.
        let context = EngineContext::new(settings, zone, partition_count, [0; 16]);
        let create_partition = |index| EditReplayer::default().finish(index, &context);
        LocalRunner {
            partitions: (0..partition_count).map(create_partition).collect(),
            queues: vec![Vec::new(); partition_count as usize],
            context,
            fixed_model,
            input: InputPartition { topic: "input".into(), partition: 0 },
            position: InputPosition::default(),
            unread_events: VecDeque::new(),
        }
    }

    /// Sets the wall clock, which stands still between calls.
    pub fn set_time(&mut self, now: Millis) {
        self.context.set_time(now);
    }

    /// Appends `events` to the input. Later steps read them.
    pub fn append_events(&mut self, events: impl IntoIterator<Item = Event>) {
        self.unread_events.extend(events);
    }

    /// Queues an operator command for the coordinator.
    pub fn send_command(&mut self, command: OperatorCommand) {
        self.queues[Message::COORDINATOR_PARTITION as usize].push(Message::from_command(command));
    }

    /// Returns the coordinator's status.
    pub fn health(&self) -> CoordinatorHealth {
        let host = &self.partitions[Message::COORDINATOR_PARTITION as usize];
        host.coordinator().expect("partition 0 hosts the coordinator").health()
    }

    /// Runs steps until nothing more can happen without new input, a command or a later time.
    pub fn run_until_idle(&mut self, mut on_output: impl FnMut(OutputRecord<'_>)) {
        while self.run_step(&mut on_output) {}
    }

    /// Does the work of one of the service's transactions. Returns whether another step has work.
    pub fn run_step(&mut self, on_output: impl FnMut(OutputRecord<'_>)) -> bool {
        let initial_phase = self.health().round_phase;
        let end_offset = self.position.offset + self.unread_events.len() as i64;
        self.read_input();

        let context = &mut self.context;
        let mut effects = LocalEffects { queues: &mut self.queues, on_output };
        for (index, partition) in self.partitions.iter_mut().enumerate() {
            for message in std::mem::take(&mut effects.queues[index]) {
                partition.handle_message(message, context, &mut effects);
            }
            partition.advance_scan(u32::MAX, context, &mut effects);
            while let Some(request) = partition.advance_coordinator(context, &mut effects) {
                let coordinator =
                    partition.coordinator_mut().expect("only the coordinator makes requests");
                match request {
                    CoordinatorRequest::InputEndOffsets => {
                        coordinator.set_input_end_offsets([(self.input.clone(), end_offset)].into())
                    }
                    CoordinatorRequest::Fit(job) => {
                        coordinator.set_fit_outcome(job.run(self.fixed_model.as_ref()));
                    }
                }
            }
            partition.prepare_commit(context, &mut effects);
        }

        !self.unread_events.is_empty()
            || self.queues.iter().any(|queue| !queue.is_empty())
            || self.health().round_phase != initial_phase
    }

    fn read_input(&mut self) {
        let event_count = self.unread_events.len().min(Self::EVENTS_PER_STEP);
        if event_count == 0 {
            return;
        }
        for mut event in self.unread_events.drain(..event_count) {
            let index = self.position.route_event(&mut event, self.context.now(), &self.context);
            self.queues[index as usize].push(Message::Event(event));
        }
        self.position.offset += event_count as i64;
        self.position.send_progress(&self.input, &self.context, |index, message| {
            self.queues[index as usize].push(message.clone());
        });
    }
}

struct LocalEffects<'a, F> {
    queues: &'a mut [Vec<Message>],
    on_output: F,
}

impl<F: FnMut(OutputRecord<'_>)> Effects for LocalEffects<'_, F> {
    fn record_edit(&mut self, _: &Edit<'_>) {}

    fn send_message(&mut self, partition: u32, message: &Message) {
        self.queues[partition as usize].push(message.clone());
    }

    fn publish_output(&mut self, output: OutputRecord<'_>) {
        (self.on_output)(output);
    }
}
