//! Disk failures and unreachable brokers lead to recovery or to an error exit.

use std::path::Path;
use std::process::Command;

use crate::broker::{TestBroker, find_free_port};
use crate::equal_to_file::{assert_scores_equal, score_file};
use crate::process::{TestDeployment, regulars_command, run_successfully};

#[track_caller]
pub fn assert_fails(command: &mut Command, expected_code: i32, expected_error: &str) {
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(expected_code) && log.contains(expected_error),
        "{}: {log}",
        output.status
    );
}

/// Creates a deployment and publishes a simulated salon's purchases to its input topic.
pub fn deploy_simulated_salon(broker: &TestBroker, seed: u32) -> TestDeployment {
    let deployment = TestDeployment::new(broker);
    let log = run_successfully(regulars_command().args([
        "simulate",
        "--customers",
        "400",
        "--seed",
        &seed.to_string(),
    ]));
    std::fs::write(deployment.path_to("salon.csv"), log).unwrap();
    deployment.publish_file(&deployment.path_to("salon.csv"), 2);
    deployment
}

pub fn list_files_recursively(directory: &Path) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { list_files_recursively(&path) } else { vec![path] })
        .collect()
}

#[test]
fn foreign_or_corrupt_state_directory_is_rebuilt() {
    let broker = TestBroker::start();
    let (deployment, other_deployment) =
        (deploy_simulated_salon(&broker, 1), deploy_simulated_salon(&broker, 2));
    let expected = score_file(&deployment.path_to("salon.csv"));
    // Changing the horizon forces the next run to republish every score from its restored state.
    let run_with_other_horizon = || {
        run_successfully(deployment.build_run_command("state").args([
            "--until-caught-up",
            "--horizon",
            "4w",
        ]))
    };
    run_successfully(other_deployment.build_run_command("state").arg("--until-caught-up"));

    run_with_other_horizon();
    run_successfully(
        deployment
            .build_command("run")
            .arg("--state-dir")
            .arg(other_deployment.path_to("state"))
            .arg("--until-caught-up"),
    );
    assert_scores_equal(&deployment.read_latest_scores(), &expected);

    run_with_other_horizon();
    for (index, file) in
        list_files_recursively(&deployment.path_to("state")).into_iter().enumerate()
    {
        let mut bytes = std::fs::read(&file).unwrap();
        bytes.iter_mut().skip(100 * index).step_by(997).for_each(|byte| *byte = !*byte);
        std::fs::write(file, bytes).unwrap();
    }
    std::fs::write(deployment.path_to("state/partition-0/0/snap.0000000000000001.generating"), "")
        .unwrap();
    run_successfully(deployment.build_run_command("state").arg("--until-caught-up"));
    assert_scores_equal(&deployment.read_latest_scores(), &expected);
}

#[test]
fn full_disk_exits_with_error_and_loses_no_data() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let command = deployment.build_run_command("state");
    // With SIGXFSZ ignored, a write beyond 8 blocks of 512 bytes fails as on a full disk.
    let mut size_limited_command = Command::new("sh");
    size_limited_command
        .args(["-c", r#"trap '' XFSZ; ulimit -f 8; exec "$0" "$@" --until-caught-up"#])
        .arg(command.get_program())
        .args(command.get_args())
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_fails(&mut size_limited_command, 1, "cannot use the state directory");
    run_successfully(deployment.build_run_command("state").arg("--until-caught-up"));
    assert_scores_equal(
        &deployment.read_latest_scores(),
        &score_file(&deployment.path_to("salon.csv")),
    );
}

#[test]
fn locked_state_directory_is_rejected() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let mut first = deployment.spawn_instance(&mut deployment.build_run_command("state"));
    first.wait_for_log("running");
    assert_fails(&mut deployment.build_run_command("state"), 1, "another process is using it");
    first.send_sigterm();
    assert!(first.wait_for_exit().success());
}

#[test]
fn unreachable_broker_exits_with_error_and_logs_no_password() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = regulars_command();
    command.args([
        "run",
        "--topic",
        "visits",
        "--app-id",
        "shop",
        "--brokers",
        &format!("127.0.0.1:{}", find_free_port()),
    ]);
    command.arg("--state-dir").arg(directory.path()).envs([
        ("REGULARS_LOG", "trace"),
        ("REGULARS_KAFKA__SECURITY_PROTOCOL", "sasl_ssl"),
        ("REGULARS_KAFKA__SASL_MECHANISM", "SCRAM-SHA-512"),
        ("REGULARS_KAFKA__SASL_USERNAME", "shop"),
        ("REGULARS_KAFKA__SASL_PASSWORD", "open-sesame"),
    ]);
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && log.contains("cannot reach Kafka at 127.0.0.1"),
        "{log}"
    );
    assert!(!log.contains("open-sesame"));
}
