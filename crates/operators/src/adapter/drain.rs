//! Writes on a thread of its own, for outputs whose reader may be slow or gone.

use splume_value::Context;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub(crate) struct Drain(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    /// These and the bytes that the thread has in hand.
    unwritten: usize,
    error: Option<io::Error>,
    closed: bool,
}

/// How long a job that is being stopped waits for a reader.
const PATIENCE: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(1);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pump(&self, mut output: impl Write) -> io::Result<()> {
        let mut bytes = Vec::new();
        loop {
            let queue = self.changed.wait_while(self.lock(), |queue| queue.bytes.is_empty() && !queue.closed);
            std::mem::swap(&mut bytes, &mut queue.unwrap_or_else(PoisonError::into_inner).bytes);
            if bytes.is_empty() {
                return Ok(());
            }
            output.write_all(&bytes)?;
            self.lock().unwritten -= bytes.len();
            self.changed.notify_all();
            bytes.clear();
        }
    }
}

impl Drain {
    /// As many unwritten bytes as a writer should leave before it waits.
    pub const ROOM: usize = 256 << 10;

    /// The thread calls `open`, and ends once the drain is dropped and all is written.
    pub fn new<W: Write>(open: impl FnOnce() -> io::Result<W> + Send + 'static) -> io::Result<Drain> {
        let shared = Arc::<Shared>::default();
        let drain = Drain(shared.clone());
        std::thread::Builder::new().name("write".into()).spawn(move || {
            let outcome = open().and_then(|output| shared.pump(output));
            *shared.lock() = Queue { error: outcome.err(), closed: true, ..Queue::default() };
            shared.changed.notify_all();
        })?;
        Ok(drain)
    }

    /// Queues bytes without waiting. An earlier write's error comes once, and later bytes are dropped.
    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        let mut queue = self.0.lock();
        if !queue.closed && !bytes.is_empty() {
            queue.bytes.extend_from_slice(bytes);
            queue.unwritten += bytes.len();
            self.0.changed.notify_all();
        }
        queue.error.take().map_or(Ok(()), Err)
    }

    /// Waits until at most `most` bytes are unwritten, while the worker's other regions go on.
    pub fn wait(&self, cx: &Context, most: usize) -> io::Result<()> {
        let (mut stopping, mut pause) = (None, 0.0);
        loop {
            let waited = self.0.changed.wait_timeout_while(self.0.lock(), GLANCE, |queue| queue.unwritten > most);
            let mut queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            if cx.host.is_shutting_down() && stopping.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                let error = io::Error::other(format!("its reader has not taken the last {} bytes", queue.unwritten));
                *queue = Queue { error: Some(error), closed: true, unwritten: queue.unwritten, bytes: Vec::new() };
            }
            if queue.unwritten <= most || queue.closed {
                return queue.error.take().map_or(Ok(()), Err);
            }
            drop(queue);
            if stopping.is_none() {
                cx.host.sleep(cx, pause).map_err(|_| io::ErrorKind::BrokenPipe)?;
                pause = (2.0 * pause + 0.0005).min(0.1);
            }
        }
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.changed.notify_all();
    }
}
