//! Finds messages, checks them, and reads their fields into a tuple.

use super::{SOH, Shape, checksum, tags};
use crate::read::{BadRow, set_string};
use crate::table::{Form, cell, time};
use splume_types::Kind;
use splume_value::text::excerpt;
use splume_value::{Mut, Value};

const START: &[u8] = b"8=FIX";
/// `10=`, three digits and the separator.
const TRAILER: usize = 7;
/// The first two fields fit in this.
const HEADER: usize = 40;

enum Framed {
    /// With its length and its separator.
    Whole(usize, u8),
    Unfinished,
    Wrong(&'static str),
}

fn frame(text: &[u8]) -> Framed {
    if !text.starts_with(START) {
        return if START.starts_with(text) {
            Framed::Unfinished
        } else {
            Framed::Wrong("a message starts with `8=FIX`")
        };
    }
    let head = &text[..text.len().min(HEADER)];
    let first = head.iter().position(|byte| matches!(*byte, SOH | b'|'));
    let second = first.and_then(|at| Some(at + 1 + head[at + 1..].iter().position(|byte| *byte == head[at])?));
    let (first, second, separator) = match first.zip(second) {
        Some((first, second)) => (&head[..first], &head[first + 1..second], head[first]),
        None if head.len() < HEADER => return Framed::Unfinished,
        None => (head, head, SOH),
    };
    let Some(body) = second.strip_prefix(b"9=").and_then(cell::integer::<u32>) else {
        return Framed::Wrong("the second field of a message is its length, 9");
    };
    let end = first.len() + second.len() + 2 + body as usize;
    match text.get(end - 1..end + TRAILER) {
        Some(&[before, b'1', b'0', b'=', _, _, _, after]) if [before, after] == [separator; 2] => {
            Framed::Whole(end + TRAILER, separator)
        }
        // A wrong length must not hold back the messages that follow.
        None if next_start(text).is_none_or(|next| !has_trailer(&text[..next])) => Framed::Unfinished,
        _ => Framed::Wrong("the checksum, 10, is not where the message's length says"),
    }
}

fn has_trailer(text: &[u8]) -> bool {
    matches!(text.trim_ascii_end(), [.., SOH | b'|', b'1', b'0', b'=', _, _, _, SOH | b'|'])
}

/// Where the next message starts, after the first byte. A field such as `58=FIX` does not count.
pub(crate) fn next_start(text: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(text, START).find(|at| *at > 0 && !text[at - 1].is_ascii_digit())
}

pub(crate) fn whole_messages(text: &[u8]) -> usize {
    let next = |at: &usize| {
        let rest = text[*at..].trim_ascii_start();
        let length = match frame(rest) {
            Framed::Whole(length, _) => length,
            Framed::Unfinished => return None,
            Framed::Wrong(_) => next_start(rest)?,
        };
        Some(text.len() - rest.len() + length)
    };
    std::iter::successors(Some(0), next).last().unwrap_or(0)
}

pub(crate) fn read(text: &[u8], at: usize, row: Mut) -> Result<usize, BadRow> {
    let rest = &text[at..];
    let bad = |length: usize, (attribute, cause): Mistake| {
        let cause = format!("{cause}, in `{}`", excerpt(&rest[..length]).replace("\u{1}", "|").replace("\\x01", "|"));
        BadRow { at, reach: at, resume: at + length, attribute, cause, unfinished: false }
    };
    let skipped = |cause: &str| bad(next_start(rest).unwrap_or(rest.len()), (None, cause.into()));
    let (length, separator) = match frame(rest) {
        Framed::Whole(length, separator) => (length, separator),
        Framed::Unfinished => return Err(skipped("the message is shorter than its length says")),
        Framed::Wrong(cause) => return Err(skipped(cause)),
    };
    let (sum, given) = (checksum(&rest[..length - TRAILER], separator), &rest[length - 4..length - 1]);
    if cell::integer(given) != Some(sum) {
        return Err(bad(length, (None, format!("the checksum is {}, and should be {sum:03}", excerpt(given)))));
    }
    let read =
        split(&rest[..length], separator).and_then(|fields| fill(&mut &fields[..], &[&Shape::of(row.ty())], row));
    read.map(|()| at + length).map_err(|mistake| bad(length, mistake))
}

type Mistake = (Option<&'static str>, String);
type Field<'a> = (u32, &'a [u8]);

fn split(mut text: &[u8], separator: u8) -> Result<Vec<Field<'_>>, Mistake> {
    let mut fields: Vec<Field> = Vec::with_capacity(32);
    while !text.is_empty() {
        let equals = text.iter().position(|byte| !byte.is_ascii_digit()).filter(|at| text[*at] == b'=');
        let field = equals.and_then(|equals| {
            let (tag, rest) = (cell::integer(&text[..equals])?, &text[equals + 1..]);
            let given = fields.last().filter(|last| Some(last.0) == tags::length_of(tag));
            let length = given
                .map_or_else(|| rest.iter().position(|byte| *byte == separator), |given| cell::integer(given.1))?;
            (*rest.get(length)? == separator).then(|| ((tag, &rest[..length]), &rest[length + 1..]))
        });
        let (field, rest) = field.ok_or_else(|| (None, format!("field {} is not `tag=value`", fields.len() + 1)))?;
        fields.push(field);
        text = rest;
    }
    Ok(fields)
}

