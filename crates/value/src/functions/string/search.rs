//! Searching strings.

use super::Text;
use crate::native::Library;
use crate::natives;

/// The offset of `part` at or after the offset `from`.
#[inline(always)]
fn find(text: &[u8], part: &[u8], from: usize) -> Option<usize> {
    let rest = text.get(from..)?;
    // Setting up a vector search costs more than a short one takes.
    let found = match part {
        [first, ..] if rest.len() < 32 => {
            rest.windows(part.len()).position(|window| window[0] == *first && window.iter().eq(part))
        }
        _ => memchr::memmem::find(rest, part),
    };
    found.map(|at| at + from)
}

fn first_among(text: Text, set: &[u8], wanted: bool, from: i32) -> i32 {
    let (from, end) = (text.offset(from.max(0) as usize), text.bytes.len());
    text.index(text.starts(from.unwrap_or(end)..end).find(|at| text.is_among(*at, set) == wanted))
}

fn last_among(text: Text, set: &[u8], wanted: bool, last: i32) -> i32 {
    let end = text.offset(usize::try_from(last).map_or(0, |last| last + 1)).unwrap_or(text.bytes.len());
    text.index(text.starts(0..end).rfind(|at| text.is_among(*at, set) == wanted))
}

pub const LIBRARY: Library = Library {
    namespace: "spl.string",
    prelude: "",
    natives: natives! {
        /// Where `part` first occurs, or -1.
        "public int32 findFirst(rstring text, rstring part)"
        fn find_bytes(text: &[u8], part: &[u8]) -> i32 {
            find(text, part, 0).map_or(-1, |at| at as i32)
        }

        /// Where `part` first occurs, or -1.
        "public int32 findFirst(ustring text, ustring part)"
        fn find_characters(text: Text, part: &[u8]) -> i32 {
            text.index(find(text.bytes, part, 0))
        }

        /// Where `part` first occurs at or after `from`, or -1.
        "<string T> public int32 findFirst(T text, T part, int32 from)"
        fn find_first(text: Text, part: &[u8], from: i32) -> i32 {
            text.index(text.offset(from.max(0) as usize).and_then(|from| find(text.bytes, part, from)))
        }

        /// Where the last `part` that starts at or before `last` starts, or -1.
        "<string T> public int32 findLast(T text, T part, int32 last)"
        fn find_last(text: Text, part: &[u8], last: i32) -> i32 {
            let Ok(last) = usize::try_from(last) else { return -1 };
            let size = text.bytes.len();
            let end = text.offset(last).map_or(size, |start| size.min(start + part.len()));
            text.index(memchr::memmem::rfind(&text.bytes[..end], part))
        }

        /// The first index of any of `characters`, or -1.
        "<string T> public int32 findFirstOf(T text, T characters)"
        fn find_first_of(text: Text, set: &[u8]) -> i32 {
            first_among(text, set, true, 0)
        }

        /// The first index of any of `characters` at or after `from`, or -1.
        "<string T> public int32 findFirstOf(T text, T characters, int32 from)"
        fn find_next_of(text: Text, set: &[u8], from: i32) -> i32 {
            first_among(text, set, true, from)
        }

        /// The first index of anything but `characters`, or -1.
        "<string T> public int32 findFirstNotOf(T text, T characters)"
        fn find_first_not_of(text: Text, set: &[u8]) -> i32 {
            first_among(text, set, false, 0)
        }

        /// The first index of anything but `characters` at or after `from`, or -1.
        "<string T> public int32 findFirstNotOf(T text, T characters, int32 from)"
        fn find_next_not_of(text: Text, set: &[u8], from: i32) -> i32 {
            first_among(text, set, false, from)
        }

        /// The last index of any of `characters` at or before `last`, or -1.
        "<string T> public int32 findLastOf(T text, T characters, int32 last)"
        fn find_last_of(text: Text, set: &[u8], last: i32) -> i32 {
            last_among(text, set, true, last)
        }

        /// The last index of anything but `characters` at or before `last`, or -1.
        "<string T> public int32 findLastNotOf(T text, T characters, int32 last)"
        fn find_last_not_of(text: Text, set: &[u8], last: i32) -> i32 {
            last_among(text, set, false, last)
        }
    },
};
