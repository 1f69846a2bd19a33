//! IEEE decimal floating point, of 7, 16 or 34 digits.
//!
//! A decimal lies in memory as its IEEE encoding exclusive-or that of `0`, so that zeros are the default value.
//! It keeps its trailing zeros, as money wants; equality, order and hashing look past them.

use crate::{Mut, Ref, Value};
use dec::{Context, Decimal32, Decimal64, Decimal128, Rounding};
use splume_types::Type;
use std::fmt;

/// Has room for 36 digits.
pub type Number = dec::Decimal<12>;

const ZERO_32: u32 = 0x2250_0000;
const ZERO_64: u64 = 0x2238 << 48;
const ZERO_128: u128 = 0x2208 << 112;

/// A decimal of any width, unpacked for arithmetic.
#[derive(Clone, Copy)]
pub struct Decimal {
    pub number: Number,
    ty: Type,
}

impl Decimal {
    /// Rounds `number` to the decimal type `ty`.
    pub fn new(number: Number, ty: Type) -> Decimal {
        Decimal { number, ty }.compute(|context, x| context.plus(x))
    }

    pub fn of(value: Ref) -> Decimal {
        let word = |index| value.field(index).int() as u64;
        let number = match value.ty().size() {
            4 => Decimal32::from_le_bytes((word(0) as u32 ^ ZERO_32).to_le_bytes()).into(),
            8 => Decimal64::from_le_bytes((word(0) ^ ZERO_64).to_le_bytes()).into(),
            _ => {
                let bits = u128::from(word(1)) << 64 | u128::from(word(0));
                Decimal128::from_le_bytes((bits ^ ZERO_128).to_le_bytes()).into()
            }
        };
        Decimal { number, ty: value.ty() }
    }

    /// Writes it to a place of any decimal type.
    pub fn store(self, mut place: Mut) {
        let bits: u128 = match place.ty().size() {
            4 => (u32::from_le_bytes(self.number.to_decimal32().to_le_bytes()) ^ ZERO_32).into(),
            8 => (u64::from_le_bytes(self.number.to_decimal64().to_le_bytes()) ^ ZERO_64).into(),
            _ => u128::from_le_bytes(self.number.to_decimal128().to_le_bytes()) ^ ZERO_128,
        };
        for index in 0..place.ty().fields().len() {
            place.reborrow().field(index).set(&Value::Int((bits >> (64 * index)) as i64));
        }
    }

    /// `None` unless the text is a number. One too large for the type is infinite.
    pub fn parse(text: &[u8], ty: Type) -> Option<Decimal> {
        Some(Decimal { number: context(ty).parse(text).ok()?, ty })
    }

    /// The decimal nearest to the exact value of a float.
    pub fn from_float(x: f64, ty: Type) -> Decimal {
        let nearest = Decimal::parse(format!("{x:.*e}", digits(ty) - 1).as_bytes(), ty);
        nearest.unwrap_or(Decimal { number: Number::nan(), ty }).reduced()
    }

    pub fn to_float(self) -> f64 {
        self.number.to_string().parse().unwrap_or(f64::NAN)
    }

    /// The whole part. It saturates, and NaN is 0.
    pub fn to_integer(self) -> i128 {
        let whole = self.rounded(Rounding::Down).number;
        let beyond = if whole.is_negative() { i128::MIN } else { i128::MAX };
        match whole {
            _ if whole.is_nan() || whole.is_zero() => 0,
            _ if whole.is_infinite() || whole.exponent() > 38 => beyond,
            _ => whole.to_standard_notation_string().parse().unwrap_or(beyond),
        }
    }

    /// Applies an operation at this type's precision, rounding halves to even.
    pub fn compute(mut self, operation: impl FnOnce(&mut Context<Number>, &mut Number)) -> Decimal {
        operation(&mut context(self.ty), &mut self.number);
        self
    }

    /// The integer that it rounds to.
    pub fn rounded(self, rounding: Rounding) -> Decimal {
        self.compute(|context, x| {
            context.set_rounding(rounding);
            context.round(x);
        })
    }

