//! Tests of the HTTP API, the web page, the demo and the schemas of the output topics.

#[path = "../support/broker.rs"]
#[allow(dead_code, reason = "each test binary uses its own part")]
mod broker;
#[path = "../support/process.rs"]
mod process;

mod access;
mod browser;
mod client;
mod consumer;
mod demo;
mod group;
mod page;
mod schemas;
mod single_instance;
