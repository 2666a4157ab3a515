//! The report section on tier accuracy.

use regulars_core::analysis::backtest::{BacktestReport, ConfusionMatrix, GroupTiers, TierShare};

use crate::report::format::{format_count, format_number, format_percent};
use crate::report::{Axis, Chart, Document, ReportTable};

pub(super) fn add_tiers(document: &mut Document, backtest: &BacktestReport) {
    let tiers = &backtest.tiers;
    document.add_heading(format!("Tiers from {}", backtest.model)).add_paragraph(
        "Gold customers bring the first 70% of revenue, silver the next 20% and bronze the rest. \
         With soft margins, a customer within five points of a cut is right for either tier. New \
         customers are forecast from their first visit alone, and graded on what they spent \
         after it.",
    );
    if tiers.all.shares[0].revenue.is_none() {
        document.add_paragraph("The holdout has no revenue, so there are no tiers to grade.");
        return;
    }
    let groups = [("known", &tiers.known), ("new", &tiers.new), ("all", &tiers.all)];
    let has_new_customers = tiers.new.customers > 0;
    let groups = groups.iter().take(if has_new_customers { 3 } else { 1 });
    let header = [
        "customers",
        "count",
        "hard accuracy",
        "soft accuracy",
        "all-bronze accuracy",
        "gold's customers",
        "gold's revenue",
    ];
    let mut accuracy = ReportTable::new("", header).with_note(
        "Accuracy is the share of customers placed in the right tier. Most customers are bronze, so \
         calling everyone bronze scores well and finds nobody; see what the predicted gold brought.",
    );
    for (name, group) in groups.clone() {
        let shares = [group.hard.accuracy, group.soft.accuracy, group.all_bronze_accuracy];
        let leading_cells = [name.to_string(), format_count(group.customers)];
        let gold = [group.shares[0].customers, group.shares[0].revenue].map(format_percent);
        accuracy.add_row(
            leading_cells
                .into_iter()
                .chain(shares.map(|share| format_number(share, 3)))
                .chain(gold),
        );
    }
    document.add_table(accuracy);
    for (name, group) in groups.clone().filter(|(name, _)| *name != "all") {
        let chart = build_share_chart(name, group);
        document.add_chart(if has_new_customers { chart } else { chart.with_full_width() });
    }
    for (name, group) in groups {
        document
            .add_table(build_confusion_table(
                format!("Hard margins, {name} customers"),
                &group.hard,
            ))
            .add_table(build_confusion_table(
                format!("Soft margins, {name} customers"),
                &group.soft,
            ));
    }
}

fn build_confusion_table(title: String, confusion: &ConfusionMatrix) -> ReportTable {
    let header = [
        "predicted",
        "actual gold",
        "actual silver",
        "actual bronze",
        "sensitivity",
        "specificity",
    ];
    let mut table = ReportTable::new(title, header).with_half_width();
    for (counts, rates) in confusion.counts.iter().zip(&confusion.tiers) {
        let predicted = counts.iter().sum::<usize>().max(1) as f64;
        let rates_text = [rates.sensitivity, rates.specificity].map(|rate| format_number(rate, 2));
        let name = [rates.tier.as_str().to_owned()];
        table
            .add_row(name.into_iter().chain(counts.map(format_count)).chain(rates_text))
            .shade_last_row(counts.map(|count| count as f64 / predicted));
    }
    table
}

fn build_share_chart(name: &str, group: &GroupTiers) -> Chart {
    let bars = |select_share: fn(&TierShare) -> Option<f64>| {
        (0..)
            .map(f64::from)
            .zip(&group.shares)
            .filter_map(move |(x, tier)| Some((x, select_share(tier)?)))
    };
    let x = Axis::new_categorical(
        "predicted tier",
        group.shares.iter().map(|share| share.tier.as_str()),
    );
    Chart::new(format!("What each tier brought: {name} customers"), x, Axis::new_percent("share"))
        .with_bars("customers", bars(|share| share.customers))
        .with_bars("actual revenue", bars(|share| share.revenue))
}
