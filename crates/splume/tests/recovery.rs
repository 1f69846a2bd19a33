//! Checkpoints: crashes, damaged files, full disks, and resuming with an edited program.

mod common;

use common::crash::{crash, newest_checkpoint, run_for_checkpoints};
use common::random::{Random, sized};
use common::{Finished, Running, Scratch, TIMEOUT, files_under};
use std::fs;
use std::process::Command;
use std::time::Duration;

/// Counts and windows numbered tuples by key. Nine in ten have one key.
const COUNTER: &str = r#"
type Tally = int64 seen;
composite Main { graph
    stream<rstring key, int64 n> Rows = FileSource() { param file : "in.csv"; }
    stream<rstring key, int64 n> Sums = Aggregate(Rows) {
        window Rows : sliding, count(5), count(3), partitioned; param partitionBy : key; output Sums : n = Sum(n);
    }
    stream<rstring key, int64 n, int64 nth> Counted = Custom(Sums) { logic
        state : mutable map<rstring, Tally> tallies = {};
        onTuple Sums : {
            if (!(key in tallies)) tallies[key] = {};
            submit({key = key, n = n, nth = ++tallies[key].seen}, Counted);
        }
    }
    () as Save = FileSink(Counted) { param file : getSubmissionTimeValue("out", "out.csv"); }
}"#;

/// A folder with the counter and its input, and the output of a run with no fault.
fn counter(rows: u64) -> (Scratch, String) {
    let input: String = (0..rows).map(|n| format!("k{},{n}\n", if n % 10 == 0 { n % 997 } else { 0 })).collect();
    let folder = Scratch::with(&[("Main.spl", COUNTER), ("in.csv", &input)]);
    folder.run(["run", ".", "--workers", "1"]).output();
    let expected = folder.read("out.csv");
    fs::remove_file(folder.path().join("out.csv")).unwrap();
    (folder, expected)
}

fn saving(folder: &Scratch, workers: u64) -> Command {
    folder.command(["run", ".", "--state", "state", "--checkpoint-every", "2ms", "--workers", &workers.to_string()])
}

fn finish(command: &mut Command) -> Finished {
    Running::start(command).finish(b"", TIMEOUT).unwrap()
}

fn edit(folder: &Scratch, edits: &[(&str, &str)]) {
    let edited = edits.iter().fold(folder.read("Main.spl"), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    folder.write("Main.spl", edited);
}

fn contents_of_state(folder: &Scratch) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let state = folder.path().join("state");
    files_under(&state)
        .into_iter()
        .filter(|name| name != "partial")
        .map(|name| (name.clone(), fs::read(state.join(name)).unwrap()))
        .collect()
}

#[test]
fn crashes_at_random_times_lose_and_repeat_nothing() {
    let ((folder, expected), random) = (counter(sized(400_000, 40_000_000)), &mut Random(1));
    for _ in 0..sized(12, 100) {
        crash(
            &folder,
            &mut saving(&folder, 1 + random.below(3)),
            random.below(5),
            Duration::from_micros(random.below(8000)),
        );
    }
    finish(&mut saving(&folder, 2)).output();
    assert!(folder.read("out.csv") == expected);
    let names: Vec<_> = contents_of_state(&folder).into_iter().map(|(name, _)| name).collect();
    // `latest`, two checkpoints, and a third if a crash came between writing the very last and removing the oldest.
    assert!(names.len() <= 4, "old checkpoints are removed: {names:?}");
}

#[test]
fn a_finished_job_is_left_alone() {
    let (folder, _) = counter(1000);
    finish(&mut saving(&folder, 2)).output();
    folder.write("out.csv", "mine now");
    let again = finish(&mut saving(&folder, 1));
    assert!(again.output().is_empty() && again.stderr.contains("already finished"));
    assert_eq!(folder.read("out.csv"), "mine now");
}

#[test]
fn an_interrupted_job_goes_on_where_it_was() {
    let (folder, expected) = counter(400_000);
    let job = run_for_checkpoints(&folder, &mut saving(&folder, 3), 3);
    job.signal("INT");
    job.finish(b"", TIMEOUT).unwrap().output();
    finish(&mut saving(&folder, 1)).output();
    assert!(folder.read("out.csv") == expected);
}

