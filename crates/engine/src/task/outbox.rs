//! A task's outgoing links: batching, and the credit that keeps memory bounded.
//!
//! Past a link's window the task starts no new firing. Only a firing that goes far beyond it waits in the middle, so
//! that state can nearly always be saved while a consumer stalls.

use super::Task;
use crate::batch::{Batch, End};
use crate::layout::{LinkId, TaskLayout};
use crate::message::{Message, Receipt};
use crate::worker::Shared;
use splume_plan::{Pick, Region, Role};
use splume_value::Fault;
use splume_value::outgoing::{FULL, Outgoing, Route};
use std::collections::VecDeque;
use std::rc::Rc;

/// The weight of batches that may be on their way or waiting on one link.
pub(super) const WINDOW: usize = 1 << 20;
/// A link to a slow consumer holds only this many seconds of its work, since a checkpoint waits for all of it.
const WINDOW_SECONDS: f64 = 0.05;
const SMALLEST_WINDOW: usize = 1 << 10;
const HARD_LIMIT: usize = 8 * WINDOW;
/// When a collector falls behind, its worker is dealt none of the next so many parcels.
const SPARED_PARCELS: u32 = 8;

pub(super) struct Outbox {
    role: Role,
    pub outgoing: Rc<Outgoing>,
    unacknowledged: Vec<usize>,
    /// The part of that which the receiver has put in its own state, and which is no longer in any queue.
    parked: Vec<usize>,
    windows: Vec<usize>,
    /// For each link that an operator sheds load before.
    backlogs: Vec<Option<Backlog>>,
    outlets: Vec<Outlet>,
    parcel: u64,
    /// A dealer's link to the worker that also collects, and for how many more parcels that is to be spared.
    to_collector: Option<usize>,
    spared_for: u32,
}

/// What is on its way on a link whose sender limits that by itself.
struct Backlog {
    /// The weight of each batch that is not acknowledged, and the bytes of its rows.
    batches: VecDeque<(usize, usize)>,
    bytes: usize,
}

impl Backlog {
    fn acknowledge(&mut self, mut weight: usize) {
        while let Some((first, bytes)) = self.batches.front().copied().filter(|_| weight > 0) {
            // The first entry may stand for all the batches that left before the count began.
            if first > weight {
                self.batches[0].0 -= weight;
                return;
            }
            self.batches.pop_front();
            (weight, self.bytes) = (weight - first, self.bytes - bytes);
        }
    }
}

/// What sending a row needs of the plan and the layout, in one place.
struct Outlet {
    inlet: usize,
    /// The builders that it picks from.
    first: usize,
    count: usize,
    by_hash: bool,
    /// Whose turn it is.
    turn: usize,
}

impl Outbox {
    pub(super) fn new(shared: &Shared, layout: &TaskLayout, region: &Region) -> Outbox {
        let links = layout.outbound.len();
        let outlets = region.outlets.iter().zip(&layout.outlets).map(|(outlet, links)| Outlet {
            inlet: outlet.inlet,
            first: links.start,
            // A dealer picks the receiver when the parcel is complete.
            count: if region.role == Role::Dealer { 1 } else { links.len() },
            by_hash: outlet.pick == Pick::Hash,
            turn: 0,
        });
        let outlets: Vec<_> = outlets.collect();
        // Generated code does not take turns.
        let routes = outlets.iter().map(|it| {
            let route = Route { first: it.first as u32, count: it.count as u32, inlet: it.inlet as u32 };
            (it.by_hash || it.count == 1).then_some(route)
        });
        let receiver = |link: &LinkId| &shared.layout.tasks[shared.layout.links[*link].to];
        let collects = |task: &TaskLayout| {
            let is_collector = |next: &TaskLayout| shared.job.plan.regions[next.region].role == Role::Collector;
            task.outbound.iter().map(receiver).any(|next| next.worker == task.worker && is_collector(next))
        };
        let is_choice = region.role == Role::Dealer && links > 1;

        Outbox {
            role: region.role,
            windows: vec![SMALLEST_WINDOW; links],
            parked: vec![0; links],
            backlogs: (0..links).map(|_| None).collect(),
            outgoing: Rc::new(Outgoing::new(links, routes, region.role == Role::Stateless)),
            unacknowledged: vec![0; links],
            outlets,
            parcel: 0,
            to_collector: layout.outbound.iter().map(receiver).position(collects).filter(|_| is_choice),
            spared_for: 0,
        }
    }

