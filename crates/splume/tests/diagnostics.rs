//! Snapshots what the compiler says of each program under `diagnostics/`, with the program above it.
//!
//! The command is `splume check FILE`, unless the first line is a comment such as `// splume run -P n=x`.
//! `INSTA_UPDATE=always cargo test --test diagnostics` rewrites the snapshots.

mod common;

use common::{files_under, run, test_path};
use std::panic::catch_unwind;
use std::path::Path;

#[test]
fn messages_match_their_snapshots() {
    let folder = test_path("diagnostics");
    let is_program = |file: &Path| file.iter().count() == 1 && file.extension().is_some_and(|ending| ending == "spl");
    let mut programs = files_under(&folder);
    programs.retain(|file| is_program(file));
    assert!(!programs.is_empty());
    programs.retain(|file| catch_unwind(|| snapshot(&folder, file)).is_err());
    assert!(programs.is_empty(), "the messages differ for {programs:?}");
}

fn snapshot(folder: &Path, file: &Path) {
    let source = String::from_utf8_lossy(&std::fs::read(folder.join(file)).unwrap()).into_owned();
    let command = source.lines().next().and_then(|line| line.strip_prefix("// splume ")).unwrap_or("check");
    let done = run(folder, command.split_whitespace().chain(file.to_str()));
    assert!(!done.stderr.is_empty(), "nothing is said of {}", file.display());
    let status = done.status.expect("no signal ends the compiler");
    let text = format!("{}\n\n----- exit status {status}\n{}", source.trim_end(), done.stderr);
    insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(file.file_stem().unwrap().to_str().unwrap(), text);
    });
}
