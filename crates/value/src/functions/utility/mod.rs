//! `spl.utility`.

pub mod job;
pub mod machine;
pub mod metrics;
pub mod numbers;
pub mod output;
pub mod predicate;
pub mod values;
