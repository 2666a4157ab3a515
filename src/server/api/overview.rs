//! The application-wide overview: its query, one instance's part of it, and how parts are merged.

use std::sync::Arc;

use regulars_core::engine::{ModelSnapshot, Score};
use serde::{Deserialize, Serialize};

use super::error::ApiError;
use super::recent_alerts::RecentAlert;
use super::summary::{ApplicationSummary, CoordinatorStatus, SummaryTotals};

/// What an overview includes besides its summary. The serialised names are the query parameters of
/// the internal endpoint.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct OverviewQuery {
    #[serde(rename = "at_risk")]
    pub at_risk_limit: usize,
    #[serde(rename = "alerts")]
    pub alert_limit: usize,
    #[serde(rename = "edition")]
    pub include_model: bool,
}

impl OverviewQuery {
    pub const MAX_AT_RISK_LIMIT: usize = 5_000;

    pub fn validate_limits(self) -> Result<(), ApiError> {
        let limits = [
            (self.at_risk_limit, OverviewQuery::MAX_AT_RISK_LIMIT),
            (self.alert_limit, RecentAlert::MAX_COUNT),
        ];
        match limits.into_iter().find(|(requested, maximum)| requested > maximum) {
            Some((requested, maximum)) => Err(ApiError::bad_request(format!(
                "limit is {requested}, but must be at most {maximum}"
            ))),
            None => Ok(()),
        }
    }
}

/// The merged result of an [`OverviewQuery`] on every instance.
pub struct Overview {
    pub summary: ApplicationSummary,
    pub model_snapshot: Option<Arc<ModelSnapshot>>,
    pub at_risk: Vec<Score>,
    pub alerts: Vec<RecentAlert>,
}

/// One instance's part of an overview. Instances of different releases exchange it as JSON during
/// a rolling upgrade, so the serialised names must not change.
#[derive(Serialize, Deserialize)]
pub struct PartialOverview {
    pub partitions: Vec<u32>,
    pub totals: SummaryTotals,
    #[serde(rename = "oversight")]
    pub coordinator: Option<CoordinatorStatus>,
    #[serde(rename = "edition")]
    pub model_snapshot: Option<Arc<ModelSnapshot>>,
    pub at_risk: Vec<Score>,
    pub alerts: Vec<RecentAlert>,
}

/// Fails if no element of `partials` is from the coordinator's host.
pub fn merge_partial_overviews(
    mut partials: Vec<PartialOverview>,
    query: OverviewQuery,
    app_id: &str,
) -> Result<Overview, ApiError> {
    partials.retain(|partial| !partial.partitions.is_empty());
    let (mut at_risk, mut alerts, mut totals) = (Vec::new(), Vec::new(), Vec::new());
    let mut coordinator = None;
    for partial in partials {
        at_risk.extend(partial.at_risk);
        alerts.extend(partial.alerts);
        totals.push(partial.totals);
        coordinator = coordinator.or(partial
            .coordinator
            .map(|coordinator_status| (coordinator_status, partial.model_snapshot)));
    }
    at_risk.sort_by(Score::compare_by_value_at_risk);
    at_risk.truncate(query.at_risk_limit);
    alerts.sort_by(RecentAlert::compare_newest_first);
    alerts.truncate(query.alert_limit);
    let instance_count = totals.len();
    let ((coordinator_status, model_snapshot), totals) = coordinator
        .zip(totals.into_iter().reduce(SummaryTotals::add_totals))
        .ok_or_else(|| ApiError::unreachable_partition(0))?;
    let summary = ApplicationSummary {
        app_id: app_id.into(),
        instances: instance_count,
        totals,
        coordinator: coordinator_status,
    };
    Ok(Overview { summary, model_snapshot, at_risk, alerts })
}
