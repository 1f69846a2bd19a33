//! Between rows, which have the layout of memory, and values, which a checkpoint can hold.
//!
//! This is the slow twin of the code that the compiler generates to send and receive a row.

use splume_types::{Repr, Type};
use splume_value::{Owned, Str, Value, binary};

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
}

pub(crate) fn from_row(ty: Type, row: &[u8], side: &[u8]) -> Value {
    let row = &row[..ty.size()];
    let beside = || side.get(word(row) as usize..).unwrap_or_default();
    match ty.repr() {
        Repr::Int { .. } => Value::wrapped(word(row) as i64, ty),
        Repr::Float { bytes: 4 } => Value::Float(f32::from_bits(word(row) as u32).into()),
        Repr::Float { .. } => Value::Float(f64::from_bits(word(row))),
        Repr::Str if usize::from(row[15]) <= Str::INLINE => Value::Str(row[..usize::from(row[15])].to_vec()),
        Repr::Str => Value::Str(beside().iter().take((word(&row[8..]) & !Str::FLAGS) as usize).copied().collect()),
        Repr::Struct(fields) => {
            Value::Struct(fields.iter().map(|field| from_row(field.ty, &row[field.offset..], side)).collect())
        }
        Repr::List(_) | Repr::Table(_) | Repr::Handle => {
            let mut value = Owned::default_of(ty);
            binary::read(&mut beside(), value.get_mut());
            value.get().into()
        }
    }
}

pub(crate) fn to_row(value: splume_value::Ref, row: &mut [u8], side: &mut Vec<u8>) {
    let ty = value.ty();
    let words = match ty.repr() {
        Repr::Struct(fields) => {
            return fields
                .iter()
                .zip(value.fields())
                .for_each(|(field, value)| to_row(value, &mut row[field.offset..], side));
        }
        Repr::Int { .. } => [value.int() as u64, 0],
        Repr::Float { bytes: 4 } => [(value.float() as f32).to_bits().into(), 0],
        Repr::Float { .. } => [value.float().to_bits(), 0],
        Repr::Str if value.str().len() <= Str::INLINE => Str::words_for(value.str(), 0),
        Repr::Str => {
            ([side.len() as u64, value.str().len() as u64 | Str::BORROWED], side.extend_from_slice(value.str())).0
        }
        Repr::List(_) | Repr::Table(_) | Repr::Handle => ([side.len() as u64; 2], binary::write(value, side)).0,
    };
    row[..ty.size()].copy_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..ty.size()]);
}
