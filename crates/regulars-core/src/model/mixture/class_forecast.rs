//! One class's forecast over the horizon for each length of open gap, by the renewal equation.

use super::clock::MAX_GAP_TICKS;
use super::family::LatentClass;
use crate::model::GapTable;
use crate::model::numeric::vector_ops::dot_product;

/// The renewal equation's cost is quadratic in the horizon, so beyond this many periods the visit
/// probability is extrapolated geometrically.
const MAX_EXACT_HORIZON: usize = 2_000;

/// Expectations over the horizon: the indicator of any visit, visits, visits squared, discounted
/// visits, and the time to the first visit (zero if there is none).
pub(super) type HorizonMoments = [f64; 5];
pub(super) const DISCOUNTED_VISITS_INDEX: usize = 3;

pub(super) struct ClassForecast {
    pub table: GapTable,
    /// Indexed by open gap.
    pub if_active: Vec<HorizonMoments>,
    /// Indexed by open gap: the probability of being dormant but not permanently lost.
    pub p_temporarily_dormant: Vec<f64>,
    pub if_dormant: HorizonMoments,
}

impl ClassForecast {
    pub fn new(
        class: &impl LatentClass,
        horizon: usize,
        discount_per_period: f64,
    ) -> ClassForecast {
        let (dormancy_rate, return_rate) = class.transition_rates();
        let active_gaps = class.active_gap_masses(MAX_GAP_TICKS + horizon);
        let table = GapTable::from_active_gaps(dormancy_rate, return_rate, &active_gaps);
        let table_with_loss = table.clone().with_loss(class.loss_rate());
        let conditional_moments =
            compute_conditional_moments(&table_with_loss, horizon, discount_per_period);
        let moments_after = |table: &GapTable, open_gap: usize| -> HorizonMoments {
            let later_masses = &table.columns()[0][open_gap + 1..];
            let survival = table.survival_at(open_gap).max(f64::MIN_POSITIVE);
            conditional_moments
                .each_ref()
                .map(|column| dot_product(later_masses, column) / survival)
        };
        let dormant_table = GapTable::from_active_gaps(1.0, return_rate, &active_gaps[..=horizon]);
        let if_dormant = moments_after(&dormant_table, 1);

        // An active customer's moments vary slowly with the open gap, so they are interpolated.
        let mut if_active = vec![moments_after(&table, 0)];
        while if_active.len() <= MAX_GAP_TICKS {
            let from = if_active.len() - 1;
            let to = (from + 1 + from / 10).min(MAX_GAP_TICKS);
            let (start, dormant, marginal) =
                (if_active[from], table.p_dormant(to), moments_after(&table, to));
            let end: HorizonMoments = std::array::from_fn(|moment| {
                // If P(active) is near zero, the subtraction leaves only rounding error.
                if dormant > 1.0 - 1e-6 || table.survival_at(to) < 1e-12 {
                    return start[moment];
                }
                ((marginal[moment] - dormant * if_dormant[moment]) / (1.0 - dormant)).max(0.0)
            });
            if_active.extend((1..=to - from).map(|step| -> HorizonMoments {
                let fraction = step as f64 / (to - from) as f64;
                std::array::from_fn(|moment| {
                    start[moment] + fraction * (end[moment] - start[moment])
                })
            }));
        }
        let p_temporarily_dormant = (0..=MAX_GAP_TICKS).map(|open_gap| {
            let p_retained = (1.0 - class.loss_rate()) * table.survival_at(open_gap);
            table.p_dormant(open_gap) * p_retained
                / table_with_loss.survival_at(open_gap).max(f64::MIN_POSITIVE)
        });
        ClassForecast {
            p_temporarily_dormant: p_temporarily_dormant.collect(),
            table: table_with_loss,
            if_active,
            if_dormant,
        }
    }
}

/// Each of the [`HorizonMoments`], given that the first visit is in period 1, 2, ... `horizon`.
fn compute_conditional_moments(
    table: &GapTable,
    horizon: usize,
    discount_per_period: f64,
) -> [Vec<f64>; 5] {
    let exact = horizon.min(MAX_EXACT_HORIZON);
    let mut probabilities = table.visit_probabilities_until(exact);
    let trend = (probabilities[exact] / probabilities[exact - 1]).min(1.0);
    (exact..horizon).for_each(|n| probabilities.push(probabilities[n] * trend));
    let reversed: Vec<f64> = probabilities[1..=exact].iter().rev().copied().collect();

    let mut columns = [0; 5].map(|_| vec![0.0; horizon]);
    let factor = (-discount_per_period).exp();
    let (mut visits, mut pairs, mut discounted, mut discount_factor) = (0.0, 0.0, 0.0, 1.0);
    let mut new_pairs = 0.0;
    for (remaining, probability) in probabilities[..horizon].iter().enumerate() {
        // Pairs of visits whose later one is `remaining` periods after the first visit.
        new_pairs = match remaining {
            0 => 0.0,
            _ if remaining <= exact => {
                dot_product(&probabilities[..remaining], &reversed[exact - remaining..])
            }
            _ => new_pairs * trend + probabilities[remaining / 2].powi(2),
        };
        visits += probability;
        pairs += new_pairs;
        discounted += probability * discount_factor;
        discount_factor *= factor;
        let first = (horizon - remaining) as f64;
        let present_value = discounted * (-discount_per_period * first).exp();
        let moments: HorizonMoments = [1.0, visits, visits + 2.0 * pairs, present_value, first];
        columns
            .iter_mut()
            .zip(moments)
            .for_each(|(column, moment)| column[horizon - remaining - 1] = moment);
    }
    columns
}
