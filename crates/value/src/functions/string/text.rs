//! A string of either kind, as the string functions see it.

use crate::native::{Argument, Call, Slot, Stored};
use crate::{Ref, Str};
use splume_types::Kind;
use std::ops::Range;

/// An index counts bytes in an `rstring`, and code points in a `ustring`. An offset always counts bytes.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a Str,
    pub unicode: bool,
}

impl<'a> Argument<'a> for Text<'a> {
    const SLOT: Slot = Slot::Value(Str::holds);

    #[inline(always)]
    fn take(call: &mut Call<'a>) -> Self {
        let value = Ref::take(call);
        Text { bytes: value.str(), unicode: matches!(value.ty().kind(), Kind::UString) }
    }
}

impl<'a> Text<'a> {
    /// Whether a character starts at this offset, or the text ends there.
    #[inline]
    pub fn is_boundary(self, offset: usize) -> bool {
        !self.unicode || self.bytes.get(offset).is_none_or(|byte| byte & 0xc0 != 0x80)
    }

    /// The offsets at which characters start.
    pub fn starts(self, within: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        within.filter(move |offset| self.is_boundary(*offset))
    }

    /// The end of the character at `offset`.
    #[inline]
    pub fn after(self, offset: usize) -> usize {
        (offset + 1..).find(|offset| self.is_boundary(*offset)).unwrap_or(offset)
    }

    /// Where the character with this index starts. One past the last has the text's length.
    #[inline]
    pub fn offset(self, index: usize) -> Option<usize> {
        match self.unicode {
            true => self.starts(0..self.bytes.len() + 1).nth(index),
            false => (index <= self.bytes.len()).then_some(index),
        }
    }

    /// The index of the character at an offset, or -1 for none.
    #[inline]
    pub fn index(self, offset: Option<usize>) -> i32 {
        offset.map_or(-1, |offset| if self.unicode { self.starts(0..offset).count() } else { offset } as i32)
    }

    /// Whether the character at `offset` is one of those in `set`.
    #[inline]
    pub fn is_among(self, offset: usize, set: &[u8]) -> bool {
        match self.bytes[offset] {
            0x80.. if self.unicode => memchr::memmem::find(set, &self.bytes[offset..self.after(offset)]).is_some(),
            byte => set.contains(&byte),
        }
    }

    /// A part, which shares the string's buffer if it is the whole.
    #[inline]
    pub fn part(self, range: Range<usize>) -> Str {
        if range.len() == self.bytes.len() { self.bytes.clone() } else { Str::part(self.bytes, range.start, range.end) }
    }
}
