//! Replays alerts over the holdout, and compares them with a fixed "days since last visit" rule.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use serde::Serialize;

use super::holdout::{HoldoutCustomer, HoldoutSplit, sample_customers};
use crate::analysis::checked_ratio;
use crate::customer::Day;
use crate::engine::Scorer;
use crate::model::Status;

/// The sample size, which estimates a share to within about one percentage point.
const MAX_REPLAY_CUSTOMERS: usize = 20_000;

/// The alerts that the model fitted at the cutoff raises during the holdout.
#[derive(Debug, Serialize)]
pub struct AlertReplay {
    /// The number of known and new customers replayed. Above 20,000, they are sampled.
    pub customers: usize,
    /// An alert is correct if no visit follows within this many days.
    pub follow_up_days: i32,
    /// Later alerts are excluded, because their follow-up would be incomplete.
    pub last_alert_day: Day,
    /// The `at_risk` alerts.
    pub at_risk: AlertComparison,
    /// The `dormant` alerts.
    pub dormant: AlertComparison,
}

/// The model's alerts of one kind, and those of a fixed rule.
#[derive(Debug, Serialize)]
pub struct AlertComparison {
    /// The model's alerts.
    pub model: AlertOutcomes,
    /// The fixed rule with the closest number of alerts. `None` if the model raised none.
    pub rule: Option<AlertOutcomes>,
}

/// Statistics of a set of alerts.
#[derive(Debug, Serialize)]
pub struct AlertOutcomes {
    /// The number of alerts.
    pub alerts: usize,
    /// The number of alerts with no visit during the follow-up.
    pub stayed_away: usize,
    /// `stayed_away / alerts`.
    pub stayed_away_share: Option<f64>,
    /// For the model, the median days from the last visit to the alert. For a rule, its threshold.
    pub days_since_visit: Option<i32>,
    /// The mean number of visits before the alert. Alerts about infrequent customers are more often
    /// correct, but less valuable.
    pub mean_past_visits: Option<f64>,
}

/// The interval between a visit and the next visit, or the end of the holdout.
struct ReplayedLapse {
    last_visit: Day,
    past_visits: usize,
    /// The days of the lapse on which an alert is counted.
    alert_days: RangeInclusive<Day>,
    /// The last day on which an alert has no visit during its follow-up.
    last_correct_day: Day,
    at_risk: Option<Day>,
    dormant: Option<Day>,
}

impl AlertReplay {
    /// `scorer` must have the model fitted at the cutoff, and the holdout's last day as its
    /// `as_of`.
    pub(super) fn run(scorer: &Scorer, holdout: &HoldoutSplit, follow_up_days: i32) -> AlertReplay {
        let customers =
            sample_customers(holdout.known.iter().chain(&holdout.new), MAX_REPLAY_CUSTOMERS);
        let lapses: Vec<ReplayedLapse> = customers
            .par_iter()
            .flat_map_iter(|customer| replay_lapses(scorer, customer, holdout, follow_up_days))
            .collect();
        let by_threshold = count_alerts_by_threshold(&lapses, holdout.end - holdout.first_day);
        let compare_with_rule = |day_of: fn(&ReplayedLapse) -> Option<Day>| {
            let alerts = lapses.iter().filter_map(|lapse| Some((lapse, day_of(lapse)?)));
            let mut days_since_visit: Vec<i32> =
                alerts.clone().map(|(lapse, day)| day - lapse.last_visit).collect();
            days_since_visit.sort_unstable();
            let model = AlertOutcomes::from_alerts(
                alerts,
                days_since_visit.get(days_since_visit.len() / 2).copied(),
            );
            let rule = find_matching_threshold(&by_threshold, model.alerts).map(|days| {
                let alerts = lapses.iter().map(|lapse| (lapse, lapse.last_visit + days));
                AlertOutcomes::from_alerts(
                    alerts.filter(|(lapse, day)| lapse.alert_days.contains(day)),
                    Some(days),
                )
            });
            AlertComparison { model, rule }
        };
        AlertReplay {
            customers: customers.len(),
            follow_up_days,
            last_alert_day: holdout.end - follow_up_days,
            at_risk: compare_with_rule(|lapse| lapse.at_risk),
            dormant: compare_with_rule(|lapse| lapse.dormant),
        }
    }
}

