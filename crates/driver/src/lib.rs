//! Wires the rest together: a path in, a running job out. It knows nothing of the terminal.

mod check;
pub mod declarations;
mod drawing;
mod embedded;
mod explain;
mod guarantee;
mod harness;
pub mod hosted;
mod inspect;
mod languages;
pub mod processes;
mod profile;
mod project;
mod secrets;
mod service;
mod state;
pub mod watch;

pub use drawing::Drawing;
pub use embedded::Embedded;
pub use explain::Stage;
pub use harness::with_harness;
pub use profile::Profile;
pub use service::{Listening, Service};
pub use splume_engine::{Control, Progress};
pub use splume_sema::{Mode, Operator};
pub use splume_syntax::Origin;
pub use splume_syntax::{Diagnostic, Severity, Sources, Span};
pub use splume_value::clock;
pub use splume_value::console::has_printed;
pub use splume_value::log::Level;
pub use splume_value::mapping::Mapping;
pub use state::{RunError, StateSettings, describe_state};

use splume_plan::Plan;
use splume_sema::{Main, Settings, SourceFile, Toolkit};
use std::path::PathBuf;
use std::sync::Arc;

/// The checker recurses as deeply as a program nests. This is address space, and only what is used is memory.
const COMPILER_STACK: usize = 1 << 30;

/// What to compile.
#[derive(Clone, Default)]
pub struct Request {
    /// A program's file or its folder.
    pub path: PathBuf,
    /// The text of that file, if it is not to be read.
    pub text: Option<String>,
    /// The texts that an editor has for some files, by their absolute paths.
    pub unsaved: Vec<(PathBuf, String)>,
    /// The streams to print, and if the debugger is on, where it stops. Each is a name, and perhaps ` if ` and a condition.
    pub taps: Vec<String>,
    pub breakpoints: Option<Vec<String>>,
    pub main: Option<String>,
    pub submission_values: Vec<(String, String)>,
    pub compile_values: Vec<(String, String)>,
    /// The streams to bind in a language that names them, each with its file.
    pub inputs: Vec<(String, String)>,
    pub outputs: Vec<(String, String)>,
    /// Whether a query's rows on standard output are a table for people, and not CSV.
    pub is_aligned: bool,
    /// For a rule solution: the key whose transactions are shown, and where more events and times come from.
    pub trace: Option<String>,
    pub listens: bool,
    pub wall_clock: bool,
    pub toolkits: Vec<PathBuf>,
    /// Whether mixed-mode files may run their Perl, and what that then finds first in `@ARGV`.
    pub allows_perl: bool,
    pub perl_arguments: Vec<String>,
    pub data_directory: Option<PathBuf>,
    /// Without it, as many as there are cores.
    pub workers: Option<usize>,
    /// Whether to leave out the optimiser, whose rewrites change no result.
    pub is_unoptimised: bool,
    /// Whether the code is to say where it is, for a [`Profile`].
    pub is_profiled: bool,
    /// Whether the job will take checkpoints.
    pub has_state: bool,
    /// Whether an instance will run it, and so measure it and connect it to other jobs.
    pub in_instance: bool,
    /// For that: the nodes that it had when the program was submitted, and over how many the job is to be spread.
    pub hosts: Vec<hosted::Host>,
    pub least_hosts: usize,
    /// Whether every stream is counted and sampled, for the console.
    pub is_sampled: bool,
    /// These two override the program's `config`.
    pub trace_level: Option<Level>,
    pub log_level: Option<Level>,
}

/// What came of compiling. There is a result unless a diagnostic is an error.
pub struct Outcome<T> {
    pub result: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Sources,
}

/// How to run a job.
#[derive(Clone, Default)]
pub struct RunSettings {
    pub state: Option<StateSettings>,
    /// In bytes. Without it, four fifths of the machine's or the container's memory.
    pub memory_budget: Option<u64>,
}

/// A compiled program.
pub struct Job {
    job: Arc<splume_engine::Job>,
    peers: Option<Arc<splume_engine::peers::Peers>>,
    workers: usize,
    /// In an instance, what the node of each process must be like.
    parts: Vec<Vec<hosted::HostRule>>,
    /// Whether the process ends with the job.
    ends_process: bool,
}

/// What the stages of one compilation share.
struct Compilation<'a> {
    request: &'a Request,
    sources: Sources,
    diagnostics: Vec<Diagnostic>,
    parts: Vec<Vec<hosted::HostRule>>,
}

