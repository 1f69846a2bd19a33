//! The timely dataflow under a job: one operator on each worker, joined to all the others by a feedback loop.
//!
//! A worker holds a capability while it has work, or a timer that may bring some, and a message carries one. So the
//! frontier passes exactly when nothing can happen any more, anywhere, cycles included. That ends a phase.

use crate::message::Message;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::{Capability, ConnectLoop, Feedback};
use timely::scheduling::Activator;
use timely::worker::Worker;

/// A timestamp is the phase in its top bits, and below them a count of hops, which the loop demands.
const PHASE: u64 = 1 << 56;

type Envelope = (u64, Message);

pub(crate) struct Transport<'w> {
    worker: &'w mut Worker,
    post: Rc<RefCell<Post>>,
    activator: Activator,
    /// Set when a worker has panicked or a peer is lost, after which no phase can end.
    abandoned: Arc<AtomicBool>,
}

#[derive(Default)]
struct Post {
    incoming: VecDeque<Message>,
    outgoing: Vec<Envelope>,
    /// Lets this worker send in the current phase.
    working: Option<Capability<u64>>,
    /// Keeps the next phase from passing before this worker has begun it.
    next_phase: Option<Capability<u64>>,
    frontier: u64,
}

impl<'w> Transport<'w> {
    pub(crate) fn new(worker: &'w mut Worker, abandoned: Arc<AtomicBool>) -> Self {
        let (post, mut activator) = (Rc::new(RefCell::new(Post::default())), None);
        worker.dataflow::<u64, _, _>(|scope| {
            let (handle, returning) = scope.feedback::<Vec<Envelope>>(1);
            let exchange = Exchange::new(|(to, _): &Envelope| *to);
            let sent = returning.unary_frontier::<timely::container::CapacityContainerBuilder<Vec<Envelope>>, _, _, _>(
                exchange,
                "regions",
                |capability, info| {
                    activator = Some(scope.activator_for(info.address));
                    let post = post.clone();
                    post.borrow_mut().next_phase = Some(capability.delayed(&PHASE));
                    post.borrow_mut().working = Some(capability);
                    move |(input, frontier), output| {
                        let post = &mut *post.borrow_mut();
                        if let Some(capability) = post.working.as_ref().filter(|_| !post.outgoing.is_empty()) {
                            output.session(capability).give_container(&mut post.outgoing);
                        }
                        input.for_each(|capability, envelopes| {
                            post.working = post.working.take().or_else(|| capability.retain_least(0));
                            post.incoming.extend(envelopes.drain(..).map(|(_, message)| message));
                        });
                        post.frontier = frontier.frontier().first().copied().unwrap_or(u64::MAX);
                    }
                },
            );
            sent.connect_loop(handle);
        });
        Transport { worker, post, abandoned, activator: activator.expect("the operator was built") }
    }

    pub(crate) fn index(&self) -> usize {
        self.worker.index()
    }

    /// Whether this worker may send. It may from the start of a phase or the arrival of a message, until it rests.
    pub(crate) fn is_working(&self) -> bool {
        self.post.borrow().working.is_some()
    }

    pub(crate) fn send(&mut self, worker: usize, message: Message) {
        self.post.borrow_mut().outgoing.push((worker as u64, message));
        self.activator.activate();
    }

    pub(crate) fn receive(&mut self) -> Option<Message> {
        self.post.borrow_mut().incoming.pop_front()
    }

    /// Moves messages, waiting up to `timeout` for any. With `rest`, this worker has nothing to do until one comes.
    ///
    /// If the job was abandoned this unwinds, since a worker that went on would take the job for finished.
    pub(crate) fn step(&mut self, rest: bool, timeout: Option<Duration>) {
        if self.abandoned.load(Relaxed) {
            std::panic::resume_unwind(Box::new("the job was abandoned"));
        }
        // A message takes two steps to leave: one out of the operator, and one through the feedback edge.
        if !self.post.borrow().outgoing.is_empty() {
            self.worker.step();
        }
        let mut post = self.post.borrow_mut();
        if rest && post.outgoing.is_empty() && post.incoming.is_empty() && post.working.take().is_some() {
            self.activator.activate();
        }
        let timeout = if post.incoming.is_empty() { timeout } else { Some(Duration::ZERO) };
        drop(post);
        self.worker.step_or_park(timeout);
    }

    /// Whether all workers are at rest with no message on its way. If so, the next phase has begun.
    pub(crate) fn phase_ended(&mut self) -> bool {
        let post = &mut *self.post.borrow_mut();
        let Some(next) = post.next_phase.take_if(|next| post.frontier >= *next.time()) else { return false };
        (post.next_phase, post.working) = (Some(next.delayed(&(next.time() + PHASE))), Some(next));
        true
    }
}

impl Drop for Transport<'_> {
    fn drop(&mut self) {
        *self.post.borrow_mut() = Post::default();
        for dataflow in self.worker.installed_dataflows() {
            self.worker.drop_dataflow(dataflow);
        }
    }
}
