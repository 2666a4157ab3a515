//! One simulated sale, and its forms as an event, a JSON record and a CSV row.

use std::io::Write;

use compact_str::{CompactString, format_compact};
use regulars_core::customer::{
    Action, CustomerId, Day, Event, Location, Millis, Money, Purchase, PurchaseId, PurchaseKind,
};

use super::Business;

/// One simulated purchase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sale {
    /// The customer's index, from 0. [`customer_id`] converts it to an id.
    pub customer: u32,
    /// The day of the sale.
    pub day: Day,
    /// Seconds since midnight, UTC.
    pub second: u32,
    /// The amount paid, after the discount.
    pub amount: Money,
    /// A redeemed reward, or zero.
    pub discount: Money,
    /// Whether the sale includes a product.
    pub product: bool,
    /// The shop's index, from 0.
    pub shop: u32,
    /// The sale's sequence number in the log, from 1.
    pub number: u64,
}

impl Sale {
    /// Milliseconds since the Unix epoch.
    pub fn timestamp_ms(&self) -> Millis {
        (i64::from(self.day.0) * 86_400 + i64::from(self.second)) * 1000
    }

    /// Whether the sale redeems a reward.
    pub fn is_reward(&self) -> bool {
        self.discount > Money::ZERO
    }
}

/// The id of the customer with index `customer`.
pub fn customer_id(customer: u32) -> CustomerId {
    CustomerId::new(format_compact!("c-{customer}")).expect("c-N should be a valid customer id")
}

/// Writes sales in the native input format. No value needs quoting or escaping.
#[derive(Clone, Debug)]
pub struct SaleWriter {
    fields: Vec<SaleField>,
    /// The last day written and its text, cached because formatting a date is slow.
    date: (Day, CompactString),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SaleField {
    Customer,
    Timestamp,
    Amount,
    Id,
    Location,
    Discount,
    Reward,
    Product,
}

impl SaleField {
    fn name(self) -> &'static str {
        match self {
            SaleField::Customer => "customer_id",
            SaleField::Timestamp => "timestamp",
            SaleField::Amount => "amount",
            SaleField::Id => "id",
            SaleField::Location => "location",
            SaleField::Discount => "discount",
            SaleField::Reward => "reward",
            SaleField::Product => "product",
        }
    }

    fn is_text(self) -> bool {
        !matches!(self, SaleField::Amount | SaleField::Discount | SaleField::Reward)
    }
}

impl SaleWriter {
    pub(super) fn new(business: &Business) -> SaleWriter {
        let mut fields = vec![SaleField::Customer, SaleField::Timestamp, SaleField::Amount];
        fields.extend(business.purchase_ids.then_some(SaleField::Id));
        fields.extend((business.shops > 1).then_some(SaleField::Location));
        if business.programme.is_some() {
            fields.extend([SaleField::Discount, SaleField::Reward, SaleField::Product]);
        }
        SaleWriter { fields, date: (business.start, format_compact!("{}", business.start)) }
    }

    /// The event that decoding the sale's record gives, except for its version.
    pub fn to_event(&self, sale: &Sale) -> Event {
        let has_field = |field| self.fields.contains(&field);
        let location_name =
            has_field(SaleField::Location).then(|| format_compact!("shop-{}", sale.shop));
        let id = has_field(SaleField::Id).then(|| format_compact!("order-{}", sale.number));
        let purchase = Purchase {
            id: id.map(|id| PurchaseId::from_purchase_id(id.as_bytes())),
            location: location_name.as_deref().map(Location::from_name),
            ..Purchase::new(sale.day, PurchaseKind::Amount(sale.amount))
        };
        let action = Action::Purchase { purchase, location_name, currency: None };
        Event { customer: customer_id(sale.customer), timestamp: sale.timestamp_ms(), action }
    }

    /// The CSV header, without a line ending.
    pub fn csv_header(&self) -> String {
        self.fields.iter().map(|field| field.name()).collect::<Vec<_>>().join(",")
    }

    /// Appends the sale's CSV row to `output`, without a line ending.
    pub fn write_csv(&mut self, sale: &Sale, output: &mut Vec<u8>) {
        self.cache_date(sale.day);
        for &field in &self.fields {
            self.write_value(field, sale, output);
            output.push(b',');
        }
        output.pop();
    }

    /// Appends the sale's JSON object to `output`, without a line ending.
    pub fn write_json(&mut self, sale: &Sale, output: &mut Vec<u8>) {
        self.cache_date(sale.day);
        for (index, &field) in self.fields.iter().enumerate() {
            output.extend_from_slice(if index == 0 { b"{\"" } else { b",\"" });
            output.extend_from_slice(field.name().as_bytes());
            output.extend_from_slice(b"\":");
            output.extend(field.is_text().then_some(b'"'));
            self.write_value(field, sale, output);
            output.extend(field.is_text().then_some(b'"'));
        }
        output.push(b'}');
    }

    fn cache_date(&mut self, day: Day) {
        if self.date.0 != day {
            self.date = (day, format_compact!("{day}"));
        }
    }

    fn write_value(&self, field: SaleField, sale: &Sale, output: &mut Vec<u8>) {
        let mut write_numbered = |prefix: &str, number: u64| {
            output.extend_from_slice(prefix.as_bytes());
            output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        };
        match field {
            SaleField::Customer => write_numbered("c-", sale.customer.into()),
            SaleField::Id => write_numbered("order-", sale.number),
            SaleField::Location => write_numbered("shop-", sale.shop.into()),
            SaleField::Timestamp => {
                output.extend_from_slice(self.date.1.as_bytes());
                let time = [sale.second / 3600, sale.second / 60 % 60, sale.second % 60];
                for (separator, part) in b"T::".iter().zip(time) {
                    output.extend([*separator, b'0' + (part / 10) as u8, b'0' + (part % 10) as u8]);
                }
                output.push(b'Z');
            }
            SaleField::Amount => write_display(sale.amount, output),
            SaleField::Discount => write_display(sale.discount, output),
            SaleField::Reward => write_display(sale.is_reward(), output),
            SaleField::Product => write_display(if sale.product { "shampoo" } else { "" }, output),
        }
    }
}

fn write_display(value: impl std::fmt::Display, output: &mut Vec<u8>) {
    write!(output, "{value}").expect("writing to a Vec should not fail");
}
