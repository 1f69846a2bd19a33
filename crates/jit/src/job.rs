//! Compiles all the units of a job together, so that they share machine code and the work of making it.

use crate::inlining::{Inlining, Reach};
use crate::sharing::{self, Body, Member, Shape};
use crate::unit::{Compiled, Entry, Roots, Unit};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, default_libcall_names};
use splume_ir::{Facts, FunctionId, IdVec, Program};
use splume_value::Fault;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// Stack for built-in functions and the engine's services, on top of what generated code needs.
const NATIVE_STACK: usize = 8 << 20;
/// Lowering recurses as deeply as a program nests. This is address space, and only what is used is memory.
const COMPILER_STACK: usize = 1 << 30;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub listing: Option<Listing>,
    /// How many threads may work beside the caller's.
    pub helpers: usize,
    /// Keep operators apart and share all code that can be, even where that does not pay. For tests of the sharing.
    pub eager: bool,
    pub is_unoptimised: bool,
    pub is_profiled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// Cranelift's IR, in which counts and the clean-up after an error are explicit.
    Low,
    Machine,
}

/// The memory that a job's machine code lies in.
pub(crate) struct Code(Mutex<Option<JITModule>>);

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().ok().and_then(Option::take) {
            // SAFETY: every instance holds its unit, and every unit this, so none of the code is running.
            unsafe { module.free_memory() }
        }
    }
}

/// A body that has become machine code.
struct Defined {
    id: FuncId,
    frame: usize,
    listing: String,
    members: Vec<Member>,
}

/// One unit for each of `roots`. An error means a bug in splume, or a processor that Cranelift does not know.
pub fn compile(
    program: &Program,
    facts: &IdVec<FunctionId, Facts>,
    roots: &[Roots],
    options: Options,
) -> Result<Vec<Compiled>, String> {
    let isa = native_isa()?;
    let reaches: Vec<_> = roots.iter().map(|unit| Reach::of(facts, unit.entries)).collect();
    let fuses = !options.eager && !Reach::is_large_job(&reaches);
    let families = Mutex::new(HashMap::<Shape, Vec<Member>>::new());
    let units = on_threads(options.helpers, reaches.into_iter().enumerate().collect(), |(number, reach)| {
        let mut unit = Unit::new(program, facts, &*isa, Inlining::new(program, facts, &reach, fuses), roots[number]);
        unit.data.note = options.is_profiled.then(|| unit.data.allocate(splume_types::Type::uint64()));
        let (mut scratch, mut index) = (FunctionBuilderContext::new(), 0);
        while let Some((shape, constants)) = unit.lower(index, &mut scratch).map(Shape::of) {
            let member = Member { unit: number, index, link: unit.data.links[index].clone(), constants };
            locked(&families).entry(shape).or_default().push(member);
            index += 1;
        }
        unit
    });

    let mut bodies = Vec::new();
    for (shape, mut members) in std::mem::take(&mut *locked(&families)) {
        members.sort_by_key(|member| (member.unit, member.index));
        bodies.extend(sharing::bodies(shape, members, options.eager));
    }
    // With the largest first, the threads end at about the same time.
    bodies.sort_by_key(|body| std::cmp::Reverse(body.function.dfg.num_insts()));
    let name = |member: &Member| &*program.functions[units[member.unit].sources[member.index].id()].name;
    let mut module = JITModule::new(JITBuilder::with_isa(isa.clone(), default_libcall_names()));
    let detour = crate::detour::define(&mut module, &*isa).map_err(|error| error.to_string())?;
    let module = Mutex::new(module);
    let defined = on_threads(options.helpers, bodies, |body| {
        define(name(&body.members[0]), body, &*isa, &module, detour, options)
    });
    let defined = defined.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut module = module.into_inner().unwrap_or_else(PoisonError::into_inner);
    module.finalize_definitions().map_err(|error| error.to_string())?;

    let mut functions: Vec<_> = units.iter().map(|unit| vec![(0, String::new()); unit.sources.len()]).collect();
    for Defined { id, frame, mut listing, members } in defined {
        let (code, first) = (module.get_finalized_function(id), name(&members[0]));
        for member in members {
            if listing.is_empty() && options.listing.is_some() {
                listing = format!("; {} shares the code of {first}\n", name(&member));
            }
            functions[member.unit][member.index] = (frame, std::mem::take(&mut listing));
            member.link.resolve(code, member.constants.into());
        }
    }
    let code = Arc::new(Code(Mutex::new(Some(module))));
    let each = units.into_iter().zip(roots).zip(functions);
    Ok(each.map(|((unit, roots), functions)| finish(unit, roots, functions, code.clone())).collect())
}

