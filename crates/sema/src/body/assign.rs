//! Assignments, and what may be changed.

use super::Body;
use crate::Checked;
use splume_ir::{Access, BinaryOp, Expr, ExprKind, Stmt};
use splume_syntax::{Span, ast};
use splume_types::{Class, Type};

/// Makes a final `m[k]` add its entry, as the left side of `=` does.
pub(super) fn inserting(mut place: Expr) -> Expr {
    if let ExprKind::Element(access @ Access::Key, ..) = &mut place.kind {
        *access = Access::Insert;
    }
    place
}

/// A variable, and the way into it: a field's position, or `None` for a subscript.
fn path(place: &Expr) -> Option<((bool, u32), Vec<Option<usize>>)> {
    let (whole, step) = match &place.kind {
        ExprKind::Local(local) => return Some(((true, local.0), Vec::new())),
        ExprKind::State(state) => return Some(((false, state.0), Vec::new())),
        ExprKind::Retype(same) => return path(same),
        ExprKind::Field(whole, index) => (whole, Some(*index)),
        ExprKind::Element(_, whole, _) => (whole, None),
        _ => return None,
    };
    let (root, mut steps) = path(whole)?;
    steps.push(step);
    Some((root, steps))
}

/// The steps that lead on from the shallower of two places to the deeper, if one may hold the other.
fn overlap(a: &Expr, b: &Expr) -> Option<Vec<Option<usize>>> {
    let ((root_a, a), (root_b, b)) = (path(a)?, path(b)?);
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    long.strip_prefix(&short[..]).filter(|_| root_a == root_b).map(<[_]>::to_vec)
}

impl Body<'_, '_> {
    pub(super) fn is_mutable(&self, place: &Expr) -> bool {
        match place.root().kind {
            ExprKind::Local(local) => self.function.locals[local].mutable,
            ExprKind::State(state) => self.checker.program.states[state].mutable,
            _ => false,
        }
    }

    /// Checks that something may be written to.
    pub(super) fn changes(&mut self, place: &Expr) -> Checked<()> {
        let is_input = self.ports.iter().any(|port| overlap(&port.tuple, place).is_some());
        let name = match place.root().kind {
            ExprKind::Local(local) => (self.written.insert(local), self.function.locals[local].name.clone()).1,
            ExprKind::State(state) => self.checker.program.states[state].name.clone(),
            _ => {
                let help = "only a variable, or an attribute or a collection's element inside one, can be changed";
                return self.fail(place.span, format!("{} cannot be changed", self.quote(place.span)), help);
            }
        };
        match self.is_mutable(place) {
            false if is_input => self.fail(
                place.span,
                "this operator may not change its input tuple",
                "assign to an output attribute, or use a `Custom`",
            ),
            false => self.fail(
                place.span,
                format!("`{name}` is not mutable, so it cannot be changed"),
                "declare it with `mutable`",
            ),
            true if self.frozen.iter().any(|walked| overlap(walked, place).is_some()) => self.fail(
                place.span,
                format!("`{name}` cannot be changed inside the loop that walks it"),
                "walk a copy, or the `range` of its indexes",
            ),
            true => Ok(()),
        }
    }

    /// Refuses two mutable arguments where changing one could move the other.
    pub(super) fn apart(&mut self, places: &[&Expr]) -> Checked<()> {
        for (index, later) in places.iter().enumerate() {
            let clash = |earlier: &&Expr| match overlap(earlier, later) {
                Some(steps) if steps.is_empty() => path(later).is_some_and(|(_, steps)| !steps.contains(&None)),
                other => other.is_some(),
            };
            if places[..index].iter().any(|earlier| clash(earlier) || self.may_move(later, earlier)) {
                return self.fail(
                    later.span,
                    "this call changes one variable through two arguments",
                    "pass a copy for one of them",
                );
            }
        }
        Ok(())
    }

