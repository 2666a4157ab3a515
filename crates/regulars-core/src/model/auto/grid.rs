//! A grid of latent classes, by visit frequency and dormancy rate, that share a few parameters.

use std::array::from_fn;
use std::sync::LazyLock;

use statrs::function::logistic::logistic;

use crate::model::estimate::{ParameterPrior, ParameterScale};
use crate::model::mixture::{CohortBins, LatentClass, MixtureFamily};

/// The last frequency represents one-time customers.
const FREQUENCY_COUNT: usize = 32;
/// Standard scores of the dormancy rate's logit, and their weights.
const DORMANCY_LOGIT_NODES: [(f64, f64); 3] = [(-1.2, 0.3), (0.0, 0.4), (1.2, 0.3)];
pub(super) const CLASS_COUNT: usize = FREQUENCY_COUNT * DORMANCY_LOGIT_NODES.len();

/// Slopes are per unit of `ln(gap / REFERENCE_GAP_DAYS)`.
const REFERENCE_GAP_DAYS: f64 = 45.0;
/// The centres of the Gaussian kernels that adjust the unimodal distribution of log mean gaps.
const KERNEL_CENTRE_DAYS: [f64; 6] = [1.5, 4.0, 10.0, 25.0, 60.0, 150.0];

/// Each frequency's log mean gap and quadrature weight. The nodes are densest at short gaps, where
/// customers have enough visits to be distinguished.
static LN_GAP_NODES: LazyLock<[(f64, f64); FREQUENCY_COUNT]> = LazyLock::new(|| {
    from_fn(|frequency_index| {
        let x = frequency_index as f64 / (FREQUENCY_COUNT - 1) as f64;
        (0.02 + 4.4 * x + 2.6 * x.powi(4), 4.4 + 10.4 * x.powi(3))
    })
});

pub(super) struct ClassGrid;

/// Declares each parameter once: its name, its scale, and its prior's median and standard
/// deviation. The names are the keys of the model's JSON.
macro_rules! define_grid_parameters {
    ($($(#[$doc:meta])* $name:ident: $scale:ident, $median:literal, $deviation:literal;)*) => {
        /// The unconstrained parameters by name: logarithms, logits and slopes.
        pub(super) struct GridParameters<'a> {
            $($(#[$doc])* pub $name: f64,)*
            kernel_heights: &'a [f64],
        }

        impl GridParameters<'_> {
            pub fn new(unconstrained: &[f64]) -> GridParameters<'_> {
                let [$($name,)* ref kernel_heights @ ..] = *unconstrained else {
                    panic!("{} values are too few for the grid's parameters", unconstrained.len());
                };
                GridParameters { $($name,)* kernel_heights }
            }

            fn build_priors() -> Vec<ParameterPrior> {
                vec![$(ParameterPrior::new(
                    stringify!($name), ParameterScale::$scale, $median, $deviation
                )),*]
            }
        }
    };
}

define_grid_parameters! {
    /// The shape parameter of a regular gap: 1 is memoryless, and 10 is nearly periodic.
    regularity: Positive, 2.0, 0.8;
    regularity_by_gap: Signed, 0.0, 0.2;
    erratic_share: Probability, 0.12, 0.5;
    erratic_by_fickleness: Signed, 0.0, 1.0;
    /// The mean erratic gap, as a fraction of [`MAX_ERRATIC_GAP_RATIO`] regular gaps.
    erratic_length: Probability, 0.4, 0.4;
    erratic_regularity: Positive, 0.7, 0.3;
    /// The probability of dormancy after each visit.
    dormancy_rate: Probability, 0.12, 1.0;
    dormancy_by_gap: Signed, 0.7, 0.15;
    dormancy_spread: Positive, 1.2, 0.5;
    /// The fraction of dormant customers who never return.
    lost_share: Probability, 0.3, 0.7;
    /// The return rate, as a fraction of the maximum that [`MIN_MEAN_DORMANCY`] allows.
    return_speed: Probability, 0.4, 1.0;
    /// The yearly rate of permanent loss that applies to every class.
    attrition: Positive, 0.06, 0.3;
    median_gap_days: Positive, 60.0, 1.5;
    gap_spread: Positive, 1.0, 0.4;
    fickle_odds: Positive, 1.0, 0.4;
    one_off_odds: Positive, 0.2, 0.7;
    /// The weight of customers acquired before the log began, among its early first visits.
    older_than_log: Positive, 0.1, 2.5;
    gap_by_first_spend: Signed, 0.0, 0.3;
    fickleness_by_first_spend: Signed, 0.0, 0.3;
}

const MAX_ERRATIC_GAP_RATIO: f64 = 3.0;
/// The minimum mean duration of dormancy: a number of days plus a multiple of the class's gap.
const MIN_MEAN_DORMANCY: (f64, f64) = (120.0, 4.0);
/// An exactly periodic class would give zero likelihood to a single late visit.
const MAX_REGULARITY: f64 = 50.0;

/// A class's frequency index, `ln(gap / REFERENCE_GAP_DAYS)`, and dormancy logit node.
fn grid_coordinates(class: usize) -> (usize, f64, f64) {
    let frequency_index = class / DORMANCY_LOGIT_NODES.len();
    (
        frequency_index,
        LN_GAP_NODES[frequency_index].0 - REFERENCE_GAP_DAYS.ln(),
        DORMANCY_LOGIT_NODES[class % DORMANCY_LOGIT_NODES.len()].0,
    )
}

/// One class of the grid. An active customer's gap is a mixture of a regular component and an
/// erratic one. The erratic component covers quick follow-ups and pauses, so that dormancy has to
/// explain only long absences.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct GridClass {
    pub mean_gap: f64,
    regularity: f64,
    erratic_share: f64,
    erratic_gap: f64,
    erratic_regularity: f64,
    dormancy_rate: f64,
    return_rate: f64,
    loss_rate: f64,
}

