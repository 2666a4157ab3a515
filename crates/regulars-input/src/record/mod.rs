//! Builds an event from a record's fields, whether they come from JSON or from table columns.

mod condition;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use compact_str::CompactString;
use regulars_core::customer::{
    Action, BusinessZone, Currency, CustomerId, Event, Location, Millis, Money, Purchase,
    PurchaseKind, PurchaseVersion,
};
use rust_decimal::Decimal;

pub use self::condition::Condition;
use self::condition::ConditionEffect;
use crate::decimal::{parse_decimal, to_money, to_scaled_integer};
use crate::ids::{hash_purchase_id, is_refund, normalize_id};
use crate::row::SourceValues;
use crate::timestamp::ParsedTimestamp;
use crate::{
    AmountUnit, DecodeOutcome, EventRow, InputField, InputSettings, RecordError, SourceSettings,
    TimeUnit,
};

const MAX_TEXT_BYTES: usize = 1024;

/// Typed access to the fields of one record.
pub trait FieldAccess {
    /// Identifies a value in the record: a column index or a JSON selector.
    type Selector;

    /// A cheap test that returns `false` only if `field` is absent.
    fn may_have(&self, field: InputField) -> bool;
    /// Returns the trimmed text of `field`, or `None` if it is absent, null or empty.
    fn get_text(&self, field: InputField) -> Result<Option<Cow<'_, str>>, RecordError>;
    fn get_decimal(&self, field: InputField) -> Result<Option<Decimal>, RecordError>;
    fn get_timestamp(
        &self,
        field: InputField,
        unit: Option<TimeUnit>,
    ) -> Result<Option<ParsedTimestamp>, RecordError>;
    fn conditions(&self) -> &[Condition<Self::Selector>];
    fn select_condition_text(&self, selector: &Self::Selector) -> Option<Cow<'_, str>>;
}

/// The values of `type`.
#[derive(Clone, Copy, PartialEq)]
pub enum RecordType {
    Visit,
    Refund,
    Cancel,
    Erase,
    Merge,
}

impl RecordType {
    pub fn from_name(type_name: &str) -> Option<RecordType> {
        let kinds = [
            ("visit", RecordType::Visit),
            ("refund", RecordType::Refund),
            ("cancel", RecordType::Cancel),
            ("erase", RecordType::Erase),
            ("merge", RecordType::Merge),
        ];
        kinds
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(type_name))
            .map(|(_, kind)| kind)
    }
}

/// The position of a record in its topic or file.
#[derive(Clone, Copy)]
pub struct RecordPosition {
    pub version: PurchaseVersion,
    /// The timestamp for an erasure, merge or cancellation that has none; zero if unknown.
    pub fallback_timestamp: Millis,
}

#[derive(Clone)]
pub struct EventBuilder {
    zone: BusinessZone,
    currency: Option<Currency>,
    id_prefix: CompactString,
    /// `None` if amounts are in major units.
    minor_units: Option<BTreeMap<Currency, u8>>,
    /// The ISO 4217 digits of the first currency seen. A source normally has only one currency, and
    /// the lookup would take a fifth of a small record's decoding time.
    cached_digits: OnceLock<(Currency, u8)>,
    time_unit: Option<TimeUnit>,
    local_epoch: bool,
}

impl EventBuilder {
    pub fn new(settings: &InputSettings, source: &SourceSettings) -> EventBuilder {
        let in_minor_units = source.amount_unit == Some(AmountUnit::Minor);
        EventBuilder {
            zone: settings.time_zone.clone(),
            currency: settings.currency,
            id_prefix: source.id_prefix.as_deref().unwrap_or_default().into(),
            minor_units: in_minor_units.then(|| source.currency_decimals.clone()),
            cached_digits: OnceLock::new(),
            time_unit: source.time_unit,
            local_epoch: source.local_epoch == Some(true),
        }
    }

