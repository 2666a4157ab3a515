//! Money as an integer, so that a sum does not depend on the order of its terms.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub};

use serde::{Deserialize, Serialize};

/// An amount in ten-thousandths of the currency's major unit. Sums saturate.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Money(pub i64);

impl Money {
    /// An amount of zero.
    pub const ZERO: Money = Money(0);
    /// The number of integer steps in one major unit of the currency.
    pub const PER_UNIT: i64 = 10_000;
    /// The maximum magnitude of a purchase or refund. The sum of a full ledger fits in an `i64`.
    pub const MAX_AMOUNT: Money = Money(40_000_000_000 * Money::PER_UNIT);

    /// Rounds `units` to the nearest ten-thousandth. Returns `None` if it is not finite or its
    /// magnitude exceeds [`Money::MAX_AMOUNT`].
    pub fn from_units(units: f64) -> Option<Money> {
        let scaled = (units * Money::PER_UNIT as f64).round();
        (scaled.abs() <= Money::MAX_AMOUNT.0 as f64).then_some(Money(scaled as i64))
    }

    /// Returns the amount in major units.
    pub fn units(self) -> f64 {
        self.0 as f64 / Money::PER_UNIT as f64
    }
}

impl Add for Money {
    type Output = Money;
    fn add(self, other: Money) -> Money {
        Money(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Money) {
        *self = *self + other;
    }
}

impl Sub for Money {
    type Output = Money;
    fn sub(self, other: Money) -> Money {
        Money(self.0.saturating_sub(other.0))
    }
}

impl Neg for Money {
    type Output = Money;
    fn neg(self) -> Money {
        Money::ZERO - self
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Money>>(amounts: I) -> Money {
        amounts.fold(Money::ZERO, Add::add)
    }
}

/// Exact, with two decimals, or four where the amount needs them.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let (whole, fraction) =
            ((self.0 / Money::PER_UNIT).abs(), (self.0 % Money::PER_UNIT).abs());
        match fraction % 100 {
            0 => write!(f, "{sign}{whole}.{:02}", fraction / 100),
            _ => write!(f, "{sign}{whole}.{fraction:04}"),
        }
    }
}
