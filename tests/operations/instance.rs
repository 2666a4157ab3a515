//! A running instance and an HTTP client for it.

use std::path::Path;
use std::process::Command;

use regulars::stream::{Publisher, ServiceSettings};

use crate::process::{
    ServiceProcess, TestDeployment, regulars_command, run_successfully, wait_until,
};

pub struct HttpInstance {
    pub process: ServiceProcess,
    pub address: String,
}

impl HttpInstance {
    pub fn start_on_free_port(deployment: &TestDeployment, state_directory: &str) -> HttpInstance {
        HttpInstance::from_command(
            deployment,
            deployment.build_run_command(state_directory).args(["--listen", "127.0.0.1:0"]),
        )
    }

    pub fn from_command(deployment: &TestDeployment, command: &mut Command) -> HttpInstance {
        let mut instance = deployment.spawn_instance(command);
        instance.wait_for_log("listening on http://");
        let address = wait_until("the address is logged", || {
            let log = instance.log();
            Some(log.split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        });
        HttpInstance { process: instance, address }
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&format!("http://{}{path}", self.address), &[]).expect("the server responds")
    }

    pub fn wait_until_ready(&self) {
        wait_until("/readyz returns 200", || (self.get("/readyz").0 == 200).then_some(()));
    }

    /// The value of each series of a metric whose labels include all of `labels`.
    pub fn get_metric_values(&self, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let has_labels = |line: &&str| {
            labels.iter().all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")))
        };
        let text = self.get("/metrics").1;
        let series = text.lines().filter(|line| line.starts_with(&format!("{name}{{")));
        series
            .filter(has_labels)
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }
}

pub fn http_get(url: &str, query: &[(&str, &str)]) -> Option<(u16, String)> {
    let request = ureq::get(url).query_pairs(query.iter().copied());
    let mut response =
        request.config().proxy(None).http_status_as_error(false).build().call().ok()?;
    Some((response.status().as_u16(), response.body_mut().read_to_string().ok()?))
}

/// Publishes a small simulated salon, and returns its rows without the header.
pub fn publish_salon(deployment: &TestDeployment, flags: &[&str]) -> Vec<String> {
    let log =
        run_successfully(regulars_command().args(["simulate", "--customers", "400"]).args(flags));
    std::fs::write(deployment.path_to("visits.csv"), &log).unwrap();
    deployment.publish_file(&deployment.path_to("visits.csv"), 4);
    log.lines().skip(1).map(String::from).collect()
}

/// Creates the input topic if it is missing.
pub fn create_publisher(deployment: &TestDeployment) -> Publisher {
    Publisher::new(&deployment.connection(), &deployment.topic, 4, &ServiceSettings::default())
        .unwrap()
}

pub fn read_project_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}
