//! Average revenue per user (ARPU) per month (Naidu and Putchala, equation 1).

use serde::Serialize;

use super::period::count_started_months;
use crate::customer::{CustomerId, Day, History};

/// ARPU statistics over all customers.
#[derive(Debug, Serialize)]
pub struct Arpu {
    /// The mean of the customers' monthly ARPU, as in the paper.
    pub per_month: f64,
    /// `12 * per_month`, which is the paper's historic CLV.
    pub per_year: f64,
    /// The median of the customers' monthly ARPU.
    pub median_per_month: f64,
    /// Total spend divided by total customer months. New customers affect it less than `per_month`.
    pub pooled_per_month: f64,
    /// All customers, in descending order of ARPU.
    pub customers: Vec<CustomerArpu>,
}

/// One customer's ARPU.
#[derive(Debug, Serialize)]
pub struct CustomerArpu {
    /// The customer's id.
    pub customer_id: CustomerId,
    /// The day of the first visit.
    pub first_visit: Day,
    /// The number of visits.
    pub visits: usize,
    /// Purchases minus refunds.
    pub spend: f64,
    /// Months since the first visit, rounded up.
    pub months: i32,
    /// `spend / months`.
    pub per_month: f64,
}

impl Arpu {
    /// Panics unless at least one customer has a visit.
    pub(super) fn from_histories(histories: &[(CustomerId, History)], as_of: Day) -> Arpu {
        let compute_customer_arpu = |(id, history): &(CustomerId, History)| {
            let first_visit = history.first_visit()?;
            let (spend, months) =
                (history.net_spend().units(), count_started_months(first_visit, as_of));
            Some(CustomerArpu {
                customer_id: id.clone(),
                first_visit,
                visits: history.visits.len(),
                spend,
                months,
                per_month: spend / f64::from(months),
            })
        };
        let mut customers: Vec<_> = histories.iter().filter_map(compute_customer_arpu).collect();
        customers.sort_unstable_by(|a, b| {
            b.per_month.total_cmp(&a.per_month).then_with(|| a.customer_id.cmp(&b.customer_id))
        });
        let sum_by = |field: fn(&CustomerArpu) -> f64| customers.iter().map(field).sum::<f64>();
        let customer_count = customers.len();
        let per_month = sum_by(|customer| customer.per_month) / customer_count as f64;
        Arpu {
            per_month,
            per_year: 12.0 * per_month,
            median_per_month: customers[customer_count / 2]
                .per_month
                .midpoint(customers[(customer_count - 1) / 2].per_month),
            pooled_per_month: sum_by(|customer| customer.spend)
                / sum_by(|customer| customer.months.into()),
            customers,
        }
    }
}
