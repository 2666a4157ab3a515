//! The filter and the forecast of a mixture, as sums over table rows.

use multiversion::multiversion;

use super::class_forecast::{ClassForecast, DISCOUNTED_VISITS_INDEX, HorizonMoments};
use super::clock::{MAX_GAP_TICKS, ModelClock};
use super::family::{LatentClass, MIN_PROBABILITY, MixtureFamily};
use super::log_tables::LogTables;
use crate::customer::{Day, History};
use crate::model::ModelSettings;
use crate::model::forecast::VisitForecaster;
use crate::model::numeric::vector_ops::{ClassVector, add_scaled, apply_softmax, dot_product};
use crate::model::visit_forecast::VisitForecast;

/// The inputs of a [`MixtureForecaster`] other than its parameters.
pub(in crate::model) struct MixtureOptions<const K: usize> {
    pub as_of: Day,
    pub clock: ModelClock,
    /// The expected length of the horizon, in ticks of `clock`.
    pub horizon_ticks: f64,
    /// The segment of each class. Classes in the same segment must be adjacent.
    pub segment_names: [&'static str; K],
    /// `None` if a customer's class never changes.
    pub drift: Option<Drift>,
}

/// Adjustments for a visit frequency that changes over time.
#[derive(Clone, Copy)]
pub(in crate::model) struct Drift {
    /// A gap's weight decays by a factor of e over this many ticks, and over `decay_visits` visits.
    pub decay_ticks: f64,
    pub decay_visits: f64,
    /// Caps a class's visits after a return from dormancy at this multiple of the population mean.
    pub max_return_rate_ratio: f64,
}

impl Drift {
    fn decay_factor(self, gap: usize) -> f32 {
        (-(gap as f64) / self.decay_ticks - 1.0 / self.decay_visits).exp() as f32
    }

    fn cap_visits_after_return<const K: usize>(
        self,
        forecasts: &mut [ClassForecast],
        shares: &[[f64; K]],
    ) {
        let mut population = HorizonMoments::default();
        for shares in shares {
            for (forecast, &share) in forecasts.iter().zip(shares) {
                add_scaled(&mut population, share, &forecast.if_dormant);
            }
        }
        let max_visits = self.max_return_rate_ratio * population[1] / population[0];
        for ClassForecast { if_dormant: [p_visit, visits, squared, discounted, _], .. } in forecasts
        {
            let scale = (max_visits * *p_visit / *visits).min(1.0);
            *visits *= scale;
            *squared *= scale * scale;
            *discounted *= scale;
        }
    }
}

/// The per-class forecasts for one length of open gap: P(dormant), discounted visits if active, and
/// then the [`HorizonMoments`].
type ForecastRow<const K: usize> = [ClassVector<K>; ROW_LEN];
const ROW_LEN: usize = 7;
const MAX_SEGMENT_COUNT: usize = 8;

pub(in crate::model) struct MixtureForecaster<const K: usize> {
    pub as_of: Day,
    pub clock: ModelClock,
    log_tables: LogTables<K>,
    rows: Vec<ForecastRow<K>>,
    /// By gap length: the factor by which a gap multiplies the weight of earlier gaps.
    decay_factors: Vec<f32>,
    /// The log probability of not lapsing after a visit. This part of a gap's likelihood does not
    /// decay.
    ln_retention: ClassVector<K>,
    segment_names: Vec<&'static str>,
    /// By segment: 1 for each of its classes, and 0 for the others.
    segment_masks: Vec<ClassVector<K>>,
    pub days_per_tick: f64,
}

impl<const K: usize> MixtureForecaster<K> {
    pub fn new(
        family: &impl MixtureFamily<K>,
        unconstrained: &[f64],
        options: MixtureOptions<K>,
        settings: &ModelSettings,
    ) -> Self {
        let horizon = (options.horizon_ticks.round() as usize).max(1);
        let days_per_tick = f64::from(settings.horizon.0) / horizon as f64;
        let discount = settings.discount_per_day() * days_per_tick;
        let classes = family.build_classes(unconstrained);
        let mut rows: Vec<ForecastRow<K>> = vec![[[0.0; K]; ROW_LEN]; MAX_GAP_TICKS + 1];
        let mut tables = Vec::new();
        // Tiny values become zero, because products with them would be subnormal and slow.
        let to_f32 = |value: f64| if value > 1e-18 { value as f32 } else { 0.0 };
        let shares = family.compute_shares(unconstrained, &classes);
        let mut forecasts: Vec<ClassForecast> =
            classes.iter().map(|class| ClassForecast::new(class, horizon, discount)).collect();
        if let Some(drift) = options.drift {
            drift.cap_visits_after_return(&mut forecasts, &shares);
        }
        for (class_index, forecast) in forecasts.into_iter().enumerate() {
            let ClassForecast { table, p_temporarily_dormant, if_active, if_dormant } = forecast;
            for (open_gap, (row, if_active)) in rows.iter_mut().zip(if_active).enumerate() {
                let dormant = table.p_dormant(open_gap);
                let [p_dormant, discounted_if_active, moments @ ..] = row;
                p_dormant[class_index] = to_f32(dormant);
                discounted_if_active[class_index] = to_f32(if_active[DISCOUNTED_VISITS_INDEX]);
                for (moment, class_values) in moments.iter_mut().enumerate() {
                    class_values[class_index] = to_f32(
                        p_temporarily_dormant[open_gap] * if_dormant[moment]
                            + (1.0 - dormant) * if_active[moment],
                    );
                }
            }
            tables.push(table);
        }
        let mut segment_names = options.segment_names.to_vec();
        segment_names.dedup();
        assert!(segment_names.len() <= MAX_SEGMENT_COUNT, "too many segments: {segment_names:?}");
        let segment_mask =
            |name| options.segment_names.map(|class_name| f32::from(class_name == name));
        let decay_factor = |gap| options.drift.map_or(1.0, |drift| drift.decay_factor(gap));
        let ln_retention = classes.each_ref().map(|class| {
            ((1.0 - class.transition_rates().0) * (1.0 - class.loss_rate()) + MIN_PROBABILITY).ln()
                as f32
        });
        MixtureForecaster {
            as_of: options.as_of,
            log_tables: LogTables::new(&shares, &tables, MAX_GAP_TICKS),
            rows,
            ln_retention,
            decay_factors: (0..=MAX_GAP_TICKS).map(decay_factor).collect(),
            segment_masks: segment_names.iter().copied().map(segment_mask).collect(),
            segment_names,
            clock: options.clock,
            days_per_tick,
        }
    }

