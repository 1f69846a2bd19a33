//! Printing, logging and tracing.

use crate::log::{self, Level, Log};
use crate::native::Library;
use crate::{Context, Fault, Ref, console, natives, text};

/// The levels of `Sys.LogLevel`, which has no `warn`.
const OLD_LEVELS: [Level; 4] = [Level::Error, Level::Info, Level::Debug, Level::Trace];

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: include_str!("output.spl"),
    natives: natives! {
        /// Prints a value as a literal, so a string comes in quotes.
        "<any T> public void print(T value)"
        fn print(cx: &Context, value: Ref) -> Result<(), Fault> {
            console::write(cx, &text::to_bytes(value))
        }

        /// Prints a value as a literal, and ends the line.
        "<any T> public void println(T value)"
        fn println(cx: &Context, value: Ref) -> Result<(), Fault> {
            let mut line = text::to_bytes(value);
            line.push(b'\n');
            console::write(cx, &line)
        }

        /// Prints a string as it is.
        "<string T> public void printString(T text)"
        fn print_string(cx: &Context, text: &[u8]) -> Result<(), Fault> {
            console::write(cx, text)
        }

        /// Prints a string as it is, and ends the line.
        "<string T> public void printStringLn(T text)"
        fn print_string_line(cx: &Context, text: &[u8]) -> Result<(), Fault> {
            console::write(cx, &[text, b"\n"].concat())
        }

        /// Writes out what has been printed, and what waits in the buffers of open files.
        "public void flushStdio()"
        fn flush(cx: &Context) -> Result<(), Fault> {
            console::flush(cx).and(crate::functions::file::flush_all())
        }

        /// Whether `appTrc` writes messages of this level.
        "public boolean isTraceable(Trace.Level level)"
        fn is_traceable(cx: &Context, level: u32) -> bool {
            log::is_on(cx, Log::Trace, Level::ALL[level as usize])
        }

        /// Whether `appLog` writes messages of this level.
        "public boolean isLoggable(Log.Level level)"
        fn is_loggable(cx: &Context, level: u32) -> bool {
            log::is_on(cx, Log::Application, Level::ALL[level as usize])
        }

        /// Writes a message about `aspect` to standard error, if the trace level allows.
        "<string T> public void appTrc(Trace.Level level, T message, T aspect)"
        fn trace(cx: &Context, level: u32, message: &[u8], aspect: &[u8]) {
            log::write(cx, Log::Trace, Level::ALL[level as usize], message, aspect);
        }

        /// Writes a message about `aspect` to standard error, if the log level allows.
        "<string T> public void appLog(Log.Level level, T message, T aspect)"
        fn application_log(cx: &Context, level: u32, message: &[u8], aspect: &[u8]) {
            log::write(cx, Log::Application, Level::ALL[level as usize], message, aspect);
        }

        /// The older form of `appTrc`.
        "<string T> public void log(Sys.LogLevel level, T message, T aspect)"
        fn old_trace(cx: &Context, level: u32, message: &[u8], aspect: &[u8]) {
            log::write(cx, Log::Trace, OLD_LEVELS[level as usize], message, aspect);
        }
    },
};
