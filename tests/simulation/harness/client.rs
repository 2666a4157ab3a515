//! One simulated process's Kafka client and disk. The process can crash at any call.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use regulars::store::{Bytes, ChangelogKey, Disk, DiskError};
use regulars::stream::{
    Cluster, ConsumerRecord, PollBatch, PollEvent, ProducerRecord, RebalanceEvent, StreamError,
    Topic, TopicPartition,
};
use regulars_core::customer::compute_key_partition;

use crate::harness::broker::{LogRecord, SimulatedBroker, TransactionState};

/// A protocol rule that is disabled on purpose, to verify that the checks detect its absence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProtocolMutation {
    CommitWithoutGeneration,
    /// Includes `RestoreToLastStableOffset`, so it does not test the stable offset rule alone.
    RestoreWithoutStableOffsets,
    RestoreToLastStableOffset,
    RestoreWithoutBarrier,
    AlertsOutsideTransactions,
}

pub struct FaultInjector {
    rng: RefCell<Pcg64>,
    /// Scales every fault's probability.
    pub fault_rate_multiplier: Cell<f64>,
    pub mutation: Option<ProtocolMutation>,
}

impl FaultInjector {
    pub fn new(seed: u64, mutation: Option<ProtocolMutation>) -> FaultInjector {
        FaultInjector {
            rng: RefCell::new(Pcg64::seed_from_u64(seed)),
            fault_rate_multiplier: Cell::new(0.0),
            mutation,
        }
    }

    pub fn should_inject(&self, probability: f64) -> bool {
        self.rng.borrow_mut().random::<f64>() < probability * self.fault_rate_multiplier.get()
    }

    pub fn random_below(&self, limit: usize) -> usize {
        self.rng.borrow_mut().random_range(0..limit)
    }
}

#[derive(Clone)]
pub struct SimulatedProcess {
    pub fault_injector: Rc<FaultInjector>,
    pub is_dead: Rc<Cell<bool>>,
    /// The partitions that this process reads from a former leader, and where that leader's logs end.
    pub stale_end_offsets: Rc<RefCell<BTreeMap<TopicPartition, i64>>>,
}

impl SimulatedProcess {
    /// Injects a crash at random, and returns whether the process is still alive.
    fn survives_call(&self) -> bool {
        self.is_dead.set(self.is_dead.get() || self.fault_injector.should_inject(0.0004));
        !self.is_dead.get()
    }

    fn simulate_request(&self) -> Result<(), StreamError> {
        match self.survives_call() && !self.fault_injector.should_inject(0.002) {
            true => Ok(()),
            false => Err(StreamError::Interrupted("request timed out".into())),
        }
    }
}

pub struct SimulatedClient {
    broker: Rc<RefCell<SimulatedBroker>>,
    process: SimulatedProcess,
    member_id: usize,
    producer_id: usize,
    generation: Option<u32>,
    transaction: Option<usize>,
    cursors: BTreeMap<TopicPartition, i64>,
    reported_eofs: BTreeSet<(TopicPartition, i64)>,
}

impl SimulatedClient {
    pub fn new(
        broker: Rc<RefCell<SimulatedBroker>>,
        process: SimulatedProcess,
        member_id: usize,
        producer_id: usize,
    ) -> SimulatedClient {
        let (cursors, reported_eofs) = Default::default();
        SimulatedClient {
            broker,
            process,
            member_id,
            producer_id,
            generation: None,
            transaction: None,
            cursors,
            reported_eofs,
        }
    }

    fn get_stale_end_offset(&self, topic_partition: TopicPartition) -> Option<i64> {
        self.process.stale_end_offsets.borrow().get(&topic_partition).copied()
    }

    fn has_mutation(&self, mutation: ProtocolMutation) -> bool {
        self.process.fault_injector.mutation == Some(mutation)
    }
}

pub struct SimulatedBatch(Vec<(TopicPartition, Result<Rc<LogRecord>, i64>)>);

impl PollBatch for SimulatedBatch {
    fn try_for_each(
        &self,
        mut handle_event: impl FnMut(PollEvent<'_>) -> Result<(), StreamError>,
    ) -> Result<(), StreamError> {
        self.0.iter().try_for_each(|(topic_partition, fetched)| match fetched {
            Err(end) => handle_event(PollEvent::PartitionEof(*topic_partition, *end)),
            Ok(record) => handle_event(PollEvent::Record(ConsumerRecord {
                topic_partition: *topic_partition,
                offset: record.offset,
                timestamp: record.timestamp,
                key: record.key.as_deref(),
                value: record.value.as_deref(),
                headers: &Vec::new,
            })),
        })
    }
}

impl Cluster for SimulatedClient {
    type Batch = SimulatedBatch;

