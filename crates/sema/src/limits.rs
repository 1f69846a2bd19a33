//! What keeps the checker's work finite, whatever the program.

use crate::{Checked, Checker, Reported};
use splume_syntax::{Diagnostic, Span};

const MAX_ERRORS: usize = 1000;
/// A parameter that is used twice at each level of composites doubles at each.
const MAX_SUBSTITUTED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Limits {
    errors: usize,
    substituted_bytes: usize,
    /// How many type definitions are in the middle of being resolved.
    pub open_types: usize,
    gave_up: bool,
}

impl Checker<'_> {
    /// Fails once a limit has ended the checking.
    pub(crate) fn go_on(&self) -> Checked<()> {
        if self.limits.gave_up { Err(Reported) } else { Ok(()) }
    }

    /// Reports an error, and checks nothing more.
    pub(crate) fn give_up(&mut self, error: Diagnostic) -> Reported {
        self.report(error);
        self.limits.gave_up = true;
        Reported
    }

    pub(crate) fn count_error(&mut self) {
        self.limits.errors += 1;
        if self.limits.errors == MAX_ERRORS {
            self.give_up(Diagnostic::note(Span::NONE, format!("checking stopped after {MAX_ERRORS} errors")));
        }
    }

    /// Notes that the text at `actual` stands in for a composite's parameter once more.
    pub(crate) fn substitute(&mut self, actual: Span) -> Checked<()> {
        self.limits.substituted_bytes += actual.range().len();
        if self.limits.substituted_bytes > MAX_SUBSTITUTED_BYTES {
            let message = format!("composites' parameters expand to over {} MiB of text", MAX_SUBSTITUTED_BYTES >> 20);
            let help = "a parameter is copied to each use; compute it once, in a function or a `Functor`";
            self.give_up(Diagnostic::error(actual, message).help(help));
        }
        self.go_on()
    }
}
