//! Numbers to and from text, by C's rules. Unlike a cast, these read as much as they can and never fail.

use crate::functions::c_string;
use crate::functions::string::Text;
use crate::native::Library;
use crate::{Fault, natives, text};

/// The greatest width or precision.
const WIDEST: u32 = 65_535;

/// A number that was read from the start of a text.
struct Prefix<T> {
    value: T,
    /// How many bytes it took, which is 0 if there was none. `None` if it is out of range, or the base is.
    used: Option<usize>,
}

impl<T> Prefix<T> {
    fn reporting(self, used: &mut i32) -> T {
        *used = self.used.map_or(-1, |used| used as i32);
        self.value
    }

    /// Stores the number if there was one, and gives what `parseNumber` returns.
    fn store(self, place: &mut T) -> i32 {
        let Some(used @ 1..) = self.used else { return -1 };
        *place = self.value;
        used as i32
    }
}

/// A sign and digits. A magnitude beyond 64 bits comes out as 2^64.
fn integer(text: &[u8], base: i32) -> Prefix<i128> {
    if !matches!(base, 0 | 2..=36) {
        return Prefix { value: 0, used: None };
    }
    let signed = &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count()..];
    let unsigned = signed.strip_prefix(b"-").or(signed.strip_prefix(b"+")).unwrap_or(signed);
    let (radix, digits) = match (base, unsigned) {
        (0 | 16, [b'0', b'x' | b'X', first, ..]) if first.is_ascii_hexdigit() => (16, &unsigned[2..]),
        (0, [b'0', ..]) => (8, unsigned),
        (0, _) => (10, unsigned),
        _ => (base as u32, unsigned),
    };
    let (count, magnitude) =
        digits.iter().map_while(|byte| char::from(*byte).to_digit(radix)).fold((0, 0i128), |(count, sum), digit| {
            (count + 1, (sum * i128::from(radix) + i128::from(digit)).min(1 << 64))
        });
    let used = if count == 0 { 0 } else { text.len() - digits.len() + count };
    Prefix { value: if signed.starts_with(b"-") { -magnitude } else { magnitude }, used: Some(used) }
}

fn signed(text: &[u8], base: i32) -> Prefix<i64> {
    let Prefix { value, used } = integer(text, base);
    let clamped = value.clamp(i64::MIN.into(), i64::MAX.into());
    Prefix { value: clamped as i64, used: used.filter(|_| clamped == value) }
}

fn unsigned(text: &[u8], base: i32) -> Prefix<u64> {
    match integer(text, base) {
        Prefix { value, .. } if value.abs() > u64::MAX.into() => Prefix { value: u64::MAX, used: None },
        Prefix { value, used } => Prefix { value: value as u64, used },
    }
}

fn float(text: &[u8]) -> Prefix<f64> {
    let (terminated, mut end) = (c_string(text), std::ptr::null_mut());
    // SAFETY: the string ends in zero.
    let value = unsafe { libc::strtod(terminated.as_ptr(), &mut end) };
    let used = end.addr() - terminated.as_ptr().addr();
    let mut figures = text[..used].iter().take_while(|byte| !b"eEpPnN".contains(byte));
    let in_range = value.is_normal() || !figures.any(|byte| matches!(byte, b'1'..=b'9'));
    Prefix { value, used: in_range.then_some(used) }
}

/// In a `ustring`, commas may group the digits before the point.
fn grouped<T>(text: Text, read: impl Fn(&[u8]) -> Prefix<T>) -> Prefix<T> {
    let bytes: &[u8] = text.bytes;
    if !text.unicode {
        return read(bytes);
    }
    let groups = |at: usize| {
        bytes[at] == b','
            && at > 0
            && bytes[at - 1].is_ascii_digit()
            && bytes.get(at + 1).is_some_and(u8::is_ascii_digit)
    };
    let whole = (0..bytes.len()).take_while(|at| groups(*at) || matches!(bytes[*at], b'0'..=b'9' | b'-')).count();
    let kept: Vec<_> = (0..bytes.len()).filter(|at| *at >= whole || !groups(*at)).collect();
    let Prefix { value, used } = read(&kept.iter().map(|at| bytes[*at]).collect::<Vec<_>>());
    Prefix { value, used: used.map(|used| used.checked_sub(1).map_or(0, |last| kept[last] + 1)) }
}

