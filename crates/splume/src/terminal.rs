//! Writing to standard output and error, which may be terminals, files or pipes that have closed.

use splume_driver::{Diagnostic, Outcome, Sources};
use std::io::{IsTerminal, Write, stderr, stdout};

/// Returns to the start of the line and clears it.
pub const CLEAR_LINE: &str = "\r\x1b[K";

pub fn show(diagnostic: &Diagnostic, sources: &Sources) {
    show_rendered(&render(diagnostic, sources));
}

pub fn render(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    diagnostic.render(sources, colour)
}

pub fn show_rendered(text: &str) {
    _ = write!(stderr().lock(), "{}{text}", if stderr().is_terminal() { CLEAR_LINE } else { "" });
}

/// Shows what the compiler had to say, and gives its result if it has one.
pub fn accept<T>(outcome: Outcome<T>) -> Option<(T, Sources)> {
    outcome.diagnostics.iter().for_each(|diagnostic| show(diagnostic, &outcome.sources));
    Some((outcome.result?, outcome.sources))
}

pub fn print(text: &str) {
    _ = stdout().write_all(text.as_bytes());
}
