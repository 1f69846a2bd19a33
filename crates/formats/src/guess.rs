//! Guesses a CSV input's separator and header from a sample of its rows.

use crate::read::csv::Cursor;
use crate::{Layout, lines, read};
use splume_types::Attribute;
use splume_value::{Owned, Ref};

/// The rows that start in `text[..end]`. The last may go on after that.
pub(crate) struct Sample<'a> {
    pub text: &'a [u8],
    pub end: usize,
    /// Whether the input has nothing after `text`.
    pub whole: bool,
    pub defaults: Ref<'a>,
}

/// What reading the sample in some layout comes to.
#[derive(Default)]
pub(crate) struct Tally {
    pub rows: usize,
    pub read: usize,
    /// How many of those IBM's reader accepts too.
    pub accepted: usize,
    /// Where the first row starts, if it is bad.
    pub bad_start: Option<usize>,
}

pub(crate) struct Header {
    pub layout: Layout,
    /// Where it starts and ends, and how many rows stand above it.
    pub span: (usize, usize),
    pub titles: usize,
}

pub(crate) const SEPARATORS: &[u8] = b",;\t|";

impl Sample<'_> {
    fn row_start(&self, layout: &Layout, at: usize) -> Option<usize> {
        read::row_start(layout, self.text, at).filter(|start| *start < self.end)
    }

    pub fn tally(&self, layout: &Layout) -> Tally {
        let (mut tally, mut at, mut row) = (Tally::default(), 0, Owned::default_of(self.defaults.ty()));
        while let Some(start) = self.row_start(layout, at) {
            let mut cursor = Cursor::new(layout, self.text, start);
            row.get_mut().reset();
            match cursor.row(self.defaults, row.get_mut()) {
                Ok(end) => {
                    (at, tally.read) = (end, tally.read + 1);
                    tally.accepted += usize::from(!cursor.beyond_ibm);
                }
                Err(bad) if bad.unfinished && !self.whole => break,
                Err(bad) => {
                    at = bad.resume;
                    tally.bad_start = tally.bad_start.or((tally.rows == 0).then_some(start));
                }
            }
            tally.rows += 1;
        }
        tally
    }

    /// The first row that names each attribute once when one of the separators splits it.
    pub fn header(&self, given: &Layout, separators: &[u8]) -> Option<Header> {
        let found =
            separators.iter().filter_map(|separator| self.header_by(Layout { separator: *separator, ..given.clone() }));
        found.min_by_key(|header| header.span.0)
    }

    fn header_by(&self, layout: Layout) -> Option<Header> {
        let (attributes, mut at, mut titles) = (self.defaults.ty().attributes(), 0, 0);
        loop {
            let start = self.row_start(&layout, at)?;
            let (fields, end) = Cursor::new(&layout, self.text, start).texts().unwrap_or_default();
            at = end.max(lines::next(self.text, start).unwrap_or(self.text.len()));
            if let Some(columns) = columns(&fields, attributes) {
                return Some(Header { layout: Layout { columns, ..layout }, span: (start, at), titles });
            } else if fields.iter().filter(|field| !field.trim_ascii().is_empty()).count() >= attributes.len() {
                return None;
            }
            titles += 1;
        }
    }

    /// The separator that reads most rows, or the two that tie for that.
    pub fn separator(&self, given: &Layout) -> Result<u8, [u8; 2]> {
        let score = |separator: &u8| self.tally(&Layout { separator: *separator, ..given.clone() }).read;
        let scores: Vec<_> = SEPARATORS.iter().map(score).collect();
        let mut best = SEPARATORS.iter().zip(&scores).filter(|(_, score)| Some(*score) == scores.iter().max());
        match (best.next().map_or(b',', |first| *first.0), best.next()) {
            (first, Some((second, _))) if first != b',' => Err([first, *second]),
            (first, _) => Ok(first),
        }
    }
}

fn columns(fields: &[Vec<u8>], attributes: &[Attribute]) -> Option<Vec<u32>> {
    let plain = |name: &[u8]| {
        name.iter().filter(|byte| !b" \t_-\"'".contains(byte)).map(u8::to_ascii_lowercase).collect::<Vec<_>>()
    };
    let (names, mut columns) =
        (fields.iter().map(|it| plain(it)).collect::<Vec<_>>(), vec![Layout::IGNORED; fields.len()]);
    for (index, attribute) in attributes.iter().enumerate() {
        let wanted = plain(attribute.name.as_bytes());
        let mut naming = (0..names.len()).filter(|column| names[*column] == wanted);
        let column = naming.next().filter(|column| naming.next().is_none() && columns[*column] == Layout::IGNORED)?;
        columns[column] = index as u32;
    }
    let by_position = columns.iter().copied().eq(0..attributes.len() as u32);
    Some(if by_position { Vec::new() } else { columns })
}
