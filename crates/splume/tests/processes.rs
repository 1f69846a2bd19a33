//! `splume run --processes`: lost children, a lost supervisor, strangers, TLS and placement.

// The tests find a supervisor's children in /proc.
#![cfg(target_os = "linux")]

mod common;
mod counting;

use common::{Running, Scratch, TIMEOUT, wait_until};
use counting::{Counting, assert_says, await_checkpoint, end};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

const WITH_STATE: &str = "--processes 2 --state state --checkpoint-every 20ms";

/// A child of a supervisor that a test has started.
struct Child {
    pid: String,
    /// Its number, the supervisor's address, and the secret.
    invitation: Vec<String>,
}

/// Waits for the child with this number, passing over one that is known to be on its way out.
fn child(supervisor: &Running, number: usize, not: Option<&Child>) -> Child {
    let inspect = |pid: &str| {
        let variables = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/environ")).ok()?).into_owned();
        let invitation = variables.split('\0').find_map(|it| it.strip_prefix("SPLUME_SUPERVISOR="))?;
        Some(Child { pid: pid.into(), invitation: invitation.split(' ').map(Into::into).collect() })
    };
    let is_wanted = |it: &Child| it.invitation[0] == number.to_string() && not.is_none_or(|old| old.pid != it.pid);
    let mut found = None;
    wait_until(TIMEOUT, || {
        let pids = fs::read_to_string(format!("/proc/{0}/task/{0}/children", supervisor.0.id())).unwrap();
        found = pids.split_whitespace().filter_map(inspect).find(is_wanted);
        found.is_some()
    });
    found.expect("the child starts")
}

fn signal(name: &str, target: &str) {
    assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {target}")).status().unwrap().success());
}

impl Child {
    fn is_gone(&self) -> bool {
        fs::read_to_string(format!("/proc/{}/stat", self.pid)).map_or(true, |stat| stat.contains(") Z "))
    }
}

/// Starts the job, and waits until it has saved some work.
fn under_way(flags: &str) -> (Counting, Running) {
    let job = Counting::new();
    let running = job.start(flags);
    await_checkpoint(&mut job.0.command(["state", "state"]));
    (job, running)
}

#[test]
fn killed_children_are_restarted_from_the_last_checkpoint() {
    let (job, running) = under_way(WITH_STATE);
    for number in [1, 0, 1] {
        let victim = child(&running, number, None);
        signal("KILL", &victim.pid);
        child(&running, number, Some(&victim));
        job.await_output();
    }
    let done = job.complete(running);
    assert_eq!(done.output(), "afresh\nresumed\nresumed\nresumed\n");
    assert_says(&done, 0, r"(?s)process 1 \(pid \d+\) was killed by SIGKILL; restarting.*process 0 .*process 1 ");
    assert_eq!(done.stderr.matches("restarts from its top").count(), 1, "{}", done.stderr);
}

#[test]
fn a_frozen_child_is_replaced() {
    let (job, running) = under_way(WITH_STATE);
    let victim = child(&running, 1, None);
    signal("STOP", &victim.pid);
    let done = job.complete(running);
    assert_says(&done, 0, r"process 1 \(pid \d+\) has not answered for 5 s; restarting");
    assert!(victim.is_gone());
}

#[test]
fn without_state_a_lost_child_fails_the_job() {
    let job = Counting::new();
    let running = job.start("--processes 3");
    job.await_output();
    let children = [0, 1, 2].map(|number| child(&running, number, None));
    signal("KILL", &children[2].pid);
    let expected = format!(r"^error: process 2 \(pid {}\) was killed by SIGKILL\n.*--state.*\s*$", children[2].pid);
    assert_says(&end(running), 3, &expected);
    assert!(children.iter().all(Child::is_gone));
}

#[test]
fn restarts_without_progress_are_bounded() {
    let job = Counting::new();
    let (running, mut last) = (job.start("--processes 2 --state state --checkpoint-every 60m"), None);
    for _ in 0..6 {
        let victim = child(&running, 1, last.as_ref());
        signal("KILL", &last.insert(victim).pid);
    }
    assert_says(&end(running), 3, "error: process 1 .* 5 restarts in a row have saved no progress");
    job.complete(job.start(WITH_STATE));
}