    /// Whether the subscripts of `later` may change the collection that `earlier` has already been found in.
    fn may_move(&self, later: &Expr, earlier: &Expr) -> bool {
        let Some((root, _)) = path(earlier).filter(|(_, steps)| steps.contains(&None)) else { return false };
        let mut moves = false;
        later.walk(&mut |part| {
            let writes = match &part.kind {
                ExprKind::Call(id, _) => self.checker.program.functions[*id].parameter_list().any(|it| it.mutable),
                ExprKind::Native(native, _) => native.mutable_arguments().any(|mutable| mutable),
                other => matches!(other, ExprKind::Block(..)),
            };
            if writes {
                part.walk(&mut |inner| moves |= path(inner).is_some_and(|(used, _)| used == root));
            }
        });
        moves
    }

    fn target(&mut self, written: &ast::Expr) -> Checked<Expr> {
        let place = self.expr(written, None)?;
        self.changes(&place).map(|()| place)
    }

    pub(super) fn assignment(
        &mut self,
        op: Option<BinaryOp>,
        place: &ast::Expr,
        value: &ast::Expr,
        span: Span,
    ) -> Checked<Stmt> {
        let place = self.target(place)?;
        let Some(op) = op else {
            let value = self.expect(value, place.ty, &format!("{} is", self.quote(place.span)))?;
            return Ok(Stmt::Assign(inserting(place), value));
        };
        let value = self.expr(value, None)?;
        if op == BinaryOp::Add
            && let Some(append) = self.try_built_in("opAddAssign", vec![place.clone(), value.clone()], None, span)?
        {
            return Ok(Stmt::Expr(append));
        }
        let mut out = Vec::new();
        let value = self.once("value", value, &mut out);
        let update = self.updating(place, |this, place| {
            let result = this.binary(op, place.clone(), value, span)?;
            Ok(vec![Stmt::Assign(place.clone(), this.coerce(result, place.ty, "the left side is")?)])
        });
        out.push(update?);
        Ok(Stmt::Block(out))
    }

    /// Statements that use a place more than once, while its subscripts are evaluated only once.
    fn updating(&mut self, place: Expr, body: impl FnOnce(&mut Self, Expr) -> Checked<Vec<Stmt>>) -> Checked<Stmt> {
        if path(&place).is_some_and(|(_, steps)| !steps.contains(&None)) {
            return body(self, place).map(Stmt::Block);
        }
        let local = self.hidden("place", place.ty, true);
        let body = body(self, self.local(local).at(place.span))?;
        Ok(Stmt::With(local, place, body))
    }

    fn stepped(&mut self, op: BinaryOp, place: Expr) -> Checked<Stmt> {
        if !place.ty.is(Class::Real) {
            return self.fail(
                place.span,
                format!("{} cannot be counted up or down", place.ty.with_article()),
                "`++` and `--` take a number",
            );
        }
        let one = if place.ty.is(Class::Integral) {
            Expr::int(1, place.ty)
        } else {
            self.cast(Expr::int(1, Type::int32()), place.ty, place.span)?
        };
        Ok(Stmt::Assign(place.clone(), self.binary(op, place.clone(), one, place.span)?))
    }

    pub(super) fn step_statement(&mut self, op: BinaryOp, place: &ast::Expr) -> Checked<Stmt> {
        let place = self.target(place)?;
        self.updating(place, |this, place| Ok(vec![this.stepped(op, place)?]))
    }

    pub(super) fn step(&mut self, op: BinaryOp, prefix: bool, place: &ast::Expr) -> Checked<Expr> {
        let (place, mut out) = (self.target(place)?, Vec::new());
        let result = self.variable("result", Expr::default_of(place.ty), &mut out);
        out.push(self.updating(place, |this, place| {
            let (change, keep) = (this.stepped(op, place.clone())?, Stmt::Assign(result.clone(), place));
            Ok(if prefix { vec![change, keep] } else { vec![keep, change] })
        })?);
        Ok(result.after(out))
    }
}
