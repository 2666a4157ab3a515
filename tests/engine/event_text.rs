//! The exact bytes of each type of CloudEvent.

use regulars::output::{write_event_json, write_score_json};
use regulars_core::engine::{
    Alert, AlertKind, OutputEvent, Score, TierEvent, TierEventKind, TierReason,
};
use regulars_core::model::Tier;

use crate::score_text::build_example_score;

#[test]
fn cloud_event_has_attributes_then_score_then_event_fields() {
    let score = Score { customer_id: "a\"b".parse().unwrap(), ..build_example_score() };
    let alert = OutputEvent::Alert(Alert {
        kind: AlertKind::AtRisk,
        holdout: false,
        score: score.clone(),
        days_since_visit: 30,
        usual_gap_days: 7.0,
        held_tier: Tier::Gold,
    });
    let build_tier_event = |kind, from, to| {
        OutputEvent::Tier(TierEvent { kind, sequence: 0, from, to, score: score.clone() })
    };
    let warning = TierEventKind::Warning { effective: score.as_of + 90 };
    let cases = [
        (
            alert,
            "customer.at_risk",
            r#""days_since_visit":30,"usual_gap_days":7.0,"held_tier":"gold""#,
        ),
        (
            build_tier_event(TierEventKind::Changed(TierReason::Initial), None, Tier::Gold),
            "tier.changed",
            r#""from":null,"to":"gold","reason":"initial""#,
        ),
        (
            build_tier_event(warning, Some(Tier::Gold), Tier::Silver),
            "tier.demotion_warning",
            r#""from":"gold","to":"silver","effective":"2026-06-12""#,
        ),
        (
            build_tier_event(TierEventKind::Retained, Some(Tier::Gold), Tier::Gold),
            "tier.retained",
            r#""from":"gold","to":"gold""#,
        ),
    ];

    let mut score_json = Vec::new();
    write_score_json(&score, &mut score_json);
    let score_fields = str::from_utf8(&score_json).unwrap().trim_matches(['{', '}']);
    for (event, event_type, event_fields) in cases {
        let mut json = Vec::new();
        write_event_json(&event, "/regulars/shop", 1_500, &mut json);
        let expected = [
            &format!(r#"{{"specversion":"1.0","id":"{:032x}","#, event.id()),
            &format!(r#""source":"/regulars/shop","type":"regulars.{event_type}","#),
            r#""subject":"a\"b","time":"1970-01-01T00:00:01.5Z","#,
            r#""datacontenttype":"application/json","#,
            &format!(r#""data":{{{score_fields},{event_fields}}}}}"#),
        ];
        assert_eq!(String::from_utf8(json).unwrap(), expected.concat());
    }
}
