//! A task's incoming links, and the order in which their rows are taken.

use super::outbox::WINDOW;
use super::{Halt, Step, Task};
use crate::batch::{Batch, End};
use crate::layout::TaskLayout;
use crate::message::Message;
use crate::worker::Shared;
use splume_jit::Instance;
use splume_plan::{Region, Role};
use splume_value::Flow;
use std::collections::VecDeque;

pub(super) struct Inbox {
    links: Vec<Queue>,
    order: Order,
    /// The weight of what waits on back edges.
    backlog: usize,
}

struct Queue {
    batches: VecDeque<Batch>,
    back: bool,
    /// The operators and ports that it feeds.
    ports: Vec<(u32, u32)>,
}

enum Order {
    /// Any link that has a batch, in turns. This is the next to look at.
    Any(usize),
    /// The link that has this parcel.
    Parcel(u64),
    /// All links at once, by the positions of their rows.
    Merge(Vec<Cursor>),
}

/// How far one link of a merge has been read.
#[derive(Default)]
struct Cursor {
    batch: Option<Batch>,
    at: usize,
    /// Whether it has no more rows in the current part.
    closed: bool,
}

impl Inbox {
    pub(super) fn new(shared: &Shared, layout: &TaskLayout, region: &Region) -> Inbox {
        let links = layout.inbound.iter().map(|link| &shared.layout.links[*link]);
        let sender = |link: &crate::layout::Link| &shared.job.plan.regions[shared.layout.tasks[link.from].region];
        let queue = |link: &crate::layout::Link| {
            let outlets =
                sender(link).outlets.iter().filter(|outlet| outlet.region == layout.region && outlet.back == link.back);
            let ports =
                outlets.map(|outlet| &region.inlets[outlet.inlet]).map(|inlet| (inlet.node.0, inlet.port as u32));
            Queue { batches: VecDeque::new(), back: link.back, ports: ports.collect() }
        };
        let order = match links.clone().map(|link| sender(link).role).next() {
            Some(Role::Stateless) => Order::Parcel(0),
            Some(Role::Keyed) => Order::Merge(links.clone().map(|_| Cursor::default()).collect()),
            _ => Order::Any(0),
        };
        Inbox { links: links.map(queue).collect(), order, backlog: 0 }
    }

    pub(super) fn push(&mut self, link: usize, batch: Batch, _task: &Task) {
        let queue = &mut self.links[link];
        self.backlog += if queue.back { batch.weight() } else { 0 };
        queue.batches.push_back(batch);
    }

    fn pop(&mut self, link: usize) -> Option<Batch> {
        let queue = &mut self.links[link];
        queue.batches.pop_front().inspect(|batch| self.backlog -= if queue.back { batch.weight() } else { 0 })
    }

    pub(super) fn has_loop_backlog(&self) -> bool {
        self.backlog >= WINDOW
    }
}

impl Task {
    fn is_paused(&self, queue: &Queue) -> bool {
        let flows = self.flows.borrow();
        !flows.is_empty() && queue.ports.iter().any(|port| flows.get(port) == Some(&Flow::Paused))
    }

    /// The link whose batch is next.
    fn next_link(&self) -> Option<usize> {
        let inbox = &mut *self.inbox.borrow_mut();
        let (count, loops_first) = (inbox.links.len(), inbox.has_loop_backlog());
        // Tuples that would circle for ever stay where they are once the job is stopping.
        let may_take =
            |queue: &Queue| !self.is_paused(queue) && if queue.back { !self.is_stopping() } else { !loops_first };
        match &mut inbox.order {
            Order::Any(next) => {
                let ready = |link: &usize| !inbox.links[*link].batches.is_empty() && may_take(&inbox.links[*link]);
                (0..count).map(|step| (*next + step) % count).find(ready).inspect(|link| *next = link + 1)
            }
            Order::Parcel(parcel) => {
                inbox.links.iter().position(|queue| queue.batches.front().is_some_and(|batch| batch.parcel == *parcel))
            }
            Order::Merge(_) => None,
        }
    }

