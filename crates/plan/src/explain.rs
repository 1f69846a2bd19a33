//! A plan as text, for `splume explain`.

use crate::{Plan, Region, Role};
use splume_ir::{FunctionId, NodeId};
use std::collections::BTreeSet;

impl Plan {
    fn head_of(&self, id: NodeId) -> String {
        let node = &self.program.nodes[id];
        let streams = |input: &splume_ir::Input| {
            input.streams.iter().map(|stream| &*self.program.output(*stream).name).collect::<Vec<_>>().join(", ")
        };
        format!("{} = {}({})", node.name, node.kind, node.inputs.iter().map(streams).collect::<Vec<_>>().join("; "))
    }

    /// The operators after expansion, and the types of their streams.
    pub fn explain_graph(&self) -> String {
        let describe = |id| {
            let outputs =
                self.program.nodes[id].outputs.iter().map(|output| format!("    {}: {}\n", output.name, output.ty));
            format!("{}\n{}", self.head_of(id), outputs.collect::<String>())
        };
        self.program.nodes.ids().map(describe).collect()
    }

    /// What is fused, what is split, and why.
    pub fn explain_regions(&self, workers: usize) -> String {
        let mut text = String::new();
        for (id, region) in self.regions.entries() {
            let channels: u32 =
                region.parallels.iter().map(|parallel| self.program.parallels[*parallel].width).product();
            let how = match region.role {
                Role::Whole if region.parallels.is_empty() => "serial".into(),
                Role::Whole => format!("{channels} parallel channels"),
                Role::Dealer => "serial, deals its output to the workers".into(),
                Role::Stateless => format!("stateless, split over {workers} workers"),
                Role::Keyed => format!("split by key over {workers} workers"),
                Role::Collector => "serial, merges in the order of the input".into(),
            };
            text += &format!("region {}: {how}\n", id.0);
            for node in &region.nodes {
                let reason = &self.reasons[*node];
                text +=
                    &format!("    {}{}{reason}\n", self.head_of(*node), if reason.is_empty() { "" } else { "    // " });
            }
        }
        text
    }

    /// A region's state, and the core code that its entries reach.
    pub fn explain_code(&self, region: &Region) -> String {
        let (mut reached, mut pending) = (BTreeSet::<FunctionId>::new(), region.entries.clone());
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                pending.extend(&self.facts[function].callees);
            }
        }
        let states = region.states.iter().map(|state| &self.program.states[*state]);
        let states = states
            .map(|state| format!("state {} {}.{};\n", state.ty, self.program.nodes[state.operator].name, state.name));
        states
            .chain(reached.into_iter().map(|function| format!("\n{}", self.program.print_function(function))))
            .collect()
    }
}
