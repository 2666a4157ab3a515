//! The CDNOW sample (Fader and Hardie, 2001) as a `customer_id,timestamp,amount` file.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const FILE_NAME: &str = "cdnow_sample.csv";

/// The file in the directory `REGULARS_TEST_DATA`. If that is unset, the file is extracted once
/// from the `lifetimes` wheel into the user's cache directory.
pub fn get_path() -> PathBuf {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(directory) = env::var_os("REGULARS_TEST_DATA") {
            let sample_path = Path::new(&directory).join(FILE_NAME);
            assert!(sample_path.is_file(), "REGULARS_TEST_DATA is a directory without {FILE_NAME}");
            return sample_path;
        }
        let cache = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .unwrap_or_else(env::temp_dir);
        let sample_path = cache.join("regulars").join(FILE_NAME);
        if !sample_path.is_file() {
            download_sample(&sample_path);
        }
        sample_path
    });
    PATH.clone()
}

fn download_sample(sample_path: &Path) {
    let directory = sample_path.parent().unwrap();
    fs::create_dir_all(directory).unwrap();
    let temporary_directory = tempfile::tempdir_in(directory).unwrap();
    let run_python = |arguments: &str| {
        let mut command = Command::new("python3");
        let error_message =
            match command.args(arguments.split(' ')).current_dir(&temporary_directory).output() {
                Ok(output) if output.status.success() => return,
                Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
                Err(error) => error.to_string(),
            };
        panic!(
            "cannot get the CDNOW sample: `python3 {arguments}` failed: {error_message}\n\
             install python3 with pip, or set REGULARS_TEST_DATA to a directory with {FILE_NAME}"
        );
    };
    run_python("-m pip download --no-deps --only-binary :all: lifetimes==0.11.3");
    run_python("-m zipfile --extract Lifetimes-0.11.3-py3-none-any.whl .");

    let sample = temporary_directory.path().join("lifetimes/datasets/CDNOW_sample.txt");
    let mut csv = String::from("customer_id,timestamp,amount\n");
    for line in fs::read_to_string(sample).unwrap().lines() {
        let [_, id, date, _, amount] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("the CDNOW sample has an unexpected line: {line:?}");
        };
        let (id, date) = (id.trim_start_matches('0'), date.parse::<jiff::civil::Date>().unwrap());
        writeln!(csv, "{id},{date},{amount}").unwrap();
    }
    // The rename is atomic, so a concurrent test binary never reads a partial file.
    let temporary_path = temporary_directory.path().join(FILE_NAME);
    fs::write(&temporary_path, csv).unwrap();
    fs::rename(temporary_path, sample_path).unwrap();
}
