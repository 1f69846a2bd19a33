//! Standard output. Printing functions and sinks share one buffer, so that their lines keep their order.

use crate::{Context, Fault};
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

static BUFFER: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static PRINTED: AtomicBool = AtomicBool::new(false);
static SHARED: AtomicBool = AtomicBool::new(false);
/// The most that one write to a pipe keeps in one piece.
const ATOMIC: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
const FULL: usize = 1 << 15;

pub fn write(cx: &Context, bytes: &[u8]) -> Result<(), Fault> {
    let mut buffer = BUFFER.lock().unwrap_or_else(PoisonError::into_inner);
    buffer.extend_from_slice(bytes);
    if buffer.len() < FULL { Ok(()) } else { outcome(cx, "standard output", drain(&mut buffer)) }
}

pub fn flush(cx: &Context) -> Result<(), Fault> {
    outcome(cx, "standard output", drain(&mut BUFFER.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Whether anything has been written to standard output.
pub fn has_printed() -> bool {
    PRINTED.load(Relaxed)
}

/// Records that another process of the job has written to standard output.
pub fn note_printed() {
    PRINTED.store(true, Relaxed);
}

/// Says that other processes write to standard output too, so lines must be written in a way that keeps them whole.
pub fn share() {
    SHARED.store(true, Relaxed);
}

fn write_lines(out: &mut impl Write, mut text: &[u8]) -> io::Result<()> {
    while SHARED.load(Relaxed) && text.len() > ATOMIC {
        let Some(last) = memchr::memrchr(b'\n', &text[..ATOMIC]).or_else(|| memchr::memchr(b'\n', text)) else { break };
        out.write_all(&text[..=last])?;
        text = &text[last + 1..];
    }
    out.write_all(text)
}

fn drain(buffer: &mut Vec<u8>) -> io::Result<()> {
    if buffer.is_empty() {
        return Ok(());
    }
    PRINTED.store(true, Relaxed);
    let mut out = io::stdout().lock();
    let written = write_lines(&mut out, buffer).and_then(|()| out.flush());
    buffer.clear();
    written
}

/// Turns the result of writing to `name` into a fault. A reader that has gone, as `head` does, ends the job quietly.
pub fn outcome(cx: &Context, name: &str, written: io::Result<()>) -> Result<(), Fault> {
    written.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => {
            cx.host.shut_down();
            Fault::stopped()
        }
        _ => Fault::io("write to", name, &error),
    })
}