    /// Runs some rows that have arrived, and says whether there were any.
    pub(super) fn take_input(&self, instance: &Instance) -> Step<bool> {
        if self.layout().inbound.is_empty() || self.outbox.borrow().is_blocked() {
            return Ok(false);
        }
        self.send_loop();
        let cursors = if let Order::Merge(cursors) = &mut self.inbox.borrow_mut().order {
            std::mem::take(cursors)
        } else {
            Vec::new()
        };
        if !cursors.is_empty() {
            let mut cursors = cursors;
            let merged = self.merge(instance, &mut cursors);
            self.inbox.borrow_mut().order = Order::Merge(cursors);
            return merged;
        }
        let Some(link) = self.next_link() else { return Ok(false) };
        let Some(batch) = self.inbox.borrow_mut().pop(link) else { return Ok(false) };
        let ran = self.run_batch(instance, &batch);
        self.acknowledge(link, &batch);
        ran.and_then(|()| self.end_batch(batch)).map(|()| true)
    }

    fn run_batch(&self, instance: &Instance, batch: &Batch) -> Step {
        let (region, mut at) = (self.region(), 0);
        if region.is_on_every_worker() {
            self.outbox.borrow_mut().follow(batch.parcel, 0);
        }
        while let Some(row) = batch.row(at, &region.inlets) {
            if region.role == Role::Keyed {
                self.outbox.borrow_mut().follow(batch.parcel, row.position);
            }
            self.fire(instance.call_with(row.inlet.entry, row.bytes, &batch.side))?;
            at = row.next;
        }
        Ok(())
    }

    fn end_batch(&self, batch: Batch) -> Step {
        if let (Order::Parcel(parcel), End::Parcel) = (&mut self.inbox.borrow_mut().order, &batch.end) {
            *parcel += 1;
        }
        match batch.end {
            End::Failure(_, failure) => {
                // It comes after every row of the part.
                if self.region().role == Role::Keyed {
                    self.outbox.borrow_mut().follow(batch.parcel, u32::MAX);
                }
                return Err(Halt::Failed(failure));
            }
            end if self.region().is_on_every_worker() => self.send_all(end),
            _ => {}
        }
        Ok(())
    }

    /// Runs rows in the order of their positions, as long as every link has shown its next one.
    fn merge(&self, instance: &Instance, cursors: &mut [Cursor]) -> Step<bool> {
        let (inlets, mut worked) = (&self.region().inlets, false);
        loop {
            // The link with the least position, and the least position of the others.
            let (mut least, mut bound) = (None, u64::MAX);
            for (link, cursor) in cursors.iter_mut().enumerate() {
                let position = loop {
                    let Some(batch) = &cursor.batch else {
                        if cursor.closed {
                            break u64::MAX;
                        }
                        (cursor.batch, cursor.at) = (self.inbox.borrow_mut().pop(link), 0);
                        if cursor.batch.is_none() {
                            return Ok(worked);
                        }
                        continue;
                    };
                    match (batch.row(cursor.at, inlets), &batch.end) {
                        (Some(row), _) => break row.position.into(),
                        (None, End::Failure(position, _)) => break (*position).into(),
                        (None, end) => cursor.closed = !matches!(end, End::Nothing),
                    }
                    self.acknowledge(link, batch);
                    (cursor.batch, worked) = (None, true);
                };
                match least {
                    Some((_, earlier)) if earlier <= position => bound = bound.min(position),
                    _ => bound = least.replace((link, position)).map_or(bound, |(_, earlier)| earlier),
                }
            }
            let Some(Cursor { batch: Some(batch), at, .. }) = least.map(|(link, _)| &mut cursors[link]) else {
                cursors.iter_mut().for_each(|cursor| cursor.closed = false);
                return Ok(true);
            };
            if let (None, End::Failure(_, failure)) = (batch.row(*at, inlets), &batch.end) {
                return Err(Halt::Failed(failure.clone()));
            }
            while let Some(row) = batch.row(*at, inlets).filter(|row| u64::from(row.position) <= bound) {
                (*at, worked) = (row.next, true);
                self.fire(instance.call_with(row.inlet.entry, row.bytes, &batch.side))?;
            }
        }
    }

    fn acknowledge(&self, link: usize, batch: &Batch) {
        let (id, layout) = (self.layout().inbound[link], &self.shared.layout);
        if !layout.links[id].back {
            self.shared.post(layout.tasks[layout.links[id].from].worker, Message::Credit(id.0, batch.weight()));
        }
    }

    /// Throws away what has arrived, so that no sender waits for a task that has failed.
    pub(super) fn discard_input(&self) {
        for link in 0..self.layout().inbound.len() {
            while let Some(batch) = { self.inbox.borrow_mut().pop(link) } {
                self.acknowledge(link, &batch);
            }
        }
    }
}
