//! The text form of values, which printing, casts to and from strings, and files all share.

mod float;
mod read;
mod write;
mod xml;

pub use float::write_general;
pub use read::{Misread, Reader, from_bytes};
pub use write::{to_bytes, write, write_quoted};
pub use xml::{check_xml, tuple_from_xml, tuple_to_xml};

/// The start of some input, fit to stand in a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * SHOWN)]);
    let shown = text.chars().take(SHOWN).map(|c| match c.is_control() || c == '\u{feff}' {
        true => c.escape_default().collect(),
        false => c.to_string(),
    });
    shown.chain((text.chars().count() > SHOWN).then(|| "...".into())).collect()
}
