//! The memory budget: what the process uses, what it may use, and how large a value is.

use splume_types::Repr;
use splume_value::{Ref, Str};
use std::fs;

/// How many elements of a collection are looked at to estimate the rest.
const SAMPLE: usize = 32;

/// The first number after `label` in a file of the kernel's.
fn number(path: &str, label: &str) -> Option<u64> {
    fs::read_to_string(path).ok()?.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

/// The bytes of this process that are in memory. It is zero on a system that does not say.
pub(crate) fn resident() -> u64 {
    number("/proc/self/status", "VmRSS:").unwrap_or(0) << 10
}

/// Four fifths of the machine's memory, or of the container's.
pub fn default_budget() -> u64 {
    let group = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = group.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    let limits =
        std::path::Path::new(group).ancestors().map(|group| format!("/sys/fs/cgroup{}/memory.max", group.display()));
    let limits =
        limits.chain(["/sys/fs/cgroup/memory/memory.limit_in_bytes".into()]).filter_map(|path| number(&path, ""));
    limits
        .chain(number("/proc/meminfo", "MemTotal:").map(|kibibytes| kibibytes << 10))
        .min()
        .map_or(u64::MAX, |bytes| bytes / 5 * 4)
}

/// About how many bytes a value holds outside itself.
pub(crate) fn footprint(value: Ref) -> u64 {
    let (element, overhead) = match *value.ty().repr() {
        Repr::Str if value.str().len() > Str::INLINE => return value.str().len() as u64 + 16,
        Repr::Struct(_) if value.ty().is_counted() => return value.fields().map(footprint).sum(),
        Repr::List(element) => (element, 0),
        // The slots and the hash.
        Repr::Table(entry) => (entry, 16),
        _ => return 0,
    };
    let count = value.elements().len();
    let sample: Vec<_> = value.elements().take(if element.is_counted() { SAMPLE } else { 0 }).map(footprint).collect();
    count as u64 * (element.size() as u64 + overhead + sample.iter().sum::<u64>() / sample.len().max(1) as u64)
}

/// A size for a message.
pub(crate) fn describe(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes >> 10),
        0x10_0000..0x1_0000_0000 => format!("{} MiB", bytes >> 20),
        _ => format!("{} GiB", bytes >> 30),
    }
}
