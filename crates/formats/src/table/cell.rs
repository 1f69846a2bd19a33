//! One value of a table as text.

use super::{Form, decimal, time};
use splume_types::{Kind, Repr, Type};
use splume_value::{Mut, Ref, Value, text};
use std::io::Write;

pub fn boolean(text: &[u8]) -> Option<bool> {
    [false, true].into_iter().find(|truth| text.eq_ignore_ascii_case(if *truth { b"true" } else { b"false" }))
}

pub fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// As [`number`], but quicker for a few digits alone.
#[inline]
pub fn integer<T: std::str::FromStr + TryFrom<u64>>(text: &[u8]) -> Option<T> {
    let step = |sum: u64, byte: &u8| byte.is_ascii_digit().then(|| 10 * sum + u64::from(byte - b'0'));
    match (1..20).contains(&text.len()).then(|| text.iter().try_fold(0, step)) {
        Some(Some(sum)) => T::try_from(sum).ok(),
        _ => number(text),
    }
}

/// A number too large for its type is refused, and not taken for infinity.
fn float(text: &[u8], bits: u32) -> Option<f64> {
    let float = if bits == 32 { number::<f32>(text)?.into() } else { number::<f64>(text)? };
    (float.is_finite() || !text.iter().any(u8::is_ascii_digit)).then_some(float)
}

/// Programs that keep integers as floats write 12 as `12.0`.
fn whole_part(text: &[u8]) -> &[u8] {
    text.strip_suffix(b".0").unwrap_or(text)
}

/// An integer of one word or of two.
pub fn exact(value: Ref) -> i128 {
    match value.ty().repr() {
        Repr::Struct(_) => i128::from(value.field(0).int()) << 64 | i128::from(value.field(1).int() as u64),
        _ => value.int().into(),
    }
}

#[inline]
pub fn set_exact(mut place: Mut, number: i128) {
    if let Repr::Struct(_) = place.ty().repr() {
        place.reborrow().field(0).set(&Value::Int((number >> 64) as i64));
        place = place.field(1);
    }
    place.set(&Value::Int(number as i64));
}

/// Reads a value that is not NULL into a place that is not optional. Only a string keeps the blanks around it.
pub fn read(form: &Form, whole: &[u8], mut place: Mut) -> Option<()> {
    let text = whole.trim_ascii();
    let exact = match (form, place.ty().kind()) {
        (Form::Decimal { precision, scale }, _) => decimal::parse(text, *precision, *scale)?,
        (Form::Date, _) => {
            time::parse(text).filter(|it| it.0 % time::DAY == 0 && it.1 == 0)?.0.div_euclid(time::DAY).into()
        }
        (Form::Time(precision), _) => time::parse_ticks(text, *precision)?.into(),
        (_, Kind::Boolean) => boolean(text)?.into(),
        (_, &Kind::Int { signed: true, bits }) => {
            integer::<i64>(whole_part(text)).filter(|it| matches!(it >> (bits - 1), 0 | -1))?.into()
        }
        (_, &Kind::Int { bits, .. }) => integer::<u64>(whole_part(text)).filter(|it| it >> (bits - 1) <= 1)?.into(),
        (_, &Kind::Float(bits)) => return float(text, bits).map(|float| place.set(&Value::Float(float))),
        (_, Kind::RString(None) | Kind::UString) => {
            return crate::read::check_utf8(whole).ok().map(|()| place.set_bytes(whole));
        }
        (_, Kind::Timestamp) => {
            let (seconds, nanos) = time::parse(text)?;
            place.reborrow().field(0).set(&Value::Int(seconds));
            place = place.field(1);
            nanos.into()
        }
        _ => return text::from_bytes(text, place).ok(),
    };
    set_exact(place, exact);
    Some(())
}

/// Says why [`read`] has refused a text.
pub fn complaint(form: &Form, ty: Type, text: &[u8]) -> String {
    let wanted = match (form, ty.kind()) {
        _ if str::from_utf8(text).is_err() => return "its text is not in UTF-8; save the file as UTF-8".into(),
        (Form::Decimal { precision, scale }, _) => {
            format!("a number of at most {} digits before its point", precision - scale)
        }
        (Form::Date, _) => "a date such as `2024-03-01`".into(),
        (Form::Time(_), _) | (_, Kind::Timestamp) => "a time such as `2024-03-01 09:00:05.250`".into(),
        (_, Kind::Boolean) => "`true` or `false`".into(),
        (_, Kind::Int { signed: true, bits }) => format!("a whole number of {bits} bits"),
        (_, Kind::Float(_)) => "a number".into(),
        _ => ty.with_article(),
    };
    format!("expected {wanted}, found `{}`", text::excerpt(text))
}

/// Writes a value that is not optional, with no quotes.
pub fn write(form: &Form, value: Ref, out: &mut Vec<u8>) {
    match (form, value.ty().kind()) {
        (Form::Decimal { scale, .. }, _) => decimal::write(exact(value), *scale, out),
        (Form::Date, _) => time::write_date(value.int(), out),
        (Form::Time(precision), _) => time::write_ticks(value.int(), *precision, out),
        (Form::Row(_) | Form::Array(_), _) => super::write::json(form, value, out),
        (_, Kind::Int { signed: true, .. }) => {
            out.extend_from_slice(itoa::Buffer::new().format(value.int()).as_bytes())
        }
        (_, Kind::RString(_) | Kind::UString) => out.extend_from_slice(value.str()),
        (_, Kind::Float(_)) if value.float().is_infinite() => {
            out.extend_from_slice(if value.float() < 0.0 { b"-Infinity" } else { b"Infinity" });
        }
        (_, Kind::Float(32)) => _ = write!(out, "{:?}", value.float() as f32),
        (_, Kind::Float(_)) => _ = write!(out, "{:?}", value.float()),
        (_, Kind::Timestamp) => {
            let nanos = value.field(1).int() as u32;
            let precision = [3, 6].into_iter().find(|it| nanos.is_multiple_of(10u32.pow(9 - u32::from(*it))));
            time::write(value.field(0).int(), nanos, precision.unwrap_or(9), out);
        }
        _ => text::write(value, out),
    }
}

/// The value inside an optional; any other value is itself.
#[inline]
pub fn present(value: Ref) -> Option<Ref> {
    match value.ty().kind() {
        Kind::Optional(_) => (value.field(0).int() != 0).then(|| value.field(1)),
        _ => Some(value),
    }
}

/// Marks an optional as present, and gives the place of its value.
#[inline]
pub fn filled(mut place: Mut) -> Mut {
    if let Kind::Optional(_) = place.ty().kind() {
        place.reborrow().field(0).set(&Value::Int(1));
        return place.field(1);
    }
    place
}
