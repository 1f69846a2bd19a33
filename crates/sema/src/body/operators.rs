//! Unary and binary operators. Those that core code has no instruction for are looked up as `op...` functions.

use super::Body;
use super::cast::{common_type, promote, promotes};
use super::mapped::spreads;
use super::optional::is_present;
use crate::Checked;
use splume_ir::{BinaryOp, Expr, UnaryOp};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Class, Kind, Type};
use std::cmp::Reverse;

/// Whether core code has this operator for two operands of this type.
fn is_instruction(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    match op {
        Equal | NotEqual => !ty.contains(&|part| part.is(Class::Xml)),
        Less | LessOrEqual | Greater | GreaterOrEqual => ty.is(Class::Ordered),
        Add | Subtract | Multiply | Divide => ty.is(Class::Integral) || ty.is(Class::Float),
        Remainder | BitXor | ShiftLeft | ShiftRight => ty.is(Class::Integral),
        BitAnd | BitOr => ty.is(Class::Integral) || ty == Type::boolean(),
        And | Or => ty == Type::boolean(),
        In | OrElse => false,
    }
}

/// A shift's count may be of any integer type.
pub(super) fn shifts(op: BinaryOp, left: Type, right: Type) -> bool {
    matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight) && left.is(Class::Integral) && right.is(Class::Integral)
}

impl Body<'_, '_> {
    pub(super) fn unary(&mut self, op: ast::UnaryOp, written: &ast::Expr, span: Span) -> Checked<Expr> {
        if let (ast::UnaryOp::Negate, ast::ExprKind::Number(text)) = (op, &written.kind) {
            return self.number(text, true, span);
        }
        let operand = self.expr(written, None)?;
        let ty = operand.ty;
        let (symbol, takes) = match op {
            ast::UnaryOp::Not if ty == Type::boolean() => return Ok(operand.unary(UnaryOp::Not)),
            ast::UnaryOp::Negate if ty.is(Class::Integral) || ty.is(Class::Float) => {
                return Ok(operand.unary(UnaryOp::Negate));
            }
            ast::UnaryOp::Complement if ty.is(Class::Integral) => return Ok(operand.unary(UnaryOp::Complement)),
            ast::UnaryOp::Negate if ty.is(Class::Numeric) => return self.built_in("opNegate", vec![operand], span),
            ast::UnaryOp::Unwrap => return self.unwrap(operand, span),
            ast::UnaryOp::IsPresent => return Ok(is_present(operand)),
            ast::UnaryOp::Not => ("!", "a boolean"),
            ast::UnaryOp::Negate => ("-", "a number"),
            ast::UnaryOp::Complement => ("~", "an integer"),
        };
        self.fail(span, format!("`{symbol}` cannot be applied to {}", ty.with_article()), format!("it takes {takes}"))
    }

