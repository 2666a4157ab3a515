//! Reads a process's CPU time and memory, and a consumer group's progress.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, TopicPartitionList};

use crate::process::{ServiceProcess, TestDeployment};
use crate::workload::PARTITION_COUNT;

const TIMEOUT: Duration = Duration::from_secs(30);

pub fn read_cpu_seconds(instance: &ServiceProcess) -> f64 {
    crate::cpu::read_process_cpu_seconds(instance.child.id())
}

/// Returns the field `name` of `/proc/PID/status`, in bytes.
pub fn read_memory_bytes(instance: &ServiceProcess, name: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", instance.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0
}

/// Waits until the process uses less than 3% of a core over two seconds.
pub fn wait_until_idle(instance: &ServiceProcess) {
    loop {
        let before = read_cpu_seconds(instance);
        std::thread::sleep(Duration::from_secs(2));
        if read_cpu_seconds(instance) - before < 0.06 {
            return;
        }
    }
}

pub struct GroupProgress {
    consumer: BaseConsumer,
    topic: String,
}

impl GroupProgress {
    pub fn new(deployment: &TestDeployment) -> GroupProgress {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &deployment.brokers).set("group.id", &deployment.app_id);
        let consumer = config.set("isolation.level", "read_uncommitted").create().unwrap();
        GroupProgress { consumer, topic: deployment.topic.clone() }
    }

    /// Returns the number of input records that the group has committed.
    pub fn committed_count(&self) -> i64 {
        let mut topic_partitions = TopicPartitionList::new();
        topic_partitions.add_partition_range(&self.topic, 0, PARTITION_COUNT as i32 - 1);
        let offsets = self.consumer.committed_offsets(topic_partitions, TIMEOUT).unwrap();
        offsets
            .elements()
            .iter()
            .map(|topic_partition| topic_partition.offset().to_raw().unwrap().max(0))
            .sum()
    }

    /// Returns the sum of a topic's end offsets, which compaction does not change.
    pub fn sum_end_offsets(&self, topic: &str) -> i64 {
        let end = |partition| self.consumer.fetch_watermarks(topic, partition, TIMEOUT).unwrap().1;
        (0..PARTITION_COUNT as i32).map(end).sum()
    }

    /// Returns events per CPU-second, from the instances' first commit to the end of the input.
    /// This excludes start-up and restore for every processor.
    pub fn measure_rate(&self, instances: &[&ServiceProcess], already_read: i64) -> f64 {
        let total = self.sum_end_offsets(&self.topic);
        let wait_for_count = |target_count: i64| {
            let started = Instant::now();
            loop {
                let committed_count = self.committed_count();
                if committed_count >= target_count {
                    return (
                        committed_count,
                        instances.iter().map(|instance| read_cpu_seconds(instance)).sum::<f64>(),
                    );
                }
                assert!(
                    started.elapsed() < 60 * TIMEOUT,
                    "timed out with {committed_count} of {total} records committed: {}",
                    instances[0].log()
                );
                std::thread::sleep(Duration::from_millis(10));
            }
        };
        let (first, last) = (wait_for_count(already_read + 1), wait_for_count(total));
        (last.0 - first.0) as f64 / (last.1 - first.1)
    }
}
