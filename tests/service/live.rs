//! Runs the service in this process, with a wall clock that the test controls.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use regulars::simulate::Business;
use regulars::stream::{
    Application, CommitInfo, NodeStatus, Observer, RefitInfo, Service, ServiceOptions,
    ServiceSettings,
};
use regulars_core::customer::{Day, Days};
use regulars_core::engine::EngineSettings;
use regulars_input::InputSettings;
use serde_json::json;

use crate::broker::TestBroker;
use crate::process::{TestDeployment, wait_until};
use crate::producer::InputProducer;

const HISTORY_DAYS: i32 = 730;
const STEP_DAYS: i32 = 4;
const STEP_COUNT: i32 = 40;

#[derive(Default)]
struct Observations {
    status: NodeStatus,
    /// The times of commits that contained input records.
    commit_times: Vec<std::time::Instant>,
    fit_intervals: Vec<std::ops::Range<std::time::Instant>>,
}

struct RecordingObserver(Arc<Mutex<Observations>>);

impl Observer for RecordingObserver {
    fn on_commit(&mut self, commit: &CommitInfo<'_>) {
        self.0
            .lock()
            .unwrap()
            .commit_times
            .extend((commit.counters.records > 0).then(std::time::Instant::now));
    }

    fn on_refit(&mut self, refit: &RefitInfo<'_>) {
        let now = std::time::Instant::now();
        self.0.lock().unwrap().fit_intervals.push(now - refit.duration..now);
    }

    fn on_status(&mut self, status: &NodeStatus) {
        self.0.lock().unwrap().status = status.clone();
    }
}

#[test]
fn lapsing_customer_gets_at_risk_dormant_and_reactivated_alerts() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let producer = InputProducer::new(&deployment, 2);
    let business = Business {
        customers: 2_500,
        days: HISTORY_DAYS + STEP_COUNT * STEP_DAYS,
        ..Business::default()
    };
    let mut today = business.start + HISTORY_DAYS;
    let evening_timestamp = |day: Day| (i64::from(day.0) * 24 + 23) * 3_600_000;
    let (wall_clock_ms, observations) =
        (Arc::new(AtomicI64::new(evening_timestamp(today))), Arc::<Mutex<Observations>>::default());

    let mut engine = EngineSettings::default();
    engine.refit.every = Days(40);
    let options = ServiceOptions {
        connection: deployment.connection(),
        app: Application::new(&deployment.app_id, std::slice::from_ref(&deployment.topic)).unwrap(),
        state_dir: deployment.path_to("state"),
        input: InputSettings::default(),
        engine,
        service: ServiceSettings { commit_interval_ms: 10, ..ServiceSettings::default() },
        fixed_model: None,
        until_caught_up: false,
        address: None,
        wall_clock: Arc::new({
            let wall_clock_ms = wall_clock_ms.clone();
            move || wall_clock_ms.load(Ordering::Relaxed)
        }),
    };
    let mut service =
        Service::start(options, Box::new(RecordingObserver(observations.clone()))).unwrap();
    let handle = service.handle();
    let service_thread = std::thread::spawn(move || service.run().map(|_| service.close()));
    wait_until("the service is running on the empty topic", || {
        observations.lock().unwrap().status.health.clone()
    });

    let simulation = business.simulate().unwrap();
    let mut sales = simulation.sales().peekable();
    let send_visit = |day: Day| {
        producer.send(
            json!({"customer_id": "ada", "timestamp": day.to_string(), "amount": 40}).to_string(),
        )
    };
    let mut produce_sales_through = |day: Day| {
        while let Some(sale) = sales.next_if(|sale| sale.day <= day) {
            let mut record = Vec::new();
            simulation.writer().write_json(&sale, &mut record);
            producer.send(record);
        }
        producer.flush();
        wall_clock_ms.fetch_max(evening_timestamp(day), Ordering::Relaxed);
        wait_until("alerts have been evaluated for the day", || {
            // Send anonymous records continuously, to show that a refit does not block input.
            producer.send(json!({"timestamp": day.to_string()}).to_string());
            wall_clock_ms.fetch_add(1_000, Ordering::Relaxed);
            let status = &observations.lock().unwrap().status;
            (status.health.as_ref()?.evaluated_day == Some(day - 2)
                && status.aggregates.pending_alert_count == 0)
                .then_some(())
        });
    };

    (0..30).for_each(|visits_ago| send_visit(today - 14 * visits_ago));
    produce_sales_through(today);
    assert_eq!(deployment.read_records("alerts").len(), 0);
    for step in 1..=STEP_COUNT {
        today = today + STEP_DAYS;
        if step == STEP_COUNT - 1 {
            send_visit(today);
        }
        produce_sales_through(today.min(business.last_day()));
    }
    handle.stop();
    service_thread.join().unwrap().unwrap();

    let alerts =
        deployment.read_records("alerts").into_iter().filter(|(customer, _)| customer == "ada");
    let event_types: Vec<_> = alerts.map(|(_, alert)| alert.unwrap()["type"].clone()).collect();
    assert_eq!(
        event_types,
        ["regulars.customer.at_risk", "regulars.customer.dormant", "regulars.customer.reactivated"]
    );
    let scores =
        deployment.read_records("scores").into_iter().filter(|(customer, _)| customer == "ada");
    assert!(
        scores
            .map(|(_, score)| score.unwrap()["model_version"].to_string())
            .collect::<BTreeSet<_>>()
            .len()
            >= 3
    );
    let observations = observations.lock().unwrap();
    assert!(
        observations
            .commit_times
            .iter()
            .any(|commit| observations.fit_intervals.iter().any(|fit| fit.contains(commit)))
    );
}