#[test]
fn a_restored_timer_fires_with_no_new_tuple() {
    let program = r#"composite Main { graph
        stream<int32 n> Rows = Custom() { logic state : mutable int32 sent = 0;
            onProcess : { while (sent < 3) submit({n = ++sent}, Rows); while (true) block(0.001); } }
        stream<int32 n> Sums = Aggregate(Rows) { window Rows : tumbling, time(1.5); output Sums : n = Sum(n); }
        () as Show = Custom(Sums) { logic onTuple Sums : { println(n); shutdownPE(); } }
    }"#;
    let folder = Scratch::with(&[("Main.spl", program)]);
    crash(&folder, &mut saving(&folder, 1), 4, Duration::ZERO);
    let resumed = finish(&mut saving(&folder, 1));
    assert!(resumed.stderr.contains("restarts from its top"));
    assert_eq!(resumed.output(), "6\n");
}

#[test]
fn tuples_in_a_loop_are_saved() {
    let program = r#"composite Main { graph
        stream<int32 id, int32 laps, rstring name, list<int32> seen> New = Beacon() { param iterations : 7;
            output New : id = (int32)IterationCount(), name = "a name too long for its row " + (rstring)IterationCount(); }
        (stream<New> Again; stream<New> Done) = Custom(New, Again as In) { logic onTuple In : {
            laps++;
            if (laps % 10000 == 0) appendM(seen, laps);
            submit(In, laps < 30000 + id ? 0u : 1u);
        } }
        () as Save = FileSink(Done) { param file : "out.csv"; }
    }"#;
    let folder = Scratch::with(&[("Main.spl", program)]);
    crash(&folder, &mut saving(&folder, 1), 4, Duration::ZERO);
    assert!(folder.run(["state", "state"]).output().contains("a name too long for its row 0"));
    crash(&folder, &mut saving(&folder, 2), 3, Duration::ZERO);
    finish(&mut saving(&folder, 1)).output();
    let mut rows: Vec<_> = folder.read("out.csv").lines().map(String::from).collect();
    rows.sort();
    let expected = |id| format!("{id},{},\"a name too long for its row {id}\",[10000,20000,30000]", 30000 + id);
    assert_eq!(rows, (0..7).map(expected).collect::<Vec<_>>());
}

#[test]
fn parallel_channels_and_a_throttle_resume_exactly() {
    let program = r#"composite Main { graph
        stream<int32 n> Rows = Beacon() { param iterations : 20000; output Rows : n = (int32)IterationCount(); }
        stream<Rows> Paced = Throttle(Rows) { param rate : 40000.0; }
        @parallel(width = 3, partitionBy = [{port = Paced, attributes = [n]}])
        stream<int32 n, int32 channel, int32 nth> Dealt = Functor(Paced) { logic state : mutable int32 seen = 0; onTuple Paced : seen++;
            output Dealt : channel = getChannel(), nth = seen; }
        () as Save = FileSink(Dealt) { param file : "out.csv"; }
    }"#;
    let folder = Scratch::with(&[("Main.spl", program)]);
    let sorted = || {
        folder.read("out.csv").lines().map(String::from).collect::<std::collections::BinaryHeap<_>>().into_sorted_vec()
    };
    folder.run(["run", "."]).output();
    let expected = sorted();
    (1..4).for_each(|workers| crash(&folder, &mut saving(&folder, workers), 6, Duration::ZERO));
    finish(&mut saving(&folder, 2)).output();
    assert!(sorted() == expected);
}

