//! Runs the production node code against an in-memory Kafka, on a simulated clock.

mod alerts;
mod chain;
mod commit_interval;
mod faults;
mod identity;
mod local_runner;
mod stale_leader;
mod state;

mod harness {
    pub mod broker;
    pub mod client;
    pub mod environment;
    pub mod scenario;
    pub mod workload;
}
