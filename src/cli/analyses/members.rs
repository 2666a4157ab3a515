//! Reads the `--members` file.

use std::path::PathBuf;

use anyhow::{Context, bail};
use regulars_core::customer::{CustomerId, Day};
use regulars_input::InputSettings;
use regulars_input::table::{CellValue, Cells, ColumnSpec, DateParser, TableOptions, TableReader};

use crate::cli::UsageError;

#[derive(clap::Args)]
pub struct MemberArgs {
    /// Everyone who has joined, with columns `customer_id` and `joined`; any format that FILE takes.
    #[arg(long, value_name = "FILE")]
    members: PathBuf,
    /// Treat members with no `joined` date as enrolled at the launch.
    #[arg(long)]
    joined_at_launch: bool,
    /// The name of the members file's id column, if it is not detected.
    #[arg(long, value_name = "NAME")]
    member_column: Option<String>,
    /// The name of the members file's join date column, if it is not detected.
    #[arg(long, value_name = "NAME")]
    joined_column: Option<String>,
}

#[rustfmt::skip]
const JOINED_COLUMN_NAMES: &[&[&str]] = &[&[
    "joined", "joinedat", "joinedon", "joindate", "datejoined", "enrolled", "enrolledat",
    "enrolledon", "enrolmentdate", "enrollmentdate", "signupdate", "membersince",
]];

impl MemberArgs {
    /// Returns each member's id and join date. An invalid row is an error, because skipping it
    /// would count its member as a control.
    pub fn read_members(
        &self,
        launch: Day,
        input: &InputSettings,
        options: &TableOptions,
    ) -> anyhow::Result<Vec<(CustomerId, Day)>> {
        let customer = ColumnSpec::for_customer_id("--member-column")
            .with_configured_names(self.member_column.clone());
        let joined = ColumnSpec {
            aliases: JOINED_COLUMN_NAMES,
            ..ColumnSpec::new("joined", "--joined-column")
        };
        let columns = [customer, joined.with_configured_names(self.joined_column.clone())];
        let options = TableOptions { sheet: None, ..options.clone() };
        let table = TableReader::open(&self.members, &options, &columns)?;
        let (customer, joined) =
            (table.require_column(&columns[0])?, table.find_column(&columns[1])?);
        if joined.is_none() && !self.joined_at_launch {
            bail!(UsageError(format!(
                "{} has no column \"joined\", which is needed to tell later joiners from automatic \
                 members; name it with --joined-column, or pass --joined-at-launch if every member \
                 joined at the launch",
                table.name()
            )));
        }

        let prefix = input.source.id_prefix.as_deref().unwrap_or_default();
        let mut dates = joined.map(|column| DateParser::new(&table, column));
        let mut parse_member = |cells: &Cells| -> anyhow::Result<Option<(CustomerId, Day)>> {
            if let Some(error) = &cells.error {
                bail!("{error}");
            }
            let Some(id) = cells.get_customer_id(customer)? else { return Ok(None) };
            let date =
                dates.as_mut().map(|dates| dates.parse_day(cells, &input.time_zone)).transpose()?;
            let day = match date.unwrap_or(CellValue::Empty) {
                CellValue::Value(day) => day,
                CellValue::Empty if self.joined_at_launch => launch,
                CellValue::Empty => bail!("no joining date; add it, or pass --joined-at-launch"),
                CellValue::Invalid => bail!("the joining date is not a date such as 2026-03-14"),
            };
            Ok(Some((CustomerId::new(format!("{prefix}{id}"))?, day)))
        };
        let mut members = Vec::new();
        let column_indices: Vec<usize> = joined.into_iter().chain([customer]).collect();
        table.visit_rows(&column_indices, |cells| {
            let describe_row = || format!("{}, line {}", table.name(), cells.line);
            members.extend(parse_member(cells).with_context(describe_row)?);
            anyhow::Ok(())
        })?;
        Ok(members)
    }
}
