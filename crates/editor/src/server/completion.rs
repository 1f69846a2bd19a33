//! The names that may stand at a place. It goes by the tokens before that, since what follows is being typed.

use super::document::Document;
use super::library::{self, Entry, Kind};
use super::names::{Definition, Index};
use serde_json::{Value as Json, json};
use splume_syntax::{Token, TokenKind};

enum Place<'d> {
    /// After `a.b.`, with those names.
    Member(Vec<&'d str>),
    Operator,
    ParameterName,
    ParameterValue(&'d str),
    Elsewhere,
}

pub(super) struct Surroundings<'d> {
    index: &'d Index,
    at: usize,
    place: Place<'d>,
    /// Of the invocation that this is within: its operator, and the streams of its inputs and then its outputs.
    operator: &'d str,
    streams: Vec<&'d str>,
}

/// The positions of the braces that are open after some words, from the innermost.
fn open_braces<'w>(words: &'w [&str]) -> impl Iterator<Item = usize> + 'w {
    let mut depth = 0;
    (0..words.len()).rev().filter(move |at| {
        depth += i32::from(words[*at] == "}") - i32::from(words[*at] == "{");
        let is_open = depth < 0;
        depth = depth.max(0);
        is_open
    })
}

/// The operator and the streams, if these words end with the head of an invocation.
fn head<'d>(words: &[&'d str]) -> Option<(&'d str, Vec<&'d str>)> {
    let start = words.iter().rposition(|word| matches!(*word, "}" | "{" | "graph")).map_or(0, |at| at + 1);
    let (head, equals) = (&words[start..], words[start..].iter().rposition(|word| *word == "=")?);
    let bracket = equals + head[equals..].iter().position(|word| *word == "(")?;
    let outputs = head[..equals].windows(2).filter(|pair| pair[0] == ">").map(|pair| pair[1]);
    let is_head = head.last() == Some(&")") && head[..equals].iter().any(|word| matches!(*word, "stream" | "as"));
    is_head.then(|| (head[bracket - 1], head[bracket..].iter().copied().chain(outputs).collect()))
}

impl<'d> Surroundings<'d> {
    /// `at` is where a name starts, or would.
    pub fn of(document: &'d Document, at: usize) -> Surroundings<'d> {
        let index = document.index();
        let before = index.tokens.iter().take_while(|token| token.end as usize <= at && token.kind != TokenKind::End);
        let words: Vec<_> = before.map(|token| &document.text[token.start as usize..token.end as usize]).collect();
        let invocation =
            open_braces(&words).enumerate().find_map(|(depth, brace)| Some((depth, brace, head(&words[..brace])?)));
        let is_clause = |word: &&&str| matches!(**word, "logic" | "window" | "param" | "output" | "config");
        let in_parameters = invocation
            .as_ref()
            .is_some_and(|(depth, brace, _)| *depth == 0 && words[*brace..].iter().rfind(is_clause) == Some(&"param"));
        // A qualified name stands where its namespace begins.
        let dots = || words[..words.len() - 2].rchunks_exact(2).take_while(|pair| pair[1] == ".").count();
        let words = if let [.., _, "::"] = words[..] { &words[..words.len() - 2 - 2 * dots()] } else { &words[..] };
        let place = match words[..] {
            [.., "."] => {
                Place::Member(words.rchunks_exact(2).take_while(|pair| pair[1] == ".").map(|pair| pair[0]).collect())
            }
            [.., "param" | ";"] if in_parameters => Place::ParameterName,
            [.., parameter, ":"] if in_parameters => Place::ParameterValue(parameter),
            [.., "="] if head(&[words, &["", "(", ")"]].concat()).is_some() && invocation.is_none() => Place::Operator,
            _ => Place::Elsewhere,
        };
        let within = &words[invocation.as_ref().map_or(0, |it| it.1)..];
        let (operator, mut streams) = invocation.map(|(.., head)| head).unwrap_or_default();
        // In a port's handler, that port's attributes come first.
        let handler = within.windows(2).rfind(|pair| is_clause(&&pair[0]) || pair[0] == "onTuple");
        streams.sort_by_key(|name| handler != Some(&["onTuple", *name][..]));
        Surroundings { index, at, place, operator, streams }
    }

    /// A composite's parameter is given without its `$`.
    pub fn label<'n>(&self, definition: &'n Definition) -> &'n str {
        let name = &definition.name.text;
        if let Place::ParameterName = self.place { name.trim_start_matches('$') } else { name }
    }

    /// The nearest come first.
    fn values(&self) -> Vec<Definition> {
        let mut all: Vec<_> = self.index.in_sight(self.at).cloned().collect();
        all.sort_by_key(|it| (it.kind != Kind::Variable, std::cmp::Reverse(it.name.span.start)));
        let streams = self.streams.iter().filter_map(|name| self.index.named(name, self.at));
        let variables = all.partition_point(|it| it.kind == Kind::Variable);
        all.splice(variables..variables, streams.flat_map(|stream| self.index.attributes(stream)));
        all
    }

    pub fn written(&self) -> Vec<Definition> {
        match &self.place {
            Place::Member(owners) => owners.iter().rfold(self.values(), |known, owner| {
                known
                    .iter()
                    .find(|it| it.name.text == *owner)
                    .map(|owner| self.index.attributes(owner))
                    .unwrap_or_default()
            }),
            Place::Operator => self.index.in_sight(self.at).filter(|it| it.kind == Kind::Operator).cloned().collect(),
            Place::ParameterName => {
                self.index.named(self.operator, self.at).map(|it| it.formals.clone()).unwrap_or_default()
            }
            Place::ParameterValue(parameter) if !library::words(self.operator, parameter).is_empty() => Vec::new(),
            Place::ParameterValue(_) | Place::Elsewhere => self.values(),
        }
    }

    pub fn built_in(&self) -> Vec<Entry> {
        match &self.place {
            Place::Member(_) => Vec::new(),
            Place::Operator => library::operators(),
            Place::ParameterName => library::parameters(self.operator),
            Place::ParameterValue(parameter) if let words @ [_, ..] = &library::words(self.operator, parameter)[..] => {
                words.into()
            }
            Place::ParameterValue(_) | Place::Elsewhere => {
                [&library::output_functions(self.operator), library::functions()].concat()
            }
        }
    }
}

pub(super) fn at(document: &Document, at: usize) -> Json {
    let is_typed = |token: &&Token| {
        matches!(token.kind, TokenKind::Identifier | TokenKind::Keyword)
            && (token.start as usize + 1..=token.end as usize).contains(&at)
    };
    let around = Surroundings::of(
        document,
        document.index().tokens.iter().find(is_typed).map_or(at, |token| token.start as usize),
    );
    let entry = |it: Definition| {
        let detail = document.text[it.shown.clone()].chars().take(200).collect();
        Entry { name: around.label(&it).into(), kind: it.kind, detail, doc: String::new() }
    };
    let mut seen = std::collections::HashSet::new();
    let all = around
        .written()
        .into_iter()
        .map(entry)
        .chain(around.built_in())
        .filter(|it| !it.name.is_empty() && seen.insert(it.name.clone()));
    let item = |(rank, it): (usize, Entry)| json!({ "label": it.name, "kind": it.kind as u8, "detail": it.detail, "documentation": it.doc, "sortText": format!("{rank:05}") });
    all.enumerate().map(item).collect()
}
