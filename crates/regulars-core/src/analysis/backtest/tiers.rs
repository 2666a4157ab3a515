//! Compares predicted tiers with the tiers of holdout revenue (Naidu and Putchala, section 3).

use std::cell::LazyCell;

use rayon::prelude::*;
use serde::Serialize;

use super::holdout::{HoldoutCustomer, HoldoutSplit, MAX_SCORER_COUNT, build_scorer};
use crate::analysis::checked_ratio;
use crate::customer::Day;
use crate::engine::{ModelSnapshot, Score};
use crate::model::{SoftTier, Tier, TierCutoffs};

/// The order of rows and columns in the paper's tables.
const TIER_ORDER: [Tier; 3] = [Tier::Gold, Tier::Silver, Tier::Bronze];

/// Tier accuracy by customer group. Known and new customers are ranked separately.
#[derive(Debug, Serialize)]
pub struct TierEvaluation {
    /// Customers with a visit up to the cutoff.
    pub known: GroupTiers,
    /// Customers who are forecast on the day of their first visit, and evaluated on later revenue.
    pub new: GroupTiers,
    /// Both groups combined.
    pub all: GroupTiers,
}

/// Tier accuracy for one group of customers.
#[derive(Debug, Serialize)]
pub struct GroupTiers {
    /// The number of customers.
    pub customers: usize,
    /// The matrix in which each customer has exactly one predicted tier.
    pub hard: ConfusionMatrix,
    /// The matrix in which a customer in an overlap band is correct for either adjacent tier.
    pub soft: ConfusionMatrix,
    /// The accuracy of predicting bronze for every customer.
    pub all_bronze_accuracy: Option<f64>,
    /// The share of customers and of actual revenue in each predicted tier.
    pub shares: [TierShare; 3],
}

/// A confusion matrix of tiers, in the order gold, silver, bronze.
#[derive(Debug, Serialize)]
pub struct ConfusionMatrix {
    /// Customer counts, with a row per predicted tier and a column per actual tier.
    pub counts: [[usize; 3]; 3],
    /// The share of customers on the diagonal.
    pub accuracy: Option<f64>,
    /// Sensitivity and specificity for each tier.
    pub tiers: [TierRates; 3],
}

/// One tier's classification rates against the other two tiers.
#[derive(Debug, Serialize)]
pub struct TierRates {
    /// The tier.
    pub tier: Tier,
    /// The true positive rate.
    pub sensitivity: Option<f64>,
    /// The true negative rate.
    pub specificity: Option<f64>,
}

/// One predicted tier's share of a group's totals.
#[derive(Debug, Serialize)]
pub struct TierShare {
    /// The predicted tier.
    pub tier: Tier,
    /// Its share of the customers.
    pub customers: Option<f64>,
    /// Its share of the actual revenue.
    pub revenue: Option<f64>,
}

#[derive(Clone, Copy)]
struct TierAssignment {
    hard: Tier,
    soft: SoftTier,
    actual: Tier,
    revenue: f64,
}

impl TierEvaluation {
    pub(super) fn from_scores(
        snapshot: &ModelSnapshot,
        scores: &[Score],
        holdout: &HoldoutSplit,
    ) -> TierEvaluation {
        let known =
            assign_tiers(scores.iter().map(|score| (score.tier, score.soft_tier)), &holdout.known);
        let values = forecast_new_customer_values(snapshot, holdout);
        let cutoffs = compute_cutoffs(values.iter().copied());
        let tiers = values
            .iter()
            .map(|&value| (cutoffs.assign_tier(value), cutoffs.assign_soft_tier(value)));
        let new = assign_tiers(tiers, &holdout.new);
        TierEvaluation {
            known: GroupTiers::from_assignments(&known),
            new: GroupTiers::from_assignments(&new),
            all: GroupTiers::from_assignments(&[known, new].concat()),
        }
    }
}