/// Reads the fields of a message or of a group's entry, whose shape is the last of `shapes`. An entry ends where its
/// first field comes again, or at one that only a tuple around it has.
fn fill(fields: &mut &[Field], shapes: &[&Shape], mut row: Mut) -> Result<(), Mistake> {
    let (Some((shape, outer)), Some(&(first, _))) = (shapes.split_last(), fields.first()) else { return Ok(()) };
    let (few, count) = (&mut [false; 64][..], fields.len());
    let mut many = vec![false; if shape.0.len() > few.len() { shape.0.len() } else { 0 }];
    let seen = if many.is_empty() { few } else { &mut many[..] };
    while let [(tag, text), rest @ ..] = *fields {
        let index = shape.position(*tag);
        let is_next = *tag == first && fields.len() < count || index.is_some_and(|index| seen[index]);
        if !outer.is_empty() && (is_next || index.is_none() && outer.iter().any(|it| it.position(*tag).is_some())) {
            break;
        }
        *fields = rest;
        let Some(index) = index.filter(|index| !std::mem::replace(&mut seen[*index], true)) else { continue };
        let (attribute, mut place) = (&row.ty().attributes()[index], row.reborrow().field(index));
        let wrong = |cause| (Some(&*attribute.name), cause);
        let Some(entry) = &shape.0[index].1 else {
            value(text, cell::filled(place)).ok_or_else(|| wrong(complaint(attribute.ty.required(), text)))?;
            continue;
        };
        let (shapes, start) = ([shapes, &[entry]].concat(), fields.first().map(|it| it.0));
        let count: u32 = cell::integer(text).ok_or_else(|| wrong(format!("`{}` is not a count", excerpt(text))))?;
        for found in 0..count {
            let before = fields.len();
            if fields.first().map(|it| it.0) == start {
                fill(fields, &shapes, place.push())?;
            }
            if fields.len() == before {
                return Err(wrong(format!("the group has {found} entries, and says that it has {count}")));
            }
        }
    }
    Ok(())
}

fn complaint(ty: splume_types::Type, text: &[u8]) -> String {
    match ty.kind() {
        Kind::Boolean => format!("expected `Y` or `N`, found `{}`", excerpt(text)),
        Kind::Timestamp => format!("expected a time such as `20240301-09:00:05.250`, found `{}`", excerpt(text)),
        _ => cell::complaint(&Form::Plain, ty, text),
    }
}

fn value(text: &[u8], mut place: Mut) -> Option<()> {
    match place.ty().kind() {
        Kind::RString(_) | Kind::UString | Kind::Blob => set_string(place, text),
        Kind::Boolean => place.set(&Value::Int([b"N", b"Y"].iter().position(|it| *it == text)? as i64)),
        Kind::Timestamp => {
            let (date, clock) = text.split_at_checked(8)?;
            let clock = if clock.is_empty() { b"00:00:00" } else { clock.strip_prefix(b"-")? };
            let (seconds, nanos) =
                time::parse(&[&date[..4], b"-", &date[4..6], b"-", &date[6..], b" ", clock].concat())?;
            place.reborrow().field(0).set(&Value::Int(seconds));
            place.field(1).set(&Value::Int(nanos.into()));
        }
        _ => cell::read(&Form::Plain, text, place)?,
    }
    Some(())
}
