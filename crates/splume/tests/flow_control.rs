//! Back-pressure, waiting and memory: a job slows down, says why it waits, or fails by name. It never just grows.

mod common;

use common::crash::{newest_checkpoint, run_for_checkpoints};
use common::random::sized;
use common::{Running, Scratch, TIMEOUT, wait_until};
use std::io::Read;
use std::time::Duration;

fn main_of(graph: &str) -> Scratch {
    Scratch::with(&[("Main.spl", &format!("composite Main {{ graph {graph} }}"))])
}

const SAVING: [&str; 6] = ["run", ".", "--state", "state", "--checkpoint-every", "5ms"];

#[test]
fn a_closed_switch_stalls_only_its_own_source_and_checkpoints_go_on() {
    let folder = main_of(
        r#"stream<uint64 n> Flood = Beacon() { output Flood : n = IterationCount(); }
        stream<boolean open> Control = Beacon() { param period : 1000.0; }
        stream<Flood> Passed = Switch(Flood; Control) { param status : open; }
        () as Never = FileSink(Passed) { param file : "never.csv"; }
        stream<uint64 n> Ticks = Beacon() { param period : 0.001; }
        () as Save = FileSink(Ticks) { param file : "ticks.csv"; }"#,
    );
    let job = run_for_checkpoints(&folder, folder.command(SAVING).args(["--memory", "128M"]), 20);
    let held = || folder.run(["state", "state"]).stdout.len();
    let (ticks, checkpoints, before) = (folder.read("ticks.csv").len(), newest_checkpoint(&folder), held());
    assert!(
        wait_until(TIMEOUT, || folder.read("ticks.csv").len() > ticks && newest_checkpoint(&folder) > checkpoints + 20)
    );
    job.signal("INT");
    job.finish(b"", TIMEOUT).unwrap().output();
    assert!(folder.read("never.csv").is_empty() && (before == 0 || held() < 2 * before));
}

#[test]
fn a_job_that_cannot_go_on_says_who_waits_for_what() {
    let folder = main_of(
        "stream<int32 n> Rows = Beacon() { param iterations : 3; }
        stream<boolean open> Control = Beacon() { param iterations : 1; }
        stream<Rows> Passed = Switch(Rows; Control) { param status : open; }",
    );
    let ended = folder.run(["run", "."]);
    ended.output_with_status(3);
    assert!(
        ended.stderr.contains("the Switch `Passed` holds tuples of `Rows` and waits for `Control`"),
        "{}",
        ended.stderr
    );
}

#[test]
fn one_long_firing_into_a_slow_sink_stays_small() {
    let count = sized(10_000_000, 100_000_000);
    let folder = main_of(&format!(
        "stream<int32 n> Start = Beacon() {{ param iterations : 1; }}
        stream<int64 a, int64 b> Burst = Custom(Start) {{ logic onTuple Start : for (int32 i in range({count})) submit({{a = 1l, b = 0l}}, Burst); }}
        () as Slow = Custom(Burst) {{
            logic state : mutable int64 seen = 0l;
            onTuple Burst : {{ seen += a; if (seen % 500000l == 0l) block(0.02); }}
            onPunct Burst : println(seen);
            config threadedPort : queue(Burst, Sys.Wait);
        }}"
    ));
    assert_eq!(folder.run(["run", ".", "--memory", "128M", "--workers", "2"]).output(), format!("{count}\n"));
}