impl LatentClass for GridClass {
    fn transition_rates(&self) -> (f64, f64) {
        (self.dormancy_rate, self.return_rate)
    }

    fn loss_rate(&self) -> f64 {
        self.loss_rate
    }

    /// Each component is one day plus a negative binomial, the discrete analogue of a gamma.
    fn active_gap_masses(&self, periods: usize) -> Vec<f64> {
        let components = [
            (1.0 - self.erratic_share, self.mean_gap - 1.0, self.regularity),
            (self.erratic_share, self.erratic_gap - 1.0, self.erratic_regularity),
        ];
        let odds = components.map(|(_, mean, shape)| mean / (mean + shape));
        let mut terms =
            components.map(|(share, mean, shape)| share * (1.0 + mean / shape).powf(-shape));
        let mut masses = vec![0.0; periods];
        for (days, mass) in (0..).map(f64::from).zip(&mut masses) {
            *mass = terms[0] + terms[1];
            if *mass < 1e-18 && days > self.mean_gap {
                break;
            }
            let inverse = 1.0 / (days + 1.0);
            terms = from_fn(|component| {
                terms[component] * (odds[component] * (days + components[component].2) * inverse)
            });
        }
        masses
    }
}

impl MixtureFamily<CLASS_COUNT> for ClassGrid {
    type Component = GridClass;
    const COHORT_COUNT: usize = CohortBins::COUNT;

    fn parameters(&self) -> Vec<ParameterPrior> {
        let kernel = |gap| {
            ParameterPrior::new(format!("excess_near_{gap}_days"), ParameterScale::Signed, 0.0, 1.0)
        };
        GridParameters::build_priors().into_iter().chain(KERNEL_CENTRE_DAYS.map(kernel)).collect()
    }

