//! Regular expressions. SPL has three dialects: POSIX for `rstring`, ICU for `ustring`, and Perl for both.

mod perl;
mod posix;
mod replacement;

use super::Text;
use crate::functions::within_limit;
use crate::native::Library;
use crate::{Fault, List, Str, natives, text};
use std::cell::RefCell;
use std::ops::Range;

/// How many compiled patterns a thread keeps.
const KEPT: usize = 64;
/// How often one search may go back. Only back references and looking around need to.
const BACKTRACKS: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Posix,
    Icu,
    Perl { unicode: bool },
}

impl Dialect {
    fn plain(text: Text) -> Dialect {
        if text.unicode { Dialect::Icu } else { Dialect::Posix }
    }

    fn perl(text: Text) -> Dialect {
        Dialect::Perl { unicode: text.unicode }
    }
}

/// Where a match and each of its groups lie. `None` is a group that took no part.
type Groups = Vec<Option<Range<usize>>>;

enum Engine {
    Longest(Box<posix::Longest>),
    General(Box<fancy_regex::Regex>),
}

struct Pattern {
    dialect: Dialect,
    source: Vec<u8>,
    engine: Engine,
    /// Those of the last match.
    groups: Groups,
}

impl Pattern {
    fn new(dialect: Dialect, source: &[u8]) -> Result<Pattern, Fault> {
        let engine = if dialect == Dialect::Posix { posix::compile(source) } else { perl::compile(source, dialect) };
        let engine = engine.map_err(|cause| {
            Fault::new(format!("\"{}\" is not a valid regular expression: {cause}", text::excerpt(source)))
        })?;
        Ok(Pattern { dialect, source: source.into(), engine, groups: Groups::new() })
    }

    /// The first match at or after `from`. It leaves the groups in `self.groups`.
    fn search(&mut self, text: &[u8], from: usize) -> Result<Option<Range<usize>>, Fault> {
        self.groups.clear();
        match &mut self.engine {
            Engine::Longest(engine) => engine.search(text, from, &mut self.groups),
            Engine::General(engine) => {
                let found = engine.captures_from_pos(text, from).map_err(|_| {
                    Fault::new(format!(
                        "the regular expression \"{}\" has too many ways to try on this text; simplify its repetitions",
                        text::excerpt(&self.source)
                    ))
                })?;
                self.groups.extend(found.iter().flat_map(|all| all.iter()).map(|group| group.map(|it| it.range())));
            }
        }
        if self.dialect == Dialect::Posix {
            self.groups.retain(Option::is_some);
        }
        Ok(self.groups.first().cloned().flatten())
    }

    fn group_named(&self, name: &[u8]) -> Option<usize> {
        let Engine::General(engine) = &self.engine else { return None };
        engine.capture_names().position(|other| other.map(str::as_bytes) == Some(name))
    }
}

/// Runs `job` on the compiled pattern. The one used longest ago makes room for a new one.
fn with_pattern<T>(
    dialect: Dialect,
    source: &[u8],
    job: impl FnOnce(&mut Pattern) -> Result<T, Fault>,
) -> Result<T, Fault> {
    thread_local! {
        static PATTERNS: RefCell<Vec<Pattern>> = const { RefCell::new(Vec::new()) };
    }
    PATTERNS.with_borrow_mut(|patterns| {
        match patterns.iter().position(|known| known.dialect == dialect && known.source == source) {
            Some(place) => patterns[..=place].rotate_right(1),
            None => {
                patterns.insert(0, Pattern::new(dialect, source)?);
                patterns.truncate(KEPT);
            }
        }
        job(&mut patterns[0])
    })
}

fn first_match(dialect: Dialect, text: &[u8], source: &[u8]) -> Result<List<Str>, Fault> {
    with_pattern(dialect, source, |pattern| {
        pattern.search(text, 0)?;
        let part = |group: &Option<Range<usize>>| group.as_ref().map(|it| Str::part(text, it.start, it.end));
        Ok(pattern.groups.iter().map(|group| part(group).unwrap_or_default()).collect())
    })
}

fn replace(dialect: Dialect, text: Text, source: &[u8], replacement: &[u8], global: bool) -> Result<Str, Fault> {
    with_pattern(dialect, source, |pattern| {
        let (mut out, mut copied, mut from) = (Vec::new(), 0, 0);
        while let Some(found) = pattern.search(text.bytes, from)? {
            if found.is_empty() && dialect == Dialect::Posix {
                break;
            }
            out.reserve(text.bytes.len() - copied);
            out.extend_from_slice(&text.bytes[copied..found.start.max(copied)]);
            replacement::write(replacement, pattern, text.bytes, &mut out)?;
            within_limit(out.len().saturating_sub(text.bytes.len()) as u64, 1)?;
            (copied, from) = (found.end, if found.is_empty() { text.after(found.end) } else { found.end });
            if !global || from > text.bytes.len() {
                break;
            }
        }
        if out.is_empty() {
            return Ok(text.part(copied..text.bytes.len()));
        }
        out.extend_from_slice(&text.bytes[copied..]);
        Ok(Str::new(&out))
    })
}

pub const LIBRARY: Library = Library {
    namespace: "spl.string",
    prelude: "",
    natives: natives! {
        /// The first match of a POSIX extended pattern (for a `ustring`, an ICU one) and its groups, or an empty list.
        "<string T> public list<T> regexMatch(T text, T pattern)"
        fn match_plain(text: Text, pattern: &[u8]) -> Result<List<Str>, Fault> {
            first_match(Dialect::plain(text), text.bytes, pattern)
        }

        /// The first match of a Perl pattern and its groups, or an empty list.
        "<string T> public list<T> regexMatchPerl(T text, T pattern)"
        fn match_perl(text: Text, pattern: &[u8]) -> Result<List<Str>, Fault> {
            first_match(Dialect::perl(text), text.bytes, pattern)
        }

        /// Replaces the first match of a pattern, or with `global` all; `\1` (for a `ustring`, `$1`) stands for a group.
        "<string T> public T regexReplace(T text, T pattern, T replacement, boolean global)"
        fn replace_plain(text: Text, pattern: &[u8], replacement: &[u8], global: bool) -> Result<Str, Fault> {
            replace(Dialect::plain(text), text, pattern, replacement, global)
        }

        /// Replaces the first match of a Perl pattern, or with `global` all; `$1` stands for a group.
        "<string T> public T regexReplacePerl(T text, T pattern, T replacement, boolean global)"
        fn replace_perl(text: Text, pattern: &[u8], replacement: &[u8], global: bool) -> Result<Str, Fault> {
            replace(Dialect::perl(text), text, pattern, replacement, global)
        }

        "<string T> void vetPattern(T pattern)"
        fn vet_plain(pattern: Text) -> Result<(), Fault> {
            with_pattern(Dialect::plain(pattern), pattern.bytes, |_| Ok(()))
        }

        "<string T> void vetPerlPattern(T pattern)"
        fn vet_perl(pattern: Text) -> Result<(), Fault> {
            with_pattern(Dialect::perl(pattern), pattern.bytes, |_| Ok(()))
        }
    },
};
