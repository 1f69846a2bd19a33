//! `Union`.

use crate::each;
use splume_sema::{Checked, Invocation, Operator};

pub(super) const UNION: Operator = Operator {
    namespace: "spl.utility",
    name: "Union",
    doc: "Merges streams, taking from each the attributes that the output has. It drops window markers.",
    inputs: 2..=Operator::MANY,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let (inputs, output) = (this.inputs(), this.outputs()[0]);
    for (port, input) in inputs.iter().enumerate() {
        if let Some(lacked) =
            output.attributes().iter().find(|it| input.attribute(&it.name).map(|found| found.1) != Some(it.ty))
        {
            let message =
                format!("`{}` has no attribute `{}` of type {}", this.input_name(port), lacked.name, lacked.ty);
            return this.refuse(
                this.input_span(port),
                message,
                "every input of a `Union` needs all the output's attributes",
            );
        }
    }
    let output = this.ty(output);
    this.expand(&each(0..inputs.len(), |port| format!("on tuple {port} (t) {{ submit(({output})t, 0); }}")))
}
