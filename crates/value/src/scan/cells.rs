//! Converts a chunk's fields a column at a time, in loops that the compiler makes into vector code.
//!
//! Each field becomes a cell of 64 bits: a number, a span of the text, or [`OTHER`] with the span of a field that is not
//! plain. A span has its start in the low 24 bits and its end in the next 24. A text of up to seven bytes may lie
//! in the cell itself, under a byte that has its length and the sign bit.

use super::*;
use std::ops::Range;

/// No plain number is as high as an `int64`, and as a `float64` it is a NaN.
pub const OTHER: u64 = 0x7ff8 << 48;
/// The most bytes in a text whose spans fit.
pub const LONGEST: usize = (1 << 24) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Perhaps a minus, and up to sixteen bytes in all.
    Int,
    /// The same, perhaps with a point before up to eight of the digits. The cell is the nearest `float64`.
    Float64,
    /// The same, with so few digits that rounding the cell again gives the nearest `float32`.
    Float32,
    /// The cell spans the field, without any quotes.
    Span,
    /// The same, or the cell holds it.
    Text,
    /// The cell is always [`OTHER`].
    Other,
}

/// What counts as plain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// A text has either kind of quote, or starts with nothing that could be a blank or a comment.
    Csv,
    /// A text is not empty, and may have double quotes.
    Rfc4180,
    /// A text has double quotes, and a number has no leading zero.
    Json,
    /// Every text is as it stands.
    Lines,
}

/// The fields of one column. That of a row lies between its entry in `starts` and the next entry.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub text: &'a [u8],
    pub starts: &'a [u32],
    /// The entries from one row to the next.
    pub stride: usize,
    /// How many bytes there come before the field, and how many after it.
    pub margins: (u32, u32),
    pub kind: Kind,
    pub dialect: Dialect,
}

/// So many fields are converted together.
const LANES: usize = 128;
const ONES: u64 = 0x0101_0101_0101_0101;
const TOPS: u64 = ONES << 7;

fn span(from: u32, to: u32) -> u64 {
    u64::from(from) | u64::from(to) << 24
}

impl Column<'_> {
    /// # Safety
    /// `starts` has both entries of the row.
    #[inline(always)]
    unsafe fn bounds(&self, row: usize) -> (u32, u32) {
        let at = row * self.stride;
        // SAFETY: as the caller promises.
        let (start, end) = unsafe { (self.starts.get_unchecked(at), self.starts.get_unchecked(at + 1)) };
        (start.wrapping_add(self.margins.0), end.wrapping_sub(self.margins.1))
    }

    #[inline(always)]
    fn text_cell(&self, dialect: Dialect, from: u32, to: u32) -> u64 {
        let first = self.text.get(from as usize).filter(|_| from < to);
        match (dialect, first) {
            // Blanks, `#` and both quotes come before `(`.
            (Dialect::Csv, Some(b'('..)) | (Dialect::Lines, _) => span(from, to),
            (_, Some(b'"')) | (Dialect::Csv, Some(b'\'')) => span(from + 1, to - 1),
            (Dialect::Rfc4180, Some(_)) => span(from, to),
            _ => OTHER | span(from, to),
        }
    }

    /// As [`Column::text_cell`], but it holds the text if it can.
    #[inline(always)]
    fn short_cell(&self, dialect: Dialect, from: u32, to: u32) -> u64 {
        let cell = self.text_cell(dialect, from, to);
        let (from, size) = (cell & 0xff_ffff, (cell >> 24).wrapping_sub(cell & 0xff_ffff));
        match self.text.get(from as usize..from as usize + 8).and_then(<[u8]>::as_array) {
            Some(bytes) if size < 8 => u64::from_le_bytes(*bytes) & !(!0 << (8 * size)) | (0x80 | size) << 56,
            _ => cell,
        }
    }

    /// # Safety
    /// `starts` has both entries of each of the `rows`, and `cells` has a place for each.
    #[inline(always)]
    unsafe fn texts(&self, dialect: Dialect, rows: usize, cells: &mut [u64], width: usize) {
        // SAFETY: as the caller promises.
        unsafe {
            // With both kinds of cell in a column, the processor could not predict which comes next.
            let is_short = |(from, to)| self.short_cell(dialect, from, to) >> 63 != 0;
            if self.kind == Kind::Text && (0..rows.min(16)).all(|row| is_short(self.bounds(row))) {
                self.each(rows, cells, width, |from, to| self.short_cell(dialect, from, to))
            } else {
                self.each(rows, cells, width, |from, to| self.text_cell(dialect, from, to))
            }
        }
    }

    /// # Safety
    /// `starts` has both entries of each of the `rows`, and `cells` has a place for each.
    #[inline(always)]
    unsafe fn each(&self, rows: usize, cells: &mut [u64], width: usize, cell: impl Fn(u32, u32) -> u64) {
        for row in 0..rows {
            // SAFETY: as the caller promises.
            unsafe {
                let (from, to) = self.bounds(row);
                *cells.get_unchecked_mut(row * width) = cell(from, to);
            }
        }
    }
}

