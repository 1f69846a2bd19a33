//! A job to inflict faults on. It sums numbered tuples by key, and cannot end until the test lets it.

#![allow(dead_code, reason = "each test file uses a part of this module")]

use crate::common::{Finished, Running, Scratch, TIMEOUT, wait_until};
use std::fs;
use std::process::Command;

const ROWS: usize = 60_000;

const PROGRAM: &str = r#"
use spl.file::*;

composite Main {
    graph
        stream<int32 n> Numbers = Custom() {
            logic
                state: { mutable int32 next = 0; mutable list<uint64> ballast = []; }
                onProcess: {
                    printStringLn(next == 0 ? "afresh" : "resumed");
                    if (next == 0) {
                        ballast = (list<uint64>)range((int32)getSubmissionTimeValue("ballast", "0"));
                    }
                    mutable int32 error = 0;
                    while (next < 60000) {
                        mutable int32 missing = 0;
                        uint64 go = fopen("go", "r", missing);
                        if (missing == 0) { fclose(go, error); } else { block(0.005); }
                        for (int32 i in range(missing == 0 || next < 50000 ? 20 : 0)) {
                            submit({n = next}, Numbers);
                            next++;
                        }
                    }
                }
        }

        stream<int32 n, int64 sum> Sums = Custom(Numbers) {
            logic
                state: mutable list<int64> sums = [0l, 0l, 0l, 0l, 0l, 0l, 0l];
                onTuple Numbers: {
                    sums[n % 7] += (int64)n;
                    submit({n = n, sum = sums[n % 7]}, Sums);
                }
            config placement: partitionExlocation("apart");
        }

        () as Sink = FileSink(Sums) {
            param file: "out.csv";
            config placement: partitionExlocation("apart");
        }
}
"#;

pub struct Counting(pub Scratch);

impl Counting {
    pub fn new() -> Counting {
        Counting(Scratch::with(&[("main.spl", PROGRAM)]))
    }

    /// The flags are separated by spaces.
    pub fn command(&self, flags: &str) -> Command {
        self.0.command(["run", "main.spl"].into_iter().chain(flags.split_whitespace()))
    }

    pub fn start(&self, flags: &str) -> Running {
        Running::start(&mut self.command(flags))
    }

    pub fn written(&self) -> u64 {
        fs::metadata(self.0.path().join("out.csv")).map_or(0, |file| file.len())
    }

    /// Waits until the output is longer than it is now.
    #[track_caller]
    pub fn await_output(&self) {
        let before = self.written();
        assert!(wait_until(TIMEOUT, || self.written() > before), "the output stays at {before} bytes");
    }

    /// Lets the job run to its end, and checks that its output is that of a run without faults.
    #[track_caller]
    pub fn complete(&self, running: Running) -> Finished {
        self.0.write("go", "");
        let done = end(running);
        done.output();
        assert_eq!(self.exact_rows(), ROWS);
        done
    }

    /// How many rows have been written, all of which must be right.
    #[track_caller]
    pub fn exact_rows(&self) -> usize {
        let (output, mut sums) = (self.0.read("out.csv"), [0; 7]);
        for (n, line) in output.split_inclusive('\n').enumerate() {
            sums[n % 7] += n;
            assert_eq!(line, format!("{n},{}\n", sums[n % 7]));
        }
        output.lines().count()
    }
}

/// The end of a run, which must not have panicked.
#[track_caller]
pub fn end(running: Running) -> Finished {
    let done = running.finish(b"", TIMEOUT).unwrap();
    assert!(!done.stderr.contains("panic"), "{}", done.stderr);
    done
}

/// Waits until `splume state`, as this command runs it, shows a checkpoint in which the job has counted something.
#[track_caller]
pub fn await_checkpoint(state: &mut Command) {
    let counted = regex::Regex::new(r#""next": *[1-9]"#).unwrap();
    let has_counted = || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        counted.is_match(&String::from_utf8_lossy(&end(Running::start(state)).stdout))
    };
    assert!(wait_until(TIMEOUT, has_counted), "no checkpoint holds any work");
}

#[track_caller]
pub fn assert_says(done: &Finished, status: i32, pattern: &str) {
    done.output_with_status(status);
    assert!(regex::Regex::new(pattern).unwrap().is_match(&done.stderr), "/{pattern}/ is not in:\n{}", done.stderr);
}
