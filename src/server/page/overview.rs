//! The overview page and the list of customers at risk.

use maud::{Html, html};
use regulars_core::engine::{AlertKind, Score};
use regulars_core::model::Status;

use super::components::{
    format_count, format_date, format_days, format_money, format_percent, render_customer_link,
    render_key_figure, render_meter, render_status_badge, render_tier_label,
};
use crate::report::format::{self, format_number};
use crate::server::api::{
    ApplicationSummary, CoordinatorStatus, Overview, OverviewQuery, RecentAlert, SummaryTotals,
};

/// Long enough that a weekend plus a holiday without visits shows no warning.
const STALE_INPUT_THRESHOLD_DAYS: i32 = 3;
const MAX_LISTED_SOURCES: usize = 5;

pub fn render(Overview { summary, at_risk, alerts, .. }: &Overview) -> Html {
    html! {
        @for text in collect_warnings(summary) { p.warning role="status" { (text) } }
        (render_key_figures(summary))
        div.columns {
            section.card #at-risk {
                div.heading {
                    h3 { "Most value at risk" }
                    a href="at-risk" { "See more" }
                    (render_export_button())
                }
                (render_at_risk_table(at_risk, false))
            }
            section.card #alerts {
                div.heading { h3 { "Recent alerts" } }
                (render_alert_table(alerts))
            }
        }
        div.columns {
            (render_tier_card(&summary.totals))
            div.columns {
                (render_model_card(&summary.coordinator))
                (render_throughput_card(summary))
            }
        }
    }
}

pub fn render_at_risk_page(scores: &[Score]) -> Html {
    html! {
        section.card #at-risk {
            div.heading { h1 { "Most value at risk" } (render_export_button()) }
            p.note {
                "Value at risk is what a customer would be worth if they were still active, \
                 less what they are worth now. The export has the first "
                (format::format_count(OverviewQuery::MAX_AT_RISK_LIMIT))
                ", with every field of their scores."
            }
            (render_at_risk_table(scores, true))
        }
    }
}

fn render_export_button() -> Html {
    let limit = OverviewQuery::MAX_AT_RISK_LIMIT;
    html! { a.button href={ "api/v1/at-risk.csv?limit=" (limit) } { "Export CSV" } }
}

/// One banner text for each condition that makes the figures stale or holds alerts.
fn collect_warnings(
    ApplicationSummary { totals, coordinator, .. }: &ApplicationSummary,
) -> Vec<String> {
    let CoordinatorStatus { today, event_time_day, .. } = *coordinator;
    let failure_reason =
        coordinator.last_refit.as_ref().and_then(|refit| refit.failure_reason.as_ref());
    let describe_silent_sources = |kind: &str, names: &[String], held_alerts: &str| {
        let listed_names = names[..names.len().min(MAX_LISTED_SOURCES)].join(", ");
        let suffix = if names.len() > MAX_LISTED_SOURCES { " and others" } else { "" };
        (!names.is_empty())
            .then(|| format!("Silent {kind}: {listed_names}{suffix}. {held_alerts} are held."))
    };
    let warnings = [
        match event_time_day {
            None => Some("No visits have arrived yet.".into()),
            Some(day) => (today - day > STALE_INPUT_THRESHOLD_DAYS).then(|| {
                format!(
                    "The latest visits are of {}, so every figure is as of that day.",
                    format_date(day)
                )
            }),
        },
        coordinator
            .is_backfilling
            .then(|| "History is loading. Alerts and tier changes wait for it.".into()),
        failure_reason.map(|reason| match coordinator.model {
            Some(_) => {
                format!("The last refit was not used, as {reason}. The model before it stays.")
            }
            None => format!("There are no scores yet: {reason}."),
        }),
        coordinator.paused.then(|| "Alerts are paused, until `regulars alerts resume`.".into()),
        coordinator.breaker_tripped.then(|| {
            format!(
                "Far more fell due than usual, so {} alerts and {} demotions wait for \
                 `regulars alerts release` or `drop`.",
                format_count(totals.held_alerts),
                format_count(totals.held_demotions)
            )
        }),
        describe_silent_sources("inputs", &coordinator.silent_inputs, "All alerts"),
        describe_silent_sources(
            "locations",
            &coordinator.silent_locations,
            "Their customers' alerts",
        ),
    ];
    warnings.into_iter().flatten().collect()
}

