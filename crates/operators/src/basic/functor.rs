//! `Functor`.

use crate::each;
use splume_sema::{Checked, Invocation, Markers, Operator, OutputRules, Parameter, Sees};

pub(super) const FUNCTOR: Operator = Operator {
    namespace: "spl.relational",
    name: "Functor",
    doc: "Makes one tuple on each output port from each input tuple. Unassigned attributes are copied by name.",
    outputs: 1..=Operator::MANY,
    parameters: &[Parameter::expression("filter", Sees::Every, "boolean", "Only tuples that meet it give any output.")],
    markers: Markers::Pass,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let outputs = splume_sema::all((0..this.outputs().len()).map(|port| this.output(port, OutputRules::PLAIN)))?;
    let passes = this.parameter("filter").map_or("true".into(), |filter| format!("{filter}(t)"));
    let submits = each(outputs.iter().enumerate(), |(port, output)| format!("submit({}(t), {port});", output.build));
    this.expand(&format!("on tuple 0 (t) {{ if ({passes}) {{ {submits} }} }}"))
}
