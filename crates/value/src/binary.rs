//! Values as bytes that do not depend on the layout in memory. Checkpoints and channels both use this form.
//!
//! Numbers are little-endian at their own width, lengths are LEB128, and a struct is its fields in order.

use crate::{Mut, Owned, Ref, Value};
use splume_types::Repr;

pub fn write_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

pub fn read_length(input: &mut &[u8]) -> Option<usize> {
    let mut length = 0;
    for shift in (0..63).step_by(7) {
        let byte = *input.split_off_first()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(length);
        }
    }
    None
}

pub fn write(value: Ref, out: &mut Vec<u8>) {
    match *value.ty().repr() {
        Repr::Int { bytes, .. } => out.extend_from_slice(&value.int().to_le_bytes()[..bytes as usize]),
        Repr::Float { bytes: 4 } => out.extend_from_slice(&(value.float() as f32).to_le_bytes()),
        Repr::Float { .. } => out.extend_from_slice(&value.float().to_le_bytes()),
        Repr::Str => {
            write_length(value.str().len(), out);
            out.extend_from_slice(value.str());
        }
        Repr::List(_) | Repr::Table(_) => {
            write_length(value.elements().len(), out);
            value.elements().for_each(|element| write(element, out));
        }
        Repr::Struct(_) | Repr::Handle => value.fields().for_each(|field| write(field, out)),
    }
}

/// Reads a value into a place that holds the default. `None` means that the bytes end too soon.
pub fn read(input: &mut &[u8], mut place: Mut) -> Option<()> {
    match *place.ty().repr() {
        Repr::Int { bytes, .. } => {
            let mut word = [0; 8];
            word[..bytes as usize].copy_from_slice(input.split_off(..bytes as usize)?);
            place.set(&Value::Int(i64::from_le_bytes(word)));
        }
        Repr::Float { bytes: 4 } => {
            place.set(&Value::Float(f32::from_le_bytes(*input.split_off(..4)?.as_array()?).into()))
        }
        Repr::Float { .. } => place.set(&Value::Float(f64::from_le_bytes(*input.split_off(..8)?.as_array()?))),
        Repr::Str => {
            let length = read_length(input)?;
            place.set_bytes(input.split_off(..length)?);
        }
        Repr::List(_) => (0..read_length(input)?).try_for_each(|_| read(input, place.push()))?,
        Repr::Table(entry) => {
            let mut key = Owned::default_of(entry.fields()[0].ty);
            for _ in 0..read_length(input)? {
                key.get_mut().reset();
                read(input, key.get_mut())?;
                read(input, place.entry(key.get()))?;
            }
        }
        Repr::Struct(_) | Repr::Handle => {
            (0..place.ty().fields().len()).try_for_each(|index| read(input, place.reborrow().field(index)))?;
        }
    }
    Some(())
}
