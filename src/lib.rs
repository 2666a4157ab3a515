//! Tells a business, as it happens, which customers are slipping away and what each is worth.
//!
//! `docs/architecture.md` maps the modules and says what each must not know.

pub mod cli;
pub mod output;
pub mod report;
pub mod server;
pub mod simulate;
pub mod store;
pub mod stream;