    fn poll_rebalance(&mut self) -> Result<Option<RebalanceEvent>, StreamError> {
        let broker = &mut *self.broker.borrow_mut();
        if !self.process.survives_call() {
            return Ok(None);
        }
        let Some(member) = broker.members.get_mut(&self.member_id) else {
            if self.generation.is_some() {
                // An evicted member keeps running for a random number of polls before it is
                // notified.
                return Ok((self.process.fault_injector.random_below(6) == 0)
                    .then_some(RebalanceEvent::Revoked { lost: true }));
            }
            broker.members.insert(self.member_id, Default::default());
            broker.is_rebalancing = true;
            return Ok(None);
        };
        Ok(match &member.assignment {
            Some(topic_partitions) if !member.is_notified => {
                member.is_notified = true;
                self.generation = Some(broker.generation);
                Some(RebalanceEvent::Assigned(topic_partitions.clone()))
            }
            Some(_) if broker.is_rebalancing => Some(RebalanceEvent::Revoked { lost: false }),
            _ => None,
        })
    }

    fn complete_revocation(&mut self) -> Result<(), StreamError> {
        self.generation = None;
        if let Some(member) = self
            .broker
            .borrow_mut()
            .members
            .get_mut(&self.member_id)
            .filter(|_| self.process.survives_call())
        {
            member.assignment = None;
        }
        Ok(())
    }

    fn fetch_stable_offsets(
        &mut self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Option<Vec<Option<i64>>>, StreamError> {
        self.process.simulate_request()?;
        let broker = self.broker.borrow();
        let prepared = broker
            .unfinished_transactions
            .iter()
            .map(|&id| &broker.transactions[id])
            .filter(|transaction| transaction.state == TransactionState::Prepared);
        let is_unstable = prepared
            .flat_map(|transaction| &transaction.offsets)
            .any(|(topic_partition, _)| topic_partitions.contains(topic_partition));
        let offsets = topic_partitions
            .iter()
            .map(|topic_partition| broker.group_offsets.get(topic_partition).copied())
            .collect();
        Ok((!is_unstable || self.has_mutation(ProtocolMutation::RestoreWithoutStableOffsets))
            .then_some(offsets))
    }

    fn fetch_offset_range(
        &mut self,
        topic_partition: TopicPartition,
    ) -> Result<Range<i64>, StreamError> {
        self.process.simulate_request()?;
        let log = &self.broker.borrow().logs[&topic_partition];
        let end_offset = self.get_stale_end_offset(topic_partition).unwrap_or(log.end);
        Ok(log.start.min(end_offset)..end_offset)
    }

    fn write_barriers(
        &mut self,
        topic_partitions: &[TopicPartition],
    ) -> Result<Vec<i64>, StreamError> {
        let write_barrier = |&topic_partition: &TopicPartition| {
            if self.has_mutation(ProtocolMutation::RestoreWithoutBarrier) {
                return Ok(self.fetch_offset_range(topic_partition)?.end);
            }
            self.process.simulate_request()?;
            // A former leader cannot acknowledge, but the producer may know the current one.
            if self.get_stale_end_offset(topic_partition).is_some()
                && self.process.fault_injector.random_below(4) == 0
            {
                return Err(StreamError::Interrupted("not acknowledged".into()));
            }
            let mut broker = self.broker.borrow_mut();
            broker.append_record(topic_partition, Some(b"barrier"), Some(b""), None);
            let log = &broker.logs[&topic_partition];
            let stops_at_stable_offset = self
                .has_mutation(ProtocolMutation::RestoreToLastStableOffset)
                || self.has_mutation(ProtocolMutation::RestoreWithoutStableOffsets);
            Ok(if stops_at_stable_offset { log.last_stable_offset() } else { log.end })
        };
        topic_partitions.iter().map(write_barrier).collect()
    }

    fn list_input_partitions(&mut self) -> Result<Vec<TopicPartition>, StreamError> {
        self.process.simulate_request()?;
        Ok(self.broker.borrow().list_partitions(|topic| matches!(topic, Topic::Input(_))))
    }

    fn cached_end_offset(&self, topic_partition: TopicPartition) -> Option<i64> {
        Some(self.broker.borrow().logs[&topic_partition].end)
    }

    fn read_from(&mut self, start_offsets: &[(TopicPartition, i64)]) -> Result<(), StreamError> {
        self.cursors = start_offsets.iter().copied().collect();
        self.reported_eofs.clear();
        Ok(())
    }

    fn poll(&mut self, _: Duration) -> Result<SimulatedBatch, StreamError> {
        let (broker, fault_injector) = (self.broker.borrow(), &self.process.fault_injector);
        let mut fetched = Vec::new();
        for (&topic_partition, cursor) in
            self.cursors.iter_mut().filter(|_| !fault_injector.should_inject(0.2))
        {
            let log = &broker.logs[&topic_partition];
            if *cursor < log.start {
                return Err(StreamError::Interrupted("offset out of range".into()));
            }
            let stale_end_offset =
                self.process.stale_end_offsets.borrow().get(&topic_partition).copied();
            let end = stale_end_offset.unwrap_or(log.last_stable_offset());
            let limit = if fault_injector.should_inject(0.3) {
                1 + fault_injector.random_below(8)
            } else {
                2_000
            };
            let start_index = log.records.partition_point(|record| record.offset < *cursor);
            let end_index = log
                .records
                .partition_point(|record| record.offset < end)
                .clamp(start_index, start_index + limit);
            let visible = log.records[start_index..end_index]
                .iter()
                .filter(|record| broker.is_committed(record));
            fetched.extend(visible.map(|record| (topic_partition, Ok(record.clone()))));
            *cursor =
                log.records.get(end_index).map_or(end, |next| next.offset.min(end)).max(*cursor);
            if *cursor == end && self.reported_eofs.insert((topic_partition, end)) {
                fetched.push((topic_partition, Err(end)));
            }
        }
        Ok(SimulatedBatch(fetched))
    }

    fn reset_transactions(&mut self) -> Result<(), StreamError> {
        self.process.simulate_request()?;
        let mut broker = self.broker.borrow_mut();
        let own_transactions = broker
            .unfinished_transactions
            .iter()
            .copied()
            .filter(|&id| broker.transactions[id].producer_id == self.producer_id);
        own_transactions
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|id| broker.expire_transaction(id));
        self.transaction = None;
        Ok(())
    }

