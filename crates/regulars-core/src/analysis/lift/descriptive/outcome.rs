//! The dependent variables of the regressions.

use serde::Serialize;

use crate::analysis::lift::LiftSettings;
use crate::analysis::lift::cohort::{StudyCohort, Subject};

/// A gap between visits that is longer than this is a hiatus.
const HIATUS_DAYS: i32 = 182;

/// The dependent variable of a regression, observed at each visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RegressionOutcome {
    /// Spend after discounts.
    NetSpend,
    /// Spend before discounts.
    GrossSpend,
    /// Open days until the next visit, if that is at most 182.
    DaysBetweenVisits,
    /// Whether no visit follows within 182 open days; observed only if the log covers them all.
    /// Effects are in log-odds.
    Hiatus,
}

/// Computes a visit's outcomes, in open days and at the latest prices.
#[derive(Clone, Copy)]
pub struct OutcomeExtractor<'a> {
    pub cohort: &'a StudyCohort<'a>,
    pub settings: &'a LiftSettings,
}

impl OutcomeExtractor<'_> {
    #[inline]
    pub fn extract_outcome(
        &self,
        outcome: RegressionOutcome,
        subject: &Subject,
        index: usize,
    ) -> Option<f64> {
        let visit = &subject.visits[index];
        let count_days_to = |day| self.cohort.calendar.count_open_days_between(visit.day, day);
        let gap_days = || {
            let next = subject.visits.get(index + 1)?;
            Some(count_days_to(next.day)).filter(|&days| days <= HIATUS_DAYS)
        };
        let gross_spend =
            || Some(self.settings.adjust_to_latest_prices(visit.day, visit.gross_spend()?));
        match outcome {
            RegressionOutcome::NetSpend => Some(gross_spend()? - visit.discount),
            RegressionOutcome::GrossSpend => gross_spend(),
            RegressionOutcome::DaysBetweenVisits => gap_days().map(f64::from),
            RegressionOutcome::Hiatus => (count_days_to(self.cohort.last_day) >= HIATUS_DAYS)
                .then(|| gap_days().is_none().into()),
        }
    }
}
