//! Blocking queries for metadata, offsets and records, on a consumer that joins no group.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::Headers;
use rdkafka::{Message, Offset, TopicPartitionList};
use regulars_core::customer::Millis;

use super::connection::{Connection, REQUEST_TIMEOUT, classify_error, serve_events};
use super::logging::LoggingContext;
use crate::stream::{Application, StreamError, TopicPartition};

pub struct TopicRecord<'a> {
    pub partition: u32,
    pub offset: i64,
    pub timestamp: Millis,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Vec<(&'a str, &'a [u8])>,
}

/// Returns `None` if `topic` does not exist.
pub fn fetch_partition_count(
    consumer: &BaseConsumer<LoggingContext>,
    topic: &str,
    connection: &Connection,
) -> Result<Option<u32>, StreamError> {
    let metadata = consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT).map_err(|error| {
        serve_events(consumer);
        let cause = consumer.context().last_error().unwrap_or_else(|| error.to_string());
        StreamError::Interrupted(format!("cannot reach Kafka at {}: {cause}", connection.brokers()))
    })?;
    let topic_metadata = metadata.topics().first();
    match topic_metadata.and_then(|topic_metadata| topic_metadata.error()).map(Code::from) {
        None => Ok(topic_metadata
            .map(|topic_metadata| topic_metadata.partitions().len() as u32)
            .filter(|&partitions| partitions > 0)),
        Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => Ok(None),
        Some(code) => Err(classify_error(&format!("describe topic {topic}"), code)),
    }
}

pub fn fetch_offset_range(
    consumer: &BaseConsumer<LoggingContext>,
    topic: &str,
    partition: u32,
) -> Result<Range<i64>, StreamError> {
    let deadline = Instant::now() + REQUEST_TIMEOUT / 2;
    loop {
        match consumer.fetch_watermarks(topic, partition as i32, REQUEST_TIMEOUT / 2) {
            Ok((start, end)) => return Ok(start..end),
            // A new partition briefly has no leader and is missing from the cached metadata.
            Err(_) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(50));
                _ = consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT / 2);
            }
            Err(error) => {
                return Err(classify_error(
                    &format!("fetch the end offset of {topic}/{partition}"),
                    error,
                ));
            }
        }
    }
}

/// Reads the records in the given offset range of each partition.
pub fn scan_ranges<E: From<StreamError>>(
    consumer: &BaseConsumer<LoggingContext>,
    topic: &str,
    ranges: &[(u32, Range<i64>)],
    mut handle_record: impl FnMut(TopicRecord<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let to_stream_error = |error: KafkaError| classify_error(&format!("read {topic}"), error);
    let (mut start_offsets, mut end_offsets) = (TopicPartitionList::new(), BTreeMap::new());
    for (partition, range) in ranges.iter().filter(|(_, range)| !range.is_empty()) {
        start_offsets
            .add_partition_offset(topic, *partition as i32, Offset::Offset(range.start))
            .map_err(to_stream_error)?;
        end_offsets.insert(*partition as i32, range.end);
    }
    // Drain errors from earlier requests, so that they are not attributed to this read.
    serve_events(consumer);
    consumer.assign(&start_offsets).map_err(to_stream_error)?;
    while !end_offsets.is_empty() {
        match consumer
            .poll(3 * REQUEST_TIMEOUT)
            .unwrap_or(Err(KafkaError::MessageConsumption(Code::OperationTimedOut)))
        {
            Err(KafkaError::PartitionEOF(partition)) => _ = end_offsets.remove(&partition),
            Err(error) => return Err(to_stream_error(error).into()),
            Ok(record) => {
                let Some(&end) = end_offsets.get(&record.partition()) else { continue };
                if record.offset() + 1 >= end {
                    end_offsets.remove(&record.partition());
                }
                let headers = record.headers().into_iter().flat_map(|headers| headers.iter());
                handle_record(TopicRecord {
                    partition: record.partition() as u32,
                    offset: record.offset(),
                    timestamp: record.timestamp().to_millis().unwrap_or(0),
                    key: record.key(),
                    value: record.payload(),
                    headers: headers
                        .map(|header| (header.key, header.value.unwrap_or_default()))
                        .collect(),
                })?;
            }
        }
    }
    Ok(consumer.unassign().map_err(to_stream_error)?)
}

pub fn to_partition_list(
    app: &Application,
    offsets: &[(TopicPartition, i64)],
) -> TopicPartitionList {
    let mut list = TopicPartitionList::with_capacity(offsets.len());
    for (topic_partition, offset) in offsets {
        list.add_partition_offset(
            &app.topic_name(topic_partition.topic),
            topic_partition.partition as i32,
            Offset::Offset(*offset),
        )
        .expect("offsets should not be negative");
    }
    list
}
