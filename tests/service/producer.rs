//! Writes to the input topic as a third-party producer would, without `regulars publish`.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};
use regulars::stream::{Publisher, ServiceSettings};

use crate::process::{TestDeployment, wait_until};

pub struct InputProducer {
    config: ClientConfig,
    producer: BaseProducer,
    topic: String,
    partition_count: u32,
}

impl InputProducer {
    /// Creates the input topic and a producer for it.
    pub fn new(deployment: &TestDeployment, partition_count: u32) -> InputProducer {
        Publisher::new(
            &deployment.connection(),
            &deployment.topic,
            partition_count,
            &ServiceSettings::default(),
        )
        .unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &deployment.brokers).set("enable.idempotence", "true");
        config.set("message.max.bytes", "5000000").set("compression.type", "gzip");
        InputProducer {
            producer: config.create().unwrap(),
            config,
            topic: deployment.topic.clone(),
            partition_count,
        }
    }

    /// Sends `record` without a key to a random partition.
    pub fn send(&self, record: impl AsRef<[u8]>) {
        let record = BaseRecord::<(), _>::to(&self.topic).payload(record.as_ref());
        self.producer
            .send(record.partition(rand::random_range(0..self.partition_count) as i32))
            .unwrap();
        self.producer.poll(Duration::ZERO);
    }

    pub fn flush(&self) {
        self.producer.flush(Duration::from_secs(100)).unwrap();
    }

    /// Adds a partition to the input topic, and returns its name as `topic/partition`.
    pub fn add_partition(&mut self) -> String {
        self.flush();
        self.partition_count += 1;
        let admin: AdminClient<DefaultClientContext> = self.config.create().unwrap();
        let request = NewPartitions::new(&self.topic, self.partition_count as usize);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(admin.create_partitions([&request], &AdminOptions::new())).unwrap()[0]
            .as_ref()
            .unwrap();
        wait_until("the new partition appears in the metadata", || {
            let metadata = self
                .producer
                .client()
                .fetch_metadata(Some(&self.topic), Duration::from_secs(5))
                .ok()?;
            (metadata.topics()[0].partitions().len() == self.partition_count as usize).then_some(())
        });
        format!("{}/{}", self.topic, self.partition_count - 1)
    }
}
