//! The general reader, which defines what each row of each format means.

pub(crate) mod csv;
pub mod json;
mod literal;
pub(crate) mod time;

pub use json::Json;

use crate::{Format, Layout, lines};
use splume_types::Kind;
use splume_value::{Mut, Ref};

/// Why a row cannot be read.
#[derive(Debug)]
pub struct BadRow {
    /// Where the field at fault starts.
    pub at: usize,
    /// Where the next row may start.
    pub resume: usize,
    /// How far the reader had come, which may be some lines further.
    pub reach: usize,
    pub attribute: Option<&'static str>,
    pub cause: String,
    /// Whether the text ended inside a value, so that more of it might mend the row.
    pub unfinished: bool,
}

impl BadRow {
    pub fn new(text: &[u8], at: usize, cause: impl Into<String>) -> BadRow {
        BadRow {
            at,
            reach: at,
            resume: lines::resume(text, at),
            attribute: None,
            cause: cause.into(),
            unfinished: false,
        }
    }

    /// Names an attribute, unless one inside it is named already.
    pub(crate) fn within(self, attribute: &'static str) -> BadRow {
        BadRow { attribute: self.attribute.or(Some(attribute)), ..self }
    }

    /// The message, for a chunk `text` that starts at `line` of the input `name`. Line 0 means that it has no lines.
    pub fn describe(&self, name: &str, line: u64, text: &[u8]) -> String {
        let place = if line == 0 { name.into() } else { format!("{name}:{}", line + lines::count(&text[..self.at])) };
        match self.attribute {
            Some(attribute) => format!("{place}: cannot read the attribute `{attribute}`: {}", self.cause),
            None => format!("{place}: {}", self.cause),
        }
    }
}

/// Reads the first row at or after `at` of a chunk into the tuple `row`, and says where it ends; `None` if there is
/// no other. An empty CSV field takes its value from `defaults`.
pub fn row(layout: &Layout, text: &[u8], at: usize, defaults: Ref, mut row: Mut) -> Result<Option<usize>, BadRow> {
    let Some(at) = row_start(layout, text, at) else { return Ok(None) };
    row.reset();
    let end = match layout.format {
        Format::Csv => csv::Cursor::new(layout, text, at).row(defaults, row)?,
        Format::Txt => literal::row(text, at, row)?,
        Format::Json => json::row(text, at, row)?,
        Format::Bin => crate::bin::read_row(text, at, row)?,
        Format::Fix => crate::fix::read(text, at, row)?,
        Format::Parquet | Format::Avro => crate::packed::read_row(text, at, row)?,
        Format::Line => {
            let (marker, width) = layout.marker_bytes();
            let end = memchr::memmem::find(&text[at..], &marker[..width]).map_or(text.len(), |length| at + length);
            set_string(row.field(0), &text[at..end]);
            text.len().min(end + width)
        }
        Format::Block => {
            let end = if layout.block == 0 { text.len() } else { text.len().min(at + layout.block as usize) };
            row.field(0).set_bytes(&text[at..end]);
            end
        }
    };
    Ok(Some(end))
}

/// Reads all of `text` as one CSV field, and says whether it could. It declines what only the row can decide: a field
/// that is blank, or that may start a comment.
pub fn field(text: &[u8], separator: u8, mut place: Mut) -> bool {
    let layout = Layout { separator, ..Layout::default() };
    let mut cursor = csv::Cursor::new(&layout, text, 0);
    place.reset();
    !cursor.ends_field() && cursor.peek() != Some(b'#') && cursor.value(place).is_ok() && cursor.peek().is_none()
}

/// Passes over the blank lines and comments that the format has.
pub(crate) fn row_start(layout: &Layout, text: &[u8], mut at: usize) -> Option<usize> {
    let tab_counts = layout.format == Format::Csv && layout.separator == b'\t';
    loop {
        at = match (*text.get(at)?, layout.format) {
            (_, Format::Line | Format::Block | Format::Bin | Format::Parquet | Format::Avro) => return Some(at),
            (b' ' | b'\r' | b'\n', _) => at + 1,
            (_, Format::Fix) if text[at..].starts_with("\u{feff}".as_bytes()) => at + 3,
            (b'\t', _) if !tab_counts => at + 1,
            (b'#', Format::Csv | Format::Txt) => lines::next(text, at)?,
            _ => return Some(at),
        };
    }
}

/// Stores as much of a string as the place's type can hold.
pub fn set_string(mut place: Mut, bytes: &[u8]) {
    match *place.ty().kind() {
        Kind::RString(Some(bound)) => place.set_bytes(&bytes[..bytes.len().min(bound as usize)]),
        Kind::UString => place.set_bytes(String::from_utf8_lossy(bytes).as_bytes()),
        _ => place.set_bytes(bytes),
    }
}

/// Most texts are short and ASCII, which is quicker to see.
#[inline]
pub(crate) fn check_utf8(text: &[u8]) -> Result<(), std::str::Utf8Error> {
    if text.is_ascii() { Ok(()) } else { str::from_utf8(text).map(drop) }
}
