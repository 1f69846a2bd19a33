//! The services that a task gives to its code.

use super::timers::Upset;
use super::{Halt, SLICE, Step, Task};
use splume_ir::{NodeId, TimerId};
use splume_jit::Instance;
use splume_syntax::{Diagnostic, Severity, Span};
use splume_value::introspection::{Consistency, Port, PortId};
use splume_value::log::{Level, Log};
use splume_value::{Context, Fault, Flow, Host, Lanes, Point, clock, metrics};
use std::rc::{Rc, Weak};
use std::task::Waker;

/// How long a firing may go on after the job began to stop, in seconds.
const GRACE: f64 = 1.0;
/// An operator's first warnings are all shown, and after them one in each interval.
const FREE_WARNINGS: u64 = 20;
const WARNING_INTERVAL: f64 = 10.0;

/// How much fuel the code gets between polls. It is adjusted so that they come a few times in each slice.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    fuel: i64,
    last_poll: f64,
    /// Whether a source's loop has had its one chance to see `isShutdown()`.
    warned: bool,
}

impl Task {
    pub(super) fn instance(&self) -> Option<Rc<Instance>> {
        self.instance.get().and_then(Weak::upgrade)
    }

    /// Does the task's other work between two rounds of a source's loop.
    pub(super) fn safe_point(&self, instance: &Instance) -> Step {
        loop {
            while self.serve(instance)? && self.is_held_back() {}
            if self.source_must_stop() || !self.is_held_back() {
                return self.share_worker(instance);
            }
            self.rest(instance)?;
        }
    }

    fn is_wanted(&self, timer: TimerId) -> bool {
        !self.unwanted.borrow().contains(&self.program().timers[timer].operator)
    }

    /// The fault that unwinds generated code for something that happened in the engine.
    fn unwind(&self, halt: Halt) -> Fault {
        match halt {
            Halt::Abandoned => Fault::stopped(),
            Halt::Failed(failure) => {
                self.shared.stop(Some(failure));
                Fault::stopped()
            }
        }
    }

    fn tell(&self, operator: u32, diagnostic: impl FnOnce() -> Diagnostic) {
        let (mut warnings, now) = (self.warnings.borrow_mut(), clock::now());
        let (count, last) = warnings.entry(operator).or_default();
        *count += 1;
        if *count <= FREE_WARNINGS || now - *last >= WARNING_INTERVAL {
            *last = now;
            let shown = Diagnostic { severity: Severity::Warning, ..diagnostic() };
            (self.shared.options.report)(match *count >= FREE_WARNINGS {
                true => shown.help(format!(
                    "this is warning {count} of this operator; only one every {WARNING_INTERVAL} s is shown now"
                )),
                false => shown,
            });
        }
    }

    pub(super) fn report_suppressed(&self) {
        for (operator, (count, _)) in self.warnings.borrow().iter().filter(|(_, (count, _))| *count > FREE_WARNINGS) {
            let message = format!("`{}` had {count} warnings in all", self.operator_name(*operator));
            (self.shared.options.report)(Diagnostic::note(Span::NONE, message));
        }
    }
}

impl Host for Task {
    fn poll(&self, cx: &Context, point: Point) -> Result<(), Fault> {
        let (mut pace, now) = (self.paces[point as usize].get(), clock::now());
        pace.fuel = if now - pace.last_poll < SLICE / 4.0 { (2 * pace.fuel + 1).min(1 << 16) } else { pace.fuel / 4 };
        match (self.instance(), point) {
            (Some(instance), Point::Safe) => self.safe_point(&instance),
            (Some(instance), Point::Busy) => self.share_worker(&instance),
            (None, _) => {
                self.wait(Some(0.0));
                Ok(())
            }
        }
        .map_err(|halt| self.unwind(halt))?;
        // If inner loops take the time, the source's own loop is to stop at its very next round.
        cx.refuel(Point::Safe, 0);
        cx.refuel(point, if self.source_must_stop() && point == Point::Safe { 0 } else { pace.fuel });
        pace.last_poll = clock::now();
        if point == Point::Safe && self.source_must_stop() && std::mem::replace(&mut pace.warned, true) {
            self.stopped_safely.set(true);
            return Err(Fault::stopped());
        } else if self.shared.out_of_memory.get() || self.shared.stopping.get().is_some_and(|since| now - since > GRACE)
        {
            return Err(Fault::stopped());
        }
        self.paces[point as usize].set(pace);
        Ok(())
    }

    fn sleep(&self, cx: &Context, seconds: f64) -> Result<(), Fault> {
        let until = clock::now() + seconds;
        if let Some(instance) = self.instance() {
            self.flush(&instance).map_err(|halt| self.unwind(halt))?;
        }
        while clock::now() < until && !self.is_stopping() {
            self.wait(Some(until));
        }
        cx.refuel(Point::Safe, 0);
        Ok(())
    }

    fn set_timer(&self, timer: u32, at: f64) {
        if self.is_wanted(TimerId(timer)) {
            self.timers.set(TimerId(timer), at);
        }
    }

    fn waker(&self, timer: u32) -> Waker {
        if self.is_wanted(TimerId(timer)) { self.timers.waker(TimerId(timer)) } else { Waker::noop().clone() }
    }

