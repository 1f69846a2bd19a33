//! A checkpoint's contents as JSON, for `splume state`.

use super::{Checkpoint, Key, Saved, Schema};
use serde_json::{Map, Value as Json, json};
use splume_types::{Class, Kind};
use splume_value::{Ref, text};

impl Checkpoint {
    /// For each operator: the user's variables, the operator's own state, its timers, and what was circling to it.
    pub fn contents(&self) -> Json {
        let mut operators = Json::Object(Map::new());
        for part in &self.parts {
            for variable in part.variables.iter().filter(|variable| !variable.key.name.starts_with('#')) {
                let section = if variable.key.name.starts_with('@') { "internal" } else { "state" };
                join(slot(&mut operators, &variable.key, section), saved(&variable.saved));
            }
            part.timers.iter().for_each(|(key, at)| *slot(&mut operators, key, "timers") = json!(at));
            for circling in &part.circling {
                join(slot(&mut operators, &circling.key, "circling"), json!([saved(&circling.payload)]));
            }
        }
        operators
    }
}

fn slot<'a>(operators: &'a mut Json, key: &Key, section: &str) -> &'a mut Json {
    &mut operators[key.owner()][section][key.name.trim_start_matches('@')]
}

/// Adds one part's share of a variable to the shares before it.
fn join(slot: &mut Json, more: Json) {
    match (slot, more) {
        (Json::Array(entries), Json::Array(more)) => entries.extend(more),
        (Json::Object(entries), Json::Object(more)) => entries.extend(more),
        (slot, more) => *slot = more,
    }
}

fn saved(saved: &Saved) -> Json {
    match &saved.schema {
        Schema::Handle(name) => {
            json!({ "resource": name, "saved": saved.bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() })
        }
        _ => value(saved.value().get()),
    }
}

fn value(it: Ref) -> Json {
    let written = || String::from_utf8_lossy(&text::to_bytes(it)).into_owned();
    match it.ty().kind() {
        Kind::Boolean => json!(it.int() != 0),
        Kind::Int { signed: true, .. } => json!(it.int()),
        Kind::Int { .. } => json!(it.int() as u64),
        Kind::Float(_) if it.float().is_finite() => json!(it.float()),
        Kind::RString(_) | Kind::UString | Kind::Xml(_) => json!(it.str().to_text()),
        Kind::Void | Kind::Optional(_) if it.fields().next().is_none_or(|present| present.int() == 0) => Json::Null,
        Kind::Optional(_) => value(it.field(1)),
        Kind::List(..) => it.elements().map(value).collect(),
        Kind::Set(..) => it.elements().map(|entry| value(entry.field(0))).collect(),
        Kind::Map(key, ..) if key.is(Class::String) => {
            it.elements().map(|entry| (entry.field(0).str().to_text(), value(entry.field(1)))).collect()
        }
        Kind::Map(..) => it.elements().map(value).collect(),
        Kind::Tuple(attributes) => {
            attributes.iter().zip(it.fields()).map(|(attribute, field)| (&*attribute.name, value(field))).collect()
        }
        Kind::Ring(_) => it
            .field(0)
            .elements()
            .cycle()
            .skip(it.field(1).int() as usize)
            .take(it.field(2).int() as usize)
            .map(value)
            .collect(),
        _ => json!(written()),
    }
}
