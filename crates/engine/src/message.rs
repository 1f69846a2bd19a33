//! What workers tell each other.

use crate::batch::Batch;
use crate::checkpoint::Part;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Message {
    /// By its link.
    Batch(u32, Batch),
    /// The receiver of a link has dealt with batches of this weight.
    Credit(u32, usize, Receipt),
    /// The job is ending, perhaps because it failed.
    Stop(Option<Failure>),
    /// The program has asked to end, so the job counts as finished.
    Finish,
    /// An instance of this operator wants no more input.
    Released(u32),
    /// A checkpoint, by its id.
    Begin(u64),
    /// To worker 0: what a task saved for the open checkpoint.
    Part(Part),
    /// To worker 0, before a part: the task has something to do once the checkpoint is durable.
    AwaitsCommit,
    /// To worker 0: a task that has saved for this checkpoint wants the next before it is due.
    Hasten(u64),
    Committed(u64),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Receipt {
    /// In this many seconds, from which the sender works out how much to have on its way.
    Taken(f64),
    /// They were taken only so that a checkpoint could pass. The sender may end its firing, but start no other.
    Parked,
    Unparked,
    /// To a dealer, with no weight: the receiver has got ahead of its own consumer.
    Outran,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub message: String,
    /// A region, and a site in its code.
    pub site: Option<(u32, u32)>,
    pub operator: Option<u32>,
    /// Set when memory has run out: the size of the state that the message names.
    pub state_bytes: Option<u64>,
}

impl Failure {
    /// One that belongs to no operator.
    pub(crate) fn of_job(message: impl Into<String>) -> Failure {
        Failure { message: message.into(), site: None, operator: None, state_bytes: None }
    }
}
