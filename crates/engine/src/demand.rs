//! An operator whose consumers have all ended is ended too, up to the sources.

use splume_ir::{IdVec, NodeId};
use splume_plan::Plan;

pub(crate) struct Demand {
    /// For each node, how many of its instances have not ended of their own accord.
    running: IdVec<NodeId, u32>,
    /// For each node, how many edges lead from it to a consumer that still wants input.
    wanted: IdVec<NodeId, u32>,
}

fn producers(plan: &Plan, node: NodeId) -> impl Iterator<Item = NodeId> {
    plan.program.nodes[node].inputs.iter().flat_map(|input| &input.streams).map(|stream| stream.node)
}

impl Demand {
    pub(crate) fn new(plan: &Plan) -> Demand {
        let program = &plan.program;
        let running =
            program.nodes.map(|node| node.placement.parallels.iter().map(|it| program.parallels[*it].width).product());
        let mut wanted = program.nodes.map(|_| 0);
        program.nodes.ids().flat_map(|node| producers(plan, node)).for_each(|producer| wanted[producer] += 1);
        Demand { running, wanted }
    }

    /// One instance of a node wants no more input. Gives the nodes that nothing needs because of that.
    pub(crate) fn release(&mut self, plan: &Plan, node: NodeId) -> Vec<NodeId> {
        let (mut unwanted, mut pending) = (Vec::new(), Vec::new());
        if self.running[node] == 1 {
            pending.push(node);
        }
        self.running[node] = self.running[node].saturating_sub(1);
        while let Some(consumer) = pending.pop() {
            for producer in producers(plan, consumer) {
                self.wanted[producer] -= 1;
                if self.wanted[producer] == 0
                    && plan.dispensable[producer]
                    && std::mem::take(&mut self.running[producer]) > 0
                {
                    pending.push(producer);
                    unwanted.push(producer);
                }
            }
        }
        unwanted
    }
}
