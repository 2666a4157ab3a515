//! The start-up checks of the service, which `regulars check` runs without writing anything.

use regulars_input::InputSettings;

use super::kafka::{Admin, KafkaCluster};
use super::{Application, Connection, ServiceSettings, StreamError, Topic};

/// Returns the configuration error that starting the service would, if any. Without `app`, it
/// checks only the client properties.
pub fn check_service_settings(
    connection: &Connection,
    app: Option<&Application>,
    input: &InputSettings,
    settings: &ServiceSettings,
) -> Result<(), StreamError> {
    KafkaCluster::check_client_properties(connection, settings)?;
    let Some(app) = app else { return Ok(()) };
    let mut admin = Admin::new(connection, app)?;
    admin.check_existing_topics(settings)?;
    if let Some(partition_count) = admin.fetch_partition_count(Topic::Forward)?
        && admin.fetch_partition_count(Topic::Settings)?.is_some()
    {
        for (name, value) in list_immutable_settings(partition_count, input) {
            if let Some(stored) = admin.read_setting(name)? {
                check_immutable_setting(app, name, &value, &stored)?;
            }
        }
    }
    Ok(())
}

/// The names and configured values of the settings that are fixed at an application's first start.
pub(super) fn list_immutable_settings(
    partition_count: u32,
    input: &InputSettings,
) -> impl Iterator<Item = (&'static str, String)> {
    [("partitions", partition_count.to_string()), ("time_zone", input.time_zone.to_string())]
        .into_iter()
        .chain(input.currency.map(|currency| ("currency", currency.to_string())))
}

pub(super) fn check_immutable_setting(
    app: &Application,
    name: &str,
    value: &str,
    stored: &str,
) -> Result<(), StreamError> {
    (stored == value).ok_or_else(|| {
        StreamError::Configuration(format!(
            "{name} is {value}, but application {} was created with {name} {stored}, which cannot \
             be changed. Set it to {stored}, or use a new --app-id.",
            app.id
        ))
    })
}
