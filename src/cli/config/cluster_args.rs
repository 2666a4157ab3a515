//! The flags that identify a cluster, an application and its input topics.

use super::Config;
use crate::cli::UsageError;
use crate::stream::{Application, Connection};

#[derive(Clone, Debug, clap::Args)]
pub struct BrokerArgs {
    /// The Kafka bootstrap servers, such as host1:9092,host2:9092.
    #[arg(long, value_name = "ADDRESSES")]
    pub brokers: Option<String>,
}

impl BrokerArgs {
    pub fn resolve_connection(&self, config: &Config) -> Result<Connection, UsageError> {
        let brokers = self.brokers.as_ref().or(config.brokers.as_ref());
        Ok(Connection::new(
            require_setting(brokers, "brokers")?,
            config.kafka.resolve_properties()?,
        ))
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct ApplicationArgs {
    /// The application id. It names the consumer group and prefixes the topics, as in ID.scores.
    #[arg(long, value_name = "ID")]
    pub app_id: Option<String>,
}

impl ApplicationArgs {
    pub fn resolve_application(
        &self,
        config: &Config,
        inputs: &[String],
    ) -> Result<Application, UsageError> {
        let id = require_setting(self.app_id.as_ref().or(config.app_id.as_ref()), "app-id")?;
        Application::new(id, inputs).map_err(UsageError::new)
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct TopicArgs {
    /// An input topic. Repeat the flag or use commas for several topics.
    #[arg(long = "topic", value_name = "TOPIC", value_delimiter = ',', env = "REGULARS_TOPIC")]
    topics: Vec<String>,
}

impl TopicArgs {
    /// Returns the input topics, or an error if there are none.
    pub fn resolve_topics<'a>(&'a self, config: &'a Config) -> Result<&'a [String], UsageError> {
        let topics = [&self.topics, &config.topics].into_iter().find(|topics| !topics.is_empty());
        require_setting(topics.map(Vec::as_slice), "topic")
    }

    /// Returns the topics that the service reads. A table under `input.topics` for any other topic is
    /// an error, because a misspelt name would leave its topic with the wrong mapping.
    pub fn resolve_input_topics<'a>(
        &'a self,
        config: &'a Config,
    ) -> Result<&'a [String], UsageError> {
        let topics = self.resolve_topics(config)?;
        match config.input.topics.keys().find(|name| !topics.contains(name)) {
            None => Ok(topics),
            Some(name) => Err(UsageError(format!(
                "[input.topics.{name}] matches none of the input topics ({}); correct its name, add \
                 the topic, or remove the table",
                topics.join(", ")
            ))),
        }
    }
}

pub fn require_setting<T>(value: Option<T>, flag: &str) -> Result<T, UsageError> {
    value.ok_or_else(|| {
        UsageError(format!("--{flag} is required, as a flag or in the configuration"))
    })
}
