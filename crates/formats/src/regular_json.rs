//! Finds the values of a chunk's regular JSON Lines.
//!
//! Most lines are like the one before: the same keys in the same order, with the same blanks. So the text between one
//! line's values is kept, and the next line only has to match it.

use crate::read::json::Json;
use crate::regular::{Inset, Starts};
use splume_types::{Class, Type};
use splume_value::scan::frames::Frame;
use splume_value::text::Reader;
use splume_value::{List, scan};
use std::ops::Range;

/// The text before a value, and the attribute that the value is for.
struct Step {
    gap: Range<usize>,
    attribute: Option<usize>,
    /// Whether generated code takes a string as it stands, so that it must have no escape.
    is_verbatim: bool,
}

#[derive(Default)]
struct Shape {
    steps: Vec<Step>,
    /// The text after the last value, with the line's end.
    tail: Range<usize>,
}

/// Unless all lines are alike, each row has its own start, two entries for each attribute, and the next line's start. The two are where its value
/// starts and one byte past its end; an attribute that is left out has no bytes.
pub fn starts(text: &[u8], line_ends: usize, row: Type) -> Starts {
    let stride = 2 * row.attributes().len() + 2;
    // The general reader names the line that is not UTF-8. Short lines of a wide type would take much room here.
    if text.len() > 1 << 20 || line_ends * stride > 1 << 22 || !(text.is_ascii() || str::from_utf8(text).is_ok()) {
        return Starts::none();
    }
    let (mut shape, mut at) = (Shape::default(), 0);
    let blank: Vec<u32> = (0..stride).map(|entry| u32::from(entry % 2 == 0)).collect();
    if let Some(found) = shape.learn(text, 0, row).and_then(|()| shape.follow_all(text, line_ends, row)) {
        return found;
    }
    let mut found = Vec::with_capacity((line_ends * stride).min(text.len()));
    while at < text.len() {
        let first = found.len();
        found.extend_from_slice(&blank);
        let entries = &mut found[first..];
        let end = shape.follow(text, at, entries).or_else(|| {
            entries.copy_from_slice(&blank);
            shape.learn(text, at, row).and_then(|()| shape.follow(text, at, entries))
        });
        match end {
            Some(end) => (entries[0], entries[stride - 1]) = (at as u32, end as u32),
            None => found.truncate(first),
        }
        at = end.unwrap_or_else(|| line_end(text, at));
    }
    Starts::new(List::from(&found[..]), stride, stride - 1)
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |length| from + length + 1)
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> Option<u64> {
    text.get(at..)?.first_chunk().map(|word| u64::from_le_bytes(*word))
}

const ONES: u64 = 0x0101_0101_0101_0101;

/// The top bit of the first byte that is below `limit` is set, and none before it.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

/// Where the first byte lies that `stops` marks. `None` near the end of the text.
#[inline(always)]
fn run(text: &[u8], mut at: usize, stops: impl Fn(u64) -> u64) -> Option<usize> {
    loop {
        match stops(word(text, at)?) {
            0 => at += 8,
            marks => return Some(at + marks.trailing_zeros() as usize / 8),
        }
    }
}

/// The end of a plain string or of a number without an exponent.
#[inline(always)]
fn plain_end(text: &[u8], at: usize) -> Option<usize> {
    let digits = |at: usize| {
        run(text, at, |word| ((word ^ (ONES * 0x30)).wrapping_add(ONES * 0x76) | word) & (ONES << 7))
            .filter(|end| *end > at)
    };
    if *text.get(at)? == b'"' {
        let special = |word: u64| below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
        return run(text, at + 1, special).filter(|end| text[*end] == b'"').map(|end| end + 1);
    }
    let first = at + usize::from(text[at] == b'-');
    let whole = digits(first).filter(|end| text[first] != b'0' || *end == first + 1)?;
    let end = if text[whole] == b'.' { digits(whole + 1)? } else { whole };
    (text[end] | 0x20 != b'e').then_some(end)
}

#[cold]
fn other_end(text: &[u8], at: usize, is_verbatim: bool) -> Option<usize> {
    let mut json = Json(Reader { text: &text[..line_end(text, at)], at });
    let starts_here = json.peek().is_some() && json.0.at == at;
    json.skip().ok().map(|()| json.0.at).filter(|end| starts_here && !(is_verbatim && text[at..*end].contains(&b'\\')))
}

#[inline(always)]
fn after_gap(text: &[u8], at: usize, gap: &Range<usize>) -> Option<usize> {
    let wide = |at: usize| text.get(at..)?.first_chunk().map(|bytes| u128::from_le_bytes(*bytes));
    let is_same = match (wide(at), wide(gap.start), gap.len()) {
        (Some(here), Some(there), length @ 1..=16) => (here ^ there).trailing_zeros() as usize >= 8 * length,
        _ => text.get(at..at + gap.len())? == &text[gap.clone()],
    };
    is_same.then_some(at + gap.len())
}

