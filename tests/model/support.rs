use regulars::simulate::Business;
use regulars_core::customer::{
    BusinessZone, Calendar, Day, History, Money, Purchase, PurchaseKind, Visit,
};
use regulars_core::engine::CustomerBaseBuilder;
use regulars_core::model::{Forecaster, Model, ModelKind, ModelSettings};
use regulars_input::{FileOptions, InputSettings, read_file};

pub const START: Day = Day(20_000);

pub fn load_cdnow_histories(as_of: Day) -> Vec<History> {
    let mut builder = CustomerBaseBuilder::new(BusinessZone::default());
    read_file(
        &crate::cdnow::get_path(),
        &InputSettings::default(),
        &FileOptions::default(),
        |row| {
            builder.add_event(row.event);
            anyhow::Ok(())
        },
    )
    .unwrap();
    builder.finish().collect_histories(as_of).into_iter().map(|(_, history)| history).collect()
}

/// The history of each simulated customer, by customer index.
pub fn simulate_histories(business: &Business) -> Vec<History> {
    let mut histories = vec![History::default(); business.customers as usize];
    for sale in business.simulate().unwrap().sales() {
        let purchase = Purchase::new(sale.day, PurchaseKind::Amount(sale.amount));
        histories[sale.customer as usize].push(purchase);
    }
    histories
}

pub fn truncate_histories(histories: &[History], day: Day) -> Vec<History> {
    histories.iter().map(|history| history.truncated_to(day)).collect()
}

/// Visits on these days after [`START`], each for `amount`.
pub fn build_history(days: impl IntoIterator<Item = i32>, amount: Option<f64>) -> History {
    let visit = |day| Visit { day: START + day, spend: amount.and_then(Money::from_units) };
    History { visits: days.into_iter().map(visit).collect(), refunds: Vec::new() }
}

pub fn settings_for(kind: ModelKind) -> ModelSettings {
    ModelSettings { kind, ..ModelSettings::default() }
}

pub fn fit_model(histories: &[History], as_of: Day, settings: &ModelSettings) -> Model {
    Model::fit(histories, as_of, &Calendar::default(), settings).unwrap()
}

pub fn fit_forecaster(histories: &[History], as_of: Day, settings: &ModelSettings) -> Forecaster {
    fit_model(histories, as_of, settings).build_forecaster(as_of, &Calendar::default(), settings)
}

#[track_caller]
pub fn assert_near(label: &str, actual: f64, expected: f64, relative_tolerance: f64) {
    let is_close = (actual - expected).abs() <= relative_tolerance * expected.abs();
    assert!(is_close, "{label} is {actual}, not within {relative_tolerance} of {expected}");
}
