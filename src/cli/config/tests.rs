use std::io::Write;

use regulars_core::customer::Days;
use regulars_core::engine::EngineSettings;

use super::Config;
use crate::stream::ServiceSettings;

const EXAMPLE: &str = include_str!("../../../config/regulars.toml");

fn load_config(toml: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(toml.as_bytes()).unwrap();
    let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Config::from_layers(Some(file.path()), variables).map_err(|error| error.0)
}

#[test]
fn example_file_matches_defaults() {
    assert_eq!(load_config(EXAMPLE, &[]), Ok(Config::default()));
}

#[test]
fn example_file_lists_all_engine_and_service_settings() {
    let mut tables = serde_json::to_value(EngineSettings::default()).unwrap();
    tables["service"] = serde_json::to_value(ServiceSettings::default()).unwrap();
    for (table, settings) in tables.as_object().unwrap() {
        let (_, text) = EXAMPLE.split_once(&format!("\n[{table}]\n")).unwrap();
        let text = text.split("\n[").next().unwrap();
        for key in settings.as_object().unwrap().keys() {
            assert!(text.contains(&format!("{key} = ")), "{table}.{key}");
        }
    }
}

#[test]
fn commented_examples_are_valid() {
    let uncommented: Vec<_> = EXAMPLE
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect();
    assert_eq!(
        load_config(&uncommented.join("\n"), &[]).unwrap().app_id.as_deref(),
        Some("regulars")
    );
}

