//! Reads committed records in batches. rdkafka's safe API has no batch call, so this uses the C
//! API.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, bindings as sys};

use super::connection::{Connection, classify_error};
use super::logging::LoggingContext;
use super::queries::to_partition_list;
use crate::stream::{
    Application, ConsumerRecord, PollBatch, PollEvent, StreamError, Topic, TopicPartition,
};

const MAX_BATCH_RECORDS: usize = 1_024;
const QUERY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct BatchReader {
    /// The consumer's record queue.
    queue: NonNull<sys::rd_kafka_queue_t>,
    /// The record queue as shared with wakers. `None` once it has been destroyed.
    shared_queue: Arc<Mutex<Option<SharedQueue>>>,
    /// The queue of logs and errors. It is separate because a batch read would print them to
    /// stderr.
    event_queue: NonNull<sys::rd_kafka_queue_t>,
    topic_names: Arc<[(CString, Topic)]>,
    app: Application,
    /// The topics that have been read before.
    known_topics: BTreeSet<Topic>,
    consumer: Arc<BaseConsumer<LoggingContext>>,
}

struct SharedQueue(NonNull<sys::rd_kafka_queue_t>);

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for SharedQueue {}
// SAFETY: as above.
unsafe impl Send for BatchReader {}

impl BatchReader {
    pub fn new(connection: &Connection, app: &Application) -> Result<BatchReader, StreamError> {
        let defaults = [
            ("queued.min.messages", "20000"),
            ("max.partition.fetch.bytes", "262144"),
            ("queued.max.messages.kbytes", "32768"),
            ("fetch.wait.max.ms", "250"),
        ];
        let consumer = Arc::new(connection.create_standalone_consumer(
            &app.id,
            "read_committed",
            &defaults,
        )?);
        // SAFETY: the client is alive, has a group id, and outlives the queues.
        let [queue, event_queue] = unsafe {
            let client = consumer.client().native_ptr();
            let event_queue = sys::rd_kafka_queue_get_main(client);
            sys::rd_kafka_queue_forward(event_queue, ptr::null_mut());
            [sys::rd_kafka_queue_get_consumer(client), event_queue]
                .map(|queue| NonNull::new(queue).expect("librdkafka should return a queue"))
        };
        // Serve the log events that were queued before the two queues were separated.
        consumer.poll(Duration::from_millis(2));
        let name = |topic| {
            (
                CString::new(app.topic_name(topic))
                    .expect("a validated topic name should contain no NUL"),
                topic,
            )
        };
        let topic_names = app.input_topics().chain(Topic::MANAGED).map(name).collect();
        let shared_queue = Arc::new(Mutex::new(Some(SharedQueue(queue))));
        Ok(BatchReader {
            queue,
            shared_queue,
            event_queue,
            topic_names,
            app: app.clone(),
            known_topics: BTreeSet::new(),
            consumer,
        })
    }

    pub fn waker(&self) -> Arc<dyn Fn() + Send + Sync> {
        let shared_queue = self.shared_queue.clone();
        Arc::new(move || {
            if let Some(queue) = &*shared_queue.lock().expect("the mutex should not be poisoned") {
                // SAFETY: the queue is taken from under this lock before it is destroyed.
                unsafe { sys::rd_kafka_queue_yield(queue.0.as_ptr()) }
            }
        })
    }

