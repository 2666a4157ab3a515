//! A loyalty programme of known effect.

use regulars_core::customer::{Day, Money};

use super::error::{SimulationSettingError, check_range};

/// The enrolment rules, effects and rewards of a simulated loyalty programme.
#[derive(Clone, Debug, PartialEq)]
pub struct Programme {
    /// The day on which the programme starts.
    pub launch: Day,
    /// The probability of giving an email address at a first visit. Customers who gave one before
    /// the launch are enrolled on the launch day.
    pub automatic_share: f64,
    /// The probability of giving one at each later visit, which selects frequent customers.
    pub sign_up_probability: f64,
    /// Whether `automatic_share` is scaled by the customer's type, which is an unobserved
    /// confounder.
    pub hidden_selection: bool,
    /// The probability that a non-member joins at a visit after the launch, with the same effects.
    pub join_probability: f64,
    /// The relative reduction in members' probability of becoming dormant.
    pub attrition_cut: f64,
    /// The relative increase in active members' visit frequency.
    pub frequency_gain: f64,
    /// The discount on a later visit that a member earns for each `reward_threshold` spent.
    pub reward: Money,
    /// The spend that earns one reward.
    pub reward_threshold: Money,
    /// The probability that an earned reward is redeemed.
    pub redemption_rate: f64,
}

/// A member of the simulated programme.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SimulatedMember {
    /// The customer's index, from 0.
    pub customer: u32,
    /// The launch day for an automatically enrolled member, and a later day for any other.
    pub joined: Day,
}

impl Programme {
    /// A reward of $5 for every $100, with about the effects that Gopalakrishnan et al. found in a
    /// salon.
    pub fn from_launch_day(launch: Day) -> Programme {
        Programme {
            launch,
            automatic_share: 0.25,
            sign_up_probability: 0.05,
            hidden_selection: false,
            join_probability: 0.0,
            attrition_cut: 0.3,
            frequency_gain: 0.05,
            reward: Money(5 * Money::PER_UNIT),
            reward_threshold: Money(100 * Money::PER_UNIT),
            redemption_rate: 0.3,
        }
    }

    pub(super) fn validate(&self) -> Result<(), SimulationSettingError> {
        check_range("the automatic share", self.automatic_share, 0.0, 1.0)?;
        check_range("the sign-up probability", self.sign_up_probability, 0.0, 1.0)?;
        check_range("the join probability", self.join_probability, 0.0, 1.0)?;
        check_range("the attrition cut", self.attrition_cut, -1.0, 1.0)?;
        check_range("the frequency gain", self.frequency_gain, -0.9, 10.0)?;
        check_range("the redemption rate", self.redemption_rate, 0.0, 1.0)
    }
}
