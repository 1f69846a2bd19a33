//! Floats as C's `%g` writes them.

use std::io::Write;

/// Writes `x` with at most `digits` significant digits, as `%.*g` does.
pub fn write_general(x: f64, digits: usize, out: &mut Vec<u8>) {
    if x.is_sign_negative() {
        out.push(b'-');
    }
    let (x, digits) = (x.abs(), digits.max(1));
    if !x.is_finite() {
        return out.extend_from_slice(if x.is_nan() { b"nan" } else { b"inf" });
    }
    if x == 0.0 {
        return out.push(b'0');
    }
    let (mut buffer, mut slow) = (itoa::Buffer::new(), Vec::new());
    let (figures, exponent) = match rounded(x, digits) {
        Some((figures, exponent)) => (buffer.format(figures).as_bytes(), exponent),
        None => {
            write!(slow, "{x:.*e}", digits - 1).expect("a vector takes every write");
            slow.retain(|byte| *byte != b'.');
            (&slow[..digits], String::from_utf8_lossy(&slow[digits + 1..]).parse().unwrap_or(0))
        }
    };
    let figures = &figures[..figures.iter().rposition(|figure| *figure != b'0').map_or(1, |last| last + 1)];
    let scientific = exponent < -4 || exponent >= digits as i32;
    let whole = if scientific { 1 } else { (exponent + 1).max(0) as usize };
    let (before, after) = figures.split_at(whole.min(figures.len()));
    out.extend_from_slice(before);
    out.resize(out.len() + whole.max(1) - before.len(), b'0');
    if !after.is_empty() {
        out.push(b'.');
        out.resize(out.len() + if whole == 0 { (-exponent - 1) as usize } else { 0 }, b'0');
        out.extend_from_slice(after);
    }
    if scientific {
        write!(out, "e{exponent:+03}").expect("a vector takes every write");
    }
}

/// The first `digits` figures of `x`, rounded half to even, and the first one's power of ten. It is exact, in 128-bit
/// integers, and so only for the everyday range where they suffice.
fn rounded(x: f64, digits: usize) -> Option<(u64, i32)> {
    let binary = (x.to_bits() >> 52) as i32 - 1023;
    let (mantissa, shift) = (u128::from(x.to_bits() & ((1 << 52) - 1) | 1 << 52), 52 - binary);
    let limit = 10u128.checked_pow(digits as u32).filter(|_| digits <= 17 && (1..120).contains(&shift))?;
    // The power of ten is this estimate or one more, and rounding up may add another.
    (0..3).map(|more| ((binary * 78913) >> 18) + more).find_map(|exponent| {
        let scale = u32::try_from(digits as i32 - 1 - exponent).ok().filter(|scale| *scale <= 22);
        let Some(scale) = scale else { return Some(None) };
        let scaled = mantissa * 10u128.pow(scale);
        let figures = (scaled + (1 << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift;
        (figures < limit).then_some(Some((figures as u64, exponent)))
    })?
}

#[cfg(test)]
mod tests {
    use super::write_general;

    #[test]
    fn floats_are_written_as_the_c_library_writes_them() {
        let edges =
            [0.0, -0.0, 0.1 + 0.2, 1e15, 999999999999999.9, 1e-5, 0.0001, 0.5, 2.5, 1e300, 5e-324, f64::INFINITY];
        let spread = (1..20_000u64)
            .map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (n % 60)) as f64 / 10f64.powi(n as i32 % 24));
        for x in edges.into_iter().chain(spread) {
            for digits in [1, 6, 15, 17] {
                let (mut ours, mut theirs) = (Vec::new(), [0u8; 64]);
                write_general(x, digits, &mut ours);
                // SAFETY: the buffer has the size given, and the format takes an int and a double.
                let length =
                    unsafe { libc::snprintf(theirs.as_mut_ptr().cast(), 64, c"%.*g".as_ptr(), digits as i32, x) };
                assert_eq!(String::from_utf8_lossy(&ours), String::from_utf8_lossy(&theirs[..length as usize]));
            }
        }
    }
}
