//! Crashes while operators hold tuples, keys, half a document and half a compressed stream.

mod common;

use common::crash::{crash, newest_checkpoint};
use common::random::{Random, sized};
use common::{Running, Scratch, TIMEOUT};
use std::time::Duration;

const CHAIN: &str = r#"
composite Main { graph
    stream<blob data> Text = FileSource() { param file : "in.xml"; format : block; blockSize : 100u; }
    stream<Text> Paced = Throttle(Text) { param rate : 5000.0; }
    stream<Text> Packed = Compress(Paced) { param compression : zlib; }
    stream<Text> Plain = Decompress(Packed) { param compression : zlib; }
    stream<int64 n, rstring key> Rows = XMLParse(Plain) { param trigger : "/rows/row"; flatten : attributes; }
    stream<Rows> Fresh = DeDuplicate(Rows) { param key : key; count : 20ul; resetOnDuplicate : false; }
    stream<Rows> Later = Delay(Fresh) { param delay : 0.005; }
    stream<Rows> Admitted = Gate(Later; Done) { param maxUnackedTupleCount : 50u; }
    stream<Rows> Done = Functor(Admitted) {}
    stream<uint64 seat> Seats = Beacon() { param iterations : 100000u; output Seats : seat = IterationCount(); }
    stream<Rows, Seats> Seated = Barrier(Admitted; Seats) {}
    () as Save = FileSink(Seated) { param file : "out.csv"; }
}"#;

#[test]
fn crashes_lose_and_repeat_nothing_that_is_held() {
    let rows: String = (0..sized(20_000, 90_000)).map(|n| format!("<row n='{n}' key='k{}'/>", n * n % 101)).collect();
    let folder = Scratch::with(&[("Main.spl", CHAIN), ("in.xml", &format!("<rows>{rows}</rows>"))]);
    folder.run(["run", "."]).output();
    let (expected, random) = (folder.read("out.csv"), &mut Random(1));
    assert!(expected.lines().count() > 5000);
    folder.write("out.csv", "");

    let saving = || folder.command(["run", ".", "--state", "state", "--checkpoint-every", "5ms", "--workers", "2"]);
    for _ in 0..sized(6, 40) {
        crash(&folder, &mut saving(), 1 + random.below(3), Duration::from_micros(random.below(5000)));
    }
    assert!(newest_checkpoint(&folder) >= 6);
    Running::start(&mut saving()).finish(b"", TIMEOUT).unwrap().output();
    assert!(folder.read("out.csv") == expected);
}
