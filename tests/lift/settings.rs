//! Tests the validation and parsing of a study's settings.

use regulars_core::analysis::lift::{LiftSettings, LiftSettingsError, PriceChange, RewardRule};
use regulars_core::customer::Days;

#[test]
fn validation_error_names_flag_and_value() {
    let defaults = || LiftSettings::new("2024-01-01".parse().unwrap());
    assert_eq!(defaults().validate(), Ok(()));
    let cases = [
        (
            LiftSettings { period: Days(29), ..defaults() },
            "--period must be between 1d and 4w, but is 29d",
        ),
        (
            LiftSettings { horizon: Days(27), ..defaults() },
            "--horizon must be between 4w and 10 years, but is 27d",
        ),
        (
            LiftSettings { discount_rate: f64::NAN, ..defaults() },
            "--discount-rate must be between 0 and 1, but is NaN",
        ),
        (
            LiftSettings { spend_per_visit: Some(0.0), ..defaults() },
            "--spend-per-visit must be above 0, but is 0",
        ),
        (
            LiftSettings { margin: Some(60.0), ..defaults() },
            "--margin must be above 0 and at most 1, but is 60",
        ),
        (
            LiftSettings { reward: Some("5/100".parse().unwrap()), ..defaults() },
            "--reward needs --margin",
        ),
        (
            LiftSettings { redemption_rate: 1.5, ..defaults() },
            "--redemption-rate must be between 0 and 1, but is 1.5",
        ),
        (
            LiftSettings { placebo: Some(defaults().launch), ..defaults() },
            "--placebo must be before --launch (2024-01-01), but is 2024-01-01",
        ),
        (
            LiftSettings { draws: 99, ..defaults() },
            "--draws must be between 100 and 100000, but is 99",
        ),
    ];
    for (settings, expected_error) in cases {
        assert_eq!(settings.validate().unwrap_err().to_string(), expected_error);
    }
}

#[test]
fn malformed_price_changes_and_rewards_are_rejected() {
    for text in ["2025-02-01", "February=1", "2025-02-01=inf", "2025-02-01=-100%"] {
        let expected_error = LiftSettingsError::InvalidPriceChange(text.into());
        assert_eq!(text.parse::<PriceChange>(), Err(expected_error));
    }
    for text in ["5", "100/100", "-5/100", "5/0"] {
        let expected_error = LiftSettingsError::InvalidRewardRule(text.into());
        assert_eq!(text.parse::<RewardRule>(), Err(expected_error));
    }
}