    pub(super) fn is_blocked(&self) -> bool {
        let is_full = |link: usize| self.unacknowledged[link] >= self.windows[link];
        match self.role {
            Role::Dealer => (0..self.windows.len()).all(|link| is_full(link) || self.is_spared(link)),
            _ => (0..self.windows.len()).any(is_full),
        }
    }

    fn is_spared(&self, link: usize) -> bool {
        self.spared_for > 0 && self.to_collector == Some(link)
    }

    /// Whether even a firing in progress must wait.
    fn is_overfull(&self) -> bool {
        let queued = self.unacknowledged.iter().zip(&self.parked).map(|(weight, parked)| weight - parked);
        self.is_blocked() && queued.max() >= Some(HARD_LIMIT)
    }

    /// A dealer's parcels are small enough for a few to fit in every window. Those that stay here leave the
    /// processor's second cache to the operators' state.
    pub(super) fn appetite(&self) -> usize {
        self.windows.iter().min().filter(|_| self.role == Role::Dealer).map_or(128 << 10, |window| window / 4)
    }

    /// How many rows of `size` bytes wait on a link. From now on, its window has room for `most` of them.
    pub(super) fn waiting_rows(&mut self, link: usize, size: usize, most: usize) -> usize {
        let backlog = self.backlogs[link].get_or_insert_with(|| {
            // At worst, each row is a batch of its own.
            self.windows[link] = HARD_LIMIT + most * (size + Batch::default().weight());
            Backlog { batches: VecDeque::from([(self.unacknowledged[link], 0)]), bytes: 0 }
        });
        (backlog.bytes + self.outgoing.builders()[link].row_bytes()) / size
    }

    /// Whose turn it is at each outlet.
    pub(super) fn turns(&mut self) -> impl Iterator<Item = &mut usize> {
        self.outlets.iter_mut().map(|outlet| &mut outlet.turn)
    }

    /// In a stage of a split, says what the rows that follow come of.
    #[inline]
    pub(super) fn follow(&mut self, parcel: u64, position: u32) {
        self.parcel = parcel;
        self.outgoing.position.set(position);
    }
}

impl Task {
    #[inline]
    pub(super) fn reserve_row(&self, outlet: usize, key_hash: u32, size: usize) -> Result<*mut u8, Fault> {
        let mut outbox = self.outbox.borrow_mut();
        let target = &mut outbox.outlets[outlet];
        let picked = if target.by_hash { crate::layout::owner(key_hash, target.count) } else { target.turn };
        target.turn = if target.turn + 1 == target.count { 0 } else { target.turn + 1 };
        let (link, inlet) = (target.first + picked, target.inlet);
        drop(outbox);
        if self.outgoing.builders()[link].bytes() >= FULL {
            self.make_room(link)?;
        }
        Ok(self.outgoing.add(link, inlet, size))
    }

    #[cold]
    fn make_room(&self, link: usize) -> Result<(), Fault> {
        match self.region().role {
            Role::Stateless | Role::Dealer => self.send_all(End::Part),
            _ => self.send(link, End::Nothing),
        }
        while self.outbox.borrow().is_overfull() {
            if self.shared.closing.get() || self.shared.out_of_memory.get() {
                return Err(Fault::stopped());
            }
            // The consumer may be waiting for something that is buffered for another.
            self.send_waiting();
            self.wait(None);
        }
        Ok(())
    }

