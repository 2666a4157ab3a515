//! Tests of the simulator and of the loyalty programme study.

mod command;
mod paper;
mod recovery;
mod regressions;
mod salons;
mod settings;
mod simulate;
mod visit_log;
