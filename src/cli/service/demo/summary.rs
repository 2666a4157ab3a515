//! The summary that the demo prints after the replay.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use regulars_core::customer::Day;
use regulars_core::engine::{AlertKind, OutputEvent, Score};

use super::feed::DemoFeed;
use super::observer::ServiceActivity;
use super::printer::printable_id;
use crate::report::{Document, ReportTable, format};
use crate::simulate::{HiddenState, Simulation, customer_id};

pub const LISTED_CUSTOMER_COUNT: usize = 5;

/// Builds the summary. `activity` covers the replayed `days`.
pub fn build_document(
    feed: &DemoFeed,
    days: &RangeInclusive<Day>,
    activity: &ServiceActivity,
    at_risk: &[Score],
) -> Document {
    let count = |count: u64| format::format_count(count as usize);
    let [at_risk_count, dormant_count, reactivated_count, change_count, warning_count, _] =
        activity.event_counts;
    let mut document = Document::new("Summary", format!("{} to {}", days.start(), days.end()));
    document
        .add_key_figure(
            "Purchases",
            count(activity.record_count),
            format!("{} new scores", count(activity.score_count)),
        )
        .add_key_figure(
            "Alerts",
            count(activity.alert_count),
            format!(
                "{} at risk, {} dormant, {} came back",
                count(at_risk_count),
                count(dormant_count),
                count(reactivated_count)
            ),
        )
        .add_key_figure(
            "Tier changes",
            count(change_count),
            format!("with new customers' first; {} warnings of demotion", count(warning_count)),
        );
    if let Some((correct_count, total_count @ 1..)) = feed
        .simulation
        .as_ref()
        .map(|simulation| count_correct_dormant_alerts(simulation, activity))
    {
        document.add_paragraph(format!(
            "The simulation knows who had really stopped coming: {correct_count} of the {total_count} dormant alerts were right."
        ));
    }

    let header = ["customer", "status", "visits", "days away", "P(dormant)", "value at risk"];
    let mut table = ReportTable::new("Most value at risk", header).label_columns(2);
    for score in at_risk {
        table.add_row([
            printable_id(score),
            score.status.as_str().replace('_', " "),
            count(score.visits.into()),
            (score.as_of - score.last_visit).to_string(),
            format::format_percent(score.p_dormant),
            format::format_number(score.value_at_risk, 0),
        ]);
    }
    document.add_table(table);
    document
}

/// Returns the number of `dormant` alerts for customers who were truly dormant, and the total
/// number of `dormant` alerts.
fn count_correct_dormant_alerts(
    simulation: &Simulation,
    activity: &ServiceActivity,
) -> (usize, usize) {
    let index_by_id: HashMap<_, _> =
        (0..simulation.business().customers).map(|index| (customer_id(index), index)).collect();
    let states = activity.events.iter().filter_map(|event| match event {
        OutputEvent::Alert(alert) if alert.kind == AlertKind::Dormant => Some(
            simulation.state_on(*index_by_id.get(&alert.score.customer_id)?, alert.score.as_of),
        ),
        _ => None,
    });
    (states.clone().filter(|&state| state == HiddenState::Dormant).count(), states.count())
}
