//! The report of `regulars campaign`.

use regulars_core::analysis::campaign::{
    CampaignReport, CampaignVerdict, GroupComparison, GroupDifference,
};

use super::format::{
    MISSING, format_count, format_interval, format_number, format_percent, format_signed,
};
use super::{Axis, Chart, Document, ReportTable};

pub fn build_document(campaign: &CampaignReport) -> Document {
    let overall = &campaign.overall;
    let subtitle = format!(
        "The {} days after each customer's first alert, on visits up to {}",
        campaign.window_days, campaign.as_of
    );
    let mut document = Document::new("Effect of acting on alerts", subtitle);
    add_verdict(&mut document, overall);
    add_caveats(&mut document, campaign);

    let header = |unit| ["first alert", "treated", "holdout", unit, "95% interval"];
    let mut sizes = ReportTable::new("Customers compared", ["first alert", "treated", "holdout"]);
    let mut returns = ReportTable::new("Came back", header("difference, points"));
    let mut spend = ReportTable::new("Spend per alerted customer", header("difference"));
    let kinds = [("any", overall), ("at risk", &campaign.at_risk), ("dormant", &campaign.dormant)];
    for (kind, comparison) in kinds {
        let GroupComparison { treated, holdout, .. } = comparison;
        sizes.add_row([
            kind.into(),
            format_count(treated.customers),
            format_count(holdout.customers),
        ]);
        let rates =
            [kind.into(), format_percent(treated.return_rate), format_percent(holdout.return_rate)];
        returns.add_row(
            rates
                .into_iter()
                .chain(format_difference_cells(comparison.return_rate_difference, format_points)),
        );
        let means = [
            kind.into(),
            format_number(treated.mean_spend, 2),
            format_number(holdout.mean_spend, 2),
        ];
        spend.add_row(
            means
                .into_iter()
                .chain(format_difference_cells(comparison.spend_difference, format_amount)),
        );
    }
    document.add_table(returns).add_table(spend).add_table(sizes);

    if overall.verdict != CampaignVerdict::TooLittleData {
        let curve = |shares: &[f64]| (0..).map(f64::from).zip(shares.to_vec());
        let (x, y) = (Axis::new_numeric("days after the alert"), Axis::new_percent("customers"));
        document.add_chart(
            Chart::new("Share who had come back", x, y)
                .with_line("treated", curve(&campaign.treated_returned_by_day))
                .with_line("holdout", curve(&campaign.holdout_returned_by_day))
                .with_full_width(),
        );
    }
    document
}

fn add_verdict(document: &mut Document, overall: &GroupComparison) {
    let GroupComparison { treated, holdout, .. } = overall;
    let (Some(returns), Some(spend)) = (overall.return_rate_difference, overall.spend_difference)
    else {
        document.add_warning(format!(
            "There is too little data to tell. It takes {} customers with full follow-up in each \
             group and {} returns; there are {} treated, {} in the holdout and {} returns. Wait \
             for more alerts, shorten --window, or raise holdout_share.",
            GroupComparison::MIN_CUSTOMERS_PER_GROUP,
            GroupComparison::MIN_RETURN_COUNT,
            format_count(treated.customers),
            format_count(holdout.customers),
            format_count(treated.returned + holdout.returned),
        ));
        return;
    };
    let treated_count = treated.customers as f64;
    let mut figure = |label, difference: GroupDifference, format_value: &dyn Fn(f64) -> String| {
        let detail = format!("95% interval {}", format_interval(difference.interval, format_value));
        document.add_key_figure(label, format_value(difference.estimate), detail);
    };
    figure("Return rate, points", returns, &format_points);
    figure("Customers won back", returns, &|share| format_signed(share * treated_count, 0));
    figure("Spend per customer", spend, &format_amount);
    figure("Revenue earned", spend, &|per_customer| format_signed(per_customer * treated_count, 0));
    let return_summary = match overall.verdict {
        CampaignVerdict::MoreReturned => "Acting on alerts brought more customers back.".into(),
        CampaignVerdict::FewerReturned => {
            "Fewer customers came back where alerts were acted on.".into()
        }
        CampaignVerdict::NoClearEffect | CampaignVerdict::TooLittleData => format!(
            "There is no clear effect on who came back. Groups of this size are too small to show \
             one of less than about {} points.",
            format_number(overall.detectable_difference.map(|share| share * 100.0), 1)
        ),
    };
    let spend_summary = match spend.interval {
        [low, _] if low > 0.0 => "Treated customers spent more.",
        [_, high] if high < 0.0 => "Treated customers spent less.",
        _ => "The difference in spend may be chance.",
    };
    document.add_paragraph(format!("{return_summary} {spend_summary}"));
}

fn add_caveats(document: &mut Document, campaign: &CampaignReport) {
    if campaign.without_follow_up > 0 {
        document.add_paragraph(format!(
            "Left out, because the log does not cover the whole window after their alert: {}.",
            format_count(campaign.without_follow_up)
        ));
    }
    if campaign.not_in_log > 0 {
        document.add_warning(format!(
            "The log has no visit by {} of the alerted customers, who count as not returned. \
             Unless they were erased or the log starts after their last visit, check that its ids \
             are those of the alerts.",
            format_count(campaign.not_in_log)
        ));
    }
    if campaign.in_both_groups > 0 {
        document.add_warning(format!(
            "Customers with alerts in both groups: {}. They count in the group of their first. \
             Check that the two inputs differ, and that the holdout's share and salt never changed.",
            format_count(campaign.in_both_groups)
        ));
    }
}

fn format_difference_cells(
    difference: Option<GroupDifference>,
    format_value: fn(f64) -> String,
) -> [String; 2] {
    match difference {
        Some(difference) => {
            [format_value(difference.estimate), format_interval(difference.interval, format_value)]
        }
        None => [MISSING.into(), "too little data".into()],
    }
}

fn format_points(share: f64) -> String {
    format_signed(share * 100.0, 1)
}

fn format_amount(amount: f64) -> String {
    format_signed(amount, 2)
}
