//! The throughput and memory cases.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use regulars::stream::{StreamError, read_topic};

use crate::broker::TestBroker;
use crate::meter::{GroupProgress, read_cpu_seconds, read_memory_bytes, wait_until_idle};
use crate::print_result;
use crate::process::{ServiceProcess, TestDeployment};
use crate::workload::{BenchmarkWorkload, make_frequent_salon, make_salon};

fn print_rate(label: &str, rate: f64) {
    print_result(label, format!("{:.1}k events per CPU-second", rate / 1e3));
}

fn stop_instance(mut instance: ServiceProcess) {
    instance.send_sigterm();
    assert!(instance.wait_for_exit().success());
}

/// Loads the history and fits a model, calls `publish_purchases`, and returns the events per
/// CPU-second at which `instance_count` instances process the new purchases.
fn measure_service_rate(
    workload: &mut BenchmarkWorkload,
    instance_count: usize,
    publish_purchases: impl FnOnce(&mut BenchmarkWorkload),
) -> f64 {
    workload.catch_up();
    let history_count = workload.published_count;
    publish_purchases(workload);
    let running: Vec<_> = ["state", "second"][..instance_count]
        .iter()
        .map(|state| workload.start_instance(state))
        .collect();
    let rate = workload.progress().measure_rate(&running.iter().collect::<Vec<_>>(), history_count);
    running.iter().for_each(wait_until_idle);
    running.into_iter().for_each(stop_instance);
    rate
}

/// Returns the events per CPU-second of another processor on `input`'s topic, and asserts that it
/// wrote one output per event.
fn measure_peer_rate(
    broker: &TestBroker,
    input: &BenchmarkWorkload,
    output: &str,
    command: &mut Command,
) -> f64 {
    let deployment =
        TestDeployment { topic: input.deployment.topic.clone(), ..TestDeployment::new(broker) };
    let template = deployment.build_command("run");
    let instance = deployment.spawn_instance(
        command.envs(template.get_envs().map(|(name, value)| (name, value.unwrap()))),
    );
    let rate = GroupProgress::new(&deployment).measure_rate(&[&instance], 0);
    std::thread::sleep(Duration::from_secs(1));
    let mut output_count = 0;
    read_topic(&broker.connection(), &format!("{}.{output}", deployment.app_id), |_| {
        output_count += 1;
        Ok::<_, StreamError>(())
    })
    .unwrap();
    assert_eq!(output_count, input.published_count);
    rate
}

fn publish_without_history(
    broker: &TestBroker,
    customer_count: u32,
    event_count: u32,
) -> BenchmarkWorkload {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(0));
    workload.customer_count = customer_count;
    workload.publish_purchases(event_count, |draw| draw);
    workload
}

fn measure_baseline_rate(broker: &TestBroker, input: &BenchmarkWorkload, payloads: &Path) -> f64 {
    measure_peer_rate(
        broker,
        input,
        "tiers",
        Command::new(std::env::current_exe().unwrap()).arg("--bare-loop").arg(payloads),
    )
}

pub fn run_main_case(
    broker: &TestBroker,
    customer_count: u32,
    event_count: u32,
    peers: &[PathBuf],
) {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(customer_count));
    let loader = workload.start_instance("state");
    print_rate(
        &format!("loading {} purchases of history", workload.published_count),
        workload.progress().measure_rate(&[&loader], 0),
    );
    wait_until_idle(&loader);
    // The first tiers are assigned 10 seconds after the backfill ends.
    std::thread::sleep(Duration::from_secs(11));
    wait_until_idle(&loader);
    let before = read_cpu_seconds(&loader);
    std::thread::sleep(Duration::from_secs(10));
    print_result("idle", format!("{:.2}% of a core", (read_cpu_seconds(&loader) - before) * 10.0));
    stop_instance(loader);

    let (progress, app_id) = (workload.progress(), workload.deployment.app_id.clone());
    let count_written = |suffix| progress.sum_end_offsets(&format!("{app_id}.{suffix}")) as f64;
    let before = ["scores", "tiers"].map(count_written);
    let service = measure_service_rate(&mut workload, 1, |workload| {
        workload.publish_purchases(event_count, |draw| draw)
    });
    print_rate(&format!("service, {event_count} events over {customer_count} customers"), service);
    for (suffix, before) in ["scores", "tiers"].into_iter().zip(before) {
        let share = (count_written(suffix) - before) / f64::from(event_count);
        print_result(&format!("  records to {suffix} for each event"), format!("{share:.2}"));
    }
    workload.assert_scores_match_spend(false);

    let compare = |label: &str, peer: f64| {
        print_rate(label, peer);
        print_result("  the service's rate over that", format!("{:.2}", service / peer));
    };
    let input = publish_without_history(broker, customer_count, event_count);
    compare(
        "bare loop, real scores as its outputs",
        measure_baseline_rate(broker, &input, &workload.save_scores("many", 20_000)),
    );
    compare(
        "bare loop, one score repeated (which compresses away)",
        measure_baseline_rate(broker, &input, &workload.save_scores("one", 1)),
    );
    for peer in peers {
        let state = tempfile::tempdir().unwrap();
        let rate =
            measure_peer_rate(broker, &input, "scores", Command::new(peer).arg(state.path()));
        compare(&peer.display().to_string(), rate);
    }
    match std::env::var("QUIX_PYTHON") {
        Err(_) => print_result("Quix Streams", "not run: set QUIX_PYTHON".into()),
        Ok(python) => {
            let input = publish_without_history(broker, customer_count / 10, event_count / 10);
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/service/quix.py");
            let rate = measure_peer_rate(
                broker,
                &input,
                "scores",
                Command::new(python).arg(script).arg(input.deployment.path_to("quix")),
            );
            compare("Quix Streams, on a tenth of the events and customers", rate);
        }
    }
}

