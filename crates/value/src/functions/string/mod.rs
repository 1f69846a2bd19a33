//! `spl.string`.

pub mod pieces;
pub mod search;
mod text;

pub use text::Text;
