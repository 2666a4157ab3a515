//! Summary statistics of the cohort: Table 1, Figure 1 and its share of the business.

use serde::Serialize;
use statrs::statistics::Statistics;

use super::cohort::{StudyCohort, Subject};
use super::descriptive::{OutcomeExtractor, RegressionOutcome};
use super::estimate::weighted_mean;
use super::hmm::PeriodGrid;
use super::{LiftSettings, LoggedVisit, VisitLog};
use crate::customer::Day;

const TIMELINE_STEP_DAYS: i32 = 28;

/// Summary statistics of the cohort, computed without a model.
#[derive(Clone, Debug, Serialize)]
pub struct CohortSummary {
    /// The rows of Table 1, starting with all customers. Empty groups are omitted.
    pub groups: Vec<GroupSummary>,
    /// The cohort's share of the business.
    pub coverage: CohortCoverage,
    /// Mean days from the first visit to the launch: members, unweighted controls, weighted
    /// controls.
    pub mean_tenure_days: [f64; 3],
    /// Mean days from the last pre-launch visit to the launch, for the same three groups.
    pub mean_recency_days: [f64; 3],
    /// A histogram of the gaps between visits: 1 to 7 days, 8 to 14, and so on for 52 weeks.
    pub gaps_by_week: Vec<usize>,
    /// For each four-week interval: its first day, visits per member and visits per weighted
    /// control.
    pub visits_by_four_weeks: Vec<(Day, f64, f64)>,
}

/// Statistics of one group over the whole study period (a row of Table 1).
#[derive(Clone, Debug, Serialize)]
pub struct GroupSummary {
    /// The group's label.
    pub name: &'static str,
    /// The number of customers.
    pub customers: usize,
    /// The number of visits.
    pub visits: usize,
    /// Visits per customer.
    pub visits_per_customer: MeanAndDeviation,
    /// Spend per visit, after discounts.
    pub net_spend: MeanAndDeviation,
    /// Spend per visit, before discounts.
    pub gross_spend: MeanAndDeviation,
    /// Open days between visits, excluding hiatuses.
    pub days_between_visits: MeanAndDeviation,
    /// The share of visits that are followed by a hiatus.
    pub hiatus_rate: f64,
}

/// A sample's mean and standard deviation. Each is NaN if there are too few values.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct MeanAndDeviation {
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation.
    pub deviation: f64,
}

impl MeanAndDeviation {
    pub(super) fn from_values(values: impl IntoIterator<Item = f64>) -> MeanAndDeviation {
        let values: Vec<f64> = values.into_iter().collect();
        MeanAndDeviation { mean: values.iter().mean(), deviation: values.iter().std_dev() }
    }
}

/// How much of the business the cohort represents. Revenue is net and counted from the launch.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CohortCoverage {
    /// The number of automatic members in the cohort, to whom the lift applies.
    pub members: usize,
    /// The number of controls.
    pub controls: usize,
    /// `members` as a share of all members with a visit, including later joiners.
    pub share_of_members: f64,
    /// Their share of all members' revenue.
    pub share_of_member_revenue: f64,
    /// Their share of all customers' revenue.
    pub share_of_all_revenue: f64,
    /// The number of ids in the member list that have no visit.
    pub unmatched_members: usize,
    /// The number of controls who joined after the launch.
    pub later_joiners: usize,
    /// The share of the controls' post-launch visits that were made after joining.
    pub control_visits_as_members: f64,
    /// The share of the members' post-launch visits that fall in the same period as an earlier
    /// visit.
    pub visits_merged: f64,
}

impl CohortSummary {
    pub(super) fn new(
        log: &VisitLog,
        cohort: &StudyCohort,
        settings: &LiftSettings,
    ) -> CohortSummary {
        let extractor = OutcomeExtractor { cohort, settings };
        let launch = cohort.launch;
        let is_automatic = |subject: &Subject| subject.joined.is_some_and(|day| day <= launch);
        type GroupPredicate<'a> = &'a dyn Fn(&Subject) -> bool;
        let groups: [(_, GroupPredicate); 6] = [
            ("All customers", &|_| true),
            ("Non-members", &|subject| subject.joined.is_none()),
            ("Members", &|subject| subject.joined.is_some()),
            ("Automatic members", &is_automatic),
            ("Later joiners", &|subject| subject.joined.is_some_and(|day| day > launch)),
            ("Redeeming members", &|subject| {
                subject.joined.is_some() && subject.visits.iter().any(|visit| visit.used_reward)
            }),
        ];
        let all_subjects = || cohort.members().chain(cohort.controls());
        let groups = groups.into_iter().map(|(name, is_in_group)| {
            summarise_group(
                name,
                &all_subjects().filter(|subject| is_in_group(subject)).collect::<Vec<_>>(),
                extractor,
            )
        });

        let mut gaps_by_week = vec![0; 52];
        for [previous, next] in all_subjects().flat_map(|subject| subject.visits.array_windows()) {
            if let Some(count) = gaps_by_week.get_mut((next.day - previous.day - 1) as usize / 7) {
                *count += 1;
            }
        }
        CohortSummary {
            groups: groups.filter(|group| group.customers > 0).collect(),
            coverage: compute_coverage(log, cohort, settings),
            mean_tenure_days: compute_group_means(cohort, |subject| subject.tenure_days(launch)),
            mean_recency_days: compute_group_means(cohort, |subject| subject.recency_days(launch)),
            gaps_by_week,
            visits_by_four_weeks: build_visit_timeline(cohort),
        }
    }
}

