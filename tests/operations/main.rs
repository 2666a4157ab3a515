//! Tests of the operator's interfaces: addresses, probes, metrics, and the files in `deploy/`.

#[path = "../support/broker.rs"]
mod broker;
#[path = "../support/process.rs"]
mod process;

mod instance;
mod listening;
mod metrics;
mod monitoring;
