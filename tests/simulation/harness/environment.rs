//! The simulated machines and clock, and the faults that are injected between node steps.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use regulars::store::append_message;
use regulars::stream::{
    Application, CommitInfo, Node, NodeOptions, NodeStatus, NodeTime, Observer, Topic,
    TopicPartition,
};
use regulars_core::customer::{BusinessZone, Day, Millis};
use regulars_core::engine::{
    CoordinatorHealth, CustomerAggregates, EngineContext, EngineSettings, Message, OperatorCommand,
    Score,
};
use regulars_core::model::Model;
use regulars_input::{Decoder, InputSettings};
use serde_json::Value;

use crate::harness::broker::{SimulatedBroker, TransactionState};
use crate::harness::client::{
    DiskContents, FaultInjector, MemoryDisk, ProtocolMutation, SimulatedClient, SimulatedProcess,
};

pub const HOUR_MS: Millis = 3_600_000;
const TRANSACTION_TIMEOUT_TICKS: usize = 25;
const TICK: Duration = Duration::from_millis(50);

pub fn midnight_timestamp(day: Day) -> Millis {
    Millis::from(day.0) * 24 * HOUR_MS
}

#[derive(Clone)]
pub struct SimulationConfig {
    pub seed: u64,
    pub machine_count: usize,
    pub partition_count: u32,
    /// The number of partitions of each input topic.
    pub input_partition_counts: Vec<u32>,
    pub settings: EngineSettings,
    pub fixed_model: Option<Arc<Model>>,
    pub mutation: Option<ProtocolMutation>,
}

impl Default for SimulationConfig {
    fn default() -> SimulationConfig {
        let settings = EngineSettings::default();
        SimulationConfig {
            seed: 0,
            machine_count: 1,
            partition_count: 2,
            input_partition_counts: vec![2],
            settings,
            fixed_model: None,
            mutation: None,
        }
    }
}

#[derive(Default)]
struct SimulatedMachine {
    node: Option<RunningNode>,
    files: Rc<RefCell<DiskContents>>,
    backup: Rc<DiskContents>,
    /// The ticks remaining until a paused or crashed node runs again.
    paused_ticks: usize,
    /// Shared with the machine's processes, so that it outlasts a restart.
    stale_end_offsets: Rc<RefCell<BTreeMap<TopicPartition, i64>>>,
}

struct RunningNode {
    node: Node<SimulatedClient, MemoryDisk>,
    process: SimulatedProcess,
    member_id: usize,
}

/// The latest status that the nodes have reported.
#[derive(Default)]
struct NodeReports {
    health: CoordinatorHealth,
    aggregates: BTreeMap<usize, CustomerAggregates>,
    expired_offsets: u64,
}

struct ReportCollector(usize, Arc<Mutex<NodeReports>>);

impl Observer for ReportCollector {
    fn on_commit(&mut self, commit: &CommitInfo<'_>) {
        self.1.lock().unwrap().expired_offsets += commit.counters.expired_offsets;
    }

    fn on_status(&mut self, status: &NodeStatus) {
        let mut reports = self.1.lock().unwrap();
        reports.aggregates.insert(self.0, status.aggregates);
        if let Some(health) = &status.health {
            reports.health = health.clone();
        }
    }
}

pub struct SimulationEnvironment {
    pub broker: Rc<RefCell<SimulatedBroker>>,
    pub fault_injector: Rc<FaultInjector>,
    pub config: SimulationConfig,
    machines: Vec<SimulatedMachine>,
    reports: Arc<Mutex<NodeReports>>,
    elapsed: Duration,
    start_count: usize,
    /// For each member that has stopped sending heartbeats, the ticks until it is evicted.
    eviction_countdowns: BTreeMap<usize, usize>,
    catch_up_token: Option<u64>,
    /// The end offsets on the broker that was last cut off from the cluster.
    former_leader_end_offsets: BTreeMap<TopicPartition, i64>,
}

impl SimulationEnvironment {
    pub fn new(config: SimulationConfig, now: Millis) -> SimulationEnvironment {
        let mut broker = SimulatedBroker { now, ..SimulatedBroker::default() };
        let managed_topics =
            Topic::MANAGED.map(|topic| (topic, topic.partition_count(config.partition_count)));
        let inputs = (0..).map(Topic::Input).zip(config.input_partition_counts.iter().copied());
        for (topic, partition_count) in
            inputs.take(config.input_partition_counts.len()).chain(managed_topics)
        {
            (0..partition_count)
                .for_each(|partition| broker.add_partition(topic.with_partition(partition)));
        }
        SimulationEnvironment {
            broker: Rc::new(RefCell::new(broker)),
            fault_injector: Rc::new(FaultInjector::new(config.seed, config.mutation)),
            machines: (0..config.machine_count).map(|_| SimulatedMachine::default()).collect(),
            config,
            reports: Arc::default(),
            elapsed: Duration::ZERO,
            start_count: 0,
            eviction_countdowns: BTreeMap::new(),
            catch_up_token: None,
            former_leader_end_offsets: BTreeMap::new(),
        }
    }