#[test]
fn children_die_with_the_supervisor_even_if_frozen() {
    let (job, running) = under_way(WITH_STATE);
    let children = [0, 1].map(|number| child(&running, number, None));
    signal("STOP", &children[1].pid);
    drop(running);
    assert!(wait_until(TIMEOUT, || children.iter().all(Child::is_gone)));
    assert_eq!(job.complete(job.start("--processes 3 --workers 2 --state state")).output(), "resumed\n");
}

#[test]
fn no_run_starts_while_a_process_of_another_lives() {
    let (job, running) = under_way(WITH_STATE);
    assert_says(&end(job.start(WITH_STATE)), 1, "error: another run is using the state in state\n.*\\s*$");
    // With the supervisor and process 1 stopped, process 1 outlives process 0, which is the one that owns the state.
    let children = [0, 1].map(|number| child(&running, number, None));
    running.signal("STOP");
    signal("STOP", &children[1].pid);
    signal("KILL", &children[0].pid);
    assert_says(&end(job.start("--state state")), 1, "another run is using the state");
    running.signal("CONT");
    job.complete(running);
}

#[test]
fn an_interrupt_ends_the_job_cleanly() {
    // A terminal signals the whole group, and `kill` only the supervisor.
    for group in ["-", ""] {
        let job = Counting::new();
        let running = Running::start(job.command("--processes 2 --state state").process_group(0));
        job.await_output();
        signal("INT", &format!("{group}{}", running.0.id()));
        end(running).output();
        assert!(job.exact_rows() > 0);
        assert_eq!(job.complete(job.start("--state state")).output(), "resumed\n");
    }
}

#[test]
fn strangers_are_refused_and_disturb_nothing() {
    let job = Counting::new();
    let running = job.start("--processes 2");
    let Child { pid, invitation } = child(&running, 1, None);
    assert!(!fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap().contains(&invitation[2]));
    let _silent = TcpStream::connect(&invitation[1]).unwrap();
    let mut confused = TcpStream::connect(&invitation[1]).unwrap();
    confused.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    _ = confused.read_to_end(&mut Vec::new());
    let mut guess = job.command("--processes 2");
    guess.env("SPLUME_SUPERVISOR", format!("1 {} {}", invitation[1], "0".repeat(64)));
    assert_says(&end(Running::start(&mut guess)), 3, "^error: the supervisor refused the secret");
    assert_eq!(job.complete(running).stderr, "");
}

#[test]
fn tls_carries_a_job_through_a_restart() {
    let job = Counting::new();
    for name in ["own", "other"] {
        let made = rcgen::generate_simple_self_signed(["any".into()]).unwrap();
        job.0.write(format!("{name}.crt"), made.cert.pem());
        job.0.write(format!("{name}.key"), made.signing_key.serialize_pem());
    }
    let flags = |certificate, key| format!("{WITH_STATE} --tls-cert {certificate} --tls-key {key}");
    assert_says(
        &end(job.start(&flags("own.crt", "other.key"))),
        1,
        "other.key is not that of the certificate in own.crt",
    );
    assert_says(&end(job.start(&flags("own.key", "own.key"))), 1, "own.key holds no certificate");
    assert_says(&end(job.start(&flags("own.crt", "none.key"))), 1, "cannot read none.key");

    let running = job.start(&flags("own.crt", "own.key"));
    await_checkpoint(&mut job.0.command(["state", "state"]));
    let victim = child(&running, 1, None);
    let mut plain = job.command("--processes 2");
    plain.env("SPLUME_SUPERVISOR", victim.invitation.join(" "));
    assert_says(&end(Running::start(&mut plain)), 3, "disagrees about the use of TLS");
    let mut other = job.command(&flags("other.crt", "other.key"));
    other.env("SPLUME_SUPERVISOR", victim.invitation.join(" "));
    assert_says(&end(Running::start(&mut other)), 3, "invalid peer certificate");
    signal("KILL", &victim.pid);
    assert_eq!(job.complete(running).output(), "afresh\nresumed\n");
}

