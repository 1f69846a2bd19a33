//! What a worker keeps an eye on between its tasks' turns: memory, and waits that have gone on too long.

use crate::memory;
use crate::message::Failure;
use crate::task::Task;
use crate::worker::Shared;
use splume_syntax::{Diagnostic, Span};
use splume_value::clock;

/// How often memory is looked at while the job is busy, in seconds.
const MEMORY_INTERVAL: f64 = 0.01;
/// A wait that is longer than this is logged with its cause.
pub(crate) const STALL: f64 = 10.0;

#[derive(Default)]
pub(crate) struct Watch {
    last_look: f64,
    /// The last checkpoint that was reported as slow.
    reported: u64,
}

impl Watch {
    pub(crate) fn look<'t>(
        &mut self,
        shared: &Shared,
        tasks: impl Iterator<Item = &'t Task> + Clone,
        checkpoint_since: Option<f64>,
    ) {
        let now = clock::now();
        if now - self.last_look < MEMORY_INTERVAL || shared.out_of_memory.get() {
            return;
        }
        // A job that is over in a moment pays for no look at all.
        if std::mem::replace(&mut self.last_look, now) > 0.0 && memory::resident() > shared.options.memory_budget {
            return out_of_memory(shared, tasks);
        }
        let warn = |message: String| (shared.options.report)(Diagnostic::warning(Span::NONE, message));
        for wait in tasks.clone().flat_map(|task| task.new_stalls(now - STALL)) {
            warn(format!("for {STALL} s, {wait}"));
        }
        if checkpoint_since.is_some_and(|since| now - since > STALL) && self.reported < shared.checkpoint.get() {
            self.reported = shared.checkpoint.get();
            for operator in tasks.filter_map(Task::delays_checkpoint) {
                warn(format!("checkpoint {} has waited {STALL} s for a firing of `{operator}` to end", self.reported));
            }
        }
    }
}

/// Fails the job, naming this worker's largest state. Of all the workers' reports, the largest is shown.
pub(crate) fn out_of_memory<'t>(shared: &Shared, tasks: impl Iterator<Item = &'t Task>) {
    shared.out_of_memory.set(true);
    let (bytes, state) = tasks.filter_map(Task::largest_state).max().unwrap_or_default();
    let budget = memory::describe(shared.options.memory_budget);
    let cause = match bytes > shared.options.memory_budget / 100 {
        true => format!("the largest is {state}, with about {}", memory::describe(bytes)),
        false => "no state is large, so a local variable, a tuple or a queue must be".into(),
    };
    let message = format!("the job needs more than its memory budget of {budget}, which `--memory` sets: {cause}");
    shared.stop(Some(Failure { state_bytes: Some(bytes), ..Failure::of_job(message) }));
}
