//! The automaton of an `XMLParse`: a state for each element that a rule passes through, and a run of it over a document.

use super::entities::Entities;
use super::fill::Captures;
use super::tokens::is_name;
use quick_xml::events::attributes::Attributes;
use serde::{Deserialize, Serialize};
use splume_value::Ref;
use splume_value::text::excerpt;
use std::collections::VecDeque;

pub(super) struct Automaton {
    /// The first is outside the root element.
    states: Vec<State>,
    pub rules: Vec<Rule>,
    pub ports: usize,
    ignores_case: bool,
    ignores_namespaces: bool,
}

pub(super) struct Rule {
    pub port: usize,
    pub route: Vec<i32>,
    nullify: bool,
}

/// The rules are by their positions, and those of an outer value come first.
#[derive(Default)]
struct State {
    children: Vec<(String, usize)>,
    starts: Vec<usize>,
    attributes: Vec<(String, usize)>,
    texts: Vec<usize>,
}

impl Automaton {
    /// `rules` is a value of [`super::rules::list_type`].
    pub(super) fn new(rules: Ref, ignores_case: bool, ignores_namespaces: bool) -> Automaton {
        let states = vec![State::default()];
        let mut this = Automaton { states, rules: Vec::new(), ports: 0, ignores_case, ignores_namespaces };
        for (id, rule) in rules.elements().enumerate() {
            let (port, route) = (rule.field(1).int() as usize, rule.field(2).elements().map(|step| step.int() as i32));
            this.rules.push(Rule { port, route: route.collect(), nullify: rule.field(3).int() != 0 });
            this.ports = this.ports.max(port + 1);
            this.add(&rule.field(0).str().to_text(), id);
        }
        this
    }

    fn add(&mut self, path: &str, rule: usize) {
        let mut state = 0;
        for step in path.split('/').skip(1) {
            if step == "text()" {
                return self.states[state].texts.push(rule);
            } else if let Some(name) = step.strip_prefix('@') {
                let name = self.local(name).into();
                return self.states[state].attributes.push((name, rule));
            }
            state = self.child(state, step).unwrap_or_else(|| {
                let child = (self.local(step).into(), self.states.len());
                self.states[state].children.push(child);
                self.states.push(State::default());
                self.states.len() - 1
            });
        }
        self.states[state].starts.push(rule);
    }

    fn local<'a>(&self, name: &'a str) -> &'a str {
        if self.ignores_namespaces { name.rsplit(':').next().unwrap_or(name) } else { name }
    }

    fn matches(&self, wanted: &str, local: &str) -> bool {
        wanted == local || self.ignores_case && wanted.eq_ignore_ascii_case(local)
    }

    fn child(&self, state: usize, name: &str) -> Option<usize> {
        let name = self.local(name);
        self.states[state].children.iter().find(|(wanted, _)| self.matches(wanted, name)).map(|(_, child)| *child)
    }

    /// Whether a tag opens an element that some trigger has as its root.
    pub(super) fn opens_root(&self, tag: &str) -> bool {
        self.child(0, name_of(tag)).is_some()
    }
}

fn name_of(tag: &str) -> &str {
    &tag[..tag.bytes().position(|byte| byte == b'/' || byte.is_ascii_whitespace()).unwrap_or(tag.len())]
}

/// What a run has for its operator to do.
#[derive(Serialize, Deserialize)]
pub(super) enum Ready {
    Tuple(usize),
    DocumentEnd,
}

/// Where a run is in one document.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Run {
    open: Vec<Element>,
    /// The names of the open elements, each after a `/`.
    pub path: String,
    /// The text so far of each open element whose text is wanted, outermost first.
    text: String,
    pub entities: Entities,
    /// For each port.
    pub captures: Vec<Captures>,
    pub ready: VecDeque<Ready>,
}

#[derive(Serialize, Deserialize)]
struct Element {
    /// `None` where no rule leads.
    state: Option<usize>,
    path_start: usize,
    text_start: usize,
}

impl Run {
    pub(super) fn new(automaton: &Automaton) -> Run {
        Run { captures: (0..automaton.ports).map(|_| Captures::default()).collect(), ..Run::default() }
    }

    pub(super) fn depth(&self) -> usize {
        self.open.len()
    }

    /// The bytes that it holds on to.
    pub(super) fn size(&self) -> usize {
        self.path.len() + self.text.len() + self.captures.iter().map(Captures::size).sum::<usize>()
    }

