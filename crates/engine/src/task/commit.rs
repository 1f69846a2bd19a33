//! Telling a task's resources that the checkpoint which they saved for is durable.

use super::{Step, Task};
use crate::message::Message;
use splume_jit::Instance;

impl Task {
    /// Follows each save.
    pub(super) fn await_commit(&self, instance: &Instance) -> Step {
        let mut awaits = false;
        self.each_resource(instance, |resource, _| {
            awaits |= resource.awaits_commit();
            Ok(())
        })?;
        if awaits {
            self.uncommitted.set(Some(self.shared.checkpoint.get()));
            self.shared.post(0, Message::AwaitsCommit);
        }
        Ok(())
    }

    /// Comes before each save, so a commit always answers the latest one.
    pub(super) fn commit_if_durable(&self, instance: &Instance) -> Step {
        // A checkpoint begins only once the one before is durable, and its barrier may overtake that news.
        let is_durable = |id: &u64| *id <= self.shared.committed.get() || *id < self.shared.checkpoint.get();
        if self.uncommitted.get().filter(is_durable).is_none() {
            return Ok(());
        }
        self.uncommitted.set(None);
        self.each_resource(instance, |resource, cx| resource.commit(cx))
    }
}
