//! A task's incoming links, and the order in which their batches are taken.

use super::merge::Cursor;
use super::outbox::WINDOW;
use super::shedding::{PATIENCE, sheds};
use super::{Step, Task};
use crate::batch::{Batch, End};
use crate::layout::{Link, TaskLayout};
use crate::message::{Message, Receipt};
use crate::worker::Shared;
use splume_jit::Instance;
use splume_plan::{Region, Role};
use splume_value::ahead::Ahead;
use splume_value::{Flow, clock};
use std::collections::VecDeque;

/// A smaller batch has too few rows for their cache misses to overlap.
const FEW_BYTES: usize = 512;

pub(super) struct Inbox {
    links: Vec<Queue>,
    order: Order,
    /// The weight of what waits on back edges.
    backlog: usize,
}

#[derive(Default)]
struct Queue {
    batches: VecDeque<Batch>,
    back: bool,
    /// The operators and ports that it feeds.
    ports: Vec<(u32, u32)>,
    /// Credit for batches that were taken only so that a checkpoint could pass. Returning it would let more in.
    withheld: usize,
    /// Since when the task has been working on its next batch, or could have been.
    ready_since: f64,
    /// How many batches have arrived and not been acknowledged.
    open: usize,
    /// Set on a back edge from the task's checkpoint until the barrier comes round: what arrives was in the loop.
    recording: bool,
    /// If it may drop tuples: since when it has not been empty.
    waiting_since: Option<f64>,
}

enum Order {
    /// Any link that has a batch, in turns. This is the next to look at.
    Any(usize),
    /// The link that has this parcel.
    Parcel(u64),
    /// All links at once, by the positions of their rows.
    Merge(Vec<Cursor>),
}

impl Queue {
    /// Nothing behind a barrier is taken until the task has saved its state.
    fn next(&self) -> Option<&Batch> {
        self.batches.front().filter(|batch| !batch.is_barrier())
    }
}

impl Inbox {
    pub(super) fn new(shared: &Shared, layout: &TaskLayout, region: &Region) -> Inbox {
        let links = layout.inbound.iter().map(|link| &shared.layout.links[*link]);
        let sender = |link: &Link| &shared.job.plan.regions[shared.layout.tasks[link.from].region];
        let queue = |link: &Link| {
            let outlets = sender(link).outlets.iter().filter(|it| it.region == layout.region && it.back == link.back);
            let inlets = outlets.map(|outlet| &region.inlets[outlet.inlet]);
            let ports = inlets.clone().map(|inlet| (inlet.node.0, inlet.port as u32)).collect();
            let waiting_since = (!link.back && inlets.clone().any(sheds)).then_some(f64::INFINITY);
            Queue { back: link.back, ports, waiting_since, ..Queue::default() }
        };
        let order = match links.clone().map(|link| sender(link).role).next() {
            Some(Role::Stateless) => Order::Parcel(0),
            Some(Role::Keyed) => Order::Merge(links.clone().map(|_| Cursor::default()).collect()),
            _ => Order::Any(0),
        };
        Inbox { links: links.map(queue).collect(), order, backlog: 0 }
    }

    pub(super) fn pop(&mut self, link: usize) -> Option<Batch> {
        let queue = &mut self.links[link];
        queue.next()?;
        queue.batches.pop_front().inspect(|batch| self.backlog -= if queue.back { batch.weight() } else { 0 })
    }

    /// The batches of rows that have not been taken yet.
    pub(super) fn waiting(&self) -> impl Iterator<Item = &Batch> {
        self.links.iter().flat_map(|queue| &queue.batches).filter(|batch| !batch.is_barrier())
    }

    pub(super) fn has_loop_backlog(&self) -> bool {
        self.backlog >= WINDOW
    }

    pub(super) fn first_back_link(&self) -> Option<usize> {
        self.links.iter().position(|queue| queue.back)
    }

    /// Whether the barrier is next on every forward link.
    pub(super) fn is_aligned(&self) -> bool {
        let merging = matches!(&self.order, Order::Merge(cursors) if !cursors.iter().all(Cursor::is_between_parts));
        !merging && self.links.iter().all(|queue| queue.back || queue.batches.front().is_some_and(Batch::is_barrier))
    }

