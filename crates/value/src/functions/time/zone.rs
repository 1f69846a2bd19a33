//! Time zones by name. The system's database is tried first, and then the one built in.

use crate::{Fault, text};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use std::cell::RefCell;
use std::sync::LazyLock;

/// How many names a thread remembers the zones of.
const KEPT: usize = 32;

/// The zone that `TZ` names, or else the machine's.
pub fn local() -> Result<&'static TimeZone, Fault> {
    static LOCAL: LazyLock<Result<TimeZone, Fault>> = LazyLock::new(|| match std::env::var("TZ") {
        Ok(name) => look_up(&name).or_else(|| TimeZone::try_system().ok()).ok_or_else(|| {
            Fault::new(format!("the environment variable TZ is wrong: {}", unknown(name.as_bytes()).message))
        }),
        Err(_) => Ok(TimeZone::system()),
    });
    LOCAL.as_ref().map_err(Fault::clone)
}

pub fn named(name: &[u8]) -> Result<TimeZone, Fault> {
    find(name).ok_or_else(|| unknown(name))
}

pub fn find(name: &[u8]) -> Option<TimeZone> {
    thread_local! {
        static KNOWN: RefCell<Vec<(Vec<u8>, Option<TimeZone>)>> = const { RefCell::new(Vec::new()) };
    }
    KNOWN.with_borrow_mut(|known| {
        known.iter().find(|(other, _)| other == name).map(|(_, zone)| zone.clone()).unwrap_or_else(|| {
            let zone = look_up(str::from_utf8(name).ok().filter(|name| name.len() < 256)?);
            known.insert(0, (name.into(), zone.clone()));
            known.truncate(KEPT);
            zone
        })
    })
}

/// A name such as `Europe/Oslo`, or a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.
fn look_up(name: &str) -> Option<TimeZone> {
    let name = name.strip_prefix(':').unwrap_or(name);
    if matches!(name, "" | "UTC") {
        return Some(TimeZone::UTC);
    }
    let known = TimeZone::get(name).or_else(|_| TimeZoneDatabase::bundled().get(name));
    // A rule that names a summer time but no dates has those of the United States, as in C.
    known.or_else(|_| TimeZone::posix(name)).or_else(|_| TimeZone::posix(&format!("{name},M3.2.0,M11.1.0"))).ok()
}

fn unknown(name: &[u8]) -> Fault {
    Fault::new(format!("there is no time zone \"{}\"; name one as in \"Europe/Oslo\" or \"UTC\"", text::excerpt(name)))
}
