//! End-to-end tests of the `simulate` and `lift` commands.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary directory with `visits.csv` and `members.csv`, covering 2023-01-01 to 2025-06-28.
struct SalonDirectory(TempDir);

const LAUNCH_FLAG: &str = "--launch 2024-01-01";

impl SalonDirectory {
    fn new(flags: &str) -> SalonDirectory {
        let salon = SalonDirectory(TempDir::new().unwrap());
        let simulated = salon.run(&format!(
            "simulate --start 2023-01-01 --members members.csv {LAUNCH_FLAG} {flags}"
        ));
        assert!(simulated.status.success());
        fs::write(salon.0.path().join("visits.csv"), simulated.stdout).unwrap();
        salon
    }

    fn run(&self, command_line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regulars"));
        command.current_dir(&self.0).args(command_line.split_whitespace()).output().unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn run_lift_json(&self, flags: &str) -> Value {
        let output = self.run(&format!("lift {flags} {LAUNCH_FLAG} --draws 100 --format json"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

fn get_number(json: &Value, pointer: &str) -> f64 {
    json.pointer(pointer)
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("the JSON has no number at {pointer}"))
}

#[test]
fn overall_figures_aggregate_segments_and_lead_report() {
    let salon = SalonDirectory::new("--customers 6000 --attrition-cut 0.6");
    let json = salon.run_lift_json(
        "visits.csv --members members.csv --margin 0.6 --reward 5/100 --redemption-rate 0.4 \
         --report lift.html",
    );
    let segments = json["segments"].as_array().unwrap();
    let total = |pointer| {
        segments.iter().map(|s| get_number(s, "/members") * get_number(s, pointer)).sum::<f64>()
    };
    let members = get_number(&json, "/summary/coverage/members");
    let (change, without) = (total("/change/estimate"), total("/value_without/estimate"));
    let (with, lift) = (without + change, change / without);
    for (pointer, expected) in [
        ("/overall/lift", lift),
        ("/overall/mean_segment_lift", total("/lift") / members),
        ("/overall/lift_by_year/4", lift),
        ("/profit/change/estimate", (0.6 * change - 0.02 * with) / members),
        ("/profit/break_even_lift", 0.02 / 0.58),
        ("/summary/coverage/share_of_members", 1.0),
    ] {
        assert!((get_number(&json, pointer) - expected).abs() < 1e-9, "{pointer}");
    }
    assert_eq!(members as usize, salon.read("members.csv").lines().count() - 1);
    assert!(get_number(&json, "/overall/lift_interval/0") < lift);
    assert!(get_number(&json, "/overall/lift_interval/1") > lift);
    // The simulated reward is 5, and only rewards are discounts.
    let reward = get_number(&json, "/descriptive/reward_cycles/0/around_reward/2/estimate");
    assert!((reward + 5.0).abs() < 1.0, "{reward}");

    let page = salon.read("lift.html");
    let positions =
        [&format!("+{:.1}%", lift * 100.0), "What the answer assumes", "Table 9", "Table A2"].map(
            |text| page.find(text).unwrap_or_else(|| panic!("lift.html does not contain {text:?}")),
        );
    assert!(positions.is_sorted());
}

#[test]
fn equivalent_input_formats_give_identical_study() {
    let (csv, jsonl) = (
        SalonDirectory::new("--customers 1000"),
        SalonDirectory::new("--customers 1000 --ids --format jsonl"),
    );
    let members = jsonl.read("members.csv");
    let ids: Vec<_> = members.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect();
    jsonl.write("ids.csv", &format!("Member ID\n{}\n", ids.join("\n")));
    jsonl.write("twice.jsonl", &jsonl.read("visits.csv").repeat(2));
    assert_eq!(
        csv.run_lift_json("visits.csv --members members.csv"),
        jsonl.run_lift_json("twice.jsonl --members ids.csv --joined-at-launch")
    );
}

#[test]
fn pooled_account_is_excluded_with_warning() {
    let salon = SalonDirectory::new("--customers 1000");
    let visits = salon.read("visits.csv");
    let row = visits.lines().nth(1).unwrap();
    let walk_in = row.replacen(row.split(',').next().unwrap(), "walk-in", 1) + "\n";
    salon.write("pooled.csv", &(visits.clone() + &walk_in.repeat(20_001)));
    let output =
        salon.run(&format!("lift pooled.csv --members members.csv {LAUNCH_FLAG} --draws 100"));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("skipped 1 pooled accounts"), "{message}");
    assert_eq!(
        salon.run_lift_json("pooled.csv --members members.csv")["overall"],
        salon.run_lift_json("visits.csv --members members.csv")["overall"]
    );
}

#[test]
fn paper_cohort_has_six_segments() {
    let salon = SalonDirectory::new("--customers 30000");
    let json = salon.run_lift_json("visits.csv --members members.csv --cohort paper");
    let names: Vec<_> = json["segments"].as_array().unwrap().iter().map(|s| &s["name"]).collect();
    assert_eq!(names, ["1 visit", "2 visits", "3 visits", "4 visits", "5 visits", "6 visits"]);
    assert!(json["segments"][0]["members_before"]["ceiling"].is_null());
    assert!(get_number(&json, "/summary/coverage/share_of_members") < 0.3);
}

#[test]
fn invalid_input_is_rejected_with_cause_and_exit_status() {
    let salon = SalonDirectory::new("--customers 1000");
    let format_member_list = |ids: &mut dyn Iterator<Item = String>, joined: &str| {
        ids.fold("customer_id,joined\n".to_owned(), |text, id| format!("{text}{id},{joined}\n"))
    };
    let ids = |count| (0..count).map(|index| format!("c-{index}"));
    salon.write("empty.csv", "customer_id,joined\n");
    salon.write("late.csv", &format_member_list(&mut ids(300), "2024-06-01"));
    salon.write("everyone.csv", &format_member_list(&mut ids(1000), "2024-01-01"));
    salon.write("few.csv", &format_member_list(&mut ids(20), "2024-01-01"));
    salon.write(
        "strangers.csv",
        &format_member_list(&mut (0..9).map(|n| n.to_string()), "2024-01-01"),
    );
    salon.write("undated.csv", "customer_id\nc-1\n");
    salon.write("blank.csv", "customer_id,joined\nc-1,2024-01-01\nc-2,\n");
    salon.write("garbled.csv", "customer_id,joined\nc-1,soon\n");
    let cases = [
        ("empty.csv", LAUNCH_FLAG, 1, "lists no members"),
        ("late.csv", LAUNCH_FLAG, 1, "no automatic members"),
        ("everyone.csv", LAUNCH_FLAG, 1, "no controls"),
        ("few.csv", LAUNCH_FLAG, 1, "too few automatic members came back"),
        ("strangers.csv", LAUNCH_FLAG, 1, "none of the 9 ids in the members file matches"),
        ("undated.csv", LAUNCH_FLAG, 2, "--joined-at-launch"),
        ("blank.csv", LAUNCH_FLAG, 1, "line 3: no joining date"),
        ("garbled.csv", LAUNCH_FLAG, 1, "line 2: the joining date is not a date"),
        ("members.csv", "--launch 2025-06-01", 1, "too little time since the launch"),
        ("members.csv", "--launch 2024-01-01 --as-of 2024-02-01", 1, "too little time since"),
        ("members.csv", "--launch 2023-01-15", 1, "too little time before the launch"),
        ("members.csv", "--launch 2022-01-01", 1, "is outside the log"),
        ("members.csv", "--launch 2025-12-01", 1, "is outside the log"),
        ("members.csv", "--launch 2023-03-01 --cohort paper", 1, "as --cohort paper needs"),
        ("members.csv", "--launch 2024-01-01 --reward 5/100", 2, "--reward needs --margin"),
        ("members.csv", "--launch 2024-01-01 --period 0d", 2, "--period must be"),
        ("members.csv", "--launch 2024-01-01 --placebo 2024-02-01", 2, "--placebo must be before"),
    ];
    for (members, flags, expected_status, expected_error) in cases {
        let output = salon.run(&format!("lift visits.csv --members {members} {flags}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(expected_error), "{members} {flags}: {message}");
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(expected_status), 0),
            "{message}"
        );
    }
}
