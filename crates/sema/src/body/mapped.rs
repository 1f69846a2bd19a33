//! Operators applied to each element of a list, or to each value of a map: `xs * 2` and `xs .+ ys`.

use super::Body;
use super::operators::shifts;
use crate::Checked;
use splume_ir::{Access, BinaryOp, Expr, Stmt};
use splume_syntax::{Span, ast};
use splume_types::{Class, Kind, Type};

/// The type of what an operator is mapped over.
fn value_type(collection: Type) -> Option<Type> {
    match collection.kind() {
        Kind::List(value, _) | Kind::Map(_, value, _) => Some(*value),
        _ => None,
    }
}

fn with_values(collection: Type, value: Type) -> Type {
    match collection.kind() {
        Kind::Map(key, ..) => Type::map(*key, value),
        _ => Type::list(value),
    }
    .with_bound(collection.bound())
}

/// Whether a plain operator puts `one` beside each value of `many`.
pub(super) fn spreads(op: BinaryOp, many: Type, one: Type) -> bool {
    op != BinaryOp::In && value_type(many).is_some_and(|value| value == one || shifts(op, value, one))
}

impl Body<'_, '_> {
    /// A plain operator between a collection and one value, on either side.
    pub(super) fn spread(&mut self, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        let mut out = Vec::new();
        let (left, right) = (self.once("left", left, &mut out), self.once("right", right, &mut out));
        match spreads(op, left.ty, right.ty) {
            true => self.map(left, out, |this, _, value| this.binary(op, value, right, span)),
            false => self.map(right, out, |this, _, value| this.binary(op, left, value, span)),
        }
    }

    /// A dotted operator, which pairs two lists by position or two maps by the left one's keys.
    pub(super) fn mapped(&mut self, op: BinaryOp, left: &ast::Expr, right: &ast::Expr, span: Span) -> Checked<Expr> {
        let (left, right, mut out) = (self.expr(left, None), self.expr(right, None)?, Vec::new());
        let (left, right) = (self.once("left", left?, &mut out), self.once("right", right, &mut out));
        let values = value_type(left.ty).zip(value_type(right.ty));
        if !values.is_some_and(|(a, b)| (a == b || shifts(op, a, b)) && with_values(left.ty, b) == right.ty) {
            let (symbol, a, b) = (op.symbol(), left.ty.with_article(), right.ty.with_article());
            let help = match spreads(op, left.ty, right.ty) || spreads(op, right.ty, left.ty) {
                true => format!("to apply one value to each element, write a plain `{symbol}`"),
                false => "it takes two lists, or two maps, of the same type".into(),
            };
            return self.fail(span, format!("`.{symbol}` cannot be applied to {a} and {b}"), help);
        }
        let is_list = left.ty.is(Class::List);
        if is_list {
            out.push(Stmt::Expr(self.built_in("sameSize", vec![left.clone().size(), right.clone().size()], span)?));
        }
        self.map(left, out, |this, selector, value| {
            let other = right.element(if is_list { Access::Position } else { Access::Key }, selector).at(span);
            this.binary(op, value, other, span)
        })
    }

    /// A collection like `source`, after `out`, with what `each` makes of each position or key and its value.
    fn map(
        &mut self,
        source: Expr,
        mut out: Vec<Stmt>,
        each: impl FnOnce(&mut Self, Expr, Expr) -> Checked<Expr>,
    ) -> Checked<Expr> {
        let (index, is_list) =
            (self.variable("index", Expr::int(0, Type::int64()), &mut out), source.ty.is(Class::List));
        let element = source.clone().element(Access::Position, index.clone());
        let (selector, value) =
            if is_list { (index.clone(), element) } else { (element.clone().field(0), element.field(1)) };
        let value = each(self, selector.clone(), value)?;
        let result = self.variable("mapped", Expr::default_of(with_values(source.ty, value.ty)), &mut out);
        out.push(Stmt::Loop(vec![
            Stmt::If(index.clone().binary(BinaryOp::Equal, source.size()), vec![Stmt::Break], Vec::new()),
            match is_list {
                true => Stmt::Expr(result.clone().push(value)),
                false => Stmt::Assign(result.clone().element(Access::Insert, selector), value),
            },
            Stmt::Assign(index.clone(), index.binary(BinaryOp::Add, Expr::int(1, Type::int64()))),
        ]));
        Ok(result.after(out))
    }
}
