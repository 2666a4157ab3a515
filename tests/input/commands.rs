//! `score` and `fit`, as a user runs them.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use regulars_core::customer::Day;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::write_temp_file;

struct CommandOutput {
    status: i32,
    stdout: String,
    stderr: String,
}

fn run(command: &mut Command) -> CommandOutput {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    CommandOutput { status: output.status.code().unwrap(), stdout, stderr }
}

fn build_command(subcommand: &str, file: &Path, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_regulars"));
    command.env_clear().arg(subcommand).arg(file).args(flags.split_whitespace());
    command
}

#[track_caller]
fn capture_stdout(subcommand: &str, file: &Path, flags: &str) -> String {
    let CommandOutput { status, stdout, stderr } = run(&mut build_command(subcommand, file, flags));
    assert_eq!(status, 0, "{stderr}");
    stdout
}

fn index_by_customer(csv: &str) -> BTreeMap<String, BTreeMap<String, String>> {
    let rows =
        csv::Reader::from_reader(csv.as_bytes()).into_deserialize::<BTreeMap<String, String>>();
    rows.map(Result::unwrap).map(|row| (row["customer_id"].clone(), row)).collect()
}

/// Sixty customers in 2024, each with a different visit interval, amount and last visit.
fn write_purchase_log(extra_rows: &str) -> NamedTempFile {
    let start: Day = "2024-01-01".parse().unwrap();
    let mut text = String::from("customer_id,timestamp,amount\n");
    for customer in 0..60 {
        for visit in 0..=customer * 7 % 11 {
            let day = start + customer + visit * (8 + customer % 17) + visit * visit % 5;
            text += &format!("c{customer},{day},{}.50\n", 10 + customer + visit * 7 % 13);
        }
    }
    write_temp_file(text + extra_rows)
}

const PARETO_FLAGS: &str = "--model pareto-nbd --as-of 2024-11-30";

#[test]
fn score_reports_history_through_as_of_day() {
    let rows = "x,2024-03-01,10\nx,2024-03-01,5.25\nx,2024-04-01,\nx,2024-05-01,-3\n";
    let scores = capture_stdout(
        "score",
        write_purchase_log(rows).path(),
        &format!("{PARETO_FLAGS} --horizon 30d"),
    );
    let scored = index_by_customer(&scores);
    assert_eq!(scored.len(), 61);
    let fields = ["as_of", "horizon_days", "visits", "first_visit", "last_visit", "spend"];
    let expected = ["2024-11-30", "30", "2", "2024-03-01", "2024-04-01", "12.25"];
    assert_eq!(fields.map(|field| &scored["x"][field]), expected);

    let later = write_purchase_log(&format!("{rows}x,2024-12-01,99\ny,2024-12-01,1\n"));
    assert_eq!(
        capture_stdout("score", later.path(), &format!("{PARETO_FLAGS} --horizon 30d")),
        scores
    );
}

#[test]
fn json_lines_and_standard_input_give_the_same_scores() {
    let log = write_purchase_log("");
    let csv = capture_stdout("score", log.path(), PARETO_FLAGS);
    let piped =
        run(build_command("score", Path::new("-"), PARETO_FLAGS).stdin(File::open(&log).unwrap()));
    assert_eq!(piped.stdout, csv);

    let (rows, json) = (
        index_by_customer(&csv),
        capture_stdout("score", log.path(), &format!("{PARETO_FLAGS} --format jsonl")),
    );
    assert_eq!(json.lines().count(), rows.len());
    for score in json.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let row = &rows[score["customer_id"].as_str().unwrap()];
        assert_eq!(score.as_object().unwrap().len(), row.len());
        assert_eq!(score["clv"].as_f64(), row["clv"].parse().ok());
    }
}

