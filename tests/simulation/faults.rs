//! Crashes, lost responses, rebalances, zombie instances, stale leaders and disk corruption do not
//! change results.
//!
//! `SIMULATION_SEEDS=0..10000` runs more seeds, and `SIMULATION_SEEDS=17..18` replays one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use regulars::stream::Topic;
use regulars_core::customer::{
    Calendar, Day, Days, History, Millis, Money, Purchase, PurchaseKind,
};
use regulars_core::engine::EngineSettings;
use regulars_core::model::{Model, ModelKind};

use self::ViolationKind::*;
use crate::harness::client::ProtocolMutation;
use crate::harness::environment::{
    HOUR_MS, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};
use crate::harness::workload::{
    FIRST_LIVE_DAY, LIVE_DAYS, ORDINARY_CUSTOMERS, SeededWorkload, format_customer_id,
};

const TICKS_PER_DAY: usize = 36;

pub fn test_settings() -> EngineSettings {
    let mut settings = EngineSettings::default();
    settings.model.kind = ModelKind::ParetoNbd;
    settings.model.horizon = Days(28);
    settings.tiers.grace = Days(3);
    settings
}

/// A model fitted on customers with short lifetimes, so that it raises alerts after short gaps.
pub static HIGH_CHURN_MODEL: LazyLock<Arc<Model>> = LazyLock::new(|| {
    let history = |customer: i32| {
        let mut history = History::default();
        for visit in 0..1 + customer % 17 {
            let amount = Money(i64::from(10 + (customer * 7 + visit * 13) % 60) * Money::PER_UNIT);
            history.push(Purchase::new(
                Day(100 + visit * (1 + customer % 5)),
                PurchaseKind::Amount(amount),
            ));
        }
        history
    };
    let histories: Vec<_> = (0..200).map(history).collect();
    Arc::new(
        Model::fit(&histories, Day(200), &Calendar::default(), &test_settings().model).unwrap(),
    )
});

fn run_workload(
    workload: &SeededWorkload,
    config: SimulationConfig,
    fault_rate_multiplier: f64,
) -> Result<SimulationEnvironment, String> {
    let mut environment = SimulationEnvironment::new(config, midnight_timestamp(FIRST_LIVE_DAY));
    environment.fault_injector.fault_rate_multiplier.set(fault_rate_multiplier);
    for (&day, records) in &workload.records {
        environment.set_time(midnight_timestamp(day.max(FIRST_LIVE_DAY - 1) + 1));
        records.iter().for_each(|record| environment.publish_record(record));
        if environment.fault_injector.should_inject(0.05) {
            let partition_count = environment
                .list_input_partitions()
                .iter()
                .filter(|topic_partition| topic_partition.topic == Topic::Input(0))
                .count();
            environment
                .broker
                .borrow_mut()
                .add_partition(Topic::Input(0).with_partition(partition_count as u32));
        }
        if day >= FIRST_LIVE_DAY - 1 {
            (0..TICKS_PER_DAY).try_for_each(|_| environment.run_tick())?;
        }
    }
    environment.catch_up()?;
    if environment.config.seed.is_multiple_of(2) {
        environment.discard_disks_and_consumed_input();
        environment.catch_up()?;
    }
    Ok(environment)
}

/// The guarantee that a run violated.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ViolationKind {
    /// A node returned a fatal error, or the group did not catch up.
    NodeFailure,
    WrongLedger,
    WrongScore,
    WrongDeadLetterCount,
    DuplicateEvent,
    /// An event contradicts the customer's previous event, or a required one is missing.
    WrongEventSequence,
    FalseAlert,
}

#[derive(Debug, thiserror::Error)]
#[error("{kind:?}: {detail}")]
struct Violation {
    kind: ViolationKind,
    detail: String,
}

impl ViolationKind {
    fn with_detail(self, detail: String) -> Violation {
        Violation { kind: self, detail }
    }
}

/// Compares a run with faults to a reference run. Returns the numbers of alerts and of tier events
/// after the initial ones.
fn check_seed(seed: u64, mutation: Option<ProtocolMutation>) -> Result<[usize; 2], Violation> {
    let workload = SeededWorkload::new(seed);
    let config = SimulationConfig {
        seed,
        machine_count: 2 + seed as usize % 2,
        partition_count: 3 + seed as u32 / 2 % 2,
        input_partition_counts: vec![1 + seed as u32 / 4 % 3, 1],
        settings: test_settings(),
        fixed_model: (!seed.is_multiple_of(5)).then(|| HIGH_CHURN_MODEL.clone()),
        mutation,
    };
    let reference = SimulationConfig {
        machine_count: 1,
        partition_count: 1,
        input_partition_counts: vec![1],
        mutation: None,
        ..config.clone()
    };
    let run = |config, fault_rate_multiplier| {
        run_workload(&workload, config, fault_rate_multiplier)
            .map_err(|error| NodeFailure.with_detail(error))
    };
    let environment = run(config, [0.25, 0.5, 1.0][seed as usize / 7 % 3])?;
    let reference = run(reference, 0.0)?;

    let read_ledgers = |environment: &SimulationEnvironment| -> BTreeMap<_, _> {
        environment
            .read_latest_scores()
            .into_iter()
            .map(|(id, score)| (id, (score.visits as usize, score.spend.0 / 100)))
            .collect()
    };
    let expected = workload
        .expected_ledgers
        .iter()
        .map(|(id, (days, cents))| (id.clone(), (days.len(), *cents)))
        .collect();
    for actual in [read_ledgers(&reference), read_ledgers(&environment)] {
        (actual == expected).ok_or_else(|| {
            WrongLedger.with_detail(format!("visits and spend are {actual:?}, not {expected:?}"))
        })?;
    }
    // A refit that fails validation keeps the previous model, so fitted scores depend on timing.
    (environment.config.fixed_model.is_none()
        || environment.read_latest_scores() == reference.read_latest_scores())
    .ok_or_else(|| WrongScore.with_detail("scores differ".into()))?;
    let dead_letters = environment.broker.borrow().read_committed(Topic::DeadLetters).len();
    (dead_letters == workload.invalid_record_count)
        .ok_or_else(|| WrongDeadLetterCount.with_detail(format!("{dead_letters} dead letters")))?;
    Ok([check_alerts(&environment, &workload)?, check_tiers(&environment)?])
}

