//! The local copy of the changelog. It only makes a restart faster.

use std::io;
use std::path::PathBuf;

use super::ChangelogKey;

pub type Bytes = sled::IVec;

/// Key-value storage per partition. Readers verify every value, so it may lose or corrupt data.
pub trait Disk {
    fn get_value(&mut self, partition: u32, key: ChangelogKey) -> Result<Option<Bytes>, DiskError>;
    fn put_value(
        &mut self,
        partition: u32,
        key: ChangelogKey,
        value: &[u8],
    ) -> Result<(), DiskError>;
    /// Marks the chunks before `key` as obsolete. They may be deleted now or later.
    fn discard_before(&mut self, partition: u32, key: ChangelogKey) -> Result<(), DiskError>;
    /// Deletes the partition's files.
    fn delete_partition(&mut self, partition: u32) -> Result<(), DiskError>;
    fn flush(&mut self) -> Result<(), DiskError>;
    fn get_size_bytes(&self, partition: u32) -> u64;

    /// Applies one changelog record. Chunks are deleted in the order in which they were written.
    fn apply_changelog_record(
        &mut self,
        partition: u32,
        key: ChangelogKey,
        value: Option<&[u8]>,
    ) -> Result<(), DiskError> {
        match value {
            _ if !key.is_chunk() => Ok(()),
            Some(chunk) => self.put_value(partition, key, chunk),
            None => self.discard_before(partition, ChangelogKey(key.0 + 1)),
        }
    }

    fn get_u64(&mut self, partition: u32, key: ChangelogKey) -> Result<Option<u64>, DiskError> {
        let bytes = self.get_value(partition, key)?;
        Ok(bytes.and_then(|bytes| bytes.as_ref().try_into().ok()).map(u64::from_be_bytes))
    }

    fn put_u64(&mut self, partition: u32, key: ChangelogKey, value: u64) -> Result<(), DiskError> {
        self.put_value(partition, key, &value.to_be_bytes())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the state directory {}: {cause}", path.display())]
pub struct DiskError {
    pub path: PathBuf,
    pub cause: io::Error,
}
