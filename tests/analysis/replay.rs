//! Compares the backtest's alert replay with a reference implementation that checks every day.

use regulars::simulate::Business;
use regulars_core::analysis::backtest::{AlertOutcomes, BacktestReport, BacktestWindow};
use regulars_core::customer::{BusinessZone, Day, Days, History};
use regulars_core::engine::{CustomerBase, EngineSettings, Scorer};
use regulars_core::model::{ModelKind, Status};

const FOLLOW_UP_DAYS: i32 = 45;

#[test]
fn replayed_alerts_match_day_by_day_reference() {
    let business = Business { customers: 1_500, days: 720, ..Business::default() };
    let simulation = business.simulate().unwrap();
    let base = CustomerBase::from_events(simulation.events(), BusinessZone::default());
    let (cutoff, end) = (business.start + 450, business.last_day());
    let mut settings = EngineSettings::default();
    settings.model.kind = ModelKind::DdHmm;
    let window = BacktestWindow { cutoff, end, follow_up: Some(Days(FOLLOW_UP_DAYS)) };
    let replay = BacktestReport::run(&base, &settings, window, &|_| {}).unwrap().alerts.unwrap();

    let histories = base.collect_histories(end);
    let counts = |outcomes: &AlertOutcomes| {
        (outcomes.alerts, outcomes.stayed_away, outcomes.mean_past_visits.unwrap())
    };
    let count_by_day = |raises_alert: &dyn Fn(&History, Day) -> bool| {
        let (mut alerts, mut stayed_away, mut past_visits) = (0, 0, 0);
        for (_, history) in &histories {
            for day in (cutoff + 1).iter_through(end - FOLLOW_UP_DAYS) {
                let past = history.truncated_to(day);
                if !past.visits.is_empty() && raises_alert(&past, day) {
                    alerts += 1;
                    past_visits += past.visits.len();
                    stayed_away += usize::from(history.truncated_to(day + FOLLOW_UP_DAYS) == past);
                }
            }
        }
        (alerts, stayed_away, past_visits as f64 / alerts as f64)
    };
    let scorer = Scorer::new(&base.build_model_snapshot(cutoff, &settings, None).unwrap(), end);
    for (status, comparison) in
        [(Status::AtRisk, &replay.at_risk), (Status::Dormant, &replay.dormant)]
    {
        let first_reaches = |past: &History, day: Day| {
            let status_on = |day| scorer.estimate_dormancy(past, day).status;
            let earlier = past.last_visit().unwrap().max(cutoff).iter_through(day - 1);
            status_on(day) == status && earlier.rev().all(|day| status_on(day) < status)
        };
        assert!(comparison.model.alerts > 20, "{comparison:?}");
        assert_eq!(counts(&comparison.model), count_by_day(&first_reaches));

        let rule = comparison.rule.as_ref().unwrap();
        let fixed_rule =
            |days| move |past: &History, day: Day| day - past.last_visit().unwrap() == days;
        assert_eq!(counts(rule), count_by_day(&fixed_rule(rule.days_since_visit.unwrap())));
        let count_error = |alerts: usize| alerts.abs_diff(comparison.model.alerts);
        for neighbour in [-1, 1].map(|step| rule.days_since_visit.unwrap() + step) {
            assert!(
                count_error(rule.alerts) <= count_error(count_by_day(&fixed_rule(neighbour)).0),
                "{comparison:?}"
            );
        }
    }
}