#[test]
fn a_bad_checkpoint_gives_an_older_one_or_an_error_and_never_a_fresh_start() {
    let (folder, expected) = counter(200_000);
    crash(&folder, &mut saving(&folder, 2), 5, Duration::ZERO);
    let (state, output) = (contents_of_state(&folder), folder.read("out.csv"));
    type Damage = fn(&[u8]) -> Option<Vec<u8>>;
    let damages: [Damage; 3] = [
        |bytes| Some(bytes[..bytes.len() / 2].to_vec()),
        |bytes| Some(bytes.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == bytes.len() / 2)).collect()),
        |_| None,
    ];
    let put_back = |damaged: &dyn Fn(&str) -> bool, damage: Damage| {
        fs::remove_dir_all(folder.path().join("state")).unwrap();
        for (name, bytes) in &state {
            let bytes = if damaged(name.to_str().unwrap()) { damage(bytes) } else { Some(bytes.clone()) };
            bytes.inspect(|bytes| folder.write(format!("state/{}", name.display()), bytes));
        }
        folder.write("out.csv", &output);
    };
    for damage in damages {
        for (victim, _) in &state {
            put_back(&|name| victim == name, damage);
            finish(&mut saving(&folder, 1)).output();
            assert!(folder.read("out.csv") == expected, "{victim:?}");
        }
        put_back(&|name| name.starts_with("checkpoint-"), damage);
        let refused = finish(&mut saving(&folder, 1));
        assert!(
            refused.output_with_status(3).is_empty() && refused.stderr.contains("state/checkpoint-"),
            "{}",
            refused.stderr
        );
        assert!(folder.read("out.csv") == output);
    }
}

#[test]
fn a_source_that_watches_for_shutdown_is_paused_and_round_robin_keeps_its_turn() {
    let program = r#"composite Main { graph
        stream<int32 n> Rows = Custom() { logic state : mutable int32 n = 0; onProcess : {
            while (!isShutdown() && n < 300) { submit({n = n++}, Rows); block(0.001); }
            submit(Sys.FinalMarker, Rows);
        } }
        @parallel(width = 7) stream<boolean right> Dealt = Functor(Rows) { output Dealt : right = n % 7 == getChannel(); }
        () as Save = FileSink(Dealt) { param file : "out.csv"; }
    }"#;
    let folder = Scratch::with(&[("Main.spl", program)]);
    for workers in 1..4 {
        let job = run_for_checkpoints(&folder, &mut saving(&folder, workers), 3);
        job.signal("INT");
        job.finish(b"", TIMEOUT).unwrap().output();
    }
    finish(&mut saving(&folder, 2)).output();
    assert_eq!(folder.read("out.csv"), "true\n".repeat(300));
}

#[test]
fn a_job_that_shuts_itself_down_has_finished() {
    let program = "composite Main { graph stream<int32 n> B = Beacon() { param period : 1000.0; }
        () as Show = Custom(B) { logic onTuple B : { println(n); shutdownPE(); } } }";
    let folder = Scratch::with(&[("Main.spl", program)]);
    assert_eq!(finish(&mut saving(&folder, 2)).output(), "0\n");
    assert!(finish(&mut saving(&folder, 2)).stderr.contains("already finished"));
}

#[test]
fn the_relaunch_count_is_how_often_the_job_has_resumed() {
    let program = "composite Main { graph stream<int32 n> B = Beacon() { param iterations : 1; }
        () as Show = Custom(B) { logic onTuple B : { if (getRelaunchCount() < 2u) abort(); println(getRelaunchCount()); } } }";
    let folder = Scratch::with(&[("Main.spl", program)]);
    (0..2).for_each(|_| assert!(finish(&mut saving(&folder, 1)).output_with_status(3).is_empty()));
    assert_eq!(finish(&mut saving(&folder, 1)).output(), "2\n");
}

#[test]
fn a_second_owner_is_refused() {
    let folder =
        Scratch::with(&[("Main.spl", "composite Main { graph stream<int32 n> B = Beacon() { param period : 1.0; } }")]);
    let _first = run_for_checkpoints(&folder, &mut saving(&folder, 1), 1);
    let second = finish(&mut saving(&folder, 1));
    assert!(second.output_with_status(1).is_empty() && second.stderr.contains("another run is using"));
}

#[test]
#[ignore = "it mounts a small disk, which needs user namespaces"]
fn a_full_disk_names_its_path_and_loses_nothing() {
    let (folder, expected) = counter(600_000);
    for (state, out) in [("small/state", "out.csv"), ("state", "small/out.csv")] {
        let run = format!("\"$0\" run . --state {state} -P out={out} --checkpoint-every 2ms");
        let script = format!(
            "mkdir -p small && mount -t tmpfs -o size=64k tmpfs small && {{ {run}; test $? = 3; }} &&
            mount -o remount,size=64m small && {run} && cat {out}"
        );
        let mut unshare = Command::new("unshare");
        unshare.args(["-Urm", "sh", "-c", &script]).arg(common::binary()).current_dir(folder.path());
        let ended = finish(unshare.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()));
        assert!(ended.output() == expected);
        assert!(ended.stderr.contains("small/") && ended.stderr.contains("No space left"), "{}", ended.stderr);
    }
}

