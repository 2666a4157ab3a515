//! The `[kafka]` table: properties that are passed to librdkafka. Their values are never logged.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use toml::{Table, Value};

use crate::cli::UsageError;

/// Properties that the service controls, with their aliases, grouped by the reason.
#[rustfmt::skip]
const RESERVED_PROPERTIES: &[(&str, &[&str])] = &[
    ("set brokers instead", &["bootstrap.servers", "metadata.broker.list"]),
    ("set service.instance_id instead", &["group.instance.id"]),
    ("it is derived from app_id", &["group.id", "transactional.id"]),
    (
        "set service.session_timeout_ms instead",
        &["session.timeout.ms", "transaction.timeout.ms", "message.timeout.ms", "delivery.timeout.ms"],
    ),
    ("exactly-once processing depends on it", &[
        "enable.idempotence", "enable.gapless.guarantee", "acks", "request.required.acks", "retries",
        "message.send.max.retries", "queuing.strategy", "delivery.report.only.error",
        "isolation.level", "enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store",
        "offset.store.method", "auto.offset.reset", "enable.partition.eof",
    ]),
    ("records are partitioned as Java clients partition them", &["partitioner"]),
    ("the ownership of partitions depends on it", &[
        "partition.assignment.strategy", "group.protocol", "group.protocol.type",
        "group.remote.assignor", "topic.blacklist",
    ]),
    ("an automatically created topic would not be compacted", &["allow.auto.create.topics"]),
];

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Table")]
pub struct KafkaSettings(BTreeMap<String, PropertyValue>);

#[derive(Clone, PartialEq)]
enum PropertyValue {
    Literal(String),
    /// `{ env = "KAFKA_PASSWORD" }`
    Variable(String),
    /// `{ file = "/run/secrets/kafka" }`
    File(PathBuf),
}

impl KafkaSettings {
    /// Returns every property with its value. Secrets are read only here, so commands that do not
    /// connect to Kafka do not need them.
    pub fn resolve_properties(
        &self,
    ) -> Result<impl Iterator<Item = (String, String)> + use<>, UsageError> {
        let resolve = |(key, setting): (&String, &PropertyValue)| {
            let value = match setting {
                PropertyValue::Literal(value) => Ok(value.clone()),
                PropertyValue::Variable(name) => std::env::var(name)
                    .map_err(|_| format!("environment variable {name} is not set")),
                PropertyValue::File(path) => std::fs::read_to_string(path)
                    .map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
                    .map_err(|error| format!("cannot read {}: {error}", path.display())),
            };
            let value = value.map_err(|problem| UsageError(format!("kafka.{key}: {problem}")))?;
            Ok((key.clone(), value))
        };
        self.0.iter().map(resolve).collect::<Result<Vec<_>, _>>().map(Vec::into_iter)
    }

    pub(super) fn extend(&mut self, settings: Vec<(String, String)>) {
        self.0
            .extend(settings.into_iter().map(|(key, value)| (key, PropertyValue::Literal(value))));
    }

    pub(super) fn validate(&self) -> Result<(), UsageError> {
        for key in self.0.keys() {
            // librdkafka accepts topic properties with or without this prefix.
            let names = [key.as_str(), key.strip_prefix("topic.").unwrap_or(key)];
            let is_listed = |keys: &[&str]| names.iter().any(|name| keys.contains(name));
            if let Some((reason, _)) = RESERVED_PROPERTIES.iter().find(|(_, keys)| is_listed(keys))
            {
                return Err(UsageError(format!("kafka.{key} cannot be set: {reason}")));
            }
        }
        Ok(())
    }

    /// Flattens nested tables to dotted keys, because TOML parses an unquoted `sasl.username` as a
    /// nested table.
    fn insert_flattened(&mut self, key: String, value: Value) -> Result<(), UsageError> {
        let setting = match value {
            Value::String(text) => PropertyValue::Literal(text),
            Value::Boolean(flag) => PropertyValue::Literal(flag.to_string()),
            Value::Integer(number) => PropertyValue::Literal(number.to_string()),
            Value::Float(number) => PropertyValue::Literal(number.to_string()),
            Value::Table(table) => match parse_secret_reference(&key, &table) {
                Some(setting) => setting,
                None => {
                    let mut parts = table.into_iter();
                    return parts.try_for_each(|(part, value)| {
                        self.insert_flattened(format!("{key}.{part}"), value)
                    });
                }
            },
            _ => return Err(UsageError(format!("{key} must be a string, a number or a boolean"))),
        };
        self.0.insert(key, setting);
        Ok(())
    }
}

fn parse_secret_reference(key: &str, table: &Table) -> Option<PropertyValue> {
    // For these keys, `KEY.file` is itself a librdkafka property.
    let has_file_setting = key
        .strip_prefix("sasl.oauthbearer.assertion")
        .is_some_and(|rest| ["", ".private.key", ".jwt.template"].contains(&rest));
    let (kind, target) = table.iter().next().filter(|_| table.len() == 1)?;
    match kind.as_str() {
        "env" => Some(PropertyValue::Variable(target.as_str()?.into())),
        "file" if !has_file_setting => Some(PropertyValue::File(target.as_str()?.into())),
        _ => None,
    }
}

impl TryFrom<Table> for KafkaSettings {
    type Error = UsageError;
    fn try_from(table: Table) -> Result<KafkaSettings, UsageError> {
        let mut settings = KafkaSettings::default();
        table.into_iter().try_for_each(|(key, value)| settings.insert_flattened(key, value))?;
        Ok(settings)
    }
}

/// Prints only the keys, because any value may be a secret.
impl fmt::Debug for KafkaSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