fn replay_lapses(
    scorer: &Scorer,
    customer: &HoldoutCustomer,
    holdout: &HoldoutSplit,
    follow_up_days: i32,
) -> Vec<ReplayedLapse> {
    let mut lapses = Vec::new();
    let mut history = customer.known_history();
    let mut holdout_visits = customer.history.visits[customer.prior_visit_count..].iter();
    while let Some(last_visit) = history.last_visit() {
        let next_visit = holdout_visits.next();
        let lapse_end = next_visit.map_or(holdout.end, |visit| visit.day - 1);
        let first_day = last_visit.max(holdout.cutoff) + 1;
        let last_day = lapse_end.min(holdout.end - follow_up_days);
        if first_day <= last_day {
            let mut lapse = ReplayedLapse {
                last_visit,
                past_visits: history.visits.len(),
                alert_days: first_day..=last_day,
                last_correct_day: lapse_end - follow_up_days,
                at_risk: None,
                dormant: None,
            };
            // A status that was reached by the cutoff raises no alert.
            let mut worst_status = scorer.estimate_dormancy(&history, first_day - 1).status;
            for day in first_day.iter_through(last_day) {
                if worst_status == Status::Dormant {
                    break;
                }
                match scorer.estimate_dormancy(&history, day).status {
                    status if status <= worst_status => {}
                    Status::Dormant => (worst_status, lapse.dormant) = (Status::Dormant, Some(day)),
                    _ => (worst_status, lapse.at_risk) = (Status::AtRisk, Some(day)),
                }
            }
            lapses.push(lapse);
        }
        let Some(&visit) = next_visit else { break };
        history.visits.push(visit);
    }
    lapses
}

/// Returns the fixed rule's alert count for each threshold, indexed by days.
fn count_alerts_by_threshold(lapses: &[ReplayedLapse], max_threshold_days: i32) -> Vec<usize> {
    // A lapse counts for a range of thresholds, so this is the prefix sum of a difference array.
    let mut deltas = vec![0isize; max_threshold_days as usize + 2];
    for ReplayedLapse { alert_days, last_visit, .. } in lapses {
        deltas[(*alert_days.start() - *last_visit) as usize] += 1;
        deltas[(*alert_days.end() - *last_visit) as usize + 1] -= 1;
    }
    let accumulate = |total: &mut usize, delta| {
        *total = total.saturating_add_signed(delta);
        Some(*total)
    };
    deltas.into_iter().scan(0, accumulate).collect()
}

/// Finds the threshold whose alert count is closest to `model_alert_count`.
///
/// If several match, it selects the highest. That is the strongest baseline, because a longer lapse
/// is more likely to continue. If no threshold raises enough alerts, it selects the one that raises
/// the most.
fn find_matching_threshold(by_threshold: &[usize], model_alert_count: usize) -> Option<i32> {
    let target_count = Some(model_alert_count.min(*by_threshold.iter().max()?))
        .filter(|&target_count| target_count > 0)?;
    let max_threshold =
        by_threshold.iter().rposition(|&alert_count| alert_count >= target_count)?;
    let candidates = (max_threshold..=max_threshold + 1).filter(|&days| by_threshold[days] > 0);
    candidates
        .min_by_key(|&days| by_threshold[days].abs_diff(model_alert_count))
        .map(|days| days as i32)
}

impl AlertOutcomes {
    fn from_alerts<'a>(
        raised_alerts: impl Iterator<Item = (&'a ReplayedLapse, Day)>,
        days_since_visit: Option<i32>,
    ) -> AlertOutcomes {
        let (mut alerts, mut stayed_away, mut past_visits) = (0, 0, 0);
        for (lapse, day) in raised_alerts {
            alerts += 1;
            stayed_away += usize::from(day <= lapse.last_correct_day);
            past_visits += lapse.past_visits;
        }
        AlertOutcomes {
            alerts,
            stayed_away,
            stayed_away_share: checked_ratio(stayed_away as f64, alerts as f64),
            days_since_visit,
            mean_past_visits: checked_ratio(past_visits as f64, alerts as f64),
        }
    }
}