/// The last sixteen bytes before a field's end, as two words.
#[derive(Clone, Copy)]
struct Tail {
    early: u64,
    late: u64,
}

impl Tail {
    /// The byte that is `back` from the end, where the last is 1.
    #[inline(always)]
    fn byte(self, back: u64) -> u64 {
        (if back > 8 { self.early } else { self.late } >> (back.wrapping_neg() % 8 * 8)) & 255
    }

    /// The last `size` bytes as digits, with zeros before them.
    #[inline(always)]
    fn digits(self, size: u64) -> Tail {
        let kept = !0 << (size.wrapping_neg() % 8 * 8);
        let (early, late) = (self.early ^ (ONES * 0x30), self.late ^ (ONES * 0x30));
        Tail { early: if size > 8 { early & kept } else { 0 }, late: if size > 8 { late } else { late & kept } }
    }

    /// Takes out a point among the last nine of such digits. Gives its place from the end, or 0, and its power of ten.
    #[inline(always)]
    fn without_point(self) -> (Tail, u64, f64) {
        const POINT: u64 = b'.' as u64 ^ 0x30;
        let others = self.late ^ (ONES * POINT);
        let points = !((others & !TOPS).wrapping_add(!TOPS) | others) & TOPS;
        let first = points & points.wrapping_neg();
        let (before, after) = ((first >> 7).wrapping_sub(1), (first << 1).wrapping_neg());
        let closed = self.late & after | (self.late & before) << 8 | self.early >> 56;
        let part = |bits: u64, places: u64, power: f64| if first & bits != 0 { (places, power) } else { (0, 1.0) };
        let (four, two, one) =
            (part(0x8080_8080, 4, 1e4), part(0x8080_0000_8080, 2, 1e2), part(0x0080_0080_0080_0080, 1, 1e1));
        let (is_late, is_early) = (first != 0, self.early >> 56 == POINT);
        let tail = Tail {
            early: if is_late | is_early { self.early << 8 } else { self.early },
            late: if is_late { closed } else { self.late },
        };
        let (back, power) = if is_early { (9, 1e8) } else { (0, 1.0) };
        if is_late { (tail, four.0 + two.0 + one.0 + 1, four.1 * two.1 * one.1) } else { (tail, back, power) }
    }
}

