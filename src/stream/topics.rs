//! The topics of an application and their Kafka configuration.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    /// Messages for the state partitions. The instance that is assigned partition p of this topic
    /// owns state partition p.
    Forward,
    Changelog,
    /// The next offset to read in each input partition. Unlike consumer group offsets, these
    /// records never expire.
    Positions,
    /// Immutable settings that all instances must share.
    Settings,
    /// The HTTP address of each state partition's owner.
    Owners,
    Models,
    Scores,
    Alerts,
    Holdout,
    Tiers,
    DeadLetters,
    /// The input topic at this index of [`Application::inputs`].
    Input(u16),
}

const HOUR_MS: &str = "3600000";
const DAY_MS: &str = "86400000";

impl Topic {
    /// Every topic that the service creates.
    pub const MANAGED: [Topic; 11] = [
        Topic::Forward,
        Topic::Changelog,
        Topic::Positions,
        Topic::Settings,
        Topic::Owners,
        Topic::Models,
        Topic::Scores,
        Topic::Alerts,
        Topic::Holdout,
        Topic::Tiers,
        Topic::DeadLetters,
    ];

    /// The producer's record size limit. It is large so that a dead letter can hold almost any
    /// input record.
    pub const MAX_RECORD_BYTES: usize = 8_000_000;

    pub fn partition_count(self, state_partition_count: u32) -> u32 {
        match self {
            Topic::Positions
            | Topic::Settings
            | Topic::Owners
            | Topic::Models
            | Topic::DeadLetters => 1,
            _ => state_partition_count,
        }
    }

    pub fn config_entries(self) -> Vec<(&'static str, &'static str)> {
        // With Kafka's defaults, the active segment of up to 1 GB is never compacted, and
        // compaction has no deadline.
        let compacted = |segment_bytes, tombstone_retention_ms| {
            vec![
                ("cleanup.policy", "compact"),
                ("segment.bytes", segment_bytes),
                ("segment.ms", HOUR_MS),
                ("max.compaction.lag.ms", DAY_MS),
                ("min.cleanable.dirty.ratio", "0.25"),
                ("delete.retention.ms", tombstone_retention_ms),
            ]
        };
        let with_retention = |retention_ms, segment_ms| {
            vec![
                ("cleanup.policy", "delete"),
                ("retention.ms", retention_ms),
                ("segment.ms", segment_ms),
            ]
        };
        match self {
            // Unread messages must never expire. The owner deletes those it has committed.
            Topic::Forward => [
                with_retention("-1", HOUR_MS),
                vec![("retention.bytes", "-1"), ("segment.bytes", "67108864")],
            ]
            .concat(),
            // Restore does not depend on tombstones, so they can expire quickly.
            Topic::Changelog => compacted("33554432", "60000"),
            Topic::Positions | Topic::Settings | Topic::Owners | Topic::Models => {
                compacted("4194304", DAY_MS)
            }
            Topic::Scores => compacted("134217728", DAY_MS),
            Topic::Alerts | Topic::Holdout | Topic::Tiers => with_retention("2419200000", DAY_MS),
            Topic::DeadLetters => {
                [with_retention("1209600000", DAY_MS), vec![("max.message.bytes", "8000000")]]
                    .concat()
            }
            Topic::Input(_) => Vec::new(),
        }
    }
}

/// One deployment of the service. `id` is its consumer group id and the prefix of its topics;
/// `inputs` are the topics that it reads.
#[derive(Clone, Debug)]
pub struct Application {
    pub id: String,
    pub inputs: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ApplicationError {
    #[error("app_id is {0:?}, but must be {NAME_RULE}")]
    InvalidId(String),
    #[error("topics contains {0:?}, but a topic name must be {NAME_RULE}")]
    InvalidInputName(String),
    #[error("topics contains {0}, which this application writes to and cannot use as input")]
    ManagedTopicAsInput(String),
}

const NAME_RULE: &str = "1 to 200 ASCII letters, digits, '.', '_' or '-'";

impl Application {
    pub fn new(id: &str, inputs: &[String]) -> Result<Application, ApplicationError> {
        let is_valid_name = |name: &str| {
            (1..=200).contains(&name.len())
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        };
        if let Some(name) = inputs.iter().find(|name| !is_valid_name(name)) {
            return Err(ApplicationError::InvalidInputName(name.clone()));
        }
        if !is_valid_name(id) {
            return Err(ApplicationError::InvalidId(id.into()));
        }
        let mut app = Application { id: id.into(), inputs: inputs.to_vec() };
        app.inputs.sort();
        app.inputs.dedup();
        match Topic::MANAGED
            .map(|topic| app.topic_name(topic))
            .into_iter()
            .find(|name| inputs.contains(name))
        {
            Some(name) => Err(ApplicationError::ManagedTopicAsInput(name)),
            None => Ok(app),
        }
    }

    pub fn topic_name(&self, topic: Topic) -> String {
        let suffix = match topic {
            Topic::Input(index) => return self.inputs[usize::from(index)].clone(),
            Topic::Forward => "forward",
            Topic::Changelog => "changelog",
            Topic::Positions => "positions",
            Topic::Settings => "settings",
            Topic::Owners => "owners",
            Topic::Models => "models",
            Topic::Scores => "scores",
            Topic::Alerts => "alerts",
            Topic::Holdout => "holdout",
            Topic::Tiers => "tiers",
            Topic::DeadLetters => "dead-letters",
        };
        format!("{}.{suffix}", self.id)
    }

    pub fn input_topics(&self) -> impl Iterator<Item = Topic> + use<> {
        (0..self.inputs.len() as u16).map(Topic::Input)
    }

    pub fn find_topic(&self, name: &str) -> Option<Topic> {
        Topic::MANAGED
            .into_iter()
            .chain(self.input_topics())
            .find(|&topic| self.topic_name(topic) == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_names_and_managed_inputs_are_rejected() {
        let get_error = |id, input: &str| Application::new(id, &[input.into()]).err();
        assert_eq!(get_error("shop", "visits"), None);
        assert_eq!(
            get_error("my shop", "visits"),
            Some(ApplicationError::InvalidId("my shop".into()))
        );
        assert_eq!(get_error("shop", ""), Some(ApplicationError::InvalidInputName("".into())));
        assert_eq!(
            get_error("shop", "shop.scores"),
            Some(ApplicationError::ManagedTopicAsInput("shop.scores".into()))
        );
    }
}
