//! Core code to Cranelift's IR, in one pass that also makes counts and the clean-up after an error explicit.
//!
//! A value is its leaves: the scalars of its flat layout, each an SSA value. So a tuple that passes through fused
//! operators is never in memory, and an attribute that nothing reads costs nothing.

mod arithmetic;
mod call;
mod emit;
mod expr;
mod foreign;
mod keys;
mod marks;
mod ownership;
mod place;
mod row;
mod stmt;
mod string;
mod wide;

use crate::link::Link;
use crate::unit::{Source, Unit};
use cranelift_codegen::ir::{self, AbiParam, Block, InstBuilder, SigRef, Signature, StackSlot, Value, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use ownership::{Cleanup, Hold, Pad, Val};
use place::Place;
use splume_ir::{Function, LocalId, StateId};
use splume_syntax::Span;
use splume_types::{Repr, Type};
use splume_value::{Context, Fault, runtime};
use std::collections::HashMap;
use types::{F32, F64, I8, I32, I64};
use wide::is_wide;

struct Lower<'a, 'u> {
    unit: &'a mut Unit<'u>,
    b: FunctionBuilder<'a>,
    /// The context, which the state follows.
    cx: Value,
    operator: Value,
    /// How many recursive calls are in progress.
    depth: Value,
    /// The nearest place in the user's code.
    span: Span,
    /// The function being compiled, and then those being inlined into it.
    frames: Vec<Frame<'u>>,
    cleanups: Vec<Cleanup>,
    next_cleanup: usize,
    pads: Vec<Pad>,
    /// Returns false.
    failed: Block,
    /// Where arguments lie during a call by address.
    scratch: StackSlot,
    signatures: HashMap<Signature, SigRef>,
    /// The place that a profile is told of.
    marked: u32,
    /// The second words of strings that hold no count.
    uncounted: Vec<Value>,
    /// The look-ups that are made on the way to the code being lowered.
    hints: Vec<keys::Hint>,
    /// Expressions lowered so far.
    size: usize,
}

struct Frame<'u> {
    function: &'u Function,
    locals: HashMap<LocalId, Place>,
    /// Takes the result's leaves.
    exit: Block,
    /// How many clean-ups are the caller's.
    height: usize,
    loops: Vec<Loop>,
}

#[derive(Clone, Copy)]
struct Loop {
    head: Block,
    exit: Block,
    height: usize,
}

/// The machine type and the offset of each leaf.
fn leaves(ty: Type) -> Vec<(ir::Type, i32)> {
    match ty.repr() {
        _ if is_wide(ty) => vec![(I64, 0)],
        Repr::Int { .. } | Repr::Float { .. } | Repr::Table(_) | Repr::Handle => vec![(scalar(ty), 0)],
        Repr::Str | Repr::List(_) => vec![(I64, 0), (I64, 8)],
        Repr::Struct(fields) => fields
            .iter()
            .flat_map(|field| leaves(field.ty).into_iter().map(|(leaf, offset)| (leaf, offset + field.offset as i32)))
            .collect(),
    }
}

fn scalar(ty: Type) -> ir::Type {
    match *ty.repr() {
        Repr::Int { bytes, .. } => ir::Type::int_with_byte_size(bytes as u16).unwrap_or(I64),
        Repr::Float { bytes: 4 } => F32,
        Repr::Float { .. } => F64,
        _ => I64,
    }
}

fn leaf_count(ty: Type) -> usize {
    match ty.repr() {
        Repr::Str | Repr::List(_) => 2,
        Repr::Struct(fields) if !is_wide(ty) => fields.iter().map(|field| leaf_count(field.ty)).sum(),
        _ => 1,
    }
}

/// Each field of a struct that is not wide, with its share of the struct's leaves.
fn split<T>(ty: Type, mut leaves: &[T]) -> impl Iterator<Item = (Type, &[T])> {
    ty.fields().iter().map(move |field| {
        let (own, rest) = leaves.split_at(leaf_count(field.ty));
        leaves = rest;
        (field.ty, own)
    })
}

pub(crate) fn state_offset(unit: &mut Unit, state: StateId) -> usize {
    if !unit.data.states.contains_key(&state) {
        let ty = unit.program.states[state].ty;
        let offset = unit.data.allocate(ty);
        unit.data.states.insert(state, (offset, ty));
    }
    unit.data.states[&state].0
}

