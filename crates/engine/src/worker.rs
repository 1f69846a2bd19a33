//! One worker: it takes turns among its tasks, and carries their messages.

use crate::layout::{Layout, LinkId};
use crate::message::{Failure, Message};
use crate::task::Task;
use crate::transport::Transport;
use crate::{Job, Options};
use splume_jit::Fiber;
use splume_value::clock;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// What the tasks of one worker share.
pub(crate) struct Shared {
    pub job: Arc<Job>,
    pub layout: Arc<Layout>,
    pub options: Options,
    /// Messages that tasks have posted, each with its worker.
    mail: RefCell<VecDeque<(usize, Message)>>,
    /// When the job began to stop.
    pub stopping: Cell<Option<f64>>,
    /// Set once nothing more will be delivered, and tasks are to close.
    pub closing: Cell<bool>,
}

impl Shared {
    pub(crate) fn post(&self, worker: usize, message: Message) {
        self.mail.borrow_mut().push_back((worker, message));
    }

    pub(crate) fn broadcast(&self, message: Message) {
        (0..self.layout.workers).for_each(|worker| self.post(worker, message.clone()));
    }

    pub(crate) fn stop(&self, failure: Option<Failure>) {
        if self.stopping.get().is_none() || failure.is_some() {
            self.stopping.set(self.stopping.get().or(Some(clock::now())));
            self.broadcast(Message::Stop(failure));
        }
    }
}

struct Worker<'w> {
    shared: Rc<Shared>,
    transport: Transport<'w>,
    /// By their ids; those of other workers are `None`.
    tasks: Vec<Option<Rc<Task>>>,
    fibers: Vec<(Rc<Task>, Fiber)>,
    failure: Option<Failure>,
}

pub(crate) fn run(job: &Arc<Job>, layout: &Arc<Layout>, options: &Options, transport: Transport) -> Option<Failure> {
    options.control.enrol_this_thread();
    let (mail, stopping, closing) = Default::default();
    let shared =
        Rc::new(Shared { job: job.clone(), layout: layout.clone(), options: options.clone(), mail, stopping, closing });
    let tasks = layout
        .tasks
        .entries()
        .map(|(id, task)| (task.worker == transport.index()).then(|| Rc::new(Task::new(id, shared.clone()))));
    let mut worker = Worker { tasks: tasks.collect(), shared, transport, fibers: Vec::new(), failure: None };
    worker.start();
    worker.run_phase();
    worker.report_stall();
    worker.run_phase();
    worker.shared.closing.set(true);
    worker.run_phase();
    worker.failure
}

impl Worker<'_> {
    fn start(&mut self) {
        // Consumers come first in each round, so that queues stay short.
        for task in self.tasks.iter().flatten().rev() {
            let own = task.clone();
            match Fiber::new(task.code().stack_size(), move || own.run()) {
                Ok(fiber) => self.fibers.push((task.clone(), fiber)),
                Err(error) => {
                    self.shared.stop(Some(Failure::of_job(format!("cannot make a stack for a region: {error}"))))
                }
            }
        }
    }

    /// Works until no worker has anything left to do.
    fn run_phase(&mut self) {
        self.wake_all();
        while !self.transport.phase_ended() {
            while let Some(message) = self.transport.receive() {
                self.deliver(message);
            }
            let mut next = None;
            if self.transport.is_working() {
                if self.shared.options.control.is_stopping() {
                    self.shared.stop(None);
                }
                self.round();
                next = self.fibers.iter().filter_map(|(task, _)| task.next_turn()).reduce(f64::min);
            }
            let timeout = next.and_then(|at| Duration::try_from_secs_f64((at - clock::now()).max(0.0)).ok());
            self.transport.step(next.is_none(), timeout);
        }
    }

    /// Gives each task that is due a turn.
    fn round(&mut self) {
        self.carry_mail();
        for index in 0..self.fibers.len() {
            let (task, fiber) = &mut self.fibers[index];
            if task.take_turn() {
                fiber.resume();
                self.carry_mail();
            }
        }
    }

    fn carry_mail(&mut self) {
        loop {
            let Some((worker, message)) = self.shared.mail.borrow_mut().pop_front() else { return };
            if worker == self.transport.index() { self.deliver(message) } else { self.transport.send(worker, message) }
        }
    }

    fn wake_all(&self) {
        self.fibers.iter().for_each(|(task, _)| task.wake());
    }

    fn deliver(&mut self, message: Message) {
        let layout = &self.shared.layout;
        let task = |id| self.tasks[usize::from(id)].as_ref().expect("a message goes to the worker of its task");
        match message {
            Message::Batch(link, batch) => {
                let link = &layout.links[LinkId(link)];
                task(link.to).receive(link.positions.1, batch);
            }
            Message::Credit(link, weight) => {
                let link = &layout.links[LinkId(link)];
                task(link.from).credit(link.positions.0, weight);
            }
            Message::Stop(failure) => {
                self.shared.stopping.set(self.shared.stopping.get().or(Some(clock::now())));
                self.failure = self.failure.take().or(failure);
                self.wake_all();
            }
        }
    }

    /// Nothing can happen any more. If an operator still holds tuples, the job is stuck and not finished.
    fn report_stall(&mut self) {
        let waits: Vec<_> = self.fibers.iter().rev().flat_map(|(task, _)| task.waits()).collect();
        if self.shared.stopping.get().is_none() && !waits.is_empty() {
            self.shared.stop(Some(Failure::of_job(format!("the job can make no progress: {}", waits.join("; ")))));
        }
    }
}
