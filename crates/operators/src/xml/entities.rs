//! A document's entities. Their expansion is bounded, and nothing outside the document is ever opened.

use quick_xml::escape::resolve_xml_entity;
use serde::{Deserialize, Serialize};
use splume_value::text::excerpt;
use std::collections::BTreeMap;

/// How many bytes of its own entities one document may expand, and how deeply they may nest.
const BUDGET: usize = 16 << 20;
const MAX_DEPTH: usize = 40;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entities {
    /// An external entity has no text.
    declared: BTreeMap<String, Option<String>>,
    spent: usize,
}

impl Entities {
    /// Notes the general entities of a `DOCTYPE`.
    pub(super) fn declare(&mut self, doctype: &str) {
        let mut rest = doctype;
        self.declared.clear();
        while let Some(at) = rest.find(['<', '"', '\'']) {
            rest = &rest[at..];
            rest = if let Some(declaration) = rest.strip_prefix("<!ENTITY") {
                let (name, value) =
                    declaration.trim_start().split_once(|c: char| c.is_whitespace() || c == '<').unwrap_or_default();
                self.declared.entry(name.into()).or_insert(quoted(value.trim_start()).map(|(text, _)| text.into()));
                declaration
            } else if rest.starts_with("<!--") {
                rest.split_once("-->").unwrap_or_default().1
            } else {
                quoted(rest).map_or(&rest[1..], |(_, after)| after)
            };
        }
    }

    /// Appends text with its references replaced. In an attribute, line ends and tabs become spaces.
    pub(super) fn expand(&mut self, text: &str, in_attribute: bool, out: &mut String) -> Result<(), String> {
        Expansion { declared: &self.declared, spent: &mut self.spent, in_attribute, out }.append(text, 0)
    }
}

/// The quotation that starts a text, and what follows it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    text[1..].split_once(quote)
}

struct Expansion<'a> {
    declared: &'a BTreeMap<String, Option<String>>,
    spent: &'a mut usize,
    in_attribute: bool,
    out: &'a mut String,
}

impl Expansion<'_> {
    fn append(&mut self, mut text: &str, depth: usize) -> Result<(), String> {
        while let Some(at) = text
            .bytes()
            .position(|byte| matches!(byte, b'&' | b'\r') || self.in_attribute && matches!(byte, b'\n' | b'\t'))
        {
            self.out.push_str(&text[..at]);
            let (special, rest) = text[at..].split_at(1);
            text = rest;
            if special == "&" {
                let (name, rest) = rest.split_once(';').ok_or("an `&` starts no reference; write `&amp;`")?;
                self.reference(name, depth)?;
                text = rest;
            } else if !(special == "\r" && rest.starts_with('\n')) {
                self.out.push(if self.in_attribute { ' ' } else { '\n' });
            }
        }
        self.out.push_str(text);
        Ok(())
    }

    fn reference(&mut self, name: &str, depth: usize) -> Result<(), String> {
        let refuse = |cause: &str| Err(format!("`&{};` {cause}", excerpt(name.as_bytes())));
        if let Some(number) = name.strip_prefix('#') {
            let code = number.strip_prefix('x').map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
            let character = code.ok().filter(|code| *code != 0).and_then(char::from_u32);
            let Some(character) = character else { return refuse("is no character") };
            self.out.push(character);
            return Ok(());
        }
        match (resolve_xml_entity(name), self.declared.get(name)) {
            (Some(text), _) => {
                self.out.push_str(text);
                Ok(())
            }
            (_, None) => refuse("is not declared in the document"),
            (_, Some(None)) => refuse("is an external entity, and those are never read"),
            (_, Some(Some(_))) if depth == MAX_DEPTH => refuse(&format!("nests over {MAX_DEPTH} entities deep")),
            (_, Some(Some(text))) if *self.spent + text.len() > BUDGET => {
                refuse("takes the document's entities past 16 MiB, which is their limit")
            }
            (_, Some(Some(text))) if text.contains('<') => refuse("holds markup, and only entities of text are read"),
            (_, Some(Some(text))) => {
                *self.spent += text.len();
                self.append(text, depth + 1)
            }
        }
    }
}
