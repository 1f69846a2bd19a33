//! Fits a checkpoint to a program that may have been edited since, or planned for other workers.

use super::schema::{Change, change};
use super::{Checkpoint, Circling, Key, Saved, Variable};
use splume_ir::{Heir, NodeId, Program, Remark};
use splume_types::{Kind, Repr, Type};
use splume_value::{Owned, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Saved state in the types of the program that is about to run.
#[derive(Default)]
pub struct Restored {
    /// Several for a variable that was split by key.
    pub(crate) variables: HashMap<Key, Vec<Saved>>,
    pub(crate) timers: HashMap<Key, f64>,
    pub(crate) turns: HashMap<Key, u32>,
    pub(crate) circling: Vec<Circling>,
    /// This one included.
    pub(crate) resumes: u32,
    /// What does not fit the program and is left behind, in words. A job may only start so if the user allows it.
    pub dropped: Vec<String>,
    /// What heirs have to say.
    pub remarks: Vec<Remark>,
}

struct Fitter<'a> {
    program: &'a Program,
    nodes: HashMap<&'a str, NodeId>,
    /// By operator and variable, so that each gets one message.
    dropped: BTreeMap<(String, String), String>,
}

impl Restored {
    pub fn new(checkpoint: Checkpoint, program: &Program) -> Restored {
        let nodes = program.nodes.entries().map(|(id, node)| (&*node.name, id)).collect();
        let types: HashMap<_, _> = program.states.iter().map(|state| ((state.operator, &*state.name), state)).collect();
        let (mut fitter, mut restored) = (Fitter { program, nodes, dropped: BTreeMap::new() }, Restored::default());
        let woven = woven(&checkpoint, program);
        for part in checkpoint.parts {
            restored.timers.extend(part.timers);
            restored.turns.extend(part.turns);
            for Variable { key, saved } in part.variables {
                if let Some(heir) = heir_of(program, &key) {
                    restored.inherit(program, heir, Variable { key, saved });
                    continue;
                }
                let find = |node| types.get(&(node, &*key.name)).map(|state| state.ty);
                if let Some(saved) = fitter.fit(&key, &key.to_string(), saved, find) {
                    restored.variables.entry(key).or_default().push(saved);
                }
            }
            for Circling { key, port, payload } in part.circling {
                let signal = splume_ir::Signal::ALL.into_iter().find(|signal| signal.name() == key.name);
                let find = |node| {
                    Some(signal?.payload(program.nodes[node].inputs.get(port as usize)?.ty).unwrap_or(Type::void()))
                };
                let fitted =
                    fitter.fit(&key, &format!("the loop into port {port} of `{}`", key.owner()), payload, find);
                restored.circling.extend(fitted.map(|payload| Circling { key, port, payload }));
            }
        }
        for (operator, names) in woven {
            if names.iter().any(|name| fitter.dropped.contains_key(&(operator.clone(), name.clone()))) {
                restored.variables.retain(|key, _| key.operator != operator || !names.contains(&key.name));
                let problem = format!("so the rest of what `{operator}` holds does not fit either");
                fitter.dropped.insert((operator, char::MAX.into()), problem);
            }
        }
        Restored {
            resumes: checkpoint.resumes.saturating_add(1),
            dropped: fitter.dropped.into_values().collect(),
            ..restored
        }
    }

    fn inherit(&mut self, program: &Program, heir: &dyn Heir, Variable { key, saved }: Variable) {
        let operator = |state: &splume_ir::State| &program.nodes[state.operator].name;
        let mut namesakes = program.states.iter().filter(|state| state.name == key.name);
        let state = namesakes.find(|state| composite_of(operator(state)) == composite_of(&key.operator));
        let (old, new) = (saved.schema.ty(), state.map(|state| state.ty));
        let saved = if new == Some(old) {
            Some(saved)
        } else {
            let value = if matches!(old.repr(), Repr::Handle) { Value::UNIT } else { saved.value().get().into() };
            let value = heir.inherit(&key.name[1..], (old, value), new, &mut self.remarks);
            value.zip(new).map(|(value, new)| Saved::of(Owned::new(new, &value).get()))
        };
        if let Some((saved, state)) = saved.zip(state) {
            self.variables.entry(Key { operator: operator(state).clone(), ..key }).or_default().push(saved);
        }
    }
}