fn define(
    name: &str,
    Body { mut function, members }: Body,
    isa: &dyn TargetIsa,
    module: &Mutex<JITModule>,
    detour: usize,
    options: Options,
) -> Result<Defined, String> {
    if !options.is_unoptimised {
        crate::prune::prune(&mut function);
        crate::detour::reroute(&mut function, detour);
    }
    let low = (options.listing == Some(Listing::Low)).then(|| format!("; {name}\n{}\n", function.display()));
    let mut context = cranelift_codegen::Context::for_function(function);
    context.set_disasm(options.listing == Some(Listing::Machine));
    context.compile(isa, &mut Default::default()).map_err(|error| format!("{name}: {:?}", error.inner))?;
    let code = context.compiled_code().ok_or("no code was generated")?;
    let machine = code.vcode.as_ref().map(|text| format!("; {name}, {} bytes\n{text}\n", code.code_buffer().len()));

    let mut module = locked(module);
    // Cranelift tells `perf record` this name, which no other function may have.
    let symbol = format!("{name}#{}.{}", members[0].unit, members[0].index);
    let id = module.declare_function(&symbol, Linkage::Local, &context.func.signature);
    let id = id.map_err(|error| error.to_string())?;
    let relocations: Vec<_> =
        code.buffer.relocs().iter().map(|it| ModuleReloc::from_mach_reloc(it, &context.func, id)).collect();
    let alignment = code.buffer.alignment.max(isa.function_alignment().preferred).into();
    module.define_function_bytes(id, alignment, code.code_buffer(), &relocations).map_err(|error| error.to_string())?;
    let frame = 64 + code.buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset as usize);
    Ok(Defined { id, frame, listing: low.or(machine).unwrap_or_default(), members })
}

/// `functions` has the frame's size and the listing of each.
fn finish(unit: Unit, roots: &Roots, functions: Vec<(usize, String)>, code: Arc<Code>) -> Compiled {
    let (mut listing, mut plain_frames, mut recursive_frame) = (String::new(), 0, 0);
    for ((frame, text), source) in functions.into_iter().zip(&unit.sources) {
        listing += &text;
        match unit.facts[source.id()].recursive {
            true => recursive_frame = frame.max(recursive_frame),
            false => plain_frames += frame,
        }
    }
    let entries = roots.entries.iter().zip(&unit.data.links).map(|(function, link)| {
        // SAFETY: the function was defined with this signature.
        let code = unsafe { std::mem::transmute::<*const u8, Entry>(link.code()) };
        (code, link.address(), unit.program.functions[*function].parameter_list().next().map_or(0, |row| row.ty.size()))
    });
    Compiled {
        entries: entries.collect(),
        data: unit.data,
        // A timer may fire on top of a source's frames.
        stack_size: NATIVE_STACK + 2 * plain_frames + recursive_frame * (Fault::MAX_DEPTH as usize + 1),
        listing,
        _code: code,
    }
}

/// A panic on one thread reaches the caller anyway, when the threads are joined.
fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The results in the order of the items.
fn on_threads<T: Send, R: Send>(helpers: usize, items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let helpers = helpers.min(items.len().saturating_sub(1));
    let (items, results) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
    let take_turns = || {
        for (index, item) in std::iter::from_fn(|| locked(&items).next()) {
            let result = work(item);
            locked(&results).push((index, result));
        }
    };
    std::thread::scope(|scope| {
        (0..helpers)
            .for_each(|_| _ = std::thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, take_turns));
        take_turns();
    });
    let mut results = std::mem::take(&mut *locked(&results));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn native_isa() -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let choices = [("opt_level", "speed"), ("enable_verifier", verify), ("unwind_info", "false")];
    let frames =
        [("enable_probestack", "true"), ("probestack_strategy", "inline"), ("preserve_frame_pointers", "true")];
    for (name, value) in choices.into_iter().chain(frames) {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}
