//! Unary and binary operators. Those that core code has no instruction for are looked up as `op...` functions.

use super::Body;
use crate::Checked;
use splume_ir::{BinaryOp, Expr, UnaryOp};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Class, Kind, Type};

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
            ast::UnaryOp::Not => ("!", "a boolean"),
            ast::UnaryOp::Negate => ("-", "a number"),
            ast::UnaryOp::Complement => ("~", "an integer"),
            ast::UnaryOp::Unwrap => ("!", "an optional value"),
            ast::UnaryOp::IsPresent => ("??", "an optional value"),
        };
        match self.try_built_in(&format!("op{op:?}"), vec![operand], None, span)? {
            Some(call) => Ok(call),
            None => self.fail(
                span,
                format!("`{symbol}` cannot be applied to {}", ty.with_article()),
                format!("it takes {takes}"),
            ),
        }
    }

    pub(super) fn written_binary(
        &mut self,
        op: BinaryOp,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> Checked<Expr> {
        // `(T)-x`, which the parser could not tell from a subtraction.
        if let (BinaryOp::Subtract, ast::ExprKind::Parenthesised(inner)) = (op, &left.kind)
            && let ast::ExprKind::Name(path) = &inner.kind
            && !self.is_value(path)
            && let Some(ty) = self.checker.find_type(path, &self.scope)?
        {
            let negated = self.unary(ast::UnaryOp::Negate, right, span)?;
            return self.cast(negated, ty, span);
        }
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
                .filter(|ty| ty.is(Class::Enum))
                .map(|ty| if op == BinaryOp::In { Type::list(ty) } else { ty });
            (left, self.expr(right, expected))
        };
        self.binary(op, left?, right?, span)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        let shifts = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight) && right.ty.is(Class::Integral);
        if (left.ty == right.ty || shifts) && is_instruction(op, left.ty) {
            return Ok(left.binary(op, right).at(span));
        }
        match self.try_built_in(&format!("op{op:?}"), vec![left.clone(), right.clone()], None, span)? {
            Some(call) => Ok(call),
            None => Err(self.report(self.bad_operands(op, &left, &right, span))),
        }
    }

    fn bad_operands(&self, op: BinaryOp, left: &Expr, right: &Expr, span: Span) -> Diagnostic {
        let (symbol, a, b) = (op.symbol(), left.ty.with_article(), right.ty.with_article());
        let error = match left.ty == right.ty {
            true => Diagnostic::error(span, format!("`{symbol}` cannot be applied to two values of type {}", left.ty)),
            false => Diagnostic::error(span, format!("`{symbol}` cannot be applied to {a} and {b}")),
        };
        error.help(match (op, left.ty.kind(), right.ty.kind()) {
            (BinaryOp::In, _, Kind::RString(_) | Kind::UString) => "to search a string, use `findFirst`".into(),
            (BinaryOp::In, ..) => "`in` looks for an element in a list or a set, or for a key in a map".into(),
            (BinaryOp::And | BinaryOp::Or, ..) => "it takes two booleans".into(),
            (BinaryOp::Remainder, Kind::Float(_), Kind::Float(_)) => "for floats, use `fmod`".into(),
            (_, Kind::List(..), Kind::List(..)) | (_, Kind::Map(..), Kind::Map(..)) => {
                format!("to apply it to each pair of elements, write `.{symbol}`; to join two lists, use `concat`")
            }
            _ if left.ty == right.ty => "it is not defined for this type".into(),
            // The literal, or else the number beside a string or a float, is what people mean to convert.
            _ if right.as_constant().is_none()
                && (left.as_constant().is_some() || left.ty.is(Class::Integral))
                && !left.ty.is(Class::String) =>
            {
                self.conversion_help(left, right.ty)
            }
            _ => self.conversion_help(right, left.ty),
        })
    }
}
