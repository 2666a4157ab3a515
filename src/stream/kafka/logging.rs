//! librdkafka's logs and errors, with the user's secrets removed.

use std::cmp::Reverse;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

/// A property is a secret if its name ends with one of these.
const SECRET_PROPERTY_SUFFIXES: [&str; 5] =
    [".password", ".passphrase", ".secret", ".key.pem", ".config"];

/// Removes the values of secret properties from librdkafka's messages.
#[derive(Clone)]
pub struct Redactor {
    /// In descending order of length, so that a word is replaced before any word that it contains.
    secret_words: Vec<String>,
}

impl Redactor {
    /// Each word of a value is matched alone, because a syntax error quotes only part of the value.
    pub fn from_properties(properties: &[(String, String)]) -> Redactor {
        let is_secret = |key: &str| SECRET_PROPERTY_SUFFIXES.iter().any(|end| key.ends_with(end));
        let values = properties.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| value);
        let words = values.flat_map(|value| value.split([' ', '\n', '=', ',']));
        let mut secret_words: Vec<_> =
            words.filter(|word| !word.is_empty()).map(String::from).collect();
        secret_words.sort_by_key(|word| Reverse(word.len()));
        Redactor { secret_words }
    }

    pub fn redact_secrets(&self, message: &str) -> String {
        self.secret_words.iter().fold(message.into(), |message, word| message.replace(word, "***"))
    }
}

/// Forwards librdkafka's logs to `tracing`, and limits error messages to one per 30 seconds.
pub struct LoggingContext {
    redactor: Redactor,
    last_error: Mutex<Option<(Instant, String)>>,
}

impl LoggingContext {
    pub fn new(redactor: Redactor) -> LoggingContext {
        LoggingContext { redactor, last_error: Mutex::default() }
    }

    /// The last logged error, such as a refused connection or a failed login. It explains a
    /// timeout.
    pub fn last_error(&self) -> Option<String> {
        self.last_error
            .lock()
            .expect("the mutex should not be poisoned")
            .as_ref()
            .map(|(_, reason)| reason.clone())
    }
}

impl ClientContext for LoggingContext {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        let message = self.redactor.redact_secrets(message);
        // CONFWARN is expected, because consumers and producers get the same properties. Failures
        // are reported again through `error`.
        if matches!(facility, "CONFWARN" | "FAIL" | "GETPID") {
            tracing::debug!("librdkafka: {message}");
        } else {
            tracing::warn!("librdkafka: {message}");
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if matches!(error.rdkafka_error_code(), Some(Code::PartitionEOF | Code::AllBrokersDown)) {
            return;
        }
        let mut last = self.last_error.lock().expect("the mutex should not be poisoned");
        if last.as_ref().is_none_or(|(logged_at, _)| logged_at.elapsed() > Duration::from_secs(30))
        {
            let reason = self.redactor.redact_secrets(reason);
            tracing::warn!("librdkafka: {reason}");
            *last = Some((Instant::now(), reason));
        }
    }
}

impl ConsumerContext for LoggingContext {}
