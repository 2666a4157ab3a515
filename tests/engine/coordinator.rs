//! The coordinator's rounds, run in memory by `LocalRunner`.

use regulars::simulate::Business;
use regulars_core::customer::{Action, BusinessZone, Day, Days, Event, Millis};
use regulars_core::engine::{
    AlertKind, EngineSettings, LocalRunner, OperatorCommand, OutputEvent, OutputRecord, RoundPhase,
};
use regulars_core::model::ModelKind;

const HISTORY_DAYS: i32 = 300;
const HOUR_MS: Millis = 3_600_000;

/// A simulated salon whose history is in the input, and whose later days are published on demand.
struct LocalSalon {
    runner: LocalRunner,
    future_events: Vec<Event>,
    /// The day that is published next.
    today: Day,
    lapse_alert_count: usize,
    snapshot_days: Vec<Day>,
}

impl LocalSalon {
    fn new(configure: impl FnOnce(&mut EngineSettings)) -> LocalSalon {
        let business =
            Business { customers: 2_000, days: HISTORY_DAYS + 30, ..Business::default() };
        let mut settings = EngineSettings::default();
        settings.model.kind = ModelKind::ParetoNbd;
        configure(&mut settings);
        let mut salon = LocalSalon {
            runner: LocalRunner::new(settings, BusinessZone::default(), 3, None),
            future_events: business.simulate().unwrap().events().collect(),
            today: business.start + HISTORY_DAYS - 1,
            lapse_alert_count: 0,
            snapshot_days: Vec::new(),
        };
        salon.publish_today();
        salon
    }

    /// Publishes all sales through today, at 23:00.
    fn publish_today(&mut self) {
        let today = self.today;
        let is_due = |event: &mut Event| matches!(event.action, Action::Purchase { purchase, .. } if purchase.day <= today);
        self.runner.set_time((Millis::from(today.0) * 24 + 23) * HOUR_MS);
        self.runner.append_events(self.future_events.extract_if(.., is_due));
        self.today = today + 1;
    }

    fn run_until_idle(&mut self) {
        self.runner.run_until_idle(|output| match output {
            OutputRecord::Event(OutputEvent::Alert(alert)) => {
                self.lapse_alert_count += usize::from(alert.kind != AlertKind::Reactivated);
            }
            OutputRecord::ModelSnapshot(snapshot) => self.snapshot_days.push(snapshot.as_of),
            _ => {}
        });
    }

    fn run_days(&mut self, day_count: i32) {
        self.run_until_idle();
        for _ in 0..day_count {
            self.publish_today();
            self.run_until_idle();
        }
    }

    fn run_command(&mut self, command: OperatorCommand) {
        self.runner.send_command(command);
        self.run_until_idle();
    }

    /// The phases in which the round waited between steps.
    fn collect_round_phases(&mut self) -> Vec<RoundPhase> {
        let mut phases = Vec::new();
        while self.runner.run_step(|_| {}) {
            phases.push(self.runner.health().round_phase);
        }
        phases.dedup();
        phases.into_iter().skip_while(|&phase| phase == RoundPhase::Idle).collect()
    }
}

#[test]
fn new_day_runs_one_round_and_unchanged_day_runs_none() {
    use RoundPhase::*;
    let mut salon = LocalSalon::new(|_| {});
    salon.run_days(5);
    salon.publish_today();
    assert_eq!(
        salon.collect_round_phases(),
        [AwaitingWatermarks, Sampling, Rescoring, Emitting, Idle]
    );
    assert_eq!(salon.collect_round_phases(), []);
}

#[test]
fn round_waits_for_backlog_and_fits_once_on_all_of_it() {
    let mut salon = LocalSalon::new(|_| {});
    let history_event = salon.future_events[0].clone();
    salon.runner.append_events(vec![history_event; 5 * LocalRunner::EVENTS_PER_STEP]);
    (0..4).for_each(|_| assert!(salon.runner.run_step(|_| {})));
    assert_eq!(salon.runner.health().round_phase, RoundPhase::AwaitingWatermarks);
    salon.run_until_idle();
    assert_eq!(salon.snapshot_days, [salon.today - 1]);
}

#[test]
fn history_raises_no_alert_and_live_days_do() {
    let mut salon = LocalSalon::new(|_| {});
    salon.run_until_idle();
    assert!(salon.runner.health().is_backfilling);
    salon.run_days(1);
    assert!(!salon.runner.health().is_backfilling);
    assert_eq!(salon.lapse_alert_count, 0);
    salon.run_days(10);
    assert!(salon.lapse_alert_count > 0);
}

#[test]
fn evaluated_day_is_last_day_past_allowed_lateness() {
    // At 23:00, the previous day ended 23 hours ago, and the one before it 47 hours ago.
    for (settle_hours, expected_delay_days) in [(0, 1), (23, 1), (24, 2), (47, 2), (48, 3)] {
        let mut salon = LocalSalon::new(|settings| settings.alerts.settle_hours = settle_hours);
        salon.run_days(2);
        let (health, last_day) = (salon.runner.health(), salon.today - 1);
        assert_eq!(health.event_time_day, Some(last_day));
        assert_eq!(health.evaluated_day, Some(last_day - expected_delay_days), "{settle_hours}");
    }
}

#[test]
fn model_is_refitted_at_configured_interval() {
    let mut salon = LocalSalon::new(|settings| {
        settings.refit.every = Days(7);
        settings.closures.detect = false;
    });
    let first_day = salon.today - 1;
    salon.run_days(20);
    assert_eq!(salon.snapshot_days, [first_day, first_day + 7, first_day + 14]);
}

#[test]
fn paused_alerts_are_emitted_on_resume_unless_dropped() {
    let count_alerts_after_pause = |commands: &[OperatorCommand]| {
        let mut salon = LocalSalon::new(|_| {});
        salon.run_command(OperatorCommand::Pause);
        salon.run_days(10);
        assert!(salon.runner.health().paused);
        assert_eq!(salon.lapse_alert_count, 0);
        commands.iter().for_each(|&command| salon.run_command(command));
        salon.lapse_alert_count
    };
    assert!(count_alerts_after_pause(&[OperatorCommand::Resume]) > 0);
    assert_eq!(count_alerts_after_pause(&[OperatorCommand::Drop, OperatorCommand::Resume]), 0);
}
