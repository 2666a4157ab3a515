//! Property tests draw the same cases on every run.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
