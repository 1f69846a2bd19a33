//! No rewrite, and no sharing of code, changes a result or an error.

mod common;

use common::random::Random;
use common::{Running, Scratch, TIMEOUT};

/// What a program prints with the optimiser, which is what it prints and says without.
#[track_caller]
fn printed(program: &str, input: &str) -> String {
    printed_by(&Scratch::with(&[("Main.spl", program), ("in", input)]), &["run", "."], "--workers=1")
}

#[track_caller]
fn printed_by(folder: &Scratch, words: &[&str], workers: &str) -> String {
    let [with, without] =
        [&[workers][..], &["--workers=1", "--no-optimise"]].map(|flags| folder.run([words, flags].concat()));
    let [printed, plain] = [&with, &without].map(|done| String::from_utf8_lossy(&done.stdout).into_owned());
    printed.lines().zip(plain.lines()).for_each(|(printed, plain)| assert_eq!(printed, plain));
    assert_eq!((with.status, with.stderr, printed.len()), (without.status, without.stderr, plain.len()));
    printed
}

#[test]
fn tokens_and_prefixes_are_those_of_the_library() {
    let program = r#"
        rstring third(rstring text) { list<rstring> parts = tokenize(text + "", " ", true); return parts[2]; }
        composite Main { graph
            stream<rstring text> Lines = FileSource() { param file : "in"; format : line; }
            @catch(exception = all) () as Print = Custom(Lines) { logic onTuple Lines : {
                list<rstring> words = tokenize(text, " ", false);
                println([findFirst(text, "a") == 0, findFirst(text, "a bb") != 0, findFirst(text, "bb a bb ") == 0]);
                println(words[0]);
                for (int32 at in range(size(words))) printString(words[size(words) - 1 - at] + "/");
                println(third(text));
                println(words[length(text) % 20 - 1]);
            }}
            @catch(exception = all) () as Early = Custom(Lines) { logic onTuple Lines : {
                list<rstring> words = tokenize(text, " ", false), all = tokenize(text, " ", true);
                println(all[0]);
                println([words[1], all[3]]);
                println([all[9], words[4], words[9], words[10]]);
            }}
        }"#;
    let mut random = Random(1);
    let words = ["a ", "bb ", " ", "a", "a-word-that-is-longer-than-fifteen "];
    let line = |_| {
        (0..1 + random.pick(&[3, 15, 60]).min(random.below(70))).map(|_| random.pick(&words)).collect::<String>() + "\n"
    };
    assert!(printed(program, &(0..600).map(line).collect::<String>()).lines().count() > 1800);
    let folder = Scratch::with(&[("Main.spl", program)]);
    let core = folder.run(["explain", ".", "--show", "core"]).output();
    assert!(["earlyToken(", "tokenAt(", "countTokens(", "beginsWith("].iter().all(|it| core.contains(it)), "{core}");
}

