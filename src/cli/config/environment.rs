//! `REGULARS_*` variables as a layer of the configuration.

use toml::Value;

use super::tree::parse_literal;

const PREFIX: &str = "REGULARS_";
const TOP_LEVEL_KEYS: [&str; 5] = ["brokers", "topics", "app_id", "state_dir", "listen"];
/// These are parsed in advance. `[input]` uses `serde(flatten)`, so a type error in it does not
/// identify the key to parse.
const NON_STRING_KEY_SUFFIXES: [&str; 2] = [".binary_decimal_scale", ".local_epoch"];

#[derive(Default)]
pub struct EnvironmentOverrides {
    /// Values by dotted key.
    pub settings: Vec<(String, Value)>,
    /// Values by librdkafka property name.
    pub kafka: Vec<(String, String)>,
}

impl EnvironmentOverrides {
    pub fn from_variables(
        variables: impl Iterator<Item = (String, String)>,
    ) -> EnvironmentOverrides {
        let mut overrides = EnvironmentOverrides::default();
        for (name, text) in variables.filter(|(_, text)| !text.is_empty()) {
            let Some(key) = to_setting_key(&name) else { continue };
            if let Some(property) = key.strip_prefix("kafka.") {
                let property = property.replace('_', ".").replace("log.level", "log_level");
                overrides.kafka.push((property, text));
            } else {
                let is_literal = text.starts_with('[')
                    || NON_STRING_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
                let literal = is_literal.then(|| parse_literal(&text)).flatten();
                overrides.settings.push((key, literal.unwrap_or(text.into())));
            }
        }
        overrides
    }
}

/// Returns the process's environment variables, except those that are not Unicode.
pub fn read_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Maps `REGULARS_APP_ID` to `app_id`, and `REGULARS_MODEL__HORIZON` to `model.horizon`.
fn to_setting_key(name: &str) -> Option<String> {
    let key = name.strip_prefix(PREFIX)?.to_lowercase();
    (key.contains("__") || TOP_LEVEL_KEYS.contains(&key.as_str())).then(|| key.replace("__", "."))
}

/// If `subcommand_name` reads the configuration, logs each `REGULARS_*` variable that is neither a
/// setting nor a flag of `root`. This is not an error, because a platform may use the same prefix.
pub fn warn_about_unknown_variables(root: &clap::Command, subcommand_name: Option<&str>) {
    let subcommand = subcommand_name.and_then(|name| root.find_subcommand(name));
    let mut flags = subcommand.into_iter().flat_map(clap::Command::get_arguments);
    if !flags.any(|flag| flag.get_id() == "config") {
        return;
    }
    for (name, text) in read_variables() {
        if name.starts_with(PREFIX) && !text.is_empty() && !is_known_variable(root, &name) {
            tracing::warn!("{name} is not a setting, and is ignored");
        }
    }
}

fn is_known_variable(root: &clap::Command, name: &str) -> bool {
    let mut flags = root.get_subcommands().chain([root]).flat_map(clap::Command::get_arguments);
    to_setting_key(name).is_some()
        || flags.any(|flag| flag.get_env().is_some_and(|variable| variable == name))
        || ["REGULARS_LOG", "REGULARS_TEST_DATA"].contains(&name)
        // Kubernetes defines these for a Service named `regulars`.
        || ["_PORT", "_SERVICE_HOST"].iter().any(|part| name.contains(part))
}
