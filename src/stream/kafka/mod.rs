//! The librdkafka implementation of [`Cluster`], and the clients that CLI commands use.
//!
//! Group membership and fetching use separate consumers. Because the group member never fetches,
//! the reader can be assigned any partitions at any time, without pausing, seeking or handling a
//! rebalance.
#![allow(unsafe_code, reason = "rdkafka has no safe API for several librdkafka calls")]

mod admin;
mod barrier;
mod connection;
mod logging;
mod member;
mod mock;
mod queries;
mod reader;
mod tools;
mod writer;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use self::admin::Admin;
pub use self::connection::Connection;
use self::member::GroupMember;
pub use self::mock::MockBroker;
pub use self::queries::TopicRecord;
use self::queries::to_partition_list;
use self::reader::{BatchReader, KafkaBatch};
pub use self::tools::{Publisher, read_topic, read_topic_tail, send_to_app};
use self::writer::BatchWriter;
use super::{
    Application, Cluster, ProducerRecord, RebalanceEvent, ServiceSettings, StreamError, Topic,
    TopicPartition,
};

pub struct KafkaCluster {
    // Declared first so that it leaves the group before the other clients are closed.
    member: GroupMember,
    reader: BatchReader,
    writer: Option<BatchWriter>,
    admin: Admin,
    connection: Connection,
    app: Application,
    transactional_id: String,
    transaction_timeout: Duration,
}

impl KafkaCluster {
    pub fn join_group(
        admin: Admin,
        connection: &Connection,
        app: &Application,
        settings: &ServiceSettings,
        instance_id: &str,
    ) -> Result<KafkaCluster, StreamError> {
        let member = GroupMember::new(connection, &app.id, settings)?;
        member.join_group(app)?;
        Ok(KafkaCluster {
            member,
            reader: BatchReader::new(connection, app)?,
            writer: None,
            admin,
            connection: connection.clone(),
            app: app.clone(),
            transactional_id: format!("{}-{instance_id}", app.id),
            transaction_timeout: settings.transaction_timeout(),
        })
    }

    /// Creates and closes the clients whose properties librdkafka validates against `settings`.
    /// Neither joins a group nor starts a transaction.
    pub fn check_client_properties(
        connection: &Connection,
        settings: &ServiceSettings,
    ) -> Result<(), StreamError> {
        const PLACEHOLDER_ID: &str = "regulars";
        GroupMember::new(connection, PLACEHOLDER_ID, settings)?;
        BatchWriter::new_transactional(connection, PLACEHOLDER_ID, settings.transaction_timeout())?;
        Ok(())
    }

    /// Returns a function that interrupts a blocked [`Cluster::poll`] from any thread.
    pub fn waker(&self) -> Arc<dyn Fn() + Send + Sync> {
        self.reader.waker()
    }

    fn writer_mut(&mut self) -> &mut BatchWriter {
        self.writer.as_mut().expect("reset_transactions should be called before the first write")
    }
}

impl Cluster for KafkaCluster {
    type Batch = KafkaBatch;

    fn poll_rebalance(&mut self) -> Result<Option<RebalanceEvent>, StreamError> {
        self.member.poll(&self.app)
    }

    fn complete_revocation(&mut self) -> Result<(), StreamError> {
        self.member.complete_revocation()
    }

    fn fetch_stable_offsets(
        &mut self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Option<Vec<Option<i64>>>, StreamError> {
        self.reader.fetch_stable_offsets(topic_partitions)
    }

    fn fetch_offset_range(
        &mut self,
        topic_partition: TopicPartition,
    ) -> Result<Range<i64>, StreamError> {
        self.admin.fetch_offset_range(topic_partition)
    }

    fn write_barriers(
        &mut self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Vec<i64>, StreamError> {
        barrier::write_barriers(&self.connection, &self.app, topic_partitions)
    }

    fn list_input_partitions(&mut self) -> Result<Vec<TopicPartition>, StreamError> {
        self.admin.list_input_partitions()
    }

    fn cached_end_offset(&self, topic_partition: TopicPartition) -> Option<i64> {
        self.reader.cached_end_offset(topic_partition)
    }

    fn read_from(&mut self, start_offsets: &[(TopicPartition, i64)]) -> Result<(), StreamError> {
        self.reader.read_from(start_offsets)
    }

    fn poll(&mut self, timeout: Duration) -> Result<KafkaBatch, StreamError> {
        if let Some(writer) = &self.writer {
            writer.serve_events();
        }
        self.reader.poll(timeout)
    }

    /// A new producer with the same transactional id fences the old one and ends its transaction.
    fn reset_transactions(&mut self) -> Result<(), StreamError> {
        self.writer = None;
        let mut writer = BatchWriter::new_transactional(
            &self.connection,
            &self.transactional_id,
            self.transaction_timeout,
        )?;
        writer.init_transactions()?;
        for topic in Topic::MANAGED {
            writer.add_topic(
                topic,
                &self.app.topic_name(topic),
                self.admin.managed_partition_count(topic),
            )?;
        }
        self.writer = Some(writer);
        Ok(())
    }

    #[inline]
    fn send(&mut self, record: ProducerRecord<'_>) {
        self.writer_mut().send(record);
    }

    fn commit(&mut self, offsets: &[(TopicPartition, i64)]) -> Result<(), StreamError> {
        let (offsets, group_metadata) =
            (to_partition_list(&self.app, offsets), self.member.group_metadata()?);
        self.writer_mut().commit(offsets, group_metadata)
    }

    fn get_or_init_setting(&mut self, name: &str, value: &str) -> Result<String, StreamError> {
        self.admin.get_or_init_setting(name, value)
    }

    fn delete_records(&mut self, offsets: &[(TopicPartition, i64)]) {
        self.admin.delete_records(offsets);
    }
}
