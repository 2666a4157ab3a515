//! Loads the configuration, and defines the groups of flags that several commands share.
//!
//! Flags override `REGULARS_*` environment variables, which override the configuration file.

mod cluster_args;
mod environment;
mod file_args;
mod kafka;
mod model_args;
mod settings;
#[cfg(test)]
mod tests;
mod tree;

pub use self::cluster_args::{ApplicationArgs, BrokerArgs, TopicArgs, require_setting};
pub use self::environment::warn_about_unknown_variables;
pub use self::file_args::{
    AsOfArgs, FileArgs, FileOptionArgs, classify_usage_error, warn_about_pooled_accounts,
};
pub use self::model_args::{ModelArgs, ModelFileArgs, ValueArgs};
pub use self::settings::{Config, ConfigArgs};
