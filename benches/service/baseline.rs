//! The baseline ("bare loop"): one output per input, in transactions, with no parsing and no state.
//! It is an upper bound on the service's throughput.
//!
//! It uses the service's own rdkafka clients, so tuning them also raises the baseline.

use std::path::Path;
use std::time::{Duration, Instant};

use regulars::stream::{
    Admin, Application, Cluster, Connection, KafkaCluster, PollBatch, PollEvent, ProducerRecord,
    RebalanceEvent, ServiceSettings, Topic,
};

/// Publishes the lines of `payloads` cyclically until the process is killed. It writes to the tiers
/// topic, because compaction of the scores topic would change the record count.
pub fn run(payloads: &Path) {
    let read_variable = |name| std::env::var(name).unwrap();
    let connection = Connection::new(&read_variable("REGULARS_BROKERS"), []);
    let app =
        Application::new(&read_variable("REGULARS_APP_ID"), &[read_variable("REGULARS_TOPICS")])
            .unwrap();
    let (settings, mut admin) =
        (ServiceSettings::default(), Admin::new(&connection, &app).unwrap());
    admin.create_topics(&settings).unwrap();
    let mut cluster =
        KafkaCluster::join_group(admin, &connection, &app, &settings, "bare").unwrap();
    cluster.reset_transactions().unwrap();
    let mut offsets: Vec<_> = loop {
        if let Some(RebalanceEvent::Assigned(topic_partitions)) = cluster.poll_rebalance().unwrap()
        {
            break topic_partitions
                .into_iter()
                .filter(|topic_partition| topic_partition.topic == Topic::Input(0))
                .map(|topic_partition| (topic_partition, 0))
                .collect();
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    offsets.sort();
    cluster.read_from(&offsets).unwrap();

    let text = std::fs::read_to_string(payloads).unwrap();
    let lines: Vec<_> = text.lines().map(str::as_bytes).collect();
    let mut payloads = lines.iter().copied().cycle();
    let mut opened_at = None;
    loop {
        assert!(cluster.poll_rebalance().unwrap().is_none());
        let batch = cluster.poll(Duration::from_millis(20)).unwrap();
        batch
            .try_for_each(|polled| {
                if let PollEvent::Record(record) = polled {
                    cluster.send(ProducerRecord::with_key(
                        Topic::Tiers,
                        record.key.unwrap(),
                        payloads.next(),
                    ));
                    offsets[record.topic_partition.partition as usize].1 = record.offset + 1;
                    opened_at.get_or_insert_with(Instant::now);
                }
                Ok(())
            })
            .unwrap();
        if opened_at.take_if(|at| at.elapsed() >= settings.commit_interval()).is_some() {
            cluster.commit(&offsets).unwrap();
        }
    }
}