#[test]
fn compiled_json_agrees_with_the_general_reader() {
    let program = r#"composite Main { graph
        stream<int64 n, uint8 b, float64 x, rstring s, optional<rstring> o, optional<int32> m, boolean t, list<int32> l> Rows =
            FileSource() { param file : "in"; format : json; parsing : permissive; }
        () as Print = FileSink(Rows) { param file : "/dev/stdout"; format : json; }
    }"#;
    let plain = [
        ("n", "0 -7 123456789 1700000000000 -9223372036854775808"),
        ("b", "0 17 255"),
        ("x", "1 -0.0 2.5 1234567.12345678 0.1234567890123456789 1e3"),
        ("s", r#""" "a" "né" "longer-than-fifteen-bytes" "a\nb""#),
        ("o", r#"null "null" "x""#),
        ("m", "null 5 -12345678"),
        ("t", "true false"),
        ("l", "[] [1,2]"),
        ("other", r#"1 "x" {"n":[1,"}"]} null"#),
    ];
    let odd = [
        "",
        "-0",
        "007",
        "256",
        "1.",
        ".5",
        "-",
        "1e",
        "12x",
        "\"5\"",
        "\"a\tb\"",
        "\"",
        "nul",
        "1,\"n\":2",
        "[",
        "1.0",
        "}",
        "\n",
        "3 4",
    ];
    let (mut random, mut input) = (Random(2), String::new());
    for _ in 0..400 {
        let (mut keys, gap, end) =
            (plain.to_vec(), random.pick(&["", "", " "]), random.pick(&["\n", "\n", "\r\n", "\n\n"]));
        keys.rotate_left(random.below(9) as usize);
        keys.truncate(random.pick(&[9, 9, 8]));
        for _ in 0..20 {
            let member = |(key, values): &(&str, &'static str)| {
                let value = if random.below(40) == 0 {
                    random.pick(&odd)
                } else {
                    random.pick(&values.split(' ').collect::<Vec<_>>())
                };
                format!("\"{key}\":{gap}{value}")
            };
            input += &format!("{{{}}}{end}", keys.iter().map(member).collect::<Vec<_>>().join(&format!(",{gap}")));
        }
    }
    assert!(printed(program, input.trim_end()).lines().count() > 4000);
}

const KEYED: &str = r#"stream<rstring key, int64 n, float64 x> Rows = FileSource() { param file : "in"; }"#;

/// Most rows have one key. The others have one of so many, of which some are long or quoted.
fn keyed_rows(seed: u64, keys: u64) -> String {
    let mut random = Random(seed);
    let row = |_| {
        let key = if random.below(10) < 4 { 0 } else { random.below(keys) };
        let name = ["k", "a-key-that-is-too-long-to-lie-in-place-", "\"a, key "][key as usize % 3];
        let (end, n) = (if key % 3 == 2 { "\"" } else { "" }, random.below(2000) as i64 - 1000);
        format!("{name}{key}{end},{n},{}.5\n", random.below(99))
    };
    (0..40_000).map(row).collect()
}

fn explained(folder: &Scratch, path: &str, stage: &str) -> String {
    folder.run(["explain", path, "--show", stage, "--workers=3"]).output()
}

#[test]
fn looking_ahead_changes_no_result_and_meets_no_error() {
    let program = format!(
        r#"composite Main {{ graph {KEYED}
            stream<rstring key, int64 sum> Sums = Aggregate(Rows) {{
                window Rows : sliding, count(3), count(1), partitioned; param partitionBy : key; output Sums : sum = Sum(n); }}
            () as Print = Custom(Sums) {{
                logic state : {{ mutable map<int64, map<rstring, int64>> seen; mutable map<int64, int64> quotients; }}
                onTuple Sums : {{
                    if (!(sum % 3l in seen)) seen[sum % 3l] = {{}};
                    if (key in seen[sum % 3l]) {{ println(seen[sum % 3l][key]); removeM(seen[sum % 3l], key); }}
                    else seen[sum % 3l][key] = sum;
                    if (sum != 0l) quotients[100000l / sum] = sum;
                }} }} }}"#
    );
    let folder = Scratch::with(&[("Main.spl", &program), ("in", &keyed_rows(3, 4000))]);
    for workers in ["--workers=1", "--workers=3"] {
        assert!(printed_by(&folder, &["run", "."], workers).lines().count() > 10_000);
    }
    assert_eq!(explained(&folder, ".", "core").matches(" touch(").count(), 3);
}

#[test]
fn like_operators_work_once_and_keep_the_order_of_tuples_and_errors() {
    let mut random = Random(4);
    for round in 0..12 {
        let mut graph = String::new();
        for at in 0..8 {
            let input = if at < 4 { "Rows".into() } else { format!("S{}", random.below(4)) };
            let operator = match if round == 0 { 0 } else { random.below(7) } {
                0..3 => "Filter(IN) { param filter : regexMatch(key, \"[13]$\") != (list<rstring>)[]; }",
                3 | 4 => "Functor(IN) { param filter : n > 0l; output OUT : n = 5000l / (n - 977l); }",
                5 => "Custom(IN) { logic onTuple IN : { submit(IN, OUT); submit(IN, OUT); } }",
                _ => "Custom(IN) { logic onTuple IN : { submit(IN, OUT); int64 check = 1l / (n - 500l); } }",
            };
            graph += &format!("stream<Rows> OUT = {operator}").replace("IN", &input).replace("OUT", &format!("S{at}"));
        }
        let print = |at| format!("() as P{at} = Custom(S{at}) {{ logic onTuple S{at} : println([{at}l, n]); }}");
        let program = format!("composite Main {{ graph {KEYED} {graph} {} }}", (0..8).map(print).collect::<String>());
        let rows: String = keyed_rows(round, 50).split_inclusive('\n').take(1500).collect();
        let folder = Scratch::with(&[("Main.spl", &program), ("in", &rows)]);
        printed_by(&folder, &["run", "."], ["--workers=1", "--workers=3"][round as usize % 2]);
        assert!(round > 0 || explained(&folder, ".", "regions").matches("which does the same").count() >= 3);
    }
}

