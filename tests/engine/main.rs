//! Tests of the engine without the stream runtime.

#[path = "../support/seeded.rs"]
mod seeded;

mod coordinator;
mod event_ids;
mod event_text;
mod ledger;
mod replay;
mod score_text;
mod settings;
mod stored_format;
