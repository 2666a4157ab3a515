//! The read position in one assigned input partition.

use regulars_core::engine::{InputPartition, InputPosition};

pub struct InputCursor {
    pub input: InputPartition,
    pub position: InputPosition,
    /// The offset of the last commit and watermark, or `None` before the first commit after a
    /// restore.
    pub committed_offset: Option<i64>,
}

impl InputCursor {
    pub fn has_advanced(&self) -> bool {
        self.committed_offset != Some(self.position.offset)
    }
}
