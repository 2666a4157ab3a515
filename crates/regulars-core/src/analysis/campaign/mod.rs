//! Estimates the effect of acting on alerts, by comparing treated customers with the holdout group.

mod alerts;
mod comparison;

use hashbrown::HashMap;
use serde::Serialize;

pub use self::alerts::{
    AlertParseError, CampaignAlert, CampaignAlertKind, CampaignGroup, FirstAlerts,
};
use self::comparison::CustomerResponse;
pub use self::comparison::{CampaignVerdict, GroupComparison, GroupDifference, GroupOutcome};
use super::checked_ratio;
use super::observed_outcome::ObservedOutcome;
use crate::customer::{CustomerId, Day, Days, History};

/// The result of `regulars campaign`.
#[derive(Debug, Serialize)]
pub struct CampaignReport {
    /// The last day for which the log is complete.
    pub as_of: Day,
    /// The length of the follow-up window.
    pub window_days: i32,
    /// The comparison over all customers with full follow-up.
    pub overall: GroupComparison,
    /// The comparison over customers whose first alert was `at_risk`.
    pub at_risk: GroupComparison,
    /// The comparison over customers whose first alert was `dormant`.
    pub dormant: GroupComparison,
    /// The number of customers excluded because the log does not cover their whole window.
    pub without_follow_up: usize,
    /// The number of customers who are absent from the log. They count as not returned.
    pub not_in_log: usize,
    /// The number of customers with alerts in both groups. The first alert decides their group.
    pub in_both_groups: usize,
    /// Element `n` is the share of treated customers who returned within `n` days of the alert.
    /// Empty if the group is empty.
    pub treated_returned_by_day: Vec<f64>,
    /// The same curve for the holdout group.
    pub holdout_returned_by_day: Vec<f64>,
}

impl CampaignReport {
    /// Compares the groups. `histories` must be complete up to `as_of`. Each customer's window
    /// starts on the day after their alert.
    pub fn from_alerts(
        alerts: &FirstAlerts,
        histories: &[(CustomerId, History)],
        as_of: Day,
        Days(window_days): Days,
    ) -> CampaignReport {
        let log_start = histories.iter().filter_map(|(_, history)| history.first_visit()).min();
        let has_full_follow_up = |day: Day| {
            log_start.is_some_and(|start| start <= day + 1) && day + window_days <= as_of
        };
        let mut eligible_alerts: Vec<_> =
            alerts.by_customer.iter().filter(|(_, alert)| has_full_follow_up(alert.day)).collect();
        // Sorting makes the floating-point sums independent of the hash map's iteration order.
        eligible_alerts.sort_unstable();
        let histories: HashMap<_, _> =
            histories.iter().map(|(id, history)| (id, history)).collect();
        let empty_history = History::default();
        let observe_response = |&(id, &alert): &(&CustomerId, &CampaignAlert)| {
            let history = histories.get(id).copied().unwrap_or(&empty_history);
            let outcome =
                ObservedOutcome::from_history(history, alert.day, alert.day + window_days);
            let days_to_return = outcome.visits.first().map(|visit| visit.day - alert.day);
            CustomerResponse { alert, days_to_return, spend: outcome.revenue }
        };
        let responses: Vec<CustomerResponse> =
            eligible_alerts.iter().map(observe_response).collect();
        let compare_kind = |kind| {
            GroupComparison::from_responses(
                responses.iter().filter(|response| response.alert.kind == kind),
            )
        };
        CampaignReport {
            as_of,
            window_days,
            overall: GroupComparison::from_responses(responses.iter()),
            at_risk: compare_kind(CampaignAlertKind::AtRisk),
            dormant: compare_kind(CampaignAlertKind::Dormant),
            without_follow_up: alerts.by_customer.len() - eligible_alerts.len(),
            not_in_log: eligible_alerts
                .iter()
                .filter(|(id, _)| !histories.contains_key(id))
                .count(),
            in_both_groups: alerts.in_both_groups.len(),
            treated_returned_by_day: compute_return_curve(
                &responses,
                CampaignGroup::Treated,
                window_days,
            ),
            holdout_returned_by_day: compute_return_curve(
                &responses,
                CampaignGroup::Holdout,
                window_days,
            ),
        }
    }
}

fn compute_return_curve(
    responses: &[CustomerResponse],
    group: CampaignGroup,
    window_days: i32,
) -> Vec<f64> {
    let members = responses.iter().filter(|response| response.alert.group == group);
    let group_size = members.clone().count() as f64;
    let mut return_delays: Vec<i32> =
        members.filter_map(|response| response.days_to_return).collect();
    return_delays.sort_unstable();
    let share_returned_by = |day| {
        checked_ratio(return_delays.partition_point(|&delay| delay <= day) as f64, group_size)
    };
    (0..=window_days).filter_map(share_returned_by).collect()
}
