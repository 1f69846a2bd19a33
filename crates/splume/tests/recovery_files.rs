//! Checkpoints and files: those that are deleted, moved or rolled, and what a failure or an edit leaves in them.

mod common;

use common::crash::{crash, run_for_checkpoints};
use common::power::Disk;
use common::random::sized;
use common::{Finished, Running, Scratch, TIMEOUT, files_under, wait_until};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const ROWS: u32 = 600;

fn numbers(range: std::ops::Range<u32>) -> String {
    range.map(|n| format!("{n}\n")).collect()
}

/// A job in which `Rows` gives the numbers of `in.csv` slowly, to the operators of `rest`.
fn job(source: &str, rest: &str) -> Scratch {
    let program = format!(
        r#"composite Main {{ graph
            stream<int32 n> Read = FileSource() {{ param file : getSubmissionTimeValue("in", "in.csv"); {source} }}
            stream<int32 n> Rows = Throttle(Read) {{ param rate : (float64)getSubmissionTimeValue("rate", "1e9"); }}
            {rest}
        }}"#
    );
    Scratch::with(&[("Main.spl", &program), ("in.csv", &numbers(0..ROWS)), ("done/other", ""), ("out0", "old\n")])
}

fn saving(folder: &Scratch, every: &str, rate: &str) -> Command {
    folder.command(["run", ".", "--state", "state", "--checkpoint-every", every, "-P", &format!("rate={rate}")])
}

fn finish(command: &mut Command) -> Finished {
    Running::start(command).finish(b"", TIMEOUT).unwrap()
}

/// Kills a job that has only its first checkpoint, once `condition` holds.
fn crash_when(folder: &Scratch, rate: &str, condition: impl FnMut() -> bool) {
    let mut job = run_for_checkpoints(folder, &mut saving(folder, "1000s", rate), 1);
    assert!(wait_until(TIMEOUT, condition));
    _ = job.0.kill();
    job.finish(b"", TIMEOUT).unwrap();
}

fn has_rows(folder: &Scratch, name: &str) -> bool {
    fs::metadata(folder.path().join(name)).is_ok_and(|file| file.len() > 0)
}

/// Every file but the checkpoints, hidden ones and journals included.
fn files(folder: &Scratch) -> BTreeMap<PathBuf, String> {
    let names = files_under(folder.path()).into_iter();
    let names = names.filter(|name| !name.starts_with("state") || name.to_string_lossy().contains("journal"));
    names.map(|name| (name.clone(), fs::read_to_string(folder.path().join(name)).unwrap())).collect()
}

const SINK: &str = r#"() as Save = FileSink(Rows) { param file : getSubmissionTimeValue("out", "out.csv"); }"#;

#[test]
fn an_input_is_put_away_only_once_a_checkpoint_covers_it() {
    for (option, is_moved) in [("deleteFile : true;", false), (r#"moveFileToDirectory : "done";"#, true)] {
        let folder = job(option, SINK);
        crash_when(&folder, "20", || has_rows(&folder, "out.csv"));
        assert!(has_rows(&folder, "in.csv"));
        finish(&mut saving(&folder, "1000s", "1e9")).output();
        assert_eq!(folder.read("out.csv"), numbers(0..ROWS));
        assert_eq!((has_rows(&folder, "in.csv"), has_rows(&folder, "done/in.csv")), (false, is_moved));
        assert!(finish(&mut saving(&folder, "1000s", "1e9")).stderr.contains("already finished"));
    }
}

#[test]
fn a_closed_file_is_published_only_at_a_checkpoint() {
    let sink = r#"() as Save = FileSink(Rows) {
        param file : "part{id}"; closeMode : count; tuplesPerFile : 5u; moveFileToDirectory : "done"; }"#;
    let folder = job("", sink);
    crash_when(&folder, "20", || {
        files_under(folder.path()).iter().any(|it| it.to_string_lossy().starts_with(".splume"))
    });
    assert!(!has_rows(&folder, "done/part0"));
    finish(&mut saving(&folder, "1000s", "1e9")).output();
    assert_eq!((0..ROWS / 5).map(|id| folder.read(&format!("done/part{id}"))).collect::<String>(), numbers(0..ROWS));
}

