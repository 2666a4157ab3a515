//! This instance's membership in the consumer group.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList, bindings as sys};

use super::connection::{Connection, classify_error, has_pending_events};
use super::logging::LoggingContext;
use crate::stream::{Application, RebalanceEvent, ServiceSettings, StreamError, Topic};

pub struct GroupMember {
    consumer: BaseConsumer<RebalanceContext>,
    /// The group metadata at the time of the assignment. It stays valid until the next revocation,
    /// because the eager protocol revokes all partitions before each new generation.
    group_metadata: Option<Arc<ConsumerGroupMetadata>>,
    is_revoking: bool,
}

/// Records a rebalance event without acknowledging it, so that the node can commit first.
struct RebalanceContext {
    logging: LoggingContext,
    /// The new assignment, or `None` for a revocation.
    pending_event: Mutex<Option<Option<TopicPartitionList>>>,
    is_leaving: AtomicBool,
}

impl ClientContext for RebalanceContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logging.error(error, reason);
    }
}

impl ConsumerContext for RebalanceContext {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        event: RDKafkaRespErr,
        assignment: &mut TopicPartitionList,
    ) {
        if self.is_leaving.load(Ordering::Relaxed) {
            _ = consumer.unassign();
            return;
        }
        let is_assignment = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        *self.pending_event.lock().expect("the mutex should not be poisoned") =
            Some(is_assignment.then(|| assignment.clone()));
    }
}

impl GroupMember {
    /// Creates the client. It takes no part in the group until [`GroupMember::join_group`].
    pub fn new(
        connection: &Connection,
        app_id: &str,
        settings: &ServiceSettings,
    ) -> Result<GroupMember, StreamError> {
        let session_timeout_ms = settings.session_timeout_ms.to_string();
        let heartbeat_interval_ms = (settings.session_timeout_ms / 6).min(1_000).to_string();
        let defaults = [("heartbeat.interval.ms", heartbeat_interval_ms.as_str())];
        let mut required = vec![
            ("group.id", app_id),
            ("group.protocol", "classic"),
            // Assigns the same partition numbers of every topic to one instance, so that input
            // keyed by customer needs no forwarding.
            ("partition.assignment.strategy", "range"),
            ("session.timeout.ms", &session_timeout_ms),
            ("enable.auto.commit", "false"),
        ];
        required.extend(settings.instance_id.as_deref().map(|id| ("group.instance.id", id)));
        let context = RebalanceContext {
            logging: connection.create_logging_context(),
            pending_event: Mutex::default(),
            is_leaving: AtomicBool::new(false),
        };
        let consumer = connection.create_client(context, &defaults, &required)?;
        Ok(GroupMember { consumer, group_metadata: None, is_revoking: false })
    }

    pub fn join_group(&self, app: &Application) -> Result<(), StreamError> {
        let names: Vec<_> =
            app.input_topics().chain([Topic::Forward]).map(|topic| app.topic_name(topic)).collect();
        self.consumer
            .subscribe(&names.iter().map(String::as_str).collect::<Vec<_>>())
            .map_err(|error| classify_error("join the group", error))
    }

    pub fn poll(&mut self, app: &Application) -> Result<Option<RebalanceEvent>, StreamError> {
        let event = loop {
            self.serve_event()?;
            match self
                .consumer
                .context()
                .pending_event
                .lock()
                .expect("the mutex should not be poisoned")
                .take()
            {
                Some(event) => break event,
                None if has_pending_events(&self.consumer) => {}
                None => return Ok(None),
            }
        };
        let Some(assigned) = event else {
            self.is_revoking = true;
            return Ok(Some(RebalanceEvent::Revoked { lost: self.consumer.assignment_lost() }));
        };
        // The broker skips the generation check for a commit without a member id, so an evicted
        // member must not commit.
        self.group_metadata =
            self.consumer.group_metadata().filter(|_| self.has_member_id()).map(Arc::new);
        self.consumer
            .assign(&TopicPartitionList::new())
            .map_err(|error| classify_error("acknowledge the assignment", error))?;
        let elements = assigned.elements();
        let topic_partitions = elements.iter().filter_map(|element| {
            Some(app.find_topic(element.topic())?.with_partition(element.partition() as u32))
        });
        Ok(self
            .group_metadata
            .is_some()
            .then(|| RebalanceEvent::Assigned(topic_partitions.collect())))
    }

    fn serve_event(&self) -> Result<(), StreamError> {
        match self.consumer.poll(Duration::ZERO) {
            Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                Err(StreamError::Fatal(format!("fatal consumer group error: {code}")))
            }
            Some(Err(error)) => match classify_error("join the group", error) {
                fatal @ StreamError::Fatal(_) => Err(fatal),
                // librdkafka rejoins automatically after any other error.
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    pub fn complete_revocation(&mut self) -> Result<(), StreamError> {
        (self.group_metadata, self.is_revoking) = (None, false);
        self.consumer.unassign().map_err(|error| classify_error("unassign partitions", error))
    }

    pub fn group_metadata(&self) -> Result<Arc<ConsumerGroupMetadata>, StreamError> {
        self.group_metadata
            .clone()
            .ok_or_else(|| StreamError::Interrupted("this instance has left the group".into()))
    }

    fn has_member_id(&self) -> bool {
        let client = self.consumer.client().native_ptr();
        // SAFETY: the client is alive, and the string that it allocates is freed once, by it.
        unsafe {
            let id = sys::rd_kafka_memberid(client);
            let has_id = !id.is_null() && !CStr::from_ptr(id).is_empty();
            sys::rd_kafka_mem_free(client, id.cast());
            has_id
        }
    }
}

impl Drop for GroupMember {
    fn drop(&mut self) {
        self.consumer.context().is_leaving.store(true, Ordering::Relaxed);
        if self.is_revoking {
            _ = self.complete_revocation();
        }
    }
}
