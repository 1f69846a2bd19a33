//! Reads the small XML files that describe toolkits, as a flat list of elements.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

pub struct Element {
    /// The names from the root down, without their prefixes, each after a `/`.
    pub path: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    /// The offset where its content starts.
    pub at: usize,
}

/// No file that describes a toolkit is nested nearly so deeply.
const MAX_DEPTH: usize = 64;

/// An error has its offset and its cause.
pub fn elements(text: &str) -> Result<Vec<Element>, (usize, String)> {
    let (mut reader, mut all, mut open) = (Reader::from_str(text), Vec::<Element>::new(), Vec::<usize>::new());
    reader.config_mut().expand_empty_elements = true;
    loop {
        let event = reader.read_event().map_err(|error| (reader.error_position() as usize, error.to_string()))?;
        let (at, current) = (reader.buffer_position() as usize, open.last().copied());
        match (event, current) {
            (Event::Start(_), _) if open.len() == MAX_DEPTH => return Err((at, "it is nested too deeply".into())),
            (Event::Start(tag), _) => {
                let path = format!("{}/{}", current.map_or("", |parent| &all[parent].path), tag.local_name());
                open.push(all.len());
                all.push(Element { path, attributes: attributes(&tag), text: String::new(), at });
            }
            (Event::End(_), _) => _ = open.pop(),
            (Event::Text(text), Some(current)) => all[current].text += &text,
            (Event::CData(text), Some(current)) => all[current].text += &text,
            (Event::GeneralRef(name), Some(current)) => {
                all[current].text += quick_xml::escape::resolve_xml_entity(&name).unwrap_or_default()
            }
            (Event::Eof, None) => return Ok(all),
            (Event::Eof, Some(_)) => return Err((at, "it ends inside an element".into())),
            _ => {}
        }
    }
}

fn attributes(tag: &BytesStart) -> Vec<(String, String)> {
    let named = tag.attributes().flatten().filter_map(|attribute| {
        Some((attribute.key.local_name().to_string(), attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into()))
    });
    named.collect()
}
