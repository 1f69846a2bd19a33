//! `Punctor`.

use splume_sema::{Checked, Invocation, Markers, Operator, OutputRules, Parameter, Sees};

pub(super) const PUNCTOR: Operator = Operator {
    namespace: "spl.relational",
    name: "Punctor",
    doc: "Passes tuples on, with a window marker before or after each that meets a condition.",
    parameters: &[
        Parameter::expression("punctuate", Sees::Every, "boolean", "Whether this tuple gets a marker.").required(),
        Parameter::word("position", &["before", "after"], "Which side of the tuple the marker goes.").required(),
    ],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let tuple = format!("submit({}(t), 0);", this.output(0, OutputRules::PLAIN)?.build);
    let marker = format!("if ({}(t)) submit(Sys.WindowMarker, 0);", this.required("punctuate")?);
    let [first, second] = if this.word("position") == Some("before") { [marker, tuple] } else { [tuple, marker] };
    this.expand(&format!("on tuple 0 (t) {{ {first} {second} }}"))
}
