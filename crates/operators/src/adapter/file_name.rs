//! The placeholders in the name of an output file.

use splume_value::{Fault, text};

/// Fills in `{id}`.
pub(super) fn expand(pattern: &[u8], id: u64) -> Result<Vec<u8>, Fault> {
    let (mut name, mut rest) = (Vec::new(), pattern);
    while let Some((byte, after)) = rest.split_first() {
        rest = if let Some(after) = rest.strip_prefix(b"{id}") {
            name.extend_from_slice(id.to_string().as_bytes());
            after
        } else {
            name.push(*byte);
            after
        };
    }
    match name.is_empty() {
        true => Err(Fault::new(format!("the file name \"{}\" is empty", text::excerpt(pattern)))),
        false => Ok(name),
    }
}
