//! Listen and advertised addresses, authentication, and health probes.

use std::net::TcpListener;

use crate::broker::TestBroker;
use crate::instance::{HttpInstance, http_get};
use crate::process::{TestDeployment, wait_until};

#[test]
fn second_instance_falls_back_to_free_port() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let [first, second] = ["a", "b"].map(|state| {
        HttpInstance::from_command(&deployment, &mut deployment.build_run_command(state))
    });
    for instance in [&first, &second] {
        instance.wait_until_ready();
        assert!(instance.address.starts_with("127.0.0.1:"));
    }
    assert_ne!(first.address, second.address);
    assert!(second.process.log().contains("127.0.0.1:9464 is in use"));
}

#[test]
fn invalid_server_flags_fail_at_startup() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let occupying_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address_in_use = occupying_listener.local_addr().unwrap().to_string();
    let [missing, empty] = ["missing", "empty"].map(|name| deployment.path_to(name));
    std::fs::write(&empty, "\n").unwrap();
    for (flag, value, expected_exit_code, expected_error) in [
        ("--listen", address_in_use.as_str(), 1, "cannot listen on"),
        ("--advertise", "localhost", 2, "host:port"),
        ("--advertise", "http://localhost:9464", 2, "host:port"),
        ("--api-token-file", missing.to_str().unwrap(), 2, "cannot read"),
        ("--api-token-file", empty.to_str().unwrap(), 2, "the API token must be"),
    ] {
        let mut instance =
            deployment.spawn_instance(deployment.build_run_command("a").args([flag, value]));
        assert_eq!(instance.wait_for_exit().code(), Some(expected_exit_code), "{flag} {value}");
        assert!(instance.log().contains(expected_error), "{flag} {value}");
    }
}

#[test]
fn token_protects_page_but_not_probes_or_metrics() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let token_file = deployment.path_to("token");
    std::fs::write(&token_file, "from-a-file\n").unwrap();
    let [by_variable, mut by_file] = ["a", "b"].map(|state| deployment.build_run_command(state));
    by_file.arg("--api-token-file").arg(&token_file);
    for (mut command, token) in [(by_file, "from-a-file"), (by_variable, "from-a-variable")] {
        command.env("REGULARS_API_TOKEN", "from-a-variable").args(["--listen", "127.0.0.1:0"]);
        let instance = HttpInstance::from_command(&deployment, &mut command);
        let authenticated =
            http_get(&format!("http://user:{token}@{}/", instance.address), &[]).unwrap();
        assert_eq!(authenticated.0, 200, "{}", authenticated.1);
        let wrong_token = if token == "from-a-file" { "from-a-variable" } else { "from-a-file" };
        let url = format!("http://user:{wrong_token}@{}/", instance.address);
        assert_eq!(http_get(&url, &[]).unwrap().0, 401);
        assert_eq!(["/", "/healthz", "/metrics"].map(|path| instance.get(path).0), [401, 200, 200]);
        let log = instance.process.log();
        assert!(!log.contains(token) && !log.contains("is not a setting"));
    }
}

#[test]
fn advertised_address_is_published_to_owners_topic() {
    let broker = TestBroker::start();
    let deployment = TestDeployment::new(&broker);
    let port = crate::broker::find_free_port();
    let (listen, advertise) = (format!("127.0.0.1:{port}"), format!("localhost:{port}"));
    let flags = ["--listen", &listen, "--advertise", &advertise];
    let instance =
        HttpInstance::from_command(&deployment, deployment.build_run_command("a").args(flags));
    instance.wait_until_ready();
    let owner = wait_until("an owner is published", || {
        let (topic, mut owner) = (format!("{}.owners", deployment.app_id), None);
        regulars::stream::read_topic(&broker.connection(), &topic, |record| {
            owner = record.value.map(Vec::from);
            Ok::<_, regulars::stream::StreamError>(())
        })
        .unwrap();
        owner
    });
    assert_eq!(owner, advertise.as_bytes());
}

#[test]
fn broker_outage_fails_readiness_but_not_liveness() {
    let broker = TestBroker::start();
    if std::env::var_os("KAFKA_BROKERS").is_some() {
        return eprintln!("skipped: this test must be able to stop its broker");
    }
    let deployment = TestDeployment::new(&broker);
    let instance = HttpInstance::start_on_free_port(&deployment, "a");
    instance.wait_until_ready();
    drop(broker);
    wait_until("/readyz returns 503", || (instance.get("/readyz").0 == 503).then_some(()));
    assert_eq!(instance.get("/healthz"), (200, "ok\n".into()));
    assert_eq!(instance.get_metric_values("regulars_ownership_ratio", &[]), [0.0]);

    // The liveness timeout is minutes long, so check directly that heartbeats continue.
    let mut last_age = 0.0;
    wait_until("the heartbeat age resets", || {
        let age = instance.get_metric_values("regulars_heartbeat_age_seconds", &[])[0];
        (age < std::mem::replace(&mut last_age, age)).then_some(())
    });
}
