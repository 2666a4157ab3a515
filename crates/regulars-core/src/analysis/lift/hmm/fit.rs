//! Fits members and controls separately, with one latent class or a mixture of two.
//!
//! The likelihood is flat in some directions: a segment of frequent visitors has almost no dormancy
//! before the launch. Draws from the Hessian alone would be implausible there. Both groups are
//! therefore fitted jointly first, and each group then gets a weak normal prior centred on the
//! joint fit. The shared starting point also prevents label switching between the groups' classes.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use statrs::function::logistic::{logistic, logit};

use super::PrePostModel;
use super::gaps::{GapSet, PeriodGrid};
use crate::analysis::lift::cohort::{CohortSegment, Subject};
use crate::model::HmmParameters;
use crate::model::optimise::{self, Objective, Optimiser};

/// A class has nine unconstrained parameters: logit dormancy rate, log Weibull scale, logit ceiling
/// and log shape, before and then after the launch; then the logit return rate. A mixture has two
/// classes followed by the logit of the first class's share. The scale replaces the paper's alpha,
/// which is correlated with the shape along a curved ridge that normal draws would miss.
const PARAMETERS_PER_CLASS: usize = 9;
const PRIOR_DEVIATIONS: [f64; PARAMETERS_PER_CLASS] = [2.0, 1.0, 1.5, 0.6, 2.0, 1.0, 1.5, 0.6, 2.0];
/// A tighter prior, because a mixture's likelihood has many more flat directions.
const MIXTURE_DEVIATIONS: [f64; PARAMETERS_PER_CLASS] =
    [1.0, 0.5, 0.75, 0.3, 1.0, 0.5, 0.75, 0.3, 1.0];
/// The parameters that define a class (share, return rate and pre-launch behaviour) are held close
/// to the joint fit. Otherwise each group would be split differently, and dissimilar classes would
/// be compared.
const GROUP_MIXTURE_DEVIATIONS: [f64; PARAMETERS_PER_CLASS] =
    [0.1, 0.1, 0.1, 0.1, 1.0, 0.5, 0.75, 0.3, 0.1];
/// Multiplies the step of the numeric gradient. The Hessian is a finite difference of gradients,
/// and in a large segment their rounding error would otherwise dominate its flat directions.
const GRADIENT_STEP_SCALE: f64 = 50.0;
/// Each iteration of a mixture fit reads every customer, so larger groups are sampled.
const MAX_MIXTURE_SAMPLE_SIZE: usize = 20_000;

#[derive(Clone, Copy, Debug)]
pub struct PrePostClass {
    pub share: f64,
    pub model: PrePostModel,
}

pub struct GroupFit {
    layout: ParameterLayout,
    point: DVector<f64>,
    /// The Cholesky factor of the covariance.
    cholesky_factor: DMatrix<f64>,
}

impl GroupFit {
    pub fn point_estimate(&self) -> Vec<PrePostClass> {
        self.layout.decode_classes(self.point.as_slice())
    }

    pub fn draw_classes(&self, rng: &mut Pcg64Mcg) -> Vec<PrePostClass> {
        let noise = DVector::from_fn(self.point.len(), |_, _| rng.sample(StandardNormal));
        self.layout.decode_classes((&self.point + &self.cholesky_factor * noise).as_slice())
    }
}

/// Returns the fits of the members and the controls, or `None` if either does not converge to a
/// maximum.
pub fn fit_groups(
    segment: &CohortSegment,
    periods: PeriodGrid,
    is_mixture: bool,
) -> Option<[GroupFit; 2]> {
    let max_sample_size = if is_mixture { MAX_MIXTURE_SAMPLE_SIZE } else { usize::MAX };
    let groups = [&segment.members, &segment.controls]
        .map(|group: &Vec<Subject>| group.iter().step_by(group.len().div_ceil(max_sample_size)));
    let pooled_gaps = GapSet::new(groups.iter().cloned().flatten(), periods);
    let layout =
        ParameterLayout { is_mixture, has_pre_launch_gaps: pooled_gaps.has_pre_launch_gaps() };

    let initial_point = layout.build_initial_point(pooled_gaps.median_gap_periods());
    let [joint_deviations, group_deviations] = match is_mixture {
        true => [MIXTURE_DEVIATIONS, GROUP_MIXTURE_DEVIATIONS],
        false => [PRIOR_DEVIATIONS; 2],
    };
    let objective = layout.build_objective(&pooled_gaps, &initial_point, joint_deviations);
    let joint_point =
        configure_optimiser(&pooled_gaps).find_maximum(&objective, &initial_point).point;
    let preconditioner = optimise::estimate_covariance(
        layout.build_objective(&pooled_gaps, &joint_point, group_deviations),
        &joint_point,
    );

    let [members, controls] = groups.map(|group| {
        let gaps = GapSet::new(group, periods);
        let objective = layout.build_objective(&gaps, &joint_point, group_deviations);
        let optimiser =
            Optimiser { initial_covariance: preconditioner.clone(), ..configure_optimiser(&gaps) };
        let optimum = optimiser.find_maximum(&objective, &joint_point);
        let cholesky_factor =
            optimise::estimate_covariance(&objective, &optimum.point)?.cholesky()?.unpack();
        optimum.converged.then(|| GroupFit { layout, point: optimum.point.into(), cholesky_factor })
    });
    Some([members?, controls?])
}