fn compilation<T: Send>(request: &Request, stages: impl FnOnce(&mut Compilation) -> Option<T> + Send) -> Outcome<T> {
    let run = || {
        let mut compilation =
            Compilation { request, sources: Sources::default(), diagnostics: Vec::new(), parts: Vec::new() };
        compilation.sources.unsaved = request.unsaved.clone();
        let result = stages(&mut compilation).filter(|_| compilation.is_sound());
        Outcome { result, diagnostics: compilation.diagnostics, sources: compilation.sources }
    };
    let finished = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, run);
        thread
            .map_err(|error| format!("cannot start the compiler: {error}"))?
            .join()
            .map_err(|_| "internal error in the compiler".into())
    });
    finished.unwrap_or_else(|message: String| Outcome {
        result: None,
        diagnostics: vec![Diagnostic::error(Span::NONE, message)],
        sources: Sources::default(),
    })
}

/// Only parses SPL. The other languages are checked in full.
pub fn check_syntax(request: &Request) -> Outcome<()> {
    compilation(request, |compilation| match request.is_spl() {
        true => compilation.each_application(|it| _ = it.read_application()),
        false => compilation.plan(true).map(drop),
    })
}

/// Finds every mistake that can be found without running. Submission-time values may be missing.
/// It gives a line for each job, which says what that guarantees.
pub fn check(request: &Request) -> Outcome<Vec<String>> {
    compilation(request, |compilation| {
        let mut plans = Vec::new();
        let mut note = |(plan, _): (Plan, usize)| plans.push(guarantee::describe(&plan.program));
        match request.is_spl() {
            true => compilation.each_application(|it| _ = it.check_each_main(&mut note)),
            false => compilation.plan(true).map(note),
        }?;
        Some(plans)
    })
}

pub fn explain(request: &Request, stages: &[Stage]) -> Outcome<String> {
    compilation(request, |compilation| {
        let (plan, workers) = compilation.plan(true)?;
        compilation.explain(&plan, workers, stages)
    })
}

pub fn draw(request: &Request, drawing: Drawing) -> Outcome<String> {
    compilation(request, |compilation| Some(drawing::draw(&compilation.plan(true)?.0.program, drawing)))
}

/// The graph as [`watch::Watch::graph`] gives it.
pub fn outline(request: &Request) -> Outcome<serde_json::Value> {
    compilation(request, |compilation| Some(watch::graph::describe(&compilation.plan(true)?.0, &compilation.sources)))
}

pub fn compile(request: &Request) -> Outcome<Job> {
    compilation(request, |compilation| {
        let (plan, workers) = compilation.plan(false)?;
        let code = compilation.generate(&plan, None)?.into_iter().map(Arc::new).collect();
        Some(Job {
            job: Arc::new(splume_engine::Job { plan, code }),
            peers: None,
            workers,
            parts: std::mem::take(&mut compilation.parts),
            ends_process: true,
        })
    })
}

