//! A spend model's forecast for one customer.

#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct SpendForecast {
    pub per_visit: f64,
    /// The variance of the customer's true mean spend, divided by `per_visit` squared.
    pub mean_relative_variance: f64,
    /// The variance of one visit's spend about that mean, divided by `per_visit` squared.
    pub visit_relative_variance: f64,
}
