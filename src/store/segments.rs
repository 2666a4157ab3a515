//! One partition's chunks, in a sequence of small sled databases, of which one is open at a time.
//!
//! A single database would keep hundreds of leaves in memory whatever its cache size, and would
//! rewrite live chunks to delete obsolete ones. A segment is written once and deleted whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use super::{Bytes, ChangelogKey};

/// Bounds the memory of the open segment and the obsolete data in the oldest one.
const SEGMENT_BYTES: u64 = 8 * 1024 * 1024;
/// sled rewrites a leaf when it splits, at 17 keys, and at its tenth update. Inserting this many
/// keys ahead with empty values makes the split happen early, so each value is written once.
const PREALLOCATED_KEY_COUNT: u64 = 20;
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct SegmentedStore {
    directory: PathBuf,
    /// Each segment's size at its last flush, by its base key, which is also its directory name.
    sizes: BTreeMap<ChangelogKey, u64>,
    open_segment: Option<LogSegment>,
}

struct LogSegment {
    base_key: ChangelogKey,
    database: sled::Db,
    size_bytes: u64,
    preallocated_until: u64,
}

impl SegmentedStore {
    pub fn from_directory(directory: &Path) -> io::Result<SegmentedStore> {
        fs::create_dir_all(directory)?;
        let mut sizes = BTreeMap::new();
        for entry in fs::read_dir(directory)? {
            let base_key = entry?.file_name().to_str().and_then(|name| name.parse().ok());
            sizes.extend(base_key.map(|base_key| (ChangelogKey(base_key), 0)));
        }
        Ok(SegmentedStore { directory: directory.into(), sizes, open_segment: None })
    }

    pub fn get_value(&mut self, key: ChangelogKey) -> io::Result<Option<Bytes>> {
        let Some(base_key) = self.find_segment(key) else { return Ok(None) };
        Ok(self
            .open_segment(base_key)?
            .database
            .get(key.to_bytes())?
            .filter(|value| !value.is_empty()))
    }

    pub fn put_value(&mut self, key: ChangelogKey, value: &[u8]) -> io::Result<()> {
        let base_key = self.find_segment(key).unwrap_or(ChangelogKey(0));
        let can_roll_segment = key.is_chunk() && self.sizes.range(key..).next().is_none();
        let segment = self.open_segment(base_key)?;
        if segment.size_bytes < SEGMENT_BYTES || !can_roll_segment {
            return segment.put_value(key, value);
        }
        // Metadata keys sort after all chunks, so they move to the newest segment.
        let metadata_entries = segment.database.range(ChangelogKey::END_OF_CHUNKS.to_bytes()..);
        let metadata_entries = metadata_entries.collect::<Result<Vec<_>, _>>()?;
        let segment = self.open_segment(key)?;
        for (key, metadata_value) in metadata_entries {
            segment.database.insert(key, metadata_value)?;
        }
        segment.put_value(key, value)
    }

    pub fn discard_before(&mut self, key: ChangelogKey) -> io::Result<()> {
        let Some(oldest_live) = self.find_segment(key) else { return Ok(()) };
        self.open_segment.take_if(|segment| segment.base_key < oldest_live);
        while let Some(obsolete) =
            self.sizes.first_entry().filter(|entry| *entry.key() < oldest_live)
        {
            let (base_key, _) = obsolete.remove_entry();
            remove_directory(&self.get_segment_path(base_key))?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if let Some(segment) = &self.open_segment {
            segment.database.flush()?;
            self.sizes.insert(segment.base_key, segment.database.size_on_disk().unwrap_or(0));
        }
        Ok(())
    }

    /// Returns the size on disk as of the last flush.
    pub fn size_bytes(&self) -> u64 {
        self.sizes.values().sum()
    }

    fn find_segment(&self, key: ChangelogKey) -> Option<ChangelogKey> {
        self.sizes.range(..=key).next_back().map(|(base_key, _)| *base_key)
    }

    fn get_segment_path(&self, base_key: ChangelogKey) -> PathBuf {
        self.directory.join(base_key.0.to_string())
    }

    fn open_segment(&mut self, base_key: ChangelogKey) -> io::Result<&mut LogSegment> {
        if self.open_segment.as_ref().is_none_or(|segment| segment.base_key != base_key) {
            self.flush()?;
            self.open_segment = None;
            let segment = LogSegment::open(base_key, &self.get_segment_path(base_key))?;
            self.sizes.insert(base_key, segment.size_bytes);
            self.open_segment = Some(segment);
        }
        Ok(self.open_segment.as_mut().expect("the segment was opened above"))
    }
}

impl LogSegment {
    fn open(base_key: ChangelogKey, path: &Path) -> io::Result<LogSegment> {
        let config = sled::Config::new().path(path).flush_every_ms(None);
        let started = Instant::now();
        let database = loop {
            match config.open() {
                // sled's background threads hold the file's lock for a moment after a close.
                Err(error)
                    if error.to_string().contains("could not acquire lock")
                        && started.elapsed() < LOCK_TIMEOUT =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => break result?,
            }
        };
        Ok(LogSegment {
            base_key,
            size_bytes: database.size_on_disk()?,
            database,
            preallocated_until: 0,
        })
    }

    fn put_value(&mut self, key: ChangelogKey, value: &[u8]) -> io::Result<()> {
        if key.is_chunk() {
            for chunk_number in
                self.preallocated_until.max(key.0)..key.0.saturating_add(PREALLOCATED_KEY_COUNT)
            {
                let (absent, empty) = (None::<&[u8]>, Some(&[][..]));
                _ = self.database.compare_and_swap(
                    ChangelogKey(chunk_number).to_bytes(),
                    absent,
                    empty,
                )?;
                self.preallocated_until = chunk_number + 1;
            }
        }
        self.database.insert(key.to_bytes(), value)?;
        self.size_bytes += value.len() as u64;
        Ok(())
    }
}

pub fn remove_directory(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
