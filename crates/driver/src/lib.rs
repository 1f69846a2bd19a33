//! Wires the rest together: a path in, a running job out. It knows nothing of the terminal.

mod explain;
mod project;

pub use explain::Stage;
pub use splume_engine::{Control, Progress};
pub use splume_syntax::{Diagnostic, Severity, Sources, Span};
pub use splume_value::console::has_printed;
pub use splume_value::log::Level;

use splume_plan::Plan;
use splume_sema::Toolkit;
use std::path::PathBuf;
use std::sync::Arc;

/// The checker recurses as deeply as a program nests. This is address space, and only what is used is memory.
const COMPILER_STACK: usize = 1 << 30;

/// What to compile.
#[derive(Clone, Default)]
pub struct Request {
    /// A `.spl` file or an application's folder.
    pub path: PathBuf,
    pub main: Option<String>,
    pub submission_values: Vec<(String, String)>,
    pub compile_values: Vec<(String, String)>,
    pub toolkits: Vec<PathBuf>,
    pub data_directory: Option<PathBuf>,
    /// Without it, as many as there are cores.
    pub workers: Option<usize>,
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

/// A compiled program.
pub struct Job {
    job: Arc<splume_engine::Job>,
    workers: usize,
}

/// What the stages of one compilation share.
struct Compilation<'a> {
    request: &'a Request,
    sources: Sources,
    diagnostics: Vec<Diagnostic>,
}

fn compilation<T: Send>(request: &Request, stages: impl FnOnce(&mut Compilation) -> Option<T> + Send) -> Outcome<T> {
    let run = || {
        let mut compilation = Compilation { request, sources: Sources::default(), diagnostics: Vec::new() };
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

/// Only parses.
pub fn check_syntax(request: &Request) -> Outcome<()> {
    compilation(request, |compilation| compilation.read_application().map(drop))
}

/// Finds every mistake that can be found without running. Submission-time values may be missing.
pub fn check(request: &Request) -> Outcome<()> {
    compilation(request, |compilation| compilation.plan(true).map(drop))
}

pub fn explain(request: &Request, stages: &[Stage]) -> Outcome<String> {
    compilation(request, |compilation| {
        let (plan, workers) = compilation.plan(true)?;
        compilation.explain(&plan, workers, stages)
    })
}

pub fn compile(request: &Request) -> Outcome<Job> {
    compilation(request, |compilation| {
        let (plan, workers) = compilation.plan(false)?;
        let code =
            plan.regions.iter().map(|region| compilation.generate(&plan, region, Default::default()).map(Arc::new));
        let code = code.collect::<Option<_>>()?;
        Some(Job { job: Arc::new(splume_engine::Job { plan, code }), workers })
    })
}

impl Compilation<'_> {
    fn is_sound(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn plan(&mut self, check_only: bool) -> Option<(Plan, usize)> {
        let (files, settings) = self.read_project(check_only)?;
        let libraries = [splume_value::functions::LIBRARIES, &splume_operators::libraries()].concat();
        let toolkit = Toolkit { libraries: &libraries, operators: &splume_operators::operators() };
        let (mut program, diagnostics) = splume_sema::check(&mut self.sources, files, toolkit, &settings);
        program.trace_level = self.request.trace_level.map(Level::name).or(program.trace_level);
        program.log_level = self.request.log_level.map(Level::name).or(program.log_level);
        self.diagnostics.extend(diagnostics);
        let workers =
            self.request.workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let plan = self
            .is_sound()
            .then(|| splume_plan::plan(program, splume_plan::Options { workers, libraries: &libraries }))?;
        plan.map(|plan| (plan, workers)).map_err(|errors| self.diagnostics.extend(errors)).ok()
    }

    fn generate(
        &mut self,
        plan: &Plan,
        region: &splume_plan::Region,
        options: splume_jit::Options,
    ) -> Option<splume_jit::Compiled> {
        let compiled = splume_jit::compile(&plan.program, &plan.facts, &region.entries, &region.states, options);
        compiled
            .map_err(|error| {
                self.diagnostics
                    .push(Diagnostic::error(Span::NONE, format!("internal error in code generation: {error}")))
            })
            .ok()
    }
}

impl Job {
    /// Runs the job to its end, in a process that will end with it. `report` takes warnings, on any thread.
    pub fn run(
        self,
        control: Arc<Control>,
        report: impl Fn(Diagnostic) + Send + Sync + 'static,
    ) -> Result<(), Diagnostic> {
        splume_engine::run(
            self.job,
            splume_engine::Options { workers: self.workers, control, leak_state: true, report: Arc::new(report) },
        )
    }
}
