//! Measures `publish`, `export` and the HTTP API for one customer count.

use std::fs::File;
use std::time::Instant;

use crate::broker::{TestBroker, find_free_port};
use crate::cpu::run_timed;
use crate::meter::wait_until_idle;
use crate::print_result;
use crate::process::{TestDeployment, regulars_command};

const PATHS: [&str; 6] = [
    "/api/v1/customers/c-7",
    "/api/v1/summary",
    "/api/v1/alerts",
    "/api/v1/at-risk",
    "/live",
    "/metrics",
];
const REQUEST_COUNT: usize = 21;

pub fn measure_interfaces(broker: &TestBroker, customer_count: u32) {
    let deployment = TestDeployment::new(broker);
    let log = deployment.path_to("visits.csv");
    let size = ["--customers", &customer_count.to_string()];
    run_timed(regulars_command().arg("simulate").args(size).stdout(File::create(&log).unwrap()));
    let (seconds, _) = run_timed(deployment.build_command("publish").arg(&log));
    print_result(
        &format!("publish, {customer_count} customers"),
        format!("{seconds:.2} CPU-seconds"),
    );

    run_timed(deployment.build_run_command("state").arg("--until-caught-up"));
    let (seconds, scores) = run_timed(&mut deployment.build_command("export"));
    assert_eq!(scores.lines().count(), customer_count as usize + 1);
    print_result("  export", format!("{seconds:.2} CPU-seconds"));

    let address = format!("127.0.0.1:{}", find_free_port());
    let mut service = deployment
        .spawn_instance(deployment.build_run_command("state").args(["--listen", &address]));
    service.wait_for_log("running");
    wait_until_idle(&service);
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    for path in PATHS {
        let mut latencies = [(); REQUEST_COUNT].map(|()| {
            // The service throttles consecutive scans; wait so that the throttle is not measured.
            std::thread::sleep(std::time::Duration::from_millis(100));
            let started = Instant::now();
            let mut response = agent.get(format!("http://{address}{path}")).call().unwrap();
            response.body_mut().read_to_vec().unwrap();
            started.elapsed()
        });
        latencies.sort();
        print_result(
            &format!("  GET {path}"),
            format!("median {:.1?}", latencies[REQUEST_COUNT / 2]),
        );
    }
}
