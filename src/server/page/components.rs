//! HTML components and value formatting shared by the pages.

use maud::{Html, html};
use regulars_core::customer::{CustomerId, Day};
use regulars_core::model::{Status, Tier};

use crate::report::format;
use crate::server::api::ApiError;

pub fn render_customer_link(id: &CustomerId) -> Html {
    let query: String = form_urlencoded::byte_serialize(id.as_str().as_bytes()).collect();
    html! { a.id href={ "customer?id=" (query) } title=(id) { (id) } }
}

pub fn render_status_badge(status: Status) -> Html {
    html! { span class={ "badge " (status.as_str()) } { (status.as_str().replace('_', " ")) } }
}

pub fn render_tier_label(tier: Tier) -> Html {
    html! { span class={ "tier " (tier.as_str()) } { (tier.as_str()) } }
}

pub fn render_key_figure(label: &str, value: &str, detail: &str) -> Html {
    html! { div.card { span { (label) } strong { (value) } small { (detail) } } }
}

/// Renders `share`, from 0 to 1, as a bar and an integer percentage.
pub fn render_meter(share: f64) -> Html {
    let percent = format_percent(share);
    html! { span.meter { i style={ "width:" (percent) } {} } span.share { (percent) } }
}

pub fn format_percent(share: f64) -> String {
    format::format_number(share * 100.0, 0) + "%"
}

pub fn format_count(count: u64) -> String {
    format::format_count(count as usize)
}

/// Shows two decimals only for non-zero amounts below 10.
pub fn format_money(amount: f64) -> String {
    format::format_number(amount, if (0.005..10.0).contains(&amount.abs()) { 2 } else { 0 })
}

pub fn format_date(day: Day) -> String {
    day.date().strftime("%-d %b %Y").to_string()
}

pub fn format_days(day_count: i32) -> String {
    format!(
        "{} {}",
        format::format_number(f64::from(day_count), 0),
        if day_count == 1 { "day" } else { "days" }
    )
}

pub fn render_error(error: &ApiError) -> Html {
    html! {
        div.card.problem role="alert" {
            h1 { @if error.status.is_server_error() { "No answer just now" } @else { "Not found" } }
            p { (error.message) "." }
        }
    }
}