#[test]
fn crashes_and_losses_of_power_leave_every_kind_of_rolling_file_as_a_clean_run_does() {
    let sinks = r#"
        () as A = FileSink(Rows) { param file : "out" + (rstring)(n / 40 % 3); closeMode : dynamic; append : true; }
        () as B = FileSink(Rows) { param file : "latest" + (rstring)(n / 25 % 2); closeMode : dynamic; }
        () as C = FileSink(Rows) { param file : "add{id}"; closeMode : count; tuplesPerFile : 35u; append : true; }
        () as D = FileSink(Rows) { param file : "same"; closeMode : count; tuplesPerFile : 35u; }
        () as E = FileSink(Rows) {
            param file : "moved"; closeMode : count; tuplesPerFile : 35u; moveFileToDirectory : "done"; }
        stream<rstring path> Closed = FileSink(Rows) {
            param file : "told{id}"; closeMode : count; tuplesPerFile : 35u; moveFileToDirectory : "done"; }
        stream<int32 n> Again = FileSource(Closed) { param deleteFile : true; }
        () as F = FileSink(Again) { param file : "again"; }"#;
    let clean = job("", sinks);
    clean.run(["run", "."]).output();
    for loses_power in [false, true] {
        let folder = job("", sinks);
        let disk = Disk::under(&folder);
        let interrupt = || loses_power.then(|| disk.lose_power());
        for round in 0..sized(6, 100) {
            let delay = Duration::from_millis(15 + 6 * (round % 7));
            let mut command = saving(&folder, "50ms", &sized(1000, 40).to_string());
            crash(&folder, disk.attach(&mut command), (round + 1) % 3, delay);
            interrupt();
        }
        finish(disk.attach(&mut saving(&folder, "50ms", "1e9"))).output();
        interrupt();
        finish(&mut saving(&folder, "50ms", "1e9")).output();
        assert_eq!(files(&folder), files(&clean));
    }
}

#[test]
fn a_move_that_left_both_names_is_taken_back_or_finished() {
    let sink = r#"stream<rstring path> Closed = FileSink(Rows) {
        param file : "part{id}"; closeMode : count; tuplesPerFile : 5u; moveFileToDirectory : "done"; }"#;
    let [clean, folder] = [(); 2].map(|()| job(r#"moveFileToDirectory : "done";"#, sink));
    clean.run(["run", "."]).output();
    crash_when(&folder, "20", || has_rows(&folder, "done/part0"));
    for (name, other) in [("done/part0", "part0"), ("in.csv", "done/in.csv")] {
        fs::hard_link(folder.path().join(name), folder.path().join(other)).unwrap();
    }
    finish(&mut saving(&folder, "1000s", "1e9")).output();
    assert_eq!(files(&folder), files(&clean));
}

#[test]
fn a_file_that_is_already_where_it_is_moved_to_is_kept() {
    for (folder_name, is_link) in [("done", true), (".", false)] {
        let folder = job(&format!("moveFileToDirectory : \"{folder_name}\";"), SINK);
        let [from, to] = ["in.csv", "done/in.csv"].map(|name| folder.path().join(name));
        fs::hard_link(&from, &to).unwrap();
        if is_link {
            fs::remove_file(&from).and_then(|()| std::os::unix::fs::symlink(&to, &from)).unwrap();
        }
        folder.run(["run", "."]).output();
        assert_eq!((folder.read(&format!("{folder_name}/in.csv")), from.exists()), (numbers(0..ROWS), !is_link));
    }
}

#[test]
fn files_begun_after_the_checkpoint_are_removed() {
    let sink = r#"() as Save = FileSink(Rows) { param file : "part{id}"; closeMode : time; timePerFile : 0.02; }"#;
    let folder = job("", sink);
    crash_when(&folder, "20", || has_rows(&folder, "part8"));
    finish(&mut saving(&folder, "1000s", "1e9")).output();
    let parts = files(&folder).into_iter().filter(|(name, _)| name.to_string_lossy().starts_with("part"));
    assert_eq!(parts.map(|(_, rows)| rows.lines().count()).sum::<usize>(), ROWS as usize);
}

#[test]
fn a_file_that_a_scan_moved_after_the_checkpoint_is_found_again() {
    let program = r#"composite Main { graph
        stream<rstring path> Found = DirectoryScan() { param directory : "in"; moveToDirectory : "done"; sortBy : name; }
        stream<int32 n> Rows = FileSource(Found) {}
        () as Save = FileSink(Rows) { param file : "out.csv"; }
    }"#;
    let folder = Scratch::with(&[("Main.spl", program), ("in/a", "1\n"), ("in/b", "2\n"), ("done/other", "")]);
    let holds = |rows: &str| fs::read_to_string(folder.path().join("out.csv")).is_ok_and(|it| it == rows);
    let start = || {
        let mut command = folder.command(["run", ".", "--state", "state", "--checkpoint-every", "1000s"]);
        run_for_checkpoints(&folder, &mut command, 1)
    };
    for (next, rows) in [("3\n", "1\n2\n"), ("", "1\n2\n3\n")] {
        let mut job = start();
        let reached = wait_until(TIMEOUT, || holds(rows));
        _ = job.0.kill();
        job.finish(b"", TIMEOUT).unwrap();
        assert!(reached, "{}", folder.read("out.csv"));
        folder.write("in/c", next);
    }
}

