//! Statements.

use super::emit::IntCC;
use super::ownership::Duty;
use super::place::{Intent, Place};
use super::{Frame, Loop, Lower, is_wide, leaves};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use splume_ir::{Expr, ExprKind, LocalId, Prim, Stmt};
use splume_value::{Context, Point, runtime};

impl<'u> Lower<'_, 'u> {
    pub(super) fn frame(&mut self) -> &mut Frame<'u> {
        self.frames.last_mut().expect("code is lowered inside a function")
    }

    pub(super) fn block(&mut self, statements: &[Stmt]) {
        self.scoped(|this| statements.iter().for_each(|statement| this.statement(statement)));
    }

    pub(super) fn statement(&mut self, statement: &Stmt) {
        self.mark_statement(statement);
        match statement {
            Stmt::Let(local, value) => self.declare(*local, value),
            Stmt::Assign(place, value) => self.scoped(|this| {
                let value = this.value(value);
                let value = this.pin_for(value, place);
                let place = this.place(place, Intent::Write);
                this.assign(&place, value);
            }),
            Stmt::Expr(value) => self.scoped(|this| drop(this.value(value))),
            Stmt::Block(body) => self.block(body),
            Stmt::If(condition, then, otherwise) => {
                let [yes, no, done] = [(); 3].map(|()| self.b.create_block());
                self.test(condition, yes, no);
                for (block, body) in [(yes, then), (no, otherwise)] {
                    self.enter(block);
                    let earlier = self.b.func.dfg.num_blocks() as u32;
                    self.aside(|this| this.block(body));
                    self.jump(done, &[]);
                    if matches!(body.first(), Some(Stmt::Expr(Expr { kind: ExprKind::Prim(Prim::Rarely, _), .. }))) {
                        let inside = (earlier..self.b.func.dfg.num_blocks() as u32).map(Block::from_u32);
                        inside.chain([block]).for_each(|block| self.b.set_cold_block(block));
                    }
                }
                self.enter(done);
            }
            Stmt::Loop(body) => {
                let this =
                    Loop { head: self.b.create_block(), exit: self.b.create_block(), height: self.cleanups.len() };
                self.jump(this.head, &[]);
                self.b.switch_to_block(this.head);
                self.frame().loops.push(this);
                self.aside(|this| this.block(body));
                self.frame().loops.pop();
                self.jump(this.head, &[]);
                self.b.seal_block(this.head);
                self.enter(this.exit);
            }
            Stmt::Break | Stmt::Continue => {
                let this = *self.frame().loops.last().expect("the checker allows no jump outside a loop");
                self.escape(this.height, if matches!(statement, Stmt::Break) { this.exit } else { this.head }, &[]);
            }
            Stmt::Return(value) => {
                let result = self.scoped(|this| {
                    let value = value.as_ref().map(|value| this.value(value));
                    value.map(|value| this.take(value)).unwrap_or_default()
                });
                let (height, exit) = (self.frame().height, self.frame().exit);
                self.escape(height, exit, &result);
            }
            Stmt::With(local, place, body) => self.scoped(|this| {
                let intent = if this.frame().function.locals[*local].mutable { Intent::Write } else { Intent::Read };
                let place = match this.place(place, intent) {
                    Place::Value(value) => Place::Value(value.lent()),
                    other => other,
                };
                this.frame().locals.insert(*local, place);
                this.block(body);
            }),
            Stmt::Catch(body) => {
                let resume = self.b.create_block();
                self.scoped(|this| {
                    this.owe(Duty::Catch(this.operator, resume));
                    this.block(body);
                });
                self.jump(resume, &[]);
                // It is sealed last of all, after the landing pad has jumped to it.
                self.b.switch_to_block(resume);
            }
            Stmt::Poll(point) => self.poll(*point),
        }
    }

    fn declare(&mut self, local: LocalId, value: &Expr) {
        let ty = value.ty;
        let place = if self.frame().function.locals[local].mutable || !ty.is_counted() {
            let first = self.scoped(|this| {
                let value = this.value(value);
                this.take(value)
            });
            if is_wide(ty) {
                self.temporary(ty, first.clone());
                Place::Memory { ty, base: first[0], offset: 0, stable: !self.frame().function.locals[local].mutable }
            } else if self.frame().function.locals[local].mutable {
                let variables: Vec<_> = leaves(ty).into_iter().map(|(leaf, _)| self.b.declare_var(leaf)).collect();
                if ty.is_counted() {
                    self.owe(Duty::ReleaseVariable(ty, variables.clone()));
                }
                let place = Place::Variables(ty, variables);
                self.overwrite(&place, &first);
                place
            } else {
                Place::Value(super::Val::plain(ty, first))
            }
        } else {
            // The value's temporaries live on with the local, which can then borrow from them.
            let value = self.value(value);
            Place::Value(self.pin(value).lent())
        };
        self.frame().locals.insert(local, place);
    }

    /// Jumps out of the scopes above `height`. What follows is unreachable.
    fn escape(&mut self, height: usize, target: Block, arguments: &[Value]) {
        self.leave(height);
        self.jump(target, arguments);
        let unreachable = self.b.create_block();
        self.enter(unreachable);
    }

    pub(super) fn poll(&mut self, point: Point) {
        let offset = Context::FUEL as i32 + 8 * point as i32;
        let fuel = self.load(I64, self.cx, offset);
        let fuel = self.b.ins().iadd_imm_s(fuel, -1);
        self.store(fuel, self.cx, offset);
        let spent = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0);
        self.rarely(spent, |this| {
            let point = this.word(point as usize);
            let goes_on = this.runtime_flag(runtime::poll as _, &[this.cx, point]);
            this.require(goes_on, |_| {});
        });
    }
}
