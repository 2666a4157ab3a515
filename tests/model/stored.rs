use regulars::simulate::Business;
use regulars_core::model::{Model, ModelKind, ModelSettings};
use serde_json::json;

use crate::support::*;

#[test]
fn model_round_trips_through_json_and_corruption_is_rejected() {
    let business = Business { customers: 200, days: 200, ..Business::default() };
    for kind in ModelKind::ALL {
        let model =
            fit_model(&simulate_histories(&business), business.last_day(), &settings_for(kind));
        let text = serde_json::to_string(&model).unwrap();
        assert_eq!(serde_json::from_str::<Model>(&text).unwrap(), model);

        let json: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert_eq!(json["model"].as_str().unwrap().parse(), Ok(kind));
        assert!(json["log_likelihood"].is_f64() && json["standard_errors"].is_object());
        let first = model.estimate().parameters.keys().next().unwrap();
        let mut incomplete = model.estimate().parameters.clone();
        incomplete.remove(first);
        let mut cases = vec![
            ("/format".to_owned(), json!(99), "format is 99".to_owned()),
            ("/typical_gap_days".into(), json!(0.5), "typical_gap_days is 0.5".into()),
            ("/parameters".into(), json!(incomplete), format!("{first} is missing")),
            (format!("/parameters/{first}"), json!(-1e9), format!("{first} is -1000000000")),
            ("/spend/parameters".into(), json!({}), "prior_ratio is missing".into()),
        ];
        if kind == ModelKind::Auto {
            cases.extend([
                ("/season".into(), json!(null), "season is missing".into()),
                ("/season/levels".into(), json!([]), "season.levels length is 0".into()),
                ("/season/levels/1".into(), json!(9.0), "season.levels[1] is 9".into()),
            ]);
        }
        for (pointer, value, expected_error) in cases {
            let mut corrupted = json.clone();
            *corrupted.pointer_mut(&pointer).unwrap() = value;
            let error = serde_json::from_value::<Model>(corrupted).unwrap().validate().unwrap_err();
            assert!(error.to_string().contains(&expected_error), "{kind} {pointer}: {error}");
        }
    }
}

#[test]
fn fit_is_independent_of_thread_count() {
    let business = Business { customers: 12_000, days: 240, ..Business::default() };
    let histories = simulate_histories(&business);
    for kind in [ModelKind::Auto, ModelKind::ParetoNbd] {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| fit_model(&histories, business.last_day(), &settings_for(kind)))
        });
        assert_eq!(one, three);
    }
}

#[test]
fn settings_errors_name_invalid_key_and_value() {
    assert_eq!(ModelSettings::default().validate(), Ok(()));
    for (name, value, expected_suffix) in [
        ("horizon", json!("0d"), "is 0d"),
        ("discount_rate", json!(10), "is 10"),
        ("margin", json!(35), "is 35"),
        ("at_risk", json!(0.99), "are 0.99 and 0.9"),
    ] {
        let settings: ModelSettings = serde_json::from_value(json!({name: value})).unwrap();
        let message = settings.validate().unwrap_err().to_string();
        assert!(message.starts_with(&format!("model.{name} ")), "{message}");
        assert!(message.ends_with(expected_suffix), "{message}");
    }
    let message = "pareto".parse::<ModelKind>().unwrap_err().to_string();
    assert!(message.starts_with("unknown model `pareto`"), "{message}");
    assert!(message.contains("pareto-nbd"), "{message}");
}
