//! One instance of a region, and the loop that its fiber runs.

mod backlog;
mod commit;
mod host;
mod inbox;
mod introspection;
mod merge;
mod outbox;
mod release;
mod report;
mod shedding;
mod snapshot;
mod timers;

use crate::batch::End;
use crate::checkpoint::Part;
use crate::layout::{TaskId, TaskLayout};
use crate::message::Failure;
use crate::worker::Shared;
use inbox::Inbox;
use outbox::Outbox;
use splume_ir::NodeId;
use splume_jit::{Compiled, Instance};
use splume_plan::{Region, Role};
use splume_types::Repr;
use splume_value::introspection::{Port, PortId};
use splume_value::outgoing::Outgoing;
use splume_value::{Context, Fault, FaultKind, Flow, Resource, clock, console};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use timers::Timers;

/// How long a task runs before the others get a turn, in seconds.
const SLICE: f64 = 0.001;
/// How long output may sit in a sink's buffer while its task stays busy.
const FLUSH_INTERVAL: f64 = 0.1;

pub(crate) struct Task {
    id: TaskId,
    shared: Rc<Shared>,
    instance: OnceCell<Weak<Instance>>,
    inbox: RefCell<Inbox>,
    outbox: RefCell<Outbox>,
    outgoing: Rc<Outgoing>,
    timers: Timers,
    /// The input ports that are not open, by operator and port, and since when they have been as they are.
    flows: RefCell<BTreeMap<(u32, u32), (Flow, f64)>>,
    /// The last checkpoint that this task has saved for, and its part while a loop is still being recorded.
    saved: Cell<u64>,
    open_part: RefCell<Option<Part>>,
    /// The checkpoint that a resource here waits for, to commit.
    uncommitted: Cell<Option<u64>>,
    /// Whether the fiber is suspended inside generated code.
    in_firing: Cell<bool>,
    /// The operators here that nothing needs any more.
    unwanted: RefCell<Vec<NodeId>>,
    /// When the fiber wants its next turn: infinity if it waits for the outside, and `None` if only for a message.
    turn: Cell<Option<f64>>,
    slice_end: Cell<f64>,
    /// When its turn began, and the seconds of all its turns. They are kept only if the job is measured.
    turn_start: Cell<f64>,
    busy: Cell<f64>,
    last_flush: Cell<f64>,
    /// For each kind of point.
    paces: [Cell<host::Pace>; 2],
    /// Set if the source's body was unwound from a safe point.
    stopped_safely: Cell<bool>,
    /// When the time that it has waited for a queue that sheds will have been made up for.
    waits_paid: Cell<f64>,
    /// The counts of those ports that have any.
    ports: RefCell<HashMap<PortId, Port>>,
    /// How often each operator has warned, and when it last did.
    warnings: RefCell<BTreeMap<u32, (u64, f64)>>,
}

/// Why a task runs no more code.
pub(super) enum Halt {
    /// The job is ending, and a firing was abandoned.
    Abandoned,
    Failed(Failure),
}

type Step<T = ()> = Result<T, Halt>;

impl Task {
    pub(crate) fn new(id: TaskId, shared: Rc<Shared>) -> Task {
        let layout = &shared.layout.tasks[id];
        let region = &shared.job.plan.regions[layout.region];
        let outbox = Outbox::new(&shared, layout, region);
        Task {
            id,
            inbox: RefCell::new(Inbox::new(&shared, layout, region)),
            outgoing: outbox.outgoing.clone(),
            outbox: RefCell::new(outbox),
            timers: Timers::new(region),
            instance: OnceCell::new(),
            flows: RefCell::default(),
            saved: Cell::new(shared.checkpoint.get()),
            open_part: RefCell::default(),
            uncommitted: Cell::new(None),
            in_firing: Cell::new(true),
            unwanted: RefCell::default(),
            turn: Cell::new(Some(0.0)),
            slice_end: Cell::new(0.0),
            turn_start: Cell::new(0.0),
            busy: Cell::new(0.0),
            last_flush: Cell::new(clock::now()),
            paces: Default::default(),
            stopped_safely: Cell::new(false),
            waits_paid: Cell::new(0.0),
            ports: RefCell::default(),
            warnings: RefCell::default(),
            shared,
        }
    }

    fn layout(&self) -> &TaskLayout {
        &self.shared.layout.tasks[self.id]
    }

    fn region(&self) -> &Region {
        &self.shared.job.plan.regions[self.layout().region]
    }

