//! librdkafka's in-process mock cluster. It retains 5 MiB per partition and does not implement
//! transaction semantics, so it only supports a service that is never interrupted.

use std::net::TcpStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, bindings};

use super::Connection;
use crate::stream::{Application, Topic};

const STATE_PARTITION_COUNT: u32 = 4;

/// An in-process broker that listens on loopback until it is dropped.
pub struct MockBroker {
    pub connection: Connection,
    _owner: BaseProducer,
}

impl MockBroker {
    /// Starts the broker and creates the application's topics, because the mock cluster does not
    /// support the CreateTopics request.
    pub fn start_with_topics(app: &Application) -> KafkaResult<MockBroker> {
        let owner: BaseProducer = ClientConfig::new()
            .set("test.mock.num.brokers", "1")
            .set_log_level(RDKafkaLogLevel::Warning)
            .create()?;
        let cluster = owner
            .client()
            .mock_cluster()
            .ok_or_else(|| KafkaError::ClientCreation("librdkafka has no mock cluster".into()))?;
        // SAFETY: the client is alive, and `mock_cluster` has just confirmed that it has a cluster.
        unsafe {
            let cluster = bindings::rd_kafka_handle_mock_cluster(owner.client().native_ptr());
            bindings::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 10);
        }
        let address = cluster.bootstrap_servers();
        let internal_topics =
            Topic::MANAGED.map(|topic| (topic, topic.partition_count(STATE_PARTITION_COUNT)));
        let mut topics =
            internal_topics.into_iter().chain(app.input_topics().map(|topic| (topic, 1)));
        run_with_wakeups(&address, || {
            topics.try_for_each(|(topic, partition_count)| {
                cluster.create_topic(&app.topic_name(topic), partition_count as i32, 1)
            })
        })?;
        drop(cluster);
        // The mock cluster delays an empty fetch by the full `fetch.wait.max.ms`, and a round needs
        // many consecutive fetches.
        let low_latency_properties = [("fetch.wait.max.ms", "10"), ("linger.ms", "2")];
        let connection = Connection::new(
            &address,
            low_latency_properties.map(|(key, value)| (key.into(), value.into())),
        );
        Ok(MockBroker { connection, _owner: owner })
    }
}

/// Runs `operation` while connecting to `address` every 5 ms. An idle mock cluster can miss the
/// wake-up for a command and sleep for a second; any new connection wakes it.
fn run_with_wakeups<T>(address: &str, operation: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_done_sender, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(5)) == Err(RecvTimeoutError::Timeout) {
                _ = TcpStream::connect(address);
            }
        });
        operation()
    })
}
