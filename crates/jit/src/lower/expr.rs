//! Expressions.

use super::ownership::{Hold, Val};
use super::place::{Intent, Place};
use super::{Lower, is_wide, leaves, scalar};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Value as Scalar};
use splume_ir::{Expr, ExprKind, Prim, UnaryOp};
use splume_syntax::Span;
use splume_types::{Repr, Type};
use splume_value::{Str, Value};

impl Lower<'_, '_> {
    /// Lowers something whose faults are to be reported at `span`, if a user wrote that.
    pub(super) fn at<T>(&mut self, span: Span, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.span;
        if span.is_users() {
            self.span = span;
        }
        let result = body(self);
        self.span = outer;
        result
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Val {
        self.size += 1;
        self.at(expr.span, |this| this.compute(expr))
    }

    /// Operands in order, each safe from what the later ones do.
    pub(super) fn values(&mut self, exprs: &[&Expr]) -> Vec<Val> {
        let last_writer = exprs.iter().skip(1).rposition(|expr| self.may_write(expr)).map_or(0, |index| index + 1);
        let lower = |(index, expr): (usize, &&Expr)| {
            let value = self.value(expr);
            if index < last_writer { self.pin(value) } else { value }
        };
        exprs.iter().enumerate().map(lower).collect()
    }

    /// Whether evaluating this might change a variable.
    pub(super) fn may_write(&self, expr: &Expr) -> bool {
        let mut writes = false;
        expr.walk(&mut |part| {
            writes |= match &part.kind {
                ExprKind::Call(function, _) => self.call_may_write(*function),
                ExprKind::Native(native, _) => native.mutable_arguments().any(|mutable| mutable),
                ExprKind::Prim(Prim::Push, _) | ExprKind::Block(..) => true,
                _ => false,
            }
        });
        writes
    }

    fn compute(&mut self, expr: &Expr) -> Val {
        let leaf = match &expr.kind {
            ExprKind::Const(value) => return self.constant(value, expr.ty),
            ExprKind::Local(_)
            | ExprKind::State(_)
            | ExprKind::Field(..)
            | ExprKind::Element(..)
            | ExprKind::Retype(_) => {
                let place = self.place(expr, Intent::Read);
                return self.read(&place);
            }
            ExprKind::Struct(fields) if is_wide(expr.ty) => return self.wide_struct(expr.ty, fields),
            ExprKind::Struct(fields) => {
                let fields = self.values(&fields.iter().collect::<Vec<_>>());
                let leaves = fields.iter().flat_map(|field| field.leaves.iter().copied()).collect();
                return Val { ty: expr.ty, leaves, hold: Hold::Fields(fields) };
            }
            ExprKind::If(condition, then, otherwise) => return self.choose(condition, then, otherwise),
            ExprKind::Prim(prim, operands) => return self.prim(*prim, operands, expr.ty),
            ExprKind::Call(function, arguments) => return self.call(*function, arguments),
            ExprKind::Foreign(symbol, arguments) => return self.foreign(symbol, arguments),
            ExprKind::Native(native, arguments) => return self.native(native, arguments),
            ExprKind::Block(statements, value) => {
                statements.iter().for_each(|statement| self.statement(statement));
                return self.value(value);
            }
            ExprKind::Unary(op, operand) => {
                let operand = self.value(operand);
                self.unary(*op, expr.ty, operand.leaves[0])
            }
            ExprKind::Binary(op, left, right) => {
                let operands = self.values(&[left, right]);
                self.binary(*op, left.ty, &operands[0].leaves, &operands[1].leaves)
            }
            ExprKind::Convert(operand) => {
                let operand = self.value(operand);
                self.convert(operand.leaves[0], operand.ty, expr.ty)
            }
        };
        Val::plain(expr.ty, vec![leaf])
    }

    fn prim(&mut self, prim: Prim, operands: &[Expr], ty: Type) -> Val {
        if prim == Prim::Push {
            self.push(&operands[0], &operands[1]);
            return Val::plain(ty, Vec::new());
        }
        let mut values = self.values(&operands.iter().collect::<Vec<_>>());
        if matches!(prim, Prim::Borrow | Prim::Cell) {
            // The part holds no count, so the whole must survive a write to the variable that it came from.
            values[0] = self.pin(values[0].clone());
        }
        let scalar = |index: usize| values[index].leaves[0];
        let leaves = match prim {
            Prim::Size => vec![self.size_of(&values[0])],
            Prim::Find => vec![self.find(&values[0], &values[1])],
            Prim::Touch => (self.touch(&values[0], &values[1], scalar(2)), Vec::new()).1,
            Prim::Fetch => vec![self.runtime_flag(splume_value::runtime::fetch_noted as _, &[self.cx])],
            Prim::Foreseen | Prim::Foresees => vec![self.truth(false)],
            Prim::Head => vec![self.head(&values[0].leaves)],
            Prim::Borrow => self.borrow(&values[0].leaves, scalar(1), scalar(2)),
            Prim::Cell => self.cell(&values[0].leaves, scalar(1)),
            Prim::Matches => vec![self.matches(&values[0].leaves, scalar(1))],
            Prim::Send(outlet) => (self.send(outlet, &values[0], values.get(1)), Vec::new()).1,
            Prim::Push | Prim::Rarely => Vec::new(),
        };
        Val::plain(ty, leaves)
    }

    pub(super) fn constant(&mut self, value: &Value, ty: Type) -> Val {
        let leaves = match value {
            Value::Int(n) => vec![self.int(scalar(ty), *n)],
            Value::Float(x) if ty.size() == 4 => vec![self.b.ins().f32const(*x as f32)],
            Value::Float(x) => vec![self.b.ins().f64const(*x)],
            // A longer one is counted as any other is, so a copy of it may outlive this code.
            Value::Str(bytes) if bytes.len() <= Str::INLINE => {
                Str::words_for(bytes, 0).map(|word| self.int(I64, word as i64)).to_vec()
            }
            _ if is_wide(ty) && *value == Value::default_of(ty) => vec![self.wide_default(ty)],
            Value::Struct(parts) if !matches!(ty.repr(), Repr::Handle) && !is_wide(ty) => {
                parts.iter().zip(ty.fields()).flat_map(|(part, field)| self.constant(part, field.ty).leaves).collect()
            }
            _ if *value == Value::default_of(ty) => leaves(ty).iter().map(|_| self.word(0)).collect(),
            _ => {
                let offset = self.unit.data.allocate(ty);
                self.unit.data.constants.push((offset, ty, value.clone()));
                return self.read(&Place::Memory { ty, base: self.cx, offset: offset as i32, stable: true });
            }
        };
        Val::plain(ty, leaves)
    }

    fn choose(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Val {
        let ty = then.ty;
        // Computing both costs less than a branch that the processor cannot predict.
        if self.unit.program.are_cheap(&[then, otherwise]) {
            let [condition, then, otherwise] = [condition, then, otherwise].map(|expr| self.value(expr).leaves[0]);
            return Val::plain(ty, vec![self.select(condition, then, otherwise)]);
        }
        let arms = [self.b.create_block(), self.b.create_block()];
        let done = self.block_with(leaves(ty).into_iter().map(|leaf| leaf.0));
        self.test(condition, arms[0], arms[1]);
        for (block, arm) in arms.into_iter().zip([then, otherwise]) {
            self.enter(block);
            let leaves = self.scoped(|this| {
                let value = this.aside(|this| this.value(arm));
                this.take(value)
            });
            self.jump(done, &leaves);
        }
        let leaves = self.enter(done);
        self.temporary(ty, leaves)
    }

    /// Cranelift would choose between floats by a branch, so they are chosen as integers.
    fn select(&mut self, condition: Scalar, then: Scalar, otherwise: Scalar) -> Scalar {
        let ty = self.b.func.dfg.value_type(then);
        if !ty.is_float() {
            return self.b.ins().select(condition, then, otherwise);
        }
        let [then, otherwise] = [then, otherwise].map(|x| self.b.ins().bitcast(ty.as_int(), MemFlagsData::new(), x));
        let chosen = self.b.ins().select(condition, then, otherwise);
        self.b.ins().bitcast(ty, MemFlagsData::new(), chosen)
    }

    /// Ends the block with a jump to one of two others. `&&`, `||` and `!` become branches and make no value.
    pub(super) fn test(&mut self, condition: &Expr, yes: Block, no: Block) {
        match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, opposite) => self.test(opposite, no, yes),
            ExprKind::If(first, then, otherwise) => {
                let arms = [then, otherwise].map(|arm| match arm.as_constant() {
                    Some(truth) => (if *truth == Value::Int(0) { no } else { yes }, None),
                    None => (self.b.create_block(), Some(arm)),
                });
                self.test(first, arms[0].0, arms[1].0);
                for (block, arm) in arms.into_iter().filter_map(|(block, arm)| Some((block, arm?))) {
                    self.enter(block);
                    self.test(arm, yes, no);
                }
            }
            _ => {
                let truth = self.scoped(|this| this.value(condition).leaves[0]);
                self.branch(truth, (yes, &[]), (no, &[]));
            }
        }
    }
}
