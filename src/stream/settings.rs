//! The `[service]` table of the configuration.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceSettings {
    /// The number of state partitions of a new application, which limits how many instances can do
    /// work. Defaults to the smallest multiple of the input's partition count that is at least 4.
    pub partitions: Option<u32>,
    /// The replication factor of the topics that the service creates. Defaults to the broker's.
    pub replication_factor: Option<u16>,
    /// The maximum time that a transaction stays open. Without a backlog, commits start at this
    /// interval.
    pub commit_interval_ms: u32,
    /// How long an unresponsive instance keeps its partitions. The transaction timeout is two
    /// thirds of this value.
    pub session_timeout_ms: u32,
    /// A stable name for this instance, such as its pod name (Kafka's `group.instance.id`). A
    /// restart within the session timeout then causes no rebalance.
    pub instance_id: Option<String>,
}

impl Default for ServiceSettings {
    fn default() -> Self {
        ServiceSettings {
            partitions: None,
            replication_factor: None,
            commit_interval_ms: 100,
            session_timeout_ms: 15_000,
            instance_id: None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceSettingsError {
    #[error("service.partitions is {0}, but must be from 1 to 1024")]
    PartitionCount(u32),
    #[error("service.session_timeout_ms is {0}, but must be from 1500 to 240000")]
    SessionTimeout(u32),
    #[error(
        "service.commit_interval_ms is {interval_ms}, but must be at most {max_interval_ms}, a \
         sixth of service.session_timeout_ms"
    )]
    CommitInterval { interval_ms: u32, max_interval_ms: u32 },
}

impl ServiceSettings {
    pub fn validate(&self) -> Result<(), ServiceSettingsError> {
        let (interval_ms, max_interval_ms) = (self.commit_interval_ms, self.session_timeout_ms / 6);
        if let Some(count) = self.partitions.filter(|count| !(1..=1024).contains(count)) {
            Err(ServiceSettingsError::PartitionCount(count))
        } else if !(1_500..=240_000).contains(&self.session_timeout_ms) {
            Err(ServiceSettingsError::SessionTimeout(self.session_timeout_ms))
        } else if interval_ms > max_interval_ms {
            Err(ServiceSettingsError::CommitInterval { interval_ms, max_interval_ms })
        } else {
            Ok(())
        }
    }

    pub fn commit_interval(&self) -> Duration {
        Duration::from_millis(self.commit_interval_ms.into())
    }

    /// Shorter than the session timeout, so that a stalled owner's transaction is aborted before
    /// the next owner starts.
    pub fn transaction_timeout(&self) -> Duration {
        Duration::from_millis(self.session_timeout_ms.into()) * 2 / 3
    }
}
