//! Values on their way between regions. A row is the value's flat layout; long strings and collections travel
//! beside it, and the row has their offsets in place of pointers.

use super::emit::IntCC;
use super::ownership::{Hold, Val};
use super::{Lower, is_wide, leaves, split};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use splume_types::{Repr, Type};
use splume_value::outgoing::{self, Builder, Outgoing, Route};
use splume_value::{Context, Str, hash, runtime};
use std::mem::offset_of;

impl Lower<'_, '_> {
    pub(super) fn send(&mut self, outlet: u32, value: &Val, key: Option<&Val>) {
        let key_hash = match key {
            Some(key) => self.hash(hash::ROUTING_SEED, key),
            None => self.int(I32, 0),
        };
        let row = self.reserve(outlet, key_hash, value.ty.size());
        if is_wide(value.ty) {
            let ty = self.type_address(value.ty);
            return self.runtime(runtime::attach_row as _, &[self.cx, ty, value.leaves[0], row]);
        }
        let detached = self.attach(value.ty, &value.leaves);
        self.store_leaves(value.ty, &detached, row, 0);
    }

    /// Room for a row. This must agree with `Outgoing::add`, and pick a builder as the engine does.
    fn reserve(&mut self, outlet: u32, key_hash: Value, size: usize) -> Value {
        let (cold, done) = (self.cold_block(), self.block_with([I64]));
        let (outlet, all) = (self.word(outlet as usize), self.load(I64, self.cx, Context::OUTGOING as i32));
        let [outlets, routes, builders] =
            [Outgoing::OUTLETS, Outgoing::ROUTES, Outgoing::BUILDERS].map(|at| self.load(I64, all, at));
        let has_route = self.b.ins().icmp(IntCC::UnsignedLessThan, outlet, outlets);
        self.unless(has_route, cold, &[]);
        let offset = self.b.ins().imul_imm_u(outlet, size_of::<Route>() as i64);
        let route = self.b.ins().iadd(routes, offset);
        let [first, count, inlet] =
            [offset_of!(Route, first), offset_of!(Route, count), offset_of!(Route, inlet)].map(|at| {
                let number = self.load(I32, route, at as i32);
                self.b.ins().uextend(I64, number)
            });
        let hash = self.b.ins().uextend(I64, key_hash);
        let scaled = self.b.ins().imul(hash, count);
        let picked = self.b.ins().ushr_imm_u(scaled, 32);
        let index = self.b.ins().iadd(first, picked);
        let offset = self.b.ins().imul_imm_u(index, size_of::<Builder>() as i64);
        let builder = self.b.ins().iadd(builders, offset);
        let [used, limit, data] = [Builder::USED, Builder::LIMIT, Builder::DATA].map(|at| self.load(I64, builder, at));
        let end = self.b.ins().iadd_imm_u(used, outgoing::stride(size) as i64);
        let has_room = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, limit);
        self.unless(has_room, cold, &[]);
        let [position, step] = [Outgoing::POSITION, Outgoing::STEP].map(|at| self.load(I32, all, at));
        let (position, header) = (self.b.ins().iadd(position, step), self.b.ins().iadd(data, used));
        self.store(end, builder, Builder::USED);
        self.store(index, all, Outgoing::CURRENT);
        self.store(position, all, Outgoing::POSITION);
        self.store(inlet, header, 0);
        self.store(position, header, 4);
        let row = self.b.ins().iadd_imm_u(header, outgoing::HEADER as i64);
        self.jump(done, &[row]);

        self.enter(cold);
        let arguments = [self.cx, outlet, key_hash, self.word(size)];
        let row = self.runtime_word(runtime::reserve_row as _, &arguments);
        self.require(row, |_| {});
        self.jump(done, &[row]);
        self.enter(done)[0]
    }

    fn attach(&mut self, ty: Type, own: &[Value]) -> Vec<Value> {
        match ty.repr() {
            _ if !ty.is_counted() => own.to_vec(),
            Repr::Struct(_) => split(ty, own).flat_map(|(ty, own)| self.attach(ty, own)).collect(),
            Repr::Str => {
                let (is_long, arguments) = (self.flagged(own[1], Str::FLAGS), [self.cx, own[0], own[1]]);
                self.patch(is_long, own, |this| {
                    this.runtime_values(runtime::attach_string as _, &arguments, &[I64, I64])
                })
            }
            _ => {
                let arguments = [self.cx, self.type_address(ty), self.spill(&mut 0, ty, own)];
                vec![self.runtime_word(runtime::attach_value as _, &arguments); own.len()]
            }
        }
    }

    /// The value of a row. `side` is the address and the number of the bytes beside it.
    pub(super) fn receive(&mut self, ty: Type, row: Value, side: [Value; 2]) -> Val {
        if is_wide(ty) {
            let (address, room) = (self.type_address(ty), self.wide_default(ty));
            self.runtime(runtime::detach_row as _, &[address, side[0], side[1], row, room]);
            return self.temporary(ty, vec![room]);
        }
        let own: Vec<_> = leaves(ty).into_iter().map(|(leaf, offset)| self.load(leaf, row, offset)).collect();
        self.detach(ty, &own, side)
    }

    fn detach(&mut self, ty: Type, own: &[Value], side: [Value; 2]) -> Val {
        match ty.repr() {
            _ if !ty.is_counted() => Val::plain(ty, own.to_vec()),
            Repr::Struct(_) => {
                let fields: Vec<_> = split(ty, own).map(|(ty, own)| self.detach(ty, own, side)).collect();
                let leaves = fields.iter().flat_map(|field| field.leaves.iter().copied()).collect();
                Val { ty, leaves, hold: Hold::Fields(fields) }
            }
            Repr::Str => {
                let (is_long, arguments) = (self.b.ins().ushr_imm_u(own[1], 60), [side[0], side[1], own[0], own[1]]);
                let long = |this: &mut Self| this.runtime_values(runtime::detach_string as _, &arguments, &[I64, I64]);
                let words = self.patch(is_long, own, long);
                self.uncounted.push(words[1]);
                Val::plain(ty, words)
            }
            _ => {
                let (address, result) = (self.type_address(ty), self.scratch(&mut 0, ty.size()));
                self.runtime(runtime::detach_value as _, &[address, side[0], side[1], own[0], result]);
                let leaves = self.load_leaves(ty, result, 0);
                self.temporary(ty, leaves)
            }
        }
    }
}
