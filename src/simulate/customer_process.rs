//! One customer's visit process. Each has its own random generator, so it can be replayed alone.

use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Gamma, StandardNormal};
use rand_pcg::Pcg64Mcg;
use regulars_core::customer::{Day, Money};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::trading_clock::TradingClock;
use super::{Business, CustomerType, Programme, Sale, SimulationSettingError};

/// Standard deviations on the log scale: between customers of a customer_type, and between visits.
const GAP_LOG_DEVIATION: f64 = 0.2;
const SPEND_LOG_DEVIATION: f64 = 0.2;
const AMOUNT_LOG_DEVIATION: f64 = 0.12;
const PRODUCT_PROBABILITY: f64 = 0.08;
/// The price of a product, relative to the customer's mean spend.
const PRODUCT_PRICE_RATIO: f64 = 0.6;
const OPENING_SECOND: f64 = 9.0 * 3600.0;
const OPEN_SECONDS: f64 = 10.0 * 3600.0;

/// A validated business, with its clock and gap distributions precomputed.
#[derive(Clone, Debug)]
pub(super) struct SimulationContext {
    pub business: Business,
    pub clock: TradingClock,
    /// By customer type: the gap distribution, scaled to a mean of 1.
    gap_distributions: Vec<Gamma<f64>>,
}

impl SimulationContext {
    pub fn new(business: Business) -> Result<SimulationContext, SimulationSettingError> {
        business.validate()?;
        let build_distribution = |&CustomerType { regularity, .. }| {
            Gamma::new(regularity, regularity.recip()).map_err(|_| {
                SimulationSettingError::new("regularity", regularity, "a valid gamma shape")
            })
        };
        let gap_distributions =
            business.customer_types.iter().map(build_distribution).collect::<Result<_, _>>()?;
        Ok(SimulationContext { clock: TradingClock::new(&business), gap_distributions, business })
    }
}

#[derive(Clone, Debug)]
pub(super) struct CustomerProcess {
    rng: Pcg64Mcg,
    customer: u32,
    shop: u32,
    type_index: usize,
    gap_days: f64,
    pub spend: f64,
    /// The trading time of the next visit.
    pub next_time: f64,
    /// The trading time from which the customer is active again after the last visit.
    pub active_from: f64,
    pub joined: Option<Day>,
    reward_progress: Money,
    holds_reward: bool,
    has_visited: bool,
}

impl CustomerProcess {
    pub fn new(context: &SimulationContext, customer: u32) -> CustomerProcess {
        let business = &context.business;
        let mut rng =
            Pcg64Mcg::seed_from_u64(xxh3_64_with_seed(&customer.to_le_bytes(), business.seed));
        let mut remaining_share = rng.random::<f64>()
            * business.customer_types.iter().map(|customer_type| customer_type.share).sum::<f64>();
        let type_index = business.customer_types.iter().position(|customer_type| {
            remaining_share -= customer_type.share;
            remaining_share < 0.0
        });
        let type_index = type_index.unwrap_or(0);
        let customer_type = &business.customer_types[type_index];
        let last_arrival = business.start + business.arrival_days.unwrap_or(business.days);
        let arrival = rng.random::<f64>() * context.clock.day_start_time(last_arrival);
        let enrolment = rng.random::<f64>();
        let automatic = business.programme.as_ref().filter(|programme| {
            let propensity =
                if programme.hidden_selection { customer_type.enrolment_propensity } else { 1.0 };
            arrival < context.clock.day_start_time(programme.launch)
                && enrolment < programme.automatic_share * propensity
        });
        CustomerProcess {
            customer,
            type_index,
            shop: (rng.random::<f64>() * f64::from(business.shops)) as u32,
            gap_days: customer_type.gap_days * draw_log_normal(&mut rng, GAP_LOG_DEVIATION),
            spend: customer_type.spend * draw_log_normal(&mut rng, SPEND_LOG_DEVIATION),
            next_time: arrival,
            active_from: arrival,
            joined: automatic.map(|programme| programme.launch),
            reward_progress: Money::ZERO,
            holds_reward: false,
            has_visited: false,
            rng,
        }
    }

