//! A source as an operator sees it: messages in order, a position in each checkpoint, and acknowledgements after that.

use crate::endpoint::{Endpoint, OpenSource};
use crate::lanes::Lanes;
use crate::link::{Attempt, Link, PATIENCE};
use crate::message::{Batch, Event, Message, Outcome, Partition, Positions, Receipt};
use splume_formats::saved;
use splume_value::{Context, Fault, Resource, clock};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many batches the thread may be ahead.
const AHEAD: usize = 4;

#[derive(Default)]
struct Exchange {
    batches: VecDeque<Batch>,
    /// It counts from the start of the run.
    receipt: Option<Receipt>,
    paused: BTreeSet<Partition>,
}

pub struct Inlet {
    pub(crate) endpoint: Endpoint,
    link: Arc<Link<Exchange>>,
    is_open: bool,
    arrived: VecDeque<Message>,
    /// The rest of the batch that is arriving.
    batch: Batch,
    /// Set if partitions are merged by event time.
    pub(crate) lanes: Option<Lanes>,
    /// What has been handed on, and what the last checkpoint covers of that.
    handed: Receipt,
    saved: Receipt,
    /// The latest offsets without messages in each partition, which a position that has reached them passes over.
    gaps: BTreeMap<Partition, Range<i64>>,
    acknowledged: u64,
    /// How many more messages this firing may hand on.
    allowance: usize,
    has_ended: bool,
}

/// The thread's side.
struct Pump {
    open: OpenSource,
    positions: Positions,
    received: u64,
}

impl Pump {
    fn session(&mut self, link: &Link<Exchange>, attempt: &Attempt) -> Outcome {
        let mut source = (self.open)(attempt.endpoint, &self.positions, &link.notices)?;
        // What came by an earlier connection cannot be acknowledged on this one.
        let (mut settled, mut paused, mut is_over, start) = (self.received, BTreeSet::new(), false, Instant::now());
        attempt.connected();
        loop {
            let has_room = |it: &Exchange| it.batches.len() < AHEAD && !is_over;
            let mut exchange = link.wait(Duration::from_millis(500), |it| has_room(it) || it.receipt.is_some());
            let (is_closed, has_room) = (link.notices.is_closed(), has_room(&exchange));
            let (receipt, wanted) =
                (exchange.receipt.take(), (exchange.paused != paused).then(|| exchange.paused.clone()));
            drop(exchange);
            if let Some(receipt) = receipt.filter(|it| it.count > settled) {
                let count = receipt.count - std::mem::replace(&mut settled, receipt.count);
                source.acknowledge(&Receipt { count, ..receipt })?;
            }
            if let Some(wanted) = wanted {
                source.pause(&wanted)?;
                paused = wanted;
            }
            if is_closed {
                return Ok(());
            } else if !has_room {
                source.keep_alive()?;
                continue;
            }
            let mut batch = Batch::default();
            let outcome = source.receive(&mut batch);
            if !batch.messages.is_empty() || outcome.is_ok() && start.elapsed().as_secs() > 0 {
                attempt.succeeded();
            }
            batch.messages.iter().for_each(|message| self.positions.pass(message));
            begin(&mut self.positions, &batch.events);
            batch.gaps.retain_mut(|(partition, gap)| {
                gap.start = self.positions.get(&partition.0, partition.1).unwrap_or(gap.end);
                self.positions.leap(partition, gap);
                !gap.is_empty()
            });
            (self.received, is_over) = (self.received + batch.messages.len() as u64, batch.is_last);
            if !batch.messages.is_empty() || !batch.events.is_empty() || !batch.gaps.is_empty() || batch.is_last {
                link.lock().batches.push_back(batch);
                link.notices.wake();
            }
            outcome?;
        }
    }
}

fn begin(positions: &mut Positions, events: &[(Partition, Event)]) {
    for (partition, event) in events {
        match event {
            Event::Found(offset) => positions.begin(partition, *offset),
            Event::Moved(offset) => positions.set(partition, *offset),
            Event::Drained | Event::Finished => {}
        }
    }
}

impl Inlet {
    pub fn new(endpoint: Endpoint) -> Inlet {
        let (link, arrived, batch, handed, saved) = Default::default();
        let (is_open, lanes, gaps, acknowledged, allowance, has_ended) = Default::default();
        Inlet {
            endpoint,
            link,
            is_open,
            arrived,
            batch,
            lanes,
            handed,
            saved,
            gaps,
            acknowledged,
            allowance,
            has_ended,
        }
    }

    fn open(&mut self, cx: &Context) -> Result<(), Fault> {
        let side = self.endpoint.system.source.as_ref().ok_or_else(|| Fault::fatal("internal error: no source"))?;
        self.endpoint.belongs_to(cx);
        self.endpoint.set("isDurable", cx.host.takes_checkpoints().to_string());
        self.endpoint.set("isMerged", self.lanes.is_some().to_string());
        let mut pump = Pump { open: side.open, positions: self.handed.positions.clone(), received: 0 };
        self.link.start(&mut self.endpoint, move |link, attempt| pump.session(link, attempt))?;
        self.is_open = true;
        Ok(())
    }

