//! Finds end offsets by writing, because a query proves nothing.
//!
//! A broker that is cut off from the cluster still answers queries as the leader, with an old end
//! offset. It cannot have a write acknowledged by the other replicas, so the offset of an
//! acknowledged write is past every committed record.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message};

use super::connection::{Connection, classify_error};
use super::logging::LoggingContext;
use crate::stream::{Application, StreamError, TopicPartition};

/// Neither a changelog key nor an input partition's name, so restore ignores the record.
const BARRIER_KEY: &str = "barrier";
const BARRIER_TIMEOUT: Duration = Duration::from_secs(5);

/// Appends a barrier record to each partition, and returns the offset after each.
pub fn write_barriers(
    connection: &Connection,
    app: &Application,
    topic_partitions: &[TopicPartition],
) -> Result<Vec<i64>, StreamError> {
    let timeout_ms = BARRIER_TIMEOUT.as_millis().to_string();
    let required = [("acks", "all"), ("linger.ms", "0"), ("message.timeout.ms", &timeout_ms)];
    let reports = BarrierReports {
        logging: connection.create_logging_context(),
        end_offsets: Mutex::new(vec![None; topic_partitions.len()]),
    };
    // A new client for each attempt has no cached address of a former leader.
    let producer: BaseProducer<_> =
        connection.create_client(reports, &[("retry.backoff.ms", "20")], &required)?;
    let describe_failure = |topic_partition: &TopicPartition, error: KafkaError| {
        classify_error(
            &format!(
                "verify the end of {}/{}",
                app.topic_name(topic_partition.topic),
                topic_partition.partition
            ),
            error,
        )
    };
    for (index, topic_partition) in topic_partitions.iter().enumerate() {
        let topic = app.topic_name(topic_partition.topic);
        let record = BaseRecord::with_opaque_to(&topic, index)
            .partition(topic_partition.partition as i32)
            .key(BARRIER_KEY)
            .payload("");
        producer.send(record).map_err(|(error, _)| describe_failure(topic_partition, error))?;
    }

    let deadline = Instant::now() + 2 * BARRIER_TIMEOUT;
    let lock_end_offsets =
        || producer.context().end_offsets.lock().expect("the mutex should not be poisoned");
    while lock_end_offsets().iter().any(Option::is_none) && Instant::now() < deadline {
        // rdkafka's poll would spin through its timeout.
        std::thread::sleep(Duration::from_millis(1));
        producer.poll(Duration::ZERO);
    }
    let end_offsets = std::mem::take(&mut *lock_end_offsets());
    std::iter::zip(topic_partitions, end_offsets)
        .map(|(topic_partition, end_offset)| {
            end_offset
                .unwrap_or(Err(KafkaError::MessageProduction(Code::MessageTimedOut)))
                .map_err(|error| describe_failure(topic_partition, error))
        })
        .collect()
}

/// Collects the delivery reports, by the index of each barrier.
struct BarrierReports {
    logging: LoggingContext,
    end_offsets: Mutex<Vec<Option<KafkaResult<i64>>>>,
}

impl ClientContext for BarrierReports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logging.error(error, reason);
    }
}

impl ProducerContext for BarrierReports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let end_offset = match result {
            Ok(record) if record.offset() >= 0 => Ok(record.offset() + 1),
            Ok(_) => Err(KafkaError::MessageProduction(Code::NoOffset)),
            Err((error, _)) => Err(error.clone()),
        };
        // Dropping the producer reports the barriers that timed out, after the list was taken.
        if let Some(slot) =
            self.end_offsets.lock().expect("the mutex should not be poisoned").get_mut(index)
        {
            *slot = Some(end_offset);
        }
    }
}
