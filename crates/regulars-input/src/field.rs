//! The fields of a record.

use std::fmt;

use serde::Deserialize;

/// A field that a mapping can select.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputField {
    /// The customer's id.
    CustomerId,
    /// When the purchase was made.
    Timestamp,
    /// The amount, which is negative for a refund.
    Amount,
    /// The purchase's id.
    Id,
    /// When this version of the purchase was made.
    UpdatedAt,
    /// `visit`, `refund`, `cancel`, `erase` or `merge`.
    Type,
    /// The target customer of a merge.
    Into,
    /// The name of the shop.
    Location,
    /// An ISO 4217 code.
    Currency,
    /// The discount given.
    Discount,
    /// Whether a reward was redeemed.
    Reward,
    /// The name of the product.
    Product,
    /// The cumulative refunded part of `amount`.
    Refunded,
    /// Distinguishes the refunds of one purchase.
    RefundId,
    /// Multiplied by `price` to give the amount.
    Quantity,
    /// The price of one unit.
    Price,
}

impl InputField {
    pub(crate) const ALL: [InputField; 16] = {
        use InputField::*;
        [
            CustomerId, Timestamp, Amount, Id, UpdatedAt, Type, Into, Location, Currency, Discount,
            Reward, Product, Refunded, RefundId, Quantity, Price,
        ]
    };

    /// The field's key in native records and in `[input.fields]`.
    pub fn name(self) -> &'static str {
        match self {
            InputField::CustomerId => "customer_id",
            InputField::Timestamp => "timestamp",
            InputField::Amount => "amount",
            InputField::Id => "id",
            InputField::UpdatedAt => "updated_at",
            InputField::Type => "type",
            InputField::Into => "into",
            InputField::Location => "location",
            InputField::Currency => "currency",
            InputField::Discount => "discount",
            InputField::Reward => "reward",
            InputField::Product => "product",
            InputField::Refunded => "refunded",
            InputField::RefundId => "refund_id",
            InputField::Quantity => "quantity",
            InputField::Price => "price",
        }
    }

    /// Whether the field is read under its own name when it is not mapped.
    pub(crate) fn is_native(self) -> bool {
        self <= InputField::Product
    }
}

impl fmt::Display for InputField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
