//! The Kafka cluster for one test: `KAFKA_BROKERS` if it is set, otherwise a new test broker.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use regulars::stream::Connection;

pub struct TestBroker {
    pub address: String,
    process: Option<(Child, tempfile::TempDir)>,
}

impl TestBroker {
    pub fn start() -> TestBroker {
        if let Ok(address) = std::env::var("KAFKA_BROKERS") {
            return TestBroker { address, process: None };
        }
        // The first start compiles the broker, and two builds must not run concurrently.
        static START_LOCK: Mutex<()> = Mutex::new(());
        let _guard = START_LOCK.lock();
        let (port, data_directory) = (find_free_port(), tempfile::tempdir().unwrap());
        let mut child = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/broker/start"))
            .arg(port.to_string())
            .arg(data_directory.path())
            .stdout(Stdio::null())
            .spawn()
            .expect("tests/broker/start should be executable");
        let address = format!("127.0.0.1:{port}");
        while TcpStream::connect(&address).is_err() {
            assert!(child.try_wait().unwrap().is_none(), "the test broker exited during startup");
            std::thread::sleep(Duration::from_millis(20));
        }
        TestBroker { address, process: Some((child, data_directory)) }
    }

    pub fn connection(&self) -> Connection {
        Connection::new(&self.address, [])
    }
}

impl Drop for TestBroker {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.process {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

pub fn find_free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