    /// The posterior over classes on `day`, and the per-class forecasts.
    #[inline]
    fn filter_history(&self, history: &History, day: Day) -> (ClassVector<K>, &ForecastRow<K>) {
        let open_gap = self.clock.open_gap(history, day);
        (compute_posterior(self, history, open_gap), &self.rows[open_gap])
    }
}

#[multiversion(targets = "simd")]
fn compute_posterior<const K: usize>(
    model: &MixtureForecaster<K>,
    history: &History,
    open_gap: usize,
) -> ClassVector<K> {
    let mut class_values = model.log_tables.share[model.clock.cohort_index(history)];
    add_scaled(&mut class_values, 1.0, &model.log_tables.survival[open_gap]);
    let (mut weight, mut discarded_weight) = (1.0, 0.0);
    for gap in model.clock.recent_gaps(history) {
        add_scaled(&mut class_values, weight, &model.log_tables.mass[gap]);
        discarded_weight += 1.0 - weight;
        weight *= model.decay_factors[gap];
    }
    add_scaled(&mut class_values, discarded_weight, &model.ln_retention);
    let _ = apply_softmax(&mut class_values);
    class_values
}

/// Fills `means` with the posterior mean of each of `values`.
#[multiversion(targets = "simd")]
fn compute_posterior_means<const K: usize>(
    weights: &ClassVector<K>,
    values: &[ClassVector<K>],
    means: &mut [f32],
) {
    for (mean, values) in means.iter_mut().zip(values) {
        *mean = dot_product(weights, values);
    }
}

impl<const K: usize> VisitForecaster for MixtureForecaster<K> {
    fn forecast_visits(&self, history: &History) -> VisitForecast {
        let (weights, row) = self.filter_history(history, self.as_of);
        let (mut means, mut probabilities) = ([0.0; ROW_LEN], [0.0; MAX_SEGMENT_COUNT]);
        compute_posterior_means(&weights, row, &mut means);
        compute_posterior_means(&weights, &self.segment_masks, &mut probabilities);
        let mut modal_segment = 0;
        for (segment, &probability) in probabilities.iter().enumerate() {
            modal_segment =
                if probability > probabilities[modal_segment] { segment } else { modal_segment };
        }
        let [p_dormant, if_active, p_visit, visits, visits_squared, discounted_visits, wait] =
            means.map(f64::from);
        VisitForecast {
            segment: self.segment_names[modal_segment],
            p_dormant,
            p_visit,
            visits,
            visits_squared,
            discounted_visits,
            discounted_visits_if_active: if_active,
            wait_days: wait / p_visit * self.days_per_tick,
        }
    }

    fn p_dormant(&self, history: &History, day: Day) -> f64 {
        let (weights, row) = self.filter_history(history, day);
        dot_product(&weights, &row[0]).into()
    }
}
