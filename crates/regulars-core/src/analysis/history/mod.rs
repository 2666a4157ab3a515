//! Historic customer value: ARPU, cohort retention and contractual CLV.
//!
//! Follows section 2 of Naidu and Putchala, "Customer Segmentation based on Lifetime Value".

mod arpu;
mod cohorts;
mod period;

use serde::Serialize;

pub use self::arpu::{Arpu, CustomerArpu};
pub use self::cohorts::{Cohort, PeriodTotals};
pub use self::period::Period;
use crate::customer::{CustomerId, Day, Days, History};

/// Parameters of [`HistoricValue::from_histories`].
#[derive(Clone, Debug)]
pub struct HistorySettings {
    /// The length of a cohort period. If `None`, it is selected from the length of the log.
    pub period: Option<Period>,
    /// The horizon of the contractual value. It is rounded to whole periods.
    pub horizon: Days,
    /// The annual discount rate.
    pub discount_rate: f64,
    /// The share of revenue that is cash flow. `None` means all of it.
    pub margin: Option<f64>,
    /// Cash flow per active customer and period. If `None`, it is the last complete period's
    /// revenue per active customer times `margin`.
    pub cash_flow: Option<f64>,
}

/// The result of `regulars history`.
#[derive(Debug, Serialize)]
pub struct HistoricValue {
    /// The day of the log's first visit.
    pub first_day: Day,
    /// The last day of the analysis.
    pub as_of: Day,
    /// The length of a cohort period.
    pub period: Period,
    /// `None` without a retention ratio, which requires two complete periods.
    pub contractual: Option<ContractualValue>,
    /// Totals for each period, in chronological order.
    pub periods: Vec<PeriodTotals>,
    /// The non-empty cohorts, in chronological order.
    pub cohorts: Vec<Cohort>,
    /// Average revenue per user.
    pub arpu: Arpu,
}

/// Contractual CLV (the paper's equation 2): the sum over periods `t` of `m r^t / (1 + d)^t`.
#[derive(Debug, Serialize)]
pub struct ContractualValue {
    /// The last complete period, which supplies `retention`, `cash_flow` and `active_customers`.
    pub from_period: String,
    /// The retention rate `r`. It is capped at 1, because customers who return after an inactive
    /// period can raise the ratio above 1.
    pub retention: f64,
    /// Cash flow per active customer and period, `m`.
    pub cash_flow: f64,
    /// The annual discount rate. `d` is the equivalent rate for one period.
    pub discount_rate: f64,
    /// The number of periods, `T`.
    pub horizon_periods: i32,
    /// The value of a new customer: the sum from `t = 0`.
    pub clv: f64,
    /// The value of a customer who has paid for the current period: the sum from `t = 1`.
    pub residual_value_per_customer: f64,
    /// The number of customers active in `from_period`.
    pub active_customers: usize,
    /// `residual_value_per_customer * active_customers`.
    pub residual_value: f64,
}

impl HistoricValue {
    /// Analyses `histories`, which must end on or before `as_of`. Returns `None` if they contain no
    /// visit.
    pub fn from_histories(
        histories: &[(CustomerId, History)],
        as_of: Day,
        settings: &HistorySettings,
    ) -> Option<HistoricValue> {
        let first_day = histories.iter().filter_map(|(_, history)| history.first_visit()).min()?;
        let period = settings.period.unwrap_or_else(|| Period::select_for_range(first_day, as_of));
        let (periods, cohorts) = cohorts::tabulate_cohorts(histories, first_day, as_of, period);
        let last_complete = periods.iter().rfind(|totals| totals.complete);
        let contractual = last_complete.and_then(|last_complete| {
            ContractualValue::from_period_totals(last_complete, period, settings)
        });
        let arpu = Arpu::from_histories(histories, as_of);
        Some(HistoricValue { first_day, as_of, period, contractual, periods, cohorts, arpu })
    }
}

impl ContractualValue {
    fn from_period_totals(
        last_complete: &PeriodTotals,
        period: Period,
        settings: &HistorySettings,
    ) -> Option<Self> {
        let retention = last_complete.retention?.min(1.0);
        let revenue = last_complete.revenue.max(0.0) / last_complete.active.max(1) as f64;
        let cash_flow = settings.cash_flow.unwrap_or(revenue * settings.margin.unwrap_or(1.0));
        let periods_per_year = f64::from(period.periods_per_year());
        let horizon_periods =
            (f64::from(settings.horizon.0) / 365.25 * periods_per_year).round().max(1.0);
        let discounted_retention =
            retention / (1.0 + settings.discount_rate).powf(1.0 / periods_per_year);
        let residual: f64 =
            (1..=horizon_periods as i32).map(|t| cash_flow * discounted_retention.powi(t)).sum();
        Some(ContractualValue {
            from_period: last_complete.name.clone(),
            retention,
            cash_flow,
            discount_rate: settings.discount_rate,
            horizon_periods: horizon_periods as i32,
            clv: cash_flow + residual,
            residual_value_per_customer: residual,
            active_customers: last_complete.active,
            residual_value: residual * last_complete.active as f64,
        })
    }
}
