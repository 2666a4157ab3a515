//! The Kafka operations that a node depends on.

use std::ops::Range;
use std::time::Duration;

use regulars_core::customer::Millis;
use regulars_input::Headers;

use super::{StreamError, Topic};

/// One partition of one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    pub topic: Topic,
    pub partition: u32,
}

impl Topic {
    pub fn with_partition(self, partition: u32) -> TopicPartition {
        TopicPartition { topic: self, partition }
    }
}

pub enum RebalanceEvent {
    /// This member owns these partitions of the input and forward topics until they are revoked.
    Assigned(Vec<TopicPartition>),
    /// The rebalance is blocked until [`Cluster::complete_revocation`] is called. Unless `lost` is
    /// true, the member can still commit first.
    Revoked { lost: bool },
}

pub struct ConsumerRecord<'a> {
    pub topic_partition: TopicPartition,
    pub offset: i64,
    pub timestamp: Millis,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a, 'a>,
}

pub enum PollEvent<'a> {
    Record(ConsumerRecord<'a>),
    /// All committed records of the partition before this offset have been returned.
    PartitionEof(TopicPartition, i64),
}

pub trait PollBatch {
    fn try_for_each(
        &self,
        handle_event: impl FnMut(PollEvent<'_>) -> Result<(), StreamError>,
    ) -> Result<(), StreamError>;
}

pub struct ProducerRecord<'a> {
    pub topic: Topic,
    /// `None` selects the partition by hashing the key, as the Java producer does.
    pub partition: Option<u32>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [(&'a str, &'a [u8])],
}

impl<'a> ProducerRecord<'a> {
    pub fn with_key(topic: Topic, key: &'a [u8], value: Option<&'a [u8]>) -> ProducerRecord<'a> {
        ProducerRecord { topic, partition: None, key: Some(key), value, headers: &[] }
    }

    pub fn for_partition(
        topic_partition: TopicPartition,
        key: Option<&'a [u8]>,
        value: Option<&'a [u8]>,
    ) -> ProducerRecord<'a> {
        ProducerRecord {
            topic: topic_partition.topic,
            partition: Some(topic_partition.partition),
            key,
            value,
            headers: &[],
        }
    }
}

pub trait Cluster {
    type Batch: PollBatch;

    /// Returns the next rebalance event. The group evicts a member that does not call this
    /// regularly.
    fn poll_rebalance(&mut self) -> Result<Option<RebalanceEvent>, StreamError>;
    fn complete_revocation(&mut self) -> Result<(), StreamError>;

    /// Fetches the group's committed offsets. Returns `None` while an open transaction includes an
    /// offset for any of these partitions.
    fn fetch_stable_offsets(
        &mut self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Option<Vec<Option<i64>>>, StreamError>;
    /// Fetches the range from the log start offset to the high watermark, which includes records of
    /// open transactions. A broker that is cut off from the cluster reports offsets that are too
    /// low.
    fn fetch_offset_range(
        &mut self,
        topic_partition: TopicPartition,
    ) -> Result<Range<i64>, StreamError>;
    /// Appends a barrier record to each partition, outside any transaction, and returns the offset
    /// after each. Every record that was acknowledged before this call is below that offset.
    fn write_barriers(
        &mut self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Vec<i64>, StreamError>;
    fn list_input_partitions(&mut self) -> Result<Vec<TopicPartition>, StreamError>;
    /// The partition's end offset as of the last fetch. Makes no network request.
    fn cached_end_offset(&self, topic_partition: TopicPartition) -> Option<i64>;

    fn cached_lag(&self, topic_partition: TopicPartition, offset: i64) -> u64 {
        self.cached_end_offset(topic_partition).map_or(0, |end| (end - offset).max(0) as u64)
    }

    /// Makes [`Cluster::poll`] return the committed records of exactly these partitions, starting
    /// at these offsets.
    fn read_from(&mut self, start_offsets: &[(TopicPartition, i64)]) -> Result<(), StreamError>;
    fn poll(&mut self, timeout: Duration) -> Result<Self::Batch, StreamError>;

    /// Aborts any open transaction of this instance, including one from before a restart.
    fn reset_transactions(&mut self) -> Result<(), StreamError>;
    /// Adds a record to the transaction. Errors are reported by [`Cluster::commit`].
    fn send(&mut self, record: ProducerRecord<'_>);
    /// Commits the transaction with `offsets`. Fails unless the group is still in the generation
    /// that made the current assignment.
    fn commit(&mut self, offsets: &[(TopicPartition, i64)]) -> Result<(), StreamError>;

    /// Returns the application-wide setting `name`, initialising it to `value` if it is unset. If
    /// several instances race, the first write wins.
    fn get_or_init_setting(&mut self, name: &str, value: &str) -> Result<String, StreamError>;
    /// Requests deletion of the records before `offsets`, without waiting for the result.
    fn delete_records(&mut self, offsets: &[(TopicPartition, i64)]);
}
