//! Writes the engine's effects to the open transaction.

use regulars_core::customer::Millis;
use regulars_core::engine::{Edit, Effects, Message, OutputEvent, OutputRecord, RoundPhase};

use crate::output::{write_event_json, write_score_json};
use crate::store::{ChangelogWriter, append_message};
use crate::stream::{Application, Cluster, CommitCounters, ProducerRecord, StreamError, Topic};

/// Messages are packed into records of about this size, because librdkafka's cost per record
/// exceeds the cost of processing a message.
const MAX_PACK_BYTES: usize = 128 * 1024;
const MAX_OBSERVED_EVENTS: usize = 200;

pub struct OutputBuffer<C> {
    pub cluster: C,
    pub now: Millis,
    pub counters: CommitCounters,
    pub output_events: Vec<OutputEvent>,
    /// Whether the transaction contains any record.
    pub is_open: bool,
    packs: Vec<Vec<u8>>,
    json_buffer: Vec<u8>,
    event_source: String,
}

impl<C: Cluster> OutputBuffer<C> {
    pub fn new(cluster: C, app: &Application, partition_count: u32) -> Self {
        OutputBuffer {
            cluster,
            now: 0,
            counters: CommitCounters::default(),
            output_events: Vec::new(),
            is_open: false,
            packs: vec![Vec::new(); partition_count as usize],
            json_buffer: Vec::new(),
            event_source: format!("/regulars/{}", app.id),
        }
    }

    pub fn write_record(&mut self, record: ProducerRecord<'_>) {
        self.is_open = true;
        self.cluster.send(record);
    }

    pub fn forward_message(&mut self, partition: u32, message: &Message) {
        self.is_open = true;
        let pack = &mut self.packs[partition as usize];
        append_message(message, pack);
        if pack.len() >= MAX_PACK_BYTES {
            self.send_pack(partition);
        }
    }

    pub fn send_packs(&mut self) {
        (0..self.packs.len() as u32).for_each(|partition| self.send_pack(partition));
    }

    fn send_pack(&mut self, partition: u32) {
        let pack = &mut self.packs[partition as usize];
        if !pack.is_empty() {
            self.cluster.send(ProducerRecord::for_partition(
                Topic::Forward.with_partition(partition),
                None,
                Some(pack),
            ));
            pack.clear();
        }
    }

    /// Resets the buffer after the transaction has been committed or aborted.
    pub fn clear(&mut self) {
        self.counters = CommitCounters::default();
        self.output_events.clear();
        self.packs.iter_mut().for_each(Vec::clear);
        self.is_open = false;
    }

    pub fn reset_transactions(&mut self) -> Result<(), StreamError> {
        self.clear();
        self.cluster.reset_transactions()
    }

    #[inline]
    fn publish_output(&mut self, output: OutputRecord<'_>) {
        let json_buffer = &mut self.json_buffer;
        json_buffer.clear();
        let (topic, key) = match output {
            OutputRecord::Score(score) => {
                self.counters.scores += 1;
                write_score_json(score, json_buffer);
                (Topic::Scores, score.customer_id.as_str())
            }
            OutputRecord::ScoreTombstone(customer) => (Topic::Scores, customer.as_str()),
            OutputRecord::ModelSnapshot(model_snapshot) => {
                serde_json::to_writer(&mut *json_buffer, model_snapshot)
                    .expect("a model snapshot should serialise to JSON");
                (Topic::Models, "current")
            }
            OutputRecord::Event(event) => {
                write_event_json(event, &self.event_source, self.now, json_buffer);
                let topic = match event {
                    OutputEvent::Alert(alert) if alert.holdout => Topic::Holdout,
                    OutputEvent::Alert(_) => Topic::Alerts,
                    OutputEvent::Tier(_) => Topic::Tiers,
                };
                if topic == Topic::Holdout {
                    self.counters.holdout_alerts += 1;
                } else {
                    self.counters.output_events[event.type_index()] += 1;
                    if self.output_events.len() < MAX_OBSERVED_EVENTS {
                        self.output_events.push(event.clone());
                    }
                }
                (topic, event.score().customer_id.as_str())
            }
        };
        self.is_open = true;
        let value = (!json_buffer.is_empty()).then_some(json_buffer.as_slice());
        self.cluster.send(ProducerRecord::with_key(topic, key.as_bytes(), value));
    }
}

/// The [`Effects`] of one task: state edits go to its changelog writer, everything else to the
/// shared output buffer.
pub struct TaskEffects<'a, C> {
    pub output: &'a mut OutputBuffer<C>,
    pub changelog_writer: &'a mut ChangelogWriter,
}

impl<C: Cluster> Effects for TaskEffects<'_, C> {
    #[inline]
    fn record_edit(&mut self, edit: &Edit<'_>) {
        self.changelog_writer.record_edit(edit);
    }

    fn send_message(&mut self, partition: u32, message: &Message) {
        self.output.forward_message(partition, message);
    }

    #[inline]
    fn publish_output(&mut self, output: OutputRecord<'_>) {
        self.output.publish_output(output);
    }

    fn log_round_transition(&mut self, from: RoundPhase, to: RoundPhase) {
        tracing::debug!(?from, ?to, "round changed phase");
    }
}
