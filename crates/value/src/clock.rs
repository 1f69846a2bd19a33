//! The clock of timers and time windows.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

/// Seconds since 1970. It is set from the wall clock once, and never steps while the process lives.
pub fn now() -> f64 {
    static START: LazyLock<(Instant, f64)> =
        LazyLock::new(|| (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()));
    START.1 + START.0.elapsed().as_secs_f64()
}
