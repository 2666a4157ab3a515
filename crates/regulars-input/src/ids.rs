//! Normalisation and hashing of ids.

use regulars_core::customer::{Money, PurchaseId};

use crate::decimal::parse_decimal;
use crate::{InputField, RecordError};

pub fn is_refund(amount: Option<Money>) -> bool {
    amount.is_some_and(|amount| amount < Money::ZERO)
}

#[inline]
pub fn hash_purchase_id(id: &str, amount: Option<Money>) -> PurchaseId {
    match is_refund(amount) {
        true => PurchaseId::from_refund_id(id.as_bytes()),
        false => PurchaseId::from_purchase_id(id.as_bytes()),
    }
}

/// Strips the `.0` from an integer id that was exported as a float. Rejects scientific notation,
/// in which digits have been lost.
#[inline]
pub fn normalize_id(id: &str, field: InputField) -> Result<&str, RecordError> {
    let digit_count = id.bytes().take_while(u8::is_ascii_digit).count();
    match &id.as_bytes()[digit_count..] {
        b".0" | b".00" if digit_count > 0 => Ok(&id[..digit_count]),
        [b'.' | b',' | b'e' | b'E', ..]
            if digit_count == 1
                && (id.contains("E+") || id.contains("e+"))
                && parse_decimal(&id.replace(',', ".")).is_some() =>
        {
            Err(RecordError::invalid_field(
                field,
                id,
                "has lost digits to rounding; export it as text",
            ))
        }
        _ => Ok(id),
    }
}
