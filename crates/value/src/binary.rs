//! Values as bytes that do not depend on the layout in memory. Checkpoints and channels both use this form.
//!
//! Numbers are little-endian at their own width, lengths are LEB128, and a struct is its fields in order.

use crate::{Mut, Owned, Ref, Str, Value};
use splume_types::{Repr, Type};
use std::slice::from_raw_parts;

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

/// For a collection of this size, working out a [`Recipe`] pays.
const MANY: usize = 32;

/// How to write the values of one type without looking at it again. A checkpoint holds its worker up for this.
struct Recipe(Vec<(usize, Piece)>);

/// What lies at an offset.
enum Piece {
    /// Numbers with no padding between them, which are written as they are.
    Bytes(usize),
    Text,
    Collection(Type, Recipe),
}

impl Recipe {
    fn of(ty: Type) -> Recipe {
        let mut recipe = Recipe(Vec::new());
        recipe.add(ty, 0);
        recipe
    }

    fn add(&mut self, ty: Type, at: usize) {
        match (ty.repr(), self.0.last_mut()) {
            (Repr::Int { .. } | Repr::Float { .. }, Some((start, Piece::Bytes(size)))) if *start + *size == at => {
                *size += ty.size()
            }
            (Repr::Int { .. } | Repr::Float { .. }, _) => self.0.push((at, Piece::Bytes(ty.size()))),
            (Repr::Str, _) => self.0.push((at, Piece::Text)),
            (Repr::List(inner) | Repr::Table(inner), _) => self.0.push((at, Piece::Collection(ty, Recipe::of(*inner)))),
            (Repr::Struct(_) | Repr::Handle, _) => ty.fields().iter().for_each(|it| self.add(it.ty, at + it.offset)),
        }
    }

    /// `value` is of the type that this was made for.
    fn write(&self, value: Ref, out: &mut Vec<u8>) {
        for (offset, piece) in &self.0 {
            // SAFETY: each piece was found at its offset in the value's type, and a collection's elements lie in a row.
            unsafe {
                let at = value.address().add(*offset);
                match piece {
                    Piece::Bytes(size) => out.extend_from_slice(from_raw_parts(at, *size)),
                    Piece::Text => {
                        let text = &*at.cast::<Str>();
                        write_length(text.len(), out);
                        out.extend_from_slice(text);
                    }
                    Piece::Collection(ty, inner) => {
                        let mut elements = Ref::new(*ty, at).elements().peekable();
                        let count = elements.len();
                        write_length(count, out);
                        match (elements.peek(), &inner.0[..]) {
                            (Some(first), [(0, Piece::Bytes(size))]) if *size == first.ty().size() => {
                                out.extend_from_slice(from_raw_parts(first.address(), count * size))
                            }
                            _ => elements.for_each(|element| inner.write(element, out)),
                        }
                    }
                }
            }
        }
    }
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
        Repr::List(_) | Repr::Table(_) if value.elements().len() >= MANY && cfg!(target_endian = "little") => {
            Recipe::of(value.ty()).write(value, out)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_collection_is_written_as_its_elements_are() {
        let (small, wide) = (Type::uint8(), Type::int64());
        let nested = [("a", small), ("b", wide), ("c", wide), ("d", Type::rstring()), ("e", Type::list(wide))];
        let element = Type::tuple(nested);
        let part = |n: i64| {
            let (text, list) = ("x".repeat(n as usize), Value::List((0..n).map(Value::Int).collect()));
            Value::Struct(vec![Value::Int(n), Value::Int(-n), Value::Int(n << 40), Value::from(&*text), list])
        };
        let whole = Owned::new(Type::list(element), &Value::List((0..MANY as i64).map(part).collect()));
        let (mut quick, mut plain) = (Vec::new(), vec![MANY as u8]);
        write(whole.get(), &mut quick);
        whole.get().elements().for_each(|element| write(element, &mut plain));
        assert_eq!(quick, plain);
    }
}