/// A two-class mixture fitted across all segments.
pub struct LatentClassModel(Vec<PrePostClass>);

impl LatentClassModel {
    pub fn fit(subjects: &[&Subject], periods: PeriodGrid) -> LatentClassModel {
        let sample = subjects.iter().step_by(subjects.len().div_ceil(MAX_MIXTURE_SAMPLE_SIZE));
        let gaps = GapSet::new(sample.copied(), periods);
        let layout =
            ParameterLayout { is_mixture: true, has_pre_launch_gaps: gaps.has_pre_launch_gaps() };
        let initial_point = layout.build_initial_point(gaps.median_gap_periods());
        let objective = layout.build_objective(&gaps, &initial_point, MIXTURE_DEVIATIONS);
        let optimum = configure_optimiser(&gaps).find_maximum(objective, &initial_point);
        LatentClassModel(layout.decode_classes(&optimum.point))
    }

    /// Returns each subject's posterior probability of the first class, given its visits in
    /// `periods`.
    pub fn compute_first_class_posteriors<'a>(
        &self,
        subjects: impl Iterator<Item = &'a Subject<'a>>,
        periods: PeriodGrid,
    ) -> Vec<f64> {
        let gaps = GapSet::new(subjects, periods);
        compute_log_joints(&self.0, &gaps).map(|[first, second]| logistic(first - second)).collect()
    }
}

/// Returns, for each customer and class, the log joint probability of the class and the customer's
/// gaps.
fn compute_log_joints(classes: &[PrePostClass], gaps: &GapSet) -> impl Iterator<Item = [f64; 2]> {
    let logs = [classes[0], classes[1]]
        .map(|class| (class.share.ln(), gaps.compute_log_probabilities(&class.model)));
    gaps.customers.iter().map(move |(_, gap_indices)| {
        logs.each_ref().map(|(log_share, log_probabilities)| {
            log_share
                + gap_indices
                    .iter()
                    .map(|&gap_index| log_probabilities[gap_index as usize])
                    .sum::<f64>()
        })
    })
}

/// Stops within a small fraction of a standard error of the maximum.
fn configure_optimiser(gaps: &GapSet) -> Optimiser {
    let observation_count: f64 = gaps.histogram().iter().sum();
    Optimiser {
        tolerance: (0.01 / observation_count).max(1e-6),
        ..Optimiser::new(observation_count)
    }
}

#[derive(Clone, Copy)]
struct ParameterLayout {
    is_mixture: bool,
    has_pre_launch_gaps: bool,
}

impl ParameterLayout {
    fn decode_model(self, unconstrained: &[f64]) -> PrePostModel {
        let decode_phase = |unconstrained: &[f64], return_rate| {
            let shape = unconstrained[3].exp();
            let onset = -(-(-shape * unconstrained[1]).exp()).exp_m1();
            let (dormancy_rate, ceiling) = (logistic(unconstrained[0]), logistic(unconstrained[2]));
            HmmParameters { dormancy_rate, return_rate, onset, ceiling, shape }
        };
        let [mut before, after] = [&unconstrained[..4], &unconstrained[4..]]
            .map(|part| decode_phase(part, logistic(unconstrained[8])));
        if !self.has_pre_launch_gaps {
            before.ceiling = 0.0;
        }
        PrePostModel { before, after }
    }

