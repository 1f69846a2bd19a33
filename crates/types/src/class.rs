//! The classes of types that generic functions and operators' parameters range over.

use crate::{Kind, Type};

macro_rules! classes {
    ($($class:ident $name:literal: $kinds:pat,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class {
            $($class,)*
        }

        impl Class {
            pub fn named(word: &str) -> Option<Class> {
                match word {
                    $($name => Some(Class::$class),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Class::$class => $name,)*
                }
            }
        }

        impl Type {
            pub fn is(self, class: Class) -> bool {
                use Kind::*;
                match class {
                    $(Class::$class => matches!(self.kind(), $kinds),)*
                }
            }
        }
    };
}

classes! {
    Any "any": _,
    Integral "integral": Int { .. },
    Float "float": Float(_),
    Decimal "decimal": Decimal(_),
    Complex "complex": Complex(_),
    FloatingPoint "floatingpoint": Float(_) | Decimal(_),
    Real "real": Int { .. } | Float(_) | Decimal(_),
    Numeric "numeric": Int { .. } | Float(_) | Decimal(_) | Complex(_),
    String "string": RString(_) | UString,
    Ordered "ordered": Boolean | Int { .. } | Float(_) | Decimal(_) | Timestamp | RString(_) | UString | Blob | Enum(_),
    Primitive "primitive": Boolean | Int { .. } | Float(_) | Decimal(_) | Complex(_) | Timestamp | RString(_) | UString
        | Blob | Enum(_) | Xml(_),
    Enum "enum": Enum(_),
    Xml "xml": Xml(_),
    List "list": List(..),
    Set "set": Set(..),
    Map "map": Map(..),
    Collection "collection": List(..) | Set(..) | Map(..),
    Tuple "tuple": Tuple(_),
    Composite "composite": List(..) | Set(..) | Map(..) | Tuple(_),
    Optional "optional": Optional(_),
}
