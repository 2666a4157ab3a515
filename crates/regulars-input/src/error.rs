//! The result of decoding one record, and errors in a mapping.

use regulars_core::customer::{Currency, Day, IdError, Money};

use crate::field::InputField;
use crate::limits::{MAX_NESTING_DEPTH, MAX_RECORD_BYTES};

/// The result of decoding a valid record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeOutcome {
    /// The record produced an event.
    Decoded,
    /// The record has no customer id.
    Anonymous,
    /// The record is a tombstone, is excluded by a condition, or would have no effect.
    Filtered,
}

/// Why a record cannot be parsed or validated.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RecordError {
    /// The record exceeds [`MAX_RECORD_BYTES`].
    #[error("the record is larger than {MAX_RECORD_BYTES} bytes")]
    TooLarge,
    /// The record exceeds [`MAX_NESTING_DEPTH`].
    #[error("the record is nested more than {MAX_NESTING_DEPTH} levels deep")]
    TooDeep,
    /// The record is not a well-formed JSON object in UTF-8.
    #[error("the record is not a JSON object: {problem} at byte {byte_offset}")]
    NotJson {
        /// A description of the syntax error.
        problem: &'static str,
        /// The position of the error in the JSON text.
        byte_offset: usize,
    },
    /// A row of a delimited file has a value beyond the last column of the header.
    #[error("the row has more cells than the header; a value with a separator in it needs quotes")]
    ExtraCells,
    /// A required field is absent, null or empty.
    #[error("the record has no {0}")]
    MissingField(InputField),
    /// A field's value cannot be parsed.
    #[error("{field} {value:?} {problem}")]
    InvalidField {
        /// The field that was being read.
        field: InputField,
        /// The start of the value.
        value: String,
        /// What is wrong with the value.
        problem: &'static str,
    },
    /// The customer id, with its prefix, is not valid.
    #[error(transparent)]
    InvalidCustomerId(#[from] IdError),
    /// A timestamp is outside the days that a ledger can store.
    #[error("the date is outside the range {} to {}", Day::MIN, Day::MAX)]
    DateOutOfRange,
    /// An amount's magnitude exceeds [`Money::MAX_AMOUNT`].
    #[error("the amount's magnitude exceeds {}", Money::MAX_AMOUNT)]
    AmountOutOfRange,
    /// The record is not in the configured currency.
    #[error("the amount is in {found}, and input.currency is {expected}")]
    OtherCurrency {
        /// The record's currency.
        found: Currency,
        /// The configured currency.
        expected: Currency,
    },
}

impl RecordError {
    /// A stable identifier, used in metric labels, dead-letter headers and row counts.
    pub fn code(&self) -> &'static str {
        match self {
            RecordError::TooLarge => "too_large",
            RecordError::TooDeep => "too_deep",
            RecordError::NotJson { .. } => "not_json",
            RecordError::ExtraCells => "extra_cells",
            RecordError::MissingField(InputField::Timestamp) => "no_timestamp",
            RecordError::MissingField(_) => "missing_field",
            RecordError::InvalidCustomerId(_) => "bad_customer_id",
            RecordError::InvalidField { field, .. } => match field {
                InputField::CustomerId | InputField::Into => "bad_customer_id",
                InputField::Timestamp | InputField::UpdatedAt => "bad_timestamp",
                InputField::Amount
                | InputField::Refunded
                | InputField::Quantity
                | InputField::Price => "bad_amount",
                _ => "bad_field",
            },
            RecordError::DateOutOfRange => "date_out_of_range",
            RecordError::AmountOutOfRange => "amount_out_of_range",
            RecordError::OtherCurrency { .. } => "other_currency",
        }
    }

    #[cold]
    pub(crate) fn invalid_field(
        field: InputField,
        value: &str,
        problem: &'static str,
    ) -> RecordError {
        RecordError::InvalidField { field, value: truncate_for_message(value), problem }
    }
}

/// Why a source's settings cannot be compiled into a JSON mapping.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MappingError {
    /// Only one of `quantity` and `price` is mapped.
    #[error("input.fields.quantity and input.fields.price must be set together")]
    UnpairedQuantityOrPrice,
    /// A root is not a JSON pointer.
    #[error("input.root {0:?} is not a JSON pointer such as \"/data\"")]
    InvalidRoot(String),
    /// A field's selector is empty, or is a JSONPath.
    #[error("input.fields.{0}: {1:?} is not a JSON pointer such as \"/order/total\"")]
    InvalidFieldSelector(InputField, String),
    /// A condition's selector is empty, or is a JSONPath.
    #[error("the condition on {0:?} is invalid: it is not a JSON pointer such as \"/order/total\"")]
    InvalidConditionSelector(String),
}

/// Limits the length of a value that an error message quotes.
pub(crate) fn truncate_for_message(text: &str) -> String {
    text.chars().take(60).collect()
}