fn render_key_figures(ApplicationSummary { totals, coordinator, .. }: &ApplicationSummary) -> Html {
    let render_customer_count = |label, customers: u64| {
        let share = format_percent(customers as f64 / totals.customers.max(1) as f64);
        render_key_figure(
            label,
            &format_count(customers),
            &format!("{share} of {}", format_count(totals.customers)),
        )
    };
    let horizon = coordinator.model.as_ref().map(|model| format_days(model.horizon_days));
    let horizon = horizon.map_or("no model yet".into(), |days| format!("over the next {days}"));
    let clv = format_money(totals.sum_over_tiers(|tier| tier.clv));
    let value_at_risk = format_money(totals.value_at_risk);
    html! {
        div.key-figures {
            (render_customer_count("Active customers", totals.sum_over_tiers(|tier| tier.active)))
            (render_customer_count("At risk", totals.sum_over_tiers(|tier| tier.at_risk)))
            (render_customer_count("Dormant", totals.sum_over_tiers(|tier| tier.dormant)))
            (render_key_figure("Lifetime value", &clv, &horizon))
            (render_key_figure("Value at risk", &value_at_risk, "if all who lapsed came back"))
        }
    }
}

fn render_at_risk_table(scores: &[Score], show_all_columns: bool) -> Html {
    html! {
        @if scores.is_empty() { p.empty { "Nobody is at risk or dormant." } } @else {
            div.scrolls { table {
                thead { tr {
                    th.label { "Customer" } th.label { "Status" } th { "Visits" }
                    @if show_all_columns { th { "Spent" } th { "Last visit" } }
                    th { "Away" } th { "P(dormant)" }
                    @if show_all_columns { th { "Value now" } }
                    th { "At risk" }
                } }
                tbody { @for score in scores { tr {
                    td.label { (render_customer_link(&score.customer_id)) }
                    td.label { (render_status_badge(score.status)) }
                    td { (format_count(score.visits.into())) }
                    @if show_all_columns {
                        td { (format_money(score.spend.units())) }
                        td { (format_date(score.last_visit)) }
                    }
                    td { (format_days(score.as_of - score.last_visit)) }
                    td { (render_meter(score.p_dormant)) }
                    @if show_all_columns { td { (format_money(score.clv)) } }
                    td.strong { (format_money(score.value_at_risk)) }
                } } }
            } }
        }
    }
}

fn render_alert_table(alerts: &[RecentAlert]) -> Html {
    html! {
        @if alerts.is_empty() { p.empty { "No alerts yet. Loading history raises none." } } @else {
            div.scrolls { table {
                thead { tr {
                    th.label { "Day" } th.label { "Customer" } th.label { "Alert" }
                    th.label title="Held at the last visit" { "Tier then" }
                    th { "Away" } th { "Usual gap" }
                } }
                tbody { @for alert in alerts { (render_alert_row(alert)) } }
            } }
        }
    }
}

fn render_alert_row(alert: &RecentAlert) -> Html {
    let (data, is_reactivation) = (&alert.data, alert.has_kind(AlertKind::Reactivated));
    html! {
        tr {
            td.label { (data.score.as_of.date().strftime("%-d %b")) }
            td.label { (render_customer_link(&data.score.customer_id)) }
            td.label {
                @if is_reactivation { span.badge.active { "came back" } }
                @else if alert.has_kind(AlertKind::Dormant) {
                    (render_status_badge(Status::Dormant))
                } @else { (render_status_badge(Status::AtRisk)) }
            }
            td.label { (render_tier_label(data.held_tier)) }
            td {
                @if is_reactivation { (format::MISSING) }
                @else { (format_days(data.days_since_visit)) }
            }
            td { (format_days(data.usual_gap_days.round() as i32)) }
        }
    }
}

