//! Alerts and tier events as CloudEvents 1.0 in structured mode.

use std::fmt;

use jiff::Timestamp;
use regulars_core::customer::{Day, Millis};
use regulars_core::engine::{OutputEvent, TierEventKind, TierReason};
use regulars_core::model::Tier;
use serde::Serialize;

use super::score::write_score_json;

/// The members of a CloudEvent other than `data`.
#[derive(Serialize)]
struct ContextAttributes<'a> {
    specversion: &'a str,
    id: fmt::Arguments<'a>,
    source: &'a str,
    #[serde(rename = "type")]
    event_type: &'a str,
    subject: &'a str,
    time: Timestamp,
    datacontenttype: &'a str,
}

/// The fields of `data` that follow those of the score.
#[derive(Serialize)]
#[serde(untagged)]
enum EventDetails {
    Alert { days_since_visit: i32, usual_gap_days: f64, held_tier: Tier },
    TierChanged { from: Option<Tier>, to: Tier, reason: TierReason },
    DemotionWarning { from: Option<Tier>, to: Tier, effective: Day },
    TierRetained { from: Option<Tier>, to: Tier },
}

impl From<&OutputEvent> for EventDetails {
    fn from(event: &OutputEvent) -> EventDetails {
        match event {
            OutputEvent::Alert(alert) => EventDetails::Alert {
                days_since_visit: alert.days_since_visit,
                usual_gap_days: alert.usual_gap_days,
                held_tier: alert.held_tier,
            },
            OutputEvent::Tier(event) => {
                let (from, to) = (event.from, event.to);
                match event.kind {
                    TierEventKind::Changed(reason) => {
                        EventDetails::TierChanged { from, to, reason }
                    }
                    TierEventKind::Warning { effective } => {
                        EventDetails::DemotionWarning { from, to, effective }
                    }
                    TierEventKind::Retained => EventDetails::TierRetained { from, to },
                }
            }
        }
    }
}

/// Appends `event` as a CloudEvent whose `source` is `source` and whose `time` is `now`.
pub fn write_event_json(event: &OutputEvent, source: &str, now: Millis, output: &mut Vec<u8>) {
    let id = event.id();
    let attributes = ContextAttributes {
        specversion: "1.0",
        id: format_args!("{id:032x}"),
        source,
        event_type: OutputEvent::TYPES[event.type_index()],
        subject: event.score().customer_id.as_str(),
        time: Timestamp::from_millisecond(now).unwrap_or_default(),
        datacontenttype: "application/json",
    };
    // The three objects are joined as text. Passing the score through `serde(flatten)` would more
    // than double the time per event.
    serde_json::to_writer(&mut *output, &attributes).expect("attributes serialize to JSON");
    remove_closing_brace(output);
    output.extend_from_slice(br#","data":"#);
    write_score_json(event.score(), output);
    remove_closing_brace(output);
    let opening_brace_index = output.len();
    serde_json::to_writer(&mut *output, &EventDetails::from(event))
        .expect("event details serialize to JSON");
    output[opening_brace_index] = b',';
    output.push(b'}');
}

fn remove_closing_brace(output: &mut Vec<u8>) {
    let last_byte = output.pop();
    debug_assert_eq!(last_byte, Some(b'}'));
}
