//! `Filter`.

use splume_sema::{Checked, Invocation, Markers, Operator, Parameter, Sees};

pub(super) const FILTER: Operator = Operator {
    namespace: "spl.relational",
    name: "Filter",
    doc: "Passes on the tuples that meet a condition. A second output port gets the rest.",
    outputs: 1..=2,
    parameters: &[Parameter::expression(
        "filter",
        Sees::Every,
        "boolean",
        "The condition; without it, all tuples pass.",
    )],
    markers: Markers::Pass,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let ports = this.outputs().len();
    (0..ports).try_for_each(|port| this.passes(0, port))?;
    let passes = this.parameter("filter").map_or("true".into(), |filter| format!("{filter}(t)"));
    let otherwise = if ports == 2 { "else submit(t, 1);" } else { "" };
    this.expand(&format!("on tuple 0 (t) {{ if ({passes}) submit(t, 0); {otherwise} }}"))
}