    pub fn set_time(&mut self, now: Millis) {
        self.broker.borrow_mut().now = now;
    }

    pub fn list_input_partitions(&self) -> Vec<TopicPartition> {
        self.broker.borrow().list_partitions(|topic| matches!(topic, Topic::Input(_)))
    }

    /// Publishes `record` without a key to a random input partition.
    pub fn publish_record(&mut self, record: impl AsRef<[u8]>) {
        let topic_partitions = self.list_input_partitions();
        self.publish_to(
            topic_partitions[self.fault_injector.random_below(topic_partitions.len())],
            record,
        );
    }

    pub fn publish_to(&mut self, topic_partition: TopicPartition, record: impl AsRef<[u8]>) {
        self.broker.borrow_mut().append_record(topic_partition, None, Some(record.as_ref()), None);
    }

    pub fn send_command(&mut self, command: OperatorCommand) {
        let mut pack = Vec::new();
        append_message(&Message::from_command(command), &mut pack);
        self.publish_to(Topic::Forward.with_partition(Message::COORDINATOR_PARTITION), pack);
    }

    pub fn health(&self) -> CoordinatorHealth {
        self.reports.lock().unwrap().health.clone()
    }

    pub fn sum_aggregates(&self) -> CustomerAggregates {
        let mut total = CustomerAggregates::default();
        self.reports
            .lock()
            .unwrap()
            .aggregates
            .values()
            .for_each(|aggregates| total.add(aggregates));
        total
    }

    pub fn expired_offset_count(&self) -> u64 {
        self.reports.lock().unwrap().expired_offsets
    }

    /// Steps every node once. Returns the fatal error of a node, if there is one.
    pub fn run_tick(&mut self) -> Result<(), String> {
        self.elapsed += TICK;
        self.broker.borrow_mut().now += TICK.as_millis() as Millis;
        let time = NodeTime { wall: self.broker.borrow().now, elapsed: self.elapsed };
        for index in 0..self.machines.len() {
            self.inject_machine_faults(index);
            if let Some(paused_ticks) = self.machines[index].paused_ticks.checked_sub(1) {
                self.machines[index].paused_ticks = paused_ticks;
                continue;
            }
            let mut running =
                self.machines[index].node.take().unwrap_or_else(|| self.start_node(index));
            self.eviction_countdowns.remove(&running.member_id);
            let outcome = running.node.run_step(time);
            if running.process.is_dead.get() {
                self.eviction_countdowns
                    .insert(running.member_id, self.fault_injector.random_below(8));
                self.machines[index].paused_ticks = self.fault_injector.random_below(30);
            } else {
                outcome.map_err(|error| error.to_string())?;
                self.machines[index].node = Some(running);
            }
        }
        self.tick_broker();
        Ok(())
    }

    /// Runs until no transaction has started for more than 12 ticks.
    pub fn run_until_idle(&mut self) {
        let (mut idle_ticks, mut previous_count) = (0, 0);
        for _ in 0..100_000 {
            self.run_tick().unwrap();
            let transaction_count = self.broker.borrow().transactions.len();
            idle_ticks = if transaction_count == previous_count { idle_ticks + 1 } else { 0 };
            previous_count = transaction_count;
            if idle_ticks > 12 {
                return;
            }
        }
        panic!("the group is still writing after 100000 ticks");
    }

    /// Disables faults, restarts every node with a catch-up token, and runs until one has caught
    /// up.
    pub fn catch_up(&mut self) -> Result<(), String> {
        self.fault_injector.fault_rate_multiplier.set(0.0);
        (0..self.machines.len())
            .for_each(|index| self.set_stale_end_offsets(index, BTreeMap::new()));
        self.catch_up_token = Some(self.start_count as u64);
        (0..self.machines.len()).for_each(|index| self.kill_node(index));
        for _ in 0..5_000 {
            self.run_tick()?;
            let mut nodes = self.machines.iter().filter_map(|machine| machine.node.as_ref());
            if nodes.any(|running| running.node.has_caught_up()) {
                self.run_until_idle();
                return Ok(());
            }
        }
        Err("the group has not caught up after 5000 ticks".into())
    }