fn render_tier_card(totals: &SummaryTotals) -> Html {
    let (customers, clv) = (
        totals.sum_over_tiers(|tier| tier.customer_count()),
        totals.sum_over_tiers(|tier| tier.clv),
    );
    let shares = [
        (
            "Customers",
            totals.tiers.each_ref().map(|tier| tier.customer_count() as f64 / customers as f64),
        ),
        ("Value", totals.tiers.each_ref().map(|tier| tier.clv / clv)),
    ];
    html! {
        section.card #tiers {
            h3 { "Tiers and their share of value" }
            @for (label, shares) in shares {
                div.stack { span { (label) } div {
                    @for (tier_totals, share) in totals.tiers.iter().zip(shares) {
                        @if share > 0.0 {
                            i class=(tier_totals.tier.as_str()) style={ "flex:" (share * 100.0) } {
                                (format_percent(share))
                            }
                        }
                    }
                } }
            }
            table {
                thead { tr {
                    th.label { "Tier" } th { "Customers" } th { "Lapsed" } th { "Value" }
                    th { "Each" }
                } }
                tbody { @for totals in &totals.tiers { tr {
                    td.label { (render_tier_label(totals.tier)) }
                    td { (format_count(totals.customer_count())) }
                    td { (format_count(totals.at_risk + totals.dormant)) }
                    td { (format_money(totals.clv)) }
                    td { (format_money(totals.clv / totals.customer_count() as f64)) }
                } } }
            }
        }
    }
}

fn render_model_card(coordinator: &CoordinatorStatus) -> Html {
    let validation = coordinator.last_refit.as_ref().and_then(|refit| refit.validation);
    html! {
        section.card #model {
            h3 { "Model" }
            @if let Some(model) = &coordinator.model {
                dl {
                    dt { "Kind" } dd { a href="api/v1/model" { (model.kind) } }
                    dt { "Version" } dd { (model.model_version) }
                    dt { "Fitted up to" } dd { (format_date(model.as_of)) }
                    @if let Some(validation) = validation {
                        dt { "Error in visits" }
                        dd { (format_number(validation.model_rmse, 3)) }
                        dt { "Naive forecast" }
                        dd { (format_number(validation.baseline_rmse, 3)) }
                    }
                }
                @if let Some(validation) = validation {
                    small {
                        "RMSE on the last " (format_days(validation.days))
                        ", which the graded fit had not seen."
                    }
                }
            } @else { p.empty { "None yet." } }
        }
    }
}

fn render_throughput_card(
    ApplicationSummary { totals, coordinator, instances, .. }: &ApplicationSummary,
) -> Html {
    let events = &totals.events_per_5s;
    let peak = events.iter().copied().max().unwrap_or(0).max(1) as f64;
    let format_day = |day: Option<_>| day.map_or(format::MISSING.into(), format_date);
    html! {
        section.card #throughput {
            h3 { "Stream" }
            div.spark role="img" aria-label="Events over the last five minutes" {
                @for &count in events {
                    // A square-root scale keeps normal traffic visible beside a backfill's peak.
                    i style={ "height:" (format_percent((count as f64 / peak).sqrt())) } {}
                }
            }
            dl {
                dt { "Events in 5 min" } dd { (format_count(events.iter().sum())) }
                dt { "Waiting" } dd { (format_count(totals.lag)) }
                dt { "Visits up to" } dd { (format_day(coordinator.event_time_day)) }
                dt { "Alerts up to" } dd { (format_day(coordinator.evaluated_day)) }
                dt { "Instances" } dd { (instances) }
            }
        }
    }
}
