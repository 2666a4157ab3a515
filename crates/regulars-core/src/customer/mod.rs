//! Customer ids, days, money, input events and the per-customer ledger. No models and no I/O.

mod calendar;
mod currency;
mod daily_counts;
mod day;
mod event;
mod history;
mod id;
mod layout;
mod ledger;
mod money;

pub use calendar::Calendar;
pub use currency::{Currency, ParseCurrencyError};
pub use daily_counts::DailyCounts;
pub use day::{BusinessZone, Day, DayError, Days, Millis, ParseDaysError, ParseZoneError};
pub use event::{Action, Event, Location, Purchase, PurchaseId, PurchaseKind, PurchaseVersion};
pub use history::{History, Visit};
pub use id::{CustomerId, IdError, compute_key_partition};
pub use ledger::{Ledger, LedgerChange};
pub use money::Money;