    pub(crate) fn code(&self) -> &Arc<Compiled> {
        &self.shared.job.code[self.layout().region]
    }

    fn is_stopping(&self) -> bool {
        self.shared.stopping.get().is_some()
    }

    pub(crate) fn wake(&self) {
        self.turn.set(Some(0.0));
    }

    pub(crate) fn next_turn(&self) -> Option<f64> {
        if self.timers.is_woken() { Some(0.0) } else { self.turn.get() }
    }

    /// Whether the fiber is due to run now.
    pub(crate) fn take_turn(&self) -> bool {
        let due = self.next_turn().is_some_and(|at| at == 0.0 || at <= clock::now());
        if due {
            self.turn.set(None);
            self.timers.collect_woken();
            self.turn_start.set(clock::now());
            // A stateless stage takes one parcel a turn, so that credit and new parcels keep flowing to the other workers.
            self.slice_end.set(self.turn_start.get() + if self.region().role == Role::Stateless { 0.0 } else { SLICE });
        }
        due
    }

    pub(crate) fn end_turn(&self) {
        if self.shared.job.plan.is_probed {
            self.busy.set(self.busy.get() + clock::now() - self.turn_start.get());
        }
    }

    /// Suspends the fiber until the time given or the next message.
    fn wait(&self, until: Option<f64>) {
        self.turn.set(until);
        splume_jit::suspend();
    }

    /// Stops those of these operators that are here. What reaches them is still handled, but they start nothing.
    pub(crate) fn end_operators(&self, nodes: &[NodeId]) {
        for node in nodes.iter().filter(|node| self.region().nodes.contains(node)) {
            self.unwanted.borrow_mut().push(*node);
            self.forget(*node);
            self.wake();
        }
    }

    /// Cancels what an operator that has ended was waiting for.
    fn forget(&self, node: NodeId) {
        self.timers.cancel(|timer| self.shared.job.plan.program.timers[timer].operator == node);
        self.flows.borrow_mut().retain(|(owner, _), _| *owner != node.0);
    }

    /// Whether a source's body is to end.
    fn source_must_stop(&self) -> bool {
        self.is_stopping() || self.region().nodes.first().is_some_and(|head| self.unwanted.borrow().contains(head))
    }

    /// The body of the fiber.
    pub(crate) fn run(self: Rc<Self>) {
        let mut instance = Instance::new(self.code().clone(), self.clone());
        let restored = self.shared.options.recovery.as_ref().and_then(|recovery| recovery.restored.as_deref());
        let initialised = self.fire(instance.call(self.region().initialise));
        let prepared =
            initialised.and_then(|()| restored.map_or(Ok(()), |restored| self.restore(&mut instance, restored)));
        let instance = Rc::new(instance);
        _ = self.instance.set(Rc::downgrade(&instance));
        if let Err(halt) = prepared.and_then(|()| self.live(&instance)) {
            self.halt(halt);
            _ = self.flush(&instance);
            while !self.shared.closing.get() {
                self.discard_input();
                self.wait(None);
            }
        }
        let committed = self.commit_if_durable(&instance);
        if let Err(Halt::Failed(failure)) = self
            .each_resource(&instance, |resource, cx| resource.close(cx))
            .and(self.flush_console(&instance))
            .and(committed)
        {
            self.shared.stop(Some(failure));
        }
        drop(instance.context().kept.take());
        self.report_suppressed();
        // Nobody waits for a large state to be freed piece by piece just before the process ends.
        if self.shared.options.leak_state {
            std::mem::forget(instance);
        }
    }

    fn live(&self, instance: &Instance) -> Step {
        self.fire(instance.call(self.region().start))?;
        if let Some((body, finish)) = self.region().process {
            self.run_source(instance, body, finish)?;
        }
        while !self.shared.closing.get() {
            if !self.serve(instance)? {
                self.rest(instance)?;
            }
        }
        Ok(())
    }

    fn run_source(&self, instance: &Instance, body: usize, finish: usize) -> Step {
        // Every task gets its first turn before any source runs, so a sink that cannot start stops the job at once.
        self.wait(Some(0.0));
        self.safe_point(instance)?;
        if self.source_must_stop() {
            return Ok(());
        }
        match instance.call(body) {
            Err(_) if self.stopped_safely.get() => Ok(()),
            Ok(()) if !self.source_must_stop() => self.fire(instance.call(finish)),
            ended => self.fire(ended),
        }
    }

