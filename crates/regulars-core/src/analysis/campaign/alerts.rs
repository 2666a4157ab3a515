//! Parses alert events and keeps each customer's first alert.

use hashbrown::{HashMap, HashSet};
use serde::Deserialize;

use crate::customer::{CustomerId, Day};

/// The experimental group of an alerted customer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CampaignGroup {
    /// Alerts on `ID.alerts`, which the business acted on.
    Treated,
    /// Alerts on `ID.holdout`, which the business did not act on.
    Holdout,
}

/// The alert types that start a follow-up window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CampaignAlertKind {
    /// A `regulars.customer.at_risk` event.
    AtRisk,
    /// A `regulars.customer.dormant` event.
    Dormant,
}

/// The fields of an alert that the comparison uses. Alerts are ordered by `day` first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CampaignAlert {
    /// The alert's `as_of` day.
    pub day: Day,
    /// The alert's type.
    pub kind: CampaignAlertKind,
    /// The group that the alert's topic belongs to.
    pub group: CampaignGroup,
}

/// The earliest alert of each customer.
///
/// Later alerts are not comparable between groups, because whether a customer gets a second alert
/// depends on the treatment after the first.
#[derive(Debug, Default)]
pub struct FirstAlerts {
    pub(super) by_customer: HashMap<CustomerId, CampaignAlert>,
    pub(super) in_both_groups: HashSet<CustomerId>,
}

/// Why a record cannot be parsed as an alert.
#[derive(Debug, thiserror::Error)]
pub enum AlertParseError {
    /// The record is not JSON, or lacks a required field.
    #[error("invalid alert event")]
    Malformed(#[from] serde_json::Error),
    /// The event's `type` is not an alert type.
    #[error("event type {0:?} is not an alert type")]
    UnknownType(String),
    /// The event's `subject` is not a valid customer id.
    #[error("invalid alert event: subject is empty or too long")]
    InvalidSubject,
}

#[derive(Deserialize)]
struct AlertEnvelope {
    r#type: String,
    subject: String,
    data: AlertPayload,
}

#[derive(Deserialize)]
struct AlertPayload {
    as_of: Day,
}

impl FirstAlerts {
    /// Records `alert` if it is the customer's earliest. The order of calls does not matter, and
    /// duplicates have no effect.
    pub fn insert(&mut self, customer_id: CustomerId, alert: CampaignAlert) {
        let first_alert = self.by_customer.entry(customer_id.clone()).or_insert(alert);
        if first_alert.group != alert.group {
            self.in_both_groups.insert(customer_id);
        }
        *first_alert = alert.min(*first_alert);
    }

    /// Parses and records one CloudEvent from the topic of `group`. `reactivated` events are
    /// skipped, because they are outcomes.
    pub fn insert_json(
        &mut self,
        record: &[u8],
        group: CampaignGroup,
    ) -> Result<(), AlertParseError> {
        let event: AlertEnvelope = serde_json::from_slice(record)?;
        let kind = match event.r#type.strip_prefix("regulars.customer.") {
            Some("at_risk") => CampaignAlertKind::AtRisk,
            Some("dormant") => CampaignAlertKind::Dormant,
            Some("reactivated") => return Ok(()),
            _ => return Err(AlertParseError::UnknownType(event.r#type)),
        };
        let customer_id =
            CustomerId::new(event.subject).map_err(|_| AlertParseError::InvalidSubject)?;
        self.insert(customer_id, CampaignAlert { day: event.data.as_of, kind, group });
        Ok(())
    }
}