    /// Begins a firing of the timer `tick`, and sets that for when there may be more to do. It says if that is at once.
    pub fn fetch(&mut self, cx: &Context, tick: u32) -> Result<bool, Fault> {
        if !self.is_open {
            self.open(cx)?;
        }
        let is_busy = !self.arrived.is_empty() || self.allowance == 0;
        self.allowance = 2 * Batch::ROOM;
        cx.host.set_timer(tick, 0.0);
        if is_busy {
            return Ok(true);
        }
        if !cx.host.takes_checkpoints() {
            self.saved = Receipt { rejected: std::mem::take(&mut self.handed.rejected), ..self.handed.clone() };
            self.commit(cx)?;
        }
        let paused = self.lanes.as_mut().map(|lanes| lanes.crowded()).unwrap_or_default();
        if !self.has_ended {
            self.link.notices.listen(cx.host.waker(tick));
        }
        match self.link.change(|it| (it.paused = paused, it.batches.pop_front()).1) {
            Some(mut batch) => {
                let bytes: usize = batch.messages.iter().map(|it| it.bytes().len()).sum();
                cx.host.progress(batch.messages.len() as u64, bytes as u64, 0);
                if batch.is_urgent && cx.host.takes_checkpoints() {
                    cx.host.hasten_checkpoint();
                }
                self.gaps.extend(batch.gaps.drain(..));
                (self.arrived, self.batch) = (std::mem::take(&mut batch.messages).into(), batch);
                // A failure waits for the messages before it.
                _ = self.link.notices.tell(cx);
                Ok(true)
            }
            None => {
                let next = self.lanes.as_mut().and_then(|lanes| lanes.watch(cx));
                cx.host.set_timer(tick, next.map_or(f64::INFINITY, |seconds| clock::now() + seconds));
                self.link.notices.tell(cx).map(|()| false)
            }
        }
    }

    /// A message whose event time must be found, and given to [`Inlet::sort`], before any is taken.
    pub(crate) fn unsorted(&self) -> Option<&Message> {
        self.arrived.front().filter(|_| self.lanes.as_ref().is_some_and(Lanes::are_several))
    }

    pub(crate) fn sort(&mut self, time: i64) {
        if let Some((lanes, message)) = self.lanes.as_mut().zip(self.arrived.pop_front()) {
            lanes.add(time, message);
        }
    }

    /// The next message of this firing. From now on it counts as handed on.
    pub fn take(&mut self) -> Option<Message> {
        if self.arrived.is_empty() && (!self.batch.events.is_empty() || self.batch.is_last) {
            let Batch { events, is_last, .. } = std::mem::take(&mut self.batch);
            begin(&mut self.handed.positions, &events);
            self.lanes.iter_mut().for_each(|lanes| lanes.note(&events));
            if is_last {
                self.has_ended = true;
                // A job does not end while one of its timers waits for a waker.
                self.link.notices.wake();
            }
        }
        if self.allowance == 0 {
            return None;
        }
        let message = self.arrived.pop_front().or_else(|| self.lanes.as_mut()?.earliest(self.has_ended))?;
        self.handed.positions.pass(&message);
        (self.handed.count, self.allowance) = (self.handed.count + 1, self.allowance - 1);
        Some(message)
    }

    /// Whether no message will follow, when [`Inlet::take`] has just given none.
    pub fn has_ended(&self) -> bool {
        self.has_ended && self.allowance > 0
    }

    /// Whether whoever sent a bad message is told so, so that it need not stop the job.
    pub(crate) fn answers(&self) -> bool {
        std::ptr::eq(self.endpoint.system, &crate::http::LISTENER)
    }

    pub(crate) fn reject(&mut self, message: &Message, cause: &str) {
        if self.answers() {
            self.handed.rejected.push((message.offset, cause.into()));
        }
    }
}

impl Resource for Inlet {
    fn save(&mut self, _cx: &Context) -> Result<Vec<u8>, Fault> {
        self.gaps.iter().for_each(|(partition, gap)| self.handed.positions.leap(partition, gap));
        self.saved = Receipt { rejected: std::mem::take(&mut self.handed.rejected), ..self.handed.clone() };
        saved::encode(&self.handed.positions)
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        saved::decode(bytes).map(|positions| self.handed.positions = positions)
    }

    fn awaits_commit(&self) -> bool {
        self.saved.count > self.acknowledged
    }

    fn commit(&mut self, _cx: &Context) -> Result<(), Fault> {
        if self.awaits_commit() {
            let mut receipt = std::mem::take(&mut self.saved);
            self.acknowledged = receipt.count;
            self.link.change(|exchange| {
                receipt.rejected.extend(exchange.receipt.take().into_iter().flat_map(|it| it.rejected));
                exchange.receipt = Some(receipt);
            });
        }
        Ok(())
    }

    fn close(&mut self, cx: &Context) -> Result<(), Fault> {
        if !cx.host.takes_checkpoints() && !cx.host.is_failing() {
            self.save(cx).and_then(|_| self.commit(cx))?;
        }
        self.link.close(if self.acknowledged > 0 { PATIENCE } else { Duration::ZERO });
        Ok(())
    }
}
