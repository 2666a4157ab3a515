use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, LogNormal};
use rand_pcg::Pcg64;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use regulars_core::analysis::campaign::{
    CampaignAlert, CampaignAlertKind, CampaignGroup, CampaignReport, CampaignVerdict, FirstAlerts,
    GroupDifference,
};
use regulars_core::customer::{CustomerId, Day, Days, History, Money, Visit};
use regulars_core::engine::{self, OutputEvent, Score};
use serde_json::json;

use crate::fixture::{LogFixture, assert_near};

const ALERT_DAY: Day = Day(20_000);
const COMMAND: &str = "campaign --alerts alerts.jsonl --holdout holdout.jsonl --window 30d";

/// Simulates 3,000 alerted customers, with 10% in the holdout group. The base return rate is 20%,
/// and spend is log-normal.
fn simulate_campaign(seed: u64, extra_return_rate: f64) -> CampaignReport {
    let mut rng = Pcg64::seed_from_u64(seed);
    let spend = LogNormal::new(3.0, 1.0).unwrap();
    let (mut alerts, mut histories) = (FirstAlerts::default(), Vec::new());
    for number in 0..3_000 {
        let (group, extra) = match rng.random_bool(0.1) {
            true => (CampaignGroup::Holdout, 0.0),
            false => (CampaignGroup::Treated, extra_return_rate),
        };
        let id = CustomerId::new(number.to_string()).unwrap();
        let mut visits = vec![Visit { day: ALERT_DAY - 50, spend: None }];
        if rng.random_bool(0.2 + extra) {
            let day = ALERT_DAY + rng.random_range(1..=30);
            visits.push(Visit { day, spend: Money::from_units(spend.sample(&mut rng)) });
        }
        alerts.insert(
            id.clone(),
            CampaignAlert { day: ALERT_DAY, kind: CampaignAlertKind::AtRisk, group },
        );
        histories.push((id, History { visits, refunds: Vec::new() }));
    }
    CampaignReport::from_alerts(&alerts, &histories, ALERT_DAY + 30, Days(30))
}

#[test]
fn estimates_simulated_effect_with_nominal_coverage() {
    const RUNS: u64 = 400;
    for (effect, verdict, min_correct_share) in
        [(0.0, CampaignVerdict::NoClearEffect, 0.92), (0.1, CampaignVerdict::MoreReturned, 0.9)]
    {
        let runs: Vec<_> = (0..RUNS).map(|seed| simulate_campaign(seed, effect).overall).collect();
        let covers = |difference: Option<GroupDifference>, truth: f64| {
            let [low, high] = difference.unwrap().interval;
            f64::from((low..=high).contains(&truth))
        };
        let mean = |metric: &dyn Fn(&_) -> f64| runs.iter().map(metric).sum::<f64>() / RUNS as f64;
        let estimate = mean(&|run| run.return_rate_difference.unwrap().estimate);
        let returns_covered = mean(&|run| covers(run.return_rate_difference, effect));
        let spend_covered = mean(&|run| covers(run.spend_difference, effect * 3.5f64.exp()));
        let correct_share = mean(&|run| f64::from(run.verdict == verdict));
        let spend_detection_rate =
            mean(&|run| f64::from(run.spend_difference.unwrap().interval[0] > 0.0));
        println!(
            "effect {effect}: estimated {estimate:.4}, correct verdict {correct_share}, covered \
             {returns_covered}; spend covered {spend_covered}, found {spend_detection_rate}"
        );
        assert!((estimate - effect).abs() < 0.005, "{estimate}");
        assert!((0.92..0.98).contains(&returns_covered), "{returns_covered}");
        // The spend interval is conservative, but must still detect the simulated effect.
        assert!(spend_covered >= 0.92, "{spend_covered}");
        assert!(
            if effect > 0.0 { spend_detection_rate > 0.2 } else { spend_detection_rate < 0.04 },
            "{spend_detection_rate}"
        );
        assert!(correct_share >= min_correct_share, "{correct_share}");
    }
}

fn format_alert_event(customer: &str, kind: &str, day: &str) -> String {
    let cloud_event = json!({
        "specversion": "1.0",
        "id": format!("{customer}-{kind}-{day}"),
        "type": format!("regulars.customer.{kind}"),
        "subject": customer,
        "time": format!("{day}T00:00:00Z"),
        "data": {"customer_id": customer, "as_of": day},
    });
    format!("{cloud_event}\n")
}

fn write_alert_files(log: LogFixture, alerts: &str, holdout: &str) -> LogFixture {
    std::fs::write(log.resolve_path("alerts.jsonl"), alerts).unwrap();
    std::fs::write(log.resolve_path("holdout.jsonl"), holdout).unwrap();
    log
}

