//! The settings of a simulated business and its customer types.

use std::ops::RangeInclusive;

use regulars_core::customer::Day;

use super::Programme;
use super::error::{SimulationSettingError, check_range};

/// A simulated business. The same settings always give the same sales. The default is a salon.
#[derive(Clone, Debug, PartialEq)]
pub struct Business {
    /// The seed of every random draw.
    pub seed: u64,
    /// The number of customers.
    pub customers: u32,
    /// The first day of the log.
    pub start: Day,
    /// The length of the log.
    pub days: i32,
    /// First visits are spread over this many days from the start; `None` for all of them.
    pub arrival_days: Option<i32>,
    /// The number of shops. With more than one, each sale has its customer's shop as its location.
    pub shops: u32,
    /// Whether each sale has a purchase id.
    pub purchase_ids: bool,
    /// The relative visit rate of each weekday, from Monday to Sunday.
    pub weekday_weights: [f64; 7],
    /// Ranges of days with no visits, during which trading time does not advance.
    pub closures: Vec<RangeInclusive<Day>>,
    /// The types from which each customer's type is drawn.
    pub customer_types: Vec<CustomerType>,
    /// An optional change in the dormancy rate.
    pub downturn: Option<Downturn>,
    /// An optional loyalty programme.
    pub programme: Option<Programme>,
}

/// A type of customer. Each customer's mean gap and spend are log-normal around their type's.
#[derive(Clone, Debug, PartialEq)]
pub struct CustomerType {
    /// The type's label.
    pub name: &'static str,
    /// The type's frequency in the population, relative to the other types.
    pub share: f64,
    /// Mean days between visits while active.
    pub gap_days: f64,
    /// The gamma shape of those gaps: 1 is memoryless, and 10 is nearly periodic.
    pub regularity: f64,
    /// The probability of becoming dormant after a visit.
    pub dormancy_rate: f64,
    /// Returns from dormancy per day.
    pub return_rate: f64,
    /// The mean price of a visit, excluding products.
    pub spend: f64,
    /// Multiplies the probability of enrolment in a programme with hidden selection.
    pub enrolment_propensity: f64,
}

/// A permanent change in every customer's dormancy rate, such as a new competitor would cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Downturn {
    /// The first day of the change.
    pub from: Day,
    /// Multiplies the dormancy rate.
    pub dormancy_factor: f64,
}

impl CustomerType {
    /// The four customer types of the default business.
    pub fn salon_types() -> Vec<CustomerType> {
        [
            ("devoted", 0.06, 17.0, 8.0, 0.02, 0.0020, 18.0, 1.4),
            ("regular", 0.26, 33.0, 8.0, 0.06, 0.0018, 22.0, 1.2),
            ("occasional", 0.34, 58.0, 4.0, 0.16, 0.0010, 21.0, 1.0),
            ("passing", 0.34, 75.0, 2.0, 0.55, 0.0005, 20.0, 0.8),
        ]
        .map(
            |(name, share, gap_days, regularity, dormancy_rate, return_rate, spend, propensity)| {
                CustomerType {
                    name,
                    share,
                    gap_days,
                    regularity,
                    dormancy_rate,
                    return_rate,
                    spend,
                    enrolment_propensity: propensity,
                }
            },
        )
        .into()
    }

    fn is_valid(&self) -> bool {
        let positive = [self.share, self.gap_days, self.regularity, self.spend];
        positive.iter().all(|value| value.is_finite() && *value > 0.0)
            && (0.0..=1.0).contains(&self.dormancy_rate)
            && self.return_rate >= 0.0
            && self.enrolment_propensity >= 0.0
    }
}

impl Default for Business {
    fn default() -> Business {
        Business {
            seed: 1,
            customers: 5_000,
            start: Day(19_723), // 2024-01-01
            days: 910,
            arrival_days: None,
            shops: 1,
            purchase_ids: false,
            weekday_weights: [0.7, 0.85, 0.95, 1.1, 1.3, 1.5, 0.6],
            closures: Vec::new(),
            customer_types: CustomerType::salon_types(),
            downturn: None,
            programme: None,
        }
    }
}

impl Business {
    /// The last day of the log.
    pub fn last_day(&self) -> Day {
        self.start + (self.days - 1)
    }

    pub(super) fn validate(&self) -> Result<(), SimulationSettingError> {
        check_range("the start day", self.start, Day::MIN, Day::MAX)?;
        check_range("the duration in days", self.days, 1, Day::MAX - self.start + 1)?;
        if let Some(arrival_days) = self.arrival_days {
            check_range("the arrival period in days", arrival_days, 1, self.days)?;
        }
        if self.shops == 0 {
            return Err(SimulationSettingError::new("the number of shops", 0, "at least 1"));
        }
        let weights = self.weekday_weights;
        if !weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0) || weights == [0.0; 7]
        {
            let (value, requirement) =
                (format!("{weights:?}"), "finite, non-negative and not all 0");
            return Err(SimulationSettingError::new("weekday_weights", value, requirement));
        }
        if let Some(closure) = self.closures.iter().find(|closure| closure.is_empty()) {
            let value = format!("{}..{}", closure.start(), closure.end());
            return Err(SimulationSettingError::new("a closure", value, "in ascending order"));
        }
        let types = &self.customer_types;
        if types.is_empty() || !types.iter().all(CustomerType::is_valid) {
            let requirement = "one or more types with positive share, gap_days, regularity and \
                               spend, dormancy_rate from 0 to 1, and no negative field";
            let value = format!("{types:?}");
            return Err(SimulationSettingError::new("customer_types", value, requirement));
        }
        let Some(programme) = &self.programme else { return Ok(()) };
        check_range("the launch day", programme.launch, self.start, self.last_day())?;
        programme.validate()
    }
}