fn run(graph: &str, flags: &str, input: &[u8]) -> common::Finished {
    let scratch = Scratch::with(&[("main.spl", &format!("use spl.file::*;\ncomposite Main {{ graph {graph} }}"))]);
    let mut command = scratch.command(["run", "main.spl"].into_iter().chain(flags.split(' ')));
    Running::start(&mut command).finish(input, TIMEOUT).unwrap()
}

#[test]
fn an_error_is_shown_once_with_the_status_of_one_process() {
    let divide = "stream<int32 n> N = Beacon() { param iterations: 3; output N: n = 2 - (int32)IterationCount(); }
        () as Out = Custom(N) { logic onTuple N: println(6 / n); config placement: partitionIsolation; }";
    for (graph, status, output) in [(divide, 3, "3\n6\n"), ("() as Out = Custom(Missing) {}", 1, "")] {
        let (alone, shared) = (run(graph, "--workers 1", b""), run(graph, "--processes 3", b""));
        assert_eq!(shared.output_with_status(status), output);
        assert_eq!(shared.stderr, alone.stderr);
    }
}

#[test]
fn standard_input_reaches_its_source_in_any_process() {
    let input: String = (0..100_000).map(|n| format!("line {n} of the input\n")).collect();
    for placement in ["", "config placement: partitionIsolation;"] {
        let graph = format!(
            r#"stream<rstring line> In = FileSource() {{ param file: "/dev/stdin"; format: line; {placement} }}
            () as Out = Custom(In) {{ logic onTuple In: printStringLn(line); }}"#
        );
        assert!(run(&graph, "--processes 2", input.as_bytes()).output() == input);
    }
}

#[test]
fn lines_from_several_processes_stay_whole() {
    let graph = r#"stream<uint64 n> N = Beacon() { param iterations: 200000; output N: n = IterationCount(); }
        @parallel(width = 3) () as Out = Custom(N) { logic onTuple N: printStringLn("<" + (rstring)n + ">"); }"#;
    let output = run(graph, "--processes 3 --workers 1", b"").output();
    let found: BTreeSet<_> = output.lines().map(String::from).collect();
    assert!(found == (0..200_000).map(|n| format!("<{n}>")).collect());
}

#[test]
fn operators_run_where_they_are_placed() {
    let placed = [
        ("Near", "", r#"partitionColocation("pair"), partitionExlocation("apart")"#),
        ("Wide", "@parallel(width = 4)", r#"partitionColocation("pair")"#),
        ("Far", "", r#"partitionExlocation("apart")"#),
        ("Alone", "", "partitionIsolation"),
        ("Free", "@parallel(width = 8)", ""),
    ];
    let operators = placed.map(|(name, annotation, placement)| {
        format!(
            r#"{annotation} () as {name} = Custom(Go) {{
                logic onPunct Go: if (currentPunct() == Sys.FinalMarker) {{
                    mutable int32 error = 0;
                    uint64 file = fopen("/proc/self/stat", "r", error);
                    printStringLn("{name} " + freadLine(file, error));
                }}
                {}
            }}"#,
            if placement.is_empty() { String::new() } else { format!("config placement: {placement};") }
        )
    });
    let graph = format!("stream<int32 n> Go = Beacon() {{ param iterations: 1; }} {}", operators.concat());
    let output = run(&graph, "--processes 3 --workers 2", b"").output();
    let mut pids = BTreeMap::<_, BTreeSet<_>>::new();
    for mut words in output.lines().map(|line| line.split(' ')) {
        pids.entry(words.next().unwrap()).or_default().insert(words.next().unwrap());
    }
    assert_eq!(pids["Near"], pids["Wide"], "{pids:?}");
    assert_ne!(pids["Near"], pids["Far"], "{pids:?}");
    assert_eq!(pids["Free"], &pids["Near"] | &pids["Far"], "{pids:?}");
    assert!(pids["Alone"].is_disjoint(&pids["Free"]), "{pids:?}");
}
