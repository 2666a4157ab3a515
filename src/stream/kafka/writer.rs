//! Produces records in batches through cached topic handles, with or without transactions.

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{TopicPartitionList, bindings as sys};
use regulars_core::customer::compute_key_partition;

use super::connection::{Connection, DeliveryContext, REQUEST_TIMEOUT, classify_error};
use crate::stream::{ProducerRecord, StreamError, Topic};

/// Small enough to stay in the CPU cache, and large enough to amortise librdkafka's locks and clock
/// reads.
const BUFFER_BYTES: usize = 64 * 1024;

const QUEUE_SPACE_TIMEOUT_MS: u32 = 10;
const MIN_CALL_TIMEOUT: Duration = Duration::from_secs(1);
const NON_TRANSACTIONAL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct BatchWriter {
    topics: Vec<TopicBuffers>,
    /// `None` for a non-transactional writer.
    transaction_timeout: Option<Duration>,
    is_in_transaction: bool,
    first_error: Option<KafkaError>,
    messages: Vec<sys::rd_kafka_message_t>,
    producer: Arc<BaseProducer<DeliveryContext>>,
}

// SAFETY: librdkafka's topic handles may be used from any thread, and `messages` is only scratch space.
unsafe impl Send for BatchWriter {}

struct TopicBuffers {
    topic: Topic,
    name: String,
    handle: NonNull<sys::rd_kafka_topic_t>,
    buffers: Vec<PartitionBuffer>,
}

/// The buffered records of one partition: concatenated keys and values, and their lengths.
#[derive(Clone, Default)]
struct PartitionBuffer {
    bytes: Vec<u8>,
    lengths: Vec<[Option<u32>; 2]>,
}

impl BatchWriter {
    pub fn new_non_transactional(connection: &Connection) -> Result<BatchWriter, StreamError> {
        BatchWriter::new(
            connection,
            None,
            &[("message.timeout.ms", &NON_TRANSACTIONAL_TIMEOUT.as_millis().to_string())],
        )
    }

    pub fn new_transactional(
        connection: &Connection,
        transactional_id: &str,
        timeout: Duration,
    ) -> Result<BatchWriter, StreamError> {
        let timeout_ms = timeout.as_millis().to_string();
        BatchWriter::new(
            connection,
            Some(timeout),
            &[("transactional.id", transactional_id), ("transaction.timeout.ms", &timeout_ms)],
        )
    }

    /// Fences earlier producers with this transactional id, and aborts their open transaction.
    pub fn init_transactions(&self) -> Result<(), StreamError> {
        self.producer
            .init_transactions(REQUEST_TIMEOUT / 2)
            .map_err(|error| classify_error("start transactions", error))
    }

    fn new(
        connection: &Connection,
        transaction_timeout: Option<Duration>,
        required: &[(&str, &str)],
    ) -> Result<BatchWriter, StreamError> {
        let max_record_bytes = Topic::MAX_RECORD_BYTES.to_string();
        let defaults = [
            ("compression.type", "lz4"),
            // librdkafka busy-waits while a record has exceeded `linger.ms` and its partition has a
            // batch in flight. A long linger means that batches are sent only when full or flushed.
            ("linger.ms", "900"),
            ("batch.size", "500000"),
            // Small enough to be compressed while still in cache.
            ("queue.buffering.max.kbytes", "12288"),
            ("queue.buffering.max.messages", "200000"),
            ("message.max.bytes", &max_record_bytes),
            // The broker returns a retriable error while it completes the previous transaction.
            ("retry.backoff.ms", "5"),
        ];
        let required =
            [required, &[("enable.idempotence", "true"), ("delivery.report.only.error", "true")]]
                .concat();
        let producer = Arc::new(connection.create_client(
            DeliveryContext::new(connection),
            &defaults,
            &required,
        )?);
        Ok(BatchWriter {
            topics: Vec::new(),
            transaction_timeout,
            is_in_transaction: false,
            first_error: None,
            messages: Vec::new(),
            producer,
        })
    }

    pub fn add_topic(
        &mut self,
        topic: Topic,
        name: &str,
        partition_count: u32,
    ) -> Result<(), StreamError> {
        let invalid_name =
            || StreamError::Configuration(format!("{name:?} is not a valid topic name"));
        let c_name = CString::new(name).map_err(|_| invalid_name())?;
        // SAFETY: the client and the names are alive. The topic takes over the copy of the
        // settings, and its handle is destroyed in `drop`.
        let handle = unsafe {
            let client = self.producer.client().native_ptr();
            let topic_config = sys::rd_kafka_default_topic_conf_dup(client);
            // Changelog chunks compress poorly: they are already packed and consist largely of
            // hashes.
            if topic == Topic::Changelog {
                let (key, value) = (c"compression.codec".as_ptr(), c"none".as_ptr());
                sys::rd_kafka_topic_conf_set(topic_config, key, value, ptr::null_mut(), 0);
            }
            sys::rd_kafka_topic_new(client, c_name.as_ptr(), topic_config)
        };
        let handle = NonNull::new(handle).ok_or_else(invalid_name)?;
        self.topics.push(TopicBuffers {
            topic,
            name: name.into(),
            handle,
            buffers: vec![PartitionBuffer::default(); partition_count as usize],
        });
        Ok(())
    }

