//! The binary as a shell sees it: statuses, signals, pipes, and `explain`.

mod common;

use common::{Running, Scratch, TIMEOUT};
use std::io::{BufRead, BufReader};
use std::process::Command;

/// Counts from zero into `out.csv`, and does `logic` for each `n` once it is written.
fn counting(parameters: &str, logic: &str) -> Scratch {
    let program = format!(
        "composite Main {{
            graph
                stream<int32 n> Numbers = Beacon() {{ {parameters} output Numbers: n = (int32)IterationCount(); }}
                () as Saver = FileSink(Numbers) {{ param file: \"out.csv\"; }}
                () as Watcher = Custom(Numbers) {{
                    logic onTuple Numbers: {logic}
                }}
        }}"
    );
    Scratch::with(&[("Main.spl", &program)])
}

fn numbers_below(limit: usize) -> String {
    (0..limit).map(|n| format!("{n}\n")).collect()
}

fn first_line(running: &mut Running) -> String {
    BufReader::new(running.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn the_status_says_what_went_wrong() {
    let scratch = counting("param iterations: 3u;", "println(6 / (n + (int32)getSubmissionTimeValue(\"shift\")));");
    for (arguments, status, said) in [
        ("run . -P shift=1", 0, ""),
        ("check .", 0, ""),
        ("run .", 1, "-P shift="),
        ("run . -P shift=1 -M Other", 1, "there is no main composite `Other`"),
        ("run absent.spl", 1, "cannot read absent.spl"),
        ("", 2, "Usage"),
        ("run", 2, "<PATH>"),
        ("run . -P shift", 2, "NAME=VALUE"),
        ("run . --workers 0", 2, "--workers"),
        ("explain . --show everything", 2, "machine"),
        ("run . -P shift=0", 3, "division by zero"),
    ] {
        let done = scratch.run(arguments.split_whitespace());
        assert_eq!(done.status, Some(status), "{arguments}: {}", done.stderr);
        assert!(
            done.stderr.contains(said) && done.stderr.is_empty() == said.is_empty(),
            "{arguments}: {}",
            done.stderr
        );
    }
}

#[test]
fn checking_runs_nothing_and_checking_syntax_looks_up_nothing() {
    let scratch = counting("", "println(n);");
    assert_eq!(scratch.run(["check", "."]).output(), "Main: exactly once, with --state\n");
    assert!(!scratch.path().join("out.csv").exists());
    let scratch = counting("", "unknown(n);");
    scratch.run(["check", "--syntax", "."]).output();
    scratch.run(["check", "."]).output_with_status(1);
}

#[test]
fn a_signal_ends_the_job_with_its_sinks_flushed() {
    for (signal, workers) in [("INT", "1"), ("INT", "3"), ("TERM", "1")] {
        let scratch = counting("param period: 0.001;", "if (n == 20) println(n);");
        let mut running = Running::start(&mut scratch.command(["run", ".", "--workers", workers]));
        assert_eq!(first_line(&mut running), "20");
        // As `timeout` does it: twice in a row.
        let twice = format!("kill -{signal} {0}; kill -{signal} {0}", running.0.id());
        assert!(Command::new("sh").args(["-c", &twice]).status().unwrap().success());
        let done = running.finish(b"", TIMEOUT).unwrap();
        assert_eq!((done.status, &*done.stderr), (Some(0), ""));
        let saved = scratch.read("out.csv");
        assert_eq!(saved, numbers_below(saved.lines().count().max(21)));
    }
}

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    let (printing, sinking) = (counting("", "println(n);"), counting("", "{}"));
    sinking.write("Main.spl", sinking.read("Main.spl").replace("out.csv", "/dev/stdout"));
    for scratch in [printing, sinking] {
        let mut running = Running::start(&mut scratch.command(["run", "."]));
        assert_eq!(first_line(&mut running), "0");
        drop(running.0.stdout.take());
        let done = running.finish(b"", TIMEOUT).unwrap();
        assert_eq!((done.status, &*done.stderr), (Some(0), ""));
    }
}

#[test]
fn a_failure_keeps_the_earlier_output_and_names_its_place() {
    for workers in ["1", "3"] {
        let scratch = counting("", "println([0, 1, 2][n]);");
        let done = scratch.run(["run", ".", "--workers", workers]);
        assert_eq!(done.output_with_status(3), numbers_below(3));
        assert_eq!(scratch.read("out.csv"), numbers_below(4));
        for part in ["index 3 is out of range", "Main.spl:6:", "`Watcher`"] {
            assert!(done.stderr.contains(part), "{}", done.stderr);
        }
    }
}

#[test]
fn explain_shows_each_stage() {
    let scratch = counting("", "println(n * 7919);");
    for (stage, parts) in [
        ("graph", ["Numbers", "Beacon"]),
        ("regions", ["region 0", "Watcher"]),
        ("core", ["Watcher.onTuple", "7919"]),
        ("low", ["block0", "imul"]),
        ("machine", ["bytes", "ret"]),
    ] {
        let text = scratch.run(["explain", ".", "--show", stage]).output();
        assert!(text.starts_with(&format!("== {stage}")), "{text}");
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
    assert!(!scratch.path().join("out.csv").exists());
}

#[test]
fn perf_is_told_the_names_of_generated_functions() {
    let program = "composite Main { graph stream<int32 n> Ticks = Beacon() { param iterations : 1; } }";
    let scratch = Scratch::with(&[("main.spl", program)]);
    let mut job = scratch.command(["run", "main.spl"]).env("PERF_BUILDID_DIR", "set").spawn().unwrap();
    assert!(job.wait().unwrap().success());
    let map = format!("/tmp/perf-{}.map", job.id());
    let names = std::fs::read_to_string(&map).unwrap();
    std::fs::remove_file(map).unwrap();
    assert!(names.contains(" Ticks.run"), "{names}");
}
