//! Decides which calls become part of their caller. Handlers are functions, so this is also what fuses operators.

use splume_ir::{Facts, FunctionId, IdVec, strongly_connected};

/// A function of up to this many expressions, with its own inlined calls, is inlined wherever it is called.
const SMALL: usize = 150;
/// Nothing more is inlined into a function this large: register allocation grows faster than the code does.
const BUDGET: usize = 6000;
const MAX_DEPTH: usize = 100;

pub(crate) struct Inlining {
    wanted: IdVec<FunctionId, bool>,
}

impl Inlining {
    pub(crate) fn new(facts: &IdVec<FunctionId, Facts>, entries: &[FunctionId]) -> Inlining {
        let mut sites = facts.map(|_| 0usize);
        let mut pending = entries.to_vec();
        while let Some(function) = pending.pop() {
            sites[function] += 1;
            if sites[function] == 1 {
                pending.extend(&facts[function].callees);
            }
        }
        let (mut wanted, mut size) = (facts.map(|_| false), facts.map(|facts| facts.size));
        let callees = |index: usize| if sites[index.into()] > 0 { facts[index.into()].callees.clone() } else { vec![] };
        for function in strongly_connected(facts.len(), callees).into_iter().flatten() {
            let inlined = facts[function].callees.iter().filter(|callee| wanted[**callee]);
            size[function] = inlined.fold(size[function], |sum, callee| sum.saturating_add(size[*callee]));
            wanted[function] = !facts[function].recursive && (sites[function] == 1 || size[function] <= SMALL);
        }
        Inlining { wanted }
    }

    /// Whether to inline `callee` at this depth of inlining, into a function that has grown to `size`.
    pub(crate) fn allows(&self, callee: FunctionId, size: usize, depth: usize) -> bool {
        self.wanted[callee] && size < BUDGET && depth < MAX_DEPTH
    }
}