    /// Builds the event, and reads the fields that only file commands use.
    pub fn build_row(
        &self,
        record: &impl FieldAccess,
        position: RecordPosition,
    ) -> Result<Result<EventRow, DecodeOutcome>, RecordError> {
        let mut decoded = None;
        let outcome = self.build_event(record, position, |event, source_values| {
            decoded = Some((event, source_values))
        })?;
        let Some((event, source_values)) = decoded else { return Ok(Err(outcome)) };
        let mut row =
            EventRow::with_source_values(event, source_values, position.version.offset as u64);
        if let Action::Purchase { currency, .. } = row.event.action {
            row.id = read_purchase_id(record, source_values.amount)?.map(CompactString::from);
            // Only `lift` uses the discount, so an invalid one such as "10%" must not reject the row.
            row.discount = self.read_money(record, InputField::Discount, currency).unwrap_or(None);
            row.reward = read_optional_text(record, InputField::Reward)
                .is_ok_and(|text| text.is_some_and(is_truthy));
            row.product = read_bounded_text(record, InputField::Product)
                .unwrap_or(None)
                .map(CompactString::from);
        }
        Ok(Ok(row))
    }

    /// Calls `emit` if and only if the outcome is [`DecodeOutcome::Decoded`].
    #[inline]
    pub fn build_event(
        &self,
        record: &impl FieldAccess,
        position: RecordPosition,
        emit: impl FnOnce(Event, SourceValues),
    ) -> Result<DecodeOutcome, RecordError> {
        let (mut is_cancellation, mut is_marked_refund) = (false, false);
        for condition in record.conditions() {
            let is_met =
                condition.is_met_by(record.select_condition_text(&condition.selector).as_deref());
            match (condition.effect, is_met) {
                (ConditionEffect::Keep, false) | (ConditionEffect::Drop, true) => {
                    return Ok(DecodeOutcome::Filtered);
                }
                (ConditionEffect::Cancel, true) => is_cancellation = true,
                (ConditionEffect::Refund, true) => is_marked_refund = true,
                _ => {}
            }
        }
        let Some(customer) = self.read_customer_id(record, InputField::CustomerId)? else {
            // With no timestamp either, a wrong mapping is more likely than an anonymous sale.
            return match record.get_text(InputField::Timestamp)? {
                Some(_) => Ok(DecodeOutcome::Anonymous),
                None => Err(RecordError::MissingField(InputField::CustomerId)),
            };
        };
        let kind = match read_optional_text(record, InputField::Type)? {
            Some(type_name) => RecordType::from_name(&type_name).ok_or_else(|| {
                let problem = "is not visit, refund, cancel, erase or merge; \
                    if it means something else, set input.fields.type = []";
                RecordError::invalid_field(InputField::Type, &type_name, problem)
            })?,
            None => RecordType::Visit,
        };
        is_cancellation |= kind == RecordType::Cancel;
        is_marked_refund |= kind == RecordType::Refund;

        let is_command = is_cancellation || matches!(kind, RecordType::Erase | RecordType::Merge);
        let timestamp = match record.get_timestamp(InputField::Timestamp, self.time_unit)? {
            Some(ParsedTimestamp::Instant(local_ms))
                if self.local_epoch && has_numeric_timestamp(record)? =>
            {
                ParsedTimestamp::Local(local_ms)
            }
            Some(timestamp) => timestamp,
            None if is_command && position.fallback_timestamp > 0 => {
                ParsedTimestamp::Instant(position.fallback_timestamp)
            }
            None => return Err(RecordError::MissingField(InputField::Timestamp)),
        };
        let (instant, day) =
            timestamp.resolve_in_zone(&self.zone).ok_or(RecordError::DateOutOfRange)?;

        let mut amount = None;
        let action = match kind {
            RecordType::Erase => Action::Erase,
            RecordType::Merge => match self.read_customer_id(record, InputField::Into)? {
                Some(into) if into == customer => return Ok(DecodeOutcome::Filtered),
                Some(into) => Action::Merge { into },
                None => return Err(RecordError::MissingField(InputField::Into)),
            },
            RecordType::Visit | RecordType::Refund | RecordType::Cancel => {
                let currency = self.read_currency(record)?;
                amount = self.read_amount(record, currency)?;
                if is_marked_refund {
                    let Money(refund_amount) =
                        amount.ok_or(RecordError::MissingField(InputField::Amount))?;
                    amount = Some(Money(-refund_amount.abs()));
                }
                let id = read_purchase_id(record, amount)?.map(|id| hash_purchase_id(&id, amount));
                let kind = match amount {
                    // A zero would count as a visit, and replace the purchase of that id.
                    Some(Money::ZERO) if is_marked_refund => return Ok(DecodeOutcome::Filtered),
                    _ if is_cancellation && id.is_none() => return Ok(DecodeOutcome::Filtered),
                    _ if is_cancellation => PurchaseKind::Cancelled,
                    Some(amount) => PurchaseKind::Amount(amount),
                    None => PurchaseKind::Unpriced,
                };
                let version = PurchaseVersion {
                    updated_at: self.read_updated_at(record)?,
                    ..position.version
                };
                let location_name =
                    read_bounded_text(record, InputField::Location)?.map(CompactString::from);
                let location = location_name.as_deref().map(Location::from_name);
                let purchase = Purchase { day, kind, id, version, location };
                Action::Purchase { purchase, location_name, currency }
            }
        };
        emit(Event { customer, timestamp: instant, action }, SourceValues { timestamp, amount });
        Ok(DecodeOutcome::Decoded)
    }