/// Newcombe (1998), "Interval estimation for the difference between independent proportions",
/// Table II: 56 of 70 against 48 of 80.
#[test]
fn return_rate_interval_matches_newcombe_table() {
    let group = |name: &'static str, size| (0..size).map(move |n| format!("{name}{n}"));
    let first = group("t", 70).chain(group("h", 80)).map(|id| (id, "2025-01-01", 10));
    let return_visits = group("t", 56).chain(group("h", 48)).map(|id| (id, "2025-03-31", 10));
    let format_alerts = |name, size| -> String {
        group(name, size).map(|id| format_alert_event(&id, "dormant", "2025-03-01")).collect()
    };
    let log = write_alert_files(
        LogFixture::from_rows(first.chain(return_visits)),
        &format_alerts("t", 70),
        &format_alerts("h", 80),
    );
    let campaign = log.run_for_json(COMMAND);
    let interval = &campaign["overall"]["return_rate_difference"]["interval"];
    assert_near(&interval[0], 0.0524, 5e-5);
    assert_near(&interval[1], 0.3339, 5e-5);
    assert_near(&campaign["overall"]["spend_difference"]["estimate"], 2.0, 1e-9);
    assert_eq!(campaign["dormant"], campaign["overall"]);
    assert_eq!(campaign["at_risk"]["verdict"], "too_little_data");
    assert!(log.run_for_html(COMMAND).contains("brought more customers back"));
}

#[test]
fn counts_only_first_alerts_with_full_follow_up() {
    let visits = [
        ("last-day", "2025-01-01", 1),
        ("last-day", "2025-03-31", 25),
        ("last-day", "2025-03-31", -5),
        ("day-late", "2025-01-01", 1),
        ("day-late", "2025-04-01", 100),
        ("too-recent", "2025-01-01", 1),
    ];
    let alerts = [
        format_alert_event("day-late", "dormant", "2025-03-02"),
        format_alert_event("day-late", "at_risk", "2025-03-01"),
        format_alert_event("day-late", "reactivated", "2025-02-01"),
        format_alert_event("last-day", "at_risk", "2025-03-01"),
        format_alert_event("last-day", "at_risk", "2025-03-01"),
        "\n".into(),
        format_alert_event("too-recent", "at_risk", "2025-03-03"),
        format_alert_event("before-the-log", "at_risk", "2024-12-01"),
    ];
    let holdout = format_alert_event("erased", "dormant", "2025-03-01")
        + &format_alert_event("last-day", "dormant", "2025-03-09");
    let log = write_alert_files(LogFixture::from_rows(visits), &alerts.concat(), &holdout);
    let command = format!("{COMMAND} --as-of 2025-04-01");
    let campaign = log.run_for_json(&command);
    let treated = json!({"customers": 2, "returned": 1, "return_rate": 0.5, "mean_spend": 10.0});
    assert_eq!(campaign["at_risk"]["treated"], treated);
    assert_eq!(campaign["overall"]["holdout"]["customers"], 1);
    let counts = ["without_follow_up", "not_in_log", "in_both_groups"].map(|name| &campaign[name]);
    assert_eq!(counts, [2, 1, 1]);
    assert!(log.run_for_stdout(&command).contains("too little data to tell"));
}

#[test]
fn invalid_alert_error_names_file_and_line() {
    let log = || LogFixture::from_rows([("a", "2025-01-01", 1)]);
    let valid_event = format_alert_event("a", "dormant", "2025-03-01");
    write_alert_files(log(), &valid_event, &(valid_event.clone() + "{\"cut")).assert_fails(
        COMMAND,
        1,
        "holdout.jsonl, line 2",
    );
    write_alert_files(log(), &format_alert_event("a", "born", "2025-03-01"), "").assert_fails(
        COMMAND,
        1,
        "is not an alert type",
    );
    log().assert_fails(COMMAND, 1, "alerts.jsonl");
    log().assert_fails("campaign --alerts alerts.jsonl", 2, "--holdout");
}

#[test]
fn reads_service_alerts_from_topics() {
    let days = |id: i32| (0..=id % 3).map(move |nth| (id, Day(20_000 + id + 25 * nth), 10));
    let log = LogFixture::from_rows((0..20).flat_map(days));
    let cluster = MockCluster::new(1).unwrap();
    let brokers = cluster.bootstrap_servers();
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", &brokers).create().unwrap();
    let topics = ["shop.alerts", "shop.holdout"];
    topics.iter().for_each(|topic| cluster.create_topic(topic, 2, 1).unwrap());
    let as_of = Day(20_030);
    for line in
        log.run_for_stdout(&format!("score --as-of {as_of} --model bg-nbd --format jsonl")).lines()
    {
        let score: Score = serde_json::from_str(line).unwrap();
        let holdout = score.customer_id.as_str().len() == 1;
        let output_event = OutputEvent::Alert(engine::Alert {
            kind: engine::AlertKind::Dormant,
            holdout,
            days_since_visit: as_of - score.last_visit,
            usual_gap_days: 25.0,
            held_tier: score.tier,
            score,
        });
        let mut payload = Vec::new();
        regulars::output::write_event_json(&output_event, "shop", 0, &mut payload);
        let record = BaseRecord::<(), _>::to(topics[usize::from(holdout)]).payload(&payload);
        producer.send(record).unwrap();
    }
    producer.flush(Duration::from_secs(30)).unwrap();

    let command = format!("campaign --brokers {brokers} --app-id shop --as-of {}", as_of + 30);
    let dormant = &log.run_for_json(&command)["dormant"];
    let counts = |group: &str| ["customers", "returned"].map(|name| &dormant[group][name]);
    // Customers 2, 5, 7 and 8 return in the window, and so do 10, 11, 13, 14, 16, 17 and 19.
    assert_eq!(counts("holdout"), [10, 4]);
    assert_eq!(counts("treated"), [10, 7]);
}
