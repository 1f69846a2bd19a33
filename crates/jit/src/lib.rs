//! Core code to machine code, behind a safe callable.
//!
//! [`compile`] turns each set of entry functions, and all that they call, into a [`Compiled`] unit that threads may share.
//! An [`Instance`] is one set of the unit's state variables, on one thread.
//!
//! Generated code never unwinds or traps. A fault is stored in the context, and each function on the way out
//! releases what it holds and returns false.

mod detour;
mod fiber;
mod inlining;
mod instance;
mod job;
mod link;
mod lower;
mod profile;
mod prune;
mod sharing;
mod uncounted;
mod unit;

pub use fiber::{Fiber, suspend};
pub use instance::Instance;
pub use job::{Listing, Options, compile};
pub use profile::Sampler;
pub use unit::{Compiled, Roots};
