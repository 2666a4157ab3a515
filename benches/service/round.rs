//! Measures each phase of a round, on one partition in this process, without Kafka.

use std::collections::VecDeque;

use regulars::simulate::{Business, Sale};
use regulars::store::{ChangelogWriter, PartitionLoader};
use regulars_core::customer::{BusinessZone, Day, Event, Money};
use regulars_core::engine::{
    CoordinatorRequest, Edit, Effects, EngineContext, EngineSettings, InputOffsets, Message,
    OperatorCommand, OutputRecord, StatePartition,
};

use crate::cpu::measure_cpu_seconds;
use crate::print_result;

const SLOTS_PER_COMMIT: u32 = 50_000;

struct InProcessEngine {
    partition: StatePartition,
    context: EngineContext,
    loopback: LoopbackEffects,
}

/// Records edits in a real changelog writer, queues messages for the same partition, and counts
/// outputs.
struct LoopbackEffects {
    changelog_writer: ChangelogWriter,
    messages: VecDeque<Message>,
    output_count: u64,
}

impl Effects for LoopbackEffects {
    fn record_edit(&mut self, edit: &Edit<'_>) {
        self.changelog_writer.record_edit(edit);
    }

    fn send_message(&mut self, _: u32, message: &Message) {
        self.messages.push_back(message.clone());
    }

    fn publish_output(&mut self, _: OutputRecord<'_>) {
        self.output_count += 1;
    }
}

pub fn measure_round(business: &Business, kind: &str) {
    let (simulation, last_day) = (business.simulate().unwrap(), business.last_day());
    let mut engine = InProcessEngine::new();
    engine.apply_events(last_day, simulation.events());
    engine.loopback.messages.push_back(Message::from_command(OperatorCommand::CatchUp(1)));
    engine.run_until_fit();
    while engine.run_step().is_some() {}

    let (writer, day) = (simulation.writer(), last_day + 1);
    let (amount, discount) = (Money(200_000), Money::ZERO);
    let sale = |customer| Sale {
        customer,
        day,
        second: 0,
        amount,
        discount,
        product: false,
        shop: 0,
        number: 0,
    };
    engine.apply_events(day, (0..100).map(|customer| writer.to_event(&sale(customer))));
    engine.loopback.output_count = 0;
    let (until_model, refit) = measure_cpu_seconds(|| engine.run_until_fit());
    let (rescoring, ()) = measure_cpu_seconds(|| while engine.run_step().is_some() {});

    let (aggregates, health) =
        (engine.partition.aggregates(), engine.partition.coordinator().unwrap().health());
    assert_eq!(engine.partition.model_snapshot().unwrap().as_of, day);
    assert_eq!(
        aggregates.scored_counts.as_flattened().iter().sum::<u64>(),
        u64::from(business.customers)
    );
    assert!(health.evaluated_day.is_some() && !health.is_backfilling);
    let label = format!("a new day for {} {kind}", business.customers);
    print_result(&label, format!("{} scores and events", engine.loopback.output_count));
    for (part, seconds) in
        [("sampling", until_model - refit), ("refit", refit), ("rescoring", rescoring)]
    {
        print_result(&format!("  {part}"), format!("{seconds:.2} CPU-seconds"));
    }
}

impl InProcessEngine {
    fn new() -> InProcessEngine {
        let context =
            EngineContext::new(EngineSettings::default(), BusinessZone::default(), 1, [0; 16]);
        let (partition, changelog_writer) =
            PartitionLoader::new(None, 0, 1).unwrap().finish(&context).unwrap();
        InProcessEngine {
            partition,
            context,
            loopback: LoopbackEffects {
                changelog_writer,
                messages: VecDeque::new(),
                output_count: 0,
            },
        }
    }

    /// Applies the events on the evening of `day`.
    fn apply_events(&mut self, day: Day, mut events: impl Iterator<Item = Event>) {
        self.context.set_time(self.context.zone.to_time_range(day).end - 1);
        loop {
            let mut batch: Vec<_> = events.by_ref().take(SLOTS_PER_COMMIT as usize).collect();
            if batch.is_empty() {
                return;
            }
            self.partition.apply_events(&mut batch, &self.context, &mut self.loopback, drop);
            self.commit();
        }
    }

    /// Runs steps until a fit completes, and returns the fit's CPU seconds.
    fn run_until_fit(&mut self) -> f64 {
        std::iter::from_fn(|| self.run_step())
            .flatten()
            .next()
            .expect("the round should request a fit")
    }

    /// Returns `None` if the engine is idle; otherwise the CPU seconds of the step's fit, if it had
    /// one.
    fn run_step(&mut self) -> Option<Option<f64>> {
        let InProcessEngine { partition, context, loopback } = self;
        let was_idle = loopback.messages.is_empty() && !partition.is_scanning();
        while let Some(message) = loopback.messages.pop_front() {
            partition.handle_message(message, context, loopback);
        }
        partition.advance_scan(SLOTS_PER_COMMIT, context, loopback);
        let request = partition.advance_coordinator(context, loopback);
        let coordinator = partition.coordinator_mut().unwrap();
        let fit_seconds = match request {
            None if was_idle && loopback.messages.is_empty() => return None,
            None => None,
            Some(CoordinatorRequest::InputEndOffsets) => {
                coordinator.set_input_end_offsets(InputOffsets::new());
                None
            }
            Some(CoordinatorRequest::Fit(job)) => {
                Some(measure_cpu_seconds(|| coordinator.set_fit_outcome(job.run(None))).0)
            }
        };
        self.commit();
        Some(fit_seconds)
    }

    fn commit(&mut self) {
        self.partition.prepare_commit(&mut self.context, &mut self.loopback);
        self.loopback.changelog_writer.build_commit_records(&self.partition, 0);
    }
}