    /// Makes a machine read these partitions from a former leader, whose logs end at these offsets.
    pub fn set_stale_end_offsets(
        &mut self,
        index: usize,
        end_offsets: BTreeMap<TopicPartition, i64>,
    ) {
        self.machines[index].stale_end_offsets.replace(end_offsets);
    }

    pub fn kill_node(&mut self, index: usize) {
        if let Some(running) = self.machines[index].node.take() {
            self.eviction_countdowns.insert(running.member_id, 0);
        }
    }

    /// Deletes all local state, consumed records and group offsets, and compacts the state topics,
    /// so that recovery depends on the internal topics alone.
    pub fn discard_disks_and_consumed_input(&mut self) {
        for index in 0..self.machines.len() {
            self.kill_node(index);
            self.machines[index].files.borrow_mut().clear();
        }
        let mut broker = self.broker.borrow_mut();
        for (topic_partition, offset) in std::mem::take(&mut broker.group_offsets) {
            broker.delete_before(topic_partition, offset);
        }
        let compacted =
            broker.list_partitions(|topic| matches!(topic, Topic::Changelog | Topic::Positions));
        compacted.into_iter().for_each(|topic_partition| broker.compact_log(topic_partition));
    }

    pub fn read_disk_values(&self) -> Vec<Vec<u8>> {
        self.machines
            .iter()
            .flat_map(|machine| machine.files.borrow().values().cloned().collect::<Vec<_>>())
            .collect()
    }

    fn start_node(&mut self, index: usize) -> RunningNode {
        self.start_count += 1;
        let SimulationConfig {
            partition_count, input_partition_counts, settings, fixed_model, ..
        } = self.config.clone();
        let names: Vec<_> =
            (0..input_partition_counts.len()).map(|topic| format!("visits-{topic}")).collect();
        let options = NodeOptions {
            app: Application::new("app", &names).unwrap(),
            decoders: names
                .iter()
                .map(|name| Decoder::new(&InputSettings::default(), name).unwrap())
                .collect(),
            fixed_model,
            commit_interval: 2 * TICK,
            catch_up_token: self.catch_up_token,
            address: None,
            fit_inline: true,
        };
        let process = SimulatedProcess {
            fault_injector: self.fault_injector.clone(),
            is_dead: Rc::default(),
            stale_end_offsets: self.machines[index].stale_end_offsets.clone(),
        };
        let files = self.machines[index].files.clone();
        // The transactional id is stored in the state directory, so an empty disk gets a new one.
        let producer_id = if files.borrow().is_empty() { 1_000 + self.start_count } else { index };
        let client = SimulatedClient::new(
            self.broker.clone(),
            process.clone(),
            self.start_count,
            producer_id,
        );
        let disk = MemoryDisk { files, process: process.clone() };
        let context =
            EngineContext::new(settings, BusinessZone::default(), partition_count, [7; 16]);
        let node = Node::new(
            client,
            disk,
            context,
            options,
            Box::new(ReportCollector(index, self.reports.clone())),
        );
        RunningNode { node, process, member_id: self.start_count }
    }

    fn inject_machine_faults(&mut self, index: usize) {
        let fault_injector = self.fault_injector.clone();
        // Only a new process can be given a former leader: a client ignores older leader epochs.
        if self.machines[index].node.is_none() && fault_injector.should_inject(0.03) {
            self.set_stale_end_offsets(index, self.former_leader_end_offsets.clone());
        } else if fault_injector.should_inject(0.05) {
            self.set_stale_end_offsets(index, BTreeMap::new());
        }
        let other_files =
            self.machines[fault_injector.random_below(self.machines.len())].backup.clone();
        let machine = &mut self.machines[index];
        if let Some(running) = &machine.node {
            if machine.paused_ticks == 0 && fault_injector.should_inject(0.01) {
                machine.paused_ticks = fault_injector.random_below(60);
                self.eviction_countdowns.insert(running.member_id, fault_injector.random_below(15));
            }
            if fault_injector.should_inject(0.005) {
                machine.backup = Rc::new(machine.files.borrow().clone());
            }
        } else if fault_injector.should_inject(0.05) {
            let mut files = machine.files.borrow_mut();
            let value_index = fault_injector.random_below(files.len().max(1));
            match fault_injector.random_below(4) {
                0 => files.clear(),
                // An old backup, possibly of another machine, that may have missed tombstones.
                1 => *files = DiskContents::clone(&other_files),
                2 => files.retain(|_, _| fault_injector.random_below(5) != 0),
                _ => files.values_mut().skip(value_index).take(1).for_each(|bytes| {
                    let byte_index = fault_injector.random_below(bytes.len());
                    bytes[byte_index] ^= 1 << fault_injector.random_below(8);
                }),
            }
        }
    }

