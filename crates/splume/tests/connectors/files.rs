//! Parquet, Avro, FIX and JSON. `peers.py` compares the first three with other programs.

use crate::common::{Scratch, TIMEOUT, files_under};
use crate::jobs::*;

#[test]
fn the_example_takes_orders_through_every_format() {
    let scratch = example("formats");
    let order = |price| {
        format!(
            r#"{{"MsgType":"D","Symbol":"ACME","Price":{price},"NoPartyIDs":[{{"PartyID":"desk7","PartyRole":1}}]}}"#
        )
    };
    assert_eq!(scratch.run(["run", "main.spl"]).output(), format!("{}\n{}\n", order(10.5), order(11.5)));
    assert_eq!(files_under(scratch.path()).len(), 1);
}

fn is_exact_through_crashes(name: &str) {
    let scratch = scratch(300_000);
    for (job, from, to) in [("writer", "numbers.csv", name), ("reader", name, "out.csv")] {
        for pause in [200, 350, 500] {
            let _killed = keep_copying(&scratch, job, from, to);
            std::thread::sleep(std::time::Duration::from_millis(pause));
        }
        keep_copying(&scratch, job, from, to).finish(b"", TIMEOUT).unwrap().output();
    }
    assert!(numbers(&scratch, "out.csv").into_iter().eq(0..300_000), "{name}");
}

#[test]
fn whole_files_are_exact_through_crashes() {
    ["all.parquet", "all.avro"].into_iter().for_each(is_exact_through_crashes);
}

#[test]
#[ignore = "needs S3"]
fn objects_on_s3_are_too() {
    ["s3://checkpoints/files/all.parquet", "s3://checkpoints/files/all.csv.gz"]
        .into_iter()
        .for_each(is_exact_through_crashes);
    // An object is fetched in pieces of 8 MiB.
    for lines in [0, 1 << 19, (1 << 19) + 1] {
        let (scratch, url) = (scratch(0), "s3://checkpoints/files/whole.csv");
        let text: String = (0..lines).map(|n| format!("{}\n", 100_000_000_000_000u64 + n)).collect();
        let copy = |from, to| {
            format!(
                "stream<int64 n> N = FileSource() {{ param file: \"{from}\"; }} () as S = FileSink(N) {{ param file: \"{to}\"; }}"
            )
        };
        scratch.write("in", &text);
        for (from, to) in [("in", url), (url, "out")] {
            scratch.write("copy.spl", format!("composite Main {{ graph {} }}", copy(from, to)));
            scratch.run(["run", "copy.spl"]).output();
        }
        assert!(scratch.read("out") == text, "{lines}");
    }
    assert_fails(&copy(&scratch(0), "s3://checkpoints/files/none.avro", "-"), "none.avro");
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_crash() {
    let (scratch, mut random) = (scratch(100), fastrand::Rng::with_seed(1));
    for name in ["a.parquet", "a.avro"] {
        copy(&scratch, "numbers.csv", name).output();
        assert_eq!(scratch.run(["sql", &format!("SELECT SUM(n) AS s FROM '{name}'")]).output(), "s\n4950\n");
        let whole = std::fs::read(scratch.path().join(name)).unwrap();
        scratch.write(name, &whole[..whole.len() - 3]);
        assert_fails(&copy(&scratch, name, "-"), name);
        for _ in 0..12 {
            let mut damaged = whole.clone();
            (0..3).for_each(|_| damaged[random.usize(..whole.len())] = random.u8(..));
            scratch.write(name, damaged);
            let done = copy(&scratch, name, "-");
            assert!(matches!(done.status, Some(0 | 3)) && !done.stderr.contains("panicked"), "{}", done.stderr);
        }
    }
}

#[test]
fn json_is_read_as_leniently_as_ibm_s_toolkit_does() {
    let program = r#"use com.ibm.streamsx.json::*;
        composite Main { graph
            stream<rstring jsonString> Texts = FileSource() { param file : "in.txt"; format : line; }
            (stream<int32 n, list<rstring> tags, optional<float64> x> Good; stream<Texts> Bad) = JSONToTuple(Texts) {}
            () as Print = Custom(Good; Bad) { logic onTuple Good : printStringLn(tupleToJSON(Good)); onTuple Bad : println("bad"); }
        }"#;
    let scratch = Scratch::with(&[
        ("main.spl", program),
        ("in.txt", "{\"n\": 1, \"other\": [{}]}\n{\"n\n{\"tags\": [\"a\"], \"x\": 2}\n"),
    ]);
    let expected = "{\"n\":1,\"tags\":[],\"x\":null}\n\"bad\"\n{\"n\":0,\"tags\":[\"a\"],\"x\":2.0}\n";
    assert_eq!(scratch.run(["run", "main.spl", "--workers=1"]).output(), expected);
}
