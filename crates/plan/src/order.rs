//! The edges of the graph, which of them close cycles, and an order of the nodes that respects the rest.

use splume_ir::{IdVec, NodeId, Program, Stream};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub from: Stream,
    pub to: NodeId,
    pub port: usize,
    pub back: bool,
}

pub(crate) struct Order {
    /// Each node comes after all that feed it by forward edges.
    pub nodes: Vec<NodeId>,
    /// In the order of their consumers' declaration.
    pub edges: Vec<Edge>,
    leaving: IdVec<NodeId, Vec<usize>>,
    entering: IdVec<NodeId, Vec<usize>>,
}

impl Order {
    pub(crate) fn of(program: &Program) -> Order {
        let (mut edges, mut leaving, mut entering) =
            (Vec::new(), program.nodes.map(|_| Vec::new()), program.nodes.map(|_| Vec::new()));
        for (to, node) in program.nodes.entries() {
            for (port, from) in node
                .inputs
                .iter()
                .enumerate()
                .flat_map(|(port, input)| input.streams.iter().map(move |from| (port, *from)))
            {
                leaving[from.node].push(edges.len());
                entering[to].push(edges.len());
                edges.push(Edge { from, to, port, back: false });
            }
        }
        let mut order = Order { nodes: Vec::new(), edges, leaving, entering };
        order.sort(program);
        order
    }

    /// Takes the first declared node whose feeds are all placed. When a cycle leaves none, it is cut at the first
    /// node that something has reached: preferably one whose first port is complete, since later ports are controls.
    fn sort(&mut self, program: &Program) {
        let mut missing = self.entering.map(Vec::len);
        let mut ready: std::collections::BTreeSet<_> = program.nodes.ids().filter(|node| missing[*node] == 0).collect();
        let mut placed = program.nodes.map(|_| false);
        while let Some(node) = ready.pop_first().or_else(|| self.cut(&placed)) {
            placed[node] = true;
            self.nodes.push(node);
            for edge in self.leaving[node].iter().map(|edge| self.edges[*edge]).filter(|edge| !edge.back) {
                missing[edge.to] -= 1;
                ready.extend((missing[edge.to] == 0).then_some(edge.to));
            }
        }
    }

    fn cut(&mut self, placed: &IdVec<NodeId, bool>) -> Option<NodeId> {
        let waiting = |index: usize| {
            self.leaving(index.into())
                .map(|edge| edge.to)
                .filter(|to| !placed[NodeId::from(index)] && !placed[*to])
                .collect()
        };
        // The last component has no other before it.
        let cycle =
            splume_ir::strongly_connected(placed.len(), waiting).into_iter().rfind(|group| !placed[group[0]])?;
        let fed = |node: &NodeId| self.entering(*node).any(|edge| placed[edge.from.node]);
        let first_complete = |node: &NodeId| self.entering(*node).all(|edge| edge.port > 0 || placed[edge.from.node]);
        let node = cycle.into_iter().min_by_key(|node| (!fed(node), !first_complete(node), *node))?;
        for edge in &self.entering[node] {
            self.edges[*edge].back = !placed[self.edges[*edge].from.node];
        }
        Some(node)
    }

    pub(crate) fn leaving(&self, node: NodeId) -> impl Iterator<Item = &Edge> {
        self.leaving[node].iter().map(|edge| &self.edges[*edge])
    }

    pub(crate) fn entering(&self, node: NodeId) -> impl Iterator<Item = &Edge> {
        self.entering[node].iter().map(|edge| &self.edges[*edge])
    }
}
