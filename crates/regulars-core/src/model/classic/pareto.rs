//! Pareto/NBD (Schmittlein, Morrison and Colombo, 1987): Poisson visits until an exponentially
//! distributed dropout time, with both rates gamma-distributed over customers.

use statrs::function::gamma::ln_gamma;

use super::horizon::{ConditionalForecast, ForecastHorizon, integrate_next_visit};
use super::recency_frequency::RecencyFrequency;
use crate::model::ModelError;
use crate::model::estimate::{ParameterEstimates, ParameterScale};
use crate::model::numeric::quadrature::{LomaxSurvival, integrate_survivals};

pub(super) const PARAMETER_NAMES: [(&str, ParameterScale); 4] = [
    ("r", ParameterScale::Positive),
    ("alpha", ParameterScale::Positive),
    ("s", ParameterScale::Positive),
    ("beta", ParameterScale::Positive),
];

/// The parameters of Pareto/NBD, with time in weeks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ParetoNbd {
    /// The gamma shape of the visit rate.
    pub r: f64,
    /// The gamma rate parameter of the visit rate.
    pub alpha: f64,
    /// The gamma shape of the dropout rate.
    pub s: f64,
    /// The gamma rate parameter of the dropout rate.
    pub beta: f64,
}

impl ParetoNbd {
    pub(in crate::model) fn from_estimate(
        estimate: &ParameterEstimates,
        prefix: &str,
    ) -> Result<ParetoNbd, ModelError> {
        let [r, alpha, s, beta] = estimate
            .get_all(&PARAMETER_NAMES.map(|(name, scale)| (format!("{prefix}{name}"), scale)))?;
        Ok(ParetoNbd { r, alpha, s, beta })
    }

    /// The survival functions of the next visit and of dropout, for a customer alive at week
    /// `from`.
    pub(in crate::model) fn survival_functions(
        &self,
        repeats: f64,
        from: f64,
    ) -> [LomaxSurvival; 2] {
        [
            LomaxSurvival { scale: self.alpha + from, shape: self.r + repeats },
            LomaxSurvival { scale: self.beta + from, shape: self.s },
        ]
    }

    /// The factor of the likelihood that depends on the number of repeats alone.
    pub(super) fn ln_count_factor(&self, repeats: f64) -> f64 {
        ln_gamma(self.r + repeats) - ln_gamma(self.r) - repeats * self.alpha.ln()
    }

    /// The log probabilities of no visit since the last one: jointly with the customer being alive,
    /// and in total.
    fn ln_inactivity_probabilities(&self, customer: RecencyFrequency) -> (f64, f64) {
        let survivals = self.survival_functions(customer.repeats, customer.last_visit_weeks);
        let inactive_weeks = customer.age_weeks - customer.last_visit_weeks;
        let mut p_dropped_out = 0.0;
        integrate_survivals(survivals, inactive_weeks, |t, weight, _| {
            p_dropped_out += weight * survivals[1].hazard_at(t)
        });
        let ln_alive = survivals[0].ln_at(inactive_weeks) + survivals[1].ln_at(inactive_weeks);
        (ln_alive, (ln_alive.exp() + p_dropped_out).ln())
    }

    /// The log-likelihood of one customer's history.
    pub fn log_likelihood(&self, customer: RecencyFrequency) -> f64 {
        let survivals = self.survival_functions(customer.repeats, 0.0);
        let ln_until_last_visit: f64 =
            survivals.iter().map(|survival| survival.ln_at(customer.last_visit_weeks)).sum();
        self.ln_count_factor(customer.repeats)
            + ln_until_last_visit
            + self.ln_inactivity_probabilities(customer).1
    }

    /// The log probability that the customer has not dropped out.
    pub fn ln_p_alive(&self, customer: RecencyFrequency) -> f64 {
        let (ln_alive, ln_total) = self.ln_inactivity_probabilities(customer);
        (ln_alive - ln_total).min(0.0)
    }

    /// The expected number of visits in the next `weeks`.
    pub fn expected_visits(&self, customer: RecencyFrequency, weeks: f64) -> f64 {
        let horizon = ForecastHorizon { weeks, discount_per_week: 0.0 };
        self.ln_p_alive(customer).exp() * self.forecast_if_alive(customer, horizon).visits
    }

    pub(in crate::model) fn forecast_if_alive(
        &self,
        customer: RecencyFrequency,
        horizon: ForecastHorizon,
    ) -> ConditionalForecast {
        let [purchase, dropout] = self.survival_functions(customer.repeats, customer.age_weeks);
        let (mut lifetime, mut lifetime_squared, mut discounted_lifetime) = (0.0, 0.0, 0.0);
        integrate_survivals([dropout], horizon.weeks, |t, weight, _| {
            lifetime += weight;
            lifetime_squared += 2.0 * t * weight;
            discounted_lifetime += weight * (-horizon.discount_per_week * t).exp();
        });
        let rate = purchase.hazard_at(0.0);
        let (p_visit, wait_weeks) = integrate_next_visit([purchase, dropout], horizon.weeks);
        ConditionalForecast {
            purchase_survival: purchase,
            p_visit,
            wait_weeks,
            visits: rate * lifetime,
            visits_squared: rate * lifetime
                + rate * (rate + 1.0 / purchase.scale) * lifetime_squared,
            discounted_visits: rate * discounted_lifetime,
        }
    }
}
