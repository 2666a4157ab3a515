//! The programme's effect on profit, net of the cost of rewards.

use serde::Serialize;

use super::effects::ParameterDraws;
use super::{IntervalEstimate, LiftSettings};

/// Discounted profit per automatic member within the horizon. Fixed costs are excluded.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Profit {
    /// The profit without the programme.
    pub without: IntervalEstimate,
    /// The cost of rewards, which are earned on all of a member's spend and not only on the
    /// increase.
    pub reward_cost: IntervalEstimate,
    /// The margin on the additional revenue, minus `reward_cost`.
    pub change: IntervalEstimate,
    /// The lift at which `change` is zero; `None` if rewards cost at least the margin.
    pub break_even_lift: Option<f64>,
}

impl Profit {
    pub(super) fn new(draws: &ParameterDraws, settings: &LiftSettings) -> Option<Profit> {
        let margin = settings.margin?;
        let reward_share = settings.reward.map_or(0.0, |rule| rule.amount / rule.per_spend);
        let cost_share = reward_share * settings.redemption_rate;
        Some(Profit {
            without: draws.estimate_statistic(|_, without| margin * without),
            reward_cost: draws.estimate_statistic(|with, _| cost_share * with),
            change: draws.estimate_statistic(|with, without| {
                (margin - cost_share) * with - margin * without
            }),
            break_even_lift: (cost_share < margin).then(|| cost_share / (margin - cost_share)),
        })
    }
}
