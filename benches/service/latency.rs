//! Measures the latency from sending a visit to reading its score.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use regulars::simulate::customer_id;

use crate::broker::TestBroker;
use crate::meter::wait_until_idle;
use crate::print_result;
use crate::workload::{BenchmarkWorkload, PARTITION_COUNT, make_salon};

const EVENTS_PER_SECOND: u32 = 20_000;
const PHASE_SECONDS: u32 = 20;

pub fn measure_latency(broker: &TestBroker, customer_count: u32) {
    let mut workload = BenchmarkWorkload::new(broker, &make_salon(customer_count));
    workload.catch_up();
    let mut service = workload.start_instance("state");
    service.wait_for_log("running");
    wait_until_idle(&service);

    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &broker.address)
        .set("group.id", "latency")
        .set("fetch.wait.max.ms", "10");
    // The response to an offset commit would end a poll early.
    config.set("enable.auto.commit", "false");
    let consumer: BaseConsumer = config.set("fetch.queue.backoff.ms", "10").create().unwrap();
    let (mut topic_partitions, topic) =
        (TopicPartitionList::new(), format!("{}.scores", workload.deployment.app_id));
    (0..PARTITION_COUNT as i32).for_each(|partition| {
        topic_partitions.add_partition_offset(&topic, partition, Offset::End).unwrap()
    });
    consumer.assign(&topic_partitions).unwrap();
    consumer.poll(Duration::from_secs(1));

    // Each customer buys once, so a score with a changed spend results from that purchase.
    let event_count = (EVENTS_PER_SECOND * PHASE_SECONDS).min(customer_count / 2);
    let mut spend_by_customer = HashMap::new();
    workload.for_each_score(|key, value| {
        _ = spend_by_customer.insert(key.to_vec(), extract_spend_field(value.unwrap()))
    });
    for (phase, label) in
        ["steady", "through a change of day and its refit"].into_iter().enumerate()
    {
        workload.day = workload.day + phase as i32;
        let (pending, is_sending) = (Mutex::new(HashMap::new()), AtomicBool::new(true));
        let mut latencies = std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                let mut latencies = Vec::new();
                while is_sending.load(Ordering::Relaxed) || !pending.lock().unwrap().is_empty() {
                    let score = consumer
                        .poll(Duration::from_secs(60))
                        .expect("a score should arrive within 60 s")
                        .unwrap();
                    if spend_by_customer[score.key().unwrap()]
                        != extract_spend_field(score.payload().unwrap())
                    {
                        let sent: Option<Instant> =
                            pending.lock().unwrap().remove(score.key().unwrap());
                        latencies.extend(sent.map(|sent| sent.elapsed()));
                    }
                }
                latencies
            });
            let started = Instant::now();
            for event in 0..event_count {
                // Measured from the scheduled send time, to avoid coordinated omission.
                let due = started + Duration::from_secs(1) * event / EVENTS_PER_SECOND;
                if event % 100 == 0 {
                    workload.flush();
                    std::thread::sleep(
                        (due + Duration::from_millis(5)).saturating_duration_since(Instant::now()),
                    );
                }
                let customer = phase as u32 * event_count + event;
                pending.lock().unwrap().insert(customer_id(customer).to_string().into_bytes(), due);
                workload.publish_purchase(customer);
            }
            is_sending.store(false, Ordering::Relaxed);
            workload.flush();
            reader.join().unwrap()
        });
        latencies.sort();
        let [median, p99] =
            [50, 99].map(|percent| latencies[latencies.len() * percent / 100].as_millis());
        print_result(
            &format!("visit to score, {label}"),
            format!("median {median} ms, p99 {p99} ms"),
        );
    }
    assert!(service.log().contains("new model"));
}

fn extract_spend_field(score: &[u8]) -> Vec<u8> {
    let start = memchr::memmem::find(score, b"\"spend\":").unwrap();
    score[start..].split(|&byte| byte == b',').next().unwrap().to_vec()
}
