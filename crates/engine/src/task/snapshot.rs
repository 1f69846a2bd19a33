//! A task's part in a checkpoint: saving its state between two firings, and putting it back.

use super::{Halt, Step, Task};
use crate::batch::{Batch, Builder, End};
use crate::checkpoint::{Circling, Key, Part, Restored, Saved, Variable, from_row, to_row};
use crate::layout::owner;
use crate::message::{Failure, Message};
use splume_ir::{NodeId, Program, State, StateId};
use splume_jit::Instance;
use splume_plan::{Inlet, Role};
use splume_types::{Repr, Type};
use splume_value::{Mut, Owned, binary, hash};

impl Task {
    pub(super) fn program(&self) -> &Program {
        &self.shared.job.plan.program
    }

    pub(super) fn key(&self, operator: NodeId, name: &str) -> Key {
        Key {
            operator: self.program().nodes[operator].name.clone(),
            lanes: self.layout().lanes.clone(),
            name: name.into(),
        }
    }

    /// An immutable variable is computed anew, so that an edit takes effect; but not one such as a starting time.
    fn is_saved(&self, state: &State) -> bool {
        let varies =
            || state.is_users() && state.initialiser.is_some_and(|it| self.shared.job.plan.facts[it].has_effects);
        let changes = state.is_saved();
        changes || matches!(state.ty.repr(), Repr::Handle) || varies()
    }

    fn saved_states(&self) -> impl Iterator<Item = (StateId, &State)> {
        self.region().states.iter().map(|id| (*id, &self.program().states[*id])).filter(|(_, it)| self.is_saved(it))
    }

    pub(super) fn payload_type(&self, inlet: &Inlet) -> Type {
        inlet.signal.payload(self.program().nodes[inlet.node].inputs[inlet.port].ty).unwrap_or(Type::void())
    }

    /// Whether a checkpoint has begun that this task has not saved for.
    pub(crate) fn owes_checkpoint(&self) -> bool {
        self.saved.get() < self.shared.checkpoint.get()
    }

    /// Saves the state if a checkpoint is open and everything before its barriers has been taken.
    pub(super) fn save_if_aligned(&self, instance: &Instance) -> Step<bool> {
        if !self.owes_checkpoint() || !self.inbox.borrow().is_aligned() {
            return Ok(false);
        }
        self.flush_console(instance)?;
        let mut part = Part::default();
        for (id, state) in self.saved_states() {
            instance.context().operator.set(state.operator.0);
            let saved = instance.read_state(id, |value| match value.ty().repr() {
                Repr::Handle => {
                    let bytes =
                        value.resource().map_or(Ok(Vec::new()), |mut resource| resource.save(instance.context()))?;
                    Ok((!bytes.is_empty()).then(|| Saved { schema: value.ty().into(), bytes }))
                }
                _ => Ok(Some(Saved::of(value))),
            });
            match saved {
                Ok(saved) => part
                    .variables
                    .extend(saved.map(|saved| Variable { key: self.key(state.operator, &state.name), saved })),
                Err(fault) => self.outcome(Err(fault), Some(state.operator))?,
            }
        }
        let timers = self.timers.pending().map(|(id, at)| (&self.program().timers[id], at));
        part.timers = timers.map(|(timer, at)| (self.key(timer.operator, &timer.name), at)).collect();
        let turns = self.turn_keys().zip(self.outbox.borrow_mut().turns().map(|turn| *turn as u32).collect::<Vec<_>>());
        part.turns = turns.filter_map(|(key, turn)| Some((key?, turn))).collect();
        self.await_commit(instance)?;
        self.pass_barrier(Some(part));
        Ok(true)
    }

    /// Sends the barrier on. A task that has halted does so with no part: its consumers must not wait for it.
    pub(super) fn pass_barrier(&self, part: Option<Part>) {
        self.saved.set(self.shared.checkpoint.get());
        self.send_waiting();
        self.open_part.replace(part);
        let circling = self.inbox.borrow_mut().pass_barriers();
        circling.iter().for_each(|batch| self.record(batch));
        self.send_barriers(self.saved.get());
        self.deliver_part();
    }

    /// Adds what was on a back edge at the cut to the open part.
    pub(super) fn record(&self, batch: &Batch) {
        let (mut at, inlets) = (0, &self.region().inlets);
        while let Some((row, part)) = batch.row(at, inlets).zip(self.open_part.borrow_mut().as_mut()) {
            let ty = self.payload_type(row.inlet);
            let payload = Saved::of(Owned::new(ty, &from_row(ty, row.bytes, &batch.side)).get());
            part.circling.push(Circling {
                key: self.key(row.inlet.node, row.inlet.signal.name()),
                port: row.inlet.port as u32,
                payload,
            });
            at = row.next;
        }
    }

