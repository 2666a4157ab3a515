//! A node's options, and the resources that all of its states use.

use std::sync::Arc;
use std::time::Duration;

use regulars_core::customer::{Currency, Millis};
use regulars_core::engine::{EngineContext, InputPartition};
use regulars_core::model::Model;
use regulars_input::Decoder;

use super::output_buffer::OutputBuffer;
use crate::store::Disk;
use crate::stream::{Application, Cluster, Observer, StreamError, Topic, TopicPartition};

pub struct NodeOptions {
    pub app: Application,
    /// One decoder for each input topic, in the order of `app.inputs`.
    pub decoders: Vec<Decoder>,
    /// If set, this model is used and none is fitted.
    pub fixed_model: Option<Arc<Model>>,
    pub commit_interval: Duration,
    /// If set, requests a catch-up round. The application must not have seen this token before.
    pub catch_up_token: Option<u64>,
    /// This instance's HTTP address, which is published for the other instances.
    pub address: Option<String>,
    /// Runs fits on the node's thread, which makes a run deterministic.
    pub fit_inline: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeTime {
    /// Wall-clock time, which may jump.
    pub wall: Millis,
    /// Monotonic time since the node started. Schedules commits and maintenance.
    pub elapsed: Duration,
}

/// The resources that both the restoring and the running state use.
pub struct SharedResources<C: Cluster, D: Disk> {
    // Declared first so that it is dropped even if closing a Kafka client blocks forever.
    pub observer: Box<dyn Observer>,
    pub output: OutputBuffer<C>,
    pub disk: D,
    pub context: EngineContext,
    pub options: NodeOptions,
    pub time: NodeTime,
    pub currency: Option<Currency>,
    /// Whether a transaction may be open from before the last failure or restart.
    pub needs_reset: bool,
}

impl<C: Cluster, D: Disk> SharedResources<C, D> {
    /// Returns the application's currency, which is the first one that any instance observed.
    #[inline]
    pub fn get_or_init_currency(&mut self, observed: Currency) -> Result<Currency, StreamError> {
        if let Some(currency) = self.currency {
            return Ok(currency);
        }
        let stored = self.output.cluster.get_or_init_setting("currency", &observed.to_string())?;
        let currency = stored.parse().map_err(|cause| {
            let topic = self.options.app.topic_name(Topic::Settings);
            StreamError::Fatal(format!("{topic} holds the invalid currency {stored:?}: {cause}"))
        })?;
        Ok(*self.currency.insert(currency))
    }

    pub fn to_input_partition(&self, topic_partition: TopicPartition) -> InputPartition {
        InputPartition {
            topic: self.options.app.topic_name(topic_partition.topic).into(),
            partition: topic_partition.partition as i32,
        }
    }
}