    /// The outcome of a call into generated code.
    #[inline]
    fn fire(&self, outcome: Result<(), splume_value::Failure>) -> Step {
        outcome.map_err(|failure| match failure.fault.kind {
            FaultKind::Stopped => Halt::Abandoned,
            _ => Halt::Failed(self.failure(&failure)),
        })
    }

    fn failure(&self, failure: &splume_value::Failure) -> Failure {
        let site = failure.site.map(|site| (self.layout().region.0, site));
        let origin = self.instance().and_then(|instance| instance.context().origin.borrow().describe());
        let message = origin.map_or(String::new(), |origin| origin + ": ") + &failure.fault.message;
        Failure { message, site, operator: failure.operator, state_bytes: None }
    }

    fn halt(&self, halt: Halt) {
        let in_split = !matches!(self.region().role, Role::Whole | Role::Collector);
        match halt {
            // A stage that nothing follows has nobody to hand its failure to.
            Halt::Failed(failure) if in_split && !self.layout().outbound.is_empty() => {
                let position = self.outgoing.position.get();
                self.send_all(End::Failure(position, failure));
            }
            Halt::Failed(failure) => self.shared.stop(Some(failure)),
            Halt::Abandoned => self.shared.stop(None),
        }
    }

    /// Does one timer and one batch, if any is ready and the consumers have room. Says whether it did anything.
    fn serve(&self, instance: &Instance) -> Step<bool> {
        self.commit_if_durable(instance)?;
        let mut worked = self.save_if_aligned(instance)? | self.release_held(instance)?;
        if let Some(entry) = self.timers.take_due(|| !self.is_stopping() && !self.is_held_back()) {
            self.fire(instance.call(entry))?;
            worked = true;
        }
        worked |= self.take_input(instance)?;
        if worked {
            self.send_full();
            self.share_worker(instance)?;
        }
        Ok(worked)
    }

    /// Whether a source must wait: for its consumers, for a loop that it feeds to drain, or for the first checkpoint,
    /// which records what the sinks' files held before the job.
    fn is_held_back(&self) -> bool {
        self.outbox.borrow().is_blocked() || self.inbox.borrow().has_loop_backlog() || !self.shared.may_start.get()
    }

    /// Gives the other tasks a turn if this one's slice is spent.
    fn share_worker(&self, instance: &Instance) -> Step {
        let now = clock::now();
        if now >= self.slice_end.get() {
            if now - self.last_flush.get() >= FLUSH_INTERVAL {
                self.flush(instance)?
            } else {
                self.send_waiting()
            }
            self.wait(Some(0.0));
        }
        Ok(())
    }

    /// Passes on whatever is buffered, and waits for a message or a timer.
    fn rest(&self, instance: &Instance) -> Step {
        self.flush(instance)?;
        self.in_firing.set(false);
        // A timer that is held back by a checkpoint or by credit needs no turn: the message that frees it brings one.
        self.wait(self.timers.next().filter(|_| !self.is_stopping() && !self.is_held_back()));
        self.in_firing.set(true);
        Ok(())
    }

    fn flush(&self, instance: &Instance) -> Step {
        self.last_flush.set(clock::now());
        self.send_waiting();
        self.each_resource(instance, |resource, cx| resource.idle(cx)).and(self.flush_console(instance))
    }

    fn flush_console(&self, instance: &Instance) -> Step {
        self.outcome(console::flush(instance.context()), None)
    }

    fn outcome(&self, outcome: Result<(), Fault>, operator: Option<NodeId>) -> Step {
        self.fire(outcome.map_err(|fault| splume_value::Failure {
            fault,
            site: None,
            operator: operator.map(|node| node.0),
        }))
    }

    /// Calls `visit` with each resource that is a state variable, even after one has failed.
    fn each_resource(
        &self,
        instance: &Instance,
        mut visit: impl FnMut(&mut dyn Resource, &Context) -> Result<(), Fault>,
    ) -> Step {
        let (cx, states) = (instance.context(), &self.shared.job.plan.program.states);
        let caller = cx.operator.get();
        let handles = self.region().states.iter().filter(|id| matches!(states[**id].ty.repr(), Repr::Handle));
        let mut outcome = Ok(());
        for id in handles {
            cx.operator.set(states[*id].operator.0);
            let visited = instance
                .read_state(*id, |handle| handle.resource().map_or(Ok(()), |mut resource| visit(&mut **resource, cx)));
            outcome = outcome.and(self.outcome(visited, Some(states[*id].operator)));
        }
        cx.operator.set(caller);
        outcome
    }
}
