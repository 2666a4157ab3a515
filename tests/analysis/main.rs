//! `backtest`, `history`, `campaign` and their reports.

#[path = "../support/cdnow.rs"]
mod cdnow;
#[path = "../support/seeded.rs"]
mod seeded;

mod backtest;
mod campaign;
mod fixture;
mod history;
mod replay;
mod report;
