//! Determines the offsets at which to resume, and checks them against the restored state.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use regulars_core::engine::{InputPosition, Message, OperatorCommand};

use super::Restore;
use crate::store::{Disk, decode_versioned};
use crate::stream::node::input_cursor::InputCursor;
use crate::stream::node::session::Session;
use crate::stream::node::shared::SharedResources;
use crate::stream::{Cluster, ProducerRecord, StreamError, Topic, TopicPartition};

impl Restore {
    pub(super) fn start_session<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<Session, StreamError> {
        let mut start_offsets = Vec::new();
        let mut input_cursors = BTreeMap::new();
        for &topic_partition in &self.assignment {
            let offset_range = shared.output.cluster.fetch_offset_range(topic_partition)?;
            let start = if topic_partition.topic == Topic::Forward {
                self.validate_forward_offset(topic_partition, offset_range, shared)?
            } else {
                let cursor = self.restore_input_cursor(topic_partition, offset_range, shared)?;
                input_cursors.entry(topic_partition).or_insert(cursor).position.offset
            };
            start_offsets.push((topic_partition, start));
        }
        let SharedResources { output, options, .. } = shared;
        output.cluster.read_from(&start_offsets)?;
        let tasks = std::mem::take(&mut self.tasks);
        for partition_id in tasks.keys() {
            let address = options.address.as_deref().map(str::as_bytes);
            output.write_record(ProducerRecord::with_key(
                Topic::Owners,
                partition_id.to_string().as_bytes(),
                address,
            ));
        }
        // An instance without partitions cannot be fenced and would not receive the reply.
        if let Some(token) = options.catch_up_token.filter(|_| !self.assignment.is_empty()) {
            output.forward_message(
                Message::COORDINATOR_PARTITION,
                &Message::from_command(OperatorCommand::CatchUp(token)),
            );
        }
        let customers: u64 =
            tasks.values().map(|task| task.partition.aggregates().customer_count).sum();
        tracing::info!(partitions = ?tasks.keys().collect::<Vec<_>>(), inputs = input_cursors.len(), customers, "running");
        Ok(Session {
            tasks,
            input_cursors,
            changed_at: None,
            data_committed_at: Duration::ZERO,
            first_input_at: None,
            has_data: false,
        })
    }

    fn validate_forward_offset<C: Cluster, D: Disk>(
        &self,
        topic_partition: TopicPartition,
        offset_range: Range<i64>,
        shared: &SharedResources<C, D>,
    ) -> Result<i64, StreamError> {
        let offset = self.tasks[&topic_partition.partition].forward_offset;
        let [forward, changelog] =
            [Topic::Forward, Topic::Changelog].map(|topic| shared.options.app.topic_name(topic));
        if offset > offset_range.end {
            let name = format!("{forward}/{}", topic_partition.partition);
            let remedy = "restore the internal topics from a backup";
            return Err(describe_low_end_offset(&name, offset_range.end, offset, remedy));
        }
        // With no state, a group offset past the end is that of a deleted app with the same id.
        let committed = self
            .committed_offsets
            .as_ref()
            .and_then(|offsets| offsets[&topic_partition])
            .filter(|&committed| offset > 0 || committed <= offset_range.end);
        let consumed_offset = offset_range.start.max(committed.unwrap_or(0));
        if offset < consumed_offset {
            return Err(StreamError::Inconsistent(format!(
                "{changelog}/{} has lost records: it holds the state at offset {offset} of {forward}, \
                 which was consumed to offset {consumed_offset}; restore the internal topics from a backup",
                topic_partition.partition
            )));
        }
        Ok(offset)
    }

    fn restore_input_cursor<C: Cluster, D: Disk>(
        &self,
        topic_partition: TopicPartition,
        offset_range: Range<i64>,
        shared: &mut SharedResources<C, D>,
    ) -> Result<InputCursor, StreamError> {
        let input = shared.to_input_partition(topic_partition);
        let positions_topic = shared.options.app.topic_name(Topic::Positions);
        let stored = self
            .positions
            .get(input.to_string().as_bytes())
            .map(|bytes| decode_versioned::<InputPosition>(bytes));
        let stored = stored.transpose().map_err(|cause| {
            StreamError::Fatal(format!("cannot read {positions_topic}: {cause}"))
        })?;
        let delivered_offset = self
            .tasks
            .values()
            .filter_map(|task| task.partition.watermarks().get(&input).copied())
            .max();
        if delivered_offset > stored.as_ref().map(|position| position.offset) {
            return Err(StreamError::Inconsistent(format!(
                "{positions_topic} has lost the offset of {input}, and reading that partition again would count purchases twice; \
                 restore the internal topics from a backup"
            )));
        }
        let mut position = stored.unwrap_or(InputPosition::from_offset(offset_range.start));
        if position.offset > offset_range.end {
            let (name, remedy) = (input.to_string(), "give the new topic a new name");
            return Err(describe_low_end_offset(&name, offset_range.end, position.offset, remedy));
        }
        if position.offset < offset_range.start {
            tracing::error!(
                "offsets {} to {} of {input} expired before they were read: those purchases are missing \
                 until they are published again",
                position.offset,
                offset_range.start - 1
            );
            shared.output.counters.expired_offsets += (offset_range.start - position.offset) as u64;
            position.offset = offset_range.start;
        }
        Ok(InputCursor { input, position, committed_offset: None })
    }
}

/// The reported end offset is unverified, so the error names both possible causes.
fn describe_low_end_offset(
    partition_name: &str,
    end_offset: i64,
    consumed_offset: i64,
    remedy: &str,
) -> StreamError {
    StreamError::Inconsistent(format!(
        "{partition_name} is reported to end at offset {end_offset}, but was consumed to offset \
         {consumed_offset}. If a broker is cut off from the cluster, nothing is lost, and a restart \
         succeeds once a current leader answers. If the topic was recreated or truncated, {remedy}"
    ))
}