    /// Returns the next visit and draws the one after it. `None` after the log's end.
    pub fn simulate_visit(&mut self, context: &SimulationContext) -> Option<Sale> {
        let (day, share_of_day) = context.clock.find_day(self.next_time)?;
        // Drawn even without a programme, so that a programme does not shift the other draws.
        let (join_draw, redemption_draw) = self.rng.random::<(f64, f64)>();
        let product = self.rng.random_bool(PRODUCT_PROBABILITY);
        let amount_factor = draw_log_normal(&mut self.rng, AMOUNT_LOG_DEVIATION)
            + f64::from(product) * PRODUCT_PRICE_RATIO;
        let gross_amount =
            Money((self.spend * amount_factor * 100.0).round() as i64 * (Money::PER_UNIT / 100));

        let mut discount = Money::ZERO;
        if let Some(programme) = &context.business.programme {
            if day < programme.launch
                && self.has_visited
                && join_draw < programme.sign_up_probability
            {
                self.joined = Some(programme.launch);
            }
            if day > programme.launch && join_draw < programme.join_probability {
                self.joined.get_or_insert(day);
            }
            if self.joined.is_some_and(|joined| joined <= day) {
                discount = self.apply_reward(programme, gross_amount, redemption_draw);
            }
        }
        self.has_visited = true;

        let effects = context.business.programme.as_ref().zip(self.joined);
        let effects =
            effects.map(|(programme, joined)| (programme, context.clock.day_start_time(joined)));
        self.draw_next_visit(context, day, effects);
        self.next_time = self.next_time.max(context.clock.day_start_time(day + 1));
        Some(Sale {
            customer: self.customer,
            day,
            second: (OPENING_SECOND + share_of_day * OPEN_SECONDS) as u32,
            amount: gross_amount - discount,
            discount,
            product,
            shop: self.shop,
            number: 0,
        })
    }

    /// Redeems any held reward, accrues progress towards the next, and returns the discount.
    fn apply_reward(
        &mut self,
        programme: &Programme,
        gross_amount: Money,
        redemption_draw: f64,
    ) -> Money {
        let discount =
            if self.holds_reward { programme.reward.min(gross_amount) } else { Money::ZERO };
        self.reward_progress += gross_amount - discount;
        let earned = self.reward_progress >= programme.reward_threshold;
        if earned {
            self.reward_progress = self.reward_progress - programme.reward_threshold;
        }
        self.holds_reward = earned && redemption_draw < programme.redemption_rate;
        discount
    }

    /// `effects` holds a programme and the trading time from which it affects this customer.
    pub fn draw_next_visit(
        &mut self,
        context: &SimulationContext,
        day: Day,
        effects: Option<(&Programme, f64)>,
    ) {
        let customer_type = &context.business.customer_types[self.type_index];
        let dormancy_draw = self.rng.random::<f64>();
        let dormancy_duration = self.rng.sample::<f64, _>(Exp1) / customer_type.return_rate;
        let gap = self.gap_days * self.rng.sample(context.gap_distributions[self.type_index]);

        let downturn = context.business.downturn.filter(|downturn| downturn.from <= day);
        let active_effects = effects.filter(|&(_, from)| from <= self.next_time);
        let dormancy_rate = customer_type.dormancy_rate
            * downturn.map_or(1.0, |downturn| downturn.dormancy_factor)
            * active_effects.map_or(1.0, |(programme, _)| 1.0 - programme.attrition_cut);
        self.active_from =
            self.next_time + if dormancy_draw < dormancy_rate { dormancy_duration } else { 0.0 };

        let gap_reduction = effects.map_or(0.0, |(programme, from)| {
            let member_duration = (gap - (from - self.active_from).max(0.0)).max(0.0);
            member_duration - member_duration / (1.0 + programme.frequency_gain)
        });
        self.next_time = self.active_from + gap - gap_reduction;
    }

    /// A copy of this customer at time zero, with an independent random stream for each
    /// `replicate`.
    pub fn fork_at_time_zero(&self, replicate: u64) -> CustomerProcess {
        let seed = self.rng.clone().random::<u64>().wrapping_add(replicate);
        CustomerProcess { rng: Pcg64Mcg::seed_from_u64(seed), next_time: 0.0, ..self.clone() }
    }
}

/// A log-normal factor with a mean of one.
fn draw_log_normal(rng: &mut Pcg64Mcg, deviation: f64) -> f64 {
    (deviation * (rng.sample::<f64, _>(StandardNormal) - deviation / 2.0)).exp()
}