    pub(super) fn written_binary(
        &mut self,
        op: BinaryOp,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> Checked<Expr> {
        // A bare enumeration value takes its type from the other side.
        let is_bare =
            |this: &Self, side: &ast::Expr| matches!(&side.kind, ast::ExprKind::Name(path) if !this.is_value(path));
        let hint = |other: &Checked<Expr>| other.as_ref().ok().map(|other| other.ty);
        let (left, right) = if is_bare(self, left) {
            let right = self.expr(right, None);
            (
                self.expr(
                    left,
                    hint(&right).map(|ty| if op == BinaryOp::In { ty.element().unwrap_or(ty) } else { ty }),
                ),
                right,
            )
        } else {
            let left = self.expr(left, None);
            let expected = hint(&left)
                .filter(|ty| ty.required().is(Class::Enum))
                .map(|ty| if op == BinaryOp::In { Type::list(ty) } else { ty });
            (left, self.expr(right, expected))
        };
        self.binary(op, left?, right?, span)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        if matches!(op, BinaryOp::Equal | BinaryOp::NotEqual) && left.ty != right.ty {
            let (ty, nulls) = (common_type(&left, [&right]), [&left, &right].map(|side| side.ty == Type::null()));
            if nulls.contains(&true) && (left.ty == ty || right.ty == ty) {
                let present = is_present(if nulls[0] { right } else { left });
                return Ok(if op == BinaryOp::Equal { present.unary(UnaryOp::Not) } else { present }.at(span));
            } else if !nulls.contains(&true) && [&left, &right].iter().all(|side| promotes(side, ty)) {
                return self.binary(op, promote(left, ty), promote(right, ty), span);
            }
        }
        if (left.ty == right.ty && is_instruction(op, left.ty)) || shifts(op, left.ty, right.ty) {
            return Ok(left.binary(op, right).at(span));
        } else if spreads(op, left.ty, right.ty) || spreads(op, right.ty, left.ty) {
            return self.spread(op, left, right, span);
        }
        let operands = [left, right];
        match self.find_built_in(&format!("op{op:?}"), &operands, None)? {
            Some(chosen) => self.apply(chosen, operands.into(), span),
            None => Err(self.report(self.bad_operands(op, &operands[0], &operands[1], span))),
        }
    }

    fn bad_operands(&self, op: BinaryOp, left: &Expr, right: &Expr, span: Span) -> Diagnostic {
        let (symbol, a, b) = (op.symbol(), left.ty.with_article(), right.ty.with_article());
        let error = match left.ty == right.ty {
            true => Diagnostic::error(span, format!("`{symbol}` cannot be applied to two values of type {}", left.ty)),
            false => Diagnostic::error(span, format!("`{symbol}` cannot be applied to {a} and {b}")),
        };
        error.help(match (op, left.ty.kind(), right.ty.kind()) {
            (_, Kind::Optional(_), _) | (_, _, Kind::Optional(_)) if left.ty.required() == right.ty.required() => {
                "an optional may be null: unwrap it with `x!`, or give a fallback with `x ?: y`".into()
            }
            (BinaryOp::Equal | BinaryOp::NotEqual, Kind::Null, _)
            | (BinaryOp::Equal | BinaryOp::NotEqual, _, Kind::Null) => "only an optional can be null".into(),
            (BinaryOp::Equal | BinaryOp::NotEqual, ..) if left.ty == right.ty => {
                "xml cannot be compared; compare its text, `(rstring)x`".into()
            }
            (BinaryOp::In, _, Kind::RString(_) | Kind::UString) => "to search a string, use `findFirst`".into(),
            (BinaryOp::In, ..) => "`in` looks for an element in a list or a set, or for a key in a map".into(),
            (BinaryOp::And | BinaryOp::Or, ..) => "it takes two booleans".into(),
            (BinaryOp::Remainder, Kind::Float(_), Kind::Float(_)) => "for floats, use `fmod`".into(),
            (_, Kind::List(..), Kind::List(..)) | (_, Kind::Map(..), Kind::Map(..)) if left.ty == right.ty => {
                format!("to apply it to each pair of elements, write `.{symbol}`; to join two lists, use `concat`")
            }
            _ if left.ty == right.ty => "it is not defined for this type".into(),
            (_, Kind::List(value, _) | Kind::Map(_, value, _), _) if right.ty.is(Class::Primitive) => {
                self.conversion_help(right, *value)
            }
            (_, _, Kind::List(value, _) | Kind::Map(_, value, _)) if left.ty.is(Class::Primitive) => {
                self.conversion_help(left, *value)
            }
            _ if readiness(left) < readiness(right) => self.conversion_help(right, left.ty),
            _ => self.conversion_help(left, right.ty),
        })
    }
}

/// Of two operands, people mean to convert the one that loses nothing by it, or else the literal.
fn readiness(operand: &Expr) -> impl Ord {
    let (ty, is_literal) = (operand.ty, operand.as_constant().is_some());
    let is_whole = ty.is(Class::Integral);
    (!ty.is(Class::String), is_whole, is_literal && (!is_whole || ty == Type::int32()), Reverse(ty.size()))
}
