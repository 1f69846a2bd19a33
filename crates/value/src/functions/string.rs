//! `spl.string`.

use crate::native::Library;
use crate::{Fault, List, Str, natives, scan};

fn find(text: &[u8], part: &[u8], from: i32) -> i32 {
    let Some(rest) = text.get(from as usize..) else { return -1 };
    // Setting up a vector search costs more than a short one takes.
    let found = match part {
        [first, ..] if rest.len() < 32 => {
            rest.windows(part.len()).position(|window| window[0] == *first && window.iter().eq(part))
        }
        _ => memchr::memmem::find(rest, part),
    };
    found.map_or(-1, |at| at as i32 + from)
}

pub const LIBRARY: Library = Library {
    namespace: "spl.string",
    prelude: include_str!("string.spl"),
    natives: natives! {
        /// The pieces of `text` between any of the characters in `delimiters`.
        "public list<rstring> tokenize(rstring text, rstring delimiters, boolean keepEmptyTokens)"
        fn tokenize(text: &[u8], delimiters: &[u8], keep_empty: bool) -> List<Str> {
            match delimiters {
                [one] => scan::split(text, *one, keep_empty),
                _ => {
                    let pieces = text.split(|byte| delimiters.contains(byte));
                    pieces.filter(|piece| keep_empty || !piece.is_empty()).map(Str::new).collect()
                }
            }
        }

        /// Where `part` first occurs at or after `from`, or -1.
        "public int32 findFirst(rstring text, rstring part, int32 from)"
        fn find_first(text: &[u8], part: &[u8], from: i32) -> i32 {
            find(text, part, from)
        }

        /// Up to `length` bytes from `start`.
        "public rstring substring(rstring text, int32 start, int32 length)"
        fn substring(text: &[u8], start: i32, length: i32) -> Result<Str, Fault> {
            let rest = text.get(start as usize..).ok_or_else(|| Fault::index(start.into(), text.len()))?;
            Ok(Str::part(text, start as usize, start as usize + rest.len().min(length as usize)))
        }
    },
};