    fn send(&mut self, record: ProducerRecord<'_>) {
        let mut broker = self.broker.borrow_mut();
        if !self.process.survives_call() {
            return;
        }
        let id =
            *self.transaction.get_or_insert_with(|| broker.begin_transaction(self.producer_id));
        let partition_count = || {
            broker
                .logs
                .range(record.topic.with_partition(0)..record.topic.with_partition(u32::MAX))
                .count() as u32
        };
        let partition = record
            .partition
            .unwrap_or_else(|| compute_key_partition(record.key.unwrap(), partition_count()));
        let bypasses_transaction = self.has_mutation(ProtocolMutation::AlertsOutsideTransactions)
            && matches!(record.topic, Topic::Alerts | Topic::Tiers);
        if broker.transactions[id].state == TransactionState::Open {
            broker.append_record(
                record.topic.with_partition(partition),
                record.key,
                record.value,
                (!bypasses_transaction).then_some(id),
            );
        }
    }

    fn commit(&mut self, offsets: &[(TopicPartition, i64)]) -> Result<(), StreamError> {
        self.process.simulate_request()?;
        let mut broker = self.broker.borrow_mut();
        let id = self.transaction.take().expect("a node should not commit an empty transaction");
        let is_current = self.generation == Some(broker.generation)
            && broker.members.contains_key(&self.member_id);
        let is_fenced = !is_current
            && !offsets.is_empty()
            && !self.has_mutation(ProtocolMutation::CommitWithoutGeneration);
        if broker.transactions[id].state != TransactionState::Open || is_fenced {
            return Err(StreamError::Interrupted("fenced".into()));
        }
        broker.transactions[id].offsets = offsets.to_vec();
        broker.transactions[id].state = TransactionState::Prepared;
        if self.process.fault_injector.should_inject(0.01) {
            // The process crashes while its commit request is in flight.
            self.process.is_dead.set(true);
        }
        self.process.simulate_request()?;
        broker.set_transaction_state(id, TransactionState::Committed);
        self.process.simulate_request()
    }

    fn get_or_init_setting(&mut self, name: &str, value: &str) -> Result<String, StreamError> {
        self.process.simulate_request()?;
        Ok(self.broker.borrow_mut().settings.entry(name.into()).or_insert(value.into()).clone())
    }

    fn delete_records(&mut self, offsets: &[(TopicPartition, i64)]) {
        for &(topic_partition, offset) in offsets.iter().filter(|_| self.process.survives_call()) {
            self.broker.borrow_mut().delete_before(topic_partition, offset);
        }
    }
}

pub type DiskContents = BTreeMap<(u32, ChangelogKey), Vec<u8>>;

pub struct MemoryDisk {
    pub files: Rc<RefCell<DiskContents>>,
    pub process: SimulatedProcess,
}

impl Disk for MemoryDisk {
    fn get_value(&mut self, partition: u32, key: ChangelogKey) -> Result<Option<Bytes>, DiskError> {
        Ok(self.files.borrow().get(&(partition, key)).map(|bytes| bytes[..].into()))
    }

    fn put_value(
        &mut self,
        partition: u32,
        key: ChangelogKey,
        value: &[u8],
    ) -> Result<(), DiskError> {
        if self.process.survives_call() {
            self.files.borrow_mut().insert((partition, key), value.to_vec());
        }
        Ok(())
    }

    fn discard_before(&mut self, partition: u32, key: ChangelogKey) -> Result<(), DiskError> {
        if self.process.survives_call() {
            self.files
                .borrow_mut()
                .retain(|stored_key, _| stored_key.0 != partition || stored_key.1 >= key);
        }
        Ok(())
    }

    fn delete_partition(&mut self, partition: u32) -> Result<(), DiskError> {
        if self.process.survives_call() {
            self.files.borrow_mut().retain(|key, _| key.0 != partition);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), DiskError> {
        Ok(())
    }

    fn get_size_bytes(&self, partition: u32) -> u64 {
        self.files
            .borrow()
            .iter()
            .filter(|(key, _)| key.0 == partition)
            .map(|(_, value)| value.len() as u64)
            .sum()
    }
}