    /// Buffers `record`. Errors are reported by the next flush or commit.
    #[inline]
    pub fn send(&mut self, record: ProducerRecord<'_>) {
        let topic_index = self
            .topics
            .iter()
            .position(|topic_buffers| topic_buffers.topic == record.topic)
            .expect("add_topic should be called before send");
        let buffers = &mut self.topics[topic_index].buffers;
        let partition_by_key =
            || compute_key_partition(record.key.unwrap_or_default(), buffers.len() as u32);
        let partition = record.partition.unwrap_or_else(partition_by_key) as usize;
        if !record.headers.is_empty() {
            return self.send_with_headers(topic_index, partition, &record);
        }
        let buffer = &mut buffers[partition];
        buffer.lengths.push([record.key, record.value].map(|part| {
            buffer.bytes.extend_from_slice(part?);
            Some(part?.len() as u32)
        }));
        if buffer.bytes.len() >= BUFFER_BYTES {
            self.produce_batch(topic_index, partition);
        }
    }

    #[cold]
    fn send_with_headers(
        &mut self,
        topic_index: usize,
        partition: usize,
        record: &ProducerRecord<'_>,
    ) {
        self.produce_batch(topic_index, partition);
        self.ensure_transaction();
        let add_header = |headers: OwnedHeaders, &(key, value): &(&str, &[u8])| {
            headers.insert(Header { key, value: Some(value) })
        };
        let mut pending = BaseRecord::to(&self.topics[topic_index].name)
            .partition(partition as i32)
            .headers(record.headers.iter().fold(OwnedHeaders::new(), add_header));
        (pending.key, pending.payload) = (record.key, record.value);
        while let Err((error, returned)) = self.producer.send(pending) {
            if error.rdkafka_error_code() != Some(Code::QueueFull) {
                self.first_error.get_or_insert(error);
                break;
            }
            wait_for_queue_space(&self.producer);
            pending = returned;
        }
    }

    fn ensure_transaction(&mut self) {
        if self.transaction_timeout.is_some()
            && !std::mem::replace(&mut self.is_in_transaction, true)
        {
            self.first_error = self.first_error.take().or(self.producer.begin_transaction().err());
        }
    }

    /// Enqueues one partition's buffer in librdkafka, blocking while its queue is full.
    fn produce_batch(&mut self, topic_index: usize, partition: usize) {
        if self.topics[topic_index].buffers[partition].lengths.is_empty() {
            return;
        }
        self.ensure_transaction();
        let topic_buffers = &mut self.topics[topic_index];
        let PartitionBuffer { bytes, lengths } = &mut topic_buffers.buffers[partition];
        let mut rest = bytes.as_slice();
        self.messages.clear();
        self.messages.extend(lengths.drain(..).map(|lengths| {
            let [(key, key_len), (payload, len)] = lengths.map(|length| {
                let part = length.and_then(|length| rest.split_off(..length as usize));
                part.map_or((ptr::null_mut(), 0), |part| {
                    (part.as_ptr().cast_mut().cast(), part.len())
                })
            });
            let (err, rkt, _private) =
                (RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR, ptr::null_mut(), ptr::null_mut());
            sys::rd_kafka_message_t {
                err,
                rkt,
                partition: 0,
                payload,
                len,
                key,
                key_len,
                offset: 0,
                _private,
            }
        }));
        let mut remaining = self.messages.as_mut_slice();
        while self.first_error.is_none() {
            // SAFETY: the handle is alive, and librdkafka copies the bytes, which outlive the call.
            unsafe {
                let (first, count) = (remaining.as_mut_ptr(), remaining.len() as i32);
                sys::rd_kafka_produce_batch(
                    topic_buffers.handle.as_ptr(),
                    partition as i32,
                    sys::RD_KAFKA_MSG_F_COPY,
                    first,
                    count,
                );
            }
            // A full queue rejects all later messages too, so retrying from here preserves order.
            let is_rejected = |message: &sys::rd_kafka_message_t| {
                message.err != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
            };
            let Some(first_rejected) = remaining.iter().position(is_rejected) else { break };
            remaining = &mut remaining[first_rejected..];
            match Code::from(remaining[0].err) {
                Code::QueueFull => wait_for_queue_space(&self.producer),
                code => self.first_error = Some(KafkaError::MessageProduction(code)),
            }
        }
        bytes.clear();
    }

