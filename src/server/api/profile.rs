//! One customer's profile: history, score and dormancy timeline.

use std::sync::Arc;

use regulars_core::customer::{CustomerId, Day, History, Money};
use regulars_core::engine::{CustomerLookup, Score, Scorer};
use regulars_core::model::{Status, Tier};
use serde::{Deserialize, Serialize};

use crate::stream::StateView;

const TIMELINE_DAYS: i32 = 730;
/// Approximate limit on timeline points times visits. Each point takes one pass over the history,
/// so a long history gets fewer than one point per day.
const TIMELINE_VISIT_BUDGET: usize = 100_000;

/// The result of looking up an id on its owner. `T` is [`ProfileInputs`] before scoring and
/// [`Profile`] after.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LookupResult<T> {
    Unknown,
    Pooled,
    MergedInto(CustomerId),
    Customer(Box<T>),
}

/// A copy of a customer's committed state, so that scoring can run off the processing thread.
pub struct ProfileInputs {
    id: CustomerId,
    merged_ids: Vec<CustomerId>,
    held_tier: Option<Tier>,
    history: History,
    scorer: Option<Arc<Scorer>>,
}

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub customer_id: CustomerId,
    pub merged_ids: Vec<CustomerId>,
    /// `None` until there is a model, and the customer has a visit.
    pub score: Option<Score>,
    pub held_tier: Option<Tier>,
    pub usual_gap_days: Option<f64>,
    pub visits: Vec<HistoryEntry>,
    pub refunds: Vec<HistoryEntry>,
    pub timeline: Vec<TimelinePoint>,
}

#[derive(Serialize, Deserialize)]
pub struct HistoryEntry {
    pub day: Day,
    pub amount: Option<f64>,
}

/// The current model's estimate from the history up to the end of `day`.
#[derive(Serialize, Deserialize)]
pub struct TimelinePoint {
    pub day: Day,
    pub p_dormant: f64,
    pub status: Status,
}

impl LookupResult<ProfileInputs> {
    /// `None` if another instance owns the id.
    pub fn from_view(view: &StateView<'_>, id: &CustomerId) -> Option<LookupResult<ProfileInputs>> {
        let (lookup, scorer) = view.find_customer(id)?;
        Some(match lookup {
            CustomerLookup::Unknown => LookupResult::Unknown,
            CustomerLookup::Pooled => LookupResult::Pooled,
            CustomerLookup::MergedInto(target_id) => LookupResult::MergedInto(target_id.clone()),
            CustomerLookup::Customer(customer) => LookupResult::Customer(Box::new(ProfileInputs {
                id: id.clone(),
                merged_ids: customer.merged_ids.ids().cloned().collect(),
                held_tier: customer.output_state.held_tier.map(|held| held.tier),
                history: customer.ledger.to_history(Day::MAX),
                scorer: scorer.cloned(),
            })),
        })
    }

    pub fn compute_profile(self) -> LookupResult<Profile> {
        match self {
            LookupResult::Unknown => LookupResult::Unknown,
            LookupResult::Pooled => LookupResult::Pooled,
            LookupResult::MergedInto(target_id) => LookupResult::MergedInto(target_id),
            LookupResult::Customer(inputs) => {
                LookupResult::Customer(Box::new(Profile::from(*inputs)))
            }
        }
    }
}

impl From<ProfileInputs> for Profile {
    fn from(
        ProfileInputs { id, merged_ids, held_tier, history, scorer }: ProfileInputs,
    ) -> Profile {
        let to_entry =
            |day, amount: Option<Money>| HistoryEntry { day, amount: amount.map(Money::units) };
        let mut profile = Profile {
            customer_id: id,
            merged_ids,
            score: None,
            held_tier,
            usual_gap_days: None,
            visits: history.visits.iter().map(|visit| to_entry(visit.day, visit.spend)).collect(),
            refunds: history.refunds.iter().map(|&(day, sum)| to_entry(day, Some(sum))).collect(),
            timeline: Vec::new(),
        };
        if let Some(scorer) = scorer {
            let history = history.truncated_to(scorer.as_of());
            profile.score = scorer.score_customer(&profile.customer_id, &history);
            if let Some(score) = &profile.score {
                let estimate = scorer.estimate_dormancy(&history, score.as_of);
                profile.usual_gap_days = Some(round_to_decimals(estimate.usual_gap_days, 1));
                profile.timeline = compute_timeline(&history, score, &scorer);
            }
        }
        profile
    }
}

fn compute_timeline(history: &History, score: &Score, scorer: &Scorer) -> Vec<TimelinePoint> {
    let start = score.first_visit.max(score.as_of - TIMELINE_DAYS + 1);
    let day_count = (score.as_of - start + 1) as usize;
    let stride = (day_count * history.visits.len()).div_ceil(TIMELINE_VISIT_BUDGET);
    let compute_point = |day| {
        let estimate = scorer.estimate_dormancy(&history.truncated_to(day), day);
        TimelinePoint {
            day,
            p_dormant: round_to_decimals(estimate.p_dormant, 6),
            status: estimate.status,
        }
    };
    let mut points: Vec<_> =
        start.iter_through(score.as_of).rev().step_by(stride).map(compute_point).collect();
    points.reverse();
    points
}

fn round_to_decimals(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}
