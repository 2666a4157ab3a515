//! The service's final scores equal the output of `regulars score` on the same purchases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use regulars_core::engine::EngineSettings;
use serde_json::Value;

use crate::broker::TestBroker;
use crate::process::{TestDeployment, regulars_command, run_successfully};

pub fn score_file(file: &Path) -> BTreeMap<String, Value> {
    let lines =
        run_successfully(regulars_command().arg("score").arg(file).args(["--format", "jsonl"]));
    let scores = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    scores.map(|score| (score["customer_id"].as_str().unwrap().into(), score)).collect()
}

#[track_caller]
pub fn assert_scores_equal(actual: &BTreeMap<String, Value>, expected: &BTreeMap<String, Value>) {
    assert!(!expected.is_empty(), "there are no expected scores to compare");
    assert_eq!(actual.len(), expected.len());
    expected.iter().for_each(|(customer, score)| assert_eq!(&actual[customer], score));
}

/// Shuffles the rows of `file` and writes two overlapping exports: half of the rows, and all.
fn write_shuffled_exports(file: &Path, deployment: &TestDeployment) -> [PathBuf; 2] {
    let text = std::fs::read_to_string(file).unwrap();
    let (header, rows) = text.split_once('\n').unwrap();
    let mut rows: Vec<_> = rows.lines().collect();
    rows.shuffle(&mut rand_pcg::Pcg64::seed_from_u64(1));
    [("half.csv", &rows[..rows.len() / 2]), ("all.csv", &rows[..])].map(|(name, rows)| {
        std::fs::write(deployment.path_to(name), format!("{header}\n{}\n", rows.join("\n")))
            .unwrap();
        deployment.path_to(name)
    })
}

fn assert_order_independent(file: &Path, customer_count: usize) {
    let (broker, expected) = (TestBroker::start(), score_file(file));
    assert_eq!(expected.len(), customer_count);

    let in_order = TestDeployment::new(&broker);
    in_order.publish_file(file, 4);
    run_successfully(in_order.build_run_command("state").arg("--until-caught-up"));
    assert_scores_equal(&in_order.read_latest_scores(), &expected);
    assert_eq!(in_order.read_records("alerts").len(), 0);
    assert_eq!(in_order.read_records("tiers").len(), customer_count);

    let shuffled = TestDeployment::new(&broker);
    for part in write_shuffled_exports(file, &shuffled) {
        shuffled.publish_file(&part, 3);
        run_successfully(shuffled.build_run_command("state").arg("--until-caught-up"));
    }
    assert_scores_equal(&shuffled.read_latest_scores(), &expected);
}

#[test]
fn cdnow_stream_scores_equal_file_scores_in_any_order() {
    assert_order_independent(&crate::cdnow::get_path(), 2_357);
}

/// Streams a simulated log on each `(instance_count, partition_count)` layout, compares the scores
/// with the file's, and returns the number of customers.
fn assert_layout_independent(simulate_args: &[&str], layouts: &[(u32, u32)]) -> usize {
    let broker = TestBroker::start();
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("salon.csv");
    let log = run_successfully(regulars_command().arg("simulate").args(simulate_args));
    std::fs::write(&file, log).unwrap();
    let expected = score_file(&file);
    for &(instance_count, partition_count) in layouts {
        let deployment = TestDeployment::new(&broker);
        deployment.publish_file(&file, partition_count);
        let start_instance = |index: u32| {
            let mut command = deployment.build_run_command(&format!("state-{index}"));
            deployment.spawn_instance(
                command
                    .arg("--until-caught-up")
                    .env("REGULARS_SERVICE__PARTITIONS", partition_count.to_string()),
            )
        };
        let mut processes: Vec<_> = (0..instance_count).map(start_instance).collect();
        processes.iter_mut().for_each(|process| assert!(process.wait_for_exit().success()));
        assert_scores_equal(&deployment.read_latest_scores(), &expected);
    }
    expected.len()
}

#[test]
fn scores_are_independent_of_instance_and_partition_counts() {
    assert_layout_independent(&["--customers", "1500"], &[(1, 1), (1, 12), (3, 1), (3, 12)]);
}

#[test]
fn sampled_fit_on_many_partitions_equals_file_fit() {
    let customer_count =
        assert_layout_independent(&["--customers", "60000", "--duration", "12w"], &[(3, 12)]);
    assert!(customer_count > EngineSettings::default().refit.sample_size);
}
