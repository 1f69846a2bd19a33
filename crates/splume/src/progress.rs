//! The line on standard error that shows how a long run is going.

use crate::terminal::CLEAR_LINE;
use splume_driver::{Control, Progress};
use std::io::{IsTerminal, Write, stderr};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A run that is shorter than this shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(250);

/// Keeps the line up to date until it is dropped.
pub struct Line(Option<(Sender<()>, JoinHandle<()>)>);

impl Line {
    pub fn start(control: Arc<Control>) -> Line {
        Line(stderr().is_terminal().then(|| {
            let (done, ended) = channel();
            let thread = std::thread::spawn(move || {
                let (start, mut wait) = (Instant::now(), DELAY);
                while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    // A program that prints to the same terminal shows its own progress.
                    if !(splume_driver::has_printed() && std::io::stdout().is_terminal()) {
                        _ = write!(stderr(), "{CLEAR_LINE}{}\r", describe(control.progress(), start.elapsed()));
                    }
                    wait = INTERVAL;
                }
                if wait == INTERVAL {
                    _ = write!(stderr(), "{CLEAR_LINE}");
                }
            });
            (done, thread)
        }))
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Some((done, thread)) = self.0.take() {
            drop(done);
            _ = thread.join();
        }
    }
}

fn scaled(amount: f64) -> String {
    let (divisor, unit) =
        [(1e9, " G"), (1e6, " M"), (1e3, " k")].into_iter().find(|(least, _)| amount >= *least).unwrap_or((1.0, " "));
    format!("{:.*}{unit}", usize::from(divisor > 1.0), amount / divisor)
}

fn describe(progress: Progress, elapsed: Duration) -> String {
    let (rows, bytes, seconds) = (progress.rows as f64, progress.bytes as f64, elapsed.as_secs_f64());
    let mut parts = vec![format!("{seconds:.0} s")];
    if progress.total_bytes > 0 {
        parts.push(format!("{:.0}%", (100.0 * bytes / progress.total_bytes as f64).min(100.0)));
    }
    if progress.rows > 0 {
        parts.push(format!("{}rows, {}rows/s", scaled(rows), scaled(rows / seconds)));
    }
    if progress.bytes > 0 {
        parts.push(format!("{}B, {}B/s", scaled(bytes), scaled(bytes / seconds)));
    }
    parts.join("  ")
}
