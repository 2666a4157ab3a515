//! The complete configuration, and the `--config` flag that loads it.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use regulars_core::engine::{
    AlertSettings, ClosureSettings, EngineSettings, RefitSettings, TierSettings,
};
use regulars_core::model::ModelSettings;
use regulars_input::{Decoder, InputSettings, StringList};
use serde::{Deserialize, Deserializer};

use super::environment::{EnvironmentOverrides, read_variables};
use super::kafka::KafkaSettings;
use super::tree::SettingsTree;
use crate::cli::UsageError;
use crate::stream::ServiceSettings;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Comma-separated, which is librdkafka's format.
    #[serde(deserialize_with = "deserialize_broker_list")]
    pub brokers: Option<String>,
    #[serde(alias = "topic", deserialize_with = "deserialize_comma_list")]
    pub topics: Vec<String>,
    pub app_id: Option<String>,
    pub state_dir: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub model_file: Option<PathBuf>,
    pub input: InputSettings,
    pub kafka: KafkaSettings,
    pub model: ModelSettings,
    pub alerts: AlertSettings,
    pub tiers: TierSettings,
    pub refit: RefitSettings,
    pub closures: ClosureSettings,
    pub service: ServiceSettings,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConfigArgs {
    /// A TOML file of settings. Flags and REGULARS_* variables override it.
    #[arg(long, value_name = "FILE", env = "REGULARS_CONFIG")]
    pub config: Option<PathBuf>,
}

impl ConfigArgs {
    /// Loads the file and the environment. Each command applies its own flags to the result.
    pub fn load_config(&self) -> Result<Config, UsageError> {
        Config::from_layers(self.config.as_deref(), read_variables())
    }
}

impl Config {
    /// Returns the tables that the engine uses.
    pub fn engine_settings(&self) -> EngineSettings {
        let Config { model, alerts, tiers, refit, closures, .. } = self.clone();
        EngineSettings { model, alerts, tiers, refit, closures }
    }

    pub(super) fn from_layers(
        file: Option<&Path>,
        variables: impl Iterator<Item = (String, String)>,
    ) -> Result<Config, UsageError> {
        let mut tree = SettingsTree::default();
        if let Some(path) = file {
            let text = read_text(path)
                .map_err(|error| UsageError(format!("cannot read {}: {error}", path.display())))?;
            let to_file_error = |error| UsageError(format!("{}: {error}", path.display()));
            tree = SettingsTree::parse(&text).map_err(to_file_error)?;
            // The file is checked on its own first, so that an error names the layer that has it.
            tree.deserialize::<Config>().map_err(to_file_error)?;
        }
        let overrides = EnvironmentOverrides::from_variables(variables);
        for (key, value) in overrides.settings {
            tree.insert(&key, value);
        }
        let mut config: Config = tree
            .deserialize()
            .map_err(|error| UsageError(format!("in REGULARS_* variables: {error}")))?;
        config.kafka.extend(overrides.kafka);
        config.validate()?;
        Ok(config)
    }

    fn validate(&self) -> Result<(), UsageError> {
        self.kafka.validate()?;
        self.engine_settings().validate().map_err(UsageError::new)?;
        self.service.validate().map_err(UsageError::new)?;
        for topic in self.input.topics.keys().map(String::as_str).chain([""]) {
            Decoder::new(&self.input, topic).map_err(UsageError::new)?;
        }
        Ok(())
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytes::new(File::open(path)?))
}

fn deserialize_comma_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    let StringList(items) = StringList::deserialize(deserializer)?;
    let parts = items.iter().flat_map(|item| item.split(',')).map(str::trim);
    Ok(parts.filter(|part| !part.is_empty()).map(String::from).collect())
}

fn deserialize_broker_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Ok(Some(deserialize_comma_list(deserializer)?.join(",")).filter(|brokers| !brokers.is_empty()))
}
