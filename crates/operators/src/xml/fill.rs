//! What the rules of one port have matched since its trigger opened, and how that fills a tuple.

use super::automaton::Rule;
use serde::{Deserialize, Serialize};
use splume_types::{Class, Kind};
use splume_value::{Mut, Owned, text};

/// The steps of a route that are not the position of a field: to a list's last element, and to a new one.
pub(super) const LAST: i32 = -1;
pub(super) const PUSH: i32 = -2;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Captures {
    /// Each has its rule, and unless it stands for a default, the lengths of its name and its value in `text`.
    matches: Vec<(usize, Option<(usize, usize)>)>,
    text: String,
}

impl Captures {
    pub(super) fn clear(&mut self) {
        self.matches.clear();
        self.text.clear();
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(&self.matches[..]) + self.text.len()
    }

    pub(super) fn add(&mut self, rule: usize, name: &str, value: &str) {
        self.matches.push((rule, Some((name.len(), value.len()))));
        self.text.extend([name, value]);
    }

    pub(super) fn add_default(&mut self, rule: usize) {
        self.matches.push((rule, None));
    }

    /// An error names the attribute whose text is not of its type.
    pub(super) fn fill(&self, rules: &[Rule], mut tuple: Mut) -> Result<(), String> {
        let (mut rest, attributes) = (self.text.as_bytes(), tuple.ty().attributes());
        for (rule, lengths) in &self.matches {
            let found = lengths.map(|(name, value)| {
                let both;
                (both, rest) = rest.split_at(name + value);
                both.split_at(name)
            });
            let route = &rules[*rule].route;
            put(tuple.reborrow(), route, found)
                .map_err(|cause| format!("in the attribute `{}`, {cause}", attributes[route[0] as usize].name))?;
        }
        keep_bounds(tuple);
        Ok(())
    }
}

fn put(mut place: Mut, route: &[i32], found: Option<(&[u8], &[u8])>) -> Result<(), String> {
    let ty = place.ty();
    match (route, found) {
        ([PUSH, rest @ ..], _) => return put(place.push(), rest, found),
        ([LAST, rest @ ..], _) => {
            let last = place.get().elements().len().checked_sub(1);
            return last.map_or(Ok(()), |last| put(place.element(last), rest, found));
        }
        ([field, rest @ ..], _) => return put(place.field(*field as usize), rest, found),
        ([], None) => place.reset(),
        ([], Some((name, value))) if let Kind::Map(key, ..) = ty.kind() => {
            let mut key = Owned::default_of(*key);
            key.get_mut().set_bytes(name);
            if place.get().find(key.get()).is_none() {
                place.entry(key.get()).set_bytes(value);
            }
        }
        ([], Some((_, value))) if ty.is(Class::String) => place.set_bytes(value),
        ([], Some((_, value))) => {
            place.reset();
            text::from_bytes(value, place).map_err(|misread| {
                format!("\"{}\" is not {}: {}", text::excerpt(value), ty.with_article(), misread.cause)
            })?;
        }
    }
    Ok(())
}

/// Lists are cut only once they are filled, since a later match may belong to an element that does not fit.
fn keep_bounds(mut place: Mut) {
    let ty = place.ty();
    if ty.contains(&|part| part.bound().is_some()) {
        place.keep_bound();
        match ty.kind() {
            Kind::List(..) => {
                let size = place.get().elements().len();
                (0..size).for_each(|index| keep_bounds(place.element(index)));
            }
            _ => (0..ty.attributes().len()).for_each(|index| keep_bounds(place.reborrow().field(index))),
        }
    }
}
