//! An instance's state directory: a lock file, an instance id, and a subdirectory of sled segments
//! for each partition.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File, TryLockError};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::segments::{SegmentedStore, remove_directory};
use super::{Bytes, ChangelogKey, Disk, DiskError};

pub struct StateDir {
    path: PathBuf,
    stores: BTreeMap<u32, SegmentedStore>,
    instance_id: String,
    _lock: File,
}

impl StateDir {
    pub fn open(path: &Path) -> Result<StateDir, DiskError> {
        StateDir::lock_directory(path).map_err(|cause| DiskError { path: path.into(), cause })
    }

    fn lock_directory(path: &Path) -> io::Result<StateDir> {
        // Only this user may read customers' ledgers.
        std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700)
            .create(path)?;
        let lock = File::create(path.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other(
                "another process is using it; give each instance its own --state-dir",
            ),
            TryLockError::Error(error) => error,
        })?;
        // The inode gives a copy of the directory a different instance id.
        let instance_path = path.join("instance");
        let stored = fs::read_to_string(&instance_path).ok().and_then(|text| text.parse().ok());
        let random: u64 = stored.unwrap_or_else(rand::random);
        if stored.is_none() {
            fs::write(&instance_path, random.to_string())?;
        }
        let inode = std::os::unix::fs::MetadataExt::ino(&fs::metadata(&instance_path)?);
        let instance_id = format!("{:016x}", random ^ inode);
        Ok(StateDir { path: path.into(), stores: BTreeMap::new(), instance_id, _lock: lock })
    }

    /// Returns an id that is stable across restarts, so that a restarted process can abort the
    /// transaction that a crash left open.
    pub fn instance_id(&self) -> &str {
        &self.instance_id
    }

    fn get_partition_directory(&self, partition: u32) -> PathBuf {
        self.path.join(format!("partition-{partition}"))
    }

    fn with_store<T>(
        &mut self,
        partition: u32,
        action: impl FnOnce(&mut SegmentedStore) -> io::Result<T>,
    ) -> Result<T, DiskError> {
        let path = self.get_partition_directory(partition);
        let attempt = || match self.stores.entry(partition) {
            Entry::Occupied(entry) => action(entry.into_mut()),
            Entry::Vacant(entry) => action(entry.insert(SegmentedStore::from_directory(&path)?)),
        };
        // sled panics on some corrupt files. That must cause a restore, not a crash at every start.
        catch_unwind(AssertUnwindSafe(attempt))
            .unwrap_or_else(|_| Err(io::Error::other("sled panicked on corrupt files")))
            .map_err(|cause| DiskError { path, cause })
    }
}

impl Disk for StateDir {
    fn get_value(&mut self, partition: u32, key: ChangelogKey) -> Result<Option<Bytes>, DiskError> {
        self.with_store(partition, |store| store.get_value(key))
    }

    fn put_value(
        &mut self,
        partition: u32,
        key: ChangelogKey,
        value: &[u8],
    ) -> Result<(), DiskError> {
        self.with_store(partition, |store| store.put_value(key, value))
    }

    fn discard_before(&mut self, partition: u32, key: ChangelogKey) -> Result<(), DiskError> {
        self.with_store(partition, |store| store.discard_before(key))
    }

    fn delete_partition(&mut self, partition: u32) -> Result<(), DiskError> {
        self.stores.remove(&partition);
        let path = self.get_partition_directory(partition);
        remove_directory(&path).map_err(|cause| DiskError { path, cause })
    }

    fn flush(&mut self) -> Result<(), DiskError> {
        let partitions: Vec<u32> = self.stores.keys().copied().collect();
        partitions
            .into_iter()
            .try_for_each(|partition| self.with_store(partition, SegmentedStore::flush))
    }

    fn get_size_bytes(&self, partition: u32) -> u64 {
        self.stores.get(&partition).map_or(0, SegmentedStore::size_bytes)
    }
}