    pub(super) fn is_recording(&self) -> bool {
        self.links.iter().any(|queue| queue.recording)
    }

    /// Takes the barriers away, and gives what waits before them on back edges.
    pub(super) fn pass_barriers(&mut self) -> Vec<Batch> {
        let mut circling = Vec::new();
        for queue in &mut self.links {
            let barrier = queue.batches.iter().position(Batch::is_barrier);
            circling.extend(queue.batches.iter().take(barrier.unwrap_or(usize::MAX)).filter(|_| queue.back).cloned());
            queue.recording = barrier.and_then(|at| queue.batches.remove(at)).is_none();
        }
        circling
    }
}

impl Task {
    pub(crate) fn receive(&self, link: usize, batch: Batch) {
        self.wake();
        if self.inbox.borrow().links[link].recording {
            if batch.is_barrier() {
                self.inbox.borrow_mut().links[link].recording = false;
                return self.deliver_part();
            }
            self.record(&batch);
        }
        let inbox = &mut *self.inbox.borrow_mut();
        let (weight, queue) = (if batch.is_barrier() { 0 } else { batch.weight() }, &mut inbox.links[link]);
        inbox.backlog += if queue.back { weight } else { 0 };
        if weight > 0 {
            queue.ready_since = if queue.open == 0 { clock::now() } else { queue.ready_since };
            queue.open += 1;
        }
        queue.batches.push_back(batch);
        // A queue that drops never makes its producer wait.
        if let Some(since) = &mut queue.waiting_since {
            *since = since.min(clock::now());
            if clock::now() - *since > PATIENCE {
                self.shed(&mut queue.batches, 0);
            }
            self.give_credit(link, weight, Receipt::Taken(0.0));
        }
    }

    fn is_paused(&self, queue: &Queue) -> bool {
        let flows = self.flows.borrow();
        !flows.is_empty()
            && queue.ports.iter().any(|port| flows.get(port).is_some_and(|(flow, _)| *flow == Flow::Paused))
    }

    /// The link whose batch is next, and whether it is taken only because a checkpoint must pass.
    fn next_link(&self, blocked: bool) -> Option<(usize, bool)> {
        let inbox = &mut *self.inbox.borrow_mut();
        let (count, loops_first, must_drain) = (inbox.links.len(), inbox.has_loop_backlog(), self.owes_checkpoint());
        // Tuples that would circle for ever stay where they are once the job is stopping.
        let is_free = |queue: &Queue| {
            !blocked && !self.is_paused(queue) && if queue.back { !self.is_stopping() } else { !loops_first }
        };
        for (link, queue) in
            inbox.links.iter_mut().enumerate().filter(|(_, queue)| queue.withheld > 0 && is_free(queue))
        {
            self.give_credit(link, std::mem::take(&mut queue.withheld), Receipt::Unparked);
        }
        let may_take = |queue: &Queue| queue.next().is_some() && (is_free(queue) || must_drain && !queue.back);
        let link = match &mut inbox.order {
            Order::Any(next) => (0..count)
                .map(|step| (*next + step) % count)
                .find(|link| may_take(&inbox.links[*link]))
                .inspect(|link| *next = link + 1),
            Order::Parcel(parcel) => {
                inbox.links.iter().position(|queue| may_take(queue) && queue.batches[0].parcel == *parcel)
            }
            Order::Merge(_) => None,
        }?;
        Some((link, !is_free(&inbox.links[link])))
    }

    /// Runs some rows that have arrived, and says whether there were any.
    pub(super) fn take_input(&self, instance: &Instance) -> Step<bool> {
        if self.layout().inbound.is_empty() {
            return Ok(false);
        }
        self.send_loop();
        let blocked = self.outbox.borrow().is_blocked();
        let Some((link, forced)) = self.next_link(blocked) else {
            let mut cursors = match &mut self.inbox.borrow_mut().order {
                Order::Merge(cursors) if !blocked || self.owes_checkpoint() => std::mem::take(cursors),
                _ => return Ok(false),
            };
            let merged = self.merge(instance, &mut cursors, blocked);
            self.inbox.borrow_mut().order = Order::Merge(cursors);
            return merged;
        };
        let Some(batch) = self.inbox.borrow_mut().pop(link) else { return Ok(false) };
        if self.inbox.borrow().links[link].waiting_since.is_some() {
            return self.run_shedding(instance, link, batch).map(|()| true);
        }

        let ran = self.run_batch(instance, &batch);
        self.acknowledge(link, batch.weight(), forced);
        ran.and_then(|()| self.end_batch(batch))?;
        if self.region().role == Role::Stateless && self.outbox.borrow().is_blocked() {
            self.give_credit(link, 0, Receipt::Outran);
        }
        Ok(true)
    }

