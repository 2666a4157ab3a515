//! Processing of input records and forwarded records.

use regulars_core::customer::{Action, Event, PurchaseVersion};
use regulars_core::engine::Message;
use regulars_input::{DecodeOutcome, RecordError};

use super::session::Session;
use super::shared::SharedResources;
use crate::store::{Disk, decode_messages};
use crate::stream::{
    Cluster, ConsumerRecord, EventOutcome, PollEvent, ProducerRecord, StreamError, Topic,
};

/// The record size limit, less a margin for the headers that a dead letter adds.
const MAX_DEAD_LETTER_BYTES: usize = Topic::MAX_RECORD_BYTES - 100_000;

impl Session {
    #[inline]
    pub fn handle_poll_event<C: Cluster, D: Disk>(
        &mut self,
        poll_event: PollEvent<'_>,
        events: &mut Vec<Event>,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        match poll_event {
            PollEvent::Record(record) => match record.topic_partition.topic {
                Topic::Input(input_index) => {
                    self.process_input_record(input_index, &record, events, shared)
                }
                _ => self.process_forwarded_record(&record, shared),
            },
            // Transaction markers occupy offsets, so only this event advances the position to the
            // end offset.
            PollEvent::PartitionEof(topic_partition, offset) => {
                if let Some(cursor) = self.input_cursors.get_mut(&topic_partition) {
                    cursor.position.offset = offset.max(cursor.position.offset);
                }
                Ok(())
            }
        }
    }

    #[inline]
    fn process_input_record<C: Cluster, D: Disk>(
        &mut self,
        input_index: u16,
        record: &ConsumerRecord<'_>,
        events: &mut Vec<Event>,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let position = &mut self
            .input_cursors
            .get_mut(&record.topic_partition)
            .expect("records should come only from assigned partitions")
            .position;
        position.offset = record.offset + 1;
        self.has_data = true;
        self.first_input_at.get_or_insert(record.timestamp);
        shared.output.counters.records += 1;

        let version =
            PurchaseVersion { updated_at: 0, written_at: record.timestamp, offset: record.offset };
        let mut outcome = shared.options.decoders[usize::from(input_index)].decode(
            record.value,
            record.headers,
            version,
            events,
        );
        for event in events.iter() {
            if let Action::Purchase { currency: Some(actual), .. } = event.action {
                let expected = shared.get_or_init_currency(actual)?;
                if actual != expected {
                    outcome = Err(RecordError::OtherCurrency { found: actual, expected });
                }
            }
        }
        match outcome {
            Ok(DecodeOutcome::Decoded) => {}
            Ok(DecodeOutcome::Anonymous) => shared.output.counters[EventOutcome::Anonymous] += 1,
            Ok(DecodeOutcome::Filtered) => shared.output.counters[EventOutcome::Filtered] += 1,
            Err(error) => {
                events.clear();
                write_dead_letter(record, &error, shared);
            }
        }

        for mut event in events.drain(..) {
            let partition_id = position.route_event(&mut event, record.timestamp, &shared.context);
            if let Some(task) = self.tasks.get_mut(&partition_id) {
                task.pending_events.push(event);
            } else {
                shared.output.counters.forwarded += 1;
                shared.output.forward_message(partition_id, &Message::Event(event));
            }
        }
        Ok(())
    }

    fn process_forwarded_record<C: Cluster, D: Disk>(
        &mut self,
        record: &ConsumerRecord<'_>,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let task = self
            .tasks
            .get_mut(&record.topic_partition.partition)
            .expect("records should come only from assigned partitions");
        task.forward_offset = record.offset + 1;
        let unpacked = decode_messages(record.value.unwrap_or_default(), |message| {
            if let Message::Event(event) = message {
                self.has_data = true;
                return task.pending_events.push(event);
            }
            // Apply earlier events first: an offset watermark asserts that they have been applied.
            task.apply_pending_events(shared);
            let (partition, mut effects) = task.borrow_with_effects(&mut shared.output);
            partition.handle_message(message, &shared.context, &mut effects);
        });
        unpacked.map_err(|cause| {
            let (topic, partition) =
                (shared.options.app.topic_name(Topic::Forward), record.topic_partition.partition);
            StreamError::Fatal(format!(
                "cannot read {topic}/{partition} at offset {}: {cause}",
                record.offset
            ))
        })
    }
}

/// Writes the record unchanged, so that it can be replayed, and adds the error and the source
/// offset as headers.
#[cold]
fn write_dead_letter<C: Cluster, D: Disk>(
    record: &ConsumerRecord<'_>,
    error: &RecordError,
    shared: &mut SharedResources<C, D>,
) {
    let (mut headers, mut key, mut value) = ((record.headers)(), record.key, record.value);
    let mut extra_headers = vec![
        ("regulars.reason", error.to_string()),
        ("regulars.code", error.code().into()),
        ("regulars.topic", shared.options.app.topic_name(record.topic_partition.topic)),
        ("regulars.partition", record.topic_partition.partition.to_string()),
        ("regulars.offset", record.offset.to_string()),
    ];
    let header_bytes: usize =
        headers.iter().map(|(name, value)| name.len() + value.len() + 10).sum();
    if header_bytes + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len)
        > MAX_DEAD_LETTER_BYTES
    {
        extra_headers.push(("regulars.truncated", "true".into()));
        (headers, key) = (Vec::new(), None);
        value = value.map(|value| &value[..value.len().min(MAX_DEAD_LETTER_BYTES)]);
    }
    let mut headers: Vec<(&str, &[u8])> = headers;
    headers.extend(extra_headers.iter().map(|(name, text)| (*name, text.as_bytes())));
    shared.output.counters[EventOutcome::DeadLetter] += 1;
    shared.output.write_record(ProducerRecord {
        topic: Topic::DeadLetters,
        partition: Some(0),
        key,
        value,
        headers: &headers,
    });
}