    #[inline(always)]
    fn read_customer_id(
        &self,
        record: &impl FieldAccess,
        field: InputField,
    ) -> Result<Option<CustomerId>, RecordError> {
        let Some(text) = record.get_text(field)? else { return Ok(None) };
        let id = normalize_id(&text, field)?;
        let id = match self.id_prefix.is_empty() {
            true => CompactString::new(id),
            false => self.id_prefix.clone() + id,
        };
        Ok(Some(CustomerId::new(id)?))
    }

    #[inline(always)]
    fn read_currency(&self, record: &impl FieldAccess) -> Result<Option<Currency>, RecordError> {
        let Some(code) = read_optional_text(record, InputField::Currency)? else { return Ok(None) };
        let found = code.parse().map_err(|_| {
            RecordError::invalid_field(
                InputField::Currency,
                &code,
                "is not a currency code such as USD",
            )
        })?;
        match self.currency {
            Some(expected) if expected != found => {
                Err(RecordError::OtherCurrency { found, expected })
            }
            _ => Ok(Some(found)),
        }
    }

    #[inline(always)]
    fn read_amount(
        &self,
        record: &impl FieldAccess,
        currency: Option<Currency>,
    ) -> Result<Option<Money>, RecordError> {
        let amount = if record.may_have(InputField::Price)
            && let Some(price) = record.get_decimal(InputField::Price)?
        {
            let quantity = record
                .get_decimal(InputField::Quantity)?
                .ok_or(RecordError::MissingField(InputField::Quantity))?;
            let total = price.checked_mul(quantity).ok_or(RecordError::AmountOutOfRange)?;
            Some(self.convert_to_money(total, currency)?)
        } else {
            self.read_money(record, InputField::Amount, currency)?
        };
        Ok(match (amount, self.read_money(record, InputField::Refunded, currency)?) {
            // Tips and fees can be refunded too; the purchase must not turn into a refund.
            (Some(amount), Some(Money(refunded))) if amount >= Money::ZERO => {
                Some((amount - Money(refunded.abs())).max(Money::ZERO))
            }
            _ => amount,
        })
    }