#[test]
fn environment_variables_override_file() {
    let toml = "brokers = ['a:1', 'b:2']\napp_id = 'x'\n[model]\nhorizon = '30d'\nmargin = 0.5";
    let variables = [
        ("REGULARS_APP_ID", "007"),
        ("REGULARS_TOPICS", "web, stores"),
        ("REGULARS_MODEL__HORIZON", "2w"),
        ("REGULARS_MODEL__MARGIN", "0.35"),
        ("REGULARS_INPUT__BINARY_DECIMAL_SCALE", "2"),
        ("REGULARS_INPUT__ID_PREFIX", "01"),
        ("REGULARS_ALERTS__HOLDOUT_SHARE", "1"),
        ("REGULARS_REFIT__SAMPLE_SIZE", "60000"),
        ("REGULARS_CLOSURES__DETECT", "false"),
        ("REGULARS_CLOSURES__DECLARED", r#"[["2026-12-24", "2026-12-26"]]"#),
        ("REGULARS_SERVICE_HOST", "set by Kubernetes"),
    ];
    let config = load_config(toml, &variables).unwrap();
    assert_eq!(config.brokers.as_deref(), Some("a:1,b:2"));
    assert_eq!(config.app_id.as_deref(), Some("007"));
    assert_eq!(config.topics, ["web", "stores"]);
    assert_eq!((config.model.horizon, config.model.margin), (Days(14), Some(0.35)));
    assert_eq!(config.input.source.binary_decimal_scale, Some(2));
    assert_eq!(config.input.source.id_prefix.as_deref(), Some("01"));
    assert_eq!((config.alerts.holdout_share, config.refit.sample_size), (1.0, 60_000));
    assert_eq!((config.closures.detect, config.closures.declared.len()), (false, 1));
}

#[test]
fn environment_lists_accept_quoted_and_unquoted_items() {
    for text in ["a,b", "[a, b]", r#"["a", "b"]"#, r#"["a", b]"#] {
        assert_eq!(load_config("", &[("REGULARS_TOPICS", text)]).unwrap().topics, ["a", "b"]);
    }
}

#[test]
fn ipv6_addresses_are_not_parsed_as_lists() {
    let variables = [("REGULARS_LISTEN", "[::1]:9464"), ("REGULARS_BROKERS", "[::1]:1,[::1]:2")];
    let config = load_config("", &variables).unwrap();
    assert_eq!(config.listen, Some("[::1]:9464".parse().unwrap()));
    assert_eq!(config.brokers.as_deref(), Some("[::1]:1,[::1]:2"));
}

#[test]
fn values_are_not_coerced_between_types() {
    for (key, value) in
        [("alerts.holdout_share", "true"), ("service.partitions", "2.5"), ("closures.detect", "1")]
    {
        let name = format!("REGULARS_{}", key.replace('.', "__").to_uppercase());
        let from_file = load_config(&format!("{key} = {value}"), &[]);
        for result in [from_file, load_config("", &[(&name, value)])] {
            let error = result.unwrap_err();
            assert!(error.contains(&format!("{key}: invalid type")), "{error}");
        }
    }
}

#[test]
fn syntax_error_names_line_and_column() {
    let error = load_config("app_id = 'a'\nlisten = b", &[]).unwrap_err();
    assert!(error.contains("line 2, column 10"), "{error}");
}

#[test]
fn toml_dates_equal_quoted_dates() {
    let [bare, quoted] = ["[[2026-12-24, 2026-12-26]]", "[['2026-12-24', '2026-12-26']]"]
        .map(|dates| load_config(&format!("closures.declared = {dates}"), &[]).unwrap());
    assert_eq!(bare.closures.declared.len(), 1);
    assert_eq!(bare, quoted);
}

#[test]
fn errors_name_invalid_key() {
    for (toml, expected_error) in [
        ("broker = 'a'", "unknown field `broker`"),
        ("[model]\nhorizn = '1d'", "horizn"),
        ("[model]\nmargin = 35", "model.margin"),
        ("[input]\ntimezone = 'UTC'", "timezone"),
        ("[input]\ntime_zone = 'Paris'", "Paris"),
        ("[input]\npreset = 'strip'", "stripe"),
        ("[input.fields]\ncustomer = 'a'", "customer_id"),
        ("[input.fields]\namount = '$.total'", "input.fields.amount"),
        ("[input.topics.web]\ntime_zone = 'UTC'", "time_zone"),
        ("[kafka]\n'request.required.acks' = 1", "kafka.request.required.acks"),
        ("[kafka]\ntopic.partitioner = 'random'", "kafka.topic.partitioner"),
    ] {
        let error = load_config(toml, &[]).unwrap_err();
        assert!(error.contains(expected_error), "{error}");
    }
    assert!(
        load_config("", &[("REGULARS_MODEL__HORIZN", "1d")]).unwrap_err().contains("REGULARS_")
    );
    assert!(
        load_config("", &[("REGULARS_KAFKA__GROUP_ID", "g")])
            .unwrap_err()
            .contains("kafka.group.id")
    );
}

#[test]
fn kafka_settings_resolve_and_values_are_redacted() {
    let mut secret = tempfile::NamedTempFile::new().unwrap();
    writeln!(secret, "hunter2").unwrap();
    let toml = format!(
        "[kafka]\nlinger.ms = 5\n'ssl.key.password' = {{ file = {:?} }}\nsasl.password = 'old'\n\
         'client.id' = {{ env = 'CARGO_PKG_NAME' }}",
        secret.path()
    );
    let config = load_config(&toml, &[("REGULARS_KAFKA__SASL_PASSWORD", "hunter2_0")]).unwrap();
    let resolved: Vec<_> =
        config.kafka.resolve_properties().unwrap().map(|(k, v)| k + "=" + &v).collect();
    let expected = [
        "client.id=regulars",
        "linger.ms=5",
        "sasl.password=hunter2_0",
        "ssl.key.password=hunter2",
    ];
    assert_eq!(resolved, expected);
    assert!(!format!("{config:?}").contains("hunter2"));

    for invalid_line in
        ["sasl.password = \"hunter2", "sasl.password = ['hunter2']", "a.b = hunter2"]
    {
        let error = load_config(&format!("[kafka]\n{invalid_line}"), &[]).unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }
    let unset = load_config("kafka.'sasl.password'.env = 'NO_SUCH_VARIABLE'", &[]).unwrap();
    assert!(
        unset.kafka.resolve_properties().is_err_and(|error| error.0.contains("NO_SUCH_VARIABLE"))
    );
}
