//! Passing on the tuples that wait only for a time, when the job fails.

use super::{Halt, Step, Task};
use crate::message::Failure;
use splume_jit::Instance;

impl Task {
    /// Fires the timers that release tuples, however far off they are. Says whether there were any.
    pub(super) fn release_held(&self, instance: &Instance) -> Step<bool> {
        let mut worked = false;
        while let Some(entry) = self.shared.failing.get().then(|| self.timers.take_releasing()).flatten() {
            self.fire(instance.call(entry))?;
            self.send_full();
            worked = true;
        }
        Ok(worked)
    }

    /// A failure has come down a link, behind all the rows that were made before it.
    pub(super) fn inherit(&self, failure: Failure) -> Halt {
        self.shared.failing.set(true);
        // Should one of those rows fail too, a run with no waits would have met that failure first.
        match self.instance().map(|instance| self.release_held(&instance)) {
            Some(Err(Halt::Failed(earlier))) => Halt::Failed(earlier),
            _ => Halt::Failed(failure),
        }
    }
}