#[test]
fn an_edited_program_keeps_its_state_by_name() {
    let (folder, expected) = counter(400_000);
    crash(&folder, &mut saving(&folder, 3), 4, Duration::ZERO);
    edit(
        &folder,
        &[
            ("type Tally = int64 seen;", "type Tally = rstring note, int64 seen;"),
            (
                "state : mutable map<rstring, Tally> tallies = {};",
                "state : { mutable int32 fresh = 7; mutable map<rstring, Tally> tallies = {}; }",
            ),
            ("submit({key", "if (fresh == 7 && tallies[key].note == \"\") submit({key"),
            ("() as Save = FileSink(Counted)", "stream<Counted> Same = Filter(Counted) {} () as Save = FileSink(Same)"),
        ],
    );
    finish(&mut saving(&folder, 2)).output();
    assert!(folder.read("out.csv") == expected);
}

#[test]
fn changed_state_is_refused_by_name_unless_it_may_be_dropped() {
    let retyped: &[_] = &[("int64 seen", "int32 seen"), ("int64 nth", "int32 nth")];
    for (edits, named) in
        [(retyped, "the variable `tallies` of `Counted`"), (&[("Sums", "Totals")], "the operator `Sums`")]
    {
        let (folder, _) = counter(400_000);
        // A quick build would otherwise finish before it is killed.
        edit(&folder, &[("onTuple Sums : {", "onTuple Sums : { block(0.0001);")]);
        crash(&folder, &mut saving(&folder, 2), 3, Duration::ZERO);
        let before = contents_of_state(&folder);
        edit(&folder, &[&[("block(0.0001);", "")], edits].concat());
        let refused = finish(&mut saving(&folder, 2));
        assert!(refused.output_with_status(1).is_empty() && refused.stderr.contains(named), "{}", refused.stderr);
        assert!(contents_of_state(&folder) == before);
        let allowed = finish(saving(&folder, 2).arg("--allow-drop"));
        assert!(allowed.output().is_empty() && allowed.stderr.contains(named));
    }
}

#[test]
fn a_join_drops_its_window_and_its_index_together() {
    let program = r#"composite Main { graph
        stream<int32 key, int32 n> Rows = Beacon() {
            param iterations : 400u; period : (float64)getSubmissionTimeValue("period");
            output Rows : n = (int32)IterationCount(); }
        stream<int32 key, int32 held> Held = Functor(Rows) { output Held : held = (int32)n; }
        stream<int32 key, int32 n> Probes = Filter(Rows) { param filter : n == 399; }
        stream<int32 held> Pairs = Join(Held; Probes) {
            window Held : sliding, count(2); Probes : sliding, count(0);
            param equalityLHS : Held.key; equalityRHS : Probes.key; output Pairs : held = (int32)Held.held; }
        () as Print = Custom(Pairs) { logic onTuple Pairs : println(held); }
    }"#;
    let retyped: &[_] = &[("int32 held> Held", "int64 held> Held"), ("(int32)n;", "(int64)n;")];
    let unindexed: &[_] = &[("param equalityLHS : Held.key; equalityRHS : Probes.key;", "")];
    for (edits, expected) in
        [(&[("count(2)", "count(1)")][..], "399\n"), (retyped, "398\n399\n"), (unindexed, "398\n399\n")]
    {
        let folder = Scratch::with(&[("Main.spl", program)]);
        let command =
            |rest: &str| folder.command(format!("run . --state state --checkpoint-every 20ms {rest}").split(' '));
        crash(&folder, &mut command("-P period=0.02"), 6, Duration::ZERO);
        edit(&folder, edits);
        let resumed = finish(&mut command("-P period=0.0001 --allow-drop"));
        assert_eq!(resumed.output(), expected);
        assert!(resumed.stderr.contains("the rest of what `Pairs` holds"), "{}", resumed.stderr);
    }
}