    fn send(&self, builder: usize, mut end: End) {
        let outbox = &mut *self.outbox.borrow_mut();
        let (mut position, parcel) = (builder, outbox.parcel);
        if outbox.role == Role::Dealer {
            let count = outbox.windows.len();
            position = (0..count)
                .map(|step| (step + parcel as usize) % count)
                .min_by_key(|link| (outbox.is_spared(*link), outbox.unacknowledged[*link]))
                .unwrap_or(0);
            outbox.parcel += 1;
            outbox.spared_for = outbox.spared_for.saturating_sub(1);
            end = if let End::Failure(..) = end { end } else { End::Parcel };
        }
        let (id, batch) =
            (self.layout().outbound[position], Batch::of(&self.outgoing.builders()[builder], parcel, end));
        let link = &self.shared.layout.links[id];
        outbox.unacknowledged[position] += if link.back { 0 } else { batch.weight() };
        if let Some(backlog) = outbox.backlogs[position].as_mut().filter(|_| !link.back) {
            backlog.batches.push_back((batch.weight(), batch.rows.len()));
            backlog.bytes += batch.rows.len();
        }
        self.transmit(id, batch);
    }

    fn transmit(&self, id: LinkId, batch: Batch) {
        let link = &self.shared.layout.links[id];
        match link.to == self.id {
            true => self.receive(link.positions.1, batch),
            false => self.shared.post(self.shared.layout.tasks[link.to].worker, Message::Batch(id.0, batch)),
        }
    }

    pub(super) fn send_barriers(&self, checkpoint: u64) {
        for link in &self.layout().outbound {
            self.transmit(*link, Batch { end: End::Barrier(checkpoint), ..Batch::default() });
        }
    }

    /// In a stage of a split, tells every receiver what is complete.
    pub(super) fn send_all(&self, end: End) {
        let builders = if self.region().role == Role::Dealer { 1 } else { self.layout().outbound.len() };
        (0..builders).for_each(|builder| self.send(builder, end.clone()));
    }

    /// Sends from each builder that holds what `least` says, given its link's window.
    fn send_from(&self, least: impl Fn(usize) -> usize) {
        if !self.region().is_on_every_worker() {
            for builder in 0..self.layout().outbound.len() {
                if self.outgoing.builders()[builder].bytes() >= least(self.outbox.borrow().windows[builder]) {
                    self.send(builder, End::Nothing);
                }
            }
        }
    }

    /// Hands this task what it has sent round a loop to itself, without waiting for the end of its turn.
    pub(super) fn send_loop(&self) {
        for (builder, id) in self.layout().outbound.iter().enumerate() {
            let link = &self.shared.layout.links[*id];
            if link.to == self.id && self.outgoing.builders()[builder].bytes() > 0 {
                self.send(builder, End::Nothing);
            }
        }
    }

    pub(super) fn send_full(&self) {
        self.send_from(|window| window.min(FULL) / 2);
    }

    pub(super) fn send_waiting(&self) {
        self.send_from(|_| 1);
    }

    pub(crate) fn credit(&self, link: usize, weight: usize, receipt: Receipt) {
        let mut outbox = self.outbox.borrow_mut();
        let (was_blocked, window) = (outbox.is_blocked(), outbox.windows[link]);
        let is_shed = outbox.backlogs[link].is_some();
        match receipt {
            Receipt::Parked => outbox.parked[link] += weight,
            Receipt::Unparked => outbox.parked[link] -= weight,
            Receipt::Outran if outbox.to_collector != Some(link) => outbox.spared_for = SPARED_PARCELS,
            Receipt::Outran => {}
            Receipt::Taken(_) if is_shed => {}
            Receipt::Taken(seconds) => {
                let wanted = (weight as f64 / seconds.max(1e-6) * WINDOW_SECONDS) as usize;
                outbox.windows[link] = wanted.clamp(window / 4, 4 * window).clamp(SMALLEST_WINDOW, WINDOW);
            }
        }
        let taken = if matches!(receipt, Receipt::Parked) { 0 } else { weight };
        outbox.unacknowledged[link] -= taken;
        outbox.backlogs[link].iter_mut().for_each(|backlog| backlog.acknowledge(taken));
        if was_blocked || is_shed {
            self.wake();
        }
    }
}