#[test]
fn a_reader_that_stops_slows_the_source_and_the_job_can_still_be_cancelled() {
    let folder =
        main_of(r#"stream<uint64 n> Flood = Beacon() {} () as Out = FileSink(Flood) { param file : "/dev/stdout"; }"#);
    for resets in [false, true] {
        let mut job = Running::start(&mut folder.command(["run", ".", "--memory", "100M"]));
        let mut output = job.0.stdout.take().unwrap();
        for _ in 0..5 {
            output.read_exact(&mut [0; 100]).unwrap();
            std::thread::sleep(Duration::from_millis(100));
        }
        let kept = (!resets).then(|| (job.signal("INT"), output));
        let ended = job.finish(b"", TIMEOUT).unwrap();
        assert!(
            if resets { ended.status == Some(0) && ended.stderr.is_empty() } else { !ended.stderr.contains("memory") },
            "{ended:?}"
        );
        drop(kept);
    }
}

#[test]
fn a_full_queue_drops_its_first_or_its_last_tuples() {
    for (policy, kept, lost) in [("DropFirst", "\n999\n", "\n500\n"), ("DropLast", "\n5\n", "\n999\n")] {
        let folder = main_of(&format!(
            "stream<int32 n> Rows = Custom() {{ logic onProcess : for (int32 i in range(1000)) submit({{n = i}}, Rows); }}
            () as Slow = Custom(Rows) {{ logic onTuple Rows : {{ println(n); block(0.03); }} onPunct Rows : println(-1);
                config threadedPort : queue(Rows, Sys.{policy}, 10); }}"
        ));
        let ended = folder.run(["run", ".", "--workers", "1"]);
        let output = format!("\n{}", ended.output());
        assert!(output.contains(kept) && !output.contains(lost) && output.ends_with("\n-1\n"), "{policy}: {output}");
        assert!(ended.stderr.contains("dropped"));
    }
}

#[test]
fn an_endless_source_ends_when_its_consumers_have() {
    for source in ["Beacon() {}", "Custom() { logic onProcess : while (true) submit({n = 0}, Rows); }"] {
        let folder = main_of(&format!(
            "stream<int32 n> Rows = {source}
            stream<Rows> Same = Filter(Rows) {{}}
            stream<Rows> Few = Custom(Same) {{ logic state : mutable int32 seen = 0;
                onTuple Same : {{ submit(Same, Few); if (++seen == 3) submit(Sys.FinalMarker, Few); }} }}
            () as Show = Custom(Few) {{ logic onTuple Few : print(n); }}"
        ));
        assert_eq!(folder.run(["run", "."]).output(), "000");
    }
}

#[test]
fn an_operator_that_prints_is_not_ended_with_its_consumer() {
    let folder = main_of(
        "stream<int32 n> Rows = Beacon() { param iterations : 3; }
        stream<Rows> Admitted = Gate(Rows; Acks) { param maxUnackedTupleCount : 9u; }
        stream<Rows> Later = Delay(Admitted) { param delay : 0.05; }
        stream<Rows> Acks = Custom(Later) { logic onTuple Later : { print(n); submit(Later, Acks); } }",
    );
    assert_eq!(folder.run(["run", "."]).output(), "000");
}

#[test]
fn costly_rows_and_long_firings_into_a_closed_switch_starve_no_checkpoint() {
    let costly = r#"int32 spin(int32 n) { mutable int32 x = n; for (int32 i in range(500000)) x = x * 31 + i; return x; }
        composite Main { graph stream<int32 n> Rows = FileSource() { param file : "in.csv"; }
        stream<Rows> Spun = Functor(Rows) { output Spun : n = spin(n); }
        () as Save = FileSink(Spun) { param file : "out.csv"; } }"#;
    let amplified = r#"composite Main { graph stream<int32 n> Rows = FileSource() { param file : "in.csv"; }
        stream<Rows> Many = Custom(Rows) { logic onTuple Rows : for (int32 i in range(100000)) submit(Rows, Many); }
        stream<boolean open> Control = Beacon() { param period : 1000.0; }
        stream<Rows> Passed = Switch(Many; Control) { param status : open; } }"#;
    for (program, checkpoints) in [(costly, 12), (amplified, 3)] {
        let folder = Scratch::with(&[("Main.spl", program), ("in.csv", &"1\n".repeat(2_000_000))]);
        let job = run_for_checkpoints(&folder, folder.command(SAVING).args(["--workers", "3"]), checkpoints);
        job.signal("KILL");
        assert_eq!(job.finish(b"", TIMEOUT).unwrap().status, None);
    }
}

#[test]
fn a_window_marker_does_not_circle_for_ever() {
    let folder = main_of(
        "stream<int32 n> Rows = Beacon() { param iterations : 1; output Rows : n = 3; }
        stream<Rows> Less = Functor(Rows, Back) { output Less : n = n - 1; }
        (stream<Rows> Back; stream<Rows> Out) = Filter(Less) { param filter : n > 0; }
        () as Show = Custom(Out) { logic onTuple Out : println(n); }",
    );
    let ended = folder.run(["run", "."]);
    assert!(ended.output() == "0\n" && ended.stderr.contains("`Back` closes a loop"));
}

#[test]
fn a_join_of_one_row_with_many_finishes_under_checkpoints() {
    let count = sized(100_000, 1_000_000);
    let folder = main_of(&format!(
        "(stream<int32 key> Many; stream<int32 key> One) = Custom() {{ logic state : mutable int32 sent = 0; onProcess :
            while (sent <= {count}) {{ sent++; submit({{key = 1}}, sent <= {count} ? 0u : 1u); }} }}
        stream<int32 key> Pairs = Join(Many; One) {{ window Many : sliding, count({count}); One : sliding, count(0);
            param equalityLHS : Many.key; equalityRHS : One.key; output Pairs : key = One.key; }}
        () as Save = FileSink(Pairs) {{ param file : \"out.csv\"; }}"
    ));
    folder.run(SAVING).output();
    assert_eq!(folder.read("out.csv").lines().count() as u64, count);
}

#[test]
fn one_off_keys_leave_nothing_behind_or_fail_by_name() {
    let run = |size| {
        let folder = main_of(&format!(
            "stream<uint64 key> Rows = Beacon() {{ param iterations : {}; output Rows : key = IterationCount() / 2ul; }}
            stream<uint64 key, uint64 a, uint64 b> Pairs = Aggregate(Rows) {{ window Rows : tumbling, count({size}), partitioned;
                param partitionBy : key; output Pairs : a = Sum(key), b = Max(key); }}",
            sized(6_000_000, 40_000_000)
        ));
        folder.run(["run", ".", "--memory", "100M"])
    };
    run(2).output();
    let exploded = run(3);
    exploded.output_with_status(3);
    assert!(
        exploded.stderr.contains("memory budget of 100 MiB") && exploded.stderr.contains("of `Pairs`"),
        "{}",
        exploded.stderr
    );
}
