//! Kafka clients for CLI commands: publish to a topic, read a topic, and send a message to an
//! application.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use regulars_core::engine::Message;

use super::admin::Admin;
use super::connection::{Connection, REQUEST_TIMEOUT};
use super::queries::{
    TopicRecord, fetch_offset_range, fetch_partition_count, scan_ranges, to_partition_list,
};
use super::writer::BatchWriter;
use crate::store::append_message;
use crate::stream::{Application, ProducerRecord, ServiceSettings, StreamError, Topic};

/// librdkafka requires a group id even for a consumer that joins no group.
const COMMAND_GROUP_ID: &str = "regulars";
const INPUT: Topic = Topic::Input(0);

pub struct Publisher(BatchWriter);

impl Publisher {
    /// Creates `topic` with `partition_count` partitions if it does not exist.
    pub fn new(
        connection: &Connection,
        topic: &str,
        partition_count: u32,
        settings: &ServiceSettings,
    ) -> Result<Publisher, StreamError> {
        let app = Application { id: COMMAND_GROUP_ID.into(), inputs: vec![topic.into()] };
        let partition_count =
            Admin::new(connection, &app)?.ensure_topics(&[INPUT], partition_count, settings)?[0];
        let mut writer = BatchWriter::new_non_transactional(connection)?;
        writer.add_topic(INPUT, topic, partition_count)?;
        Ok(Publisher(writer))
    }

    /// Selects the partition by hashing `key`, as the Java producer does.
    pub fn send(&mut self, key: &[u8], value: &[u8]) -> Result<(), StreamError> {
        self.0.send(ProducerRecord::with_key(INPUT, key, Some(value)));
        self.0.check_errors()
    }

    pub fn flush(&mut self) -> Result<(), StreamError> {
        self.0.flush()
    }
}

/// Reads all committed records up to the current end offsets, in order within each partition.
pub fn read_topic<E: From<StreamError>>(
    connection: &Connection,
    topic: &str,
    handle_record: impl FnMut(TopicRecord<'_>) -> Result<(), E>,
) -> Result<(), E> {
    read_topic_tail(connection, topic, i64::MAX, handle_record)
}

/// Reads the committed records in the last `offset_count` offsets of each partition.
pub fn read_topic_tail<E: From<StreamError>>(
    connection: &Connection,
    topic: &str,
    offset_count: i64,
    handle_record: impl FnMut(TopicRecord<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let consumer = connection.create_standalone_consumer(
        COMMAND_GROUP_ID,
        "read_committed",
        &[("fetch.wait.max.ms", "10")],
    )?;
    let partition_count = fetch_partition_count(&consumer, topic, connection)?;
    let partition_count = partition_count
        .ok_or_else(|| StreamError::Fatal(format!("topic {topic} does not exist")))?;
    let tail_range = |partition| {
        fetch_offset_range(&consumer, topic, partition)
            .map(|range| (partition, range.start.max(range.end - offset_count)..range.end))
    };
    scan_ranges(
        &consumer,
        topic,
        &(0..partition_count).map(tail_range).collect::<Result<Vec<_>, _>>()?,
        handle_record,
    )
}

/// Sends `message` to the state partition that `select_partition` returns for the partition count.
///
/// Returns whether the application committed the message within `timeout`. If it did not, the
/// message stays queued and is applied later.
pub fn send_to_app(
    connection: &Connection,
    app: &Application,
    message: &Message,
    select_partition: impl FnOnce(u32) -> u32,
    timeout: Duration,
) -> Result<bool, StreamError> {
    let admin = Admin::new(connection, app)?;
    let partition_count = admin.fetch_partition_count(Topic::Forward)?;
    let partition_count = partition_count.ok_or_else(|| {
        StreamError::Fatal(format!("application {} does not exist on this cluster", app.id))
    })?;
    let topic_partition = Topic::Forward.with_partition(select_partition(partition_count));
    let mut pack = Vec::new();
    append_message(message, &mut pack);
    admin.append_record(
        ProducerRecord::for_partition(topic_partition, None, Some(&pack)),
        partition_count,
    )?;

    // The message lies before this end offset. The progress request that follows it guarantees that
    // the application commits an offset at or beyond that.
    let end_offset = admin.fetch_offset_range(topic_partition)?.end;
    pack.clear();
    append_message(&Message::ProgressRequest, &mut pack);
    admin.append_record(
        ProducerRecord::for_partition(topic_partition, None, Some(&pack)),
        partition_count,
    )?;
    let deadline = Instant::now() + timeout;
    loop {
        let committed = admin
            .consumer
            .committed_offsets(to_partition_list(app, &[(topic_partition, 0)]), REQUEST_TIMEOUT);
        let committed = committed.ok().and_then(|list| list.elements().first()?.offset().to_raw());
        if committed >= Some(end_offset) || Instant::now() >= deadline {
            return Ok(committed >= Some(end_offset));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
