//! Mends the two trees that the parser must guess, since it cannot tell a type's name from a variable's.

use super::Body;
use crate::Checked;
use splume_syntax::ast::{self, BinaryOp, Expr, ExprKind, TypeKind, UnaryOp};

/// The operand that a chain of arithmetic starts or ends with.
fn outermost(chain: &Expr, last: bool) -> &Expr {
    match &chain.kind {
        ExprKind::Binary(_, left, right) => outermost(if last { right } else { left }, last),
        _ => chain,
    }
}

/// A chain as its operands, each after the operator before it.
fn flatten(before: BinaryOp, chain: &Expr, out: &mut Vec<(BinaryOp, Expr)>) {
    match &chain.kind {
        ExprKind::Binary(op, left, right) => {
            flatten(before, left, out);
            flatten(*op, right, out);
        }
        _ => out.push((before, chain.clone())),
    }
}

/// Joins `left` to the operands that follow it, for as long as their operators bind tighter than `floor`.
fn join(mut left: Expr, floor: u8, reversed: &mut Vec<(BinaryOp, Expr)>) -> Expr {
    while let Some((op, next)) = reversed.pop_if(|(op, _)| op.precedence() > floor) {
        let right = join(next, op.precedence(), reversed);
        left = Expr { span: left.span.to(right.span), kind: ExprKind::Binary(op, Box::new(left), Box::new(right)) };
    }
    left
}

/// `whole[i].a`, from an operand `[i].a` that was read as starting with a list.
fn subscripted(whole: Expr, operand: &Expr) -> Option<Expr> {
    use ExprKind::*;
    let span = whole.span.to(operand.span);
    let kind = match &operand.kind {
        List(elements) if elements.len() == 1 => Index(Box::new(whole), Box::new(elements[0].clone())),
        Member(inner, name) => Member(Box::new(subscripted(whole, inner)?), name.clone()),
        Index(inner, selector) => Index(Box::new(subscripted(whole, inner)?), selector.clone()),
        _ => return None,
    };
    Some(Expr { kind, span })
}

impl Body<'_, '_> {
    /// What an expression really is, if the parser guessed wrong.
    pub(super) fn reread(&mut self, written: &Expr) -> Checked<Option<Expr>> {
        match &written.kind {
            // `(xs)[0]` was read as the cast of a list.
            ExprKind::Cast(ast::TypeExpr { kind: TypeKind::Named(path, member), span }, operand)
                if self.is_value(path) =>
            {
                let name = Expr { kind: ExprKind::Name(path.clone()), span: path.span };
                let whole = match member {
                    Some(member) => Expr { kind: ExprKind::Member(Box::new(name), member.clone()), span: *span },
                    None => name,
                };
                Ok(subscripted(whole, operand))
            }
            // `a * (T)-x * b` was read as a subtraction.
            ExprKind::Binary(BinaryOp::Subtract, left, right) => {
                let (cast, operand) = (outermost(left, true), outermost(right, false));
                let Some(ty) = self.parenthesised_type(cast)? else { return Ok(None) };
                let negated = Expr { kind: ExprKind::Unary(UnaryOp::Negate, Box::new(operand.clone())), ..*operand };
                let cast = Expr { kind: ExprKind::Cast(ty, Box::new(negated)), span: cast.span.to(operand.span) };
                let mut chain = Vec::new();
                flatten(BinaryOp::Subtract, left, &mut chain);
                let at = chain.len() - 1;
                flatten(BinaryOp::Subtract, right, &mut chain);
                chain.remove(at + 1);
                chain[at].1 = cast;
                chain.reverse();
                Ok(chain.pop().map(|(_, first)| join(first, 0, &mut chain)))
            }
            _ => Ok(None),
        }
    }

    fn parenthesised_type(&mut self, written: &Expr) -> Checked<Option<ast::TypeExpr>> {
        let ExprKind::Parenthesised(inner) = &written.kind else { return Ok(None) };
        match &inner.kind {
            ExprKind::Name(path) if !self.is_value(path) && self.port_named(&path.name).is_none() => {
                Ok(self.checker.find_type(path, &self.scope)?.and(inner.as_type()))
            }
            _ => Ok(None),
        }
    }
}
