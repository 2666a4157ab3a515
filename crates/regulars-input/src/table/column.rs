//! Header detection, and column lookup by name or alias.

use super::cells::Cells;
use super::currency_symbols::is_currency_symbol;

/// The maximum number of rows above the header.
pub const MAX_TITLE_ROWS: usize = 50;

/// The names by which one column is looked up in a header.
#[derive(Clone, Debug)]
pub struct ColumnSpec {
    /// The canonical name. An exact match takes precedence over aliases.
    pub name: &'static str,
    /// The command-line flag that selects the column, for error messages.
    pub flag: &'static str,
    /// Lowercase alphanumeric aliases, in groups of decreasing priority. Two matches in one group
    /// are ambiguous.
    pub aliases: &'static [&'static [&'static str]],
    /// Names set by the user, tried in order. If there are any, `name` and `aliases` are ignored.
    pub configured_names: Vec<String>,
}

impl ColumnSpec {
    /// Creates a specification with no aliases.
    pub fn new(name: &'static str, flag: &'static str) -> ColumnSpec {
        ColumnSpec { name, flag, aliases: &[], configured_names: Vec::new() }
    }

    /// The customer id column, with its common aliases.
    #[rustfmt::skip]
    pub fn for_customer_id(flag: &'static str) -> ColumnSpec {
        let aliases: &[&[&str]] = &[
            &[
                "customerid", "custid", "clientid", "userid", "memberid", "buyerid", "guestid",
                "patientid", "shopperid", "customernumber", "customerno", "customercode",
                "customerkey", "customerref", "clientnumber", "clientcode", "membernumber",
            ],
            &["customer", "cust", "client", "user", "member", "buyer", "accountid", "loyaltyid"],
            &["customeremail", "email", "emailaddress"],
        ];
        ColumnSpec { aliases, ..ColumnSpec::new("customer_id", flag) }
    }

    /// Sets the names that the user configured.
    pub fn with_configured_names(
        self,
        configured_names: impl IntoIterator<Item = String>,
    ) -> ColumnSpec {
        ColumnSpec { configured_names: configured_names.into_iter().collect(), ..self }
    }

    pub(super) fn find_candidates(&self, header: &[String]) -> Vec<usize> {
        let normalized: Vec<_> = header.iter().map(|name| normalize_name(name)).collect();
        let find_all = |is_match: &dyn Fn(usize) -> bool| {
            Some((0..header.len()).filter(|&index| is_match(index)).collect::<Vec<_>>())
                .filter(|indexes| !indexes.is_empty())
        };
        let match_exact = |name: &str| find_all(&|index| header[index] == name);
        let match_normalized = |name: &str| {
            let name = normalize_name(name);
            find_all(&|index| !name.is_empty() && normalized[index] == name)
        };
        let match_aliases =
            |names: &&[&str]| find_all(&|index| names.contains(&normalized[index].as_str()));
        match self.configured_names.is_empty() {
            true => (match_exact(self.name)
                .or_else(|| self.aliases.iter().find_map(match_aliases)))
            .or_else(|| match_normalized(self.name)),
            false => self
                .configured_names
                .iter()
                .find_map(|name| match_exact(name).or_else(|| match_normalized(name))),
        }
        .unwrap_or_default()
    }
}

/// `Order Total (USD)` becomes `ordertotal`.
fn normalize_name(name: &str) -> String {
    let name = match name.trim_end().strip_suffix(')').and_then(|name| name.rsplit_once('(')) {
        Some((name, unit)) if unit != "UTC" && is_currency_symbol(unit) => name,
        _ => name,
    };
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Ranks a candidate header row by the number of expected columns that it matches. With no match,
/// the widest row wins, so that the error can list the file's actual column names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeaderScore {
    pub matched_count: usize,
    width: usize,
}

/// Returns the index and score of the first row with the highest score.
pub fn find_header(rows: &[Cells], expected: &[ColumnSpec]) -> Option<(usize, HeaderScore)> {
    let score = |row: &Cells| {
        let names = row.to_header();
        let matched_count =
            expected.iter().filter(|column| !column.find_candidates(&names).is_empty()).count();
        HeaderScore {
            matched_count,
            width: if matched_count == 0 { row.non_empty_columns().count() } else { 0 },
        }
    };
    let rows = rows.iter().take(MAX_TITLE_ROWS + 1).map(score).enumerate();
    rows.rev().max_by_key(|&(_, score)| score)
}
