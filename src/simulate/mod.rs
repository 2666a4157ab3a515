//! A seeded synthetic business whose hidden states are known.
//!
//! It shares no code with the models and is outside their family: gaps are gamma-distributed in
//! continuous time, and every customer has an individual rate. It is therefore an independent test
//! of them.

mod business;
mod customer_process;
mod error;
mod programme;
mod sale;
mod simulation;
mod trading_clock;

pub use business::{Business, CustomerType, Downturn};
pub use error::SimulationSettingError;
pub use programme::{Programme, SimulatedMember};
pub use sale::{Sale, SaleWriter, customer_id};
pub use simulation::{HiddenState, Sales, Simulation};