/// Returns each new customer's CLV from their first visit to the end of the holdout.
///
/// Building a scorer for every day would dominate the run time. Instead, scorers are built for a
/// grid of days. The visit is scored on the two nearest grid days, and the values are interpolated.
fn forecast_new_customer_values(snapshot: &ModelSnapshot, holdout: &HoldoutSplit) -> Vec<f64> {
    let HoldoutSplit { cutoff, end, new, .. } = holdout;
    let step = (holdout.day_count() - 1) / MAX_SCORER_COUNT + 1;
    let days: Vec<Day> =
        (*cutoff + 1).iter_through(*end).rev().step_by(step as usize).chain([*cutoff]).collect();
    // `days[0]` is the end of the holdout, where the CLV is zero, so it needs no scorer.
    let weighted_values = (1..days.len()).into_par_iter().flat_map_iter(|day_index| {
        let (day, later, earlier) =
            (days[day_index], days[day_index - 1], *days.get(day_index + 1).unwrap_or(cutoff));
        let nearby_customers = new.iter().enumerate().filter(move |(_, customer)| {
            earlier < customer.forecast_day && customer.forecast_day < later
        });
        let scorer = LazyCell::new(move || build_scorer(snapshot, day, *end));
        nearby_customers.filter_map(move |(index, customer)| {
            let neighbour = if customer.forecast_day < day { earlier } else { later };
            let weight = f64::from(customer.forecast_day - neighbour) / f64::from(day - neighbour);
            let mut history = customer.known_history();
            history.visits[0].day = day;
            history.refunds.iter_mut().for_each(|refund| refund.0 = day);
            Some((index, weight * scorer.score_customer(&customer.id, &history)?.clv))
        })
    });
    let mut values = vec![0.0; new.len()];
    for (index, weighted_value) in weighted_values.collect::<Vec<_>>() {
        values[index] += weighted_value;
    }
    values
}

fn compute_cutoffs(values: impl Iterator<Item = f64>) -> TierCutoffs {
    TierCutoffs::from_weighted(values.map(|value| (value, 1.0)).collect())
}

fn assign_tiers(
    predicted: impl Iterator<Item = (Tier, SoftTier)>,
    customers: &[HoldoutCustomer],
) -> Vec<TierAssignment> {
    let revenues = customers.iter().map(|customer| customer.actual_revenue);
    let cutoffs = compute_cutoffs(revenues.clone());
    let assignment = |((hard, soft), revenue)| TierAssignment {
        hard,
        soft,
        actual: cutoffs.assign_tier(revenue),
        revenue,
    };
    predicted.zip(revenues).map(assignment).collect()
}

impl GroupTiers {
    fn from_assignments(assignments: &[TierAssignment]) -> GroupTiers {
        let confusion = |predicted: fn(&TierAssignment) -> Tier| {
            let position = |tier| TIER_ORDER.len() - 1 - tier as usize;
            let mut counts = [[0; 3]; 3];
            for assignment in assignments {
                counts[position(predicted(assignment))][position(assignment.actual)] += 1;
            }
            ConfusionMatrix::from(counts)
        };
        let share = |tier: Tier, weight: fn(&TierAssignment) -> f64| {
            let in_tier = assignments.iter().filter(|assignment| assignment.hard == tier);
            checked_ratio(
                in_tier.map(weight).fold(0.0, |sum, value| sum + value),
                assignments.iter().map(weight).sum(),
            )
        };
        GroupTiers {
            customers: assignments.len(),
            hard: confusion(|assignment| assignment.hard),
            soft: confusion(|&TierAssignment { hard, soft, actual, .. }| {
                if (soft.lower_tier()..=soft.upper_tier()).contains(&actual) {
                    actual
                } else {
                    hard
                }
            }),
            all_bronze_accuracy: confusion(|_| Tier::Bronze).accuracy,
            shares: TIER_ORDER.map(|tier| TierShare {
                tier,
                customers: share(tier, |_| 1.0),
                revenue: share(tier, |assignment| assignment.revenue),
            }),
        }
    }
}

impl From<[[usize; 3]; 3]> for ConfusionMatrix {
    fn from(counts: [[usize; 3]; 3]) -> ConfusionMatrix {
        let share = |numerator: usize, denominator: usize| {
            checked_ratio(numerator as f64, denominator as f64)
        };
        let total: usize = counts.as_flattened().iter().sum();
        let rates = |index: usize| {
            let true_positives = counts[index][index];
            let predicted: usize = counts[index].iter().sum();
            let actual: usize = counts.iter().map(|row| row[index]).sum();
            TierRates {
                tier: TIER_ORDER[index],
                sensitivity: share(true_positives, actual),
                specificity: share(total - actual - (predicted - true_positives), total - actual),
            }
        };
        let accuracy = share((0..3).map(|index| counts[index][index]).sum(), total);
        ConfusionMatrix { counts, accuracy, tiers: std::array::from_fn(rates) }
    }
}
