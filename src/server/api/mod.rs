//! The read-only API. Any instance serves the committed state of the whole consumer group.
//!
//! `local` queries the partitions that this instance owns. `group` merges the responses of all
//! owners, and fails rather than return a partial result.

mod blocking;
mod error;
mod group;
mod local;
mod observed_state;
mod observer;
mod overview;
mod peers;
mod profile;
mod recent_alerts;
mod routes;
mod summary;

pub(super) use self::error::ApiError;
pub use self::group::Api;
pub(super) use self::overview::{Overview, OverviewQuery};
pub(super) use self::profile::{Profile, TimelinePoint};
pub(super) use self::recent_alerts::RecentAlert;
pub(super) use self::routes::{CustomerIdQuery, QueryParameters, build_router};
pub(super) use self::summary::{ApplicationSummary, CoordinatorStatus, SummaryTotals};
