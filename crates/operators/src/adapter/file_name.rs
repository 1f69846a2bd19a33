//! The placeholders in the name of an output file.

use jiff::tz::TimeZone;
use splume_value::{Fault, text};

/// Fills in `{id}`, `{localtime:FORMAT}` and `{gmtime:FORMAT}`.
pub(super) fn expand(pattern: &[u8], id: u64) -> Result<Vec<u8>, Fault> {
    let wrong = |problem: &str| Fault::new(format!("the file name \"{}\" {problem}", text::excerpt(pattern)));
    let (mut name, mut rest, mut now) = (Vec::new(), pattern, None);
    while let Some((byte, after)) = rest.split_first() {
        let local = rest.strip_prefix(b"{localtime:");
        rest = if let Some(after) = rest.strip_prefix(b"{id}") {
            name.extend_from_slice(id.to_string().as_bytes());
            after
        } else if let Some(after) = local.or(rest.strip_prefix(b"{gmtime:")) {
            let length =
                after.iter().position(|byte| *byte == b'}').ok_or_else(|| wrong("lacks a `}` after a time"))?;
            let zone = if local.is_some() { TimeZone::system() } else { TimeZone::UTC };
            let time = jiff::fmt::strtime::format(
                &after[..length],
                &jiff::ZonedDateTime::new(*now.get_or_insert_with(jiff::Timestamp::now), zone),
            );
            name.extend(time.map_err(|error| wrong(&format!("has a wrong time format: {error}")))?.bytes());
            &after[length + 1..]
        } else {
            name.push(*byte);
            after
        };
    }
    if name.is_empty() { Err(wrong("is empty")) } else { Ok(name) }
}