    /// A `read_committed` consumer requests stable offsets, and retries until `QUERY_TIMEOUT` while
    /// they are unstable.
    pub fn fetch_stable_offsets(
        &self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Option<Vec<Option<i64>>>, StreamError> {
        if topic_partitions.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let request = to_partition_list(
            &self.app,
            &topic_partitions
                .iter()
                .map(|&topic_partition| (topic_partition, 0))
                .collect::<Vec<_>>(),
        );
        let response =
            self.consumer.committed_offsets(request, QUERY_TIMEOUT).and_then(|response| {
                let offset = |topic_partition: &TopicPartition| {
                    let element = response
                        .find_partition(
                            &self.app.topic_name(topic_partition.topic),
                            topic_partition.partition as i32,
                        )
                        .expect("the response should contain each requested partition");
                    element.error().map(|()| {
                        if let Offset::Offset(offset) = element.offset() {
                            Some(offset)
                        } else {
                            None
                        }
                    })
                };
                topic_partitions.iter().map(offset).collect()
            });
        match response {
            Err(error)
                if matches!(
                    error.rdkafka_error_code(),
                    Some(Code::OperationTimedOut | Code::UnstableOffsetCommit)
                ) =>
            {
                Ok(None)
            }
            other => {
                other.map(Some).map_err(|error| classify_error("read the group's offsets", error))
            }
        }
    }

    pub fn cached_end_offset(&self, topic_partition: TopicPartition) -> Option<i64> {
        let (mut low, mut high) = (0, -1);
        // SAFETY: the client and the name are alive.
        unsafe {
            let (client, name) = (
                self.consumer.client().native_ptr(),
                find_topic_name(&self.topic_names, topic_partition.topic).as_ptr(),
            );
            sys::rd_kafka_get_watermark_offsets(
                client,
                name,
                topic_partition.partition as i32,
                &mut low,
                &mut high,
            );
        }
        (high >= 0).then_some(high)
    }

    pub fn read_from(
        &mut self,
        start_offsets: &[(TopicPartition, i64)],
    ) -> Result<(), StreamError> {
        // Without this request, librdkafka takes up to a second to look up a new topic's leaders.
        for topic in start_offsets
            .iter()
            .map(|(topic_partition, _)| topic_partition.topic)
            .filter(|&topic| self.known_topics.insert(topic))
        {
            _ = self.consumer.fetch_metadata(Some(&self.app.topic_name(topic)), QUERY_TIMEOUT);
        }
        self.consumer
            .assign(&to_partition_list(&self.app, start_offsets))
            .map_err(|error| classify_error("start reading", error))
    }

    pub fn poll(&mut self, timeout: Duration) -> Result<KafkaBatch, StreamError> {
        self.serve_events();
        let mut batch = KafkaBatch {
            messages: Vec::with_capacity(MAX_BATCH_RECORDS),
            topic_names: self.topic_names.clone(),
            _consumer: self.consumer.clone(),
        };
        // librdkafka blocks until a batch is full. So take the available records without waiting,
        // and block for a single record only if there are none.
        self.consume_batch(&mut batch.messages, MAX_BATCH_RECORDS, Duration::ZERO);
        if batch.messages.is_empty() && !timeout.is_zero() {
            self.consume_batch(&mut batch.messages, 1, timeout.max(Duration::from_millis(1)));
        }
        Ok(batch)
    }

    fn serve_events(&self) {
        // SAFETY: the queue is alive, and each event is destroyed once, after its text is copied.
        unsafe {
            while let Some(event) =
                NonNull::new(sys::rd_kafka_queue_poll(self.event_queue.as_ptr(), 0))
            {
                // Error events are ignored: they concern connections, and the other clients report
                // them too.
                let (mut facility, mut text, mut level) = (ptr::null(), ptr::null(), 0);
                if sys::rd_kafka_event_log(event.as_ptr(), &mut facility, &mut text, &mut level)
                    == 0
                {
                    let [facility, text] =
                        [facility, text].map(|text| CStr::from_ptr(text).to_string_lossy());
                    self.consumer.context().log(RDKafkaLogLevel::Warning, &facility, &text);
                }
                sys::rd_kafka_event_destroy(event.as_ptr());
            }
        }
    }

    fn consume_batch(
        &self,
        messages: &mut Vec<*mut sys::rd_kafka_message_t>,
        count: usize,
        timeout: Duration,
    ) {
        // SAFETY: `messages` is empty with capacity `count`, and the call returns its new length.
        unsafe {
            let message_count = sys::rd_kafka_consume_batch_queue(
                self.queue.as_ptr(),
                timeout.as_millis() as i32,
                messages.as_mut_ptr(),
                count,
            );
            messages.set_len(message_count.max(0) as usize);
        }
    }
}

impl Drop for BatchReader {
    fn drop(&mut self) {
        self.shared_queue.lock().expect("the mutex should not be poisoned").take();
        // SAFETY: each handle is destroyed once, before the client.
        [self.queue, self.event_queue]
            .into_iter()
            .for_each(|queue| unsafe { sys::rd_kafka_queue_destroy(queue.as_ptr()) });
    }
}

pub struct KafkaBatch {
    messages: Vec<*mut sys::rd_kafka_message_t>,
    topic_names: Arc<[(CString, Topic)]>,
    /// The messages must not outlive their client.
    _consumer: Arc<BaseConsumer<LoggingContext>>,
}

impl PollBatch for KafkaBatch {
    #[inline]
    fn try_for_each(
        &self,
        mut handle_event: impl FnMut(PollEvent<'_>) -> Result<(), StreamError>,
    ) -> Result<(), StreamError> {
        let mut last_topic = (ptr::null_mut(), Topic::Forward);
        for &pointer in &self.messages {
            // SAFETY: here and below, a message and all that it points to live as long as the batch.
            let message = unsafe { &*pointer };
            if message.rkt != last_topic.0 && !message.rkt.is_null() {
                let name = unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(message.rkt)) };
                let known = self.topic_names.iter().find(|(known, _)| **known == *name);
                last_topic = (
                    message.rkt,
                    known.expect("records should come only from the application's topics").1,
                );
            }
            let topic_partition = last_topic.1.with_partition(message.partition as u32);
            match message.err {
                RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => {
                    handle_event(PollEvent::Record(ConsumerRecord {
                        topic_partition,
                        offset: message.offset,
                        timestamp: unsafe {
                            sys::rd_kafka_message_timestamp(pointer, ptr::null_mut())
                        },
                        key: unsafe { slice_from_raw(message.key, message.key_len) },
                        value: unsafe { slice_from_raw(message.payload, message.len) },
                        headers: &|| unsafe { read_headers(pointer) },
                    }))?
                }
                RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF => {
                    handle_event(PollEvent::PartitionEof(topic_partition, message.offset))?
                }
                error => {
                    return Err(classify_error(
                        &format!(
                            "read partition {} of {:?}",
                            topic_partition.partition,
                            find_topic_name(&self.topic_names, topic_partition.topic)
                        ),
                        Code::from(error),
                    ));
                }
            }
        }
        Ok(())
    }
}

