//! Runs the whole programs under `cases/`, whose README describes the format.

mod common;

use common::{Finished, Running, Scratch, files_under, test_path};
use libtest_mimic::{Arguments, Trial};
use regex::RegexBuilder;
use regex::bytes::Regex;
use serde::Deserialize;
use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

/// A flag to add to `splume run`, which must not change the result.
struct Variant {
    flag: &'static str,
    value: &'static str,
    /// The groups that it applies to, if not all.
    only: Option<&'static [&'static str]>,
}

const VARIANTS: &[Variant] = &[
    Variant { flag: "--workers", value: "1", only: None },
    Variant { flag: "--workers", value: "2", only: Some(ENGINE_GROUPS) },
    Variant { flag: "--workers", value: "3", only: None },
    Variant { flag: "--processes", value: "2", only: Some(ENGINE_GROUPS) },
];
const ENGINE_GROUPS: &[&str] = &["spl-core", "parallel"];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    why: String,
    args: Vec<String>,
    before: Vec<Vec<String>>,
    stdin: Option<String>,
    exit: i32,
    stdout_has: Vec<String>,
    stderr_has: Vec<String>,
    unordered: bool,
    tolerance: Option<f64>,
    timeout_s: f64,
}

impl Default for Case {
    fn default() -> Case {
        Case {
            why: String::new(),
            args: vec!["run".into(), ".".into()],
            before: Vec::new(),
            stdin: None,
            exit: 0,
            stdout_has: Vec::new(),
            stderr_has: Vec::new(),
            unordered: false,
            tolerance: None,
            timeout_s: 20.0,
        }
    }
}

fn main() -> ExitCode {
    let (root, mut trials) = (test_path("cases"), Vec::new());
    for file in files_under(&root).iter().filter(|file| file.ends_with("case.toml")) {
        let name = file.parent().unwrap();
        let folder = root.join(name);
        let in_groups = |groups: &[&str]| groups.iter().any(|group| name.starts_with(group));
        let varies = |variant: &Variant| Case::load(&folder).is_ok_and(|case| variant.applies_to(&case.args));
        let mut variants: Vec<_> =
            VARIANTS.iter().filter(|variant| variant.only.is_none_or(in_groups) && varies(variant)).map(Some).collect();
        if variants.is_empty() {
            variants.push(None);
        }
        for variant in variants {
            let suffix = variant.map(|variant| format!(" {}={}", variant.flag, variant.value)).unwrap_or_default();
            let folder = folder.clone();
            trials.push(Trial::test(format!("{}{suffix}", name.display()), move || {
                let case = Case::load(&folder)?;
                Ok(case.judge(&folder, variant).map_err(|problem| format!("{problem}\nwhy: {}", case.why))?)
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Variant {
    /// A command line that gives the flag itself keeps its own value.
    fn applies_to(&self, arguments: &[String]) -> bool {
        arguments.first().is_some_and(|command| command == "run")
            && !arguments.iter().any(|argument| argument.split('=').next() == Some(self.flag))
    }
}

impl Case {
    fn load(folder: &Path) -> Result<Case, String> {
        let text = fs::read_to_string(folder.join("case.toml")).map_err(|error| error.to_string())?;
        let case: Case = toml::from_str(&text).map_err(|error| error.to_string())?;
        if case.why.is_empty() {
            return Err("the case does not say `why`".into());
        }
        if case.stdout_has.is_empty() && case.stderr_has.is_empty() && !folder.join("expected").is_dir() {
            return Err("the case expects no output and no message".into());
        }
        Ok(case)
    }

    fn judge(&self, folder: &Path, variant: Option<&Variant>) -> Result<(), String> {
        let scratch = Scratch::copy_of(folder);
        let call = |arguments: &[String], input: &[u8], status: i32| -> Result<Finished, String> {
            let mut command = scratch.command(arguments);
            if let Some(variant) = variant.filter(|variant| variant.applies_to(arguments)) {
                command.args([variant.flag, variant.value]);
            }
            let done = Running::start(&mut command).finish(input, Duration::from_secs_f64(self.timeout_s))?;
            match done.status {
                Some(found) if found == status => Ok(done),
                found => Err(format!("`{}` ended with {found:?}, not {status}\n{}", arguments.join(" "), done.stderr)),
            }
        };
        let read = |path: &Path| fs::read(scratch.path().join(path)).map_err(|e| format!("{}: {e}", path.display()));

        for arguments in &self.before {
            call(arguments, b"", 0)?;
        }
        let input = self.stdin.as_ref().map(|name| read(name.as_ref())).transpose()?;
        let done = call(&self.args, &input.unwrap_or_default(), self.exit)?;
        find_all(&self.stdout_has, "stdout", &String::from_utf8_lossy(&done.stdout))?;
        find_all(&self.stderr_has, "stderr", &done.stderr)?;
        for name in files_under(&folder.join("expected")) {
            let found = if name == Path::new("stdout") { done.stdout.clone() } else { read(&name)? };
            let expected = fs::read(folder.join("expected").join(&name)).unwrap();
            self.compare(&expected, &found).map_err(|problem| format!("{}, {problem}", name.display()))?;
        }
        Ok(())
    }

    fn compare(&self, expected: &[u8], found: &[u8]) -> Result<(), String> {
        let [expected, found] = [expected, found].map(|text| {
            let mut lines: Vec<_> = text.split(|byte| *byte == b'\n').collect();
            if self.unordered {
                lines.sort();
            }
            lines
        });
        let show = |line: Option<&&[u8]>| line.map_or("nothing".into(), |line| format!("`{}`", line.escape_ascii()));
        for number in 0..expected.len().max(found.len()) {
            let (a, b) = (expected.get(number), found.get(number));
            if !a.zip(b).is_some_and(|(a, b)| a == b || self.tolerance.is_some_and(|within| close(a, b, within))) {
                return Err(format!("line {}\nexpected {}\n   found {}", number + 1, show(a), show(b)));
            }
        }
        Ok(())
    }
}

fn find_all(patterns: &[String], stream: &str, text: &str) -> Result<(), String> {
    for pattern in patterns {
        let regex = RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|error| error.to_string())?;
        if !regex.is_match(text) {
            return Err(format!("{stream} lacks /{pattern}/:\n{text}"));
        }
    }
    Ok(())
}

/// Whether two lines differ only in numbers, and in those by no more than the relative tolerance.
fn close(a: &[u8], b: &[u8], tolerance: f64) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)-?\d+(\.\d*)?([eE][-+]?\d+)?").unwrap());
    let numbers =
        |line| NUMBER.find_iter(line).map(|found| str::from_utf8(found.as_bytes()).unwrap().parse::<f64>().unwrap());
    let is_close = |(x, y): (f64, f64)| (x - y).abs() <= (tolerance * x.abs().max(y.abs())).max(1e-12);
    NUMBER.split(a).eq(NUMBER.split(b)) && numbers(a).zip(numbers(b)).all(is_close)
}
