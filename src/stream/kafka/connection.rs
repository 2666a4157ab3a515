//! Client configuration and error classification shared by all Kafka clients.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use super::logging::{LoggingContext, Redactor};
use crate::stream::StreamError;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// The broker list and client properties. Does not implement `Debug`, because the properties may
/// contain secrets.
#[derive(Clone)]
pub struct Connection {
    brokers: String,
    properties: Vec<(String, String)>,
    redactor: Redactor,
}

impl Connection {
    /// `properties` are the user's librdkafka settings.
    pub fn new(
        brokers: &str,
        properties: impl IntoIterator<Item = (String, String)>,
    ) -> Connection {
        let properties: Vec<_> = properties.into_iter().collect();
        let redactor = Redactor::from_properties(&properties);
        Connection { brokers: brokers.into(), properties, redactor }
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    pub(super) fn create_logging_context(&self) -> LoggingContext {
        LoggingContext::new(self.redactor.clone())
    }

    /// Creates a client. The user's properties override `defaults`, and `required` overrides both.
    pub(super) fn create_client<T: FromClientConfigAndContext<C>, C: ClientContext>(
        &self,
        context: C,
        defaults: &[(&str, &str)],
        required: &[(&str, &str)],
    ) -> Result<T, StreamError> {
        let mut config = ClientConfig::new();
        let is_debugging = self.properties.iter().any(|(key, _)| key == "debug");
        config.set_log_level(if is_debugging {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Warning
        });
        let common = [
            ("client.id", "regulars"),
            ("reconnect.backoff.max.ms", "2000"),
            ("socket.nagle.disable", "true"),
            // A leader that is cut off from the cluster returns no error, so only a metadata
            // refresh finds its successor.
            ("topic.metadata.refresh.interval.ms", "5000"),
        ];
        let user_properties =
            self.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let fixed =
            [("bootstrap.servers", self.brokers.as_str()), ("allow.auto.create.topics", "false")];
        for (key, value) in common
            .into_iter()
            .chain(defaults.iter().copied())
            .chain(user_properties)
            .chain(fixed)
            .chain(required.iter().copied())
        {
            config.set(resolve_alias(key), value);
        }
        config.create_with_context(context).map_err(|error| {
            StreamError::Configuration(match error {
                // This error's message includes the value, which may be a secret.
                KafkaError::ClientConfig(_, _, key, _) => {
                    format!("librdkafka rejects the name or value of the kafka setting {key}")
                }
                other => {
                    let cause = self.redactor.redact_secrets(&other.to_string());
                    format!("cannot create a Kafka client: {cause}")
                }
            })
        })
    }

    /// Creates a consumer that joins no group and commits no offsets.
    pub(super) fn create_standalone_consumer(
        &self,
        group_id: &str,
        isolation_level: &str,
        defaults: &[(&str, &str)],
    ) -> Result<BaseConsumer<LoggingContext>, StreamError> {
        let required = [
            ("group.id", group_id),
            ("group.protocol", "classic"),
            ("isolation.level", isolation_level),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        // With the default backoff of one second, the fetcher would mostly be idle after filling
        // its queue.
        let defaults =
            [&[("fetch.queue.backoff.ms", "10"), ("fetch.wait.max.ms", "100")], defaults].concat();
        self.create_client(self.create_logging_context(), &defaults, &required)
    }
}

/// Returns the one name under which a property that has a default here is set. rdkafka applies
/// properties in hash order, so of two names for one property, either could win.
fn resolve_alias(key: &str) -> &str {
    match key {
        "compression.codec" => "compression.type",
        "queue.buffering.max.ms" => "linger.ms",
        "fetch.message.max.bytes" => "max.partition.fetch.bytes",
        _ => key,
    }
}

/// Whether a consumer has logs, errors or a rebalance waiting. A poll serves only one of them, and
/// an outage queues hundreds.
pub fn has_pending_events<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> bool {
    // SAFETY: the client is alive.
    unsafe { rdkafka::bindings::rd_kafka_outq_len(consumer.client().native_ptr()) > 0 }
}

/// Drains the event queue of a consumer that has no assigned partitions.
pub fn serve_events(consumer: &BaseConsumer<LoggingContext>) {
    while has_pending_events(consumer) {
        consumer.poll(Duration::ZERO);
    }
}

/// Receives reports of failed deliveries and keeps the first error.
pub struct DeliveryContext {
    logging: LoggingContext,
    pub first_error: Mutex<Option<KafkaError>>,
}

impl DeliveryContext {
    pub fn new(connection: &Connection) -> DeliveryContext {
        let logging = connection.create_logging_context();
        DeliveryContext { logging, first_error: Mutex::default() }
    }
}

impl ClientContext for DeliveryContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logging.error(error, reason);
    }
}

impl ProducerContext for DeliveryContext {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.first_error
                .lock()
                .expect("the mutex should not be poisoned")
                .get_or_insert_with(|| error.clone());
        }
    }
}

/// Converts the failure of `action` to a [`StreamError`]. Errors are retriable, except for the
/// listed codes, which need an operator.
pub fn classify_error(action: &str, error: impl Into<KafkaFailure>) -> StreamError {
    let KafkaFailure(code, cause) = error.into();
    let message = format!("cannot {action}: {cause}");
    match code {
        Some(
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::MessageSizeTooLarge
            | Code::InvalidRecord
            | Code::InvalidSessionTimeout
            | Code::InvalidTransactionTimeout
            | Code::InconsistentGroupProtocol
            | Code::FencedInstanceId
            | Code::UnsupportedFeature
            | Code::NotImplemented,
        ) => StreamError::Fatal(message),
        _ => StreamError::Interrupted(message),
    }
}

pub struct KafkaFailure(Option<Code>, String);

impl From<KafkaError> for KafkaFailure {
    fn from(error: KafkaError) -> KafkaFailure {
        let code = match &error {
            KafkaError::Transaction(error) => Some(error.code()),
            other => other.rdkafka_error_code(),
        };
        KafkaFailure(code, error.to_string())
    }
}

impl From<Code> for KafkaFailure {
    fn from(code: Code) -> KafkaFailure {
        KafkaFailure(Some(code), code.to_string())
    }
}
