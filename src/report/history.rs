//! The report of `regulars history`.

use regulars_core::analysis::history::{Cohort, ContractualValue, HistoricValue, PeriodTotals};

use super::format::{format_count, format_number, format_percent};
use super::{Axis, Chart, Document, ReportTable};

/// `top_count` is the number of customers listed, in descending order of ARPU.
pub fn build_document(value: &HistoricValue, top_count: usize) -> Document {
    let period = value.period.as_str();
    let customers = format_count(value.arpu.customers.len());
    let subtitle = format!("{customers} customers, {} to {}", value.first_day, value.as_of);
    let mut document = Document::new("Historic customer value", subtitle);
    let per_year = format!("a month; {} a year", format_number(value.arpu.per_year, 2));
    document.add_key_figure("ARPU", format_number(value.arpu.per_month, 2), per_year);
    match &value.contractual {
        Some(contractual) => add_contractual(&mut document, contractual, period),
        None => {
            document.add_warning(format!(
                "Retention and contractual CLV need two complete {period}s, with visits in the \
                 one before the last. Use a longer log or a shorter --period, or give --as-of if \
                 the log is complete up to a later day."
            ));
        }
    }
    add_cohorts(&mut document, value);
    add_arpu(&mut document, value, top_count);
    document
}

fn add_contractual(document: &mut Document, value: &ContractualValue, period: &str) {
    let base = format!("of {} active customers", format_count(value.active_customers));
    document
        .add_key_figure(
            "Retention",
            format_percent(value.retention),
            format!("in {}", value.from_period),
        )
        .add_key_figure("Contractual CLV", format_number(value.clv, 2), "of a new customer")
        .add_key_figure("Residual value", format_number(value.residual_value, 0), base)
        .add_paragraph(format!(
            "Contractual value assumes that each active customer brings {} a {period}, that {} \
             of them stay from one {period} to the next, and that nobody who leaves comes back. \
             It covers a {}-{period} horizon, discounted at {} a year. Without subscriptions, \
             trust the CLV of the score command instead.",
            format_number(value.cash_flow, 2),
            format_percent(value.retention),
            value.horizon_periods,
            format_percent(value.discount_rate),
        ));
}

fn add_cohorts(document: &mut Document, value: &HistoricValue) {
    let period = value.period.as_str();
    let name = |totals: &PeriodTotals| totals.name.clone() + if totals.complete { "" } else { "*" };
    let names = || value.periods.iter().map(name);
    let by_period = |field: fn(&PeriodTotals) -> f64| {
        value.periods.iter().enumerate().map(move |(index, totals)| (index as f64, field(totals)))
    };
    let chart = |title, unit| {
        Chart::new(title, Axis::new_categorical("", names()), Axis::new_numeric(unit))
    };
    document
        .add_heading("Cohorts")
        .add_paragraph(format!(
            "A cohort is the customers whose first visit fell in one {period}; the first cohort \
             also holds customers older than the log. A customer is active in a {period} with a \
             visit."
        ))
        .add_chart(
            chart("Active customers", "customers")
                .with_bars("returning", by_period(|totals| (totals.active - totals.new) as f64))
                .with_bars("new", by_period(|totals| totals.new as f64)),
        )
        .add_chart(
            chart("Revenue", "net of refunds").with_bars("", by_period(|totals| totals.revenue)),
        );

    let table = |title| ReportTable::new(title, ["cohort".into()].into_iter().chain(names()));
    let mut active = table("Active customers by cohort");
    let mut retention = table("Retention ratio by cohort").with_note(format!(
        "Active customers over those of the {period} before. Returns after a gap can push it past 1."
    ));
    for Cohort { name, active: counts, retention: ratios } in &value.cohorts {
        let leading_period_count = value.periods.len() - counts.len();
        let leading_cells =
            || [name.clone()].into_iter().chain(vec![String::new(); leading_period_count]);
        let unshaded = || std::iter::repeat_n(0.0, leading_period_count);
        active
            .add_row(leading_cells().chain(counts.iter().map(|&active| format_count(active))))
            .shade_last_row(
                unshaded().chain(counts.iter().map(|&active| active as f64 / counts[0] as f64)),
            );
        retention
            .add_row(leading_cells().chain(ratios.iter().map(|&ratio| format_number(ratio, 2))))
            .shade_last_row(
                unshaded().chain(ratios.iter().map(|ratio| ratio.unwrap_or(0.0) / 1.5)),
            );
    }
    let build_total_row = |field: fn(&PeriodTotals) -> String| {
        ["all".into()].into_iter().chain(value.periods.iter().map(field))
    };
    active.add_row(build_total_row(|totals| format_count(totals.active))).set_last_row_bold(true);
    retention
        .add_row(build_total_row(|totals| format_number(totals.retention, 2)))
        .set_last_row_bold(true);
    if value.periods.iter().any(|totals| !totals.complete) {
        active = active.with_note(format!(
            "* The log ends on {}, before this {period} does, so it has no retention ratio.",
            value.as_of
        ));
    }
    document.add_table(active).add_table(retention);
}

fn add_arpu(document: &mut Document, value: &HistoricValue, top_count: usize) {
    let arpu = &value.arpu;
    document.add_heading("Average revenue per user").add_paragraph(format!(
        "A customer's ARPU is their net spend over the months since their first visit. The mean \
         is {} and the median {}; all spend over all customer months is {}.",
        format_number(arpu.per_month, 2),
        format_number(arpu.median_per_month, 2),
        format_number(arpu.pooled_per_month, 2),
    ));
    let header = ["customer", "first visit", "visits", "spend", "months", "ARPU"];
    let mut table = ReportTable::new("Highest ARPU", header).label_columns(2);
    for customer in arpu.customers.iter().take(top_count) {
        table.add_row([
            customer.customer_id.to_string(),
            customer.first_visit.to_string(),
            format_count(customer.visits),
            format_number(customer.spend, 2),
            customer.months.to_string(),
            format_number(customer.per_month, 2),
        ]);
    }
    if arpu.customers.len() > top_count {
        table = table.with_note("--top lists more customers, and --format json all of them.");
    }
    document.add_table(table);
}
