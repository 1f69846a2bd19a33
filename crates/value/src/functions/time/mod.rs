//! `spl.time`.

pub mod calendar;
pub mod formats;
pub mod timestamps;
mod zone;