/// The number that eight digits make.
#[inline(always)]
fn joined(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quartets = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    quartets.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The cell of a number, or [`OTHER`] alone. It has no branch.
#[inline(always)]
fn number<const IS_FLOAT: bool>(tail: Tail, size: u64, is_json: bool, most: f64) -> u64 {
    let is_negative = tail.byte(size) == u64::from(b'-');
    let length = size.wrapping_sub(u64::from(is_negative));
    let (digits, point, power) =
        if IS_FLOAT { tail.digits(length).without_point() } else { (tail.digits(length), 0, 1.0) };
    let over_nine = |word: u64| word.wrapping_add(ONES * 0x76) | word;
    let whole_digits = length.wrapping_sub(point);
    let is_plain = (size <= 16)
        & (whole_digits.wrapping_sub(1) < 16)
        & (point != 1)
        & ((over_nine(digits.early) | over_nine(digits.late)) & TOPS == 0)
        & !(is_json & (whole_digits > 1) & (tail.byte(length) == u64::from(b'0')));
    let (high, low) = (joined(digits.early), joined(digits.late));
    let (cell, fits) = if IS_FLOAT {
        // With a point there are at most fifteen digits, so both sides are exact and the quotient is correctly rounded.
        let all = f64::from(high as i32) * 1e8 + f64::from(low as i32);
        ((all / power).to_bits() | u64::from(is_negative) << 63, all <= most)
    } else {
        let all = u64::from(high as u32) * 100_000_000 + low;
        (if is_negative { all.wrapping_neg() } else { all }, !is_negative | (all != 0))
    };
    if is_plain & fits { cell } else { OTHER }
}

/// The same for the commonest numbers, which have no sign and fit one word.
#[inline(always)]
fn short_number<const IS_FLOAT: bool>(late: u64, size: u64, is_json: bool, most: f64) -> u64 {
    let shift = size.wrapping_neg() % 8 * 8;
    let digits = Tail { early: 0, late: (late ^ (ONES * 0x30)) >> shift };
    let has_zero = is_json & (digits.late & 255 == 0);
    let digits = Tail { early: 0, late: digits.late << shift };
    let (digits, point, power) = if IS_FLOAT { digits.without_point() } else { (digits, 0, 1.0) };
    let whole_digits = size.wrapping_sub(point);
    let is_plain = (size <= 8)
        & (whole_digits.wrapping_sub(1) < 8)
        & (point != 1)
        & ((digits.late.wrapping_add(ONES * 0x76) | digits.late) & TOPS == 0)
        & !(has_zero & (whole_digits > 1));
    let all = joined(digits.late);
    match IS_FLOAT {
        true if is_plain & (f64::from(all as i32) <= most) => (f64::from(all as i32) / power).to_bits(),
        false if is_plain => all,
        _ => OTHER,
    }
}

/// Converts fields of one to sixteen digits from `row` on, four at a time, and gives the first row that it left.
///
/// # Safety
/// The processor has AVX2, `starts` has both entries of each of the `rows`, and `cells` has a place for each.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn naturals(column: Column, mut row: usize, rows: usize, cells: &mut [u64], width: usize) -> usize {
    use std::arch::x86_64::*;
    static KEPT: [[u8; 16]; 2] = [[0; 16], [255; 16]];
    let (text, tails) = (column.text.as_ptr(), column.text.len().saturating_sub(15));
    // SAFETY: the rows are among those promised, and nothing is loaded until the sixteen bytes that end with a field are
    // known to be there.
    unsafe {
        while row + 4 <= rows {
            let mut fields = [(_mm_setzero_si128(), _mm_setzero_si128()); 4];
            for (lane, field) in fields.iter_mut().enumerate() {
                let (from, to) = column.bounds(row + lane);
                let (at, size) = ((to as usize).wrapping_sub(16), to.wrapping_sub(from) as usize);
                if at >= tails
                    || size.wrapping_sub(1) >= 16
                    || column.dialect == Dialect::Json && *text.add(from as usize) == b'0' && size > 1
                {
                    return row;
                }
                *field = (_mm_loadu_si128(text.add(at).cast()), _mm_loadu_si128(KEPT.as_ptr().byte_add(size).cast()));
            }
            let (mut quartets, mut excess) = ([_mm256_setzero_si256(); 2], _mm256_setzero_si256());
            for half in 0..2 {
                let (low, high) = (fields[half], fields[half + 2]);
                let bytes = _mm256_sub_epi8(_mm256_set_m128i(high.0, low.0), _mm256_set1_epi8(b'0' as i8));
                let digits = _mm256_and_si256(bytes, _mm256_set_m128i(high.1, low.1));
                excess = _mm256_or_si256(excess, _mm256_subs_epu8(digits, _mm256_set1_epi8(9)));
                let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
                quartets[half] = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
            }
            if _mm256_testz_si256(excess, excess) == 0 {
                return row;
            }
            let octets =
                _mm256_madd_epi16(_mm256_packus_epi32(quartets[0], quartets[1]), _mm256_set1_epi32(1 << 16 | 10_000));
            let all = _mm256_add_epi64(
                _mm256_mul_epu32(octets, _mm256_set1_epi64x(100_000_000)),
                _mm256_srli_epi64::<32>(octets),
            );
            for (lane, cell) in std::mem::transmute::<__m256i, [u64; 4]>(all).into_iter().enumerate() {
                *cells.get_unchecked_mut((row + lane) * width) = cell;
            }
            row += 4;
        }
    }
    row
}