    fn decode_classes(self, unconstrained: &[f64]) -> Vec<PrePostClass> {
        let first_share =
            if self.is_mixture { logistic(unconstrained[2 * PARAMETERS_PER_CLASS]) } else { 1.0 };
        let (chunks, _) = unconstrained.as_chunks::<PARAMETERS_PER_CLASS>();
        chunks
            .iter()
            .zip([first_share, 1.0 - first_share])
            .map(|(unconstrained, share)| PrePostClass {
                share,
                model: self.decode_model(unconstrained),
            })
            .collect()
    }

    /// A mixture starts from one class with low dormancy and short gaps, and one with high dormancy
    /// and long gaps.
    fn build_initial_point(self, median_gap: f64) -> Vec<f64> {
        let build_class = |shift: f64| {
            let gap = median_gap * (0.3 * shift).exp();
            let phase = [logit(0.15) + shift, (0.6 * gap).ln(), logit((1.5 / gap).min(0.6)), 1.0];
            [&phase[..], &phase, &[logit(0.04 / median_gap)]].concat()
        };
        if self.is_mixture {
            [build_class(-1.0), build_class(1.0), vec![0.0]].concat()
        } else {
            build_class(0.0)
        }
    }

    fn build_objective(
        self,
        gaps: &GapSet,
        prior_mean: &[f64],
        prior_deviations: [f64; PARAMETERS_PER_CLASS],
    ) -> impl Objective {
        let histogram = gaps.histogram();
        move |unconstrained: &[f64], gradient: &mut [f64]| {
            let mut total = match self.is_mixture {
                true => self.mixture_log_likelihood(gaps, unconstrained, gradient),
                false => self.homogeneous_log_likelihood(gaps, &histogram, unconstrained, gradient),
            };
            for (index, slope) in gradient.iter_mut().enumerate() {
                let precision = prior_deviations[index % PARAMETERS_PER_CLASS].powi(-2);
                let offset = unconstrained[index] - prior_mean[index];
                *slope -= precision * offset;
                total -= precision * offset * offset / 2.0;
            }
            total
        }
    }

    fn homogeneous_log_likelihood(
        self,
        gaps: &GapSet,
        weights: &[f64],
        unconstrained: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        let log_likelihood = |step: &[f64]| {
            let perturbed: Vec<f64> = unconstrained
                .iter()
                .zip(step)
                .map(|(value, delta)| value + GRADIENT_STEP_SCALE * delta)
                .collect();
            let logs = gaps.compute_log_probabilities(&self.decode_model(&perturbed));
            logs.iter().zip(weights).map(|(log, weight)| log * weight).sum()
        };
        let total =
            optimise::with_numeric_gradient(log_likelihood)(&[0.0; PARAMETERS_PER_CLASS], gradient);
        gradient.iter_mut().for_each(|slope| *slope /= GRADIENT_STEP_SCALE);
        total
    }

    /// By Fisher's identity, a class's gradient is that of the homogeneous model with each gap
    /// weighted by its customer's posterior probability of the class.
    fn mixture_log_likelihood(
        self,
        gaps: &GapSet,
        unconstrained: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        let classes = self.decode_classes(unconstrained);
        let mut histograms = [(); 2].map(|()| vec![0.0; gaps.distinct_count()]);
        let mut total = 0.0;
        for ((weight, gap_indices), [first, second]) in
            gaps.customers.iter().zip(compute_log_joints(&classes, gaps))
        {
            let first_posterior = logistic(first - second);
            total += weight * (first.max(second) - first_posterior.max(1.0 - first_posterior).ln());
            gradient[2 * PARAMETERS_PER_CLASS] += weight * (first_posterior - classes[0].share);
            for gap_index in gap_indices.iter().map(|&gap_index| gap_index as usize) {
                histograms[0][gap_index] += weight * first_posterior;
                histograms[1][gap_index] += weight * (1.0 - first_posterior);
            }
        }
        let (chunks, _) = unconstrained.as_chunks::<PARAMETERS_PER_CLASS>();
        let (gradients, _) = gradient.as_chunks_mut::<PARAMETERS_PER_CLASS>();
        for ((unconstrained, gradient), histogram) in chunks.iter().zip(gradients).zip(&histograms)
        {
            self.homogeneous_log_likelihood(gaps, histogram, unconstrained, gradient);
        }
        total
    }
}
