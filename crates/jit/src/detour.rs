//! Makes the calls on cold paths by way of a function that saves every register.
//!
//! An ordinary call destroys most registers, so Cranelift would keep on the stack whatever lives across one, however
//! seldom it is made. Generated code has such a call every few instructions.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    AbiParam, Block, Function, Inst, InstBuilder, MemFlagsData, Opcode, Signature, StackSlotData, StackSlotKind,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_jit::JITModule;
use cranelift_module::{Linkage, Module};

/// The detour takes the address of so many arguments and then the callee, and writes the results over the first.
const ARGUMENTS: usize = 6;
const RESULTS: usize = 2;
const CALLEE: i32 = 8 * ARGUMENTS as i32;
const MEMORY: MemFlagsData = MemFlagsData::trusted();

fn signature(parameters: usize, results: usize, call_conv: CallConv) -> Signature {
    Signature { params: vec![AbiParam::new(I64); parameters], returns: vec![AbiParam::new(I64); results], call_conv }
}

/// Adds the detour to a job's code, and gives its address.
pub(crate) fn define(module: &mut JITModule, isa: &dyn TargetIsa) -> Result<usize, Box<dyn std::error::Error>> {
    let mut context = module.make_context();
    let function = &mut context.func;
    function.signature = signature(1, 0, CallConv::PreserveAll);
    let (block, usual) =
        (function.dfg.make_block(), function.import_signature(signature(ARGUMENTS, RESULTS, isa.default_call_conv())));
    let words = function.dfg.append_block_param(block, I64);
    let mut cursor = FuncCursor::new(function);
    cursor.insert_block(block);
    let arguments: Vec<_> = (0..CALLEE).step_by(8).map(|at| cursor.ins().load(I64, MEMORY, words, at)).collect();
    let callee = cursor.ins().load(I64, MEMORY, words, CALLEE);
    let call = cursor.ins().call_indirect(usual, callee, &arguments);
    for (index, result) in cursor.func.dfg.inst_results(call).to_vec().into_iter().enumerate() {
        cursor.ins().store(MEMORY, result, words, 8 * index as i32);
    }
    cursor.ins().return_(&[]);
    let id = module.declare_function("detour", Linkage::Local, &context.func.signature)?;
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    Ok(module.get_finalized_function(id).expose_provenance())
}

/// Those that no path reaches without passing one that is marked cold.
fn cold_blocks(function: &Function) -> Vec<Block> {
    let (mut warm, mut pending) = (EntitySet::new(), Vec::from_iter(function.layout.entry_block()));
    while let Some(block) = pending.pop() {
        if !function.layout.is_cold(block) && warm.insert(block) {
            pending.extend(function.block_successors(block));
        }
    }
    function.layout.blocks().filter(|block| !warm.contains(*block)).collect()
}

/// Whether this is a call whose arguments and results all travel in the registers that the detour fills.
fn fits(function: &Function, inst: Inst) -> bool {
    let dfg = &function.dfg;
    let are_words = |values: &[_], most| values.len() <= most && values.iter().all(|it| dfg.value_type(*it).is_int());
    cfg!(target_endian = "little")
        && dfg.insts[inst].opcode() == Opcode::CallIndirect
        && are_words(&dfg.inst_args(inst)[1..], ARGUMENTS)
        && are_words(dfg.inst_results(inst), RESULTS)
        && dfg.call_signature(inst).is_some_and(|it| {
            dfg.signatures[it].params.iter().all(|it| it.extension != cranelift_codegen::ir::ArgumentExtension::Sext)
        })
}

pub(crate) fn reroute(function: &mut Function, detour: usize) {
    let blocks = cold_blocks(function);
    blocks.iter().for_each(|block| function.layout.set_cold(*block));
    let insts = blocks.iter().flat_map(|block| function.layout.block_insts(*block));
    let calls: Vec<_> = insts.filter(|inst| fits(function, *inst)).collect();
    if calls.is_empty() {
        return;
    }
    let saving = function.import_signature(signature(1, 0, CallConv::PreserveAll));
    let slot = function.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, CALLEE as u32 + 8, 3));
    for call in calls {
        let (operands, results) = (function.dfg.inst_args(call).to_vec(), function.dfg.inst_results(call).to_vec());
        let mut cursor = FuncCursor::new(function).at_inst(call);
        let words = cursor.ins().stack_addr(I64, slot, 0);
        for (operand, at) in operands.into_iter().zip([CALLEE].into_iter().chain((0..).step_by(8))) {
            let is_narrow = cursor.func.dfg.value_type(operand) != I64;
            let word = if is_narrow { cursor.ins().uextend(I64, operand) } else { operand };
            cursor.ins().store(MEMORY, word, words, at);
        }
        let address = cursor.ins().iconst(I64, detour as i64);
        cursor.ins().call_indirect(saving, address, &[words]);
        cursor.func.dfg.clear_results(call);
        for (index, result) in results.into_iter().enumerate() {
            let ty = cursor.func.dfg.value_type(result);
            let loaded = cursor.ins().load(ty, MEMORY, words, 8 * index as i32);
            cursor.func.dfg.change_to_alias(result, loaded);
        }
        cursor.remove_inst();
    }
}