#[test]
fn groups_that_are_summed_in_parts_are_the_same() {
    let program = format!(
        r#"composite Main {{ graph {KEYED}
            stream<rstring key, int32 count, int32 all, int64 sum, int64 mean, rstring least, float64 first, float64 last, float64 best> Groups =
                Aggregate(Rows) {{ window Rows : tumbling, punct(); param groupBy : key;
                    output Groups : count = Count(), all = CountAll(), sum = Sum(n), mean = Average(n), least = Min(key),
                        first = First(x), last = Last(x), best = ArgMax(n, x); }}
            stream<int64 n> Whole = Aggregate(Rows) {{ window Rows : tumbling, punct(); output Whole : n = Max(n); }}
            stream<float64 x> Rounded = Aggregate(Rows) {{ window Rows : tumbling, punct(); output Rounded : x = Sum(x); }}
            () as Print = Custom(Groups; Whole; Rounded) {{
                logic onTuple Groups : println(Groups); onTuple Whole : println(Whole); onTuple Rounded : println(Rounded); }} }}"#
    );
    let query = "CREATE TABLE t (k STRING, n INT, x DOUBLE) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
        SET 'execution.runtime-mode' = 'batch'; SELECT k, COUNT(*), MIN(n), LAST_VALUE(x) FROM t GROUP BY k;";
    for keys in [1, 40, 1_000_000] {
        let rows = keyed_rows(keys, keys);
        let files = [("Main.spl", &*program), ("q.sql", query), ("in", &rows), ("in.csv", &format!("k,n,x\n{rows}"))];
        let folder = Scratch::with(&files);
        for (path, gathered) in [("Main.spl", 2), ("q.sql", 1)] {
            assert!(printed_by(&folder, &["run", path], "--workers=3").lines().count() as u64 > keys.min(20_000));
            assert_eq!(explained(&folder, path, "regions").matches("summed up in parts").count(), gathered);
        }
    }
}

#[test]
fn markers_that_nothing_reads_are_not_sent() {
    let sends = |last: &str| {
        let program = format!(
            "composite Main {{ graph {KEYED} stream<Rows> Some = Filter(Rows) {{ param filter : n > 0l; }}
                () as Last = Custom(Some) {{ logic onTuple Some : println(n); {last} }} }}"
        );
        explained(&Scratch::with(&[("Main.spl", &program)]), ".", "core").matches("send(").count()
    };
    assert_eq!(sends("onPunct Some : println(currentPunct());"), sends("") + 2);
}

#[test]
fn operators_that_differ_in_constants_share_their_code() {
    let step = |at: usize| {
        format!(
            "stream<S0> S{at} = Custom(S{} as In) {{ logic state : mutable int64 sum = {at}l;
                onTuple In : {{ sum += n * {at}l; submit({{ n = sum % 1009l, text = \"step number {at} of many\" }}, S{at}); }} }}\n",
            at - 1
        )
    };
    let program = format!(
        "composite Main {{ graph
            stream<int64 n, rstring text> S0 = Beacon() {{ param iterations : 5; output S0 : n = (int64)IterationCount(); }}
            {} () as Print = FileSink(S20) {{ param file : \"/dev/stdout\"; }} }}",
        (1..=20).map(step).collect::<String>()
    );
    let folder = Scratch::with(&[("Main.spl", &program)]);
    let shared = |arguments: &[&str]| {
        Running::start(folder.command(arguments).env("SPLUME_SHARE", "always")).finish(b"", TIMEOUT).unwrap().output()
    };
    assert_eq!(shared(&["run", "."]), printed(&program, ""));
    assert!(shared(&["explain", ".", "--show", "machine"]).matches("shares the code of").count() >= 18);
}

#[test]
fn a_wide_tuple_is_read_changed_kept_and_written() {
    const WIDTH: usize = 3000;
    let attributes: Vec<_> = (0..WIDTH).map(|at| format!("{} a{at}", ["int32", "rstring"][at % 2])).collect();
    let program = format!(
        "type Wide = {};
        composite Main {{ graph
            stream<Wide> Rows = FileSource() {{ param file : \"in\"; }}
            stream<Wide> Earlier = Custom(Rows) {{ logic state : mutable Wide last;
                onTuple Rows : {{ if (last != Rows && a0 > 0) submit(last, Earlier); last = Rows; last.a2998 = -a0; }} }}
            () as Print = FileSink(Earlier) {{ param file : \"/dev/stdout\"; quoteStrings : false; }}
        }}",
        attributes.join(", ")
    );
    let row = |n: i32, changed: i32| {
        let field = |at: usize| {
            if at % 2 == 1 {
                format!("a-long-string-of-row-{n}")
            } else {
                (if at == 2998 { changed } else { n }).to_string()
            }
        };
        (0..WIDTH).map(field).collect::<Vec<_>>().join(",") + "\n"
    };
    assert!(printed(&program, &[row(0, 9), row(1, 9), row(2, 9)].concat()) == row(0, 0) + &row(1, -1));
}

#[test]
fn a_profile_names_the_operator_and_the_line_where_the_time_goes() {
    let program = "composite Main { graph
        stream<int32 n> Few = Beacon() { param iterations : 3; }
        () as Slow = Custom(Few) { logic onTuple Few : {
            float64 end = getTimestampInSecs() + 0.1;
            while (getTimestampInSecs() < end) {}
        }}
    }";
    let said = Scratch::with(&[("Main.spl", program)]).run(["run", ".", "--profile"]).stderr;
    let firsts: Vec<_> = said.split("\n\n").map(|table| table.trim().lines().nth(1).unwrap()).collect();
    assert!(
        firsts[0].ends_with("Slow = Custom") && firsts[1].contains("Main.spl:5  while (getTimestampInSecs()"),
        "{said}"
    );
}
