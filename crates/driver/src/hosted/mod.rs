//! A job as an instance runs it: compiled ahead of its turn, watched while it runs, and joined to other jobs.

pub(crate) mod hosts;
mod preloaded;
mod standby;

pub use hosts::{Host, HostRule};
pub use splume_engine::checkpoint::Shelf;
pub use splume_engine::peers::{Credentials, Meeting, Secret, Tls};
pub use splume_operators::exchange::{Connection, Exchange, Ports};
pub use splume_value::durable;
pub use splume_value::tenancy;

use crate::processes::Ending;
use crate::state::Report;
use crate::watch::{LOOKS, Watch};
use crate::{Control, Diagnostic, Job, Outcome, Request, RunError, RunSettings, Sources, Span, StateSettings};
use preloaded::Preloaded;
use splume_engine::checkpoint::Store;
use splume_engine::peers::Peers;
use splume_rules::Mailbox;
use splume_web::{Exposure, Listener, Problem, Serving, Token};
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

/// Its errors are messages, ready to be shown.
pub struct Hosted {
    job: Job,
    sources: Arc<Sources>,
    settings: RunSettings,
    state: StateSettings,
    store: Arc<Preloaded>,
    listens: bool,
    pub watch: Watch,
    pub warnings: String,
    pub control: Arc<Control>,
    pub exchange: Arc<Exchange>,
}

fn shown<'d>(diagnostics: impl IntoIterator<Item = &'d Diagnostic>, sources: &Sources) -> String {
    diagnostics.into_iter().map(|it| crate::secrets::render(it, sources)).collect()
}

fn reporter(sources: &Arc<Sources>) -> Report {
    let sources = sources.clone();
    Arc::new(move |diagnostic| eprint!("{}", crate::secrets::render(&diagnostic, &sources)))
}

impl Hosted {
    pub fn compile(request: Request, state: StateSettings, memory_budget: Option<u64>) -> Result<Hosted, String> {
        let request = Request { has_state: true, in_instance: true, ..request };
        let Outcome { result, diagnostics, sources } = crate::compile(&request);
        let (warnings, sources) = (shown(&diagnostics, &sources), Arc::new(sources));
        let Some(job) = result else { return Err(warnings) };
        let store = state
            .open(reporter(&sources))
            .map_err(|(RunError::Refused(error) | RunError::Failed(error))| shown([&error], &sources))?;
        let (store, control) = (Arc::new(Preloaded::new(store)), Arc::<Control>::default());
        let mut watch = Watch::new(&job, &request, sources.clone(), control.clone());
        watch.store = Some(store.clone());
        Ok(Hosted {
            exchange: Arc::new(Exchange::of(&job.job.plan.program)),
            settings: RunSettings { state: Some(state.clone()), memory_budget },
            store,
            control,
            listens: request.listens,
            watch,
            job,
            sources,
            state,
            warnings,
        })
    }

    /// What the node of each of its processes must be like.
    pub fn parts(&self) -> &[Vec<HostRule>] {
        &self.job.parts
    }

    pub fn check_hot_standby(&self) -> Result<(), String> {
        match self.parts().len() {
            1 => standby::check(&self.job.job.plan.program).map_err(|error| shown([&error], &self.sources)),
            _ => Err("a job that spans nodes cannot have a hot standby".into()),
        }
    }

    /// Makes a hot standby that is running the job's owner.
    pub fn take_over(&self) -> Result<(), String> {
        self.control.await_checkpoint(0, Duration::MAX);
        self.control.go_on_after(self.store.take_over()?);
        tenancy::set_shadow(false);
        self.control.checkpoint(Duration::MAX);
        Ok(())
    }

    /// Refuses the program if the newest checkpoint does not fit it. The job may be running meanwhile.
    pub fn check_state(&self) -> Result<(), String> {
        for _ in 0..LOOKS {
            let said = RefCell::new(Vec::new());
            match self.job.recovery(self.store.clone(), &self.state, &|it| said.borrow_mut().push(it)) {
                Ok(_) => break,
                Err(RunError::Refused(error)) => return Err(shown(said.take().iter().chain([&error]), &self.sources)),
                // A job that has not started has no state, and one whose state is damaged says so when it starts.
                Err(RunError::Failed(_)) => {}
            }
        }
        Ok(())
    }

    /// For a standby: fetches the newest checkpoint, unless it has that already.
    pub fn preload(&self) {
        self.store.preload();
    }

    /// Takes over the state, and runs the job to its end. A rule solution that listens tells `announce` the address
    /// of its routes, and their token.
    pub fn run(&self, mut peers: Option<Peers>, announce: impl FnOnce(String, &Token)) -> Ending {
        peers.iter_mut().for_each(|peers| peers.share_a_bundle = true);
        let job = Job { job: self.job.job.clone(), peers: peers.map(Arc::new), parts: Vec::new(), ..self.job };
        let (store, report): (Arc<dyn Store>, _) = (self.store.clone(), reporter(&self.sources));
        let ended = job.resume(&store, &self.state, &*report).and_then(|recovery| {
            if recovery.is_none() {
                return Ok(());
            }
            let service = self.listens.then(|| self.listen(announce)).transpose();
            let service = service.map_err(|problem| RunError::Failed(Diagnostic::error(Span::NONE, problem)))?;
            _ = self.control.attachment.set(match &service {
                Some((mailbox, _)) => Box::new(mailbox.clone()),
                None => Box::new(self.exchange.clone()),
            });
            let ended = job.execute(&self.settings, recovery, self.control.clone(), report);
            service.inspect(|(mailbox, _)| mailbox.close());
            ended
        });
        match ended {
            Ok(()) => Ending::Finished,
            Err(RunError::Refused(error)) => Ending::Refused(shown([&error], &self.sources)),
            Err(RunError::Failed(error)) => Ending::Failed(shown([&error], &self.sources)),
        }
    }

    fn listen(&self, announce: impl FnOnce(String, &Token)) -> Result<(Arc<Mailbox>, Serving), String> {
        let (mailbox, token) = (Arc::new(Mailbox::default()), Token::random());
        mailbox.open(&self.store.folder().ok_or("posted events are kept on disk, so the state must be a folder")?)?;
        let reload = Box::new(|| Err(Problem::conflict("an instance runs this solution; use `splume upgrade`")));
        let listener = Listener::bind("0", Exposure::default())?;
        let (url, routes) = (listener.url(), splume_rules::routes("job".into(), mailbox.clone(), reload));
        let serving = listener.serve(token.clone().guard(routes))?;
        announce(format!("{url}/solutions/job"), &token);
        Ok((mailbox, serving))
    }
}
