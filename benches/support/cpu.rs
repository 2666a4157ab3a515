//! Measures user plus system CPU time, summed over all threads.
#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::process::Command;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use nix::unistd::Pid;

/// Returns the CPU seconds that this process uses during `operation`, and its result.
pub fn measure_cpu_seconds<T>(operation: impl FnOnce() -> T) -> (f64, T) {
    measure_rusage(UsageWho::RUSAGE_SELF, operation)
}

/// Returns the CPU seconds and the standard output of `command`. Panics if it fails.
pub fn run_timed(command: &mut Command) -> (f64, String) {
    let (seconds, output) = measure_rusage(UsageWho::RUSAGE_CHILDREN, || command.output().unwrap());
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    (seconds, String::from_utf8(output.stdout).unwrap())
}

/// Returns the CPU seconds that a running process has used since it started.
pub fn read_process_cpu_seconds(process_id: u32) -> f64 {
    let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(process_id.cast_signed())).unwrap();
    Duration::from(clock.now().unwrap()).as_secs_f64()
}

fn measure_rusage<T>(target: UsageWho, operation: impl FnOnce() -> T) -> (f64, T) {
    let read_seconds = || {
        let usage = getrusage(target).unwrap();
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
    };
    let before = read_seconds();
    let result = operation();
    (read_seconds() - before, result)
}
