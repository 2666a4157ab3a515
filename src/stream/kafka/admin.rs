//! Creates and inspects an application's topics, and stores its immutable settings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};

use super::connection::{Connection, REQUEST_TIMEOUT, classify_error, serve_events};
use super::logging::LoggingContext;
use super::queries::{fetch_offset_range, fetch_partition_count, scan_ranges, to_partition_list};
use super::writer::BatchWriter;
use crate::stream::{
    Application, ProducerRecord, ServiceSettings, StreamError, Topic, TopicPartition,
};

const MIN_DEFAULT_PARTITIONS: u32 = 4;

type DeleteRecordsFuture = Pin<Box<dyn Future<Output = KafkaResult<TopicPartitionList>> + Send>>;

pub struct Admin {
    app: Application,
    connection: Connection,
    managed_partition_counts: BTreeMap<Topic, u32>,
    cached_settings: BTreeMap<String, String>,
    /// The last deletion request, whose result is checked when the next one is made.
    pending_deletion: Option<DeleteRecordsFuture>,
    /// Uses `read_uncommitted`, so that its end offsets include records of open transactions.
    pub(super) consumer: BaseConsumer<LoggingContext>,
    client: AdminClient<LoggingContext>,
}

impl Admin {
    pub fn new(connection: &Connection, app: &Application) -> Result<Admin, StreamError> {
        let consumer = connection.create_standalone_consumer(
            &app.id,
            "read_uncommitted",
            &[("fetch.wait.max.ms", "10")],
        )?;
        let client = connection.create_client(connection.create_logging_context(), &[], &[])?;
        let (managed_partition_counts, cached_settings) = Default::default();
        Ok(Admin {
            app: app.clone(),
            connection: connection.clone(),
            managed_partition_counts,
            cached_settings,
            pending_deletion: None,
            consumer,
            client,
        })
    }

    /// Creates the application's missing topics and returns its number of state partitions.
    pub fn create_topics(&mut self, settings: &ServiceSettings) -> Result<u32, StreamError> {
        let mut max_input_partitions = 1;
        for topic in self.app.input_topics() {
            match self.fetch_partition_count(topic)? {
                Some(partition_count) => {
                    max_input_partitions = max_input_partitions.max(partition_count)
                }
                None => tracing::warn!(
                    "topic {} does not exist; it will be read once it does",
                    self.app.topic_name(topic)
                ),
            }
        }
        // Create the forward topic first, so that instances that start concurrently all use its
        // partition count.
        let default_count = MIN_DEFAULT_PARTITIONS.next_multiple_of(max_input_partitions);
        let partition_count = self.ensure_topics(
            &[Topic::Forward],
            settings.partitions.unwrap_or(default_count),
            settings,
        )?[0];
        self.check_existing_topics(settings)?;
        self.managed_partition_counts = Topic::MANAGED
            .into_iter()
            .zip(self.ensure_topics(&Topic::MANAGED, partition_count, settings)?)
            .collect();
        Ok(partition_count)
    }

    /// Checks that those of the application's topics that exist suit `settings` and keep its state.
    pub fn check_existing_topics(&self, settings: &ServiceSettings) -> Result<(), StreamError> {
        self.check_retention()?;
        let Some(partition_count) = self.fetch_partition_count(Topic::Forward)? else {
            return Ok(());
        };
        if let Some(configured_count) = settings.partitions
            && configured_count != partition_count
        {
            return Err(StreamError::Configuration(format!(
                "service.partitions is {configured_count}, but application {} was created with \
                 {partition_count} partitions, which cannot be changed. Set it to \
                 {partition_count}, remove it, or use a new --app-id.",
                self.app.id
            )));
        }
        if let Some(changelog_count) = self.fetch_partition_count(Topic::Changelog)?
            && changelog_count < partition_count
        {
            let changelog = self.app.topic_name(Topic::Changelog);
            return Err(StreamError::Configuration(format!(
                "topic {changelog} has {changelog_count} partitions, but needs {partition_count}"
            )));
        }
        Ok(())
    }

    /// Creates the missing `topics` and returns the partition count of each. An existing topic
    /// keeps its count.
    pub fn ensure_topics(
        &self,
        topics: &[Topic],
        state_partition_count: u32,
        settings: &ServiceSettings,
    ) -> Result<Vec<u32>, StreamError> {
        let mut missing = Vec::new();
        for &topic in topics {
            if self.fetch_partition_count(topic)?.is_none() {
                missing.push((topic, self.app.topic_name(topic)));
            }
        }
        let replication = settings.replication_factor.map_or(-1, i32::from);
        let requests: Vec<_> = missing
            .iter()
            .map(|(topic, name)| {
                let new_topic = NewTopic::new(
                    name,
                    topic.partition_count(state_partition_count) as i32,
                    TopicReplication::Fixed(replication),
                );
                topic
                    .config_entries()
                    .into_iter()
                    .fold(new_topic, |new_topic, (key, value)| new_topic.set(key, value))
            })
            .collect();
        if !requests.is_empty() {
            let results = block_on(self.client.create_topics(&requests, &admin_options()))
                .map_err(|error| classify_error("create topics", error))?;
            if let Some((name, code)) = results
                .into_iter()
                .filter_map(Result::err)
                .find(|(_, code)| *code != Code::TopicAlreadyExists)
            {
                return Err(classify_error(&format!("create topic {name}"), code));
            }
        }
        topics.iter().map(|&topic| self.wait_for_topic(topic)).collect()
    }

