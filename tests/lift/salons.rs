//! Simulated salons with a programme, and repeated trials of the study on them.

use rayon::prelude::*;
use regulars::simulate::{Business, Programme, customer_id};
use regulars_core::analysis::lift::{
    CohortRule, LiftSettings, PurchaseAttributes, VisitLog, VisitLogBuilder, estimate_effects,
};
use regulars_core::customer::BusinessZone;

/// The paper's size: 5,544 customers who arrive in one quarter, 30 months, a launch in the tenth.
pub fn make_quarterly_salon() -> Business {
    let business = Business { customers: 5_544, arrival_days: Some(91), ..Business::default() };
    Business { programme: Some(Programme::from_launch_day(business.start + 274)), ..business }
}

/// Customers arrive throughout, about 5,500 of them before the launch.
pub fn make_growing_salon() -> Business {
    let business = Business { customers: 14_000, ..Business::default() };
    Business { programme: Some(Programme::from_launch_day(business.start + 364)), ..business }
}

pub fn modify_programme(mut business: Business, change: impl Fn(&mut Programme)) -> Business {
    business.programme.as_mut().map(change);
    business
}

pub fn without_effect(business: Business, join_chance: f64) -> Business {
    modify_programme(business, |programme| {
        programme.attrition_cut = 0.0;
        programme.frequency_gain = 0.0;
        programme.join_probability = join_chance;
    })
}

/// Customers with a higher latent visit rate are more likely to be members, regardless of their
/// observed visits.
pub fn with_hidden_selection(business: Business) -> Business {
    modify_programme(business, |programme| {
        programme.hidden_selection = true;
        programme.automatic_share = 0.33;
        programme.sign_up_probability = 0.0;
    })
}

pub fn default_settings(business: &Business) -> LiftSettings {
    LiftSettings::new(business.programme.as_ref().unwrap().launch)
}

pub fn simulate_visit_log(business: &Business) -> VisitLog {
    let simulation = business.simulate().unwrap();
    let (writer, mut builder) =
        (simulation.writer(), VisitLogBuilder::new(BusinessZone::default()));
    for sale in simulation.sales() {
        let attributes = PurchaseAttributes {
            discount: sale.discount,
            reward: sale.is_reward(),
            product: sale.product,
        };
        builder.add_event(writer.to_event(&sale), attributes);
    }
    let members: Vec<_> =
        simulation.members().map(|m| (customer_id(m.customer), m.joined)).collect();
    builder.finish(&members, business.last_day(), &Default::default()).unwrap()
}

/// Statistics over all seeds. `covered_count` is the number of 95% intervals that contain the true
/// lift.
#[derive(Debug)]
pub struct TrialSummary {
    pub true_lift: f64,
    pub mean_lift: f64,
    pub deviation: f64,
    pub interval_width: f64,
    pub covered_count: usize,
}

pub fn run_trials(business: &Business, cohort: CohortRule, seed_count: u64) -> TrialSummary {
    let run_trial = |seed| {
        let business = Business { seed, ..business.clone() };
        let settings = LiftSettings { cohort, draws: 300, ..default_settings(&business) };
        let truth = business.simulate().unwrap().true_lift(260 * 7, 0.10).unwrap();
        let effects = estimate_effects(&simulate_visit_log(&business), &settings);
        (truth, effects.unwrap_or_else(|error| panic!("seed {seed}: {error}")).overall.effect.total)
    };
    let results: Vec<_> = (1..=seed_count).into_par_iter().map(run_trial).collect();
    let mean = |statistic: &dyn Fn(f64, f64, [f64; 2]) -> f64| {
        let figures = results
            .iter()
            .map(|(truth, uplift)| statistic(*truth, uplift.lift, uplift.lift_interval));
        figures.sum::<f64>() / seed_count as f64
    };
    let lift = mean(&|_, lift, _| lift);
    let covered = mean(&|truth, _, [low, high]| (low..=high).contains(&truth).into());
    TrialSummary {
        true_lift: mean(&|truth, _, _| truth),
        mean_lift: lift,
        deviation: mean(&|_, uplift, _| (uplift - lift).powi(2)).sqrt(),
        interval_width: mean(&|_, _, [low, high]| high - low),
        covered_count: (covered * seed_count as f64).round() as usize,
    }
}