/// Some fields of a column on their way to cells.
struct Lanes {
    early: [u64; LANES],
    late: [u64; LANES],
    sizes: [u32; LANES],
    found: [u64; LANES],
}

impl Lanes {
    /// Converts these rows, and says whether all were plain.
    ///
    /// # Safety
    /// `starts` has both entries of each.
    #[inline(always)]
    unsafe fn convert<const IS_FLOAT: bool, const IS_SHORT: bool>(
        &mut self,
        column: Column,
        rows: Range<usize>,
    ) -> bool {
        let (is_json, most) = (column.dialect == Dialect::Json, if column.kind == Kind::Float32 { 16e6 } else { 1e17 });
        let (count, tails) = (rows.len().min(LANES), column.text.len().saturating_sub(15));
        for lane in 0..count {
            // SAFETY: the row is one of those promised, and sixteen bytes follow each of the first `tails` positions.
            unsafe {
                let (from, to) = column.bounds(rows.start + lane);
                let at = (to as usize).wrapping_sub(16);
                if at >= tails {
                    std::hint::cold_path();
                    self.sizes[lane] = 0;
                    continue;
                }
                let word = |at: usize| u64::from_le(column.text.as_ptr().add(at).cast::<u64>().read_unaligned());
                (self.late[lane], self.sizes[lane]) = (word(at + 8), to.wrapping_sub(from));
                if !IS_SHORT {
                    self.early[lane] = word(at);
                }
            }
        }
        let mut highest = i64::MIN;
        for lane in 0..count {
            let (tail, size) = (Tail { early: self.early[lane], late: self.late[lane] }, self.sizes[lane].into());
            self.found[lane] = match IS_SHORT {
                true => short_number::<IS_FLOAT>(tail.late, size, is_json, most),
                false => number::<IS_FLOAT>(tail, size, is_json, most),
            };
            highest = highest.max(self.found[lane] as i64);
        }
        highest != OTHER as i64
    }
}

/// # Safety
/// The processor has the instructions, `starts` has both entries of each of the `rows`, and `cells` has a place for each.
#[inline(always)]
unsafe fn numbers<V: Vectors, const IS_FLOAT: bool>(column: Column, rows: usize, cells: &mut [u64], width: usize) {
    let mut lanes = Lanes { early: [0; LANES], late: [0; LANES], sizes: [0; LANES], found: [0; LANES] };
    // SAFETY: the last row is one of those promised.
    let (from, to) = unsafe { column.bounds(rows - 1) };
    let mut are_short = to.wrapping_sub(from) <= 8;
    let mut first = 0;
    while first < rows {
        #[cfg(target_arch = "x86_64")]
        if V::HAS_AVX2 && !IS_FLOAT {
            // SAFETY: as the caller promises.
            first = unsafe { naturals(column, first, rows, cells, width) };
        }
        // The first fields are too near the text's start to be loaded, which says nothing of those after them.
        let part = first..rows.min(first + if first == 0 { 8 } else { LANES });
        first = part.end;
        // SAFETY: these are some of the rows.
        unsafe {
            let mut are_plain = are_short && lanes.convert::<IS_FLOAT, true>(column, part.clone());
            // The short way is taken until it fails on a field that is there.
            are_short &= are_plain
                || (lanes.found.iter().zip(&lanes.sizes).take(part.len())).all(|it| *it.0 != OTHER || *it.1 == 0);
            if !are_short {
                are_plain = lanes.convert::<IS_FLOAT, false>(column, part.clone());
            }
            for (row, cell) in part.clone().zip(&lanes.found) {
                *cells.get_unchecked_mut(row * width) = *cell;
            }
            if !are_plain {
                for (row, _) in part.zip(&lanes.found).filter(|(_, cell)| **cell == OTHER) {
                    let (from, to) = column.bounds(row);
                    cells[row * width] |= span(from, to);
                }
            }
        }
    }
}

