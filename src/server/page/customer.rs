//! The customer page: the score, and a chart of visits and the probability of dormancy.

use maud::{Html, html};
use regulars_core::customer::Day;
use regulars_core::engine::Score;
use regulars_core::model::Status;

use super::components::{
    format_count, format_date, format_days, format_money, format_percent, render_key_figure,
    render_status_badge, render_tier_label,
};
use crate::report::format::{self, format_interval, format_number};
use crate::report::{Axis, Chart};
use crate::server::api::{Profile, TimelinePoint};

const MAX_HISTORY_ROWS: usize = 30;

pub fn render(requested_id: &str, profile: &Profile) -> Html {
    html! {
        div.heading.customer {
            h1 { (profile.customer_id) }
            @if let Some(score) = &profile.score {
                (render_status_badge(score.status))
                (render_tier_label(profile.held_tier.unwrap_or(score.tier)))
                span.note { "Segment: " (score.segment) " · as of " (format_date(score.as_of)) }
            }
        }
        @if requested_id != profile.customer_id.as_str() {
            p.warning role="status" { (requested_id) " was merged into this customer." }
        }
        @if let Some(score) = &profile.score {
            (render_key_figures(score, profile.usual_gap_days))
            (build_timeline_chart(profile).to_figure())
        } @else {
            p.warning role="status" { "No score yet: that takes a model, and at least one visit." }
        }
        div.columns {
            (render_history_table(profile))
            @if let Some(score) = &profile.score { (render_details(score, profile)) }
        }
    }
}

fn render_key_figures(score: &Score, usual_gap_days: Option<f64>) -> Html {
    let horizon = format_days(score.horizon_days as i32);
    let usual_gap =
        usual_gap_days.map(|gap| format!("usually {}", format_days(gap.round() as i32)));
    let visit_interval =
        format!("likely {} to {} in {horizon}", score.visits_low, score.visits_high);
    let clv_interval =
        format!("likely {}", format_interval([score.clv_low, score.clv_high], format_money));
    let p_visit = format!("{} to visit in {horizon}", format_percent(score.p_visit));
    let figures = [
        ("P(dormant)", format_percent(score.p_dormant), p_visit),
        ("Away for", format_days(score.as_of - score.last_visit), usual_gap.unwrap_or_default()),
        ("Expected visits", format_number(score.expected_visits, 1), visit_interval),
        ("Lifetime value", format_money(score.clv), clv_interval),
        ("Value at risk", format_money(score.value_at_risk), "more if known to be active".into()),
    ];
    html! {
        div.key-figures {
            @for (label, value, detail) in &figures { (render_key_figure(label, value, detail)) }
        }
    }
}

fn build_timeline_chart(profile: &Profile) -> Chart {
    let to_x = |day: Day| f64::from(day.0);
    let points = &profile.timeline;
    let (first_day, last_day) = (points[0].day, points[points.len() - 1].day);
    let visits = profile.visits.iter().filter(|visit| (first_day..=last_day).contains(&visit.day));
    let mut chart =
        Chart::new("Visits and dormancy", Axis::new_dates(), Axis::new_percent("P(dormant)"))
            .with_full_width()
            .with_caption(
                "Each day as the current model judges it, from the visits up to that day.",
            )
            .with_guide("", [(to_x(first_day), 1.0), (to_x(last_day), 1.0)])
            .with_line(
                "Probability of being dormant",
                points.iter().map(|point| (to_x(point.day), point.p_dormant)),
            );
    // Active runs are added as empty series, so that every customer's chart has the same colours.
    let has_lapsed = |point: &TimelinePoint| point.status != Status::Active;
    for run in points.chunk_by(|a, b| has_lapsed(a) == has_lapsed(b)) {
        let shaded = run.iter().filter(|point| has_lapsed(point));
        let shaded = shaded.map(|point| (to_x(point.day), point.p_dormant, [0.0, point.p_dormant]));
        chart = chart.with_line("At risk or dormant", shaded);
    }
    chart.with_dots("Visit", visits.map(|visit| (to_x(visit.day), 0.0)))
}

fn render_history_table(profile: &Profile) -> Html {
    let visits = profile.visits.iter().map(|entry| (entry, "Visit"));
    let mut entries: Vec<_> =
        visits.chain(profile.refunds.iter().map(|entry| (entry, "Refund"))).collect();
    entries.sort_by_key(|(entry, _)| std::cmp::Reverse(entry.day));
    html! {
        section.card #history {
            h3 { "History" }
            table {
                thead { tr { th.label { "Day" } th.label { "What" } th { "Amount" } } }
                tbody { @for (entry, entry_type) in entries.iter().take(MAX_HISTORY_ROWS) { tr {
                    td.label { (format_date(entry.day)) }
                    td.label { (entry_type) }
                    td { (format_number(entry.amount, 2)) }
                } } }
            }
            @if entries.len() > MAX_HISTORY_ROWS {
                small {
                    "The latest " (MAX_HISTORY_ROWS) " of " (format_count(entries.len() as u64)) "."
                }
            }
        }
    }
}

fn render_details(score: &Score, profile: &Profile) -> Html {
    html! {
        section.card.short {
            h3 { "Details" }
            dl {
                dt { "First visit" } dd { (format_date(score.first_visit)) }
                dt { "Visits" } dd { (format_count(score.visits.into())) }
                dt { "Spent, less refunds" } dd { (format_number(score.spend.units(), 2)) }
                dt { "Expected spend a visit" }
                dd { (format_number(score.expected_spend_per_visit, 2)) }
                dt { "Next visit expected" }
                dd { (score.next_visit.map_or(format::MISSING.into(), format_date)) }
                dt { "Tier by today's value" } dd { (score.soft_tier.as_str()) }
                @if let Some(held_tier) = profile.held_tier {
                    dt { "Tier held" } dd { (held_tier.as_str()) }
                }
                @for id in &profile.merged_ids { dt { "Also known as" } dd { (id) } }
                dt { "Model" } dd { (score.model_version) }
            }
        }
    }
}
