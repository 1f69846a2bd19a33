//! A program's own messages, which go to standard error.

use crate::Context;
use std::io::Write;

/// How grave a message is, gravest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// As a setting: nothing is written.
    Off,
    #[default]
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

impl Level {
    /// In the order of `Trace.Level`, which starts as `Log.Level` does.
    pub const ALL: [Level; 5] = [Level::Error, Level::Warn, Level::Info, Level::Debug, Level::Trace];
    pub const NAMES: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];

    pub fn name(self) -> &'static str {
        Level::NAMES[self as usize]
    }

    pub fn named(name: &str) -> Option<Level> {
        Level::ALL.into_iter().chain([Level::Off]).find(|level| level.name() == name)
    }
}

/// SPL has two logs, each with a level of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    /// For those who run the program: `appLog`.
    Application,
    /// For those who write it: `appTrc`.
    Trace,
}

pub fn is_on(cx: &Context, log: Log, level: Level) -> bool {
    level <= cx.host.level(log)
}

/// Writes `TIME LEVEL OPERATOR [ASPECT]: MESSAGE`, if the log is on at this level.
pub fn write(cx: &Context, log: Log, level: Level, message: &[u8], aspect: &[u8]) {
    if !is_on(cx, log, level) {
        return;
    }
    let mut line = format!("{:.3} {} {}", jiff::Timestamp::now(), level.name().to_uppercase(), cx.instance_name());
    if !aspect.is_empty() {
        line += &format!(" [{}]", String::from_utf8_lossy(aspect));
    }
    // One write keeps the lines of several workers apart. If it fails, there is nowhere left to say so.
    _ = std::io::stderr().write_all(&[line.as_bytes(), b": ", message, b"\n"].concat());
}
