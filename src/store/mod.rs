//! The stored format of state, and its local copy in sled.
//!
//! A partition's state is a log with an incremental snapshot. Each commit appends a frame: the
//! edits since the last commit, followed by about as many bytes of snapshot entries, which take the
//! slots in turn. Once every slot has been written again since a frame, that frame is obsolete and
//! is deleted. Frames are split into numbered chunks, and a manifest identifies the live ones. The
//! changelog topic and sled hold the same keys and bytes.

mod changelog_writer;
mod disk;
mod format;
mod loader;
mod segments;
mod state_dir;

pub use changelog_writer::ChangelogWriter;
pub use disk::{Bytes, Disk, DiskError};
pub use format::{
    ChangelogKey, ChangelogRecord, CorruptStateError, FORMAT_VERSION, append_message,
    decode_messages, decode_versioned, encode_versioned,
};
pub use loader::{PartitionLoader, replay_edits};
pub use state_dir::StateDir;