impl Compilation<'_> {
    fn is_sound(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn plan(&mut self, check_only: bool) -> Option<(Plan, usize)> {
        let (files, main, settings) = self.read_program(check_only)?;
        self.plan_files(files, main, settings)
    }

    fn plan_files(&mut self, files: Vec<SourceFile>, main: Main, settings: Settings) -> Option<(Plan, usize)> {
        let (libraries, operators) = (libraries(), operators());
        let toolkit = Toolkit { libraries: &libraries, operators: &operators };
        let (mut program, diagnostics) = splume_sema::check(&mut self.sources, files, main, toolkit, &settings);
        program.trace_level = self.request.trace_level.map(Level::name).or(program.trace_level);
        program.log_level = self.request.log_level.map(Level::name).or(program.log_level);
        self.diagnostics.extend(diagnostics);
        self.note_recovery(&program, settings.check_only);
        if self.request.in_instance && self.is_sound() {
            let parts = hosted::hosts::assign(&mut program, &self.request.hosts, self.request.least_hosts);
            self.parts = parts.map_err(|error| self.diagnostics.push(error)).ok()?;
        }
        let (eager, workers) =
            (is_forced("SPLUME_SPLIT"), self.request.workers.unwrap_or_else(cores) * self.parts.len().max(1));
        let options =
            splume_plan::Options { workers, eager, is_unoptimised: self.request.is_unoptimised, libraries: &libraries };
        let plan = self.is_sound().then(|| splume_plan::plan(program, options))?;
        let mut plan = plan.map_err(|errors| self.diagnostics.extend(errors)).ok()?;
        if self.request.is_sampled {
            splume_plan::view_every_stream(&mut plan.program);
        }
        if self.request.in_instance || self.request.is_sampled || is_forced("SPLUME_COUNT") {
            splume_plan::add_probes(&mut plan, options);
        }
        self.diagnostics.extend(plan.warnings.iter().cloned());
        Some((plan, workers))
    }

    /// Says where checkpoints will not do what the program might expect of them.
    fn note_recovery(&mut self, program: &splume_ir::Program, check_only: bool) {
        if let Some(splume_ir::Checkpoints { span, .. }) =
            program.checkpoints.filter(|_| !check_only && !self.request.has_state)
        {
            let warning = Diagnostic::warning(span, "the program asks for checkpoints, but runs without any");
            self.diagnostics.push(warning.help("name a folder for them with `--state DIR`"));
        }
        let source = program.nodes.iter().find(|node| node.on_process.is_some());
        if let Some(node) = source.filter(|_| self.is_sound() && (check_only || self.request.has_state)) {
            let note = Diagnostic::note(
                node.span,
                "after a checkpoint, `onProcess` restarts from its top with its saved `state`",
            );
            self.diagnostics.push(note.help("for it to go on where it was, keep its position in `logic state`"));
        }
    }

    /// The machine code of each region.
    fn generate(&mut self, plan: &Plan, listing: Option<splume_jit::Listing>) -> Option<Vec<splume_jit::Compiled>> {
        let roots = plan.regions.map(|region| splume_jit::Roots { entries: &region.entries, states: &region.states });
        let options = splume_jit::Options {
            listing,
            helpers: cores() - 1,
            eager: is_forced("SPLUME_SHARE"),
            is_unoptimised: self.request.is_unoptimised,
            is_profiled: self.request.is_profiled,
        };
        let internal = |error| Diagnostic::error(Span::NONE, format!("internal error in code generation: {error}"));
        let code = splume_jit::compile(&plan.program, &plan.facts, &roots, options);
        code.map_err(|error| self.diagnostics.push(internal(error))).ok()
    }
}

/// Every built-in function.
fn libraries() -> Vec<&'static splume_value::native::Library> {
    let standard = [splume_value::functions::LIBRARIES, &splume_operators::libraries(), &[&inspect::LIBRARY]].concat();
    [
        &standard,
        splume_connectors::LIBRARIES,
        splume_foreign::LIBRARIES,
        splume_learn::LIBRARIES,
        splume_rules::LIBRARIES,
        splume_sheets::LIBRARIES,
        splume_sql::LIBRARIES,
    ]
    .concat()
}

/// Every built-in operator.
pub fn operators() -> Vec<&'static splume_sema::Operator> {
    [
        &splume_operators::operators(),
        splume_connectors::OPERATORS,
        splume_foreign::OPERATORS,
        splume_learn::OPERATORS,
        splume_rules::OPERATORS,
        splume_sheets::OPERATORS,
        splume_sql::OPERATORS,
    ]
    .concat()
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Whether a test asks for something to be done even where it does not pay.
fn is_forced(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "always")
}

impl Job {
    /// Runs the job to its end, in a process that will end with it. `report` takes warnings, on any thread.
    pub fn run(
        self,
        settings: &RunSettings,
        control: Arc<Control>,
        report: impl Fn(Diagnostic) + Send + Sync + 'static,
    ) -> Result<(), RunError> {
        let report: state::Report = Arc::new(report);
        let Some(state) = &settings.state else { return self.execute(settings, None, control, report) };
        let store = state.open(report.clone())?;
        let ended = self.resume(&store, state, &*report).and_then(|recovery| match recovery {
            None => Ok(()),
            recovery => self.execute(settings, recovery, control, report),
        });
        // A process that is lost may yet be alive.
        if self.peers.as_ref().is_none_or(|peers| peers.lost().is_none()) {
            store.release();
        }
        ended
    }

    fn execute(
        &self,
        settings: &RunSettings,
        recovery: Option<splume_engine::checkpoint::Recovery>,
        control: Arc<Control>,
        report: state::Report,
    ) -> Result<(), RunError> {
        let (workers, peers) = (self.workers, self.peers.clone());
        let processes = peers.as_ref().map_or(1, |peers| peers.count() as u64);
        let memory_budget = settings.memory_budget.unwrap_or_else(|| splume_engine::default_budget() / processes);
        let options = splume_engine::Options {
            workers,
            peers,
            control,
            recovery,
            memory_budget,
            leak_state: self.ends_process,
            report,
        };
        splume_engine::run(self.job.clone(), options).map_err(RunError::Failed)
    }
}