    fn set_flow(&self, operator: u32, port: u32, flow: Flow) {
        let mut flows = self.flows.borrow_mut();
        if flow == Flow::Open || self.unwanted.borrow().contains(&NodeId(operator)) {
            flows.remove(&(operator, port));
        } else if flows.get(&(operator, port)).is_none_or(|(was, _)| *was != flow) {
            flows.insert((operator, port), (flow, clock::now()));
        }
    }

    fn progress(&self, rows: u64, bytes: u64, bytes_to_come: u64) {
        self.shared.options.control.count([rows, bytes, bytes_to_come]);
    }

    fn ended(&self, operator: u32) {
        self.forget(NodeId(operator));
        let (plan, node) = (&self.shared.job.plan, &self.program().nodes[NodeId(operator)]);
        if plan.dispensable[NodeId(operator)] && node.ending != splume_ir::Ending::Automatic && !node.inputs.is_empty()
        {
            self.shared.broadcast(crate::message::Message::Released(operator));
        }
    }

    fn outgoing(&self) -> std::rc::Rc<splume_value::outgoing::Outgoing> {
        self.outgoing.clone()
    }

    fn reserve(&self, _cx: &Context, outlet: u32, key_hash: u32, size: usize) -> Result<*mut u8, Fault> {
        self.reserve_row(outlet as usize, key_hash, size)
    }

    fn attach(&self, write: &mut dyn FnMut(&mut Vec<u8>)) -> usize {
        self.outgoing.current().attach(write)
    }

    fn appetite(&self) -> usize {
        self.outbox.borrow().appetite()
    }

    fn is_backlogged(&self, operator: u32, port: u32, most: usize) -> bool {
        self.has_backlog(splume_ir::Stream { node: NodeId(operator), port: port as usize }, most)
    }

    /// A job that will be resumed is only being paused. Its code must not wind up, and have that saved.
    fn is_shutting_down(&self) -> bool {
        self.is_stopping() && (self.shared.options.recovery.is_none() || self.shared.finishing.get())
    }

    fn is_winding_down(&self) -> bool {
        self.is_stopping()
    }

    fn hasten_checkpoint(&self) {
        self.shared.post(0, crate::message::Message::Hasten(self.saved.get()));
    }

    fn shut_down(&self) {
        if !self.shared.finishing.replace(true) {
            self.shared.broadcast(crate::message::Message::Finish);
        }
        self.shared.stop(None);
        self.instance().inspect(|instance| instance.context().refuel(Point::Safe, 0));
    }

    fn resumes(&self) -> u32 {
        self.shared.options.recovery.as_ref().map_or(0, crate::checkpoint::Recovery::resumes)
    }

    fn lanes(&self) -> Lanes {
        self.layout().lanes.clone()
    }

    fn operator_name(&self, operator: u32) -> String {
        self.shared.job.operator_name(operator).into()
    }

    fn level(&self, log: Log) -> Level {
        let program = &self.shared.job.plan.program;
        if log == Log::Trace { program.trace_level } else { program.log_level }
            .and_then(Level::named)
            .unwrap_or_default()
    }

    fn metrics(&self) -> &metrics::Registry {
        &self.shared.options.control.metrics
    }

    fn port(&self, port: PortId) -> Option<Port> {
        self.describe_port(port)
    }

    fn count_signal(&self, port: PortId, signal: usize) {
        self.tally(port, |port| port.passed[signal] += 1);
    }

    fn consistency(&self, operator: u32) -> Option<Consistency> {
        self.describe_region(operator)
    }

    fn takes_checkpoints(&self) -> bool {
        self.shared.options.recovery.is_some()
    }

    fn state_folder(&self) -> Option<std::path::PathBuf> {
        self.shared.options.recovery.as_ref()?.history.folder()
    }

    fn is_failing(&self) -> bool {
        self.shared.failing.get()
    }

    fn release_on_failure(&self, timer: u32) {
        self.timers.mark_releasing(TimerId(timer), Upset::Failure);
    }

    fn release_on_stop(&self, timer: u32) {
        self.timers.mark_releasing(TimerId(timer), Upset::Stop);
    }

    fn warn(&self, operator: u32, message: &str) {
        self.tell(operator, || match self.program().nodes.get(operator as usize) {
            Some(node) if node.span == Span::NONE => Diagnostic::warning(Span::NONE, message),
            _ => Diagnostic::warning(Span::NONE, format!("{message} (in `{}`)", self.operator_name(operator))),
        });
    }

    fn attachment(&self) -> Option<&(dyn std::any::Any + Send + Sync)> {
        self.shared.options.control.attachment.get().map(|attachment| &**attachment)
    }

    fn caught(&self, failure: &splume_value::Failure) {
        // An operator without `@catch` has made an attempt, and deals with the error itself.
        if failure.operator.is_some_and(|operator| !self.program().nodes[NodeId(operator)].catches) {
            return;
        }
        self.tell(failure.operator.unwrap_or(Context::NO_OPERATOR), || {
            self.shared.job.describe(&self.failure(failure)).help("`@catch` abandons this tuple, and the job goes on")
        });
    }
}