fn summarise_group(
    name: &'static str,
    subjects: &[&Subject],
    extractor: OutcomeExtractor,
) -> GroupSummary {
    let summarise_outcome = |outcome| {
        MeanAndDeviation::from_values(subjects.iter().flat_map(|subject| {
            (0..subject.visits.len())
                .filter_map(move |visit| extractor.extract_outcome(outcome, subject, visit))
        }))
    };
    let counts = subjects.iter().map(|subject| subject.visits.len());
    GroupSummary {
        name,
        customers: subjects.len(),
        visits: counts.clone().sum(),
        visits_per_customer: MeanAndDeviation::from_values(counts.map(|count| count as f64)),
        net_spend: summarise_outcome(RegressionOutcome::NetSpend),
        gross_spend: summarise_outcome(RegressionOutcome::GrossSpend),
        days_between_visits: summarise_outcome(RegressionOutcome::DaysBetweenVisits),
        hiatus_rate: summarise_outcome(RegressionOutcome::Hiatus).mean,
    }
}

fn compute_coverage(
    log: &VisitLog,
    cohort: &StudyCohort,
    settings: &LiftSettings,
) -> CohortCoverage {
    let revenue = |visits: &[LoggedVisit]| -> f64 {
        visits
            .iter()
            .filter(|visit| visit.day >= cohort.launch)
            .filter_map(|visit| visit.net_spend)
            .sum()
    };
    let all_members = log.customers.iter().filter(|customer| customer.joined.is_some());
    let covered: f64 = cohort.members().map(|member| revenue(member.visits)).sum();
    let as_members = cohort.controls().flat_map(|control| {
        let is_member =
            |visit: &LoggedVisit| control.joined.is_some_and(|joined| joined <= visit.day);
        control
            .post_launch_visits()
            .iter()
            .map(move |visit| (f64::from(is_member(visit)), control.weight))
    });
    let periods = PeriodGrid::new(cohort, settings.period);
    let visits_by_period =
        cohort.members().flat_map(|member| periods.group_by_period(member.post_launch_visits()));
    let members = cohort.members().count();
    CohortCoverage {
        members,
        controls: cohort.controls().count(),
        share_of_members: members as f64 / all_members.clone().count() as f64,
        share_of_member_revenue: covered
            / all_members.map(|customer| revenue(&customer.visits)).sum::<f64>(),
        share_of_all_revenue: covered
            / log.customers.iter().map(|customer| revenue(&customer.visits)).sum::<f64>(),
        unmatched_members: log.unmatched_member_count,
        later_joiners: cohort.controls().filter(|control| control.joined.is_some()).count(),
        control_visits_as_members: weighted_mean(as_members),
        visits_merged: 1.0 - visits_by_period.map(|run| run.len() as f64).mean().recip(),
    }
}

/// Returns the controls, weighted so that each segment's controls sum to its member count.
fn weighted_controls<'a>(cohort: &'a StudyCohort) -> impl Iterator<Item = (&'a Subject<'a>, f64)> {
    cohort.segments.iter().flat_map(|segment| {
        let ratio = segment.members.len() as f64 / segment.controls.len() as f64;
        segment.controls.iter().map(move |control| (control, control.weight * ratio))
    })
}

fn compute_group_means(cohort: &StudyCohort, statistic: impl Fn(&Subject) -> f64) -> [f64; 3] {
    let weighted = weighted_controls(cohort).map(|(control, weight)| (statistic(control), weight));
    let [members, controls] =
        [cohort.members().map(&statistic).mean(), cohort.controls().map(&statistic).mean()];
    [members, controls, weighted_mean(weighted)]
}

/// Includes only complete intervals, aligned to the launch.
fn build_visit_timeline(cohort: &StudyCohort) -> Vec<(Day, f64, f64)> {
    let start = cohort.launch
        - (cohort.launch - cohort.first_day) / TIMELINE_STEP_DAYS * TIMELINE_STEP_DAYS;
    let step_count = (cohort.last_day + 1 - start) / TIMELINE_STEP_DAYS;
    let per_member = (cohort.members().count() as f64).recip();
    let mut totals = vec![[0.0; 2]; step_count as usize];
    let members = cohort.members().map(|member| (0, member, 1.0));
    let controls = weighted_controls(cohort).map(|(control, weight)| (1, control, weight));
    for (group_index, subject, weight) in members.chain(controls) {
        for visit in subject.visits.iter().filter(|visit| visit.day >= start) {
            if let Some(total) = totals.get_mut(((visit.day - start) / TIMELINE_STEP_DAYS) as usize)
            {
                total[group_index] += weight * per_member;
            }
        }
    }
    let point = |(step, [members, controls]): (i32, [f64; 2])| {
        (start + step * TIMELINE_STEP_DAYS, members, controls)
    };
    (0..).zip(totals).map(point).collect()
}
