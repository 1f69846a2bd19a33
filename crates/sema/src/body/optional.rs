//! Optional values. One is a struct of a flag and a value, and the value is the default while the flag is false.

use super::Body;
use super::cast::promote;
use crate::Checked;
use splume_ir::{Expr, ExprKind, Stmt};
use splume_syntax::{Span, ast};
use splume_types::{Class, Type};
use splume_value::Value;

const FLAG: usize = 0;
const VALUE: usize = 1;

/// The optional that holds `value`.
pub(super) fn present(value: Expr) -> Expr {
    let (ty, span) = (Type::new(splume_types::Kind::Optional(value.ty)), value.span);
    match value.kind {
        ExprKind::Const(constant) => Expr::constant(Value::Struct(vec![true.into(), constant]), ty).at(span),
        _ => Expr { kind: ExprKind::Struct(vec![Expr::boolean(true), value]), ty, span },
    }
}

/// `x??`, which is true of whatever is not optional.
pub(super) fn is_present(operand: Expr) -> Expr {
    match operand.ty.is(Class::Optional) {
        true => operand.field(FLAG),
        false => Expr::boolean(operand.ty != Type::null()).after(vec![Stmt::Expr(operand)]),
    }
}

/// Whether this is the value of an `x!`, less the test before it.
pub(super) fn is_unwrapped(value: &Expr) -> bool {
    matches!(&value.kind, ExprKind::Field(whole, VALUE) if whole.ty.is(Class::Optional))
}

impl Body<'_, '_> {
    /// `x!`. If `x` can be changed, so can this.
    pub(super) fn unwrap(&mut self, operand: Expr, span: Span) -> Checked<Expr> {
        if operand.ty == Type::null() {
            return self.fail(span, "null cannot be unwrapped", "`!` takes the value out of an optional that has one");
        } else if !operand.ty.is(Class::Optional) {
            return Ok(operand);
        }
        let (message, mut out) = (format!("{} is null, so it cannot be unwrapped", self.quote(operand.span)), vec![]);
        let optional = self.repeatable(operand, &mut out);
        let fail = self.built_in("fail", vec![Expr::string(&message)], span)?;
        out.push(Stmt::If(optional.clone().field(FLAG), Vec::new(), vec![Stmt::Expr(fail)]));
        Ok(optional.field(VALUE).after(out))
    }

    /// `x ?: y`, which is optional only if `y` is.
    pub(super) fn or_else(&mut self, left: &ast::Expr, right: &ast::Expr) -> Checked<Expr> {
        let left = self.expr(left, None);
        let right = self.expr(right, left.as_ref().ok().map(|left| left.ty.required()))?;
        let left = left?;
        if left.ty == Type::null() {
            return Ok(right);
        }
        let may_be_null = right.ty.is(Class::Optional) || right.ty == Type::null();
        let ty = if may_be_null { left.ty.optional() } else { left.ty.required() };
        let (right, mut out) = (self.coerce(right, ty, "the left side holds")?, Vec::new());
        if !left.ty.is(Class::Optional) {
            return Ok(promote(left, ty));
        }
        let left = self.once("optional", left, &mut out);
        let held = if may_be_null { left.clone() } else { left.clone().field(VALUE) };
        Ok(left.field(FLAG).choose(held, right).after(out))
    }

    /// An optional of type `to`: null if `optional` is, and otherwise what `convert` makes of its value.
    pub(super) fn map_optional(
        &mut self,
        optional: Expr,
        to: Type,
        convert: impl FnOnce(&mut Self, Expr) -> Checked<Expr>,
    ) -> Checked<Expr> {
        let mut out = Vec::new();
        let optional = self.once("optional", optional, &mut out);
        let value = convert(self, optional.clone().field(VALUE))?;
        Ok(optional.field(FLAG).choose(present(value), Expr::default_of(to)).after(out))
    }
}
