//! The example consumer.

#[path = "../../examples/act_on_alerts.rs"]
#[allow(dead_code, reason = "its main function")]
mod example;

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use self::example::HandledAlerts;
use crate::broker::TestBroker;
use crate::demo::publish_records;
use crate::process::{TestDeployment, wait_until};

#[test]
fn example_handles_each_committed_alert_once_across_restarts() {
    let broker = TestBroker::start();
    let app = TestDeployment::new(&broker);
    let alert = |id: &str| json!({"id": id, "type": "regulars.customer.at_risk", "subject": "c"});
    publish_records(&app.connection(), &app.topic, ["a", "b", "a"].map(alert));

    let timeout = Duration::from_secs(60);
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", &app.brokers)
        .set("transactional.id", &app.app_id)
        .create()
        .unwrap();
    producer.init_transactions(timeout).unwrap();
    producer.begin_transaction().unwrap();
    let aborted = alert("aborted").to_string();
    producer.send(BaseRecord::<(), _>::to(&app.topic).payload(&aborted)).unwrap();
    producer.flush(timeout).unwrap();
    producer.abort_transaction(timeout).unwrap();
    publish_records(&app.connection(), &app.topic, ["b", "c"].map(alert));

    let (consumer, mut handled_ids) =
        (example::create_consumer(&app.brokers, &app.topic).unwrap(), Vec::new());
    wait_until("the last alert is read", || {
        let message = consumer.poll(Duration::from_millis(100))?.unwrap();
        let mut restarted = HandledAlerts::open(&app.path_to("handled")).unwrap();
        let action = |alert: &example::ReceivedAlert| {
            handled_ids.push(alert.id.clone());
            Ok(())
        };
        restarted.handle_once(&message, action).unwrap();
        handled_ids.contains(&"c".into()).then_some(())
    });
    assert_eq!(handled_ids, ["a", "b", "c"]);
}
