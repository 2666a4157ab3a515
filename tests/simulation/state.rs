//! Stored state has a bounded size, its loss is detected, and later releases can restore it.

use std::path::PathBuf;

use regulars::stream::{Topic, TopicPartition};
use regulars_core::customer::Day;
use serde_json::json;

use crate::faults::{HIGH_CHURN_MODEL, test_settings};
use crate::harness::environment::{
    HOUR_MS, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};
use crate::harness::workload::{FIRST_LIVE_DAY, SeededWorkload};

const TODAY: Day = Day(20_000);
const OLDEST_FORMAT_VERSION: u8 = 2;

fn create_environment() -> SimulationEnvironment {
    SimulationEnvironment::new(
        SimulationConfig {
            fixed_model: Some(HIGH_CHURN_MODEL.clone()),
            ..SimulationConfig::default()
        },
        midnight_timestamp(TODAY) + HOUR_MS,
    )
}

fn revise_orders(
    environment: &mut SimulationEnvironment,
    customers: impl Iterator<Item = u32>,
    amount: u32,
) {
    for customer in customers {
        let order = json!({"customer_id": customer, "timestamp": TODAY.to_string(), "amount": amount, "id": "only"});
        environment.publish_record(order.to_string());
    }
    environment.run_until_idle();
}

fn measure_compacted_changelog(environment: &SimulationEnvironment) -> usize {
    let mut broker = environment.broker.borrow_mut();
    broker
        .list_partitions(|topic| topic == Topic::Changelog)
        .into_iter()
        .for_each(|topic_partition| broker.compact_log(topic_partition));
    broker
        .read_committed(Topic::Changelog)
        .iter()
        .map(|record| record.value.as_ref().unwrap().len())
        .sum()
}

#[test]
fn changelog_and_disk_stay_near_twice_state_size_under_updates() {
    let mut environment = create_environment();
    let sizes: Vec<_> = (0..200)
        .map(|round| {
            revise_orders(
                &mut environment,
                (0..4_000).filter(|customer| round == 0 || customer % 20 == round % 20),
                10 + round,
            );
            [
                measure_compacted_changelog(&environment),
                environment.read_disk_values().iter().map(Vec::len).sum(),
            ]
        })
        .collect();
    // Each customer has an id of up to 4 characters, a ledger of one purchase, and an output state.
    let state_bytes = 4_000 * (8 + 28 + 36);
    let expected_bytes = state_bytes / 2..state_bytes * 5 / 2;
    assert!(sizes[20..].iter().flatten().all(|bytes| expected_bytes.contains(bytes)), "{sizes:?}");
}

#[test]
fn lost_internal_topic_stops_the_service() {
    for (topic, expected_error) in
        [(Topic::Changelog, "has lost records"), (Topic::Positions, "count purchases twice")]
    {
        let mut environment = create_environment();
        revise_orders(&mut environment, 0..50, 10);
        environment.kill_node(0);
        let topic_partitions =
            environment.broker.borrow().list_partitions(|candidate| candidate == topic);
        topic_partitions.into_iter().for_each(|topic_partition| {
            drop(environment.broker.borrow_mut().logs.insert(topic_partition, Default::default()))
        });
        let error = environment.catch_up().unwrap_err();
        assert!(error.contains(expected_error), "{error}");
    }
}

#[test]
fn expired_input_is_counted_and_skipped() {
    let mut environment = create_environment();
    revise_orders(&mut environment, 0..10, 10);
    environment.kill_node(0);
    let topic_partition = Topic::Input(0).with_partition(0);
    (10..17).for_each(|customer| {
        environment.publish_to(
            topic_partition,
            json!({"customer_id": customer, "timestamp": TODAY.to_string()}).to_string(),
        )
    });
    let end = environment.broker.borrow().logs[&topic_partition].end;
    environment.broker.borrow_mut().delete_before(topic_partition, end - 2);
    environment.catch_up().unwrap();
    assert_eq!(
        (environment.read_latest_scores().len(), environment.expired_offset_count()),
        (12, 5)
    );
}

type TopicDump = Vec<(String, u32, i64, Vec<(i64, Option<Vec<u8>>, Option<Vec<u8>>)>)>;