impl Shape {
    /// Where the line at `at` ends, if it has this shape.
    #[inline(always)]
    fn follow(&self, text: &[u8], mut at: usize, entries: &mut [u32]) -> Option<usize> {
        for step in &self.steps {
            let from = after_gap(text, at, &step.gap)?;
            at = plain_end(text, from).or_else(|| other_end(text, from, step.is_verbatim))?;
            if let Some(attribute) = step.attribute {
                (entries[2 * attribute + 1], entries[2 * attribute + 2]) = (from as u32, at as u32 + 1);
            }
        }
        after_gap(text, at, &self.tail).filter(|_| !self.tail.is_empty())
    }

    /// The entries of all lines, if each has this shape and no value has a comma. Then no value's place depends on the
    /// one before. Strings and unwanted values are checked here, and the others when they are converted.
    fn follow_all(&self, text: &[u8], lines: usize, row: Type) -> Option<Starts> {
        let (pieces, count) = (scan::starts(text, [b',', b'\n']), self.steps.len());
        if count == 0 || self.tail.is_empty() || pieces.len() != lines * count + 2 || !text.ends_with(b"\n") {
            return None;
        }
        let spans = |piece: usize| {
            let pieces = &pieces[piece..];
            (0..lines).map(move |line| (pieces[line * count] as usize, pieces[line * count + 1] as usize))
        };
        let specials = |range: &Range<usize>| scan::count_json_specials(&text[range.clone()]);
        let (mut expected, mut insets) = (specials(&self.tail), vec![None; row.attributes().len()]);
        for (piece, step) in self.steps.iter().enumerate() {
            // A gap starts with the comma that ends the piece before, and the tail ends with the line.
            let (gap, is_string, shared) =
                (&text[step.gap.clone()], text[step.gap.end] == b'"', usize::from(piece > 0));
            let (before, after) =
                (gap.len().checked_sub(shared)?, if piece + 1 == count { self.tail.len() } else { 1 });
            let is_known = |(from, to)| plain_end(text, from).or_else(|| other_end(text, from, false)) == Some(to);
            // A string's first quote is compared with the gap.
            let lead = &text[step.gap.start..step.gap.end + usize::from(is_string)];
            let least = lead.len() - shared + 1 + after;
            let frame = Frame { lead, shared, least, quote: is_string.then_some(after + 1) };
            let fits = frame.fits(text, &pieces[piece..], count, lines)
                && (is_string
                    || step.attribute.is_some()
                    || spans(piece).map(|(start, end)| (start + before, end - after)).all(is_known));
            fits.then_some(())?;
            step.attribute
                .inspect(|it| insets[*it] = Some(Inset { piece, before: before as u32, after: after as u32 }));
            expected += specials(&step.gap) + 2 * usize::from(is_string);
        }
        // The tail is what comes before the next line's first piece.
        let tail = Frame { lead: &text[self.tail.clone()], shared: self.tail.len(), least: 0, quote: None };
        let fits = tail.fits(text, &pieces[count..], count, lines)
            // So no string has a quote, a backslash or a control character inside, and no other value has a string.
            && scan::count_json_specials(text) == lines * expected;
        fits.then_some(Starts { starts: pieces, stride: count, next: count, insets: Some(insets) })
    }

    /// Takes the shape of the line at `at`, if that is an object with each attribute's key at most once.
    #[cold]
    fn learn(&mut self, text: &[u8], mut at: usize, row: Type) -> Option<()> {
        let (attributes, end) = (row.attributes(), line_end(text, at));
        let (mut json, mut counts) = (Json(Reader { text: &text[..end], at }), vec![0; attributes.len()]);
        self.steps.clear();
        self.tail = 0..0;
        let read = json.parts(["{", "}"], "", |json| {
            let key = json.key()?;
            let likely = self.steps.len().min(attributes.len());
            let attribute =
                (likely..attributes.len()).chain(0..likely).find(|at| attributes[*at].name.as_bytes() == &*key);
            attribute.inspect(|attribute| counts[*attribute] += 1);
            json.peek();
            let is_verbatim = attribute.is_some_and(|it| attributes[it].ty.required() == Type::rstring());
            self.steps.push(Step { gap: at..json.0.at, attribute, is_verbatim });
            json.skip().map(|()| at = json.0.at)
        });
        let has_all =
            counts.iter().zip(attributes).all(|(count, it)| *count == 1 || *count == 0 && it.ty.is(Class::Optional));
        (read.is_ok() && json.peek().is_none() && has_all && text[..end].ends_with(b"\n")).then(|| self.tail = at..end)
    }
}