    /// Waits until a new topic appears in the metadata, and returns its partition count.
    fn wait_for_topic(&self, topic: Topic) -> Result<u32, StreamError> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        loop {
            match self.fetch_partition_count(topic) {
                Ok(Some(partition_count)) => return Ok(partition_count),
                _ if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(50)),
                _ => {
                    return Err(classify_error(
                        &format!("find topic {}", self.app.topic_name(topic)),
                        Code::UnknownTopic,
                    ));
                }
            }
        }
    }

    /// Rejects state topics that can lose records, such as those created with the broker's default
    /// retention of one week.
    fn check_retention(&self) -> Result<(), StreamError> {
        let durable = [Topic::Forward, Topic::Changelog, Topic::Positions, Topic::Settings];
        let names = durable.map(|topic| self.app.topic_name(topic));
        let resources = names.each_ref().map(|name| ResourceSpecifier::Topic(name));
        // Skip the check if the cluster does not allow describing configurations.
        let described = block_on(self.client.describe_configs(
            &resources,
            &admin_options().request_timeout(Some(REQUEST_TIMEOUT / 5)),
        ));
        for ((topic, name), resource) in
            durable.iter().zip(&names).zip(described.unwrap_or_default())
        {
            for (key, expected) in topic
                .config_entries()
                .into_iter()
                .filter(|(key, _)| *key == "cleanup.policy" || key.starts_with("retention."))
            {
                let actual =
                    resource.as_ref().ok().and_then(|resource| resource.get(key)?.value.as_deref());
                if let Some(actual) = actual.filter(|&actual| actual != expected) {
                    return Err(StreamError::Configuration(format!(
                        "topic {name} has {key}={actual} and would lose state; set it to {expected}"
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn managed_partition_count(&self, topic: Topic) -> u32 {
        self.managed_partition_counts[&topic]
    }

    /// `None` if the topic does not exist.
    pub fn fetch_partition_count(&self, topic: Topic) -> Result<Option<u32>, StreamError> {
        fetch_partition_count(&self.consumer, &self.app.topic_name(topic), &self.connection)
    }

    pub fn list_input_partitions(&self) -> Result<Vec<TopicPartition>, StreamError> {
        let mut topic_partitions = Vec::new();
        for topic in self.app.input_topics() {
            topic_partitions.extend(
                (0..self.fetch_partition_count(topic)?.unwrap_or(0))
                    .map(|partition| topic.with_partition(partition)),
            );
        }
        Ok(topic_partitions)
    }

    pub fn fetch_offset_range(
        &self,
        topic_partition: TopicPartition,
    ) -> Result<Range<i64>, StreamError> {
        fetch_offset_range(
            &self.consumer,
            &self.app.topic_name(topic_partition.topic),
            topic_partition.partition,
        )
    }

    /// Each write has a unique key, so compaction keeps all of them and the first in the log wins.
    pub fn get_or_init_setting(&mut self, name: &str, value: &str) -> Result<String, StreamError> {
        if let Some(stored) = self.read_setting(name)? {
            return Ok(stored);
        }
        let key = format!("{name}/{:016x}", rand::random::<u64>());
        self.append_record(
            ProducerRecord::for_partition(
                Topic::Settings.with_partition(0),
                Some(key.as_bytes()),
                Some(value.as_bytes()),
            ),
            1,
        )?;
        self.read_setting(name)?.ok_or_else(|| {
            StreamError::Interrupted(format!("cannot read back the application setting {name}"))
        })
    }

    /// Returns an application setting, if it has been stored. The settings topic must exist.
    pub fn read_setting(&mut self, name: &str) -> Result<Option<String>, StreamError> {
        if !self.cached_settings.contains_key(name) {
            let topic = self.app.topic_name(Topic::Settings);
            scan_ranges(
                &self.consumer,
                &topic,
                &[(0, self.fetch_offset_range(Topic::Settings.with_partition(0))?)],
                |record| {
                    let [key, value] = [record.key, record.value]
                        .map(|part| String::from_utf8_lossy(part.unwrap_or_default()));
                    let name = key.split_once('/').map_or("", |(name, _)| name);
                    self.cached_settings.entry(name.into()).or_insert_with(|| value.into());
                    Ok::<_, StreamError>(())
                },
            )?;
        }
        Ok(self.cached_settings.get(name).cloned())
    }

    /// Writes one record outside any transaction.
    pub fn append_record(
        &self,
        record: ProducerRecord<'_>,
        partition_count: u32,
    ) -> Result<(), StreamError> {
        let mut writer = BatchWriter::new_non_transactional(&self.connection)?;
        writer.add_topic(record.topic, &self.app.topic_name(record.topic), partition_count)?;
        writer.send(record);
        writer.flush()
    }

    pub fn delete_records(&mut self, offsets: &[(TopicPartition, i64)]) {
        serve_events(&self.consumer);
        if let Some(Poll::Ready(previous_result)) = self
            .pending_deletion
            .as_mut()
            .map(|future| future.as_mut().poll(&mut Context::from_waker(Waker::noop())))
            && let Err(error) = previous_result
                .and_then(|list| list.elements().iter().try_for_each(|element| element.error()))
        {
            tracing::warn!(
                "cannot trim {}, which will keep growing: {error}",
                self.app.topic_name(Topic::Forward)
            );
        }
        let request = || {
            Box::pin(
                self.client
                    .delete_records(&to_partition_list(&self.app, offsets), &admin_options()),
            ) as DeleteRecordsFuture
        };
        self.pending_deletion = (!offsets.is_empty()).then(request);
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(REQUEST_TIMEOUT))
        .operation_timeout(Some(REQUEST_TIMEOUT / 2))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .expect("a runtime without I/O or timers should always build")
        .block_on(future)
}