    pub fn serve_events(&self) {
        self.producer.poll(Duration::ZERO);
    }

    /// Waits until every record has been delivered, or one has failed.
    pub fn flush(&mut self) -> Result<(), StreamError> {
        for topic_index in 0..self.topics.len() {
            (0..self.topics[topic_index].buffers.len())
                .for_each(|partition| self.produce_batch(topic_index, partition));
        }
        let deadline = Instant::now()
            + self.transaction_timeout.unwrap_or(NON_TRANSACTIONAL_TIMEOUT)
            + REQUEST_TIMEOUT;
        while Instant::now() < deadline {
            let is_flushed = flush_producer(&self.producer, 20);
            self.serve_events();
            self.check_errors()?;
            if is_flushed && self.producer.in_flight_count() == 0 {
                return Ok(());
            }
        }
        Err(classify_error("write to Kafka", Code::MessageTimedOut))
    }

    pub fn check_errors(&mut self) -> Result<(), StreamError> {
        let delivery_error = self
            .producer
            .context()
            .first_error
            .lock()
            .expect("the mutex should not be poisoned")
            .clone();
        delivery_error
            .or(self.first_error.clone())
            .map_or(Ok(()), |error| Err(classify_error("write to Kafka", error)))
    }

    pub fn commit(
        &mut self,
        offsets: TopicPartitionList,
        group_metadata: Arc<ConsumerGroupMetadata>,
    ) -> Result<(), StreamError> {
        self.ensure_transaction();
        self.flush()?;
        let timeout = self
            .transaction_timeout
            .expect("commit should be called only on a transactional writer");
        let (producer, deadline) = (self.producer.clone(), Instant::now() + timeout);
        // If a broker disconnects during `send_offsets_to_transaction`, librdkafka can block
        // forever despite its timeout. The thread is then abandoned, and the next producer fences
        // it.
        let (sender, outcome) = mpsc::channel();
        std::thread::spawn(move || {
            let sent = retry_until(deadline, |call_timeout| {
                producer.send_offsets_to_transaction(&offsets, &group_metadata, call_timeout)
            });
            _ = sender.send(sent.and_then(|()| {
                retry_until(deadline, |call_timeout| producer.commit_transaction(call_timeout))
            }));
        });
        match outcome.recv_timeout(timeout + MIN_CALL_TIMEOUT * 2) {
            Ok(outcome) => outcome.map_err(|error| classify_error("commit", error))?,
            Err(_) => return Err(classify_error("commit", Code::OperationTimedOut)),
        }
        self.is_in_transaction = false;
        Ok(())
    }
}

/// Waits briefly for space in a full queue. Sleeps, because rdkafka's `poll` would busy-wait.
fn wait_for_queue_space(producer: &BaseProducer<DeliveryContext>) {
    let in_flight_count = producer.in_flight_count();
    for _ in 0..QUEUE_SPACE_TIMEOUT_MS {
        std::thread::sleep(Duration::from_millis(1));
        producer.poll(Duration::ZERO);
        if producer.in_flight_count() < in_flight_count {
            return;
        }
    }
    // With many partitions, the queue can be full when no batch is.
    flush_producer(producer, 1);
}

/// Returns whether all records were delivered within `timeout_ms`. Calls the C API, because
/// rdkafka's `flush` sleeps in steps of 100 ms.
fn flush_producer(producer: &BaseProducer<DeliveryContext>, timeout_ms: i32) -> bool {
    // SAFETY: the client is alive.
    let result_code = unsafe { sys::rd_kafka_flush(producer.client().native_ptr(), timeout_ms) };
    result_code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// Retries `call` until `deadline`. A transactional call that timed out may still succeed, and
/// librdkafka resumes it when it is repeated.
fn retry_until(deadline: Instant, call: impl Fn(Duration) -> KafkaResult<()>) -> KafkaResult<()> {
    loop {
        match call(deadline.saturating_duration_since(Instant::now()).max(MIN_CALL_TIMEOUT)) {
            Err(KafkaError::Transaction(error))
                if error.is_retriable() && Instant::now() < deadline => {}
            outcome => return outcome,
        }
    }
}

impl Drop for BatchWriter {
    fn drop(&mut self) {
        // SAFETY: each handle is destroyed once, before the client.
        self.topics.iter().for_each(|topic_buffers| unsafe {
            sys::rd_kafka_topic_destroy(topic_buffers.handle.as_ptr())
        });
    }
}
