//! Run-time values, state containers and built-in functions.
//!
//! A value has two forms. In memory it is flat, as [`splume_types::Repr`] says, with counted pointers to what does
//! not fit; generated code works on that form, and Rust sees it through [`Ref`], [`Mut`] and [`Owned`]. A [`Value`]
//! is a plain tree, for constants and for the evaluator.
//!
//! Counts are not atomic. A value in memory never crosses threads; only its bytes do.

pub mod ahead;
pub mod binary;
mod bounded;
mod buffer;
pub mod clock;
mod compare;
pub mod console;
mod context;
pub mod decimal;
pub mod durable;
mod dynamic;
mod fault;
pub mod foreign;
pub mod functions;
mod handle;
pub mod hash;
pub mod iconv;
pub mod introspection;
mod list;
pub mod log;
pub mod mapping;
mod memory;
pub mod metrics;
pub mod native;
pub mod outgoing;
pub mod runtime;
pub mod scan;
mod string;
mod table;
pub mod tenancy;
pub mod text;
mod timestamp;

pub use compare::Equality;
pub use context::{Context, Failure, Flow, Host, Lanes, NoHost, Point};
pub use decimal::Decimal;
pub use dynamic::Value;
pub use fault::{Fault, FaultKind};
pub use handle::{Handle, Resource};
pub use list::List;
pub use memory::{Mut, Owned, Ref};
pub use string::Str;
pub use timestamp::Timestamp;
