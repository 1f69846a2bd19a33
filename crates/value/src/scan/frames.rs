//! Checks the text around the values of one column of a chunk.

/// What lies around each value in its piece of a row.
pub struct Frame<'a> {
    /// Each piece starts with this, but for its first `shared` bytes, which end the piece before.
    pub lead: &'a [u8],
    pub shared: usize,
    /// The fewest bytes in a piece.
    pub least: usize,
    /// How far from a piece's end a quote is, if there must be one.
    pub quote: Option<usize>,
}

impl Frame<'_> {
    /// Whether the pieces of so many rows all have it. A piece lies between an entry of `starts` and the next, and
    /// `stride` entries lead to that of the next row.
    pub fn fits(&self, text: &[u8], starts: &[u32], stride: usize, rows: usize) -> bool {
        assert!(rows == 0 || (rows - 1).checked_mul(stride).is_some_and(|last| last < starts.len().saturating_sub(1)));
        // SAFETY: `starts` has both entries of the last row, and so of all.
        let piece = |row: usize| unsafe {
            (*starts.get_unchecked(row * stride) as usize, *starts.get_unchecked(row * stride + 1) as usize)
        };
        let Frame { lead, shared, least, quote } = *self;
        let has_part = |(index, part): (usize, &[u8])| {
            let (mut wanted, skip) = ([0; 16], (16 * index).wrapping_sub(shared));
            wanted[..part.len()].copy_from_slice(part);
            let (wanted, loadable) = (u128::from_le_bytes(wanted), text.len().saturating_sub(15));
            let (mut differences, mut shortest) = (0, usize::MAX);
            for (start, end) in (0..rows).map(piece) {
                let at = start.wrapping_add(skip);
                shortest = shortest.min(end.wrapping_sub(start));
                if at < loadable {
                    // SAFETY: sixteen bytes follow each of the first `loadable` positions.
                    differences |=
                        u128::from_le_bytes(unsafe { text.as_ptr().add(at).cast::<[u8; 16]>().read() }) ^ wanted;
                } else if !starts_with(text, at, part) {
                    return false;
                }
            }
            differences << (128 - 8 * part.len()) == 0 && shortest >= least
        };
        let has_quotes = |back| (0..rows).all(|row| text.get(piece(row).1.wrapping_sub(back)) == Some(&b'"'));
        !lead.is_empty() && lead.chunks(16).enumerate().all(has_part) && quote.is_none_or(has_quotes)
    }
}

#[cold]
fn starts_with(text: &[u8], at: usize, part: &[u8]) -> bool {
    text.get(at..).is_some_and(|rest| rest.starts_with(part))
}