fn check_alerts(
    environment: &SimulationEnvironment,
    workload: &SeededWorkload,
) -> Result<usize, Violation> {
    let alerts = environment.read_events(Topic::Alerts);
    let (mut ids, mut lapses, mut alerted) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for alert in &alerts {
        let is_new = ids.insert(&alert.id)
            && lapses.insert((&alert.customer, alert.last_visit, &alert.kind));
        is_new.ok_or_else(|| DuplicateEvent.with_detail(format!("{alert:?}")))?;
        if alert.kind == "reactivated" {
            alerted.remove(&alert.customer).ok_or_else(|| {
                WrongEventSequence.with_detail(format!("no lapse alert precedes {alert:?}"))
            })?;
            continue;
        }
        alerted.insert(&alert.customer);
        if ORDINARY_CUSTOMERS
            .map(format_customer_id)
            .any(|ordinary_id| ordinary_id == alert.customer)
        {
            let written_at = |day: Day| -> Millis { midnight_timestamp(day + 1) };
            let mut later_visits =
                workload.expected_ledgers[&alert.customer].0.range(alert.last_visit + 1..);
            later_visits.all(|&day| written_at(day) > alert.sent_at - 6 * HOUR_MS).ok_or_else(
                || FalseAlert.with_detail(format!("the customer had already returned: {alert:?}")),
            )?;
        }
    }
    Ok(alerts.len())
}

fn check_tiers(environment: &SimulationEnvironment) -> Result<usize, Violation> {
    let events = environment.read_events(Topic::Tiers);
    let (mut ids, mut held_tiers) = (BTreeSet::new(), BTreeMap::new());
    for event in &events {
        ids.insert(&event.id).ok_or_else(|| DuplicateEvent.with_detail(format!("{event:?}")))?;
        let from = held_tiers.get(&event.customer).copied().unwrap_or(&serde_json::Value::Null);
        let is_recreated = event.data["from"].is_null()
            && event.customer < format_customer_id(ORDINARY_CUSTOMERS.start);
        (event.data["from"] == *from || is_recreated).ok_or_else(|| {
            WrongEventSequence.with_detail(format!("{event:?} does not follow from {from}"))
        })?;
        if event.kind == "changed" {
            held_tiers.insert(&event.customer, &event.data["to"]);
        }
    }
    environment.read_latest_scores().keys().all(|id| held_tiers.contains_key(id)).ok_or_else(
        || WrongEventSequence.with_detail("a scored customer has no tier event".into()),
    )?;
    Ok(events.len() - held_tiers.len())
}

fn seed_range() -> Range<u64> {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or("0..120".into());
    let (first, end) =
        range.split_once("..").expect("SIMULATION_SEEDS should be a range such as 0..10000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn faults_change_no_ledger_and_duplicate_no_event() {
    let outcomes: Vec<_> = seed_range()
        .into_par_iter()
        .map(|seed| check_seed(seed, None).map_err(|cause| format!("seed {seed}: {cause}")))
        .collect();
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(
        failures.is_empty(),
        "{} seeds fail, first {:#?}",
        failures.len(),
        &failures[..failures.len().min(3)]
    );
    let [alerts, tier_event_count] =
        [0, 1].map(|kind| outcomes.iter().flatten().map(|counts| counts[kind]).sum::<usize>());
    println!(
        "{} seeds of {LIVE_DAYS} days: {alerts} alerts, {tier_event_count} later tier events",
        outcomes.len()
    );
    assert!(
        outcomes.len() < 20 || alerts.min(tier_event_count) > outcomes.len(),
        "the workload produced too few events to exercise the checks"
    );
}

/// For each mutation, some seed violates the guarantee that the disabled rule protects, and the
/// same seed passes without the mutation.
#[test]
fn protocol_mutations_are_detected() {
    for (mutation, expected_kind) in [
        (ProtocolMutation::CommitWithoutGeneration, WrongLedger),
        (ProtocolMutation::RestoreWithoutStableOffsets, WrongLedger),
        (ProtocolMutation::RestoreToLastStableOffset, WrongLedger),
        (ProtocolMutation::RestoreWithoutBarrier, WrongLedger),
        (ProtocolMutation::AlertsOutsideTransactions, DuplicateEvent),
    ] {
        let find_violation = |seed| {
            let violation = check_seed(seed, Some(mutation)).err()?;
            println!("{mutation:?}, seed {seed}: {:.150}", violation.to_string());
            (violation.kind == expected_kind).then_some(seed)
        };
        let Some(seed) = (0..400).find_map(find_violation) else {
            panic!("{mutation:?} caused no {expected_kind:?} in 400 seeds");
        };
        if let Err(violation) = check_seed(seed, None) {
            panic!("seed {seed} also fails without {mutation:?}: {violation}");
        }
    }
}
