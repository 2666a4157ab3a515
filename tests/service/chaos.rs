//! Kills, pauses and rescales service processes under load. `CHAOS_ROUNDS` sets the number of
//! faults (default 5).

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nix::sys::signal::Signal;
use rand::{RngExt, SeedableRng};
use regulars_core::customer::Day;
use serde_json::json;

use crate::broker::TestBroker;
use crate::process::{ServiceProcess, TestDeployment, wait_until};
use crate::producer::InputProducer;

const INSTANCE_COUNT: usize = 3;
const PARTITION_COUNT: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum ChaosFault {
    Kill,
    Pause,
    Terminate,
    KillAndDeleteState,
    AddInputPartition,
}

const FAULTS: [ChaosFault; 5] = [
    ChaosFault::Kill,
    ChaosFault::Pause,
    ChaosFault::Terminate,
    ChaosFault::KillAndDeleteState,
    ChaosFault::AddInputPartition,
];

struct InstanceGroup<'a> {
    deployment: &'a TestDeployment,
    /// `None` for the instance that a fault has stopped.
    instances: [Option<ServiceProcess>; INSTANCE_COUNT],
}

impl InstanceGroup<'_> {
    fn start_instance(&mut self, index: usize) {
        let mut command = self.deployment.build_run_command(&index.to_string());
        command.args(["--model", "pareto-nbd", "--advertise", &format_address(index)]);
        self.instances[index] = Some(self.deployment.spawn_instance(&mut command));
    }

    /// Whether, according to the owners topic, the running instances own all state partitions and
    /// each of them owns at least one.
    fn is_balanced(&self) -> bool {
        let owners = self.deployment.read_latest_values("owners");
        let expected_addresses: BTreeSet<_> = (0..INSTANCE_COUNT)
            .filter(|&index| self.instances[index].is_some())
            .map(|index| format_address(index).into_bytes())
            .collect();
        owners.len() == PARTITION_COUNT
            && owners.into_values().collect::<BTreeSet<_>>() == expected_addresses
    }
}

/// Identifies an instance in the owners topic. Nothing connects to this address.
fn format_address(index: usize) -> String {
    format!("instance-{index}.invalid:9464")
}

#[test]
fn purchases_count_once_despite_kills_pauses_state_loss_and_rescaling() {
    let round_count =
        std::env::var("CHAOS_ROUNDS").map_or(5, |round_count| round_count.parse().unwrap());
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let mut producer = InputProducer::new(&deployment, PARTITION_COUNT as _);
    let mut group = InstanceGroup { deployment: &deployment, instances: Default::default() };
    (0..INSTANCE_COUNT).for_each(|index| group.start_instance(index));
    wait_until("all instances own partitions", || group.is_balanced().then_some(()));

    let mut ledgers = BTreeMap::<String, (BTreeSet<Day>, i64)>::new();
    let (mut purchase_rng, mut fault_rng) =
        (rand_pcg::Pcg64::seed_from_u64(1), rand_pcg::Pcg64::seed_from_u64(2));
    let mut produce_purchases = |producer: &InputProducer, duration_ms: u64| {
        for _ in 0..duration_ms / 10 {
            for _ in 0..10 {
                let customer = format!("c-{}", purchase_rng.random_range(0..3_000));
                let (day, cents) = (
                    Day(19_000 + purchase_rng.random_range(0..700)),
                    purchase_rng.random_range(1..10_000),
                );
                producer.send(json!({"customer_id": customer, "timestamp": day.to_string(), "amount": cents as f64 / 100.0}).to_string());
                let ledger = ledgers.entry(customer).or_default();
                ledger.0.insert(day);
                ledger.1 += cents;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    };

    for fault in FAULTS.into_iter().cycle().take(round_count) {
        produce_purchases(&producer, fault_rng.random_range(300..1_200));
        if fault == ChaosFault::AddInputPartition {
            let input_partition = producer.add_partition();
            wait_until("the new input partition has a committed position", || {
                produce_purchases(&producer, 100);
                group.deployment.read_latest_values("positions").remove(input_partition.as_bytes())
            });
            continue;
        }

        let target_index = fault_rng.random_range(0..INSTANCE_COUNT);
        let mut instance = group.instances[target_index].take().unwrap();
        assert!(instance.child.try_wait().unwrap().is_none(), "an instance exited unexpectedly");
        instance.send_signal(match fault {
            ChaosFault::Pause => Signal::SIGSTOP,
            ChaosFault::Terminate => Signal::SIGTERM,
            _ => Signal::SIGKILL,
        });
        wait_until("the remaining instances own all partitions", || {
            produce_purchases(&producer, 100);
            group.is_balanced().then_some(())
        });

        produce_purchases(&producer, fault_rng.random_range(0..600));
        if fault == ChaosFault::Pause {
            instance.send_signal(Signal::SIGCONT);
            group.instances[target_index] = Some(instance);
        } else {
            assert_eq!(instance.wait_for_exit().success(), fault == ChaosFault::Terminate);
            if fault == ChaosFault::KillAndDeleteState {
                std::fs::remove_dir_all(deployment.path_to(&target_index.to_string())).unwrap();
            }
            group.start_instance(target_index);
        }
        wait_until("the instance has rejoined the group", || {
            produce_purchases(&producer, 100);
            group.is_balanced().then_some(())
        });
    }
    producer.flush();

    let expected: BTreeMap<_, _> =
        ledgers.into_iter().map(|(id, (days, cents))| (id, (days.len() as u64, cents))).collect();
    for mut instance in group.instances.into_iter().flatten() {
        instance.send_sigterm();
        assert!(instance.wait_for_exit().success());
    }
    let mut final_run = deployment.spawn_instance(deployment.build_run_command("0").args([
        "--model",
        "pareto-nbd",
        "--until-caught-up",
    ]));
    assert!(final_run.wait_for_exit().success());
    let ledger = |score: serde_json::Value| {
        (
            score["visits"].as_u64().unwrap(),
            (score["spend"].as_f64().unwrap() * 100.0).round() as i64,
        )
    };
    let actual: BTreeMap<_, _> = deployment
        .read_latest_scores()
        .into_iter()
        .map(|(id, score)| (id, ledger(score)))
        .collect();
    assert!(
        actual == expected,
        "{} ledgers differ",
        expected.iter().filter(|(id, ledger)| actual.get(*id) != Some(ledger)).count()
    );
    let initial_tier_events = deployment
        .read_records("tiers")
        .into_iter()
        .filter(|(_, event)| event.as_ref().unwrap()["data"]["from"].is_null());
    assert_eq!(initial_tier_events.count(), expected.len());
}