dispatched! {
    /// Writes the cells of a column's first `rows` fields, `width` apart.
    pub fn convert(column: Column, rows: usize, cells: &mut [u64], width: usize) -> () {
        let Some(last) = rows.checked_sub(1) else { return };
        let within = |step: usize, len: usize| last.checked_mul(step).is_some_and(|at| at < len);
        assert!(within(column.stride, column.starts.len().saturating_sub(1)) && within(width, cells.len()));
        // SAFETY: that covers the last row, and so all.
        unsafe {
            match (column.kind, column.dialect) {
                (Kind::Int, _) => numbers::<V, false>(column, rows, cells, width),
                (Kind::Float64 | Kind::Float32, _) => numbers::<V, true>(column, rows, cells, width),
                (Kind::Other, _) => column.each(rows, cells, width, |from, to| OTHER | span(from, to)),
                (_, Dialect::Lines) => column.each(rows, cells, width, span),
                (_, Dialect::Csv) => column.texts(Dialect::Csv, rows, cells, width),
                (_, dialect) => column.texts(dialect, rows, cells, width),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cell of a field that digits and points come before. It is the same in every lane, and on the portable way.
    fn cell(field: &str, kind: Kind, dialect: Dialect) -> Option<u64> {
        let text = format!("1.2345678.9012-3,{}", format!("{field},").repeat(5));
        let starts: Vec<_> = (0..=5).map(|row| 17 + row * (field.len() as u32 + 1)).collect();
        let (column, mut cells) =
            (Column { text: text.as_bytes(), starts: &starts, stride: 1, margins: (0, 1), kind, dialect }, [0; 6]);
        convert(column, 5, &mut cells, 1);
        // SAFETY: the portable way needs nothing, and there is a row.
        unsafe {
            match kind {
                Kind::Int => numbers::<Portable, false>(column, 1, &mut cells[5..], 1),
                _ => numbers::<Portable, true>(column, 1, &mut cells[5..], 1),
            }
        }
        // A short last row makes the short way the first to be tried.
        let (text, mut before_short) = (format!("1.2345678.9012-3,{field},1,"), [0; 2]);
        let starts = [17, starts[1], starts[1] + 2];
        convert(Column { text: text.as_bytes(), starts: &starts, ..column }, 2, &mut before_short, 1);
        assert_eq!(before_short[0], cells[0], "{field}");
        let is_plain = cells[0] != OTHER | span(17, starts[1] - 1);
        assert!(
            cells.iter().all(|cell| if is_plain { *cell == cells[0] } else { cell >> 48 == OTHER >> 48 }),
            "{field}"
        );
        is_plain.then_some(cells[0])
    }

    #[test]
    fn every_plain_number_is_the_one_that_rust_reads() {
        let (mut random, mut plain) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut field: String = (0..random.usize(0..18)).map(|_| random.digit(10)).collect();
            for (chance, odd) in [(2, '.'), (20, '.'), (20, '-'), (20, '/'), (20, ':'), (40, '\u{1e}'), (40, 'é')] {
                let at = random.usize(0..=field.len());
                if random.usize(0..chance) == 0 && field.is_ascii() {
                    field.insert(at, odd);
                }
            }
            field.insert_str(0, if random.bool() { "-" } else { "" });
            if let Some(cell) = cell(&field, Kind::Int, Dialect::Csv) {
                assert_eq!(field.parse(), Ok(cell as i64), "{field}");
            }
            if let Some(cell) = cell(&field, Kind::Float32, Dialect::Csv) {
                assert_eq!(field.parse().map(f32::to_bits), Ok((f64::from_bits(cell) as f32).to_bits()), "{field}");
            }
            if let Some(cell) = cell(&field, Kind::Float64, Dialect::Csv) {
                assert_eq!(field.parse().map(f64::to_bits), Ok(cell), "{field}");
                plain += 1;
            }
        }
        assert!(plain > 10_000, "{plain}");
    }

    #[test]
    fn common_numbers_are_plain_and_json_refuses_what_it_must() {
        for field in ["0", "-7", "0.5", "-0.00000001", "1234567.12345678", "1700000000000000", "10"] {
            assert!(cell(field, Kind::Float64, Dialect::Json).is_some(), "{field}");
        }
        for field in ["", "-", "00", "-01", "01.5", "1.", ".5", "-.5", "1e3", "+1"] {
            assert_eq!(cell(field, Kind::Float64, Dialect::Json), None, "{field}");
        }
        assert_eq!(cell("007", Kind::Int, Dialect::Json), None);
        assert_eq!(cell("007", Kind::Int, Dialect::Csv), Some(7));
    }
}
