//! The command line. It knows how nothing works.

mod arguments;
mod instance;
mod processes;
mod progress;
mod run;
mod sql;
mod starters;
mod terminal;
mod testing;
mod tools;
mod units;
mod watch;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use mimalloc::MiMalloc;
use splume_driver::Mapping;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: Mapping<MiMalloc> = Mapping(MiMalloc);

/// The exit statuses. Bad usage is 2, which clap gives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    Refused = 1,
    Failed = 3,
}

fn main() -> ExitCode {
    let done = |accepted: Option<()>| accepted.map_or(Status::Refused, |()| Status::Success);
    let status = match Arguments::parse().command {
        Command::Run(run) if run.watch => watch::run(&run.program.into()),
        Command::Run(run) if run.cluster.processes.is_some() => processes::run(run),
        Command::Run(run) => run::run(run),
        Command::Instance(command) => instance::run(command),
        Command::Sql(flags) => sql::run(flags),
        Command::New(flags) => starters::run(flags),
        Command::Test(flags) => testing::run(flags),
        Command::Debug(flags) => tools::debug(flags),
        Command::Graph(flags) => tools::graph(flags),
        Command::Fmt(flags) => tools::format(flags),
        Command::Lsp { .. } => tools::language_server(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "splume", &mut script);
            (terminal::print(&String::from_utf8_lossy(&script)), Status::Success).1
        }
        Command::State { place, checkpoint } => match splume_driver::describe_state(&place, checkpoint) {
            Ok(json) => (terminal::print(&json), Status::Success).1,
            Err(error) => (terminal::show(&error, &Default::default()), Status::Failed).1,
        },
        Command::Check { program, syntax: true } => {
            done(terminal::accept(splume_driver::check_syntax(&program.into())).map(drop))
        }
        Command::Check { program, .. } => done(
            terminal::accept(splume_driver::check(&program.into()))
                .map(|(jobs, _)| jobs.iter().for_each(|job| terminal::print(&format!("{job}\n")))),
        ),
        Command::Explain { program, show } => {
            let stages: Vec<_> = show.into_iter().map(Into::into).collect();
            done(
                terminal::accept(splume_driver::explain(&program.into(), &stages))
                    .map(|(text, _)| terminal::print(&text)),
            )
        }
    };
    ExitCode::from(status as u8)
}
