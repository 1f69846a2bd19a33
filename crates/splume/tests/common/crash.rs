//! Killing a job that takes checkpoints.

use super::{Running, Scratch, TIMEOUT, files_under, wait_until};
use std::process::Command;
use std::time::Duration;

/// The id of the newest checkpoint in the folder `state`.
pub fn newest_checkpoint(folder: &Scratch) -> u64 {
    let files = std::fs::read_dir(folder.path().join("state")).into_iter().flatten().flatten();
    files.filter_map(|file| file.file_name().to_str()?.strip_prefix("checkpoint-")?.parse().ok()).max().unwrap_or(0)
}

/// Starts a job and waits for this many more checkpoints, or for its end.
pub fn run_for_checkpoints(folder: &Scratch, command: &mut Command, count: u64) -> Running {
    let (wanted, mut job) = (newest_checkpoint(folder) + count, Running::start(command));
    let reached = wait_until(TIMEOUT, || newest_checkpoint(folder) >= wanted || job.0.try_wait().unwrap().is_some());
    assert!(reached, "no checkpoint came: {:?}", files_under(&folder.path().join("state")));
    job
}

/// Kills a job a little after some checkpoints. With none, that may be during its recovery.
pub fn crash(folder: &Scratch, command: &mut Command, checkpoints: u64, delay: Duration) {
    let mut job = run_for_checkpoints(folder, command, checkpoints);
    std::thread::sleep(delay);
    _ = job.0.kill();
    let ended = job.finish(b"", TIMEOUT).unwrap();
    assert!(!ended.stderr.contains("panic"), "{}", ended.stderr);
}