    #[inline(always)]
    fn read_money(
        &self,
        record: &impl FieldAccess,
        field: InputField,
        currency: Option<Currency>,
    ) -> Result<Option<Money>, RecordError> {
        if !record.may_have(field) {
            return Ok(None);
        }
        record.get_decimal(field)?.map(|number| self.convert_to_money(number, currency)).transpose()
    }

    #[inline]
    fn convert_to_money(
        &self,
        number: Decimal,
        currency: Option<Currency>,
    ) -> Result<Money, RecordError> {
        let decimals = match (&self.minor_units, currency.or(self.currency)) {
            (None, _) => 0,
            (Some(_), None) => 2,
            (Some(overrides), Some(code)) => overrides.get(&code).copied().unwrap_or_else(|| {
                let &(cached, digits) =
                    self.cached_digits.get_or_init(|| (code, get_minor_unit_digits(code)));
                if cached == code { digits } else { get_minor_unit_digits(code) }
            }),
        };
        to_money(number, decimals).ok_or(RecordError::AmountOutOfRange)
    }

    #[inline(always)]
    fn read_updated_at(&self, record: &impl FieldAccess) -> Result<Millis, RecordError> {
        if !record.may_have(InputField::UpdatedAt) {
            return Ok(0);
        }
        // `updated_at` often has a finer unit than `timestamp`, so inference is tried first.
        let timestamp = (record.get_timestamp(InputField::UpdatedAt, None))
            .or_else(|_| record.get_timestamp(InputField::UpdatedAt, self.time_unit))?;
        let Some(timestamp) = timestamp else { return Ok(0) };
        Ok(timestamp.resolve_in_zone(&self.zone).ok_or(RecordError::DateOutOfRange)?.0)
    }
}

#[inline(always)]
fn read_optional_text(
    record: &impl FieldAccess,
    field: InputField,
) -> Result<Option<Cow<'_, str>>, RecordError> {
    if record.may_have(field) { record.get_text(field) } else { Ok(None) }
}

#[inline(always)]
fn read_bounded_text(
    record: &impl FieldAccess,
    field: InputField,
) -> Result<Option<Cow<'_, str>>, RecordError> {
    match read_optional_text(record, field)? {
        Some(text) if text.len() > MAX_TEXT_BYTES => {
            Err(RecordError::invalid_field(field, &text, "is longer than 1024 bytes"))
        }
        text => Ok(text),
    }
}

fn has_numeric_timestamp(record: &impl FieldAccess) -> Result<bool, RecordError> {
    Ok(record.get_text(InputField::Timestamp)?.is_some_and(|text| parse_decimal(&text).is_some()))
}

fn is_truthy(text: Cow<'_, str>) -> bool {
    match parse_decimal(text.trim_matches(|c: char| !c.is_alphanumeric())) {
        Some(number) => to_scaled_integer(number, 4) != Some(0),
        None => !["false", "f", "no", "n"].iter().any(|falsy| falsy.eq_ignore_ascii_case(&text)),
    }
}

#[inline(always)]
fn read_purchase_id(
    record: &impl FieldAccess,
    amount: Option<Money>,
) -> Result<Option<Cow<'_, str>>, RecordError> {
    let refund_id =
        if is_refund(amount) { read_bounded_text(record, InputField::RefundId)? } else { None };
    let id =
        if refund_id.is_some() { refund_id } else { read_bounded_text(record, InputField::Id)? };
    Ok(match id {
        Some(Cow::Borrowed(id)) => Some(normalize_id(id, InputField::Id)?.into()),
        Some(Cow::Owned(id)) => Some(normalize_id(&id, InputField::Id)?.to_owned().into()),
        None => None,
    })
}

/// Returns the number of minor-unit digits that ISO 4217 gives `currency`, or two if it gives none.
fn get_minor_unit_digits(currency: Currency) -> u8 {
    iso_currency::Currency::from_code(&CompactString::from(currency))
        .and_then(iso_currency::Currency::exponent)
        .map_or(2, |digits| digits as u8)
}
