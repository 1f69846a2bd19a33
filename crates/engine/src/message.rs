//! What workers tell each other.

use crate::batch::Batch;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Message {
    /// By its link.
    Batch(u32, Batch),
    /// The receiver of a link has dealt with batches of this weight.
    Credit(u32, usize),
    /// The job is ending, perhaps because it failed.
    Stop(Option<Failure>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub message: String,
    /// A region, and a site in its code.
    pub site: Option<(u32, u32)>,
    pub operator: Option<u32>,
}

impl Failure {
    /// One that belongs to no operator.
    pub(crate) fn of_job(message: impl Into<String>) -> Failure {
        Failure { message: message.into(), site: None, operator: None }
    }
}
