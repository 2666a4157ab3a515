//! The models, against published values, simulated truth and degenerate data.

#[path = "../support/cdnow.rs"]
mod cdnow;

mod auto;
mod classic;
mod degenerate;
mod hmm;
mod stored;
mod support;
mod tiers;
