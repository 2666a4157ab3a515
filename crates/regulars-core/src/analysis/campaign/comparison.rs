//! Differences between the treated and holdout groups, with 95% confidence intervals.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::alerts::{CampaignAlert, CampaignGroup};
use crate::analysis::checked_ratio;

/// The standard normal quantile for a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;
/// The standard normal quantile for 80% power.
const Z_POWER: f64 = 0.841_621_233_572_914_3;

/// The outcomes of both groups and their differences.
///
/// The differences are treated minus holdout, and are `None` if there is too little data.
#[derive(Debug, Serialize)]
pub struct GroupComparison {
    /// The conclusion about return rates.
    pub verdict: CampaignVerdict,
    /// The outcome of the treated group.
    pub treated: GroupOutcome,
    /// The outcome of the holdout group.
    pub holdout: GroupOutcome,
    /// The difference in return rate.
    pub return_rate_difference: Option<GroupDifference>,
    /// The difference in mean net spend per alerted customer.
    pub spend_difference: Option<GroupDifference>,
    /// The minimum difference in return rate that these group sizes detect with 80% power.
    pub detectable_difference: Option<f64>,
}

/// The conclusion from the confidence interval of the difference in return rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CampaignVerdict {
    /// There are too few customers or returns to compute an interval.
    TooLittleData,
    /// The interval contains zero.
    NoClearEffect,
    /// The interval is above zero.
    MoreReturned,
    /// The interval is below zero.
    FewerReturned,
}

/// The outcome of one group in the follow-up window.
#[derive(Debug, Serialize)]
pub struct GroupOutcome {
    /// The number of customers in the group.
    pub customers: usize,
    /// The number of customers with a visit in the window.
    pub returned: usize,
    /// `returned / customers`, or `None` for an empty group.
    pub return_rate: Option<f64>,
    /// Mean net spend over all customers, including those who did not return.
    pub mean_spend: Option<f64>,
    #[serde(skip)]
    spend_variance: f64,
}

/// An estimated difference, treated minus holdout.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct GroupDifference {
    /// The point estimate.
    pub estimate: f64,
    /// The bounds of the 95% confidence interval.
    pub interval: [f64; 2],
}

/// One customer's outcome in the follow-up window.
pub(super) struct CustomerResponse {
    pub alert: CampaignAlert,
    pub days_to_return: Option<i32>,
    pub spend: f64,
}

impl GroupComparison {
    /// The minimum size of each group for a difference to be reported.
    pub const MIN_CUSTOMERS_PER_GROUP: usize = 30;
    /// The minimum number of returns, in both groups together, for a difference to be reported.
    pub const MIN_RETURN_COUNT: usize = 10;

    pub(super) fn from_responses<'a>(
        responses: impl Iterator<Item = &'a CustomerResponse> + Clone,
    ) -> GroupComparison {
        let [treated, holdout] = [CampaignGroup::Treated, CampaignGroup::Holdout].map(|group| {
            GroupOutcome::from_responses(
                responses.clone().filter(|response| response.alert.group == group),
            )
        });
        let has_enough_data = treated.customers.min(holdout.customers)
            >= Self::MIN_CUSTOMERS_PER_GROUP
            && treated.returned + holdout.returned >= Self::MIN_RETURN_COUNT;
        let return_rate_difference =
            has_enough_data.then(|| estimate_rate_difference(&treated, &holdout));
        GroupComparison {
            verdict: match return_rate_difference.map(|difference| difference.interval) {
                None => CampaignVerdict::TooLittleData,
                Some([low, _]) if low > 0.0 => CampaignVerdict::MoreReturned,
                Some([_, high]) if high < 0.0 => CampaignVerdict::FewerReturned,
                Some(_) => CampaignVerdict::NoClearEffect,
            },
            return_rate_difference,
            spend_difference: has_enough_data
                .then(|| estimate_spend_difference(&treated, &holdout))
                .flatten(),
            detectable_difference: return_rate_difference.map(
                |GroupDifference { interval, .. }| {
                    (interval[1] - interval[0]) / (2.0 * Z_95) * (Z_95 + Z_POWER)
                },
            ),
            treated,
            holdout,
        }
    }
}

impl GroupOutcome {
    fn from_responses<'a>(
        responses: impl Iterator<Item = &'a CustomerResponse> + Clone,
    ) -> GroupOutcome {
        let customers = responses.clone().count();
        let returned =
            responses.clone().filter(|response| response.days_to_return.is_some()).count();
        let spends = responses.map(|response| response.spend);
        GroupOutcome {
            customers,
            returned,
            return_rate: checked_ratio(returned as f64, customers as f64),
            mean_spend: checked_ratio(spends.clone().sum(), customers as f64),
            spend_variance: spends.variance(),
        }
    }

    /// Returns the return rate, and its distances to the lower and upper bounds of the Wilson score
    /// interval.
    fn compute_wilson_interval(&self) -> (f64, f64, f64) {
        let sample_size = self.customers as f64;
        let rate = self.returned as f64 / sample_size;
        let shrinkage = Z_95 * Z_95 / sample_size;
        let centre = (rate + shrinkage / 2.0) / (1.0 + shrinkage);
        let half_width = Z_95 * ((rate * (1.0 - rate) + shrinkage / 4.0) / sample_size).sqrt()
            / (1.0 + shrinkage);
        (rate, rate - (centre - half_width), centre + half_width - rate)
    }
}

/// Uses Newcombe's hybrid score interval, which keeps its coverage when returns are rare.
fn estimate_rate_difference(treated: &GroupOutcome, holdout: &GroupOutcome) -> GroupDifference {
    let (treated, treated_below, treated_above) = treated.compute_wilson_interval();
    let (holdout, holdout_below, holdout_above) = holdout.compute_wilson_interval();
    let estimate = treated - holdout;
    let low = estimate - treated_below.hypot(holdout_above);
    GroupDifference { estimate, interval: [low, estimate + treated_above.hypot(holdout_below)] }
}

/// Uses Student's t interval with the larger of the Welch and pooled standard errors. A small
/// holdout often has no high-spending customer, so the Welch error alone gives false positives.
fn estimate_spend_difference(
    treated: &GroupOutcome,
    holdout: &GroupOutcome,
) -> Option<GroupDifference> {
    let (treated_count, holdout_count) = (treated.customers as f64, holdout.customers as f64);
    let (treated_variance, holdout_variance) = (treated.spend_variance, holdout.spend_variance);
    let pooled_variance = ((treated_count - 1.0) * treated_variance
        + (holdout_count - 1.0) * holdout_variance)
        / (treated_count + holdout_count - 2.0)
        * (1.0 / treated_count + 1.0 / holdout_count);
    let standard_error = pooled_variance
        .max(treated_variance / treated_count + holdout_variance / holdout_count)
        .sqrt();
    let half_width = standard_error
        * StudentsT::new(0.0, 1.0, treated_count.min(holdout_count) - 1.0).ok()?.inverse_cdf(0.975);
    let estimate = treated.mean_spend? - holdout.mean_spend?;
    Some(GroupDifference { estimate, interval: [estimate - half_width, estimate + half_width] })
}
