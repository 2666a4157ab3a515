//! Compares the metrics with the input and the output topics.

use std::collections::BTreeSet;

use jiff::{Timestamp, tz::TimeZone};
use regulars_core::customer::Day;

use crate::broker::TestBroker;
use crate::instance::{HttpInstance, create_publisher, publish_salon, read_project_file};
use crate::process::{TestDeployment, run_successfully, wait_until};

fn get_utc_day() -> Day {
    Day::from_date(Timestamp::now().to_zoned_datetime(TimeZone::UTC).date()).unwrap()
}

#[test]
fn metrics_sum_across_instances() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let rows = publish_salon(&deployment, &[]);
    let mut publisher = create_publisher(&deployment);
    publisher.send(b"key", b"not a visit").unwrap();
    publisher.flush().unwrap();
    let customers: BTreeSet<_> = rows.iter().map(|row| row.split(',').next().unwrap()).collect();
    assert_eq!(customers.len(), 400);

    let group = ["a", "b"].map(|state| HttpInstance::start_on_free_port(&deployment, state));
    let get_values = |name: &str, labels: &[(&str, &str)]| -> Vec<f64> {
        group.iter().flat_map(|instance| instance.get_metric_values(name, labels)).collect()
    };
    let sum_values =
        |name: &str, labels: &[(&str, &str)]| get_values(name, labels).iter().sum::<f64>();
    wait_until("each instance owns 2 partitions and all customers are scored", || {
        (get_values("regulars_partitions", &[]) == [2.0, 2.0]
            && sum_values("regulars_scored_customers", &[]) == customers.len() as f64
            && sum_values("regulars_lag_records", &[]) == 0.0)
            .then_some(())
    });

    assert_eq!(sum_values("regulars_ownership_ratio", &[]), 1.0);
    assert_eq!(sum_values("regulars_customers", &[]), customers.len() as f64);
    assert_eq!(sum_values("regulars_input_records_total", &[]), rows.len() as f64 + 1.0);
    assert_eq!(sum_values("regulars_events_total", &[("outcome", "counted")]), rows.len() as f64);
    assert_eq!(sum_values("regulars_events_total", &[("outcome", "dead_letter")]), 1.0);
    assert_eq!(
        get_values("regulars_model_available", &[]),
        [1.0],
        "only the coordinator reports it"
    );

    let scores = deployment.read_latest_scores();
    let sum_scores = |field: &str, label: &str, value: &str| -> f64 {
        let matching = scores.values().filter(|score| score[label] == value);
        matching.map(|score| score[field].as_f64().unwrap()).sum()
    };
    for (tier, status) in [("gold", "active"), ("silver", "at_risk"), ("bronze", "dormant")] {
        let matching =
            scores.values().filter(|score| score["tier"] == tier && score["status"] == status);
        let labels = [("tier", tier), ("status", status)];
        assert_eq!(sum_values("regulars_scored_customers", &labels), matching.count() as f64);
        // The topic rounds each amount to a cent.
        let tolerance = 0.01 * scores.len() as f64;
        let value = sum_values("regulars_lifetime_value", &labels[..1]);
        assert!((value - sum_scores("clv", "tier", tier)).abs() < tolerance);
        let at_risk = sum_values("regulars_value_at_risk", &labels[1..]);
        assert!((at_risk - sum_scores("value_at_risk", "status", status)).abs() < tolerance);
    }

    let documentation = read_project_file("docs/metrics.md");
    for text in group.iter().map(|instance| instance.get("/metrics").1) {
        assert!(text.contains("# TYPE regulars_customers gauge"), "{text}");
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            assert!(line.contains(&format!("app_id=\"{}\"", deployment.app_id)), "{line}");
        }
        for line in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
            let name = line.split(' ').next().unwrap();
            let is_documented =
                name.starts_with("regulars_") && documentation.contains(&format!("`{name}`"));
            assert!(is_documented || name.starts_with("process_"), "{name}");
        }
        assert!(customers.iter().all(|id| !text.contains(&format!("\"{id}\""))));
    }
}

#[test]
fn gauges_report_event_time_delay_and_pause() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let last_day = get_utc_day() - 10;
    publish_salon(
        &deployment,
        &["--end", &last_day.to_string(), "--pace", "4", "--duration", "30w"],
    );
    let config = deployment.path_to("regulars.toml");
    let closure = format!("closures.declared = [['{}', '{}']]", last_day + 2, last_day + 5);
    std::fs::write(&config, format!("listen = '127.0.0.1:0'\n{closure}")).unwrap();
    let mut instance = HttpInstance::from_command(
        &deployment,
        deployment.build_run_command("a").arg("--config").arg(&config),
    );
    wait_until("the delay excludes the 4 closed days", || {
        let open_days = f64::from(get_utc_day() - last_day - 4);
        (instance.get_metric_values("regulars_clock_delay_seconds", &[]) == [open_days * 86_400.0]
            && instance.get_metric_values("regulars_model_available", &[]) == [1.0])
        .then_some(())
    });

    for (action, paused, expected_log) in
        [("pause", 1.0, "are paused"), ("resume", 0.0, "are resumed")]
    {
        run_successfully(deployment.build_command("alerts").arg(action));
        instance.process.wait_for_log(expected_log);
        assert_eq!(instance.get_metric_values("regulars_alerts_paused", &[]), [paused]);
    }
}
