//! History access: `In[2]` is the tuple that came two before the current one. It works alike in every operator.

use crate::body::{Body, Port};
use crate::scope::Scope;
use crate::{Checked, Checker};
use splume_ir::{Expr, Function, NodeId, Sharing, Signal, State, StateId, Stmt};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Class, Kind, Type};
use std::rc::Rc;

/// The newest tuples of one input port, the current one included.
pub(crate) struct History {
    node: NodeId,
    port: usize,
    ring: StateId,
    /// The greatest subscript that the operator uses.
    farthest: i64,
}

impl Body<'_, '_> {
    pub(crate) fn earlier_tuple(&mut self, port: Port, subscript: &ast::Expr, span: Span) -> Checked<Expr> {
        let distance = self.expr(subscript, None)?;
        let folded = self.checker.fold(&distance)?.filter(|_| distance.ty.is(Class::Integral));
        let Some(distance) = folded.and_then(|it| it.as_int()).filter(|it| (0..=i32::MAX.into()).contains(it)) else {
            let error = Diagnostic::error(subscript.span, "a stream's subscript must be a constant integer, 0 or more");
            return Err(self.report(error.help("to look back by a varying distance, keep a list in `logic state`")));
        };
        if distance == 0 {
            return self.input_value(port.tuple.at(span));
        }
        let (program, ty) = (&mut self.checker.program, port.tuple.ty);
        let receives = |node: &NodeId| program.nodes[*node].inputs.get(port.index).is_some_and(|input| input.ty == ty);
        let Some(node) = self.node.filter(receives) else {
            let error = Diagnostic::error(span, "earlier tuples are not at hand here");
            return Err(self.report(error.help("compute the value in a `Functor` before this operator")));
        };
        let histories = &mut self.checker.graph.histories;
        let known = histories.iter().position(|it| (it.node, it.port) == (node, port.index));
        let index = known.unwrap_or_else(|| {
            let (name, ty) = (format!("@history{}", port.index), Type::new(Kind::Ring(ty)));
            let ring = program.states.push(State { name, ty, mutable: true, operator: node, initialiser: None });
            histories.push(History { node, port: port.index, ring, farthest: 0 });
            histories.len() - 1
        });
        histories[index].farthest = histories[index].farthest.max(distance);
        let ring = program.state(histories[index].ring);
        self.built_in("tupleBefore", vec![ring, Expr::int(distance, Type::int64())], span)
    }
}

impl Checker<'_> {
    /// Makes each port whose history was used note a tuple before anything else handles it.
    pub(super) fn keep_histories(&mut self, scope: &Rc<Scope>) -> Checked<()> {
        for History { node, port, ring, farthest } in std::mem::take(&mut self.graph.histories) {
            let (name, span) = (format!("{}.history", self.program.nodes[node].name), self.program.nodes[node].span);
            let (ring, ty) = (self.program.state(ring), self.program.nodes[node].inputs[port].ty);
            let mut body = Body::new(self, Function::new(name, Some(node)), scope);
            let arguments = vec![ring, body.function.parameter("it", ty, false), Expr::int(farthest, Type::int64())];
            let note = Stmt::Expr(body.built_in("addToHistory", arguments, span)?);
            let function = Function { body: vec![note], ..body.function };
            let function = self.program.functions.push(function);
            self.program.nodes[node].inputs[port].handlers[Signal::Tuple].insert(0, function);
            // The history runs across all keys.
            self.program.nodes[node].sharing = Sharing::Serial;
        }
        Ok(())
    }
}