    /// Takes what lies between `<` and `>`.
    pub(super) fn tag(&mut self, automaton: &Automaton, tag: &str) -> Result<(), String> {
        if let Some(name) = tag.strip_prefix('/') {
            return match self.open.last().map(|element| &self.path[element.path_start + 1..]) {
                Some(open) if open == name.trim_ascii_end() => {
                    self.close(automaton);
                    Ok(())
                }
                _ => Err(format!("`</{}>` closes no element that is open here", excerpt(name.as_bytes()))),
            };
        }
        let content = tag.strip_suffix('/');
        self.start(automaton, content.unwrap_or(tag))?;
        if content.is_some() {
            self.close(automaton);
        }
        Ok(())
    }

    fn start(&mut self, automaton: &Automaton, tag: &str) -> Result<(), String> {
        let name = name_of(tag);
        if !is_name(name) {
            return Err(format!("`<{}>` does not start with a name", excerpt(tag.as_bytes())));
        }
        let state =
            self.open.last().map_or(Some(0), |outer| outer.state).and_then(|outer| automaton.child(outer, name));
        self.open.push(Element { state, path_start: self.path.len(), text_start: self.text.len() });
        self.path.extend(["/", name]);

        let state = state.map(|state| &automaton.states[state]);
        for id in state.iter().flat_map(|state| &state.starts) {
            let Rule { port, route, .. } = &automaton.rules[*id];
            if route.is_empty() { self.captures[*port].clear() } else { self.captures[*port].add_default(*id) }
        }
        let wanted = state.map_or(&[][..], |state| &state.attributes);
        let mut missing: Vec<_> = wanted.iter().map(|(_, id)| *id).filter(|id| automaton.rules[*id].nullify).collect();
        for attribute in Attributes::new(tag, name.len()) {
            let attribute = attribute.map_err(|error| format!("a tag has a bad attribute, at {error}"))?;
            let (key, start) = (attribute.key.0, self.text.len());
            if !is_name(key) {
                return Err(format!("`{}` is not the name of an attribute", excerpt(key.as_bytes())));
            }
            self.entities.expand(&attribute.value, true, &mut self.text)?;
            let (local, declares_namespace) = (automaton.local(key), key == "xmlns" || key.starts_with("xmlns:"));
            for (name, id) in wanted {
                if if name == "*" { !declares_namespace } else { automaton.matches(name, local) } {
                    let name = if name == "*" { local } else { name };
                    self.captures[automaton.rules[*id].port].add(*id, name, &self.text[start..]);
                    missing.retain(|other| other != id);
                }
            }
            self.text.truncate(start);
        }
        missing.into_iter().for_each(|id| self.captures[automaton.rules[id].port].add_default(id));
        Ok(())
    }

    fn close(&mut self, automaton: &Automaton) {
        let Some(element) = self.open.pop() else { return };
        if let Some(state) = element.state.map(|state| &automaton.states[state]) {
            for id in &state.texts {
                self.captures[automaton.rules[*id].port].add(*id, "", &self.text[element.text_start..]);
            }
            let triggers = state.starts.iter().map(|id| &automaton.rules[*id]).filter(|rule| rule.route.is_empty());
            self.ready.extend(triggers.map(|rule| Ready::Tuple(rule.port)));
        }
        self.path.truncate(element.path_start);
        self.text.truncate(element.text_start);
        if self.open.is_empty() {
            self.ready.push_back(Ready::DocumentEnd);
        }
    }

    /// Takes text, or the content of a CDATA section if it is `literal`.
    pub(super) fn text(&mut self, automaton: &Automaton, text: &str, literal: bool) -> Result<(), String> {
        let Some(element) = self.open.last() else {
            return match text.trim_matches(|c: char| c.is_ascii_whitespace() || c == '\u{feff}') {
                "" => Ok(()),
                stray => Err(format!("`{}` is outside any element", excerpt(stray.as_bytes()))),
            };
        };
        let (wanted, start) = (element.state.is_some_and(|at| !automaton.states[at].texts.is_empty()), self.text.len());
        if literal && wanted {
            self.text.push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
        } else if !literal && (wanted || text.contains('&')) {
            self.entities.expand(text, false, &mut self.text)?;
        }
        if !wanted {
            self.text.truncate(start);
        }
        Ok(())
    }
}
