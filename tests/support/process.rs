//! Runs the `regulars` binary as a separate application on a broker. The including crate must
//! declare `broker.rs` as the sibling module `broker`.
#![allow(dead_code, reason = "each test binary uses a different subset")]

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use regulars::stream::{Connection, StreamError, read_topic};
use serde_json::Value;

use super::broker::TestBroker;

pub fn regulars_command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_regulars"))
}

/// Runs `command`, asserts that it succeeds, and returns its standard output.
pub fn run_successfully(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn wait_until<T>(description: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub struct TestDeployment {
    pub brokers: String,
    pub app_id: String,
    pub topic: String,
    pub directory: tempfile::TempDir,
}

impl TestDeployment {
    /// Uses a random application id and input topic, so that tests can share a cluster.
    pub fn new(broker: &TestBroker) -> TestDeployment {
        let app_id = format!("test-{:08x}", rand::random::<u32>());
        let (topic, directory) = (format!("{app_id}-visits"), tempfile::tempdir().unwrap());
        TestDeployment { brokers: broker.address.clone(), app_id, topic, directory }
    }

    pub fn connection(&self) -> Connection {
        Connection::new(&self.brokers, [])
    }

    pub fn path_to(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Builds `regulars SUBCOMMAND` with this deployment's brokers, topic and application id.
    pub fn build_command(&self, subcommand: &str) -> Command {
        let mut command = regulars_command();
        command.arg(subcommand).envs([
            ("REGULARS_BROKERS", self.brokers.as_str()),
            ("REGULARS_TOPICS", &self.topic),
            ("REGULARS_APP_ID", &self.app_id),
            ("REGULARS_SERVICE__SESSION_TIMEOUT_MS", "6000"),
        ]);
        command
    }

    pub fn publish_file(&self, file: &Path, partition_count: u32) {
        run_successfully(
            self.build_command("publish")
                .arg(file)
                .args(["--partitions", &partition_count.to_string()]),
        );
    }

    /// Builds `regulars run` with a state directory of the given name.
    pub fn build_run_command(&self, state_directory_name: &str) -> Command {
        let mut command = self.build_command("run");
        command.arg("--state-dir").arg(self.path_to(state_directory_name));
        command
    }

    /// Spawns `command` with standard error in a log file, which is printed if the test fails.
    pub fn spawn_instance(&self, command: &mut Command) -> ServiceProcess {
        let log_path = self.path_to(&format!("{:08x}.log", rand::random::<u32>()));
        ServiceProcess {
            child: command.stderr(File::create(&log_path).unwrap()).spawn().unwrap(),
            log_path,
        }
    }

    /// Reads the committed keys and values of the topic `APP_ID.{suffix}`.
    pub fn read_records(&self, suffix: &str) -> Vec<(String, Option<Value>)> {
        let mut records = Vec::new();
        read_topic(&self.connection(), &format!("{}.{suffix}", self.app_id), |record| {
            let key = String::from_utf8_lossy(record.key.unwrap_or_default()).into_owned();
            records.push((key, record.value.map(|value| serde_json::from_slice(value).unwrap())));
            Ok::<_, StreamError>(())
        })
        .unwrap();
        records
    }

    /// The latest committed value of each key in `APP_ID.{suffix}`. Empty if the topic cannot be
    /// read, as before the first instance has created it.
    pub fn read_latest_values(&self, suffix: &str) -> BTreeMap<Vec<u8>, Vec<u8>> {
        let topic = format!("{}.{suffix}", self.app_id);
        let mut values = BTreeMap::new();
        let result = read_topic(&self.connection(), &topic, |record| {
            values.insert(record.key.unwrap().to_vec(), record.value.unwrap().to_vec());
            Ok::<_, StreamError>(())
        });
        result.map_or_default(|()| values)
    }

    /// Reads the latest score of each customer, omitting those with a tombstone.
    pub fn read_latest_scores(&self) -> BTreeMap<String, Value> {
        let latest: BTreeMap<_, _> = self.read_records("scores").into_iter().collect();
        latest.into_iter().filter_map(|(customer, score)| Some((customer, score?))).collect()
    }
}

/// A child process that is killed when this value is dropped.
pub struct ServiceProcess {
    pub child: Child,
    log_path: PathBuf,
}

impl ServiceProcess {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log_path).unwrap_or_default()
    }

    pub fn wait_for_log(&mut self, text: &str) {
        wait_until(&format!("the log contains {text:?}"), || {
            let has_exited = self.child.try_wait().unwrap().is_some();
            let is_logged = self.log().contains(text);
            assert!(is_logged || !has_exited, "the process exited before it logged {text:?}");
            is_logged.then_some(())
        });
    }

    pub fn send_signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    pub fn send_sigterm(&self) {
        self.send_signal(Signal::SIGTERM);
    }

    pub fn send_sigint(&self) {
        self.send_signal(Signal::SIGINT);
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the process exits", || self.child.try_wait().unwrap())
    }
}

impl Drop for ServiceProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- log of process {}\n{}", self.child.id(), self.log());
        }
    }
}