/// Each fixture holds the internal topics of a release that was stopped partway through a day.
/// `WRITE_FORMAT=N` writes the fixture for a new format version. Never rewrite a released one.
#[test]
fn stored_state_of_each_format_version_is_restored() {
    let workload = SeededWorkload::new(3);
    let config = SimulationConfig {
        settings: test_settings(),
        input_partition_counts: vec![1],
        ..SimulationConfig::default()
    };
    let (stop_day, topic_partition) = (FIRST_LIVE_DAY + 22, Topic::Input(0).with_partition(0));
    let fixture_directory =
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/simulation/formats");
    let is_internal = |topic| matches!(topic, Topic::Changelog | Topic::Forward | Topic::Positions);
    let publish_days = |environment: &mut SimulationEnvironment,
                        days: &mut dyn Iterator<Item = (&Day, &Vec<String>)>,
                        ticks: usize| {
        for (&day, records) in days {
            environment.set_time(midnight_timestamp(day + 1));
            records.iter().for_each(|record| environment.publish_to(topic_partition, record));
            (0..ticks).for_each(|_| environment.run_tick().unwrap());
        }
    };

    if let Ok(version) = std::env::var("WRITE_FORMAT") {
        let mut environment =
            SimulationEnvironment::new(SimulationConfig { machine_count: 2, ..config.clone() }, 0);
        publish_days(&mut environment, &mut workload.records.range(..stop_day), 40);
        publish_days(&mut environment, &mut workload.records.range(stop_day..=stop_day), 3);
        let mut broker = environment.broker.borrow_mut();
        broker
            .unfinished_transactions
            .clone()
            .into_iter()
            .for_each(|id| broker.expire_transaction(id));
        let dump_partition = |topic_partition: TopicPartition| {
            match (topic_partition.topic, broker.group_offsets.get(&topic_partition).copied()) {
                (Topic::Forward, offset) => broker.delete_before(topic_partition, offset.unwrap()),
                _ => broker.compact_log(topic_partition),
            }
            let records = broker.logs[&topic_partition]
                .records
                .iter()
                .filter(|record| broker.is_committed(record));
            let records =
                records.map(|record| (record.offset, record.key.clone(), record.value.clone()));
            (
                format!("{:?}", topic_partition.topic),
                topic_partition.partition,
                broker.logs[&topic_partition].end,
                records.collect(),
            )
        };
        let topic_partitions =
            Topic::MANAGED.into_iter().filter(|&topic| is_internal(topic)).flat_map(|topic| {
                (0..topic.partition_count(2)).map(move |partition| topic.with_partition(partition))
            });
        let dump: TopicDump = topic_partitions.map(dump_partition).collect();
        std::fs::write(
            fixture_directory.join(format!("{version}.bin")),
            postcard::to_vec(&dump).unwrap(),
        )
        .unwrap();
    }

    for version in OLDEST_FORMAT_VERSION..=regulars::store::FORMAT_VERSION {
        let dump: TopicDump = postcard::from_bytes(
            &std::fs::read(fixture_directory.join(format!("{version}.bin"))).unwrap(),
        )
        .unwrap();
        let mut environment = SimulationEnvironment::new(config.clone(), 0);
        for (name, partition, end, records) in dump {
            let mut broker = environment.broker.borrow_mut();
            let topic_partition = Topic::MANAGED
                .into_iter()
                .find(|topic| format!("{topic:?}") == name)
                .unwrap()
                .with_partition(partition);
            for (offset, key, value) in records {
                broker.logs.get_mut(&topic_partition).unwrap().end = offset;
                broker.append_record(topic_partition, key.as_deref(), value.as_deref(), None);
            }
            broker.logs.get_mut(&topic_partition).unwrap().end = end;
        }
        publish_days(&mut environment, &mut workload.records.iter(), 0);
        environment.catch_up().unwrap();
        let actual: Vec<_> = environment
            .read_latest_scores()
            .into_iter()
            .map(|(id, score)| (id, score.visits as usize, score.spend.0 / 100))
            .collect();
        let expected: Vec<_> = workload
            .expected_ledgers
            .iter()
            .map(|(id, (days, cents))| (id.clone(), days.len(), *cents))
            .collect();
        assert_eq!(actual, expected);
        // The output state was restored too: no existing customer gets a second initial tier event.
        let tier_events = environment.read_events(Topic::Tiers);
        assert!(!tier_events.is_empty(), "format {version}: no tier event to check");
        for event in tier_events.iter().filter(|event| event.data["from"].is_null()) {
            assert!(event.last_visit >= stop_day, "format {version}: {event:?}");
        }
    }
}
