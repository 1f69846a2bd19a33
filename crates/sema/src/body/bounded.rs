//! Bounded types. Built-in functions work on the unbounded type, and what does not fit is dropped afterwards.

use super::Body;
use crate::Checked;
use splume_ir::{Expr, Stmt};
use splume_syntax::Span;
use splume_types::{Class, Type};

/// The built-in functions whose result, in IBM Streams, has the bound of their argument.
#[rustfmt::skip]
const KEEP_THE_BOUND: &[&str] = &[
    "opSlice", "abs", "insert", "remove", "reverse", "selectFromList", "slice", "sort", "toSet",
    "pairwiseCompare", "pairwiseMax", "pairwiseMin", "setDifference", "setIntersection", "setUnion",
    "lower", "upper", "substring", "trim", "ltrim", "rtrim",
];

/// The type of a built-in function's result, given the types that it is called with.
pub(super) fn bounded_result(function: &str, result: Type, arguments: &[Type]) -> Type {
    // What is inserted does not bound the list that it goes into.
    let arguments = if function == "insert" { &arguments[..1] } else { arguments };
    let mut alike = arguments.iter().filter(|argument| argument.is(Class::String) == result.is(Class::String));
    match alike.find_map(|argument| argument.bound()) {
        Some(bound) if KEEP_THE_BOUND.contains(&function) => result.with_bound(Some(bound)),
        _ => result,
    }
}

impl Body<'_, '_> {
    /// Drops what a change has put past the bound of a place's type.
    pub(super) fn keep_bound(&mut self, place: Expr, span: Span) -> Checked<Stmt> {
        let size = Expr::int(place.ty.bound().map_or(i64::MAX, i64::from), Type::int64());
        let unbounded = place.ty.with_bound(None);
        self.built_in("truncate", vec![place.retype(unbounded), size], span).map(Stmt::Expr)
    }

    /// As much of a value as fits `to`, which is its type with a bound.
    pub(super) fn cut(&mut self, value: Expr, to: Type, span: Span) -> Checked<Expr> {
        if value.ty == to {
            return Ok(value);
        }
        let mut out = Vec::new();
        let result = self.variable("bounded", value.retype(to), &mut out);
        out.push(self.keep_bound(result.clone(), span)?);
        Ok(result.after(out))
    }
}
