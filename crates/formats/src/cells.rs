//! Converts the fields of a chunk's regular rows to the cells of [`scan::cells`], from which generated code builds tuples.

use crate::regular::{self, Inset, Starts};
use crate::{Format, Layout, regular_json};
use splume_types::Type;
use splume_value::scan::cells::{self, Column, Dialect, Kind, OTHER};

/// The regular rows of a chunk.
pub struct Rows<'a> {
    text: &'a [u8],
    found: Starts,
    count: usize,
    dialect: Dialect,
    /// Each attribute's entry within a row of `found`.
    places: Vec<usize>,
    /// Those of the columns that no attribute takes.
    ignored: Vec<usize>,
}

impl<'a> Rows<'a> {
    /// `line_ends` is their number in `text`.
    pub fn of(layout: &Layout, text: &'a [u8], line_ends: usize, row: Type) -> Rows<'a> {
        let (attributes, is_json) = (row.attributes().len(), layout.format == Format::Json);
        let (mut places, mut ignored) = (vec![usize::MAX; attributes], Vec::new());
        for (column, attribute) in layout.columns.iter().enumerate() {
            match places.get_mut(*attribute as usize) {
                Some(place) => *place = column,
                None => ignored.push(column),
            }
        }
        if layout.columns.is_empty() {
            places = (0..attributes).map(|index| if is_json { 2 * index + 1 } else { index }).collect();
        }
        // The general reader says which row is not UTF-8.
        let is_fit = text.len() <= cells::LONGEST
            && !places.contains(&usize::MAX)
            && (!layout.rfc4180 || text.is_ascii() || str::from_utf8(text).is_ok());
        let found = match (is_fit, is_json) {
            (false, _) => Starts::none(),
            (true, true) => regular_json::starts(text, line_ends, row),
            (true, false) => regular::starts(layout, text, line_ends, attributes.max(layout.columns.len())),
        };
        let dialect = match layout.format {
            Format::Json => Dialect::Json,
            Format::Line => Dialect::Lines,
            _ if layout.rfc4180 => Dialect::Rfc4180,
            _ => Dialect::Csv,
        };
        let count = found.starts.len().saturating_sub(found.next).div_ceil(found.stride);
        let count = if found.insets.is_some() { count.min(line_ends) } else { count };
        Rows { text, found, count, dialect, places, ignored }
    }

    /// How many records [`Rows::convert`] writes.
    pub fn records(&self) -> usize {
        self.count + 1
    }

    /// Writes a record for each row, and one that starts past any text. A record is a head and a cell for each attribute.
    /// The low half of the head is the row's start plus one, or 0 if the row must be read after all, and the high half
    /// is where the next line starts.
    pub fn convert(&self, kinds: &[Kind], records: &mut [u64]) {
        let (Starts { starts, stride, next, insets }, width) = (&self.found, kinds.len() + 1);
        let whole = |piece| Inset { piece, before: 0, after: 1 };
        let column = |Inset { piece, before, after }, kind| {
            let starts = starts.get(piece..).unwrap_or_default();
            Column { text: self.text, starts, stride: *stride, margins: (before, after), kind, dialect: self.dialect }
        };
        let bounds = starts.windows(next + 1).step_by(*stride);
        for (record, row) in records.chunks_exact_mut(width).take(self.count).zip(bounds) {
            record[0] = (u64::from(row[0]) + 1) | u64::from(row[*next]) << 32;
        }
        records[self.count * width] = u32::MAX.into();
        // Blanks before a quote, or a comment, change where fields end.
        for place in self.ignored.iter().filter(|_| self.dialect == Dialect::Csv) {
            cells::convert(column(whole(*place), Kind::Span), self.count, &mut records[1..], width);
            for record in records.chunks_exact_mut(width).take(self.count) {
                let is_empty = record[1] & 0xff_ffff == record[1] >> 24 & 0xff_ffff;
                record[0] *= u64::from(record[1] < OTHER || is_empty);
            }
        }
        for (index, (place, kind)) in self.places.iter().zip(kinds).enumerate() {
            match insets.as_ref().map_or(Some(whole(*place)), |insets| insets[index]) {
                Some(inset) => cells::convert(column(inset, *kind), self.count, &mut records[index + 1..], width),
                None => records.iter_mut().skip(index + 1).step_by(width).for_each(|cell| *cell = OTHER),
            }
        }
    }
}
