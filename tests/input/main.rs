//! Records, files and the configuration, through the library and the commands.

#[path = "../support/seeded.rs"]
mod seeded;

mod commands;
mod files;
mod formats;
mod presets;
mod records;
mod support;