    /// The same value with no trailing zeros.
    pub fn reduced(self) -> Decimal {
        self.compute(|context, x| context.reduce(x))
    }

    /// Bits that equal values share.
    pub(crate) fn key(self) -> u128 {
        match self.number {
            number if number.is_zero() => 0,
            number if number.is_nan() => u128::MAX,
            _ => u128::from_le_bytes(self.reduced().number.to_decimal128().to_le_bytes()),
        }
    }
}

/// What a decimal's bits are exclusive-ored with in memory.
fn zero(ty: Type) -> u128 {
    match ty.size() {
        4 => ZERO_32.into(),
        8 => ZERO_64.into(),
        _ => ZERO_128,
    }
}

/// A decimal's IEEE encoding, least significant byte first.
pub fn to_interchange(value: Ref) -> Vec<u8> {
    let bits = value.fields().enumerate().map(|(index, word)| u128::from(word.int() as u64) << (64 * index));
    (bits.sum::<u128>() ^ zero(value.ty())).to_le_bytes()[..value.ty().size()].to_vec()
}

pub fn from_interchange(bytes: &[u8], mut place: Mut) {
    let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u128::from(*byte)) ^ zero(place.ty());
    for index in 0..place.ty().fields().len() {
        place.reborrow().field(index).set(&Value::Int((bits >> (64 * index)) as i64));
    }
}

fn digits(ty: Type) -> usize {
    match ty.size() {
        4 => 7,
        8 => 16,
        _ => 34,
    }
}

fn context(ty: Type) -> Context<Number> {
    let greatest = match ty.size() {
        4 => 96,
        8 => 384,
        _ => 6144,
    };
    let mut context = Context::<Number>::default();
    context.set_rounding(Rounding::HalfEven);
    context.set_precision(digits(ty)).expect("a `Number` has room for every type's digits");
    context.set_max_exponent(greatest).and(context.set_min_exponent(1 - greatest)).expect("IEEE's exponents are valid");
    context
}

/// It has an exponent where a float of as many digits would.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (number, sign) = (self.number, if self.number.is_negative() { "-" } else { "" });
        let magnitude = number.exponent() + number.digits() as i32 - 1;
        if number.is_nan() {
            f.write_str("nan")
        } else if number.is_infinite() {
            write!(f, "{sign}inf")
        } else if number.is_zero() && !(-4..=0).contains(&magnitude) {
            write!(f, "{sign}0")
        } else if (-4..digits(self.ty) as i32).contains(&magnitude) {
            f.write_str(&number.to_standard_notation_string())
        } else {
            let figures: String = number.coefficient_digits().iter().map(|digit| char::from(b'0' + digit)).collect();
            let (first, rest) = figures.trim_end_matches('0').split_at(1);
            write!(f, "{sign}{first}{}{rest}e{magnitude:+03}", if rest.is_empty() { "" } else { "." })
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Equality, Owned, hash, text};
    use splume_types::Type;

    fn read(text: &str, ty: Type) -> Owned {
        let mut value = Owned::default_of(ty);
        text::from_bytes(text.as_bytes(), value.get_mut()).unwrap();
        value
    }

    #[test]
    fn equal_values_have_one_hash_and_keep_their_own_digits() {
        for ty in [Type::decimal32(), Type::decimal64(), Type::decimal128()] {
            assert_eq!(text::to_bytes(Owned::default_of(ty).get()), b"0");
            for texts in [["0", "-0.00"], ["1.5", "1.500"], ["-1200", "-1200.0"], ["1e+40", "1e+40"]] {
                let [a, b] = texts.map(|text| read(text, ty));
                assert!(a.get().equals(b.get(), Equality::Operator) && a.get().equals(b.get(), Equality::Key));
                assert_eq!(hash::routing_hash(a.get()), hash::routing_hash(b.get()));
                assert_eq!([&a, &b].map(|value| text::to_bytes(value.get())), texts.map(str::as_bytes));
            }
        }
    }
}
