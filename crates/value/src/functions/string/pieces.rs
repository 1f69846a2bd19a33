//! Taking strings apart, and changing their case.

use super::Text;
use crate::native::Library;
use crate::{Fault, List, Str, natives, scan};
use std::ops::Range;

/// What lies between the `gaps`, which are in order.
fn between(text: &[u8], gaps: impl Iterator<Item = Range<usize>>, keep_empty: bool) -> List<Str> {
    let (mut pieces, mut start) = (List::new(), 0);
    for gap in gaps.chain(std::iter::once(text.len()..text.len())) {
        if keep_empty || start < gap.start {
            pieces.push(Str::part(text, start, gap.start));
        }
        start = gap.end;
    }
    pieces
}

#[inline(always)]
fn split_at_any(text: Text, delimiters: &[u8], keep_empty: bool) -> List<Str> {
    if let [one] = delimiters {
        return scan::split(text.bytes, *one, keep_empty);
    }
    let gaps = text.starts(0..text.bytes.len()).filter(|at| text.is_among(*at, delimiters));
    between(text.bytes, gaps.map(|at| at..text.after(at)), keep_empty)
}

/// Where the text starts once the characters in `set` are taken off its front.
fn trimmed_start(text: Text, set: &[u8]) -> usize {
    text.starts(0..text.bytes.len()).find(|at| !text.is_among(*at, set)).unwrap_or(text.bytes.len())
}

fn trimmed_from(text: Text, set: &[u8], start: usize) -> Str {
    let last = text.starts(start..text.bytes.len()).rfind(|at| !text.is_among(*at, set));
    text.part(start..last.map_or(start, |last| text.after(last)))
}

#[inline(always)]
fn recased(text: Text, ascii: impl Fn(&mut [u8]), unicode: fn(&str) -> String) -> Str {
    if text.unicode && !text.bytes.is_ascii() {
        return Str::from(&*unicode(&text.bytes.to_text()));
    }
    let (mut short, mut long) = ([0; 64], Vec::new());
    let room = short.get_mut(..text.bytes.len()).unwrap_or_else(|| {
        long.resize(text.bytes.len(), 0);
        &mut long
    });
    room.copy_from_slice(text.bytes);
    ascii(room);
    Str::new(room)
}

pub const LIBRARY: Library = Library {
    namespace: "spl.string",
    prelude: include_str!("pieces.spl"),
    natives: natives! {
        /// The number of characters.
        "public int32 length(ustring text)"
        fn length(text: Text) -> i32 {
            text.index(Some(text.bytes.len()))
        }

        /// Up to `length` characters from `start`, which in an `rstring` must not lie past the end.
        "<string T> public T substring(T text, int32 start, int32 length)"
        fn substring(text: Text, start: i32, length: i32) -> Result<Str, Fault> {
            let (from, to, size) = (start.max(0) as usize, i64::from(start) + i64::from(length), text.bytes.len());
            match text.offset(from) {
                _ if to <= from as i64 => Ok(Str::default()),
                Some(from) => Ok(Str::part(text.bytes, from, text.offset(to as usize).unwrap_or(size))),
                None if text.unicode => Ok(Str::default()),
                None => Err(Fault::index(start.into(), size)),
            }
        }

        /// The pieces of `text` between any of the characters in `delimiters`.
        "public list<rstring> tokenize(rstring text, rstring delimiters, boolean keepEmptyTokens)"
        fn tokenize_bytes(bytes: &Str, delimiters: &[u8], keep_empty: bool) -> List<Str> {
            split_at_any(Text { bytes, unicode: false }, delimiters, keep_empty)
        }

        /// The pieces of `text` between any of the characters in `delimiters`.
        "public list<ustring> tokenize(ustring text, ustring delimiters, boolean keepEmptyTokens)"
        fn tokenize_characters(text: Text, delimiters: &[u8], keep_empty: bool) -> List<Str> {
            split_at_any(text, delimiters, keep_empty)
        }

        /// Sets `tokens` to the pieces of `text` between any character of `delimiter`, or else between whole occurrences of it.
        "<string T> public void tokenize(T text, T delimiter, boolean keepEmptyTokens, boolean anyCharacter, mutable list<T> tokens)"
        fn tokenize_into(text: Text, delimiter: &[u8], keep_empty: bool, any: bool, tokens: &mut List<Str>) {
            *tokens = if any || delimiter.len() < 2 {
                split_at_any(text, delimiter, keep_empty)
            } else {
                let gaps = memchr::memmem::find_iter(text.bytes, delimiter).map(|at| at..at + delimiter.len());
                between(text.bytes, gaps, keep_empty)
            };
        }

        /// The pieces of `text` between commas, whether or not they are inside quotes.
        "<string T> public list<T> csvTokenize(T text)"
        fn csv_tokenize(text: &[u8]) -> List<Str> {
            scan::split(text, b',', true)
        }

        /// A string without any of `characters` at either end.
        "<string T> public T trim(T text, T characters)"
        fn trim(text: Text, set: &[u8]) -> Str {
            trimmed_from(text, set, trimmed_start(text, set))
        }

        /// A string without any of `characters` at its start.
        "<string T> public T ltrim(T text, T characters)"
        fn trim_start(text: Text, set: &[u8]) -> Str {
            text.part(trimmed_start(text, set)..text.bytes.len())
        }

        /// A string without any of `characters` at its end.
        "<string T> public T rtrim(T text, T characters)"
        fn trim_end(text: Text, set: &[u8]) -> Str {
            trimmed_from(text, set, 0)
        }

        /// A string in lower case; in an `rstring`, only ASCII letters change.
        "<string T> public T lower(T text)"
        fn lower(text: Text) -> Str {
            recased(text, <[u8]>::make_ascii_lowercase, str::to_lowercase)
        }

        /// A string in upper case; in an `rstring`, only ASCII letters change.
        "<string T> public T upper(T text)"
        fn upper(text: Text) -> Str {
            recased(text, <[u8]>::make_ascii_uppercase, str::to_uppercase)
        }

        /// The first byte of an `rstring` or the first code point of a `ustring`, or 0 if it is empty.
        "<string T> public uint32 toCharacterCode(T text)"
        fn character_code(text: Text) -> u32 {
            match text.bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
                Some(first) if text.unicode => first.into(),
                _ => text.bytes.first().map_or(0, |byte| (*byte).into()),
            }
        }
    },
};
