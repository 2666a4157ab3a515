//! `regulars demo`, which also gives the other tests a running service with alerts.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use regulars::stream::{Connection, Publisher, ServiceSettings};
use serde_json::Value;

use crate::broker::find_free_port;
use crate::client::ApiClient;
use crate::process::{
    ServiceProcess, TestDeployment, regulars_command, run_successfully, wait_until,
};

/// A `demo --stay` process that has finished its replay.
pub struct RunningDemo {
    pub client: ApiClient,
    pub stdout: String,
    pub instance: ServiceProcess,
    /// Gives access to the demo's broker and topics.
    pub app: TestDeployment,
}

impl RunningDemo {
    /// Replays 8 days of the simulated salon with BG/NBD, which is fast to fit.
    pub fn start_with_fast_model(
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> RunningDemo {
        RunningDemo::start_with(|demo| configure(demo.args(["--days", "8", "--model", "bg-nbd"])))
    }

    pub fn start_with(configure: impl FnOnce(&mut Command) -> &mut Command) -> RunningDemo {
        let (directory, port) = (tempfile::tempdir().unwrap(), find_free_port());
        let (app_id, topic) = ("demo".into(), "visits".into());
        let mut app = TestDeployment { brokers: String::new(), app_id, topic, directory };
        let mut command = regulars_command();
        command.args(["demo", "--stay", "--pace", "0", "--port", &port.to_string()]);
        command
            .env("TMPDIR", app.directory.path())
            .stdout(File::create(app.path_to("stdout")).unwrap());
        let mut instance = app.spawn_instance(configure(&mut command));
        let stdout = wait_until("the demo finishes its replay", || {
            assert!(instance.child.try_wait().unwrap().is_none(), "the demo exited early");
            std::fs::read_to_string(app.path_to("stdout"))
                .ok()
                .filter(|stdout| stdout.contains("Ctrl-C"))
        });
        let mut words = stdout.split_whitespace().skip_while(|&word| word != "Kafka");
        app.brokers = words.nth(1).unwrap().into();
        RunningDemo { client: ApiClient::from_port(port), stdout, instance, app }
    }

    pub fn read_topic_values(&self, topic: &str) -> Vec<Value> {
        self.app.read_records(topic).into_iter().filter_map(|(_, value)| value).collect()
    }

    pub fn publish_records(&self, records: impl IntoIterator<Item = impl ToString>) {
        publish_records(&self.app.connection(), &self.app.topic, records);
    }
}

pub fn publish_records(
    connection: &Connection,
    topic: &str,
    records: impl IntoIterator<Item = impl ToString>,
) {
    let mut publisher = Publisher::new(connection, topic, 1, &ServiceSettings::default()).unwrap();
    for record in records {
        publisher.send(b"", record.to_string().as_bytes()).unwrap();
    }
    publisher.flush().unwrap();
}

fn count_subdirectories(directory: &Path) -> usize {
    let entries = std::fs::read_dir(directory).unwrap();
    entries.filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
}

#[test]
fn demo_reports_sent_alerts_and_deletes_state_on_sigint() {
    let mut demo = RunningDemo::start_with_fast_model(|demo| demo);
    let alerts = demo.read_topic_values("alerts");
    let count_of_type = |kind: &str| {
        alerts.iter().filter(|alert| alert["type"] == format!("regulars.customer.{kind}")).count()
    };
    let [at_risk, dormant, reactivated] = ["at_risk", "dormant", "reactivated"].map(count_of_type);
    assert!(at_risk > 0 && dormant > 0);
    let stdout = &demo.stdout;
    for expected in [
        demo.client.base_url.as_str(),
        "History raised 0 alerts",
        &format!("{at_risk} at risk, {dormant} dormant, {reactivated} came back"),
        &format!("of the {dormant} dormant alerts"),
        "    at risk    c-",
        "    promoted   c-",
    ] {
        assert!(stdout.contains(expected), "no {expected:?} in\n{stdout}");
    }

    assert!(count_subdirectories(demo.app.directory.path()) > 0, "no state directory in TMPDIR");
    demo.instance.send_sigint();
    assert!(demo.instance.wait_for_exit().success());
    assert_eq!(demo.instance.log(), "");
    assert_eq!(count_subdirectories(demo.app.directory.path()), 0, "state directory not deleted");
}

#[test]
fn demo_replays_file_larger_than_broker_retention_and_exits() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("sales.csv");
    let sales = run_successfully(regulars_command().args(["simulate", "--customers", "12000"]));
    std::fs::write(&file, &sales).unwrap();
    let flags = ["--days", "3", "--pace", "0", "--port", "0", "--model", "bg-nbd"];
    let stdout = run_successfully(regulars_command().arg("demo").arg(&file).args(flags));

    let parse_number_after = |word: &str| {
        let mut words = stdout.split_whitespace().skip_while(|&candidate| candidate != word);
        words.nth(1).unwrap().replace(',', "").parse::<usize>().unwrap()
    };
    assert!(parse_number_after("Loaded") > 50_000);
    assert_eq!(
        parse_number_after("Loaded") + parse_number_after("Purchases"),
        sales.lines().count() - 1
    );
    assert!(
        parse_number_after("Scored") > 11_900 && stdout.contains("Most value at risk"),
        "{stdout}"
    );
}

#[test]
fn demo_explains_why_file_is_too_small() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("sales.csv");
    std::fs::write(&file, "customer_id,timestamp\na,2026-01-01\nb,2026-01-02\na,2026-01-05\n")
        .unwrap();
    for (days, expected_error) in [("1", "too little history"), ("30", "lower --days")] {
        let result = regulars_command()
            .arg("demo")
            .arg(&file)
            .args(["--port", "0", "--days", days])
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&result.stderr);
        assert!(result.status.code() == Some(1) && error.contains(expected_error), "{error}");
    }
}
