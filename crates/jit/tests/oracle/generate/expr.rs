//! Random expressions and places.

use super::data::{is_float, is_integer};
use super::{Generator, Variable};
use crate::native;
use splume_ir::BinaryOp::*;
use splume_ir::{Access, Expr, ExprKind, FunctionId, Prim, Stmt, UnaryOp};
use splume_types::{Kind, Repr, Type};
use splume_value::Value;

/// The types of the parts of a value that can be assigned to.
fn writable_parts(ty: Type) -> Vec<Type> {
    match *ty.kind() {
        Kind::Map(_, value, _) => vec![value],
        Kind::Set(..) => Vec::new(),
        _ => ty.parts(),
    }
}

fn leads_to(ty: Type, wanted: &impl Fn(Type) -> bool) -> bool {
    wanted(ty) || writable_parts(ty).into_iter().any(|part| leads_to(part, wanted))
}

fn prim(prim: Prim, operands: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(ExprKind::Prim(prim, operands), ty)
}

impl Generator {
    pub(super) fn literal(&mut self, ty: Type) -> Expr {
        Expr::constant(self.constant(ty, false), ty)
    }

    pub(super) fn expr(&mut self, ty: Type, depth: u32) -> Expr {
        let expr = match self.rng.u32(..if depth == 0 { 4 } else { 16 }) {
            0 => None,
            1..=3 => self.place(&|found| found == ty, false, depth),
            4 => Some(self.expr(Type::boolean(), depth - 1).choose(self.expr(ty, depth - 1), self.expr(ty, depth - 1))),
            5 => Some(self.scoped(|this| {
                (this.scope.in_loop, this.scope.may_return) = (false, false);
                let statements = vec![this.statement(depth - 1)];
                this.expr(ty, depth - 1).after(statements)
            })),
            6 => Some(self.part_of_temporary(ty, depth - 1)),
            7 => Some(native("copy", vec![self.expr(ty, depth - 1)], ty)),
            8..=10 => self.call(Some(ty), depth - 1).or_else(|| self.operation(ty, depth - 1)),
            _ => self.operation(ty, depth - 1),
        };
        let expr = expr.unwrap_or_else(|| self.literal(ty));
        self.placed(expr)
    }

    /// A variable or a part of one, of a type that is `wanted`.
    pub(super) fn place(&mut self, wanted: &impl Fn(Type) -> bool, write: bool, depth: u32) -> Option<Expr> {
        let states = self.states.iter().filter(|_| self.scope.stateful);
        let fits = |variable: &&Variable| (variable.mutable || !write) && leads_to(variable.expr.ty, wanted);
        let variables: Vec<_> = self.scope.variables.iter().chain(states).filter(fits).collect();
        let root = self.rng.choice(variables)?.expr.clone();
        Some(self.descend(root, wanted, write, depth.saturating_sub(1)))
    }

    fn descend(&mut self, whole: Expr, wanted: &impl Fn(Type) -> bool, write: bool, depth: u32) -> Expr {
        let parts = writable_parts(whole.ty).into_iter().enumerate();
        let parts: Vec<_> = parts.filter(|(_, part)| leads_to(*part, wanted)).collect();
        if parts.is_empty() || wanted(whole.ty) && self.rng.bool() {
            return whole;
        }
        let part = match *whole.ty.kind() {
            Kind::List(..) => whole.element(Access::Position, self.position(depth)),
            Kind::Map(..) if self.one_in(3) => {
                let entry = whole.element(Access::Position, self.position(depth));
                self.placed(entry).field(1)
            }
            Kind::Map(key, ..) => {
                let access = if write && !self.one_in(4) { Access::Insert } else { Access::Key };
                whole.element(access, self.key(key, depth))
            }
            _ => whole.field(self.pick(&parts).0),
        };
        let part = self.placed(part);
        self.descend(part, wanted, write, depth)
    }

    /// Mostly within a collection.
    pub(super) fn position(&mut self, depth: u32) -> Expr {
        match self.rng.u32(..12) {
            0 => self.expr(Type::int64(), depth),
            1..=4 => self.expr(Type::int64(), depth).binary(BitAnd, Expr::int(1, Type::int64())),
            _ => Expr::int(0, Type::int64()),
        }
    }

    pub(super) fn key(&mut self, ty: Type, depth: u32) -> Expr {
        if self.rng.bool() {
            return Expr::constant(self.constant(ty, true), ty);
        }
        let key = self.expr(ty, depth);
        if !is_float(ty) {
            return key;
        }
        let (id, x) = self.local(ty, false);
        let is_number = x.clone().binary(Equal, x.clone());
        is_number.choose(x, Expr::constant(Value::Float(f64::NAN), ty)).after(vec![Stmt::Let(id, key)])
    }

    fn part_of_temporary(&mut self, ty: Type, depth: u32) -> Expr {
        let other = self.any_type();
        let wrappers = [Type::list(ty), Type::map(Type::rstring(), ty), Type::tuple([("a", other), ("b", ty)])];
        let mut wholes = self.types.clone();
        wholes.retain(|whole| leads_to(*whole, &|part| part == ty));
        let whole = self.pick(&[&wholes[..], &wrappers].concat());
        let whole = self.expr(whole, depth);
        self.descend(whole, &|part| part == ty, false, depth)
    }

