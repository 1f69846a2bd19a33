//! Subscripts, slices and casts of the types that hold bytes: `rstring`, `ustring`, `blob` and `xml`.
//!
//! A `ustring` is always valid UTF-8, and its positions count code points.

use crate::native::{Library, ResultType};
use crate::{Fault, List, Owned, Ref, Str, natives, text};
use std::ops::Range;

fn position(index: i64, size: usize) -> Result<usize, Fault> {
    usize::try_from(index).ok().filter(|at| *at < size).ok_or_else(|| Fault::index(index, size))
}

/// The start must be within the size, and the end is clamped to it.
fn range(from: i64, to: i64, size: usize) -> Result<Range<usize>, Fault> {
    let start = usize::try_from(from).ok().filter(|start| *start <= size).ok_or_else(|| Fault::index(from, size))?;
    Ok(start..to.clamp(from, size as i64) as usize)
}

fn bytes_in(bytes: &[u8], from: i64, to: i64) -> Result<Str, Fault> {
    range(from, to, bytes.len()).map(|range| Str::part(bytes, range.start, range.end))
}

/// Where each code point starts.
fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(|at| text[*at] & 0xc0 != 0x80)
}

fn code_points_in(text: &[u8], range: Range<usize>) -> Str {
    let start = starts(text).nth(range.start).unwrap_or(text.len());
    Str::part(text, start, starts(&text[start..]).nth(range.len()).map_or(text.len(), |length| start + length))
}

pub const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        "rstring opIndex(rstring text, int64 index)"
        fn byte_string(text: &[u8], index: i64) -> Result<Str, Fault> {
            position(index, text.len()).map(|at| Str::part(text, at, at + 1))
        }

        "ustring opIndex(ustring text, int64 index)"
        fn code_point(text: &[u8], index: i64) -> Result<Str, Fault> {
            let found = usize::try_from(index).ok().map(|at| code_points_in(text, at..at + 1));
            found.filter(|found| !found.is_empty()).ok_or_else(|| Fault::index(index, starts(text).count()))
        }

        "uint8 opIndex(blob bytes, int64 index)"
        fn byte(bytes: &[u8], index: i64) -> Result<u8, Fault> {
            position(index, bytes.len()).map(|at| bytes[at])
        }

        "void opIndexAssign(mutable blob bytes, int64 index, uint8 byte)"
        fn set_byte(bytes: &mut Str, index: i64, byte: u8) -> Result<(), Fault> {
            position(index, bytes.len()).map(|at| bytes.as_mut_slice()[at] = byte)
        }

        "rstring opSlice(rstring text, int64 from, int64 to)"
        fn slice_text(text: &[u8], from: i64, to: i64) -> Result<Str, Fault> {
            bytes_in(text, from, to)
        }

        "blob opSlice(blob bytes, int64 from, int64 to)"
        fn slice_blob(bytes: &[u8], from: i64, to: i64) -> Result<Str, Fault> {
            bytes_in(bytes, from, to)
        }

        "ustring opSlice(ustring text, int64 from, int64 to)"
        fn slice_code_points(text: &[u8], from: i64, to: i64) -> Result<Str, Fault> {
            range(from, to, starts(text).count()).map(|range| code_points_in(text, range))
        }

        "boolean opIn(uint8 byte, blob bytes)"
        fn has_byte(byte: u8, bytes: &[u8]) -> bool {
            bytes.contains(&byte)
        }

        "ustring opCast(rstring text)"
        fn decode(text: &Str) -> Str {
            if str::from_utf8(text).is_ok() { text.clone() } else { Str::from(&*text.to_text()) }
        }

        "blob opCast(list<uint8> bytes)"
        fn list_to_blob(bytes: &List<u8>) -> Str {
            Str::new(bytes)
        }

        "list<uint8> opCast(blob bytes)"
        fn blob_to_list(bytes: &[u8]) -> List<u8> {
            bytes.iter().copied().collect()
        }

        "<xml X> X opCast(rstring text)"
        fn text_to_xml(text: &Str) -> Result<Str, Fault> {
            let refuse = |cause| Fault::new(format!("cannot cast \"{}\" to xml: {cause}", text::excerpt(text)));
            text::check_xml(text).map(|()| text.clone()).map_err(refuse)
        }

        "<tuple T, xml X> X opCast(T value)"
        fn tuple_to_xml(value: Ref) -> String {
            text::tuple_to_xml(value)
        }

        "<xml X, tuple T> T opCast(X document)"
        fn xml_to_tuple(result: ResultType, document: &[u8]) -> Result<Owned, Fault> {
            let mut value = Owned::default_of(result.0);
            text::tuple_from_xml(document, value.get_mut())
                .map_err(|cause| Fault::new(format!("cannot cast this xml to {}: {cause}", result.0)))?;
            Ok(value)
        }
    },
};
