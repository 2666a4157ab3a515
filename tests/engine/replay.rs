//! A partition restored from its edits behaves like the original.

use std::sync::Arc;

use regulars::simulate::{Business, customer_id};
use regulars_core::customer::{Action, BusinessZone, Day, Event, Purchase, PurchaseKind};
use regulars_core::engine::{
    CustomerBase, Edit, EditReplayer, Effects, EngineContext, EngineSettings, Message, OutputRecord,
};

#[derive(Default)]
struct RecordedEffects {
    edits: Vec<Vec<u8>>,
    last_visits: Vec<(String, Day)>,
}

impl Effects for RecordedEffects {
    fn record_edit(&mut self, edit: &Edit<'_>) {
        self.edits.push(postcard::to_vec(edit).unwrap());
    }

    fn send_message(&mut self, _: u32, _: &Message) {}

    fn publish_output(&mut self, output: OutputRecord<'_>) {
        if let OutputRecord::Score(score) = output {
            self.last_visits.push((score.customer_id.to_string(), score.last_visit));
        }
    }
}

fn build_visit_message(customer: u32, day: Day) -> Message {
    let purchase = Purchase::new(day, PurchaseKind::Unpriced);
    let action = Action::Purchase { purchase, location_name: None, currency: None };
    let timestamp = BusinessZone::default().to_time_range(day).start;
    Message::Event(Event { customer: customer_id(customer), timestamp, action })
}

#[test]
fn restored_partition_scores_future_visit_when_event_time_reaches_it() {
    let business = Business { customers: 200, ..Business::default() };
    let today = business.start + business.days;
    let base =
        CustomerBase::from_events(business.simulate().unwrap().events(), BusinessZone::default());
    let model_snapshot =
        Arc::new(base.build_model_snapshot(today, &EngineSettings::default(), None).unwrap());

    // Customer 1 is stored as a new slot, and customer 0's second visit as a purchase edit.
    for customer in [0, 1] {
        let mut context =
            EngineContext::new(EngineSettings::default(), BusinessZone::default(), 1, [7; 16]);
        let (mut partition, mut before) =
            (EditReplayer::default().finish(0, &context), RecordedEffects::default());
        for message in [
            Message::ModelSnapshot(model_snapshot.clone()),
            Message::EventTime(today),
            build_visit_message(0, today),
            build_visit_message(customer, today + 1),
        ] {
            partition.handle_message(message, &context, &mut before);
            partition.prepare_commit(&mut context, &mut before);
        }

        let mut replayer = EditReplayer::default();
        replayer.apply_edits(before.edits.iter().map(|edit| postcard::from_bytes(edit).unwrap()));
        let (mut partition, mut after) = (replayer.finish(0, &context), RecordedEffects::default());
        partition.handle_message(Message::EventTime(today + 1), &context, &mut after);
        partition.prepare_commit(&mut context, &mut after);
        assert_eq!(after.last_visits, [(customer_id(customer).to_string(), today + 1)]);
    }
}
