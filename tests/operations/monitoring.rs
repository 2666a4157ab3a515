//! The alert rules and the dashboard, against a real Prometheus.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;

use serde_json::Value;

use crate::broker::{TestBroker, find_free_port};
use crate::instance::{HttpInstance, http_get, publish_salon, read_project_file};
use crate::process::{ServiceProcess, TestDeployment, run_successfully, wait_until};

const RULES_PATH: &str = "deploy/prometheus/alerts.yaml";

struct Prometheus {
    address: String,
    _process: ServiceProcess,
}

impl Prometheus {
    fn start_scraping(instance: &HttpInstance, deployment: &TestDeployment) -> Prometheus {
        let config = serde_json::json!({
            "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
            "rule_files": [format!("{}/{RULES_PATH}", env!("CARGO_MANIFEST_DIR"))],
            "scrape_configs": [
                { "job_name": "regulars", "static_configs": [{ "targets": [instance.address] }] },
            ],
        });
        std::fs::write(deployment.path_to("prometheus.yml"), config.to_string()).unwrap();
        let address = format!("127.0.0.1:{}", find_free_port());
        let mut command = Command::new("prometheus");
        command.current_dir(deployment.directory.path()).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=series",
            &format!("--web.listen-address={address}"),
        ]);
        Prometheus { address, _process: deployment.spawn_instance(&mut command) }
    }

    /// Waits until `query` returns at least one series and all values are finite.
    fn wait_for_query_values(&self, query: &str) -> Vec<f64> {
        wait_until(&format!("{query} has data"), || {
            let url = format!("http://{}/api/v1/query", self.address);
            let (status, body) =
                http_get(&url, &[("query", query)]).filter(|(status, _)| *status != 503)?;
            assert_eq!(status, 200, "{query}: {body}");
            let response: Value = serde_json::from_str(&body).unwrap();
            let series = response["data"]["result"].as_array().unwrap().iter();
            let values: Vec<f64> = series
                .map(|series| series["value"][1].as_str().unwrap().parse().unwrap())
                .collect();
            Some(values)
                .filter(|values| !values.is_empty() && values.iter().all(|value| value.is_finite()))
        })
    }
}

#[test]
#[ignore = "needs prometheus and promtool on PATH"]
fn dashboard_and_rule_queries_return_data() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    // As in the Compose file, the service starts before its input topic exists.
    let instance = HttpInstance::start_on_free_port(&deployment, "a");
    let prometheus = Prometheus::start_scraping(&instance, &deployment);
    // Rates need a scrape from before the work.
    assert_eq!(prometheus.wait_for_query_values("regulars_input_records_total"), [0.0]);
    let rows = publish_salon(&deployment, &[]);
    prometheus.wait_for_query_values(&format!("regulars_input_records_total == {}", rows.len()));

    let dashboard: Value =
        serde_json::from_str(&read_project_file("deploy/grafana/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets: Vec<_> = panels
        .filter(|panel| panel["type"] != "row")
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .collect();
    assert!(!targets.is_empty());
    for target in targets {
        let query = target["expr"].as_str().unwrap().replace("$app_id", &deployment.app_id);
        prometheus.wait_for_query_values(&query.replace("$__rate_interval", "5m"));
    }

    // The rules' unit tests use synthetic series, so they cannot detect a renamed metric.
    let rules = read_project_file(RULES_PATH);
    let words = rules.split([' ', '(', ')', '[', '\n']);
    let selectors: BTreeSet<_> = words.filter(|word| word.starts_with("regulars_")).collect();
    assert!(!selectors.is_empty());
    for selector in selectors {
        prometheus.wait_for_query_values(selector);
    }

    let scrape = deployment.path_to("scrape.txt");
    std::fs::write(&scrape, instance.get("/metrics").1).unwrap();
    run_successfully(
        Command::new("promtool").args(["check", "metrics"]).stdin(File::open(scrape).unwrap()),
    );

    drop(instance);
    for alert in ["RegularsInstanceDown", "RegularsPartitionsUnserved"] {
        prometheus.wait_for_query_values(&format!(
            "ALERTS{{alertname='{alert}', app_id='{}'}}",
            deployment.app_id
        ));
    }
}

#[test]
fn alert_rules_have_tests_and_runbook_entries() {
    let collect_names_after = |prefix: &str, path: &str| -> BTreeSet<String> {
        let text = read_project_file(path);
        let names = text.lines().filter_map(|line| line.trim_start().strip_prefix(prefix));
        names.map(String::from).collect()
    };
    let alerts = collect_names_after("- alert: Regulars", RULES_PATH);
    assert!(!alerts.is_empty());
    assert_eq!(
        collect_names_after("- alertname: Regulars", "deploy/prometheus/alerts.test.yaml"),
        alerts
    );
    assert_eq!(collect_names_after("### Regulars", "docs/runbook.md"), alerts);
}