#[test]
fn resuming_with_other_files_says_that_the_old_ones_are_used() {
    let folder = job("", SINK);
    crash_when(&folder, "20", || has_rows(&folder, "out.csv"));
    let resumed = finish(saving(&folder, "1000s", "1e9").args(["-P", "in=new.csv", "-P", "out=other.csv"]));
    assert!(resumed.stderr.contains("now new.csv, but a resumed job goes on reading in.csv"), "{}", resumed.stderr);
    assert!(resumed.stderr.contains("now other.csv, but a resumed job goes on writing out.csv"), "{}", resumed.stderr);
    assert_eq!(folder.read("out.csv"), numbers(0..ROWS));
}

#[test]
fn a_window_shrinks_when_it_is_resumed_with_a_smaller_count() {
    let rest = r#"
        stream<int32 n> Counts = Aggregate(Rows) {
            window Rows : sliding, count((int32)getSubmissionTimeValue("size", "20")), count(1);
            output Counts : n = Max(n) - Min(n) + 1;
        }
        () as Save = FileSink(Counts) { param file : "out.csv"; }"#;
    let folder = job("", rest);
    let job = Running::start(&mut saving(&folder, "1000s", "50"));
    assert!(wait_until(TIMEOUT, || has_rows(&folder, "out.csv")));
    job.signal("INT");
    job.finish(b"", TIMEOUT).unwrap();
    finish(saving(&folder, "1000s", "1e9").args(["-P", "size=5"])).output();
    assert!(folder.read("out.csv").starts_with("20\n") && folder.read("out.csv").ends_with("\n5\n5\n"));
}

#[test]
fn a_failure_passes_on_what_waits_only_for_a_time() {
    for holder in ["Delay(Made) { param delay : 1000.0; }", "Throttle(Made) { param rate : 5000.0; }"] {
        let program = format!(
            r#"composite Main {{ graph
                stream<int32 n> Read = FileSource() {{ param file : "in.csv"; }}
                stream<int32 n> Made = Filter(Read) {{ param filter : 1000 / (500 - n) > 0; }}
                stream<int32 n> Rows = {holder}
                {SINK}
            }}"#
        );
        let folder = Scratch::with(&[("Main.spl", &program), ("in.csv", &numbers(0..ROWS))]);
        for workers in ["1", "3"] {
            folder.run(["run", ".", "--workers", workers]).output_with_status(3);
            assert_eq!(folder.read("out.csv"), numbers(0..500), "{holder} on {workers}");
        }
    }
}
