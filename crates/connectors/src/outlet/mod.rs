//! A sink as an operator sees it. A checkpoint holds every message that the other side has not confirmed.
//!
//! Messages are numbered. For exactly once, they leave only when a checkpoint holds them, in one transaction with a
//! mark: the number that follows the last. After any doubt, the stored mark says which of them to send again.

use crate::endpoint::{Endpoint, OpenSink};
use crate::link::{Attempt, Link, PATIENCE};
use crate::message::{Message, Outcome};
use splume_formats::saved;
use splume_value::{Context, Fault, Resource, clock};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// So many bytes go to the thread at once, and so many may be with it before the job waits.
const PARCEL: usize = 256 << 10;
const ROOM: usize = 16 << 20;

#[derive(Default)]
struct Parcel {
    first: u64,
    messages: Vec<Message>,
    weight: usize,
}

impl Parcel {
    fn end(&self) -> u64 {
        self.first + self.messages.len() as u64
    }
}

#[derive(Default)]
struct Queue {
    parcels: VecDeque<Arc<Parcel>>,
    weight: usize,
    /// The other side has every message before this one.
    confirmed: u64,
    /// Each halves what is sent at once, for a system that has room or time for only some of the messages.
    failures: u32,
}

impl Queue {
    fn confirm(&mut self, end: u64) {
        self.confirmed = self.confirmed.max(end);
        while let Some(parcel) = self.parcels.pop_front_if(|it| it.end() <= self.confirmed) {
            self.weight -= parcel.weight;
        }
    }
}

fn starting_at(first: u64, parcels: &VecDeque<Arc<Parcel>>) -> impl Iterator<Item = &Message> {
    parcels.iter().flat_map(move |it| it.messages.get(first.saturating_sub(it.first) as usize..).unwrap_or_default())
}

fn session(open: OpenSink, link: &Link<Queue>, attempt: &Attempt) -> Outcome {
    let (mut sink, is_exact) = (open(attempt.endpoint, &link.notices)?, attempt.endpoint.text("writer").is_some());
    let mut is_in_doubt = is_exact;
    attempt.connected();
    while !link.notices.is_closed() {
        let queue = link.wait(Duration::from_secs(1), |it| !it.parcels.is_empty());
        let (parcels, confirmed, failures) = (queue.parcels.clone(), queue.confirmed, queue.failures);
        drop(queue);
        let Some(first) = parcels.front().map(|it| it.first.max(confirmed)) else {
            sink.keep_alive()?;
            attempt.succeeded();
            continue;
        };
        let most =
            if is_in_doubt || is_exact && failures == 0 { usize::MAX } else { (sink.appetite() >> failures).max(1) };
        let messages: Vec<_> = starting_at(first, &parcels).take(most).collect();
        let mut end = first + messages.len() as u64;
        if std::mem::take(&mut is_in_doubt) {
            end = sink.mark(&messages)?;
            if (1..first).contains(&end) && sink.has_one_mark() {
                let (system, count) = (attempt.endpoint.describe(), first - end);
                link.notices.warn(format!("{system} has lost {count} messages that it had confirmed"));
            }
        } else if !messages.is_empty() {
            sink.send(&messages, is_exact.then_some(end))
                .inspect_err(|_| link.lock().failures = (failures + 1).min(16))?;
            link.lock().failures = failures.saturating_sub(1);
            attempt.succeeded();
        }
        link.change(|queue| queue.confirm(end));
    }
    Ok(())
}

pub struct Outlet {
    pub(crate) endpoint: Endpoint,
    link: Arc<Link<Queue>>,
    /// Tells this operator's marks from all others.
    writer: u64,
    is_open: bool,
    is_exact: bool,
    /// The timer that looks for news from the thread.
    watch: Option<u32>,
    /// What is in the checkpoint that is being written, and what has come since.
    staged: Parcel,
    filling: Parcel,
    owes: bool,
}

impl Outlet {
    pub fn new(endpoint: Endpoint) -> Outlet {
        let (link, is_open, is_exact, watch, staged, filling, owes) = Default::default();
        Outlet { endpoint, link, writer: fastrand::u64(..), is_open, is_exact, watch, staged, filling, owes }
    }

    /// The timer `watch` is to call [`Outlet::look`].
    pub fn open(&mut self, cx: &Context, watch: u32) -> Result<(), Fault> {
        self.watch = Some(watch);
        self.connect(cx)
    }

    /// An operator that had ended before the checkpoint is not started again, but may still owe messages.
    fn connect_if_owing(&mut self, cx: &Context) -> Result<(), Fault> {
        if self.is_open || self.link.lock().parcels.is_empty() { Ok(()) } else { self.connect(cx) }
    }

