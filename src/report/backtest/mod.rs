//! The report of `regulars backtest`.

mod forecasts;
mod pareto;
mod tiers;

use regulars_core::analysis::backtest::{
    AlertOutcomes, AlertReplay, BacktestReport, ForecastEvaluation,
};
use regulars_core::analysis::checked_ratio;

use super::format::{MISSING, format_count, format_number, format_percent, format_signed_percent};
use super::{Document, ReportTable};

pub fn build_document(backtest: &BacktestReport) -> Document {
    let subtitle = format!(
        "Fitted on {} customers from {} to {}, and graded on the {} days to {}",
        format_count(backtest.known_customers),
        backtest.first_day,
        backtest.cutoff,
        backtest.holdout_days,
        backtest.end
    );
    let mut document = Document::new("Backtest", subtitle);
    add_summary(&mut document, backtest);
    forecasts::add_forecasts(&mut document, backtest);
    document.add_heading(format!("Alerts from {}", backtest.model));
    match &backtest.alerts {
        Some(replay) => add_alerts(&mut document, replay, backtest),
        None => _ = document.add_paragraph("The holdout is too short to follow an alert up."),
    }
    tiers::add_tiers(&mut document, backtest);
    if let Some(fit) = &backtest.pareto_nbd {
        pareto::add_pareto_fit(&mut document, fit);
    }
    document
}

fn add_summary(document: &mut Document, backtest: &BacktestReport) {
    let name = backtest.model.to_string();
    let Some(ForecastEvaluation { all, .. }) =
        backtest.models.iter().find(|model| model.name == name)
    else {
        return;
    };
    let rmses = backtest.baselines.iter().filter_map(|baseline| baseline.all.rmse);
    let best_baseline_rmse = rmses.reduce(f64::min);
    let relative_rmse =
        all.rmse.zip(best_baseline_rmse).and_then(|(own, best)| checked_ratio(own - best, best));
    let format_totals = |forecast, actual| {
        format!("{} against {}", format_number(forecast, 0), format_number(actual, 0))
    };
    let gold = &backtest.tiers.known.shares[0];
    document
        .add_key_figure(
            format!("Error of {name}"),
            format_signed_percent(relative_rmse),
            "RMSE, against the best baseline",
        )
        .add_key_figure(
            "Forecast of visits",
            format_signed_percent(all.bias),
            format_totals(all.predicted_visits, all.actual_visits),
        )
        .add_key_figure(
            "Forecast of revenue",
            format_signed_percent(all.revenue_bias),
            format_totals(all.predicted_revenue, all.actual_revenue),
        )
        .add_key_figure(
            "Revenue from gold",
            format_percent(gold.revenue),
            format!("from {} of known customers", format_percent(gold.customers)),
        );
    if all.actual_visits == 0.0 {
        document.add_warning(
            "No known customer visited in the holdout, so there is little to grade. Choose an \
             earlier --cutoff.",
        );
    } else if all.rmse > best_baseline_rmse {
        document.add_warning(format!("A naive baseline forecast these visits better than {name}."));
    }
    for (model, reason) in &backtest.unfitted {
        document.add_warning(format!("{model} is left out: {reason}."));
    }
}

fn add_alerts(document: &mut Document, replay: &AlertReplay, backtest: &BacktestReport) {
    document.add_paragraph(format!(
        "The alerts that the model of the cutoff would have raised up to {}, and how many were \
         followed by no visit in {} days. Each is set beside the fixed \"days since last visit\" \
         rule that fires as many.",
        replay.last_alert_day, replay.follow_up_days
    ));
    let header =
        ["alert", "raised by", "days since visit", "past visits", "alerts", "stayed away", "share"];
    let mut note = String::from(
        "Days since visit is the model's median, and the rule's threshold; past visits is a mean. \
         Waiting longer and picking rare visitors both make an alert right more often, and worth \
         less.",
    );
    if replay.customers < backtest.known_customers + backtest.new_customers {
        note += &format!(" Counted on a sample of {} customers.", format_count(replay.customers));
    }
    let mut table = ReportTable::new("", header).label_columns(2).with_note(note);
    for (kind, comparison) in [("at risk", &replay.at_risk), ("dormant", &replay.dormant)] {
        let format_row = |source: String, outcomes: &AlertOutcomes| {
            [
                kind.into(),
                source,
                outcomes.days_since_visit.map_or(MISSING.into(), |days| days.to_string()),
                format_number(outcomes.mean_past_visits, 1),
                format_count(outcomes.alerts),
                format_count(outcomes.stayed_away),
                format_percent(outcomes.stayed_away_share),
            ]
        };
        table
            .add_row(format_row(backtest.model.to_string(), &comparison.model))
            .set_last_row_bold(true);
        if let Some(rule) = &comparison.rule {
            table.add_row(format_row("fixed rule".into(), rule));
        }
    }
    document.add_table(table);
}