/// A function takes the context, the operator, the depth, room for its result, its own link, and then each parameter's
/// leaves or, for a mutable one, its address. It returns whether it succeeded.
pub(crate) fn signature(unit: &Unit, source: Source) -> Signature {
    let mut parameters = vec![I64; 5];
    if let Source::Function(function) = source {
        parameters = vec![I64, I32, I32, I64, I64];
        for local in unit.program.functions[function].parameter_list() {
            parameters
                .extend(leaves(if local.mutable { Type::int64() } else { local.ty }).into_iter().map(|leaf| leaf.0));
        }
    }
    let params = parameters.into_iter().map(AbiParam::new).collect();
    Signature { params, returns: vec![AbiParam::new(I8)], call_conv: unit.isa.default_call_conv() }
}

pub(crate) fn function(unit: &mut Unit, source: Source, out: &mut ir::Function, scratch: &mut FunctionBuilderContext) {
    let mut b = FunctionBuilder::new(out, scratch);
    let (entry, failed) = (b.create_block(), b.create_block());
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    b.set_cold_block(failed);
    let parameters = b.block_params(entry).to_vec();
    let (operator, depth) = match source {
        Source::Entry(_) => (b.ins().iconst(I32, i64::from(Context::NO_OPERATOR)), b.ins().iconst(I32, 0)),
        Source::Function(_) => (parameters[1], parameters[2]),
    };
    let scratch = b.create_sized_stack_slot(ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 0, 3));
    let (frames, cleanups, pads, signatures) = Default::default();
    let (cx, span, size, next_cleanup) = (parameters[0], Span::NONE, 0, 0);
    let mut lower = Lower {
        unit,
        b,
        cx,
        operator,
        depth,
        span,
        frames,
        cleanups,
        next_cleanup,
        pads,
        failed,
        scratch,
        signatures,
        marked: 0,
        uncounted: Vec::new(),
        hints: Vec::new(),
        size,
    };
    lower.whole_function(source, &parameters);
    lower.b.seal_all_blocks();
    lower.b.finalize(lower.unit.isa.frontend_config());
    let uncounted = lower.uncounted;
    crate::uncounted::fold(out, &uncounted);
}

impl Lower<'_, '_> {
    fn whole_function(&mut self, source: Source, parameters: &[Value]) {
        let id = source.id();
        let function = &self.unit.program.functions[id];
        let mut incoming = &parameters[Link::PARAMETER + 1..];
        let mut arguments = Vec::new();
        for local in function.parameter_list() {
            let (own, rest) = match source {
                Source::Entry(_) => (incoming, incoming),
                Source::Function(_) => incoming.split_at(if local.mutable { 1 } else { leaf_count(local.ty) }),
            };
            incoming = rest;
            arguments.push(match source {
                Source::Entry(_) => {
                    let row = self.receive(local.ty, parameters[1], [parameters[2], parameters[3]]);
                    Place::Value(row.lent())
                }
                _ if local.mutable => Place::Memory { ty: local.ty, base: own[0], offset: 0, stable: false },
                _ => Place::Value(Val { ty: local.ty, leaves: own.to_vec(), hold: Hold::Stable }),
            });
        }
        if self.unit.facts[id].recursive {
            self.depth = self.b.ins().iadd_imm_s(self.depth, 1);
            let within =
                self.b.ins().icmp_imm_u(emit::IntCC::UnsignedLessThanOrEqual, self.depth, i64::from(Fault::MAX_DEPTH));
            self.require(within, |this| this.runtime(runtime::depth_fault as _, &[this.cx]));
            self.poll(splume_value::Point::Busy);
        }
        let result = self.body(function, arguments);
        if matches!(source, Source::Function(_)) {
            let result = self.take(result);
            self.store_leaves(function.result, &result, parameters[3], 0);
        }
        self.leave(0);
        self.finish(true);
        self.emit_pads();
        self.b.switch_to_block(self.failed);
        self.finish(false);
    }

    fn finish(&mut self, succeeded: bool) {
        let status = self.b.ins().iconst(I8, i64::from(succeeded));
        self.b.ins().return_(&[status]);
    }
}
