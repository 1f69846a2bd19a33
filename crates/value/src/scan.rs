//! Finds delimiters 64 bytes at a time, with the widest vector instructions that the processor has.

use crate::{List, Str};

/// One way to find bytes in a block.
trait Vectors {
    /// A bit for each byte of the block that is one of `needles`.
    ///
    /// # Safety
    /// The processor has the instructions.
    unsafe fn mask<const N: usize>(block: &[u8; 64], needles: [u8; N]) -> u64;
}

struct Portable;

impl Vectors for Portable {
    #[inline(always)]
    unsafe fn mask<const N: usize>(block: &[u8; 64], needles: [u8; N]) -> u64 {
        const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        block.as_chunks::<8>().0.iter().rev().fold(0, |mask, word| {
            let hits = needles.iter().fold(0, |hits, needle| {
                let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([*needle; 8]);
                hits | !(((differences & LOW) + LOW) | differences | LOW)
            });
            mask << 8 | (hits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
        })
    }
}

#[cfg(target_arch = "x86_64")]
struct Avx2;

#[cfg(target_arch = "x86_64")]
impl Vectors for Avx2 {
    #[inline(always)]
    unsafe fn mask<const N: usize>(block: &[u8; 64], needles: [u8; N]) -> u64 {
        use std::arch::x86_64::*;
        let mut mask = 0;
        for half in 0..2 {
            // SAFETY: the processor has AVX2, and the load stays within the block.
            unsafe {
                let bytes = _mm256_loadu_si256(block.as_ptr().add(32 * half).cast());
                let mut hits = _mm256_setzero_si256();
                for needle in needles {
                    hits = _mm256_or_si256(hits, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(needle as i8)));
                }
                mask |= u64::from(_mm256_movemask_epi8(hits) as u32) << (32 * half);
            }
        }
        mask
    }
}

/// Defines a function from a body that is generic in `V`, and picks the best `V` when it is called.
macro_rules! dispatched {
    ($(#[$doc:meta])* pub fn $name:ident $(<const $n:ident>)? ($($parameter:ident: $ty:ty),*) -> $result:ty $body:block) => {
        $(#[$doc])*
        pub fn $name$(<const $n: usize>)?($($parameter: $ty),*) -> $result {
            #[inline(always)]
            unsafe fn generic<V: Vectors $(, const $n: usize)?>($($parameter: $ty),*) -> $result $body
            #[cfg(target_arch = "x86_64")]
            if *HAS_AVX2 {
                #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
                fn wide$(<const $n: usize>)?($($parameter: $ty),*) -> $result {
                    // SAFETY: this function is only entered with AVX2.
                    unsafe { generic::<Avx2 $(, $n)?>($($parameter),*) }
                }
                // SAFETY: the processor has these instructions.
                return unsafe { wide($($parameter),*) };
            }
            // SAFETY: the portable way needs nothing.
            unsafe { generic::<Portable $(, $n)?>($($parameter),*) }
        }
    };
}

#[cfg(target_arch = "x86_64")]
static HAS_AVX2: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
});

/// The mask of the 64 bytes from `at`, or of as many as there are.
#[inline(always)]
unsafe fn mask_at<V: Vectors, const N: usize>(bytes: &[u8], at: usize, needles: [u8; N]) -> u64 {
    // SAFETY: the caller has the instructions.
    unsafe {
        match (bytes[at..].first_chunk(), bytes.last_chunk()) {
            (Some(block), _) => V::mask(block, needles),
            (None, Some(last)) => V::mask(last, needles) >> (at + 64 - bytes.len()),
            (None, None) => {
                let mut block = [0; 64];
                block[..bytes.len()].copy_from_slice(bytes);
                V::mask(&block, needles) & ((1 << bytes.len()) - 1)
            }
        }
    }
}

dispatched! {
    /// Where each piece between needles starts: 0, the position after each needle, and the length plus one.
    /// `bytes` is under 4 GiB.
    pub fn starts<const N>(bytes: &[u8], needles: [u8; N]) -> List<u32> {
        let mut found = List::new();
        found.reserve(bytes.len().min(1 << 20) / 4 + 2);
        found.push(0);
        for (stretch, part) in bytes.chunks(4096).enumerate() {
            // SAFETY: a part has at most as many hits as bytes, and a round writes at most 12 past its own.
            unsafe {
                found.fill(part.len() + 12, |out: *mut u32| {
                    let mut count = 0;
                    for at in (0..part.len()).step_by(64) {
                        let (mut mask, base) = (mask_at::<V, N>(part, at, needles), (stretch * 4096 + at + 1) as u32);
                        let (mut next, end) = (count, count + mask.count_ones() as usize);
                        // Writing several whether or not they are there saves a branch that could not be predicted.
                        let round = if N == 1 { 2 } else { 12 };
                        while next < end || next == count {
                            for slot in next..next + round {
                                out.add(slot).write(base.wrapping_add(mask.trailing_zeros()));
                                mask &= mask.wrapping_sub(1);
                            }
                            next += round;
                        }
                        count = end;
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
    /// The pieces of `bytes` between occurrences of one byte.
    pub fn split(bytes: &[u8], delimiter: u8, keep_empty: bool) -> List<Str> {
        let (mut pieces, mut from) = (List::new(), 0);
        pieces.reserve((bytes.len() / 4).min(60) + 4);
        for at in (0..bytes.len()).step_by(64) {
            // SAFETY: the caller has the instructions, and a block gives at most a piece for each hit.
            unsafe {
                let mut mask = mask_at::<V, 1>(bytes, at, [delimiter]);
                pieces.fill(mask.count_ones() as usize, |out: *mut Str| {
                    let mut count = 0;
                    while mask != 0 {
                        let to = at + mask.trailing_zeros() as usize;
                        // An empty piece that is not kept is written over; it holds nothing to release.
                        out.add(count).write(Str::part(bytes, from, to));
                        count += usize::from(keep_empty || to > from);
                        (from, mask) = (to + 1, mask & (mask - 1));
                    }
                    count
                });
            }
        }
        if keep_empty || from < bytes.len() {
            pieces.push(Str::part(bytes, from, bytes.len()));
        }
        pieces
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
            assert!(starts(&bytes, *b",\n\0")[1..].iter().map(|at| *at as usize - 1).eq(plain));
            assert!(split(&bytes, b',', true).iter().map(|piece| &piece[..]).eq(bytes.split(|byte| *byte == b',')));
        }
    }

    #[test]
    fn the_portable_mask_marks_exactly_the_needles() {
        let block: [u8; 64] = sample(64).try_into().unwrap();
        let plain = (0..64).filter(|at| b",\0".contains(&block[*at])).fold(0, |mask, at| mask | 1 << at);
        // SAFETY: the portable way needs nothing.
        assert_eq!(unsafe { Portable::mask(&block, *b",\0") }, plain);
    }
}
