//! Types and their layout in memory.
//!
//! Types are structural and interned, so a [`Type`] is one pointer and equal types are the same pointer.
//! Generated code hands that pointer to the run-time library as the description of a value.

mod class;
mod display;
mod layout;

pub use class::Class;
pub use layout::{Field, Repr};

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Type(&'static Interned);

struct Interned {
    kind: Kind,
    layout: layout::Layout,
    /// The position of each attribute or enumerator by its name, where there are too many to search.
    positions: HashMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    pub name: String,
    pub ty: Type,
}

/// The most elements or bytes that a bounded type holds.
pub type Bound = Option<u32>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    /// The type of the literal `null`.
    Null,
    Boolean,
    Int {
        signed: bool,
        bits: u32,
    },
    Float(u32),
    Decimal(u32),
    /// By the width of each part.
    Complex(u32),
    Timestamp,
    RString(Bound),
    UString,
    Blob,
    Xml(Option<String>),
    Enum(Vec<String>),
    List(Type, Bound),
    Set(Type, Bound),
    Map(Type, Type, Bound),
    Tuple(Vec<Attribute>),
    Optional(Type),
    /// A queue with subscripts, for operators' state.
    Ring(Type),
    /// An opaque Rust value, by the name of its type.
    Handle(String),
}

macro_rules! simple_types {
    ($($name:ident = $kind:expr;)*) => {
        impl Type {
            $(pub fn $name() -> Type {
                static TYPE: LazyLock<Type> = LazyLock::new(|| Type::new($kind));
                *TYPE
            })*

            /// The type that this one word names.
            pub fn named(word: &str) -> Option<Type> {
                match word {
                    $(stringify!($name) => Some(Type::$name()),)*
                    _ => None,
                }
            }
        }
    };
}

simple_types! {
    void = Kind::Void;
    null = Kind::Null;
    boolean = Kind::Boolean;
    int8 = Kind::Int { signed: true, bits: 8 };
    int16 = Kind::Int { signed: true, bits: 16 };
    int32 = Kind::Int { signed: true, bits: 32 };
    int64 = Kind::Int { signed: true, bits: 64 };
    uint8 = Kind::Int { signed: false, bits: 8 };
    uint16 = Kind::Int { signed: false, bits: 16 };
    uint32 = Kind::Int { signed: false, bits: 32 };
    uint64 = Kind::Int { signed: false, bits: 64 };
    float32 = Kind::Float(32);
    float64 = Kind::Float(64);
    decimal32 = Kind::Decimal(32);
    decimal64 = Kind::Decimal(64);
    decimal128 = Kind::Decimal(128);
    complex32 = Kind::Complex(32);
    complex64 = Kind::Complex(64);
    timestamp = Kind::Timestamp;
    rstring = Kind::RString(None);
    ustring = Kind::UString;
    blob = Kind::Blob;
}

impl Type {
    pub fn new(kind: Kind) -> Type {
        static TYPES: LazyLock<Mutex<HashMap<&'static Kind, Type>>> = LazyLock::new(Mutex::default);
        let types = || TYPES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = types().get(&kind) {
            return *known;
        }
        // The lock is not held here, since a layout may name other types.
        let layout = layout::Layout::of(&kind);
        let names: Vec<_> = match &kind {
            Kind::Tuple(attributes) if attributes.len() > 16 => attributes.iter().map(|it| it.name.clone()).collect(),
            Kind::Enum(values) if values.len() > 16 => values.clone(),
            _ => Vec::new(),
        };
        let positions = names.into_iter().zip(0..).collect();
        let interned: &'static Interned = Box::leak(Box::new(Interned { kind, layout, positions }));
        *types().entry(&interned.kind).or_insert(Type(interned))
    }

    pub fn list(element: Type) -> Type {
        Type::new(Kind::List(element, None))
    }

    pub fn set(element: Type) -> Type {
        Type::new(Kind::Set(element, None))
    }

    pub fn map(key: Type, value: Type) -> Type {
        Type::new(Kind::Map(key, value, None))
    }

