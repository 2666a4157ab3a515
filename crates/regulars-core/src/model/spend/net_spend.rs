//! A customer's spend net of refunds.

use crate::customer::{History, Money};

/// The fraction of a customer's gross spend that was not refunded.
#[inline]
pub(super) fn unrefunded_share(history: &History) -> f64 {
    if history.refunds.is_empty() {
        return 1.0;
    }
    let gross_spend: Money = history.visits.iter().filter_map(|visit| visit.spend).sum();
    if gross_spend > Money::ZERO {
        (history.net_spend().units() / gross_spend.units()).max(0.0)
    } else {
        1.0
    }
}

/// The number of visits with an amount after the first `skipped_count` visits, and their spend net
/// of refunds.
pub(super) fn sum_net_spend(history: &History, skipped_count: usize) -> (f64, f64) {
    let amounts = history.visits.iter().skip(skipped_count).filter_map(|visit| visit.spend);
    let (count, total) =
        amounts.fold((0_u32, Money::ZERO), |(count, total), amount| (count + 1, total + amount));
    (count.into(), total.units() * unrefunded_share(history))
}
