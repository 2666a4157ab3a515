//! Customer dormancy, lifetime value and tiers, computed from purchases held in memory.
//!
//! This is the part of `regulars` that needs no Kafka, no files and no clock. To score customers,
//! collect their purchases, fit a model snapshot, and apply it:
//!
//! ```
//! use regulars_core::customer::{Action, BusinessZone, Day, Event, Money, Purchase, PurchaseKind};
//! use regulars_core::engine::{CustomerBaseBuilder, EngineSettings, Scorer};
//! use regulars_core::model::Status;
//!
//! let zone = BusinessZone::default();
//! let as_of: Day = "2026-06-30".parse()?;
//! let mut builder = CustomerBaseBuilder::new(zone.clone());
//! for customer in 0..200 {
//!     // Each customer visits every 5 to 14 days. One in four stopped 150 to 349 days ago.
//!     let last_day = if customer % 4 == 0 { as_of - (150 + customer) } else { as_of };
//!     for day in (as_of - 500).iter_through(last_day).step_by(5 + customer as usize % 10) {
//!         let amount = Money::from_units(f64::from(10 + (day.0 + customer) % 30)).unwrap();
//!         let purchase = Purchase::new(day, PurchaseKind::Amount(amount));
//!         builder.add_event(Event {
//!             customer: format!("c{customer}").parse()?,
//!             timestamp: zone.to_time_range(day).start,
//!             action: Action::Purchase { purchase, location_name: None, currency: None },
//!         });
//!     }
//! }
//! let customers = builder.finish();
//!
//! let snapshot = customers.build_model_snapshot(as_of, &EngineSettings::default(), None)?;
//! let scorer = Scorer::new(&snapshot, as_of);
//! let scores = customers.score_customers(&scorer);
//! assert_eq!(scores.filter(|score| score.status == Status::Dormant).count(), 50);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `examples/score_log.rs` does the same for a CSV file.
//!
//! Each module imports only from those listed before it:
//!
//! - [`customer`] defines ids, days, money, events and one customer's ledger.
//! - [`model`] fits the statistical models and forecasts with them.
//! - [`engine`] applies events to customers, and produces scores, alerts and tier events.
//! - [`analysis`] studies a whole log: backtests, history, campaigns and programme lift.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod analysis;
pub mod customer;
pub mod engine;
pub mod model;