    /// Hands the part in, once the barrier has come round every loop.
    pub(super) fn deliver_part(&self) {
        if let Some(part) = self.open_part.borrow_mut().take_if(|_| !self.inbox.borrow().is_recording()) {
            self.shared.post(0, Message::Part(part));
        }
    }

    pub(super) fn restore(&self, instance: &mut Instance, restored: &Restored) -> Step {
        for (id, state) in self.saved_states() {
            let Some(shares) = restored.variables.get(&self.key(state.operator, &state.name)) else { continue };
            let mut place = instance.state_mut(id);
            match state.ty.repr() {
                Repr::Handle => {
                    let outcome =
                        place.get().resource().map_or(Ok(()), |mut resource| resource.restore(&shares[0].bytes));
                    self.outcome(outcome, Some(state.operator))?;
                }
                Repr::Table(_) => {
                    place.reset();
                    shares.iter().for_each(|share| self.restore_keys(share, place.reborrow()));
                }
                // Each instance of a split operator has its own flags and counts, and at most one has used them.
                _ => place.assign(
                    shares
                        .iter()
                        .find(|share| share.bytes.iter().any(|byte| *byte != 0))
                        .unwrap_or(&shares[0])
                        .value()
                        .get(),
                ),
            }
        }
        for (id, _) in &self.region().timers {
            let timer = &self.program().timers[*id];
            restored.timers.get(&self.key(timer.operator, &timer.name)).inspect(|at| self.timers.set(*id, **at));
        }
        for ((key, turn), links) in self.turn_keys().zip(self.outbox.borrow_mut().turns()).zip(&self.layout().outlets) {
            *turn = key.and_then(|key| restored.turns.get(&key)).map_or(0, |saved| *saved as usize % links.len());
        }
        self.restore_circling(restored)
    }

    /// For each outlet that deals tuples to the channels of a parallel region, the name of its turn.
    fn turn_keys(&self) -> impl Iterator<Item = Option<Key>> {
        self.region().outlets.iter().map(|outlet| {
            let target = &self.shared.job.plan.regions[outlet.region];
            let inlet = &target.inlets[outlet.inlet];
            let name = || format!("{} to {}.{}", outlet.stream.port, self.program().nodes[inlet.node].name, inlet.port);
            (!target.parallels.is_empty() && inlet.signal == splume_ir::Signal::Tuple)
                .then(|| self.key(outlet.stream.node, &name()))
        })
    }

    /// Adds the entries of a saved table that are this instance's.
    fn restore_keys(&self, share: &Saved, mut table: Mut) {
        if self.region().role != Role::Keyed || !table.ty().is(splume_types::Class::Map) {
            binary::read(&mut &share.bytes[..], table);
            return;
        }
        let layout = &self.shared.layout;
        let siblings: Vec<_> =
            layout.tasks.ids().filter(|task| layout.tasks[*task].region == self.layout().region).collect();
        for entry in share.value().get().elements() {
            if siblings[owner(hash::routing_hash(entry.field(0)), siblings.len())] == self.id {
                table.entry(entry.field(0)).assign(entry.field(1));
            }
        }
    }

    fn restore_circling(&self, restored: &Restored) -> Step {
        let (region, builder) = (self.region(), Builder::default());
        let is_here = |it: &&Circling| {
            it.key.lanes == self.layout().lanes
                && region.nodes.iter().any(|node| self.program().nodes[*node].name == it.key.operator)
        };
        for circling in restored.circling.iter().filter(is_here) {
            let feeds = |inlet: &Inlet| {
                self.key(inlet.node, inlet.signal.name()) == circling.key && inlet.port == circling.port as usize
            };
            let Some(index) =
                region.inlets.iter().position(feeds).filter(|_| self.inbox.borrow().first_back_link().is_some())
            else {
                let message = format!(
                    "the checkpoint has tuples on their way round a loop to `{}`, and the program has no such loop",
                    circling.key.owner()
                );
                return Err(Halt::Failed(Failure::of_job(message)));
            };
            let mut room = builder.add(index, 0, region.inlets[index].size);
            builder.attach(|side| to_row(circling.payload.value().get(), &mut room, side));
        }
        let link = self.inbox.borrow().first_back_link().filter(|_| builder.bytes() > 0);
        link.into_iter().for_each(|link| self.receive(link, Batch::of(&builder, 0, End::Nothing)));
        Ok(())
    }
}
