//! Values as plain trees, for constants, checkpoints and the evaluator.

use crate::Ref;
use splume_types::{Repr, Type};

/// A value by its representation; its type is kept beside it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer widened by its sign (a `uint64` keeps its bits), a boolean, or an enumeration's position.
    Int(i64),
    Float(f64),
    Str(Vec<u8>),
    List(Vec<Value>),
    /// Keys and values; a set's values are empty structs.
    Table(Vec<(Value, Value)>),
    Struct(Vec<Value>),
}

impl Value {
    pub const UNIT: Value = Value::Struct(Vec::new());

    pub fn default_of(ty: Type) -> Value {
        match ty.repr() {
            Repr::Int { .. } => Value::Int(0),
            Repr::Float { .. } => Value::Float(0.0),
            Repr::Str => Value::Str(Vec::new()),
            Repr::List(_) => Value::List(Vec::new()),
            Repr::Table(_) => Value::Table(Vec::new()),
            Repr::Struct(_) | Repr::Handle => {
                Value::Struct(ty.fields().iter().map(|field| Value::default_of(field.ty)).collect())
            }
        }
    }

    /// `n` cut to the width of an integer type.
    pub fn wrapped(n: i64, ty: Type) -> Value {
        let unused = 64 - 8 * ty.size() as u32;
        Value::Int(if ty.is_signed() { n << unused >> unused } else { ((n as u64) << unused >> unused) as i64 })
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(n) = self { Some(*n) } else { None }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Value::Float(x) = self { Some(*x) } else { None }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Value::Str(bytes) = self { Some(bytes) } else { None }
    }

    pub fn as_text(&self) -> Option<String> {
        self.as_bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// A list's elements or a struct's fields; other values have none.
    pub fn parts(&self) -> &[Value] {
        if let Value::List(parts) | Value::Struct(parts) = self { parts } else { &[] }
    }
}

impl From<Ref<'_>> for Value {
    fn from(value: Ref) -> Value {
        match value.ty().repr() {
            Repr::Int { .. } => Value::Int(value.int()),
            Repr::Float { .. } => Value::Float(value.float()),
            Repr::Str => Value::Str(value.str().to_vec()),
            Repr::List(_) => Value::List(value.elements().map(Value::from).collect()),
            Repr::Table(_) => {
                Value::Table(value.elements().map(|entry| (entry.field(0).into(), entry.field(1).into())).collect())
            }
            Repr::Struct(_) | Repr::Handle => Value::Struct(value.fields().map(Value::from).collect()),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Value::Int(truth.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Str(text.into())
    }
}
