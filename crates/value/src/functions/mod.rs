//! The built-in functions, a file for each namespace. Plain ones are Rust; generic ones are core code beside it.

mod collection;
mod containers;
mod language;
mod math;
mod services;
mod string;
mod time;
mod utility;

use crate::native::Library;

pub const LIBRARIES: &[&Library] = &[
    &language::LIBRARY,
    &containers::LIBRARY,
    &services::LIBRARY,
    &collection::LIBRARY,
    &math::LIBRARY,
    &string::LIBRARY,
    &time::LIBRARY,
    &utility::LIBRARY,
];
