//! Finds delimiters 64 bytes at a time, with the widest vector instructions that the processor has.

mod vectors;

use crate::string::MASKS;
use crate::{List, Str};
use vectors::*;

/// Defines a function from a body that is generic in `V`, and picks the best `V` when it is called.
macro_rules! dispatched {
    ($(#[$doc:meta])* pub fn $name:ident $(<const $n:ident>)? ($($parameter:ident: $ty:ty),*) -> $result:ty $body:block) => {
        $(#[$doc])*
        pub fn $name$(<const $n: usize>)?($($parameter: $ty),*) -> $result {
            #[inline(always)]
            unsafe fn generic<V: Vectors $(, const $n: usize)?>($($parameter: $ty),*) -> $result $body
            #[cfg(target_arch = "x86_64")]
            if *HAS_AVX512 {
                #[target_feature(enable = "avx512vbmi2,avx512vl,avx512dq,bmi1,bmi2,popcnt")]
                fn widest$(<const $n: usize>)?($($parameter: $ty),*) -> $result {
                    // SAFETY: this function is only entered with AVX-512.
                    unsafe { generic::<Avx512 $(, $n)?>($($parameter),*) }
                }
                // SAFETY: the processor has these instructions.
                return unsafe { widest($($parameter),*) };
            } else if *HAS_AVX2 {
                #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
                fn wide$(<const $n: usize>)?($($parameter: $ty),*) -> $result {
                    // SAFETY: this function is only entered with AVX2.
                    unsafe { generic::<Avx2 $(, $n)?>($($parameter),*) }
                }
                // SAFETY: the processor has these instructions.
                return unsafe { wide($($parameter),*) };
            }
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            if std::arch::is_aarch64_feature_detected!("neon") {
                // SAFETY: the processor has these instructions.
                return unsafe { generic::<Neon $(, $n)?>($($parameter),*) };
            }
            // SAFETY: the portable way needs nothing.
            unsafe { generic::<Portable $(, $n)?>($($parameter),*) }
        }
    };
}

pub mod cells;
pub mod frames;

dispatched! {
    /// Where each piece between needles starts: 0, the position after each needle, and the length plus one.
    /// `bytes` is under 4 GiB.
    pub fn starts<const N>(bytes: &[u8], needles: [u8; N]) -> List<u32> {
        let mut found = List::new();
        found.reserve(bytes.len().min(1 << 20) / 4 + 2);
        found.push(0);
        for (stretch, part) in bytes.chunks(4096).enumerate() {
            // SAFETY: the caller has the instructions, and a part has at most as many hits as bytes.
            unsafe {
                found.fill(part.len() + SPARE, |out: *mut u32| {
                    let mut count = 0;
                    for at in (0..part.len()).step_by(64) {
                        let (mask, base) = (V::mask_at(part, at, needles), (stretch * 4096 + at + 1) as u32);
                        V::write_bits(mask, base, if N == 1 { 2 } else { 12 }, out.add(count));
                        count += mask.count_ones() as usize;
                    }
                    count
                });
            }
        }
        found.push(bytes.len() as u32 + 1);
        found
    }
}

dispatched! {
    /// How many of the bytes are among the needles.
    pub fn count<const N>(bytes: &[u8], needles: [u8; N]) -> usize {
        let ((blocks, rest), mut sum) = (bytes.as_chunks::<64>(), 0);
        for block in blocks {
            // SAFETY: the caller has the instructions.
            sum += unsafe { V::mask(block, needles) }.count_ones() as usize;
        }
        sum + rest.iter().filter(|byte| needles.contains(byte)).count()
    }
}

dispatched! {
    /// How many of the bytes a JSON string cannot hold as they are.
    pub fn count_json_specials(bytes: &[u8]) -> usize {
        let count = |part: &[u8]| part.iter().map(|byte| u8::from((*byte < 0x20) | (*byte == b'"') | (*byte == b'\\'))).sum::<u8>();
        let (blocks, rest) = bytes.as_chunks::<192>();
        let mut sum = usize::from(count(rest));
        for block in blocks {
            sum += usize::from(count(block));
        }
        sum
    }
}

dispatched! {
    /// The pieces of `bytes` between occurrences of one byte.
    pub fn split(bytes: &[u8], delimiter: u8, keep_empty: bool) -> List<Str> {
        let (mut pieces, mut from) = (List::new(), 0);
        pieces.reserve((bytes.len() / 4).min(60) + 4);
        for at in (0..bytes.len()).step_by(64) {
            // SAFETY: the caller has the instructions, and a block gives at most a piece for each hit.
            unsafe {
                let mut mask = V::mask_at(bytes, at, [delimiter]);
                pieces.fill(mask.count_ones() as usize, |out: *mut Str| {
                    let mut count = 0;
                    while mask != 0 {
                        let to = at + mask.trailing_zeros() as usize;
                        // An empty piece that is not kept is written over; it holds nothing to release.
                        out.add(count).write(V::part(bytes, from, to));
                        count += usize::from(keep_empty || to > from);
                        (from, mask) = (to + 1, mask & (mask - 1));
                    }
                    count
                });
            }
        }
        if keep_empty || from < bytes.len() {
            // SAFETY: the caller has the instructions, and no delimiter lies past the end.
            pieces.push(unsafe { V::part(bytes, from, bytes.len()) });
        }
        pieces
    }
}

/// Where the first pieces of a text start and end, with a byte for each.
pub struct Bounds {
    pub starts: u128,
    pub ends: u128,
    pub count: usize,
    /// Whether those are all.
    pub is_whole: bool,
}

/// [`bounds`] of 1 to 127 bytes, with no branch that depends on them.
///
/// # Safety
/// The processor has the instructions.
#[inline(always)]
unsafe fn short_bounds<V: Vectors>(bytes: &[u8], delimiter: u8, keep_empty: bool) -> Bounds {
    // SAFETY: the caller has the instructions.
    let (early, late) =
        unsafe { (V::mask_at(bytes, 0, [delimiter]), V::mask_at(bytes, 64.min(bytes.len() - 1), [delimiter])) };
    let end = 1u128 << bytes.len();
    let gaps = (u128::from(early) | u128::from(late) << 64) & (end - 1) | end;
    let after_gap = (gaps << 1 | 1) & (end | (end - 1));
    let (starts, ends) = if keep_empty { (after_gap, gaps) } else { (after_gap & !gaps, gaps & !after_gap) };
    let count = ends.count_ones() as usize;
    // SAFETY: the caller has the instructions.
    unsafe {
        Bounds { starts: V::positions(starts), ends: V::positions(ends), count: count.min(16), is_whole: count <= 16 }
    }
}

dispatched! {
    /// The bounds of up to sixteen of the pieces that [`split`] gives, from the first 255 bytes.
    pub fn bounds(bytes: &[u8], delimiter: u8, keep_empty: bool) -> Bounds {
        if (1..128).contains(&bytes.len()) {
            // SAFETY: the caller has the instructions.
            return unsafe { short_bounds::<V>(bytes, delimiter, keep_empty) };
        }
        let (mut found, mut counts, mut follows_gap) = ([0u128; 2], [0; 2], 1);
        for at in (0..256).step_by(64) {
            // SAFETY: the caller has the instructions.
            let hits = unsafe { V::mask_at(bytes, at.min(bytes.len().saturating_sub(1)), [delimiter]) };
            // The end of the text is a gap too.
            let (left, is_last) = (bytes.len() - at, bytes.len() - at < 64);
            let (gaps, inside) = if is_last { (hits & ((1 << left) - 1) | 1 << left, !0 >> (63 - left)) } else { (hits, !0) };
            let after_gap = (gaps << 1 | follows_gap) & inside;
            let masks = if keep_empty { [after_gap, gaps] } else { [after_gap & !gaps, gaps & !after_gap] };
            for side in 0..2 {
                let mut positions = [0; 16];
                // SAFETY: the caller has the instructions.
                unsafe { V::write_bytes(masks[side], at as u8, &mut positions) };
                let earlier = found[side] & MASKS[counts[side].min(15)];
                if counts[side] < 16 {
                    found[side] = earlier | u128::from_le_bytes(positions) << (8 * counts[side]);
                }
                counts[side] += masks[side].count_ones() as usize;
            }
            if is_last || counts[1] > 16 {
                return Bounds { starts: found[0], ends: found[1], count: counts[1].min(16), is_whole: is_last && counts[1] <= 16 };
            }
            follows_gap = gaps >> 63;
        }
        Bounds { starts: found[0], ends: found[1], count: counts[1], is_whole: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(length: usize) -> Vec<u8> {
        (0..length).map(|at| b"a,bb\n,,\0\xacdddddddddddddddddddd"[at * at % 29]).collect()
    }

    #[test]
    fn positions_and_pieces_agree_with_a_plain_search_at_every_length() {
        for length in (0..200).chain([4095, 4096, 4097, 9000]) {
            let bytes = sample(length);
            let plain: Vec<_> = (0..length).filter(|at| b",\n\0".contains(&bytes[*at])).chain([length]).collect();
            assert_eq!(count(&bytes, *b",\n\0") + 1, plain.len());
            assert!(starts(&bytes, *b",\n\0")[1..].iter().map(|at| *at as usize - 1).eq(plain));
            assert!(split(&bytes, b',', true).iter().map(|piece| &piece[..]).eq(bytes.split(|byte| *byte == b',')));
        }
    }

    #[test]
    fn bounds_are_those_of_the_first_pieces() {
        for (length, delimiter, keep_empty) in (0..300).flat_map(|length| {
            [(length, b',', true), (length, b',', false), (length, b'd', false), (length, b'x', true)]
        }) {
            let bytes = sample(length);
            let (pieces, found) = (split(&bytes, delimiter, keep_empty), bounds(&bytes, delimiter, keep_empty));
            let spans = found.starts.to_le_bytes().into_iter().zip(found.ends.to_le_bytes()).take(found.count);
            assert!(
                spans
                    .map(|(from, to)| &bytes[from.into()..to.into()])
                    .eq(pieces[..found.count].iter().map(|piece| &piece[..]))
            );
            assert_eq!(found.is_whole, length < 256 && pieces.len() <= 16, "{length}");
        }
    }

    /// The way that this processor uses is tested above.
    #[test]
    fn the_portable_way_finds_exactly_the_needles() {
        for bytes in (1..=64).map(sample) {
            let plain: Vec<_> = (0..bytes.len() as u32).filter(|at| b",\0".contains(&bytes[*at as usize])).collect();
            let mut found = [0; 64 + SPARE];
            // SAFETY: the portable way needs nothing, and there is room to spare.
            let mask = unsafe { Portable::mask_at(&bytes, 0, *b",\0") };
            unsafe { Portable::write_bits(mask, 0, 12, found.as_mut_ptr()) };
            assert_eq!(found[..mask.count_ones() as usize], plain);
        }
    }
}
