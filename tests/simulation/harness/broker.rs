//! Kafka's logs, transactions and one consumer group, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use regulars::stream::{Topic, TopicPartition};
use regulars_core::customer::Millis;

pub struct LogRecord {
    pub offset: i64,
    pub timestamp: Millis,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub transaction: Option<usize>,
}

#[derive(Default)]
pub struct PartitionLog {
    pub records: Vec<Rc<LogRecord>>,
    pub start: i64,
    pub end: i64,
    /// The first offset of each open transaction.
    open_transactions: BTreeMap<usize, i64>,
}

impl PartitionLog {
    pub fn last_stable_offset(&self) -> i64 {
        self.open_transactions.values().copied().min().unwrap_or(self.end)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TransactionState {
    Open,
    /// Its offsets have been accepted, so it can still commit after its producer has crashed.
    Prepared,
    /// Its offsets are stable, but its transaction markers have not been written yet.
    Committing,
    Committed,
    Aborted,
}

pub struct SimulatedTransaction {
    pub producer_id: usize,
    pub state: TransactionState,
    pub age_ticks: usize,
    pub offsets: Vec<(TopicPartition, i64)>,
}

#[derive(Default)]
pub struct MemberState {
    /// The member's partitions, until it completes their revocation.
    pub assignment: Option<Vec<TopicPartition>>,
    pub is_notified: bool,
}

#[derive(Default)]
pub struct SimulatedBroker {
    pub now: Millis,
    pub logs: BTreeMap<TopicPartition, PartitionLog>,
    pub transactions: Vec<SimulatedTransaction>,
    pub unfinished_transactions: BTreeSet<usize>,
    pub group_offsets: BTreeMap<TopicPartition, i64>,
    pub settings: BTreeMap<String, String>,
    pub generation: u32,
    pub members: BTreeMap<usize, MemberState>,
    pub is_rebalancing: bool,
}

impl SimulatedBroker {
    pub fn list_partitions(&self, predicate: impl Fn(Topic) -> bool) -> Vec<TopicPartition> {
        self.logs
            .keys()
            .copied()
            .filter(|topic_partition| predicate(topic_partition.topic))
            .collect()
    }

    pub fn add_partition(&mut self, topic_partition: TopicPartition) {
        self.logs.entry(topic_partition).or_default();
        self.is_rebalancing = true;
    }

    pub fn append_record(
        &mut self,
        topic_partition: TopicPartition,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        transaction: Option<usize>,
    ) {
        let log = self.logs.get_mut(&topic_partition).expect("the partition should exist");
        if let Some(transaction) = transaction {
            log.open_transactions.entry(transaction).or_insert(log.end);
        }
        let (key, value) = (key.map(Vec::from), value.map(Vec::from));
        log.records.push(Rc::new(LogRecord {
            offset: log.end,
            timestamp: self.now,
            key,
            value,
            transaction,
        }));
        log.end += 1;
    }

    pub fn begin_transaction(&mut self, producer_id: usize) -> usize {
        self.transactions.push(SimulatedTransaction {
            producer_id,
            state: TransactionState::Open,
            age_ticks: 0,
            offsets: Vec::new(),
        });
        self.unfinished_transactions.insert(self.transactions.len() - 1);
        self.transactions.len() - 1
    }

    pub fn set_transaction_state(&mut self, id: usize, state: TransactionState) {
        let transaction = &mut self.transactions[id];
        if state != TransactionState::Aborted && transaction.state != TransactionState::Committing {
            self.group_offsets.extend(transaction.offsets.iter().copied());
        }
        transaction.state = state;
        if matches!(state, TransactionState::Committed | TransactionState::Aborted) {
            self.unfinished_transactions.remove(&id);
            // The transaction marker occupies an offset that consumers never receive.
            self.logs
                .values_mut()
                .for_each(|log| log.end += i64::from(log.open_transactions.remove(&id).is_some()));
        }
    }

    /// Ends a transaction as a timeout or a producer restart does: aborts it, unless it is already
    /// committing.
    pub fn expire_transaction(&mut self, id: usize) {
        let is_decided = self.transactions[id].state == TransactionState::Committing;
        self.set_transaction_state(
            id,
            if is_decided { TransactionState::Committed } else { TransactionState::Aborted },
        );
    }

    pub fn is_committed(&self, record: &LogRecord) -> bool {
        record
            .transaction
            .is_none_or(|id| self.transactions[id].state == TransactionState::Committed)
    }

    /// The records that a `read_committed` consumer receives, partition by partition.
    pub fn read_committed(&self, topic: Topic) -> Vec<Rc<LogRecord>> {
        let logs = self.logs.iter().filter(|(topic_partition, _)| topic_partition.topic == topic);
        let records = logs.flat_map(|(_, log)| {
            log.records.iter().filter(|record| record.offset < log.last_stable_offset())
        });
        records.filter(|record| self.is_committed(record)).cloned().collect()
    }

    /// Keeps each key's last committed value, and drops tombstones at once.
    pub fn compact_log(&mut self, topic_partition: TopicPartition) {
        let log = &self.logs[&topic_partition];
        let (stable, rest) = log.records.split_at(
            log.records.partition_point(|record| record.offset < log.last_stable_offset()),
        );
        let latest: BTreeMap<_, _> = stable
            .iter()
            .filter(|record| self.is_committed(record))
            .map(|record| (&record.key, record))
            .collect();
        let mut retained: Vec<_> = latest
            .into_values()
            .filter(|record| record.value.is_some())
            .chain(rest)
            .cloned()
            .collect();
        retained.sort_by_key(|record| record.offset);
        self.logs.get_mut(&topic_partition).expect("the partition should exist").records = retained;
    }

    pub fn delete_before(&mut self, topic_partition: TopicPartition, offset: i64) {
        let log = self.logs.get_mut(&topic_partition).expect("the partition should exist");
        log.start = log.start.max(offset);
        log.records.retain(|record| record.offset >= offset);
    }

    /// What a leader of these partitions would go on reporting if it were cut off now.
    pub fn capture_end_offsets(
        &self,
        topic_partitions: &[TopicPartition],
    ) -> BTreeMap<TopicPartition, i64> {
        topic_partitions
            .iter()
            .map(|topic_partition| {
                (*topic_partition, self.logs[topic_partition].last_stable_offset())
            })
            .collect()
    }

    pub fn evict_member(&mut self, member_id: usize) {
        self.is_rebalancing |= self.members.remove(&member_id).is_some();
    }

    /// Assigns the partitions round-robin, offset by `rotation`, once every member has completed
    /// its revocation.
    pub fn try_assign(&mut self, rotation: usize) {
        if !self.is_rebalancing
            || self.members.is_empty()
            || self.members.values().any(|member| member.assignment.is_some())
        {
            return;
        }
        let topic_partitions =
            self.list_partitions(|topic| matches!(topic, Topic::Forward | Topic::Input(_)));
        let member_count = self.members.len();
        for (member_index, member) in self.members.values_mut().enumerate() {
            let is_assigned = |topic_partition: &TopicPartition| {
                (topic_partition.partition as usize + rotation) % member_count == member_index
            };
            *member = MemberState {
                assignment: Some(topic_partitions.iter().copied().filter(is_assigned).collect()),
                is_notified: false,
            };
        }
        self.generation += 1;
        self.is_rebalancing = false;
    }
}
