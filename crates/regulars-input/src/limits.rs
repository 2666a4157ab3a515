//! Limits on the size of one record.

/// The maximum size of a JSON record, or of a row of a text file.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// The maximum depth of objects and arrays in a JSON record, counting the record itself.
pub const MAX_NESTING_DEPTH: usize = 64;
