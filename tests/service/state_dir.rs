//! Tests of the sled state directory. They need no broker.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use regulars::store::{ChangelogKey, Disk, StateDir};

use crate::failures::list_files_recursively;

const MEGABYTE: u64 = 1024 * 1024;

fn generate_chunk(seed: u64, length: u64) -> Vec<u8> {
    let mut chunk = vec![0; length as usize];
    Pcg64::seed_from_u64(seed).fill_bytes(&mut chunk);
    chunk
}

#[test]
fn live_chunks_survive_reopening_and_disk_usage_stays_bounded() {
    for chunk_bytes in [MEGABYTE / 4, MEGABYTE / 100] {
        let (live_count, total_count) = (24 * MEGABYTE / chunk_bytes, 80 * MEGABYTE / chunk_bytes);
        let directory = tempfile::tempdir().unwrap();
        let mut disk = StateDir::open(directory.path()).unwrap();
        disk.put_u64(0, ChangelogKey::PURGED_ERASURE_COUNT, 7).unwrap();
        for chunk_index in 1..=total_count {
            disk.apply_changelog_record(
                0,
                ChangelogKey(chunk_index),
                Some(&generate_chunk(chunk_index, chunk_bytes)),
            )
            .unwrap();
            disk.apply_changelog_record(
                0,
                ChangelogKey(chunk_index.saturating_sub(live_count)),
                None,
            )
            .unwrap();
            disk.put_u64(0, ChangelogKey::RESUME_OFFSET, chunk_index).unwrap();
            if chunk_index == total_count / 2 {
                drop(disk);
                disk = StateDir::open(directory.path()).unwrap();
            }
        }
        disk.flush().unwrap();
        drop(disk);

        let mut disk = StateDir::open(directory.path()).unwrap();
        let metadata_keys = [ChangelogKey::PURGED_ERASURE_COUNT, ChangelogKey::RESUME_OFFSET];
        assert_eq!(
            metadata_keys.map(|key| disk.get_u64(0, key).unwrap()),
            [Some(7), Some(total_count)]
        );
        for chunk_index in total_count - live_count + 1..=total_count {
            assert!(
                disk.get_value(0, ChangelogKey(chunk_index)).unwrap().unwrap()
                    == generate_chunk(chunk_index, chunk_bytes)
            );
        }
        assert_eq!(
            [1, total_count + 1]
                .map(|chunk_index| disk.get_value(0, ChangelogKey(chunk_index)).unwrap()),
            [None, None]
        );
        let files = list_files_recursively(directory.path());
        let disk_bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
        assert!(disk_bytes < 40 * MEGABYTE, "{disk_bytes} bytes for chunks of {chunk_bytes}");
        assert!(disk.get_size_bytes(0).abs_diff(disk_bytes) < MEGABYTE);
    }
}