pub fn run_even_case(broker: &TestBroker, customer_count: u32, event_count: u32) {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(customer_count));
    print_rate(
        "even keys",
        measure_service_rate(&mut workload, 1, |workload| {
            workload.publish_purchases(event_count, |draw| draw)
        }),
    );
    workload.assert_scores_match_spend(false);
}

pub fn run_skewed_case(broker: &TestBroker, customer_count: u32, event_count: u32) {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(customer_count));
    // Zipf's law: the purchase share of the customer of rank n is proportional to 1 / n.
    let count = f64::from(customer_count);
    print_rate(
        "skewed keys",
        measure_service_rate(&mut workload, 1, |workload| {
            workload.publish_purchases(event_count, |draw| (count.powf(draw) - 1.0) / count)
        }),
    );
    workload.assert_scores_match_spend(true);
}

pub fn run_long_case(broker: &TestBroker, customer_count: u32, event_count: u32) {
    let mut workload = BenchmarkWorkload::new(broker, &make_frequent_salon(customer_count));
    let label =
        format!("{} purchases a customer", workload.published_count / i64::from(customer_count));
    print_rate(
        &label,
        measure_service_rate(&mut workload, 1, |workload| {
            workload.publish_purchases(event_count, |draw| draw)
        }),
    );
    workload.assert_scores_match_spend(false);
}

pub fn run_unkeyed_case(broker: &TestBroker, customer_count: u32, event_count: u32) {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(customer_count));
    workload.is_keyed = false;
    print_rate(
        "keyed by order, on two instances",
        measure_service_rate(&mut workload, 2, |workload| {
            workload.publish_purchases(event_count, |draw| draw)
        }),
    );
    workload.assert_scores_match_spend(false);
}

pub fn run_large_case(broker: &TestBroker, customer_count: u32) {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(customer_count));
    print_result(
        "purchases a customer",
        format!("{:.1}", workload.published_count as f64 / f64::from(customer_count)),
    );
    let describe_memory = |instance: &ServiceProcess| {
        // The allocator keeps freed memory for a few seconds.
        std::thread::sleep(Duration::from_secs(6));
        let [now, peak] = ["VmRSS:", "VmHWM:"]
            .map(|name| read_memory_bytes(instance, name) / f64::from(customer_count));
        format!("{now:.0} resident bytes a customer, {peak:.0} at the peak")
    };
    let loader = workload.start_instance("state");
    workload.progress().measure_rate(&[&loader], 0);
    wait_until_idle(&loader);
    std::thread::sleep(Duration::from_secs(11));
    wait_until_idle(&loader);
    print_result(
        &format!("{customer_count} customers, after loading and scoring"),
        describe_memory(&loader),
    );
    stop_instance(loader);

    for (from, state) in [("the changelog", "empty"), ("sled", "state")] {
        let started = Instant::now();
        let mut instance = workload.start_instance(state);
        instance.wait_for_log("running");
        print_result(
            &format!("restart from {from}"),
            format!("{:.1} s", started.elapsed().as_secs_f64()),
        );
        wait_until_idle(&instance);
        print_result("  then", describe_memory(&instance));
        if state == "state" {
            let before = read_cpu_seconds(&instance);
            workload.day = workload.day + 1;
            workload.publish_purchases(100, |draw| draw);
            wait_until_idle(&instance);
            print_result(
                "a change of day: sample, refit, rescore and publish",
                format!("{:.1} CPU-seconds", read_cpu_seconds(&instance) - before),
            );
            print_result(
                "  its refit",
                instance.log().rsplit("took=").next().unwrap().trim().into(),
            );
        }
        stop_instance(instance);
    }
}