    fn build_classes(&self, unconstrained: &[f64]) -> [GridClass; CLASS_COUNT] {
        let parameters = GridParameters::new(unconstrained);
        let (spread, lost_share) =
            (parameters.dormancy_spread.exp(), logistic(parameters.lost_share));
        let (erratic_length, return_speed) =
            (logistic(parameters.erratic_length), logistic(parameters.return_speed));
        let (erratic_regularity, attrition) =
            (parameters.erratic_regularity.exp(), parameters.attrition.exp());
        from_fn(|class| {
            let (frequency_index, ln_gap_ratio, dormancy_node) = grid_coordinates(class);
            let gap = REFERENCE_GAP_DAYS * ln_gap_ratio.exp();
            let p_lapse = logistic(
                parameters.dormancy_rate
                    + parameters.dormancy_by_gap * ln_gap_ratio
                    + spread * dormancy_node,
            );
            let p_not_lost = 1.0 - p_lapse * lost_share;
            let p_retained = if frequency_index == FREQUENCY_COUNT - 1 {
                0.0
            } else {
                p_not_lost * (-attrition * gap / 365.0).exp()
            };
            let irregularity =
                (-parameters.regularity - parameters.regularity_by_gap * ln_gap_ratio).exp();
            GridClass {
                mean_gap: gap,
                regularity: 1.0 / (irregularity + 1.0 / MAX_REGULARITY),
                erratic_share: logistic(
                    parameters.erratic_share + parameters.erratic_by_fickleness * dormancy_node,
                ),
                erratic_gap: 1.0 + MAX_ERRATIC_GAP_RATIO * erratic_length * gap,
                erratic_regularity,
                dormancy_rate: p_lapse * (1.0 - lost_share) / p_not_lost,
                return_rate: return_speed / (MIN_MEAN_DORMANCY.0 + MIN_MEAN_DORMANCY.1 * gap),
                loss_rate: 1.0 - p_retained,
            }
        })
    }

    fn compute_weights(
        &self,
        unconstrained: &[f64],
        classes: &[GridClass; CLASS_COUNT],
    ) -> Vec<[f64; CLASS_COUNT]> {
        const BUSINESS_AGE_DAYS: f64 = 1500.0;
        let parameters = GridParameters::new(unconstrained);
        let mut frequency_weights = LN_GAP_NODES.map(|(ln_gap, width)| {
            let z = (ln_gap - parameters.median_gap_days) / parameters.gap_spread.exp();
            let kernel =
                |(gap, height): (&f64, &f64)| height * (-(ln_gap - gap.ln()).powi(2)).exp();
            let ln_adjustment: f64 =
                KERNEL_CENTRE_DAYS.iter().zip(parameters.kernel_heights).map(kernel).sum();
            // Student's t with 10 degrees of freedom, whose tails allow very frequent customers.
            width * ln_adjustment.exp() * (1.0 + z * z / 10.0).powf(-5.5)
        });
        frequency_weights[FREQUENCY_COUNT - 1] = parameters.one_off_odds.exp()
            * frequency_weights[..FREQUENCY_COUNT - 1].iter().sum::<f64>();
        let weights_by_spend =
            CohortBins::spend_scores().map(|spend_score| -> [f64; CLASS_COUNT] {
                from_fn(|class| {
                    let (frequency_index, ln_gap_ratio, dormancy_node) = grid_coordinates(class);
                    let spend_coefficient = parameters.gap_by_first_spend * ln_gap_ratio
                        + parameters.fickleness_by_first_spend * dormancy_node;
                    let node_weight = DORMANCY_LOGIT_NODES[class % DORMANCY_LOGIT_NODES.len()].1;
                    frequency_weights[frequency_index]
                        * node_weight
                        * (parameters.fickle_odds * dormancy_node + spend_score * spend_coefficient)
                            .exp()
                })
            });
        // Customers acquired before the log began are concentrated in classes with high retention,
        // and the most frequent of them are observed first.
        let preexisting_scale = parameters.older_than_log.exp();
        let preexisting_odds = classes.map(|class| {
            let p_retained = (1.0 - class.dormancy_rate) * (1.0 - class.loss_rate);
            preexisting_scale * p_retained / (1.0 - p_retained + class.mean_gap / BUSINESS_AGE_DAYS)
        });
        let weights_for_arrival = |days: f64| {
            let p_unobserved: [f64; FREQUENCY_COUNT] = from_fn(|frequency_index| {
                (-days / classes[frequency_index * DORMANCY_LOGIT_NODES.len()].mean_gap).exp()
            });
            let preexisting_factor = |class: usize| {
                1.0 + preexisting_odds[class] * p_unobserved[class / DORMANCY_LOGIT_NODES.len()]
            };
            weights_by_spend
                .each_ref()
                .map(|weights| from_fn(|class| weights[class] * preexisting_factor(class)))
        };
        CohortBins::arrival_midpoints().into_iter().flat_map(weights_for_arrival).collect()
    }
}
