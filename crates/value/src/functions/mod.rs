//! The built-in functions, a file or a folder for each namespace. Plain ones are Rust; generic ones are core code beside it.

mod collection;
mod complex;
mod containers;
mod decimal;
mod language;
mod math;
mod sequence;
mod services;
mod string;
mod time;
mod utility;

use crate::Fault;
use crate::native::Library;

pub const LIBRARIES: &[&Library] = &[
    &language::LIBRARY,
    &sequence::LIBRARY,
    &decimal::LIBRARY,
    &complex::LIBRARY,
    &containers::LIBRARY,
    &services::LIBRARY,
    &collection::LIBRARY,
    &math::LIBRARY,
    &string::pieces::LIBRARY,
    &string::search::LIBRARY,
    &time::timestamps::LIBRARY,
    &utility::job::LIBRARY,
    &utility::metrics::LIBRARY,
    &utility::output::LIBRARY,
    &utility::values::LIBRARY,
];

/// The most that one call may build from a number or read from a file, so that bad input cannot exhaust memory.
const MOST_BYTES: u64 = 256 << 20;

fn within_limit(count: u64, bytes_each: u64) -> Result<(), Fault> {
    if count.saturating_mul(bytes_each) <= MOST_BYTES {
        return Ok(());
    }
    let (most, unit) = (MOST_BYTES / bytes_each, if bytes_each == 1 { "bytes" } else { "elements" });
    Err(Fault::new(format!("the result would be too large: one call can make at most {most} {unit}, not {count}")))
}
