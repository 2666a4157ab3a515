//! End-to-end tests of the `regulars` binary against a Kafka-protocol broker.

#[path = "../support/broker.rs"]
mod broker;
#[path = "../support/cdnow.rs"]
mod cdnow;
#[path = "../support/process.rs"]
mod process;

mod chaos;
mod commands;
mod equal_to_file;
mod failures;
mod live;
mod producer;
mod settings;
mod state_dir;
