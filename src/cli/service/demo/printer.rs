//! Prints the demo's progress to standard output, a few lines per replayed day.

use std::io::{self, Write};
use std::time::Duration;

use console::{StyledObject, style};
use indicatif::ProgressBar;
use regulars_core::customer::Day;
use regulars_core::engine::{
    Alert, AlertKind, OutputEvent, Score, TierEvent, TierEventKind, TierReason,
};
use regulars_core::model::Tier;

use super::feed::FeedRecord;
use super::observer::ServiceActivity;
use super::runtime::{APP_ID, DemoRuntime, TOPIC};
use crate::report::{Document, format};
use crate::stream::NodeStatus;

const MAX_ALERTS_PER_DAY: usize = 2;
const MAX_TIER_EVENTS_PER_DAY: usize = 1;

pub struct ProgressPrinter {
    /// Visible until the history is loaded.
    spinner: ProgressBar,
}

impl ProgressPrinter {
    pub fn print_header(business: &str) -> io::Result<ProgressPrinter> {
        let name = style("regulars").bold();
        print_line(format!("{name} on {business}: the real service, with a fast clock.\n"))?;
        let spinner = ProgressBar::new_spinner().with_message("Starting a broker and the service");
        spinner.enable_steady_tick(Duration::from_millis(80));
        Ok(ProgressPrinter { spinner })
    }

    pub fn print_loading(&self, history: &[FeedRecord], runtime: &DemoRuntime) -> io::Result<()> {
        let purchases = format_count_with_noun(history.len(), "purchase");
        self.spinner.set_message(format!("Reading {purchases} and fitting a model"));
        let (page, brokers) =
            (style(format!("http://{}", runtime.page_address())).cyan().bold(), runtime.brokers());
        self.spinner.suspend(|| {
            print_line(format!("  Page   {page}"))?;
            print_line(format!(
                "  Kafka  {brokers} (in this process; app {APP_ID}, topic {TOPIC})\n"
            ))
        })
    }

    pub fn print_loaded(
        &self,
        history: &[FeedRecord],
        activity: &ServiceActivity,
        status: &NodeStatus,
    ) -> io::Result<()> {
        self.spinner.finish_and_clear();
        let [bronze, silver, gold] = status
            .aggregates
            .scored_counts
            .map(|statuses| format::format_count(statuses.iter().sum::<u64>() as usize));
        print_line(format!(
            "Loaded {} purchases from {} to {}, and fitted a model to them.\n\
             Scored {} customers: {gold} gold, {silver} silver, {bronze} bronze.\n\
             History raised {} alerts. Now a day at a time, with its most valuable customers:\n",
            format::format_count(history.len()),
            history[0].day,
            history[history.len() - 1].day,
            format::format_count(status.aggregates.customer_count as usize),
            activity.alert_count,
        ))
    }

    pub fn print_day(
        &self,
        day: Day,
        purchase_count: usize,
        activity: &ServiceActivity,
        status: &NodeStatus,
    ) -> io::Result<()> {
        let mut events: Vec<_> = activity.events.iter().collect();
        let total_value = |score: &Score| score.clv + score.value_at_risk;
        events.sort_by(|a, b| total_value(b.score()).total_cmp(&total_value(a.score())));
        let (mut alert_lines, mut tier_lines) = (Vec::new(), Vec::new());
        for event in events {
            match event {
                OutputEvent::Alert(alert) => alert_lines.push(format_alert_line(alert)),
                OutputEvent::Tier(event) => tier_lines.extend(format_tier_line(event)),
            }
        }
        let mut facts = vec![
            format_count_with_noun(purchase_count, "purchase"),
            format_count_with_noun(activity.alert_count as usize, "alert"),
        ];
        facts.extend(
            status
                .model_snapshot
                .iter()
                .filter(|_| activity.promoted_model_count > 0)
                .map(|snapshot| format!("refitted, as model {}", snapshot.model_version)),
        );
        if activity.was_released {
            facts.push("the circuit breaker tripped, and the demo released it".into());
        }
        if status.health.as_ref().is_some_and(|health| !health.delayed_inputs.is_empty()) {
            facts.push("alerts are held, as trade is far below the usual".into());
        }

        let date = style(day.date().strftime("%a %e %b").to_string()).bold();
        print_line(format!("{date}  {}", style(facts.join(", ")).dim()))?;
        let lines = alert_lines
            .iter()
            .take(MAX_ALERTS_PER_DAY)
            .chain(tier_lines.iter().take(MAX_TIER_EVENTS_PER_DAY));
        lines.into_iter().try_for_each(print_line)
    }

    pub fn print_summary(
        &self,
        summary: &Document,
        keeps_running: bool,
        runtime: &DemoRuntime,
    ) -> io::Result<()> {
        print_line(format!("\n{}", summary.to_text()))?;
        print_line(match keeps_running {
            true => format!("The page stays up at http://{} until Ctrl-C.", runtime.page_address()),
            false => {
                "To keep the page up, add --stay. To replay your own sales, name their file.".into()
            }
        })
    }
}

/// Replaces control characters, so that an id from a file cannot inject terminal escape sequences.
pub fn printable_id(score: &Score) -> String {
    score.customer_id.as_str().replace(char::is_control, "\u{fffd}")
}

fn format_alert_line(alert: &Alert) -> String {
    let score = &alert.score;
    let absence = format!(
        "away {} days, usually {:.0}; value at risk {}",
        alert.days_since_visit,
        alert.usual_gap_days,
        format::format_number(score.value_at_risk, 0)
    );
    let (label, detail) = match alert.kind {
        AlertKind::AtRisk => (style("at risk").yellow(), absence),
        AlertKind::Dormant => (style("dormant").red(), absence),
        AlertKind::Reactivated => (
            style("came back").green(),
            format!("worth {} again", format::format_number(score.clv, 0)),
        ),
    };
    format_event_line(label, score, alert.held_tier, &detail)
}

/// Returns `None` for a new customer's first tier.
fn format_tier_line(event: &TierEvent) -> Option<String> {
    let (from, to) = (event.from?, event.to.as_str());
    let (label, detail) = match event.kind {
        TierEventKind::Changed(TierReason::Demotion) => {
            (style("demoted").magenta(), format!("to {to}"))
        }
        TierEventKind::Changed(_) => (style("promoted").cyan(), format!("to {to}")),
        TierEventKind::Warning { effective } => {
            (style("slipping").magenta(), format!("to {to} on {effective}, unless they recover"))
        }
        TierEventKind::Retained => (style("recovered").cyan(), "and keeps the tier".into()),
    };
    Some(format_event_line(label, &event.score, from, &detail))
}

fn format_event_line(label: StyledObject<&str>, score: &Score, tier: Tier, detail: &str) -> String {
    format!("    {label:<10} {:<8} {:<7} {detail}", printable_id(score), tier.as_str())
}

fn format_count_with_noun(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format::format_count(count), if count == 1 { "" } else { "s" })
}

fn print_line(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}
