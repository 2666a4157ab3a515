//! Measures the real binary on a real broker, and compares it with a bare rdkafka loop and Quix
//! Streams.
//!
//! Run `cargo bench --bench service -- [--scale 0.1] [CASE...]`. `KAFKA_BROKERS` selects a cluster,
//! and `QUIX_PYTHON` a Python interpreter that has `quixstreams`. Only the processor's own CPU time
//! is counted.

#[path = "../../tests/support/broker.rs"]
mod broker;
#[path = "../support/cpu.rs"]
mod cpu;
#[path = "../../tests/support/process.rs"]
mod process;

mod baseline;
mod cases;
mod interfaces;
mod latency;
mod meter;
mod round;
mod workload;

use std::cell::LazyCell;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

// The service's allocator, so that librdkafka performs the same in the bare loop.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct BenchmarkArgs {
    /// By default, all but `even` and `large`.
    cases: Vec<BenchmarkCase>,
    /// Multiplies every number of customers and events.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Another processor for `main` to measure. Like `quix.py`, it receives a state directory as
    /// its argument, reads `REGULARS_TOPICS` in the consumer group `REGULARS_APP_ID`, and writes
    /// one score per input.
    #[arg(long)]
    peer: Vec<PathBuf>,
    /// Runs as the bare loop, on this file of payloads.
    #[arg(long, hide = true)]
    bare_loop: Option<PathBuf>,
    /// Ignored; `cargo bench` passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BenchmarkCase {
    /// 5M events over 1M customers, compared with the bare loop and Quix; also backfill and idle
    /// CPU.
    Main,
    /// The service's part of `main` alone, for profiling.
    Even,
    /// Customers drawn from a Zipf distribution.
    Skewed,
    /// Customers with 200 visits each.
    Long,
    /// Unkeyed input on two instances.
    Unkeyed,
    /// From visit to score at 20,000 events a second, and through a change of day.
    Latency,
    /// Sampling, refit and rescoring for a new day, at up to 10M customers, with no broker.
    Round,
    /// `publish`, `export` and the HTTP API, at 100,000 customers and at 1M.
    Interfaces,
    /// Memory, restart and a change of day with 10M customers.
    Large,
}

fn main() {
    let args = BenchmarkArgs::parse();
    if let Some(payloads) = args.bare_loop {
        return baseline::run(&payloads);
    }
    let default_cases = BenchmarkCase::value_variants()
        .iter()
        .copied()
        .filter(|case| ![BenchmarkCase::Even, BenchmarkCase::Large].contains(case))
        .collect();
    let scaled = |count: u32| (f64::from(count) * args.scale) as u32;
    let (customer_count, event_count) = (scaled(1_000_000), scaled(5_000_000));
    for case in if args.cases.is_empty() { default_cases } else { args.cases.clone() } {
        let broker = LazyCell::new(broker::TestBroker::start);
        match case {
            BenchmarkCase::Main => {
                cases::run_main_case(&broker, customer_count, event_count, &args.peer)
            }
            BenchmarkCase::Even => cases::run_even_case(&broker, customer_count, event_count),
            BenchmarkCase::Skewed => cases::run_skewed_case(&broker, customer_count, event_count),
            BenchmarkCase::Long => cases::run_long_case(&broker, scaled(50_000), scaled(2_000_000)),
            BenchmarkCase::Unkeyed => cases::run_unkeyed_case(&broker, customer_count, event_count),
            BenchmarkCase::Latency => latency::measure_latency(&broker, customer_count),
            BenchmarkCase::Round => {
                round::measure_round(
                    &workload::make_frequent_salon(customer_count / 10),
                    "customers of 200 visits",
                );
                for customer_count in [customer_count / 10, customer_count, 10 * customer_count] {
                    round::measure_round(&workload::make_salon(customer_count), "customers");
                }
            }
            BenchmarkCase::Interfaces => {
                interfaces::measure_interfaces(&broker, customer_count / 10);
                interfaces::measure_interfaces(&broker, customer_count);
            }
            BenchmarkCase::Large => cases::run_large_case(&broker, 10 * customer_count),
        }
    }
}

fn print_result(label: &str, value: String) {
    println!("{label:<58}{value}");
}
