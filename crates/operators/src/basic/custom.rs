//! `Custom`: the identity expansion.

use splume_sema::{Markers, Operator};

pub(super) const CUSTOM: Operator = Operator {
    namespace: "spl.utility",
    name: "Custom",
    doc: "Runs its `logic` and nothing else. It forwards no tuple or window marker unless that submits one.",
    inputs: 0..=Operator::MANY,
    outputs: 0..=Operator::MANY,
    markers: Markers::Make,
    custom_logic: true,
    ..Operator::BASIC
};
