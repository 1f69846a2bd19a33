//! Cycles that may never come to rest.

use crate::order::{Edge, Order};
use splume_ir::{Facts, FunctionId, IdVec, NodeId, Program, Signal};
use splume_syntax::Diagnostic;
use std::collections::HashSet;

/// A warning for each cycle that closes neither on a control port nor on one whose logic never submits.
pub(crate) fn warnings(program: &Program, order: &Order, facts: &IdVec<FunctionId, Facts>) -> Vec<Diagnostic> {
    let feeds_itself = |edge: &&Edge| {
        let node = &program.nodes[edge.to];
        let handlers = &node.inputs[edge.port].handlers[Signal::Tuple];
        let submits = |callee: &FunctionId| node.outputs.iter().any(|output| output.submit[Signal::Tuple] == *callee);
        !(node.waits && edge.port > 0) && handlers.iter().any(|handler| facts[*handler].callees.iter().any(submits))
    };
    let warn = |edge: &Edge| {
        let (node, stream) = (&program.nodes[edge.to], &program.output(edge.from).name);
        Diagnostic::warning(node.span, format!("`{stream}` closes a loop in which tuples may circle for ever")).help(
            "make sure that each leaves it; final punctuation does not go round, so nothing in or after it gets any",
        )
    };
    order.edges.iter().filter(|edge| edge.back).filter(feeds_itself).map(warn).collect()
}

/// Whether a window marker that took this edge would be passed on all the way round, and so never stop.
pub(crate) fn traps_markers(program: &Program, order: &Order, edge: &Edge) -> bool {
    let (mut seen, mut pending) = (HashSet::<NodeId>::new(), vec![*edge]);
    while let Some(next) = pending.pop().filter(|_| edge.back) {
        if next.port == 0 && program.nodes[next.to].passes_markers && seen.insert(next.to) {
            pending.extend(order.leaving(next.to));
        }
    }
    seen.contains(&edge.from.node)
}
