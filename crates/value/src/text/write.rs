//! Values to text.

use super::write_general;
use crate::{Decimal, Ref};
use splume_types::{Class, Kind};

const HEX: &[u8; 16] = b"0123456789abcdef";

pub fn to_bytes(value: Ref) -> Vec<u8> {
    let mut out = Vec::new();
    write(value, &mut out);
    out
}

pub fn write(value: Ref, out: &mut Vec<u8>) {
    let mut number = itoa::Buffer::new();
    match value.ty().kind() {
        Kind::Void | Kind::Null => out.extend_from_slice(b"null"),
        Kind::Boolean => out.extend_from_slice(if value.int() != 0 { b"true" } else { b"false" }),
        Kind::Int { signed: true, .. } => out.extend_from_slice(number.format(value.int()).as_bytes()),
        Kind::Int { .. } => out.extend_from_slice(number.format(value.int() as u64).as_bytes()),
        Kind::Float(bits) => write_general(value.float(), if *bits == 32 { 6 } else { 15 }, out),
        Kind::RString(_) | Kind::UString => write_quoted(value.str(), out),
        Kind::Decimal(_) => out.extend_from_slice(Decimal::of(value).to_string().as_bytes()),
        Kind::Blob => {
            out.extend(value.str().iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|n| HEX[usize::from(n)]));
        }
        Kind::Xml(_) => {
            write_quoted(value.str(), out);
            out.push(b'x');
        }
        Kind::Optional(_) if value.field(0).int() == 0 => out.extend_from_slice(b"null"),
        // IBM Streams sets no precision for an optional float, so it has that of C++.
        Kind::Optional(inner) if inner.is(Class::Float) => write_general(value.field(1).float(), 6, out),
        Kind::Optional(_) => write(value.field(1), out),
        Kind::Enum(names) => out.extend_from_slice(names[value.int() as usize].as_bytes()),
        Kind::Timestamp | Kind::Complex(_) => enclosed(b"()", value.fields(), out, write),
        Kind::List(..) => enclosed(b"[]", value.elements(), out, write),
        Kind::Set(..) => enclosed(b"{}", value.elements().map(|entry| entry.field(0)), out, write),
        Kind::Map(..) => enclosed(b"{}", value.elements(), out, |entry, out| {
            write(entry.field(0), out);
            out.push(b':');
            write(entry.field(1), out);
        }),
        Kind::Tuple(attributes) => {
            enclosed(b"{}", attributes.iter().zip(value.fields()), out, |(attribute, field), out| {
                out.extend_from_slice(attribute.name.as_bytes());
                out.push(b'=');
                write(field, out);
            })
        }
        Kind::Ring(_) | Kind::Handle(_) => out.extend_from_slice(format!("<{}>", value.ty()).as_bytes()),
    }
}

fn enclosed<T>(brackets: &[u8; 2], parts: impl Iterator<Item = T>, out: &mut Vec<u8>, write: impl Fn(T, &mut Vec<u8>)) {
    out.push(brackets[0]);
    for (index, part) in parts.enumerate() {
        out.extend((index > 0).then_some(b','));
        write(part, out);
    }
    out.push(brackets[1]);
}

/// Writes a string as a literal.
pub fn write_quoted(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|byte| matches!(byte, ..0x20 | 0x7f | b'"' | b'\\')) {
        out.extend_from_slice(&text[..at]);
        match b"\"\\\x07\x08\x0c\n\r\t\x0b\0".iter().position(|special| *special == text[at]) {
            Some(index) => out.extend_from_slice(&[b'\\', b"\"\\abfnrtv0"[index]]),
            None => out.extend_from_slice(format!("\\u{:04x}", text[at]).as_bytes()),
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}
