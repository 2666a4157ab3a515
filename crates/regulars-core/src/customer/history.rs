//! A ledger aggregated by day, which is the only customer data that a model reads.

use serde::{Deserialize, Serialize};

use super::{Day, Money, Purchase, PurchaseKind};

/// A day on which a customer made at least one purchase.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    /// The business day of the visit.
    pub day: Day,
    /// The sum of the day's purchases before refunds, or `None` if none of them has an amount.
    pub spend: Option<Money>,
}

/// One customer's visits and refunds, aggregated by day.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// One per day, oldest first.
    pub visits: Vec<Visit>,
    /// Negative amounts, one per day, oldest first.
    pub refunds: Vec<(Day, Money)>,
}

impl History {
    /// Appends a purchase. Its day must not be earlier than that of any previous purchase.
    #[inline]
    pub fn push(&mut self, Purchase { day, kind, .. }: Purchase) {
        let spend = match kind {
            PurchaseKind::Cancelled => return,
            PurchaseKind::Amount(amount) if amount < Money::ZERO => {
                match self.refunds.last_mut() {
                    Some((last, total)) if *last == day => *total += amount,
                    _ => self.refunds.push((day, amount)),
                }
                return;
            }
            PurchaseKind::Amount(amount) => Some(amount),
            PurchaseKind::Unpriced => None,
        };
        match self.visits.last_mut() {
            Some(last) if last.day == day => {
                if let Some(amount) = spend {
                    *last.spend.get_or_insert_default() += amount;
                }
            }
            _ => self.visits.push(Visit { day, spend }),
        }
    }

    /// Removes all visits and refunds.
    pub fn clear(&mut self) {
        self.visits.clear();
        self.refunds.clear();
    }

    /// Returns a copy without the visits and refunds after `day`.
    pub fn truncated_to(&self, day: Day) -> History {
        History {
            visits: self.visits.iter().take_while(|visit| visit.day <= day).copied().collect(),
            refunds: self.refunds.iter().take_while(|refund| refund.0 <= day).copied().collect(),
        }
    }

    /// Returns the day of the first visit.
    pub fn first_visit(&self) -> Option<Day> {
        self.visits.first().map(|visit| visit.day)
    }

    /// Returns the day of the last visit.
    pub fn last_visit(&self) -> Option<Day> {
        self.visits.last().map(|visit| visit.day)
    }

    /// Returns the sum of purchases minus refunds.
    pub fn net_spend(&self) -> Money {
        let purchases = self.visits.iter().filter_map(|visit| visit.spend);
        purchases.chain(self.refunds.iter().map(|refund| refund.1)).sum()
    }
}
