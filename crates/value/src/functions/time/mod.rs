//! `spl.time`.

pub mod timestamps;