fn find_topic_name(topic_names: &[(CString, Topic)], topic: Topic) -> &CStr {
    &topic_names
        .iter()
        .find(|(_, candidate)| *candidate == topic)
        .expect("topic_names should contain every topic")
        .0
}

impl Drop for KafkaBatch {
    fn drop(&mut self) {
        // SAFETY: each message is destroyed once.
        self.messages.iter().for_each(|&message| unsafe { sys::rd_kafka_message_destroy(message) });
    }
}

/// # Safety
/// `start` is null, or `length` bytes that live for `'a`.
unsafe fn slice_from_raw<'a>(start: *const std::ffi::c_void, length: usize) -> Option<&'a [u8]> {
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// # Safety
/// `message` lives for `'a`.
unsafe fn read_headers<'a>(message: *const sys::rd_kafka_message_t) -> Vec<(&'a str, &'a [u8])> {
    let mut list = ptr::null_mut();
    let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
    unsafe {
        if sys::rd_kafka_message_headers(message, &mut list)
            != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
        {
            return Vec::new();
        }
        (0..sys::rd_kafka_header_cnt(list))
            .filter_map(|index| {
                sys::rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut length);
                Some((
                    CStr::from_ptr(name).to_str().ok()?,
                    slice_from_raw(value, length).unwrap_or_default(),
                ))
            })
            .collect()
    }
}
