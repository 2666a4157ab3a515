//! The stream processor: partition ownership, state restore and transactions.
//!
//! A [`Node`] implements the protocol of one instance against the [`Cluster`] trait, so that the
//! simulation tests can run it on an in-memory log. [`KafkaCluster`] implements that trait with
//! librdkafka, and [`Service`] runs a node on it.

mod cluster;
mod error;
mod kafka;
mod monitor;
mod node;
mod preflight;
mod service;
mod settings;
mod topics;

pub use cluster::{
    Cluster, ConsumerRecord, PollBatch, PollEvent, ProducerRecord, RebalanceEvent, TopicPartition,
};
pub use error::StreamError;
pub use kafka::{
    Admin, Connection, KafkaCluster, MockBroker, Publisher, TopicRecord, read_topic,
    read_topic_tail, send_to_app,
};
pub use monitor::{
    CommitCounters, CommitInfo, EventOutcome, NodeStage, NodeStatus, Observer, RefitInfo, StateView,
};
pub use node::{Node, NodeOptions, NodeTime};
pub use preflight::check_service_settings;
pub use service::{Service, ServiceHandle, ServiceOptions, WallClock};
pub use settings::{ServiceSettings, ServiceSettingsError};
pub use topics::{Application, ApplicationError, Topic};
