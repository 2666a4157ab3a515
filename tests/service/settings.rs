//! Settings are applied as written or rejected, and their secrets are never logged.

use std::collections::BTreeSet;

use crate::broker::{TestBroker, find_free_port};
use crate::failures::{assert_fails, deploy_simulated_salon};
use crate::process::{TestDeployment, run_successfully, wait_until};

#[test]
fn check_and_run_reject_the_same_settings() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let currency = ("REGULARS_INPUT__CURRENCY", "CAD");
    run_successfully(deployment.build_command("check").env("REGULARS_SERVICE__PARTITIONS", "7"));
    let mut first_run = deployment.build_run_command("state");
    run_successfully(first_run.arg("--until-caught-up").envs([currency]));
    run_successfully(deployment.build_command("check").envs([currency]));

    for (variable, value, expected_error) in [
        ("INPUT__TIME_ZONE", "Asia/Tokyo", "was created with time_zone UTC"),
        ("INPUT__CURRENCY", "JPY", "was created with currency CAD"),
        ("SERVICE__PARTITIONS", "7", "was created with 4 partitions"),
        ("KAFKA__SOCKET_TIMEOUT_MS", "60000", "socket.timeout.ms"),
        ("KAFKA__MAX_POLL_INTERVAL_MS", "1000", "max.poll.interval.ms"),
        ("INPUT__TOPICS__VISTS__AMOUNT_UNIT", "minor", "[input.topics.vists] matches none"),
    ] {
        for mut command in
            [deployment.build_command("check"), deployment.build_run_command("state")]
        {
            assert_fails(command.env(format!("REGULARS_{variable}"), value), 2, expected_error);
        }
    }
}

/// With a conflict between aliases, each start would pick the right codec with probability 1/2.
#[test]
fn property_alias_overrides_default_on_every_start() {
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let mut codecs = BTreeSet::new();
    for _ in 0..12 {
        let mut command = deployment.build_command("publish");
        command.arg(deployment.path_to("salon.csv"));
        command.envs([
            ("REGULARS_KAFKA__COMPRESSION_CODEC", "gzip"),
            ("REGULARS_KAFKA__DEBUG", "msg"),
        ]);
        let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
        let batch_lines = log.lines().filter(|line| line.contains("Produce MessageSet"));
        codecs.extend(batch_lines.map(|line| line.rsplit(' ').next().unwrap().to_owned()));
    }
    assert_eq!(codecs, ["gzip)".to_owned()].into());
}

#[test]
fn invalid_oauth_configuration_is_not_logged() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let mut command = deployment.build_run_command("state");
    command.envs([
        ("REGULARS_LOG", "trace"),
        ("REGULARS_KAFKA__SECURITY_PROTOCOL", "sasl_plaintext"),
        ("REGULARS_KAFKA__SASL_MECHANISM", "OAUTHBEARER"),
        ("REGULARS_KAFKA__ENABLE_SASL_OAUTHBEARER_UNSECURE_JWT", "true"),
        ("REGULARS_KAFKA__SASL_OAUTHBEARER_CONFIG", "principal=shop token=open-sesame"),
    ]);
    let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(log.contains("Unrecognized sasl.oauthbearer.config"), "{log}");
    assert!(!log.contains("open-sesame"), "{log}");
}

#[test]
fn api_token_is_not_logged_when_instances_query_each_other() {
    const TOKEN: &str = "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz";
    let broker = TestBroker::start();
    let deployment = deploy_simulated_salon(&broker, 1);
    let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", find_free_port()));
    let instances = addresses.each_ref().map(|address| {
        let mut command = deployment.build_run_command(address);
        command.args(["--listen", address]);
        deployment.spawn_instance(
            command.envs([("REGULARS_LOG", "trace"), ("REGULARS_API_TOKEN", TOKEN)]),
        )
    });
    wait_until("each instance owns partitions and answers for both", || {
        let owners: Vec<_> = deployment.read_latest_values("owners").into_values().collect();
        let is_answering = |address: &String| {
            let request = ureq::get(format!("http://{address}/api/v1/at-risk"));
            let request = request.header("Authorization", format!("Bearer {TOKEN}"));
            request.config().proxy(None).build().call().is_ok()
        };
        addresses
            .iter()
            .all(|address| owners.contains(&address.clone().into_bytes()) && is_answering(address))
            .then_some(())
    });
    for instance in &instances {
        // A dump of a request would split the token across lines.
        assert!(!instance.log().contains(&TOKEN[..8]));
    }
}
