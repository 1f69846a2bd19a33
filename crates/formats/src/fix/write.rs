//! A tuple as a message.

use super::{SOH, Shape, checksum, tags};
use crate::table::{Form, cell};
use splume_types::Kind;
use splume_value::Ref;
use std::io::Write;

const BEGIN_STRING: u32 = 8;
const MESSAGE_TYPE: u32 = 35;
/// The fields that have a place of their own.
const FRAME: [u32; 4] = [BEGIN_STRING, 9, 10, MESSAGE_TYPE];

/// `attributes` are the positions of those to write.
pub(crate) fn write(row: Ref, attributes: &[usize], out: &mut Vec<u8>) {
    let (shape, start, mut body) = (Shape::of(row.ty()), out.len(), Vec::with_capacity(256));
    let written = |tag| shape.position(tag).filter(|at| attributes.contains(at));
    let rest = attributes.iter().copied().filter(|at| !FRAME.contains(&shape.0[*at].0));
    fields(&shape, row, written(MESSAGE_TYPE).into_iter().chain(rest), &mut body);
    fields(&shape, row, written(BEGIN_STRING).into_iter(), out);
    if out.len() == start {
        out.extend(b"8=FIX.4.4\x01");
    }
    put(9, itoa::Buffer::new().format(body.len()).as_bytes(), out);
    out.extend_from_slice(&body);
    let sum = checksum(&out[start..], SOH);
    put(10, &[sum / 100, sum / 10 % 10, sum % 10].map(|digit| b'0' + digit), out);
}

#[inline]
fn put(tag: u32, text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(tag).as_bytes());
    out.push(b'=');
    out.extend_from_slice(text);
    out.push(SOH);
}

/// FIX has no empty fields, so what is null or empty is left out.
fn fields(shape: &Shape, tuple: Ref, attributes: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    let (mut text, is_length) =
        (Vec::with_capacity(64), |tag| shape.0.iter().any(|it| tags::length_of(it.0) == Some(tag)));
    for at in attributes {
        let ((tag, entry), Some(value)) = (&shape.0[at], cell::present(tuple.field(at))) else { continue };
        text.clear();
        match entry {
            Some(_) if value.elements().len() == 0 => {}
            Some(_) => _ = write!(text, "{}", value.elements().len()),
            None => plain(value, &mut text),
        }
        match tags::length_of(*tag) {
            _ if text.is_empty() || is_length(*tag) => continue,
            Some(length) => _ = write!(out, "{length}={}\x01", text.len()),
            // Text must not be able to begin another field.
            None => text.iter_mut().filter(|byte| **byte == SOH).for_each(|byte| *byte = b' '),
        }
        put(*tag, &text, out);
        if let Some(entry) = entry {
            value.elements().for_each(|it| fields(entry, it, 0..entry.0.len(), out));
        }
    }
}

fn plain(value: Ref, out: &mut Vec<u8>) {
    match value.ty().kind() {
        Kind::Blob => out.extend_from_slice(value.str()),
        Kind::Boolean => out.push(if value.int() == 0 { b'N' } else { b'Y' }),
        // No exponent is allowed.
        Kind::Float(32) => _ = write!(out, "{}", value.float() as f32),
        Kind::Float(_) => _ = write!(out, "{}", value.float()),
        Kind::Timestamp => {
            cell::write(&Form::Plain, value, out);
            out.retain(|byte| *byte != b'-');
            out.iter_mut().filter(|byte| matches!(byte, b' ' | b'T')).for_each(|byte| *byte = b'-');
        }
        _ => cell::write(&Form::Plain, value, out),
    }
}