    pub(super) fn call(&mut self, result: Option<Type>, depth: u32) -> Option<Expr> {
        let usable = self.callees.iter().filter(|(_, stateful)| self.scope.stateful || !stateful);
        let mut callees: Vec<_> = usable.map(|&(id, stateful)| (id, stateful, &self.program.functions[id])).collect();
        let own = FunctionId::from(self.program.functions.len());
        if self.scope.fuel.is_some() && self.scope.stateful == self.is_stateful {
            callees.push((own, self.is_stateful, &self.function));
        }
        callees.retain(|(.., function)| result.is_none_or(|ty| ty == function.result));
        let (id, stateful, function) = self.rng.choice(callees)?;
        let (ty, recursive) = (function.result, function.name.ends_with("recursive"));
        let parameters: Vec<_> = function.parameter_list().map(|local| (local.ty, local.mutable)).collect();

        let mut arguments: Vec<_> =
            parameters.iter().map(|&(ty, mutable)| (!mutable).then(|| self.expr(ty, depth))).collect();
        if recursive {
            let fuel = self.scope.fuel.clone().filter(|_| id == own).unwrap_or(Expr::int(3, Type::int8()));
            arguments[0] = Some(fuel.binary(Subtract, Expr::int(1, Type::int8())));
        }
        let arguments = self.scoped(|this| {
            this.scope.stateful &= !stateful;
            let mut place = |ty| this.place(&|found| found == ty, true, depth).inspect(|place| this.lock(place));
            let each = arguments.into_iter().zip(&parameters).map(|(value, (ty, _))| value.or_else(|| place(*ty)));
            each.collect::<Option<_>>()
        })?;
        Some(self.placed(Expr::new(ExprKind::Call(id, arguments), ty)))
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        Some(match *ty.kind() {
            Kind::Boolean => self.condition(depth),
            Kind::Int { .. } if self.one_in(4) => self.measure(depth).convert(ty),
            Kind::Int { .. } | Kind::Float(_) => self.arithmetic(ty, depth),
            Kind::RString(_) if !self.scope.lenders.is_empty() && self.rng.bool() => {
                let lender = self.rng.choice(&self.scope.lenders)?.clone();
                self.borrow(lender)
            }
            Kind::RString(_) => native("concatenate", vec![self.expr(ty, depth), self.expr(ty, depth)], ty),
            Kind::Tuple(_) | Kind::Timestamp => {
                Expr::new(ExprKind::Struct(ty.fields().iter().map(|field| self.expr(field.ty, depth)).collect()), ty)
            }
            _ => {
                let (id, collection) = self.local(ty, true);
                let mut statements = vec![Stmt::Let(id, Expr::default_of(ty))];
                statements.extend((0..self.rng.u32(1..4)).map(|_| self.add_to(collection.clone(), depth)));
                collection.after(statements)
            }
        })
    }

    fn arithmetic(&mut self, ty: Type, depth: u32) -> Expr {
        let (unary, binary): (&[_], &[_]) = match is_integer(ty) {
            true => (
                &[UnaryOp::Negate, UnaryOp::Complement, UnaryOp::TrailingZeros],
                &[Add, Subtract, Multiply, Divide, Remainder, BitAnd, BitOr, BitXor],
            ),
            false => (&[UnaryOp::Negate], &[Add, Subtract, Multiply, Divide]),
        };
        let (number, integer) = (self.number_type(), self.integer_type());
        match self.rng.u32(..8) {
            0 | 1 => self.expr(number, depth).convert(ty),
            2 => self.expr(ty, depth).unary(self.pick(unary)),
            3 if is_integer(ty) => {
                self.expr(ty, depth).binary(self.pick(&[ShiftLeft, ShiftRight]), self.expr(integer, depth))
            }
            _ => self.expr(ty, depth).binary(self.pick(binary), self.expr(ty, depth)),
        }
    }

    fn condition(&mut self, depth: u32) -> Expr {
        let number = self.number_type();
        let (ty, operators): (_, &[_]) = match self.rng.u32(..6) {
            0 => return self.expr(Type::boolean(), depth).unary(UnaryOp::Not),
            1 => (Type::boolean(), &[And, Or]),
            2 | 3 => (self.any_type(), &[Equal, NotEqual]),
            _ => (
                self.pick(&[number, number, Type::rstring(), Type::timestamp()]),
                &[Less, LessOrEqual, Greater, GreaterOrEqual, Equal],
            ),
        };
        self.expr(ty, depth).binary(self.pick(operators), self.expr(ty, depth))
    }

    /// An integer that is read out of a string or a collection.
    fn measure(&mut self, depth: u32) -> Expr {
        let ty = self.any_type();
        match *ty.repr() {
            Repr::Table(entry) if !self.one_in(4) => {
                prim(Prim::Find, vec![self.expr(ty, depth), self.key(entry.fields()[0].ty, depth)], Type::int64())
            }
            Repr::Table(_) | Repr::List(_) | Repr::Str => self.expr(ty, depth).size(),
            _ if self.one_in(2) => {
                let byte = Expr::int(self.pick(&[0, 1, 32, 97, 101, 255]), Type::uint8());
                prim(Prim::Matches, vec![self.expr(Type::rstring(), depth), byte], Type::uint64())
            }
            _ => prim(Prim::Head, vec![self.expr(Type::rstring(), depth)], Type::uint64()),
        }
    }

    fn offset(&mut self) -> Expr {
        Expr::int(self.pick(&[0, 0, 1, 2, 8, 9, 15, 16, 17, 18, 32, 33, 50, -1, i64::MIN]), Type::int64())
    }

    pub(super) fn borrow(&mut self, lender: Expr) -> Expr {
        if self.one_in(4) {
            let cell = self.pick(&[0, 2 | 9 << 24, 1 | 33 << 24, 20 | 3 << 24, i64::MIN, i64::MIN | 2 << 56 | 0x6162]);
            return prim(Prim::Cell, vec![lender, Expr::int(cell, Type::int64())], Type::rstring());
        }
        prim(Prim::Borrow, vec![lender, self.offset(), self.offset()], Type::rstring())
    }
}
