//! A member's expected discounted visits with the programme and in the counterfactual without it.

use super::parameters::{PrePostModel, tabulate_hazards};
use crate::customer::Days;
use crate::model::GapTable;

/// The paper's year of 52 weeks, so that the weekly rate is 1/52 of the yearly rate.
const YEAR_DAYS: f64 = 364.0;

/// Computes the expected discounted number of visits that follow a visit, within a horizon.
#[derive(Clone, Copy, Debug)]
pub struct VisitValuation {
    period_count: usize,
    discount_factor: f64,
}

/// A member's expected discounted visit count in four scenarios.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DiscountedVisits {
    /// With the programme.
    pub with: f64,
    /// Without the programme.
    pub without: f64,
    /// With only the programme's effect on dormancy.
    pub attrition_only: f64,
    /// With only the programme's effect on the visit hazard.
    pub frequency_only: f64,
}

impl VisitValuation {
    /// Creates a valuation over `horizon`, with `yearly_rate` compounded every `period`.
    pub fn new(period: Days, horizon: Days, yearly_rate: f64) -> VisitValuation {
        let discount_factor = (1.0 + yearly_rate * f64::from(period.0) / YEAR_DAYS).recip();
        VisitValuation { period_count: (horizon.0 / period.0) as usize, discount_factor }
    }

    /// Returns the members' discounted visits in each scenario. The counterfactual uses their
    /// post-launch dormancy rate and hazards, minus the difference-in-differences of each.
    pub fn compute_visits(
        &self,
        members: &PrePostModel,
        controls: &PrePostModel,
    ) -> DiscountedVisits {
        let scenarios = self.build_scenarios(members, controls);
        let [with, without, attrition_only, frequency_only] = [
            (WITH_PROGRAMME, WITH_PROGRAMME),
            (WITHOUT_PROGRAMME, WITHOUT_PROGRAMME),
            (WITH_PROGRAMME, WITHOUT_PROGRAMME),
            (WITHOUT_PROGRAMME, WITH_PROGRAMME),
        ]
        .map(|(attrition, frequency)| self.sum_discounted_visits(&scenarios, attrition, frequency));
        DiscountedVisits { with, without, attrition_only, frequency_only }
    }

    /// Computes only `with` and `without`, at half the cost of [`VisitValuation::compute_visits`].
    pub(in crate::analysis::lift) fn compute_total_visits(
        &self,
        members: &PrePostModel,
        controls: &PrePostModel,
    ) -> DiscountedVisits {
        let scenarios = self.build_scenarios(members, controls);
        let [with, without] = [WITH_PROGRAMME, WITHOUT_PROGRAMME]
            .map(|scenario| self.sum_discounted_visits(&scenarios, scenario, scenario));
        DiscountedVisits { with, without, ..DiscountedVisits::default() }
    }

    fn build_scenarios(&self, members: &PrePostModel, controls: &PrePostModel) -> Scenarios {
        let [with, members_before, controls_after, controls_before] =
            [members.after, members.before, controls.after, controls.before]
                .map(|parameters| tabulate_hazards(&parameters, self.period_count));
        let without = (0..with.len())
            .map(|d| (members_before[d] + controls_after[d] - controls_before[d]).clamp(0.0, 1.0))
            .collect();
        let rate = members.after.dormancy_rate;
        Scenarios {
            dormancy_rates: [rate, (rate - members.dormancy_effect(controls)).clamp(0.0, 1.0)],
            hazards: [with, without],
            return_rate: members.after.return_rate,
        }
    }

    fn sum_discounted_visits(
        &self,
        scenarios: &Scenarios,
        attrition: usize,
        frequency: usize,
    ) -> f64 {
        let hazard = |duration: usize| scenarios.hazards[frequency][duration];
        let dormancy_rate = scenarios.dormancy_rates[attrition];
        let table = GapTable::new(dormancy_rate, scenarios.return_rate, hazard, self.period_count);
        let probabilities = table.visit_probabilities();
        probabilities[1..]
            .iter()
            .rev()
            .fold(0.0, |later, probability| (probability + later) * self.discount_factor)
    }
}

const WITH_PROGRAMME: usize = 0;
const WITHOUT_PROGRAMME: usize = 1;

/// The members' parameters, indexed by `WITH_PROGRAMME` and `WITHOUT_PROGRAMME`.
struct Scenarios {
    dormancy_rates: [f64; 2],
    hazards: [Vec<f64>; 2],
    return_rate: f64,
}
