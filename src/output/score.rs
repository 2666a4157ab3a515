//! A score as a JSON object and as a CSV row.

use regulars_core::engine::Score;

use super::field::ScoreField;

/// Generates the writers from one list of `field => conversion`, in output order. The writers are
/// unrolled, so each field's name and format are compile-time constants.
macro_rules! define_score_writers {
    ($($name:ident => $field:expr,)*) => {
        /// The names of a score's fields, in output order.
        pub const SCORE_COLUMNS: &[&str] = &[$(stringify!($name)),*];

        /// Appends `score` as one flat JSON object. NaN and infinities become `null`.
        ///
        /// The service calls this for nearly every event, so it bypasses `serde_json`, which would
        /// scan each field's name for characters to escape.
        pub fn write_score_json(score: &Score, output: &mut Vec<u8>) {
            let Score { $($name),* } = score;
            let start = output.len();
            $(
                output.extend_from_slice(concat!(",\"", stringify!($name), "\":").as_bytes());
                $field.write_json(output);
            )*
            output[start] = b'{';
            output.push(b'}');
        }

        /// Appends the cells of [`SCORE_COLUMNS`], without a line terminator. NaN and infinities
        /// become empty cells.
        pub fn write_score_csv(score: &Score, output: &mut Vec<u8>) {
            let Score { $($name),* } = score;
            $(
                match $field {
                    ScoreField::Text(text) => write_csv_text(text, output),
                    field => field.write_unquoted(output),
                }
                output.push(b',');
            )*
            output.pop();
        }
    };
}

define_score_writers! {
    customer_id => ScoreField::Text(customer_id.as_str()),
    as_of => ScoreField::Day(*as_of),
    horizon_days => ScoreField::Count(*horizon_days),
    model_version => ScoreField::Identifier(model_version.as_str()),
    visits => ScoreField::Count(*visits),
    first_visit => ScoreField::Day(*first_visit),
    last_visit => ScoreField::Day(*last_visit),
    spend => ScoreField::from_money(*spend),
    segment => ScoreField::Identifier(segment),
    status => ScoreField::Identifier(status.as_str()),
    p_dormant => ScoreField::from_rate(*p_dormant),
    p_visit => ScoreField::from_rate(*p_visit),
    expected_visits => ScoreField::from_rate(*expected_visits),
    expected_spend_per_visit => ScoreField::from_amount(*expected_spend_per_visit),
    clv => ScoreField::from_amount(*clv),
    tier => ScoreField::Identifier(tier.as_str()),
    soft_tier => ScoreField::Identifier(soft_tier.as_str()),
    value_at_risk => ScoreField::from_amount(*value_at_risk),
    visits_low => ScoreField::Count(*visits_low),
    visits_high => ScoreField::Count(*visits_high),
    clv_low => ScoreField::from_amount(*clv_low),
    clv_high => ScoreField::from_amount(*clv_high),
    next_visit => next_visit.map_or(ScoreField::Null, ScoreField::Day),
}

/// Quotes `text` where CSV requires it. A leading apostrophe stops a spreadsheet from evaluating
/// the cell as a formula; a signed number needs none.
fn write_csv_text(text: &str, output: &mut Vec<u8>) {
    let is_formula = match text.trim_start().strip_prefix(['+', '-', '＋', '－']) {
        Some(rest) => !rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
        None => text.trim_start().starts_with(['=', '@', '＝', '＠']),
    };
    // Some locales split on semicolons or tabs, which would start a cell in mid-id.
    if is_formula || text.contains([',', '"', '\n', '\r', ';', '\t']) {
        let apostrophe = if is_formula { "'" } else { "" };
        output.extend(format!("\"{apostrophe}{}\"", text.replace('"', "\"\"")).bytes());
    } else {
        output.extend_from_slice(text.as_bytes());
    }
}