fn allowed(count: u32, what: &str) -> Result<usize, Fault> {
    if count <= WIDEST {
        Ok(count as usize)
    } else {
        Err(Fault::new(format!("a {what} of {count} is too large: the most is {WIDEST}")))
    }
}

fn general(value: f64) -> Vec<u8> {
    let mut out = Vec::new();
    text::write_general(value, 6, &mut out);
    out
}

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: "",
    natives: natives! {
        /// A whole number as text.
        "public rstring formatNumber(int64 value)"
        fn format_integer(value: i64) -> String {
            value.to_string()
        }

        /// A whole number as text, with spaces in front to fill `width`.
        "public rstring formatNumber(int64 value, uint32 width)"
        fn format_padded(value: i64, width: u32) -> Result<String, Fault> {
            allowed(width, "width").map(|width| format!("{value:width$}"))
        }

        /// A number as text, to six significant digits.
        "public rstring formatNumber(float64 value)"
        fn format_general(value: f64) -> Vec<u8> {
            general(value)
        }

        /// A number as text, with `precision` digits after the point and spaces in front to fill `width`.
        "public rstring formatNumber(float64 value, uint32 width, uint32 precision, boolean scientific)"
        fn format_fixed(value: f64, width: u32, precision: u32, scientific: bool) -> Result<String, Fault> {
            let (width, precision) = (allowed(width, "width")?, allowed(precision, "precision")?);
            let text = if !value.is_finite() {
                String::from_utf8_lossy(&general(value)).into_owned()
            } else if scientific {
                // No float has more digits than this, and Rust cannot be asked for as many as it can for plain form.
                let exact = precision.min(800);
                let text = format!("{value:.exact$e}");
                let (figures, exponent) = text.split_once('e').unwrap_or_default();
                format!("{figures}{}e{:+03}", "0".repeat(precision - exact), exponent.parse().unwrap_or(0))
            } else {
                format!("{value:.precision$}")
            };
            Ok(format!("{text:>width$}"))
        }

        /// Reads a whole number from the start of a text, and returns how many characters it took, or -1.
        "<string T> public int32 parseNumber(mutable int64 number, T text)"
        fn parse_integer(number: &mut i64, text: Text) -> i32 {
            grouped(text, |bytes| signed(bytes, 10)).store(number)
        }

        /// Reads a whole number in a base from 2 to 36, and returns how many characters it took, or -1.
        "public int32 parseNumber(mutable int64 number, rstring text, int32 base)"
        fn parse_in_base(number: &mut i64, text: &[u8], base: i32) -> i32 {
            signed(text, base).store(number)
        }

        /// Reads a number from the start of a text, and returns how many characters it took, or -1.
        "<string T> public int32 parseNumber(mutable float64 number, T text)"
        fn parse_float(number: &mut f64, text: Text) -> i32 {
            grouped(text, float).store(number)
        }

        /// The whole number at the start of a text, or 0; with base 0, a leading `0x` or `0` gives the base.
        "public int64 strtoll(rstring text, int32 base)"
        fn to_signed(text: &[u8], base: i32) -> i64 {
            signed(text, base).value
        }

        /// The whole number at the start of a text; `used` becomes the bytes it took, or -1 if it is out of range.
        "public int64 strtoll(rstring text, int32 base, mutable int32 used)"
        fn to_signed_counting(text: &[u8], base: i32, used: &mut i32) -> i64 {
            signed(text, base).reporting(used)
        }

        /// The unsigned number at the start of a text, or 0; with base 0, a leading `0x` or `0` gives the base.
        "public uint64 strtoull(rstring text, int32 base)"
        fn to_unsigned(text: &[u8], base: i32) -> u64 {
            unsigned(text, base).value
        }

        /// The unsigned number at the start of a text; `used` becomes the bytes it took, or -1 if it is out of range.
        "public uint64 strtoull(rstring text, int32 base, mutable int32 used)"
        fn to_unsigned_counting(text: &[u8], base: i32, used: &mut i32) -> u64 {
            unsigned(text, base).reporting(used)
        }

        /// The number at the start of a text, or 0.
        "public float64 strtod(rstring text)"
        fn to_float(text: &[u8]) -> f64 {
            float(text).value
        }

        /// The number at the start of a text; `used` becomes the bytes it took, or -1 if it is out of range.
        "public float64 strtod(rstring text, mutable int32 used)"
        fn to_float_counting(text: &[u8], used: &mut i32) -> f64 {
            float(text).reporting(used)
        }
    },
};
