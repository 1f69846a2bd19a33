//! `spl.utility`.

pub mod job;
pub mod metrics;
pub mod output;
pub mod values;
