//! A visit log in a temporary directory, with methods that run commands on it.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct LogFixture(TempDir);

impl LogFixture {
    /// Each row is `(customer_id, date, amount)`.
    pub fn from_rows(
        rows: impl IntoIterator<Item = (impl Display, impl Display, impl Display)>,
    ) -> LogFixture {
        let rows = rows.into_iter().map(|(id, date, amount)| format!("{id},{date},{amount}\n"));
        LogFixture::from_csv(&format!("customer_id,timestamp,amount\n{}", rows.collect::<String>()))
    }

    pub fn from_csv(text: &str) -> LogFixture {
        let log = LogFixture(TempDir::new().unwrap());
        std::fs::write(log.resolve_path("log.csv"), text).unwrap();
        log
    }

    /// Returns the path of `name` in the commands' working directory.
    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `command_line` is a subcommand and its flags. The log's path is appended.
    pub fn run(&self, command_line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regulars"));
        command.current_dir(&self.0).args(command_line.split(' ')).arg("log.csv").output().unwrap()
    }

    #[track_caller]
    pub fn run_for_stdout(&self, command_line: &str) -> String {
        let output = self.run(command_line);
        assert!(
            output.status.success(),
            "{command_line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn run_for_json(&self, command_line: &str) -> Value {
        serde_json::from_str(&self.run_for_stdout(&format!("{command_line} --format json")))
            .unwrap()
    }

    #[track_caller]
    pub fn run_for_html(&self, command_line: &str) -> String {
        self.run_for_stdout(&format!("{command_line} --report report.html"));
        std::fs::read_to_string(self.resolve_path("report.html")).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, command_line: &str, expected_status: i32, expected_error: &str) {
        let output = self.run(command_line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected_status), "{command_line}: {message}");
        assert!(message.contains(expected_error), "{command_line}: {message}");
    }
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    let is_near = value.as_f64().is_some_and(|value| (value - expected).abs() <= tolerance);
    assert!(is_near, "{value} is not within {tolerance} of {expected}");
}

/// Collects the numeric field `name` from each object in `list`, skipping nulls.
pub fn collect_column(list: &Value, name: &str) -> Vec<f64> {
    list.as_array().unwrap().iter().filter_map(|item| item[name].as_f64()).collect()
}