    fn connect(&mut self, cx: &Context) -> Result<(), Fault> {
        let side = self.endpoint.system.sink.as_ref().ok_or_else(|| Fault::fatal("internal error: no sink"))?;
        self.is_exact = cx.host.takes_checkpoints() && (side.weakness)(&self.endpoint).is_none();
        if self.is_exact {
            self.endpoint
                .set("writer", format!("{}-{:016x}", self.endpoint.text("prefix").unwrap_or("splume"), self.writer));
        }
        self.endpoint.belongs_to(cx);
        let open = side.open;
        self.link.start(&mut self.endpoint, move |link, attempt| session(open, link, attempt))?;
        self.is_open = true;
        self.look(cx)
    }

    /// Those that the settings name, once it is open.
    pub fn topics(&self) -> &[String] {
        match self.endpoint.system.subject {
            name @ ("topic" | "subject" | "queueName") => self.endpoint.all(name),
            _ => &[],
        }
    }

    /// Passes on what the thread has to say, and comes back for as long as it has work.
    pub fn look(&self, cx: &Context) -> Result<(), Fault> {
        let is_busy = !self.link.notices.has_tried() || !self.link.lock().parcels.is_empty();
        self.watch.iter().filter(|_| is_busy).for_each(|watch| cx.host.set_timer(*watch, clock::now() + 0.05));
        self.link.notices.tell(cx)
    }

    fn hand_over(&self, parcel: Parcel) {
        if !parcel.messages.is_empty() {
            self.link.change(|queue| {
                queue.weight += parcel.weight;
                queue.parcels.push_back(Arc::new(parcel));
            });
        }
    }

    fn cut(&mut self) -> Parcel {
        let first = self.filling.end();
        std::mem::replace(&mut self.filling, Parcel { first, ..Parcel::default() })
    }

    pub fn write(&mut self, cx: &Context, message: Message) -> Result<(), Fault> {
        let before = self.filling.weight;
        self.filling.weight += message.weight();
        self.filling.messages.push(message);
        if before / PARCEL == self.filling.weight / PARCEL {
            return Ok(());
        } else if self.is_exact && self.filling.weight > ROOM / 2 {
            // It cannot wait for room here, since the checkpoint comes the same way as the messages.
            cx.host.hasten_checkpoint();
        }
        self.idle(cx)?;
        self.link.block(cx, &self.endpoint, |queue| queue.weight <= ROOM || cx.host.is_winding_down()).map(drop)
    }

    /// The input has ended.
    pub fn finish(&mut self, cx: &Context) -> Result<(), Fault> {
        self.idle(cx)?;
        self.link.block(cx, &self.endpoint, |queue| queue.parcels.is_empty() || cx.host.is_winding_down()).map(drop)
    }
}

impl Resource for Outlet {
    fn idle(&mut self, cx: &Context) -> Result<(), Fault> {
        self.connect_if_owing(cx)?;
        if self.is_exact || self.filling.messages.is_empty() {
            return Ok(());
        }
        let parcel = self.cut();
        self.hand_over(parcel);
        self.look(cx)
    }

    fn save(&mut self, cx: &Context) -> Result<Vec<u8>, Fault> {
        self.idle(cx)?;
        self.staged = self.cut();
        // A short wait keeps checkpoints small, and those at the job's end few.
        let queue = self.link.wait(Duration::from_millis(50), |queue| queue.parcels.is_empty());
        let (parcels, confirmed) = (queue.parcels.clone(), queue.confirmed);
        drop(queue);
        self.look(cx)?;
        let messages: Vec<_> = starting_at(confirmed, &parcels).chain(&self.staged.messages).collect();
        self.owes = !messages.is_empty();
        saved::encode(&(self.writer, self.filling.first - messages.len() as u64, messages))
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let (writer, first, messages): (u64, u64, Vec<Message>) = saved::decode(bytes)?;
        let parcel = Parcel { first, weight: messages.iter().map(Message::weight).sum(), messages };
        (self.writer, self.filling.first) = (writer, parcel.end());
        self.hand_over(parcel);
        Ok(())
    }

    fn awaits_commit(&self) -> bool {
        self.owes
    }

    fn commit(&mut self, cx: &Context) -> Result<(), Fault> {
        let parcel = std::mem::take(&mut self.staged);
        self.hand_over(parcel);
        self.look(cx)
    }

    fn close(&mut self, cx: &Context) -> Result<(), Fault> {
        self.connect_if_owing(cx)?;
        if !self.is_open {
            return Ok(());
        }
        _ = self.idle(cx);
        // A job whose input has ended waits for its last transaction, unless it is stopped.
        _ = self.finish(cx);
        let has_failed = self.link.notices.tell(cx).is_err();
        let queue = self.link.wait(PATIENCE, |queue| has_failed || queue.parcels.is_empty());
        let left = starting_at(queue.confirmed, &queue.parcels).count();
        drop(queue);
        self.link.close(if left == 0 { PATIENCE / 4 } else { Duration::ZERO });
        self.link.notices.tell(cx)?;
        let message = format!("{} has not confirmed the last {left} messages", self.endpoint.describe());
        match left {
            0 => {}
            _ if cx.host.takes_checkpoints() => cx.warn(&format!("{message}; they are sent when the job is resumed")),
            _ => return Err(Fault::fatal(message)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