#[test]
fn the_state_command_prints_variables_as_json() {
    let (folder, _) = counter(40);
    finish(&mut saving(&folder, 3)).output();
    let json: String = folder.run(["state", "state"]).output().split_whitespace().collect();
    assert!(json.contains(r#""Counted":{"state":{"tallies":{"k0":{"seen":11}}}}"#), "{json}");
    assert!(json.contains(&format!(r#""finished":true,"id":{}"#, newest_checkpoint(&folder))), "{json}");
}

#[test]
fn a_consistent_region_without_state_warns_and_runs() {
    let program = "composite Main { graph @consistent(trigger = periodic, period = 0.5)
        stream<int32 n> B = Beacon() { param iterations : 1; }
        @autonomous () as Show = Custom(B) { logic onTuple B : println(n); } () as Plane = JobControlPlane() {} }";
    let ended = Scratch::with(&[("Main.spl", program)]).run(["run", "."]);
    assert!(ended.output() == "0\n" && ended.stderr.contains("--state"));
}

#[test]
fn a_program_sees_its_checkpoints_and_can_go_back_to_the_last() {
    let folder = Scratch::with(&[(
        "Main.spl",
        r#"composite Main {
          graph
            @consistent(trigger = periodic, period = 0.02)
            stream<int32 attempt> Rows = Custom() {
              logic onProcess : {
                while (getResetAttempt() < 0) {
                    if (getSequenceId() >= 3l) resetConsistentRegion();
                    block(0.002);
                }
                submit({attempt = getResetAttempt()}, Rows);
              }
            }
            () as Out = FileSink(Rows) { param file : "out.csv"; writeStateHandlerCallbacks : true; }
        }"#,
    )]);
    let run = || folder.run(["run", "Main.spl", "--state", "state"]);
    assert!(run().stderr.contains("called `resetConsistentRegion`"));
    run().output();
    let written = folder.read("out.csv");
    assert!(written.starts_with("#drain(). Sequence Id: 1\n#checkpoint(). Sequence Id: 1\n"), "{written}");
    assert!(written.contains(" Reset attempt: 0\n") && written.lines().any(|line| line == "0"), "{written}");
}

#[test]
fn a_large_state_that_changes_little_is_written_as_patches_which_survive_a_lost_base() {
    let program = "composite Main { graph
        stream<int64 n> Ticks = Beacon() { param period : 0.01; output Ticks : n = (int64)IterationCount(); }
        stream<int64 n, int64 sum> Sums = Custom(Ticks) { logic
            state : mutable map<int64, int64> sums;
            onTuple Ticks : {
                if (n == 0l) for (int32 key in range(200000)) sums[(int64)key] = (int64)key;
                sums[150000l] += 1l;
                submit({ n = n, sum = sums[150000l] + sums[n] }, Sums);
            }
        }
        () as Out = FileSink(Sums) { param file : \"out.csv\"; } }";
    let folder = Scratch::with(&[("Main.spl", program)]);
    let (state, words) = (folder.path().join("state"), "run . --state state --checkpoint-every 20ms");
    let objects = |prefix: &str| {
        let mut found = files_under(&state);
        found.retain(|it| it.to_string_lossy().starts_with(prefix));
        found.sort();
        found
    };
    let run_on = || {
        let newest =
            || objects("checkpoint-").last().map_or(0, |it| it.to_string_lossy()[11..].parse::<u64>().unwrap());
        std::fs::create_dir_all(&state).unwrap();
        let (goal, job) = (newest() + 8, Running::start(&mut folder.command(words.split(' '))));
        assert!(common::wait_until(TIMEOUT, || newest() >= goal));
        job.signal("TERM");
        job.finish(b"", TIMEOUT).unwrap().stderr
    };
    run_on();
    let sizes = |prefix| objects(prefix).iter().map(|it| state.join(it).metadata().unwrap().len()).collect::<Vec<_>>();
    assert!(matches!(sizes("checkpoint-")[..], [..20_000, ..20_000]) && sizes("base-").len() == 2, "{:?}", sizes(""));
    for lost in 0..2 {
        std::fs::write(state.join(&objects("base-")[lost]), "torn").unwrap();
        run_on();
    }
    let rows = folder.read("out.csv");
    assert!(
        rows.lines().count() > 3 && rows.lines().zip(0..).all(|(row, n)| row == format!("{n},{}", 150_001 + 2 * n))
    );
}
