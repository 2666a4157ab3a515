//! The members and controls of a study, divided into segments by pre-launch visit count.

use super::LoggedVisit;
use crate::customer::{Calendar, Day};

pub(super) struct StudyCohort<'a> {
    pub first_day: Day,
    pub launch: Day,
    pub last_day: Day,
    pub calendar: &'a Calendar,
    pub segments: Vec<CohortSegment<'a>>,
}

#[derive(Default)]
pub(super) struct CohortSegment<'a> {
    pub members: Vec<Subject<'a>>,
    pub controls: Vec<Subject<'a>>,
}

/// One customer in the cohort.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub visits: &'a [LoggedVisit],
    /// The number of `visits` before the launch; at least 1.
    pub pre_launch_count: usize,
    pub joined: Option<Day>,
    /// Relative weight within the subject's group and segment; 1 for a member.
    pub weight: f64,
}

impl<'a> Subject<'a> {
    pub fn pre_launch_visits(&self) -> &'a [LoggedVisit] {
        &self.visits[..self.pre_launch_count]
    }

    pub fn post_launch_visits(&self) -> &'a [LoggedVisit] {
        &self.visits[self.pre_launch_count..]
    }

    pub fn tenure_days(&self, launch: Day) -> f64 {
        f64::from(launch - self.visits[0].day)
    }

    pub fn recency_days(&self, launch: Day) -> f64 {
        f64::from(launch - self.visits[self.pre_launch_count - 1].day)
    }
}

impl<'a> StudyCohort<'a> {
    pub fn members(&self) -> impl Iterator<Item = &Subject<'a>> + Clone {
        self.segments.iter().flat_map(|segment| &segment.members)
    }

    pub fn controls(&self) -> impl Iterator<Item = &Subject<'a>> + Clone {
        self.segments.iter().flat_map(|segment| &segment.controls)
    }
}

impl<'a> CohortSegment<'a> {
    pub fn subjects(&self) -> impl Iterator<Item = &Subject<'a>> + Clone {
        self.members.iter().chain(&self.controls)
    }

    /// The minimum and maximum pre-launch visit count of the segment's subjects.
    pub fn visit_range(&self) -> [usize; 2] {
        let counts = self.subjects().map(|subject| subject.pre_launch_count);
        [counts.clone().min().unwrap_or(0), counts.max().unwrap_or(0)]
    }

    pub fn name(&self) -> String {
        match self.visit_range() {
            [1, 1] => "1 visit".into(),
            [min_visits, max_visits] if min_visits == max_visits => format!("{max_visits} visits"),
            [min_visits, max_visits] => format!("{min_visits}-{max_visits} visits"),
        }
    }

    pub fn merge(&mut self, other: CohortSegment<'a>) {
        self.members.extend(other.members);
        self.controls.extend(other.controls);
    }
}
