//! What the planner and the code generator need to know of a function and all that it calls.

use crate::{Expr, ExprKind, FunctionId, IdVec, Prim, Program};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Its own expressions, counted.
    pub size: usize,
    /// One entry for each call.
    pub callees: Vec<FunctionId>,
    pub recursive: bool,
    /// Whether it, or anything that it calls, uses a mutable state variable.
    pub uses_state: bool,
    /// Whether it, or anything that it calls, reaches outside the program's own values.
    pub has_effects: bool,
}

impl Program {
    pub fn facts(&self) -> IdVec<FunctionId, Facts> {
        let mut facts = self.functions.map(|function| {
            let mut facts = Facts::default();
            function.body.iter().for_each(|statement| statement.walk(&mut |expr| self.note(expr, &mut facts)));
            facts
        });
        for group in strongly_connected(facts.len(), |index| facts[FunctionId::from(index)].callees.clone()) {
            let reached = || group.iter().flat_map(|id| facts[*id].callees.iter().chain([id]));
            let uses_state = reached().any(|id| facts[*id].uses_state);
            let has_effects = reached().any(|id| facts[*id].has_effects);
            let recursive = group.len() > 1 || facts[group[0]].callees.contains(&group[0]);
            for id in group {
                facts[id] = Facts { uses_state, has_effects, recursive, ..std::mem::take(&mut facts[id]) };
            }
        }
        facts
    }

    fn note(&self, expr: &Expr, facts: &mut Facts) {
        facts.size += 1;
        match &expr.kind {
            ExprKind::Call(callee, _) => facts.callees.push(*callee),
            ExprKind::State(state) => facts.uses_state |= self.states[*state].mutable,
            ExprKind::Native(native, _) => facts.has_effects |= native.has_effects(),
            ExprKind::Prim(Prim::Send(_), _) => facts.has_effects = true,
            _ => {}
        }
    }
}

/// The strongly connected components of a graph, each after all those that it leads to (Tarjan's algorithm).
pub fn strongly_connected<I: Copy + From<usize> + Into<usize>>(
    count: usize,
    successors: impl Fn(usize) -> Vec<I>,
) -> Vec<Vec<I>> {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    let (mut low, mut open, mut groups) = (vec![UNSEEN; count], Vec::new(), Vec::new());
    for root in 0..count {
        let mut path: Vec<(usize, usize, Vec<I>)> = Vec::new();
        let mut next = (low[root] == UNSEEN).then_some(root);
        loop {
            if let Some(vertex) = next.take() {
                open.push(vertex);
                low[vertex] = open.len();
                path.push((vertex, open.len(), successors(vertex)));
            }
            let Some((vertex, depth, pending)) = path.last_mut() else { break };
            match pending.last().map(|successor| (*successor).into()) {
                Some(successor) if low[successor] == UNSEEN => next = Some(successor),
                Some(successor) => {
                    low[*vertex] = low[*vertex].min(low[successor]);
                    pending.pop();
                }
                None => {
                    if low[*vertex] == *depth {
                        let group = open.split_off(*depth - 1);
                        group.iter().for_each(|member| low[*member] = DONE);
                        groups.push(group.into_iter().map(I::from).collect());
                    }
                    path.pop();
                }
            }
        }
    }
    groups
}
