//! The records that the demo publishes.

use std::ops::RangeInclusive;

use anyhow::{Context, ensure};
use regulars_core::customer::{CustomerId, DailyCounts, Day};
use regulars_input::InputSettings;

use crate::cli::config::{Config, FileArgs};
use crate::simulate::{Business, Simulation, customer_id};

/// The feed is held in memory, and the broker keeps only a few megabytes of each partition.
const MAX_ROW_COUNT: usize = 1_000_000;

pub struct FeedRecord {
    pub day: Day,
    pub customer: CustomerId,
    pub json: Vec<u8>,
}

pub struct DemoFeed {
    pub name: String,
    /// The source of the true hidden states, if the records are simulated.
    pub simulation: Option<Simulation>,
    /// Sorted by day.
    records: Vec<FeedRecord>,
}

impl DemoFeed {
    pub fn simulate_salon() -> DemoFeed {
        let business = Business { customers: 3_000, ..Business::default() };
        let simulation = business.simulate().expect("the salon's settings are valid");
        let mut writer = simulation.writer();
        let records = simulation.sales().map(|sale| {
            let mut json = Vec::new();
            writer.write_json(&sale, &mut json);
            FeedRecord { day: sale.day, customer: customer_id(sale.customer), json }
        });
        let records = records.collect();
        DemoFeed { name: "a simulated salon".into(), simulation: Some(simulation), records }
    }

    /// Reads `file` and converts its rows to the native JSON format. Also returns the settings with
    /// which the service must decode them.
    pub fn read_file(
        file: &FileArgs,
        config: &Config,
    ) -> anyhow::Result<(DemoFeed, InputSettings)> {
        let InputSettings { time_zone, currency, .. } = file.resolve_settings(config);
        let mut records = Vec::new();
        file.read_rows_with_ids(config, |row| {
            ensure!(
                records.len() < MAX_ROW_COUNT,
                "the demo replays at most {MAX_ROW_COUNT} rows; `score` and `run` have no such limit"
            );
            let mut json = Vec::new();
            row.write_json(&mut json);
            let day = time_zone.to_day(row.event.timestamp)?;
            records.push(FeedRecord { day, customer: row.event.customer, json });
            Ok(())
        })?;
        records.sort_by_key(|record| record.day);
        let feed = DemoFeed { name: file.file.display().to_string(), simulation: None, records };
        Ok((feed, InputSettings { time_zone, currency, ..InputSettings::default() }))
    }

    /// Returns the records before the last `days` days, and the range of those days.
    pub fn split_history(&self, days: u16) -> anyhow::Result<(&[FeedRecord], RangeInclusive<Day>)> {
        let mut daily_counts = DailyCounts::default();
        self.records.iter().for_each(|record| daily_counts.add(record.day, 1));
        let last =
            daily_counts.compute_event_time_day(Day::MAX).context("the file has no purchases")?;
        let first = last - i32::from(days) + 1;
        let history = self.records_before(first);
        ensure!(
            !history.is_empty(),
            "there is no history before the last {days} days; lower --days"
        );
        Ok((history, first..=last))
    }

    pub fn records_on(&self, day: Day) -> &[FeedRecord] {
        &self.records_before(day + 1)[self.records_before(day).len()..]
    }

    fn records_before(&self, day: Day) -> &[FeedRecord] {
        &self.records[..self.records.partition_point(|record| record.day < day)]
    }
}
