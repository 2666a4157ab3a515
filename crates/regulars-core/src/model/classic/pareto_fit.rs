//! The exact Pareto/NBD likelihood of many customers at once.
//!
//! Customers with the same repeat count integrate the same function between whole days. After one
//! backward pass over those days, each distinct customer costs one exponential and one logarithm.

use statrs::function::gamma::digamma;

use super::pareto::{PARAMETER_NAMES, ParetoNbd};
use super::recency_frequency::{RecencyFrequencyDays, days_to_weeks, mean_gap_weeks};
use crate::model::ParameterEstimates;
use crate::model::numeric::optimise::{Objective, fit_rows, sum_in_chunks};
use crate::model::numeric::quadrature::integrate_survivals;
use crate::model::numeric::vector_ops::add_scaled;

pub(in crate::model) fn fit_pareto(rows: &[RecencyFrequencyDays]) -> ParameterEstimates {
    let ln_gap = mean_gap_weeks(rows).ln();
    let start = [0.0, ln_gap, -0.5, ln_gap + 1.5];
    let (optimum, covariance) = fit_rows(rows, &start, build_objective);
    ParameterEstimates::new(&PARAMETER_NAMES, &optimum, covariance.as_ref())
}

fn build_objective(rows: Vec<RecencyFrequencyDays>) -> impl Objective {
    const MIN_PARALLEL_ROW_COUNT: usize = 5_000;
    let rows = RecencyFrequencyDays::count_distinct(rows);
    let groups: Vec<_> =
        rows.chunk_by(|a, b| a.0.repeats == b.0.repeats).map(RepeatGroup::new).collect();
    let chunk_len = if rows.len() < MIN_PARALLEL_ROW_COUNT { groups.len() } else { 2 };
    move |unconstrained: &[f64], gradient: &mut [f64]| {
        let [r, alpha, s, beta] = std::array::from_fn(|index| unconstrained[index].exp());
        let model = ParetoNbd { r, alpha, s, beta };
        sum_in_chunks(&groups, chunk_len, gradient, |groups, gradient| {
            groups.iter().map(|group| group.log_likelihood(&model, gradient)).sum()
        })
    }
}

/// The customers with the same repeat count.
struct RepeatGroup {
    repeats: f64,
    /// Each distinct last visit and age, ascending.
    days: Vec<u16>,
    /// The indices in `days` of a last visit and an age, and the number of customers with them.
    members: Vec<(u16, u16, f64)>,
}

/// The terms of the likelihood at one day. Gradients are with respect to the parameters'
/// logarithms.
#[derive(Clone, Copy, Default)]
struct Knot {
    /// The log probability of being alive on this day with exactly the group's repeat count.
    ln_alive: f64,
    ln_alive_gradient: [f64; 4],
    /// The probability of a later dropout with no further visit, given survival to this day.
    p_dropout: f64,
    dropout_gradient: [f64; 4],
}

impl RepeatGroup {
    fn new(rows: &[(RecencyFrequencyDays, f64)]) -> RepeatGroup {
        let mut days: Vec<u16> =
            rows.iter().flat_map(|(row, _)| [row.last_visit, row.age]).collect();
        days.sort_unstable();
        days.dedup();
        let index_of = |day| days.partition_point(|&other| other < day) as u16;
        let members =
            rows.iter().map(|&(row, count)| (index_of(row.last_visit), index_of(row.age), count));
        RepeatGroup { repeats: rows[0].0.repeats.into(), members: members.collect(), days }
    }

    fn compute_knots(&self, model: &ParetoNbd) -> Vec<Knot> {
        let [purchase, dropout] = model.survival_functions(self.repeats, 0.0);
        let derivatives_at = |t: f64, logs: [f64; 2]| {
            [
                logs[0] * model.r / purchase.shape,
                t * purchase.hazard_at(t),
                logs[1],
                t * dropout.hazard_at(t),
            ]
        };
        let mut knots = vec![Knot::default(); self.days.len()];
        for (index, &day) in self.days.iter().enumerate().rev() {
            let from = days_to_weeks(day);
            let logs = [purchase.ln_at(from), dropout.ln_at(from)];
            let mut knot = Knot {
                ln_alive: logs[0] + logs[1],
                ln_alive_gradient: derivatives_at(from, logs),
                ..Knot::default()
            };
            if let Some(next) = knots.get(index + 1) {
                let survival_to_next = (next.ln_alive - knot.ln_alive).exp();
                knot.p_dropout = survival_to_next * next.p_dropout;
                knot.dropout_gradient =
                    next.dropout_gradient.map(|derivative| survival_to_next * derivative);
                let survivals = [purchase, dropout].map(|survival| survival.conditional_on(from));
                integrate_survivals(
                    survivals,
                    days_to_weeks(self.days[index + 1] - day),
                    |t, weight, log_increments| {
                        let t = from + t;
                        let mut derivatives = derivatives_at(
                            t,
                            [logs[0] + log_increments[0], logs[1] + log_increments[1]],
                        );
                        derivatives[2] += 1.0;
                        derivatives[3] -= model.beta / (model.beta + t);
                        let density = weight * dropout.hazard_at(t);
                        knot.p_dropout += density;
                        add_scaled(&mut knot.dropout_gradient, density, &derivatives);
                    },
                );
            }
            knots[index] = knot;
        }
        knots
    }

    fn log_likelihood(&self, model: &ParetoNbd, gradient: &mut [f64]) -> f64 {
        let knots = self.compute_knots(model);
        let (mut total, mut customer_count, mut derivatives) = (0.0, 0.0, [0.0; 4]);
        for &(last, now, count) in &self.members {
            let (last, now) = (&knots[usize::from(last)], &knots[usize::from(now)]);
            let survival_to_now = (now.ln_alive - last.ln_alive).exp();
            let p_no_visit = last.p_dropout + survival_to_now * (1.0 - now.p_dropout);
            total += count * (last.ln_alive + p_no_visit.ln());
            customer_count += count;
            let share = count / p_no_visit;
            for (index, derivative) in derivatives.iter_mut().enumerate() {
                let tail_derivative = now.ln_alive_gradient[index] - now.dropout_gradient[index];
                *derivative +=
                    share * (last.dropout_gradient[index] + survival_to_now * tail_derivative);
            }
        }
        derivatives[0] +=
            customer_count * model.r * (digamma(model.r + self.repeats) - digamma(model.r));
        derivatives[1] -= customer_count * self.repeats;
        add_scaled(gradient, 1.0, &derivatives);
        total + customer_count * model.ln_count_factor(self.repeats)
    }
}
