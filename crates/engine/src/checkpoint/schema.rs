//! Types as a checkpoint records them, and carrying a saved value over to an edited type.

use super::Saved;
use serde::{Deserialize, Serialize};
use splume_types::{Kind, Type};
use splume_value::{Owned, Ref, Value, binary};

/// A stored format: new variants go at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Schema {
    /// A type that is one word.
    Simple(String),
    BoundedString(u32),
    Xml(Option<String>),
    Enum(Vec<String>),
    List(Box<Schema>, Option<u32>),
    Set(Box<Schema>, Option<u32>),
    Map(Box<Schema>, Box<Schema>, Option<u32>),
    Tuple(Vec<(String, Schema)>),
    Optional(Box<Schema>),
    Ring(Box<Schema>),
    Handle(String),
}

impl From<Type> for Schema {
    fn from(ty: Type) -> Schema {
        let boxed = |inner: &Type| Box::new(Schema::from(*inner));
        match ty.kind() {
            Kind::RString(Some(bound)) => Schema::BoundedString(*bound),
            Kind::Xml(schema) => Schema::Xml(schema.clone()),
            Kind::Enum(values) => Schema::Enum(values.clone()),
            Kind::List(element, bound) => Schema::List(boxed(element), *bound),
            Kind::Set(element, bound) => Schema::Set(boxed(element), *bound),
            Kind::Map(key, value, bound) => Schema::Map(boxed(key), boxed(value), *bound),
            Kind::Tuple(attributes) => {
                Schema::Tuple(attributes.iter().map(|it| (it.name.clone(), it.ty.into())).collect())
            }
            Kind::Optional(inner) => Schema::Optional(boxed(inner)),
            Kind::Ring(element) => Schema::Ring(boxed(element)),
            Kind::Handle(name) => Schema::Handle(name.clone()),
            _ => Schema::Simple(ty.to_string()),
        }
    }
}

impl Schema {
    pub(crate) fn ty(&self) -> Type {
        Type::new(match self {
            Schema::Simple(word) => return Type::named(word).unwrap_or(Type::void()),
            Schema::Tuple(attributes) => {
                return Type::tuple(attributes.iter().map(|(name, schema)| (name, schema.ty())));
            }
            Schema::BoundedString(bound) => Kind::RString(Some(*bound)),
            Schema::Xml(schema) => Kind::Xml(schema.clone()),
            Schema::Enum(values) => Kind::Enum(values.clone()),
            Schema::List(element, bound) => Kind::List(element.ty(), *bound),
            Schema::Set(element, bound) => Kind::Set(element.ty(), *bound),
            Schema::Map(key, value, bound) => Kind::Map(key.ty(), value.ty(), *bound),
            Schema::Optional(inner) => Kind::Optional(inner.ty()),
            Schema::Ring(element) => Kind::Ring(element.ty()),
            Schema::Handle(name) => Kind::Handle(name.clone()),
        })
    }
}

impl Saved {
    pub(crate) fn of(value: Ref) -> Saved {
        let mut bytes = Vec::new();
        binary::write(value, &mut bytes);
        Saved { schema: value.ty().into(), bytes }
    }

    pub(crate) fn value(&self) -> Owned {
        let mut value = Owned::default_of(self.schema.ty());
        binary::read(&mut &self.bytes[..], value.get_mut());
        value
    }

    /// The same value in a type that [`change`] has approved.
    pub(super) fn migrated(self, to: Type) -> Saved {
        match self.schema.ty() {
            from if from == to => self,
            from => Saved::of(Owned::new(to, &migrate(self.value().get().into(), from, to)).get()),
        }
    }
}

/// What an edit does to the saved values of a type. Later is worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// Attributes or enumeration values were added or reordered.
    Harmless,
    DropsAttributes,
    Incompatible,
}

pub(super) fn change(from: Type, to: Type) -> Change {
    let parts = || {
        from.parts().into_iter().zip(to.parts()).map(|(from, to)| change(from, to)).max().unwrap_or(Change::Harmless)
    };
    match (from.kind(), to.kind()) {
        _ if from == to => Change::Harmless,
        (Kind::Tuple(old), Kind::Tuple(_)) => {
            let each = old
                .iter()
                .map(|old| to.attribute(&old.name).map_or(Change::DropsAttributes, |(_, new)| change(old.ty, new)));
            each.max().unwrap_or(Change::Harmless)
        }
        (Kind::Enum(old), Kind::Enum(new)) if old.iter().all(|value| new.contains(value)) => Change::Harmless,
        (Kind::List(_, old), Kind::List(_, new))
        | (Kind::Set(_, old), Kind::Set(_, new))
        | (Kind::Map(.., old), Kind::Map(.., new))
            if old == new =>
        {
            parts()
        }
        (Kind::Optional(_), Kind::Optional(_)) | (Kind::Ring(_), Kind::Ring(_)) => parts(),
        _ => Change::Incompatible,
    }
}

fn migrate(value: Value, from: Type, to: Type) -> Value {
    let (old, new) = (from.parts(), to.parts());
    match (value, from.kind()) {
        (value, _) if from == to => value,
        (Value::Int(position), _) => {
            let name = from.enumerators().get(position as usize);
            Value::Int(to.enumerators().iter().position(|value| Some(value) == name).unwrap_or(0) as i64)
        }
        (Value::List(elements), _) => {
            Value::List(elements.into_iter().map(|element| migrate(element, old[0], new[0])).collect())
        }
        (Value::Table(entries), _) => {
            let value = |value| if old.len() > 1 { migrate(value, old[1], new[1]) } else { value };
            Value::Table(entries.into_iter().map(|(key, held)| (migrate(key, old[0], new[0]), value(held))).collect())
        }
        (Value::Struct(mut fields), Kind::Tuple(_)) => {
            let carried = |new: &splume_types::Attribute| match from.attribute(&new.name) {
                Some((index, old)) => migrate(std::mem::replace(&mut fields[index], Value::UNIT), old, new.ty),
                None => Value::default_of(new.ty),
            };
            Value::Struct(to.attributes().iter().map(carried).collect())
        }
        (Value::Struct(fields), _) => {
            let types = from.fields().iter().zip(to.fields());
            Value::Struct(
                fields.into_iter().zip(types).map(|(field, (old, new))| migrate(field, old.ty, new.ty)).collect(),
            )
        }
        (value, _) => value,
    }
}
