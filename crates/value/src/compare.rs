//! Equality and order, for values of any type. Generated code does the simple cases inline.

use crate::{Decimal, Ref};
use splume_types::{Class, Field, Kind, Repr, Type};
use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Equality {
    /// As `==` has it: NaN equals nothing.
    Operator,
    /// As tables have it: a key always finds itself.
    Key,
}

impl Equality {
    /// The fields that decide whether two structs are equal, or `None` if comparing fields does not decide it.
    pub fn fields(ty: Type) -> Option<&'static [Field]> {
        match (ty.kind(), ty.repr()) {
            // The machine's id takes no part.
            (Kind::Timestamp, Repr::Struct(fields)) => Some(&fields[..2]),
            (Kind::Decimal(_), _) => None,
            (_, Repr::Struct(fields)) => Some(fields),
            _ => None,
        }
    }
}

impl Ref<'_> {
    pub fn equals(self, other: Ref, how: Equality) -> bool {
        let same = |(a, b): (Ref, Ref)| a.equals(b, how);
        if let Some(fields) = Equality::fields(self.ty()) {
            return self.fields().zip(other.fields()).take(fields.len()).all(same);
        }
        match self.ty().repr() {
            Repr::Float { .. } if how == Equality::Key => {
                (self.float() + 0.0).to_bits() == (other.float() + 0.0).to_bits()
            }
            _ if how == Equality::Key && self.ty().is(Class::Decimal) => {
                Decimal::of(self).key() == Decimal::of(other).key()
            }
            Repr::List(_) | Repr::Table(_) if self.elements().len() != other.elements().len() => false,
            Repr::List(_) => self.elements().zip(other.elements()).all(same),
            Repr::Table(_) => self
                .elements()
                .all(|entry| other.find(entry.field(0)).is_some_and(|found| same((entry.field(1), found.field(1))))),
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }

    /// The order of two values of one ordered type; `None` if either is NaN.
    pub fn compare(self, other: Ref) -> Option<Ordering> {
        match self.ty().repr() {
            Repr::Int { signed: true, .. } => Some(self.int().cmp(&other.int())),
            Repr::Int { .. } => Some((self.int() as u64).cmp(&(other.int() as u64))),
            Repr::Float { .. } => self.float().partial_cmp(&other.float()),
            Repr::Str => Some(self.str()[..].cmp(other.str())),
            _ if self.ty().is(Class::Decimal) => Decimal::of(self).number.partial_cmp(&Decimal::of(other).number),
            _ => {
                let pairs = self.fields().zip(other.fields()).take(Equality::fields(self.ty())?.len());
                pairs
                    .map(|(a, b)| a.compare(b))
                    .find(|order| *order != Some(Ordering::Equal))
                    .unwrap_or(Some(Ordering::Equal))
            }
        }
    }
}