    pub fn tuple<S: Into<String>>(attributes: impl IntoIterator<Item = (S, Type)>) -> Type {
        Type::new(Kind::Tuple(attributes.into_iter().map(|(name, ty)| Attribute { name: name.into(), ty }).collect()))
    }

    /// The tuple with no attributes, which takes no room.
    pub fn unit() -> Type {
        Type::new(Kind::Tuple(Vec::new()))
    }

    pub fn enumeration<S: Into<String>>(values: impl IntoIterator<Item = S>) -> Type {
        Type::new(Kind::Enum(values.into_iter().map(Into::into).collect()))
    }

    /// `Sys.Punctuation`.
    pub fn punctuation() -> Type {
        Type::enumeration(["WindowMarker", "FinalMarker"])
    }

    pub fn kind(self) -> &'static Kind {
        &self.0.kind
    }

    /// A tuple's attributes; other types have none.
    pub fn attributes(self) -> &'static [Attribute] {
        if let Kind::Tuple(attributes) = self.kind() { attributes } else { &[] }
    }

    pub fn attribute(self, name: &str) -> Option<(usize, Type)> {
        let index = self.position(name, self.attributes().iter().map(|attribute| &attribute.name))?;
        Some((index, self.attributes().get(index)?.ty))
    }

    /// The position of one of an enumeration's values.
    pub fn enumerator(self, name: &str) -> Option<usize> {
        self.position(name, self.enumerators().iter()).filter(|_| self.is(Class::Enum))
    }

    fn position(self, name: &str, mut names: impl Iterator<Item = &'static String>) -> Option<usize> {
        if self.0.positions.is_empty() { names.position(|it| it == name) } else { self.0.positions.get(name).copied() }
    }

    /// The most bytes or elements that a bounded type holds.
    pub fn bound(self) -> Bound {
        match *self.kind() {
            Kind::RString(bound) | Kind::List(_, bound) | Kind::Set(_, bound) | Kind::Map(.., bound) => bound,
            _ => None,
        }
    }

    /// This type with another bound, if it is one that can have any.
    pub fn with_bound(self, bound: Bound) -> Type {
        match *self.kind() {
            _ if self.bound() == bound => self,
            Kind::RString(_) => Type::new(Kind::RString(bound)),
            Kind::List(element, _) => Type::new(Kind::List(element, bound)),
            Kind::Set(element, _) => Type::new(Kind::Set(element, bound)),
            Kind::Map(key, value, _) => Type::new(Kind::Map(key, value, bound)),
            _ => self,
        }
    }

    /// `optional<T>`, unless this is optional already.
    pub fn optional(self) -> Type {
        Type::new(Kind::Optional(self.required()))
    }

    /// The `T` of an `optional<T>`; any other type is itself.
    pub fn required(self) -> Type {
        if let Kind::Optional(inner) = self.kind() { *inner } else { self }
    }

    /// An enumeration's values; other types have none.
    pub fn enumerators(self) -> &'static [String] {
        if let Kind::Enum(values) = self.kind() { values } else { &[] }
    }

    /// What a `for` loop over this type yields: the elements, or a map's keys.
    pub fn element(self) -> Option<Type> {
        match *self.kind() {
            Kind::List(element, _) | Kind::Set(element, _) | Kind::Map(element, ..) | Kind::Ring(element) => {
                Some(element)
            }
            _ => None,
        }
    }

    /// The types that this one is written in terms of.
    pub fn parts(self) -> Vec<Type> {
        match *self.kind() {
            Kind::Map(key, value, _) => vec![key, value],
            Kind::Optional(inner) => vec![inner],
            _ => self.element().into_iter().chain(self.attributes().iter().map(|attribute| attribute.ty)).collect(),
        }
    }

    /// Whether this type or any inside it passes `test`.
    pub fn contains(self, test: &impl Fn(Type) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.contains(test))
    }

    pub fn is_signed(self) -> bool {
        matches!(self.kind(), Kind::Int { signed: true, .. })
    }

    /// The address that stands for this type in generated code.
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.0).expose_provenance()
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Type) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
