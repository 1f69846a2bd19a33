//! Random statements.

use super::{Generator, LOG, Variable};
use crate::native;
use splume_ir::{Access, BinaryOp, Expr, Stmt};
use splume_types::{Kind, Type};
use splume_value::Point;

fn is_collection(ty: Type) -> bool {
    ty.element().is_some()
}

impl Generator {
    pub(super) fn block(&mut self, most: u32, depth: u32) -> Vec<Stmt> {
        self.scoped(|this| (0..this.rng.u32(1..=most)).map(|_| this.statement(depth)).collect())
    }

    pub(super) fn statement(&mut self, depth: u32) -> Stmt {
        loop {
            if let Some(statement) = self.try_statement(depth) {
                return statement;
            }
        }
    }

    fn try_statement(&mut self, depth: u32) -> Option<Stmt> {
        Some(match self.rng.u32(..if depth == 0 { 13 } else { 22 }) {
            0 | 1 => self.declaration(depth),
            2..=4 => {
                let place = self.place(&|_| true, true, depth)?;
                let value = self.expr(place.ty, depth);
                Stmt::Assign(place, value)
            }
            5 | 6 => {
                let collection = self.place(&is_collection, true, depth)?;
                self.add_to(collection, depth)
            }
            7 => {
                let change = self.change(depth)?;
                Stmt::Expr(self.placed(change))
            }
            8 | 9 if self.scope.stateful => {
                let ty = if self.rng.bool() { self.number_type() } else { self.any_type() };
                let value = self.expr(ty, depth + 1);
                self.observe(value)
            }
            10 if self.scope.in_loop => self.pick(&[Stmt::Break, Stmt::Continue]),
            11 if self.scope.may_return && self.one_in(4) => {
                let result = self.function.result;
                Stmt::Return((result != Type::void()).then(|| self.expr(result, depth)))
            }
            12 => Stmt::Poll(Point::Busy),
            13 | 14 => Stmt::If(self.expr(Type::boolean(), depth), self.block(2, depth - 1), self.block(1, depth - 1)),
            15 | 16 => self.counted_loop(depth - 1),
            17 => Stmt::Catch(self.block(3, depth - 1)),
            18 => self.with(depth - 1)?,
            19 if self.scope.stateful => {
                // A borrowed part must stay as it was, whatever becomes of the whole.
                let (whole, (id, part)) = (self.expr(Type::rstring(), depth - 1), self.local(Type::rstring(), false));
                Stmt::Block(vec![
                    Stmt::Let(id, self.borrow(whole)),
                    Stmt::Block(self.block(3, depth - 1)),
                    self.observe(part),
                ])
            }
            20 | 21 => Stmt::Expr(self.call(None, depth - 1)?),
            _ => return None,
        })
    }

    pub(super) fn declaration(&mut self, depth: u32) -> Stmt {
        let (ty, mutable) = (self.any_type(), !self.one_in(3));
        let (value, (id, expr)) = (self.expr(ty, depth), self.local(ty, mutable));
        self.scope.variables.push(Variable { expr, mutable });
        Stmt::Let(id, value)
    }

    pub(super) fn observe(&mut self, value: Expr) -> Stmt {
        Stmt::Expr(self.program.state(LOG).push(native("describe", vec![value], Type::rstring())))
    }

    pub(super) fn add_to(&mut self, collection: Expr, depth: u32) -> Stmt {
        if let Kind::List(element, _) = *collection.ty.kind() {
            return Stmt::Expr(collection.push(self.expr(element, depth)));
        }
        let key = self.key(collection.ty.element().unwrap(), depth);
        let entry = self.placed(collection.element(Access::Insert, key));
        let value = self.expr(entry.ty, depth);
        Stmt::Assign(entry, value)
    }

    /// A built-in function that writes to its argument.
    fn change(&mut self, depth: u32) -> Option<Expr> {
        let place = self.place(&|ty| ty.is_counted(), true, depth)?;
        let (name, other) = match self.rng.u32(..6) {
            0 => ("assignAndFail", Some(self.expr(place.ty, depth))),
            _ if place.ty == Type::rstring() => ("append", Some(self.expr(place.ty, depth))),
            _ if !is_collection(place.ty) => return None,
            1 => ("clear", None),
            _ => ("remove", Some(self.position(depth))),
        };
        Some(native(name, [place].into_iter().chain(other).collect(), Type::void()))
    }

    fn counted_loop(&mut self, depth: u32) -> Stmt {
        let ((id, count), int) = (self.local(Type::int64(), true), |n| Expr::int(n, Type::int64()));
        let is_done = count.clone().binary(BinaryOp::Greater, int(self.rng.i64(0..6)));
        let mut body = vec![
            Stmt::Assign(count.clone(), count.clone().binary(BinaryOp::Add, int(1))),
            Stmt::If(is_done, vec![Stmt::Break], Vec::new()),
        ];
        self.scoped(|this| {
            this.scope.in_loop = true;
            this.scope.variables.push(Variable { expr: count, mutable: false });
            body.extend(this.block(3, depth));
        });
        Stmt::Block(vec![Stmt::Let(id, int(0)), Stmt::Loop(body)])
    }

    fn with(&mut self, depth: u32) -> Option<Stmt> {
        let mutable = !self.one_in(4);
        let place = self.place(&|_| true, mutable, depth)?;
        let (id, expr) = self.local(place.ty, mutable);
        Some(self.scoped(|this| {
            this.lock(&place);
            this.scope.variables.push(Variable { expr, mutable });
            Stmt::With(id, place, this.block(3, depth))
        }))
    }
}
