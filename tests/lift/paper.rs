//! The paper's Tables 8 and 9, recomputed from its Tables A1 and A2.

use regulars_core::analysis::lift::{PrePostModel, VisitValuation};
use regulars_core::customer::Days;
use regulars_core::model::HmmParameters;

/// By segment: θDA, θAD before and after, then α, p and c before and after. The two values printed
/// as 0.000 are taken as 0.0004.
const MEMBERS: [[f64; 9]; 6] = [
    [0.003, 0.957, 0.230, 0.5, 0.0, 1.0, 0.014, 0.132, 3.508],
    [0.006, 0.369, 0.169, 0.008, 0.064, 4.207, 0.004, 0.143, 4.097],
    [0.008, 0.182, 0.161, 0.016, 0.116, 3.158, 0.002, 0.198, 4.097],
    [0.010, 0.089, 0.117, 0.003, 0.180, 3.934, 0.002, 0.269, 3.806],
    [0.017, 0.053, 0.114, 0.003, 0.291, 3.848, 0.001, 0.419, 4.692],
    [0.012, 0.030, 0.064, 0.0004, 0.384, 5.465, 0.001, 0.421, 5.075],
];
const CONTROLS: [[f64; 9]; 6] = [
    [0.002, 0.969, 0.314, 0.5, 0.0, 1.0, 0.022, 0.123, 3.238],
    [0.004, 0.324, 0.184, 0.003, 0.056, 4.684, 0.012, 0.103, 3.425],
    [0.006, 0.148, 0.180, 0.019, 0.128, 2.634, 0.002, 0.164, 3.846],
    [0.005, 0.088, 0.111, 0.003, 0.182, 3.815, 0.002, 0.209, 4.009],
    [0.017, 0.059, 0.152, 0.005, 0.337, 3.321, 0.001, 0.369, 4.113],
    [0.016, 0.034, 0.121, 0.002, 0.363, 4.158, 0.0004, 0.462, 5.521],
];

fn parse_model_row(row: [f64; 9]) -> PrePostModel {
    let phase_parameters = |dormancy_rate, hazard: &[f64]| HmmParameters {
        dormancy_rate,
        return_rate: row[0],
        onset: hazard[0],
        ceiling: hazard[1],
        shape: hazard[2],
    };
    PrePostModel {
        before: phase_parameters(row[1], &row[3..]),
        after: phase_parameters(row[2], &row[6..]),
    }
}

#[test]
fn published_parameters_reproduce_published_values() {
    let expected = [
        (685.0, "-0.072 97.67 73.83"),
        (300.0, "-0.060 158.38 119.67"),
        (237.0, "-0.053 190.12 150.02"),
        (173.0, "0.005 256.53 255.86"),
        (126.0, "-0.032 372.45 295.29"),
        (80.0, "-0.053 454.86 343.49"),
    ];
    let valuation = VisitValuation::new(Days(7), Days(260 * 7), 0.10);
    let (mut total_with, mut total_without, mut mean_lift) = (0.0, 0.0, 0.0);
    for (segment, (member_count, expected_text)) in expected.into_iter().enumerate() {
        let (members, controls) =
            (parse_model_row(MEMBERS[segment]), parse_model_row(CONTROLS[segment]));
        let visits = valuation.compute_visits(&members, &controls);
        let (with, without) = (21.0 * visits.with, 21.0 * visits.without);
        let effect = members.dormancy_effect(&controls);
        assert_eq!(format!("{effect:.3} {with:.2} {without:.2}"), expected_text);
        total_with += member_count * with;
        total_without += member_count * without;
        mean_lift += member_count / 1601.0 * (with / without - 1.0);
    }
    assert_eq!(format!("{:.3} {mean_lift:.3}", total_with / total_without - 1.0), "0.243 0.275");
}
