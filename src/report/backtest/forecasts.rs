//! The report section on the accuracy of visit and revenue forecasts.

use regulars_core::analysis::backtest::{BacktestReport, ForecastAccuracy, ForecastEvaluation};

use crate::report::format::{format_count, format_number, format_percent, format_signed_percent};
use crate::report::{Axis, Chart, Document, ReportTable};

pub(super) fn add_forecasts(document: &mut Document, backtest: &BacktestReport) {
    document.add_heading("Forecasts").add_paragraph(
        "Lower RMSE is better, as is a lower Brier score and a higher AUC, which grade the chance \
         of at least one visit. Bias is the error of the total. Coverage is the share of \
         customers inside their 80% interval; visits are whole numbers, so it runs above 80% \
         where most customers make none.",
    );
    let all = build_accuracy_table(backtest, "Known customers", |evaluation| &evaluation.all).with_note(
        "The last four rows are naive baselines: each customer's own pace so far, their pace in \
         a period as long as the holdout, everybody's average pace, and no visits at all.",
    );
    document.add_table(all);
    if !backtest.weeks.is_empty() {
        document.add_chart(build_weekly_chart(backtest));
    }
    document
        .add_chart(build_calibration_chart(backtest))
        .add_chart(build_frequency_chart(backtest));
    document
        .add_table(build_accuracy_table(backtest, "Repeat buyers at the cutoff", |evaluation| {
            &evaluation.repeat
        }))
        .add_table(build_accuracy_table(backtest, "One-time buyers at the cutoff", |evaluation| {
            &evaluation.one_time
        }));
}

fn build_accuracy_table(
    backtest: &BacktestReport,
    group: &str,
    select_accuracy: fn(&ForecastEvaluation) -> &ForecastAccuracy,
) -> ReportTable {
    let customers = backtest.models.first().map_or(0, |model| select_accuracy(model).customers);
    let header = [
        "model",
        "visits RMSE",
        "visits bias",
        "visits coverage",
        "Brier",
        "AUC",
        "revenue RMSE",
        "revenue bias",
        "revenue coverage",
    ];
    let mut accuracy_table =
        ReportTable::new(format!("{group} ({})", format_count(customers)), header);
    for evaluation in backtest.models.iter().chain(&backtest.baselines) {
        let accuracy = select_accuracy(evaluation);
        accuracy_table.add_row([
            evaluation.name.clone(),
            format_number(accuracy.rmse, 4),
            format_signed_percent(accuracy.bias),
            format_percent(accuracy.visits_coverage),
            format_number(accuracy.brier, 4),
            format_number(accuracy.auc, 3),
            format_number(accuracy.revenue_rmse, 2),
            format_signed_percent(accuracy.revenue_bias),
            format_percent(accuracy.revenue_coverage),
        ]);
        accuracy_table.set_last_row_bold(evaluation.name == backtest.model.to_string());
    }
    accuracy_table
}

fn build_weekly_chart(backtest: &BacktestReport) -> Chart {
    let weeks = || backtest.weeks.iter().map(|week| (f64::from(week.last_day.0), week));
    let predicted = weeks().filter_map(|(day, week)| Some((day, week.predicted_visits?)));
    Chart::new(
        "Repeat visits by known customers",
        Axis::new_dates(),
        Axis::new_numeric("visits a week"),
    )
    .with_line("actual", weeks().map(|(day, week)| (day, week.actual_visits as f64)))
    .with_line(&backtest.model.to_string(), predicted)
    .with_marker(backtest.cutoff.0.into(), "cutoff")
    .with_full_width()
}

fn build_calibration_chart(backtest: &BacktestReport) -> Chart {
    let bins = backtest.calibration.iter().map(|bin| {
        // The binomial standard error of the share, assuming that the forecast is correct.
        let standard_error =
            (bin.mean_p_visit * (1.0 - bin.mean_p_visit) / bin.customers as f64).sqrt();
        let bounds =
            [-1.96, 1.96].map(|z| (bin.share_visited + z * standard_error).clamp(0.0, 1.0));
        (bin.mean_p_visit, bin.share_visited, bounds)
    });
    let (x, y) =
        (Axis::new_percent("forecast chance of a visit"), Axis::new_percent("share who visited"));
    Chart::new("Calibration", x, y)
        .with_guide("perfect", [(0.0, 0.0), (1.0, 1.0)])
        .with_dots(&backtest.model.to_string(), bins)
        .with_caption("A 95% whisker off the diagonal is an error beyond chance.")
}

fn build_frequency_chart(backtest: &BacktestReport) -> Chart {
    let bins = || backtest.by_frequency.iter().map(|bin| (bin.repeat_visits as f64, bin));
    let y = Axis::new_numeric("mean visits in the holdout");
    Chart::new("Visits after the cutoff, by visits before it", build_repeat_visits_axis(), y)
        .with_bars("actual", bins().map(|(x, bin)| (x, bin.actual_visits)))
        .with_bars(&backtest.model.to_string(), bins().map(|(x, bin)| (x, bin.predicted_visits)))
}

pub(super) fn build_repeat_visits_axis() -> Axis {
    Axis::new_categorical(
        "repeat visits up to the cutoff",
        ["0", "1", "2", "3", "4", "5", "6", "7+"],
    )
}
