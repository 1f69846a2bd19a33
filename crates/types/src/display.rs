//! Types as SPL spells them.

use crate::{Bound, Kind, Type};
use std::fmt::{self, Display, Formatter};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let bounded = |bound: &Bound| bound.map_or(String::new(), |bound| format!("[{bound}]"));
        match self.kind() {
            Kind::Void => write!(f, "void"),
            Kind::Null => write!(f, "null"),
            Kind::Boolean => write!(f, "boolean"),
            Kind::Int { signed, bits } => write!(f, "{}int{bits}", if *signed { "" } else { "u" }),
            Kind::Float(bits) => write!(f, "float{bits}"),
            Kind::Decimal(bits) => write!(f, "decimal{bits}"),
            Kind::Complex(bits) => write!(f, "complex{bits}"),
            Kind::Timestamp => write!(f, "timestamp"),
            Kind::RString(bound) => write!(f, "rstring{}", bounded(bound)),
            Kind::UString => write!(f, "ustring"),
            Kind::Blob => write!(f, "blob"),
            Kind::Xml(None) => write!(f, "xml"),
            Kind::Xml(Some(schema)) => write!(f, "xml<{schema:?}>"),
            Kind::Enum(values) => write!(f, "enum {{{}}}", values.join(", ")),
            Kind::List(element, bound) => write!(f, "list<{element}>{}", bounded(bound)),
            Kind::Set(element, bound) => write!(f, "set<{element}>{}", bounded(bound)),
            Kind::Map(key, value, bound) => write!(f, "map<{key}, {value}>{}", bounded(bound)),
            Kind::Optional(inner) => write!(f, "optional<{inner}>"),
            Kind::Ring(element) => write!(f, "ring<{element}>"),
            Kind::Handle(name) => write!(f, "handle<{name}>"),
            Kind::Tuple(attributes) => {
                let attributes: Vec<_> = attributes.iter().map(|each| format!("{} {}", each.ty, each.name)).collect();
                write!(f, "tuple<{}>", attributes.join(", "))
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Type {
    /// The type after "a" or "an", for a sentence. A very long one is cut short.
    pub fn with_article(self) -> String {
        const LONGEST: usize = 300;
        let mut name = self.to_string();
        if name.len() > LONGEST {
            name.replace_range(name.floor_char_boundary(LONGEST).., "...");
        }
        match name {
            name if matches!(self.kind(), Kind::Void | Kind::Null) => name,
            name if name.starts_with(['i', 'e', 'o', 'x']) || name.starts_with("rs") => format!("an {name}"),
            name => format!("a {name}"),
        }
    }
}