    fn tick_broker(&mut self) {
        let (broker, fault_injector) = (&mut *self.broker.borrow_mut(), &self.fault_injector);
        self.eviction_countdowns.retain(|&member_id, ticks| {
            let is_expired = *ticks == 0;
            *ticks = ticks.saturating_sub(1);
            if is_expired {
                broker.evict_member(member_id);
            }
            !is_expired
        });
        if fault_injector.should_inject(0.02) {
            let is_internal =
                |topic| matches!(topic, Topic::Changelog | Topic::Forward | Topic::Positions);
            let mut topic_partitions = broker.list_partitions(is_internal);
            topic_partitions.retain(|_| fault_injector.random_below(4) != 0);
            self.former_leader_end_offsets = broker.capture_end_offsets(&topic_partitions);
        }
        broker.is_rebalancing |= fault_injector.should_inject(0.004);
        broker.try_assign(fault_injector.random_below(3));

        for id in broker.unfinished_transactions.clone() {
            broker.transactions[id].age_ticks += 1;
            match broker.transactions[id].state {
                TransactionState::Open
                    if broker.transactions[id].age_ticks > TRANSACTION_TIMEOUT_TICKS
                        || fault_injector.should_inject(0.01) =>
                {
                    broker.expire_transaction(id)
                }
                TransactionState::Prepared if fault_injector.random_below(20) == 0 => {
                    broker.set_transaction_state(
                        id,
                        if fault_injector.random_below(3) == 0 {
                            TransactionState::Aborted
                        } else {
                            TransactionState::Committing
                        },
                    );
                }
                TransactionState::Committing if fault_injector.random_below(10) == 0 => {
                    broker.set_transaction_state(id, TransactionState::Committed)
                }
                _ => {}
            }
        }

        for topic_partition in
            broker.list_partitions(|topic| matches!(topic, Topic::Changelog | Topic::Positions))
        {
            if fault_injector.should_inject(0.02) {
                broker.compact_log(topic_partition);
            }
        }
        if fault_injector.should_inject(0.003) {
            // Retention deletes the consumed records, and the group's offsets expire.
            for (topic_partition, offset) in std::mem::take(&mut broker.group_offsets) {
                broker.delete_before(topic_partition, offset);
            }
        }
    }

    /// Each customer's last committed score.
    pub fn read_latest_scores(&self) -> BTreeMap<String, Score> {
        let mut scores = BTreeMap::new();
        for record in self.broker.borrow().read_committed(Topic::Scores) {
            let customer = String::from_utf8(record.key.clone().unwrap()).unwrap();
            scores.insert(customer, record.value.clone());
        }
        scores
            .into_iter()
            .filter_map(|(id, json)| Some((id, serde_json::from_slice(&json?).unwrap())))
            .collect()
    }

    /// Reads the committed CloudEvents of `topic`, in order for each customer.
    pub fn read_events(&self, topic: Topic) -> Vec<PublishedEvent> {
        let records = self.broker.borrow().read_committed(topic);
        records
            .iter()
            .map(|record| {
                PublishedEvent::from_json(
                    serde_json::from_slice(record.value.as_ref().unwrap()).unwrap(),
                    record.timestamp,
                )
            })
            .collect()
    }
}

#[derive(Debug)]
pub struct PublishedEvent {
    pub id: String,
    /// The last segment of the CloudEvent type, such as `dormant`.
    pub kind: String,
    pub customer: String,
    pub sent_at: Millis,
    pub sent_on: Day,
    pub last_visit: Day,
    pub data: Value,
}

impl PublishedEvent {
    pub fn from_json(event: Value, sent_at: Millis) -> PublishedEvent {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        PublishedEvent {
            id: text(&event["id"]),
            kind: text(&event["type"]).rsplit('.').next().unwrap().into(),
            customer: text(&event["subject"]),
            sent_at,
            sent_on: BusinessZone::default().to_day(sent_at).unwrap(),
            last_visit: text(&event["data"]["last_visit"]).parse().unwrap(),
            data: event["data"].clone(),
        }
    }
}