    fn run_batch(&self, instance: &Instance, batch: &Batch) -> Step {
        let region = self.region();
        if region.is_on_every_worker() {
            self.outbox.borrow_mut().follow(batch.parcel, 0);
        }
        let mut foresees = batch.rows.len() > FEW_BYTES
            && region.inlets.iter().any(|inlet| inlet.foresee.is_some())
            && instance.context().ahead.pays(batch.rows.len());
        for (index, row) in batch.rows_from(0, &region.inlets).enumerate() {
            if foresees && index % Ahead::TUPLES == 0 {
                let coming = batch.rows_from(row.next, &region.inlets).take(Ahead::TUPLES);
                foresees = instance.foresee(coming.filter_map(|it| Some((it.inlet.foresee?, it.bytes))), &batch.side);
            }
            if region.role == Role::Keyed {
                self.outgoing.position.set(row.position);
            }
            self.fire(instance.call_with(row.inlet.entry, row.bytes, &batch.side))?;
        }
        region.settlers.iter().try_for_each(|entry| self.fire(instance.call(*entry)))
    }

    /// Runs a batch of a queue that may drop. Once the task is behind, the rest goes back to be cut with the queue.
    fn run_shedding(&self, instance: &Instance, link: usize, batch: Batch) -> Step {
        let mut rest = None;
        for row in batch.rows_from(0, &self.region().inlets) {
            self.fire(instance.call_with(row.inlet.entry, row.bytes, &batch.side))?;
            if self.inbox.borrow().links[link].waiting_since.is_some_and(|since| clock::now() - since > PATIENCE) {
                rest = Some(row.next).filter(|next| *next < batch.rows.len());
                break;
            }
        }
        let queue = &mut self.inbox.borrow_mut().links[link];
        if let Some(skip) = rest {
            queue.batches.push_front(batch);
            self.shed(&mut queue.batches, skip);
        }
        if rest.is_some() || queue.next().is_none() {
            queue.waiting_since = Some(if rest.is_some() { clock::now() } else { f64::INFINITY });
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
                self.outbox.borrow_mut().follow(batch.parcel, u32::MAX);
                return Err(self.inherit(failure));
            }
            end if self.region().is_on_every_worker() => self.send_all(end),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn acknowledge(&self, link: usize, weight: usize, forced: bool) {
        let (queue, now) = (&mut self.inbox.borrow_mut().links[link], clock::now());
        // The time includes waits for the task's own consumers, so that a whole pipeline follows its slowest stage.
        let took = now - std::mem::replace(&mut queue.ready_since, now);
        queue.open = queue.open.saturating_sub(1);
        if !queue.back && queue.waiting_since.is_none() {
            queue.withheld += if forced { weight } else { 0 };
            self.give_credit(link, weight, if forced { Receipt::Parked } else { Receipt::Taken(took) });
        }
    }

    fn give_credit(&self, link: usize, weight: usize, receipt: Receipt) {
        let (id, layout) = (self.layout().inbound[link], &self.shared.layout);
        self.shared.post(layout.tasks[layout.links[id].from].worker, Message::Credit(id.0, weight, receipt));
    }

    /// Throws away what has arrived, so that no sender waits for a task that has halted.
    pub(super) fn discard_input(&self) {
        for link in 0..self.layout().inbound.len() {
            let queue = std::mem::take(&mut self.inbox.borrow_mut().links[link].batches);
            let withheld = std::mem::take(&mut self.inbox.borrow_mut().links[link].withheld);
            if withheld > 0 {
                self.give_credit(link, withheld, Receipt::Unparked);
            }
            queue
                .iter()
                .filter(|batch| !batch.is_barrier())
                .for_each(|batch| self.acknowledge(link, batch.weight(), false));
        }
        if self.owes_checkpoint() {
            self.pass_barrier(None);
        }
    }
}
