//! Why running code stopped.

use crate::{Ref, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An error that `@catch` may catch.
    Error,
    /// An error that always ends the job.
    Fatal,
    /// Not an error: the job is ending, and the code is to unwind.
    Stopped,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Fault {
        Fault { message: message.into(), kind: FaultKind::Error }
    }

    pub fn fatal(message: impl Into<String>) -> Fault {
        Fault { message: message.into(), kind: FaultKind::Fatal }
    }

    pub fn stopped() -> Fault {
        Fault { message: "the job was stopped".into(), kind: FaultKind::Stopped }
    }

    pub fn index(index: i64, size: usize) -> Fault {
        Fault::new(format!("index {index} is out of range: the size is {size}"))
    }

    pub fn key(key: Ref) -> Fault {
        Fault::new(format!("the map has no key {}", text::excerpt(&text::to_bytes(key))))
    }

    pub fn division_by_zero() -> Fault {
        Fault::new("division by zero")
    }

    pub fn too_deep() -> Fault {
        Fault::new(format!("calls are nested more than {} deep; does a recursion lack its end?", Fault::MAX_DEPTH))
    }

    /// An error of the operating system, as in "cannot open a.csv: No such file or directory".
    pub fn io(action: &str, subject: impl std::fmt::Display, error: &std::io::Error) -> Fault {
        let reason = error.to_string();
        Fault::new(format!("cannot {action} {subject}: {}", reason.split(" (os error").next().unwrap_or(&reason)))
    }

    /// How deeply recursive functions may call each other.
    pub const MAX_DEPTH: u32 = 10_000;
}