#[test]
fn saved_model_scores_match_fresh_fit() {
    let log = write_purchase_log("");
    let model = capture_stdout("fit", log.path(), PARETO_FLAGS);
    let parameters = &serde_json::from_str::<Value>(&model).unwrap()["parameters"];
    assert!(["r", "alpha", "s", "beta"].iter().all(|name| parameters[name].as_f64() > Some(0.0)));
    let score_with_model = |model: &str| {
        run(build_command("score", log.path(), PARETO_FLAGS)
            .arg("--model-file")
            .arg(write_temp_file(model).path()))
    };
    assert_eq!(score_with_model(&model).stdout, capture_stdout("score", log.path(), PARETO_FLAGS));

    let spend_only = score_with_model(&capture_stdout("fit", log.path(), "--model gamma-gamma"));
    assert!(
        spend_only.status == 2 && spend_only.stderr.contains("only spend"),
        "{}",
        spend_only.stderr
    );
    assert_eq!(score_with_model(&model.replace("\"alpha\"", "\"a\"")).status, 2);
}

#[test]
fn csv_output_escapes_formula_ids() {
    let cases = [
        ("=cmd()", "'=cmd()"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+A1", "'+A1"),
        ("-17", "-17"),
        ("+447700900123", "+447700900123"),
        ("a=b, \"c\"", "a=b, \"c\""),
    ];
    let rows = cases.map(|(id, _)| format!("\"{}\",2024-03-01,1\n", id.replace('"', "\"\"")));
    let scores = index_by_customer(&capture_stdout(
        "score",
        write_purchase_log(&rows.concat()).path(),
        PARETO_FLAGS,
    ));
    for (_, expected) in cases {
        assert!(scores.contains_key(expected), "{expected}");
    }
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let (log, config) = (write_purchase_log(""), write_temp_file("[model]\nhorizon = '10d'"));
    let horizon = |flag: &str, variable: &str| {
        let mut command = build_command("score", log.path(), &format!("{PARETO_FLAGS} {flag}"));
        command.env("REGULARS_CONFIG", config.path()).env("REGULARS_MODEL__HORIZON", variable);
        index_by_customer(&run(&mut command).stdout)["c1"]["horizon_days"].clone()
    };
    assert_eq!(
        [horizon("", ""), horizon("", "20d"), horizon("--horizon 30d", "20d")],
        ["10", "20", "30"]
    );
}

#[test]
fn failures_set_exit_status_and_leave_stdout_empty() {
    let (valid, ambiguous) =
        (write_purchase_log(""), write_temp_file("Customer,Date\na,03/04/2024"));
    let short = write_temp_file("Customer,Date\na,2024-04-03");
    for (path, flags, status, expected_message) in [
        (ambiguous.path(), "", 2, "--date-order"),
        (valid.path(), "--margin 35", 2, "margin"),
        (valid.path(), "--config absent.toml", 2, "absent.toml"),
        (valid.path(), "--amount-column Net", 2, "Net"),
        (short.path(), "", 1, "too little history"),
        (Path::new("absent.csv"), "", 1, "absent.csv"),
    ] {
        let run = run(&mut build_command("score", path, flags));
        assert_eq!((run.status, run.stdout.as_str()), (status, ""), "{}", run.stderr);
        assert!(run.stderr.contains(expected_message), "{}", run.stderr);
    }
}

#[test]
fn line_items_are_multiplied_and_netted() {
    let start: Day = "2024-01-01".parse().unwrap();
    let mut text = String::from("InvoiceNo,Quantity,InvoiceDate,UnitPrice,CustomerID\n");
    let mut expected_cents = BTreeMap::<String, i32>::new();
    for line in 0..2000 {
        // Every ninth line is a return, and customer 0 is anonymous.
        let quantity = (1 + line % 5) * if line % 9 == 0 { -1 } else { 1 };
        let (customer, cents) = (line * line % 101, 55 + line * 37 % 900);
        let id = if customer == 0 { String::new() } else { format!("{customer}.0") };
        let (day, price) = (start + line / 7, f64::from(cents) / 100.0);
        text += &format!("{},{quantity},{day} 08:26:00,{price},{id}\n", line / 3);
        if customer != 0 {
            *expected_cents.entry(customer.to_string()).or_default() += quantity * cents;
        }
    }
    let flags = format!("{PARETO_FLAGS} --quantity-column Quantity --price-column UnitPrice");
    let scores = index_by_customer(&capture_stdout("score", write_temp_file(text).path(), &flags));
    let actual_cents: BTreeMap<_, _> = scores
        .into_iter()
        .map(|(id, score)| (id, (score["spend"].parse::<f64>().unwrap() * 100.0).round() as i32))
        .collect();
    assert_eq!(actual_cents, expected_cents);
}
