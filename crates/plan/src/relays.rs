//! Gives a parallel region one way in for each stream, where it would have several or be passed through.
//!
//! So each level of nested regions deals its input in its own way, and operators that read one stream stay fused.

use splume_ir::{Expr, ExprKind, Input, LocalId, Node, NodeId, ParallelId, Program, Signal, Stmt, Stream};
use std::collections::BTreeMap;

pub(crate) fn insert(program: &mut Program) {
    while let Some(((stream, parallels), readers)) = entrances(program).into_iter().find(|((_, parallels), readers)| {
        readers.len() > 1 || program.nodes[readers[0].0].placement.parallels.len() > parallels.len()
    }) {
        let relayed = relay(program, stream, parallels);
        for (node, port) in readers {
            program.nodes[node].inputs[port]
                .streams
                .iter_mut()
                .filter(|it| **it == stream)
                .for_each(|it| *it = relayed);
        }
    }
}

/// For each stream and each parallel region that it enters first, with those around that: the ports that read it.
type Entrances = BTreeMap<(Stream, Vec<ParallelId>), Vec<(NodeId, usize)>>;

fn entrances(program: &Program) -> Entrances {
    let mut found = Entrances::new();
    for (id, node) in program.nodes.entries().filter(|(_, node)| !node.placement.parallels.is_empty()) {
        for (port, stream) in
            node.inputs.iter().enumerate().flat_map(|(port, input)| input.streams.iter().map(move |it| (port, *it)))
        {
            let (outer, inner) = (&program.nodes[stream.node].placement.parallels, &node.placement.parallels);
            let shared = outer.iter().zip(inner).take_while(|(a, b)| a == b).count();
            if shared < inner.len() {
                found.entry((stream, inner[..=shared].to_vec())).or_default().push((id, port));
            }
        }
    }
    found
}

fn relay(program: &mut Program, stream: Stream, parallels: Vec<ParallelId>) -> Stream {
    let (ty, span) = (program.output(stream).ty, program.nodes[stream.node].span);
    let name = format!("{}>{}", program.output(stream).name, parallels.last().map_or(0, |parallel| parallel.0));
    let (mut output, mut input) = (program.new_output(name.clone(), ty), Input::new(ty));
    input.streams.push(stream);
    output.is_timed = program.output(stream).is_timed;
    for signal in [Signal::Tuple, Signal::Marker] {
        let handler = program.signal_function(&name, signal, ty, None);
        let payload = signal.payload(ty).map(|ty| Expr::new(ExprKind::Local(LocalId(0)), ty));
        program.functions[handler].body = vec![Stmt::call(output.submit[signal], payload.into_iter().collect())];
        input.handlers[signal].push(handler);
    }
    let mut node = Node::new(name, "Relay", span, vec![input], vec![output]);
    (node.placement.parallels, node.passes_markers) = (parallels, true);
    let relayed = Stream { node: program.nodes.push(node), port: 0 };
    for parallel in program.parallels.iter_mut() {
        let route = parallel.routes.iter().find(|(routed, _)| *routed == stream).map(|(_, route)| route.clone());
        parallel.routes.extend(route.map(|route| (relayed, route)));
    }
    relayed
}