/// For each operator whose expansion has several variables that must agree, as a window and its index do: their names.
fn woven(checkpoint: &Checkpoint, program: &Program) -> Vec<(String, HashSet<String>)> {
    let saved = checkpoint.parts.iter().flat_map(|part| &part.variables);
    let old = saved.map(|it| (&it.key.operator, &it.key.name, it.saved.schema.ty()));
    let new =
        program.states.iter().filter(|it| it.mutable).map(|it| (&program.nodes[it.operator].name, &it.name, it.ty));
    let mut all = HashMap::<_, (HashSet<_>, bool)>::new();
    for (operator, name, ty) in
        old.chain(new).filter(|it| it.1.starts_with('@') && !matches!(it.2.repr(), Repr::Handle))
    {
        let (names, has_collection) = all.entry(operator).or_default();
        names.insert(name.clone());
        *has_collection |= ty.contains(&|it| matches!(it.kind(), Kind::Ring(_) | Kind::List(..) | Kind::Map(..)));
    }
    let woven = all.into_iter().filter(|(_, (names, has_collection))| *has_collection && names.len() > 1);
    woven.map(|(operator, (names, _))| (operator.clone(), names)).collect()
}

fn composite_of(operator: &str) -> &str {
    operator.rsplit_once('.').map_or("", |(composite, _)| composite)
}

/// An heir answers for the variables of expansions, and not for the user's or the engine's.
fn heir_of<'a>(program: &'a Program, key: &Key) -> Option<&'a dyn Heir> {
    let mut nodes = program.nodes.iter().filter(|node| node.heir.is_some() && key.name.starts_with('@'));
    let node = nodes.find(|node| composite_of(&node.name) == composite_of(&key.operator))?;
    let widths = node.placement.parallels.iter().map(|it| program.parallels[*it].width);
    node.heir.as_deref().filter(|_| widths.eq(key.lanes.iter().map(|(_, width)| *width)))
}

impl Fitter<'_> {
    /// `find` gives the type that the value has now, in the operator that holds it.
    fn fit(&mut self, key: &Key, what: &str, saved: Saved, find: impl Fn(NodeId) -> Option<Type>) -> Option<Saved> {
        let (old, operator) = (saved.schema.ty(), &key.operator);
        let node = self.nodes.get(&**operator).copied();
        let widths = |node: NodeId| {
            self.program.nodes[node].placement.parallels.iter().map(|it| self.program.parallels[*it].width)
        };
        let (subject, problem, kept) = match node.map(|node| (node, find(node))) {
            None => ("", format!("the operator `{operator}` is not in the program any more"), None),
            Some((node, _)) if !widths(node).eq(key.lanes.iter().map(|(_, width)| *width)) => {
                ("", format!("the operator `{operator}` has another parallel width"), None)
            }
            Some((_, None)) => (&*key.name, format!("{what} is not in the program any more"), None),
            Some((_, Some(new))) => match change(old, new) {
                Change::Harmless => return Some(saved.migrated(new)),
                Change::DropsAttributes => {
                    (&*key.name, format!("{what} has lost attributes: it was {old}, and is {new}"), Some(new))
                }
                Change::Incompatible => (&*key.name, format!("{what} has changed its type from {old} to {new}"), None),
            },
        };
        // The engine's own flags and counts mean nothing without their operator.
        if !key.name.starts_with('#') {
            self.dropped.insert((operator.clone(), subject.into()), problem);
        }
        kept.map(|new| saved.migrated(new))
    }
}
