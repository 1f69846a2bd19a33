//! A `punct()` window needs an input whose window markers mean something.

use crate::{Checker, Markers};
use splume_ir::NodeId;
use splume_syntax::Diagnostic;

impl Checker<'_> {
    pub(super) fn check_markers(&mut self) {
        for (node, port, span) in std::mem::take(&mut self.graph.marked_inputs) {
            if let Some(reason) = self.unmarked(node, port) {
                let error = Diagnostic::error(
                    span,
                    format!("a `punct()` window needs window punctuation on its input, but {reason}"),
                );
                self.report(
                    error.help(
                        "put a `Punctor` or a `Custom` that submits `Sys.WindowMarker` just before this operator",
                    ),
                );
            }
        }
    }

    /// Why an input gets no markers, if it does not.
    fn unmarked(&self, mut node: NodeId, mut port: usize) -> Option<String> {
        // A cycle of operators that only pass markers on ends the walk when every node could have been seen.
        for _ in self.program.nodes.ids() {
            let [stream] = self.program.nodes[node].inputs[port].streams[..] else {
                return Some(format!("several streams are merged at `{}`", self.program.nodes[node].name));
            };
            let maker = &self.program.nodes[stream.node];
            if !self.program.nodes[node].placement.parallels.starts_with(&maker.placement.parallels) {
                return Some(format!("the channels of `{}` are merged, and their markers with them", maker.name));
            }
            match self.graph.markers[stream.node] {
                Markers::Make => return None,
                Markers::Pass if !maker.inputs.is_empty() => (node, port) = (stream.node, 0),
                _ => return Some(format!("the {} `{}` sends none", maker.kind, maker.name)),
            }
        }
        Some("nothing in its loop sends any".into())
    }
}
