//! Takes watermarks from the operators that make them to those that heed them, and nowhere else.
//!
//! An operator's watermark is the least of those of its incoming streams and their channels. None goes round a cycle.

use crate::order::{Edge, Order};
use splume_ir::{EventTime, Expr, ExprKind, FunctionId, LocalId, NodeId, Program, Sharing, Signal, State, Stmt};
use splume_types::Type;
use std::collections::BTreeSet;

/// Whether watermarks travel along an edge, once [`route`] has given their handlers to the operators on their way.
pub(crate) fn travel(program: &Program, edge: &Edge) -> bool {
    let is_heeded = !program.nodes[edge.to].inputs[0].handlers[Signal::Watermark].is_empty();
    is_heeded && !edge.back && program.output(edge.from).is_timed
}

pub(crate) fn route(program: &mut Program, order: &Order) {
    let Some(functions) = program.event_time else { return };
    let mut streams = 0;
    for &id in order.nodes.iter().rev() {
        let ports: BTreeSet<_> =
            order.leaving(id).filter(|edge| travel(program, edge)).map(|it| it.from.port).collect();
        for port in ports {
            streams += 1;
            let submit = sign(program, functions, (id, port), streams);
            let node = &mut program.nodes[id];
            if let Some(input) = node.inputs.first_mut().filter(|_| !node.submits_watermarks) {
                input.handlers[Signal::Watermark].push(submit);
            }
        }
        let senders: BTreeSet<_> = order.entering(id).filter(|edge| travel(program, edge)).map(|it| it.from).collect();
        if !senders.is_empty() {
            let count = senders.iter().map(|stream| program.fan(id, stream.node)).sum();
            receive(program, functions, id, count);
        }
    }
}

fn mark() -> Expr {
    Expr::new(ExprKind::Local(LocalId(0)), Signal::watermark())
}

fn handler(program: &mut Program, name: &str, body: Vec<Stmt>) -> FunctionId {
    let function = program.signal_function(name, Signal::Watermark, Type::void(), None);
    program.functions[function].body = body;
    function
}

/// Has an output's `submit` name the stream and the channel as the sender, and gives that function.
fn sign(program: &mut Program, functions: EventTime, (node, port): (NodeId, usize), number: i64) -> FunctionId {
    let name = format!("send.{}", program.nodes[node].outputs[port].name);
    let send = handler(program, &name, Vec::new());
    let submit = std::mem::replace(&mut program.nodes[node].outputs[port].submit[Signal::Watermark], send);
    let signed = ExprKind::Call(functions.sign, vec![mark(), Expr::int(number, Type::int32())]);
    program.functions[submit].body = vec![Stmt::call(send, vec![Expr::new(signed, Signal::watermark())])];
    submit
}

/// Gives every port the handlers of the first, behind the minimum if there are several senders.
fn receive(program: &mut Program, functions: EventTime, id: NodeId, senders: usize) {
    let mut handlers = program.nodes[id].inputs[0].handlers[Signal::Watermark].clone();
    if senders > 1 {
        let mut state = |name: &str, ty| {
            let state =
                program.states.push(State { name: name.into(), ty, mutable: true, operator: id, initialiser: None });
            program.state(state)
        };
        let heard = state("#watermarks", Type::map(Type::int32(), Signal::watermark()));
        let least = state("#watermark", Signal::watermark());
        let arguments = vec![heard, least.clone(), mark(), Expr::int(senders as i64, Type::int32())];
        let changed = Expr::new(ExprKind::Call(functions.merge, arguments), Type::boolean());
        let calls = handlers.iter().map(|handler| Stmt::call(*handler, vec![least.clone()])).collect();
        let name = format!("least.{}", program.nodes[id].name);
        handlers = vec![handler(program, &name, vec![Stmt::If(changed, calls, Vec::new())])];
    }
    let node = &mut program.nodes[id];
    node.inputs.iter_mut().for_each(|input| input.handlers[Signal::Watermark] = handlers.clone());
    node.sharing = Sharing::Serial;
}
