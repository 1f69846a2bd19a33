//! The native half of `idioms.spl`.

use crate::native::Library;
use crate::{Fault, List, Str, natives, scan};

/// Added to the number of tokens whose bounds are known, if there may be more.
const UNFINISHED: i64 = 32;

/// Writes the starts and then the ends, and gives the number.
#[inline(always)]
fn find(text: &[u8], delimiter: u8, keeps_empty: bool, [a, b, c, d]: [&mut u64; 4]) -> i64 {
    let found = scan::bounds(text, delimiter, keeps_empty);
    [*a, *b, *c, *d] = [found.starts as u64, (found.starts >> 64) as u64, found.ends as u64, (found.ends >> 64) as u64];
    found.count as i64 + if found.is_whole { 0 } else { UNFINISHED }
}

pub const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: include_str!("idioms.spl"),
    natives: natives! {
        "int64 tokenBounds(rstring text, uint8 delimiter, boolean keepsEmpty, mutable uint64 a, mutable uint64 b, mutable uint64 c, mutable uint64 d)"
        fn bounds(text: &[u8], delimiter: u8, keeps_empty: bool, a: &mut u64, b: &mut u64, c: &mut u64, d: &mut u64) -> i64 {
            find(text, delimiter, keeps_empty, [a, b, c, d])
        }

        "rstring otherToken(rstring text, rstring delimiter, boolean keepsEmpty, int64 index, mutable int64 known, mutable uint64 a, mutable uint64 b, mutable uint64 c, mutable uint64 d, mutable list<rstring> all)"
        fn other(text: &[u8], delimiter: &[u8], keeps_empty: bool, index: i64, known: &mut i64, a: &mut u64, b: &mut u64, c: &mut u64, d: &mut u64, all: &mut List<Str>) -> Result<Str, Fault> {
            if *known < 0 {
                *known = find(text, delimiter[0], keeps_empty, [a, b, c, d]);
            }
            if (0..*known % UNFINISHED).contains(&index) {
                let [from, to] = [[*a, *b], [*c, *d]].map(|words| words[index as usize / 8].to_le_bytes()[index as usize % 8]);
                return Ok(Str::part(text, from.into(), to.into()));
            } else if all.is_empty() {
                *all = scan::split(text, delimiter[0], keeps_empty);
            }
            all.get(index as usize).cloned().ok_or_else(|| Fault::index(index, all.len()))
        }
    },
};
