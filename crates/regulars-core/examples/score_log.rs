//! Fits a model on a transaction log and prints each customer's score, using only this crate.
//!
//! The log is CSV with a header and the columns `customer_id,timestamp,amount`. A timestamp is an
//! ISO 8601 date, or a local date and time. A negative amount is a refund.
//!
//! ```sh
//! cargo run --release -p regulars-core --example score_log -- transactions.csv
//! ```

use std::error::Error;

use regulars_core::customer::{Action, BusinessZone, Day, Event, Money, Purchase, PurchaseKind};
use regulars_core::engine::{CustomerBaseBuilder, EngineSettings, Scorer};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: score_log FILE.csv")?;

    let zone = BusinessZone::default();
    let mut builder = CustomerBaseBuilder::new(zone.clone());
    for row in csv::Reader::from_path(path)?.deserialize() {
        let (customer_id, timestamp, amount): (String, String, f64) = row?;
        let day: Day = timestamp.parse()?;
        let money =
            Money::from_units(amount).ok_or_else(|| format!("amount {amount} is out of range"))?;
        let purchase = Purchase::new(day, PurchaseKind::Amount(money));
        builder.add_event(Event {
            customer: customer_id.parse()?,
            timestamp: zone.to_time_range(day).start,
            action: Action::Purchase { purchase, location_name: None, currency: None },
        });
    }
    let customers = builder.finish();

    let as_of = customers.compute_event_time_day(Day::MAX).ok_or("the log has no purchases")?;
    let snapshot = customers.build_model_snapshot(as_of, &EngineSettings::default(), None)?;
    let scorer = Scorer::new(&snapshot, as_of);

    let mut output = csv::Writer::from_writer(std::io::stdout().lock());
    for score in customers.score_customers(&scorer) {
        output.serialize(score)?;
    }
    Ok(output.flush()?)
}
