//! How each type lies in memory. All bytes zero is the default value of every type.

use crate::{Kind, Type};

/// The few shapes that all types reduce to. Code that only moves values needs to know no more.
#[derive(Debug)]
pub enum Repr {
    Int {
        signed: bool,
        bytes: u32,
    },
    Float {
        bytes: u32,
    },
    /// Bytes: two words, which hold up to 15 bytes in place.
    Str,
    /// A pointer to the elements, and their number.
    List(Type),
    /// A pointer to a hash table of these entries, each a tuple of `key` and `value`.
    Table(Type),
    Struct(Vec<Field>),
    /// A pointer to a counted Rust value.
    Handle,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub ty: Type,
    pub offset: usize,
}

pub(crate) struct Layout {
    repr: Repr,
    size: usize,
    align: usize,
    counted: bool,
    weight: usize,
    depth: usize,
}

impl Layout {
    pub(crate) fn of(kind: &Kind) -> Layout {
        let plain = |repr, size: u32| Layout {
            repr,
            size: size as usize,
            align: size as usize,
            counted: false,
            weight: 1,
            depth: 0,
        };
        let counted = |repr, size, inner: Option<Type>| {
            let (weight, depth) = inner.map_or((1, 0), |inner| (inner.weight().saturating_add(1), inner.depth() + 1));
            Layout { repr, size, align: 8, counted: true, weight, depth }
        };
        let table = |key, value| {
            let entry = Type::tuple([("key", key), ("value", value)]);
            Layout { depth: entry.depth(), ..counted(Repr::Table(entry), 8, Some(entry)) }
        };
        match *kind {
            Kind::Void | Kind::Null => Layout::structure([]),
            Kind::Boolean => plain(Repr::Int { signed: false, bytes: 1 }, 1),
            Kind::Enum(_) => plain(Repr::Int { signed: false, bytes: 4 }, 4),
            Kind::Int { signed, bits } => plain(Repr::Int { signed, bytes: bits / 8 }, bits / 8),
            Kind::Float(bits) => plain(Repr::Float { bytes: bits / 8 }, bits / 8),
            Kind::Decimal(32) => Layout::structure([Type::uint32()]),
            Kind::Decimal(bits) => Layout::structure(vec![Type::uint64(); bits as usize / 64]),
            Kind::Complex(bits) => Layout::structure([Type::new(Kind::Float(bits)); 2]),
            // Seconds, nanoseconds and the machine's id.
            Kind::Timestamp => Layout::structure([Type::int64(), Type::uint32(), Type::int32()]),
            Kind::RString(_) | Kind::UString | Kind::Blob | Kind::Xml(_) => counted(Repr::Str, 16, None),
            Kind::List(element, _) => counted(Repr::List(element), 16, Some(element)),
            Kind::Set(element, _) => table(element, Type::unit()),
            Kind::Map(key, value, _) => table(key, value),
            Kind::Tuple(ref attributes) => Layout::structure(attributes.iter().map(|attribute| attribute.ty)),
            // Whether it is present, and the value, which is the default while it is not.
            Kind::Optional(inner) => Layout::structure([Type::boolean(), inner]),
            // The slots (a power of two of them), the position of the first element, and the number of elements.
            Kind::Ring(element) => Layout::structure([Type::list(element), Type::int64(), Type::int64()]),
            Kind::Handle(_) => counted(Repr::Handle, 8, None),
        }
    }

    /// Lays fields out in order, as C does.
    fn structure(types: impl IntoIterator<Item = Type>) -> Layout {
        let (mut fields, mut size, mut align, mut weight) = (Vec::new(), 0usize, 1, 1usize);
        for ty in types {
            let offset = size.next_multiple_of(ty.align());
            fields.push(Field { ty, offset });
            (size, align, weight) = (offset + ty.size(), align.max(ty.align()), weight.saturating_add(ty.weight()));
        }
        let counted = fields.iter().any(|field| field.ty.is_counted());
        let depth = fields.iter().map(|field| field.ty.depth() + 1).max().unwrap_or(0);
        Layout { repr: Repr::Struct(fields), size: size.next_multiple_of(align), align, counted, weight, depth }
    }
}

impl Type {
    #[inline]
    pub fn repr(self) -> &'static Repr {
        &self.0.layout.repr
    }

    /// In bytes, and a multiple of the alignment.
    #[inline]
    pub fn size(self) -> usize {
        self.0.layout.size
    }

    /// At most 8.
    pub fn align(self) -> usize {
        self.0.layout.align
    }

    /// Whether copying or dropping a value has to change a reference count.
    #[inline]
    pub fn is_counted(self) -> bool {
        self.0.layout.counted
    }

    /// How many types stand in this one when it is written out in full.
    pub fn weight(self) -> usize {
        self.0.layout.weight
    }

    /// How deeply the types inside this one nest.
    pub fn depth(self) -> usize {
        self.0.layout.depth
    }

    /// The fields of a type that lies in memory as a struct; other types have none.
    pub fn fields(self) -> &'static [Field] {
        if let Repr::Struct(fields) = self.repr() { fields } else { &[] }
    }
}
