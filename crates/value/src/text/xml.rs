//! XML documents: whether one is well formed, and the form that a tuple has as one.

use super::{excerpt, from_bytes, to_bytes, write_quoted};
use crate::{Mut, Owned, Ref};
use quick_xml::escape::{minimal_escape, resolve_xml_entity, unescape_with};
use quick_xml::events::{BytesStart, Event};
use splume_types::{Class, Kind, Type};

const MAX_DEPTH: usize = 1000;
const TUPLE_NAMESPACE: &str = "http://www.ibm.com/xmlns/prod/streams/spl/tuple";

/// What a document holds, in order.
enum Part<'a> {
    Open(&'a BytesStart<'a>),
    Text(&'a str),
    Close,
}

/// Says why a text is not a well-formed document, if it is not.
pub fn check_xml(text: &[u8]) -> Result<(), String> {
    walk(text, |_| {})
}

/// Reads a document and checks it. The entities of a `DOCTYPE` are allowed, and never expanded.
fn walk(text: &[u8], mut visit: impl FnMut(Part)) -> Result<(), String> {
    let text = str::from_utf8(text).map_err(|error| format!("byte {} is not UTF-8", error.valid_up_to()))?;
    let mut reader = quick_xml::Reader::from_str(text);
    (reader.config_mut().expand_empty_elements, reader.config_mut().check_comments) = (true, true);
    let (mut depth, mut has_root, mut has_entities) = (0, false, false);
    loop {
        let entity = |name: &str| resolve_xml_entity(name).or(has_entities.then_some(""));
        match reader.read_event().map_err(cause)? {
            Event::Start(_) if depth == 0 && has_root => return Err("it has a second root element".into()),
            Event::Start(_) if depth == MAX_DEPTH => return Err(format!("it is nested over {MAX_DEPTH} levels deep")),
            Event::Start(tag) => {
                check_name(tag.name().0)?;
                for attribute in tag.attributes() {
                    let attribute = attribute.map_err(cause)?;
                    check_name(attribute.key.0)?;
                    unescape_with(&attribute.value, entity).map_err(cause)?;
                }
                (depth, has_root) = (depth + 1, true);
                visit(Part::Open(&tag));
            }
            Event::End(_) => {
                depth -= 1;
                visit(Part::Close);
            }
            Event::Text(text) if depth == 0 && text.trim_ascii().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if depth == 0 => {
                return Err("it has text outside its root element".into());
            }
            Event::Text(text) => visit(Part::Text(&text)),
            Event::CData(text) => visit(Part::Text(&text)),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                visit(Part::Text(&unescape_with(&reference, entity).map_err(cause)?));
            }
            Event::DocType(_) => has_entities = true,
            Event::Eof if depth > 0 => return Err("an element is never closed".into()),
            Event::Eof => return if has_root { Ok(()) } else { Err("it has no element".into()) },
            Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
        }
    }
}

/// The innermost reason, which is the one that names what is wrong.
fn cause(error: impl std::error::Error) -> String {
    std::iter::successors(error.source(), |inner| inner.source()).last().map_or(error.to_string(), ToString::to_string)
}

fn check_name(name: &str) -> Result<(), String> {
    let starts = |c: char| c.is_ascii_alphabetic() || "_:".contains(c) || !c.is_ascii();
    match name.starts_with(starts) && name.chars().all(|c| starts(c) || c.is_ascii_digit() || "-.".contains(c)) {
        true => Ok(()),
        false => Err(format!("`{}` is not a name", excerpt(name.as_bytes()))),
    }
}

/// The element that holds a value of this type, unless the value is written as text.
fn tag_of(ty: Type) -> Option<&'static str> {
    [Class::List, Class::Set, Class::Map, Class::Tuple].into_iter().find(|class| ty.is(*class)).map(Class::name)
}

/// ` attribute="type"`, for a type that is written as text.
fn type_attribute(attribute: &str, ty: Type) -> String {
    let name = match ty.kind() {
        _ if tag_of(ty).is_some() => return String::new(),
        Kind::RString(Some(_)) => "bstring".into(),
        Kind::Enum(_) => "enum".into(),
        Kind::Xml(_) => "xml".into(),
        Kind::Optional(_) => "optional".into(),
        _ => ty.to_string(),
    };
    format!(" {attribute}=\"{name}\"")
}

/// A tuple as a document, in the form that IBM Streams gives it.
pub fn tuple_to_xml(tuple: Ref) -> String {
    let mut out = String::new();
    write_composite(tuple, 0, &mut out);
    out
}

fn write_composite(value: Ref, depth: usize, out: &mut String) {
    let (ty, indent) = (value.ty(), "  ".repeat(depth));
    let tag = tag_of(ty).unwrap_or_default();
    let attributes = match *ty.kind() {
        Kind::List(element, _) | Kind::Set(element, _) => type_attribute("elementType", element),
        Kind::Map(key, value, _) => type_attribute("keyType", key) + &type_attribute("valueType", value),
        _ if depth == 0 => format!(" xmlns=\"{TUPLE_NAMESPACE}\""),
        _ => String::new(),
    };
    *out += &format!("{indent}<{tag}{attributes}>\n");
    let mut part = |tag, attributes: &str, value| write_part(tag, attributes, value, depth + 1, out);
    match ty.kind() {
        Kind::List(..) => value.elements().for_each(|element| part("value", "", element)),
        Kind::Set(..) => value.elements().for_each(|entry| part("value", "", entry.field(0))),
        Kind::Map(..) => value.elements().for_each(|entry| {
            part("key", "", entry.field(0));
            part("value", "", entry.field(1));
        }),
        _ => ty.attributes().iter().zip(value.fields()).for_each(|(attribute, field)| {
            part("attr", &format!(" name=\"{}\"{}", attribute.name, type_attribute("type", attribute.ty)), field);
        }),
    }
    *out += &format!("{indent}</{tag}>\n");
}

fn write_part(tag: &str, attributes: &str, value: Ref, depth: usize, out: &mut String) {
    let indent = "  ".repeat(depth);
    *out += &format!("{indent}<{tag}{attributes}>");
    if tag_of(value.ty()).is_some() {
        out.push('\n');
        write_composite(value, depth + 1, out);
        *out += &indent;
    } else {
        let mut text = Vec::new();
        if value.ty().is(Class::Xml) {
            write_quoted(value.str(), &mut text)
        } else {
            text = to_bytes(value)
        }
        *out += &minimal_escape(String::from_utf8_lossy(&text));
    }
    *out += &format!("</{tag}>\n");
}

#[derive(Default)]
struct Element {
    tag: String,
    /// Its `name` attribute.
    name: String,
    text: String,
    children: Vec<Element>,
}

/// Reads what [`tuple_to_xml`] writes, into a place that holds the default.
pub fn tuple_from_xml(text: &[u8], place: Mut) -> Result<(), String> {
    let (mut current, mut outer) = (Element::default(), Vec::new());
    walk(text, |part| match part {
        Part::Open(tag) => {
            let name = tag.attributes().flatten().find(|it| it.key.0 == "name").map(|it| it.value.into_owned());
            let (tag, name) = (tag.local_name().into_inner().to_owned(), name.unwrap_or_default());
            outer.push(std::mem::replace(&mut current, Element { tag, name, ..Element::default() }));
        }
        Part::Text(text) => current.text += text,
        Part::Close => {
            let closed = std::mem::replace(&mut current, outer.pop().unwrap_or_default());
            current.children.push(closed);
        }
    })?;
    read_part(&current, place)
}

fn read_part(holder: &Element, mut place: Mut) -> Result<(), String> {
    let ty = place.ty();
    let Some(tag) = tag_of(ty) else {
        let text = holder.text.as_bytes();
        if ty.is(Class::String) && !text.trim_ascii_start().starts_with(b"\"") {
            place.set_bytes(text);
            place.keep_bound();
        } else if !text.trim_ascii().is_empty() {
            from_bytes(text, place).map_err(|misread| misread.cause)?;
        }
        return Ok(());
    };
    let element = holder.children.iter().find(|child| child.tag == tag).ok_or_else(|| format!("<{tag}> is missing"))?;
    let children = |tag| element.children.iter().filter(move |child| child.tag == tag);
    let key = |holder, ty| {
        let mut key = Owned::default_of(ty);
        read_part(holder, key.get_mut()).map(|()| key)
    };
    match *ty.kind() {
        Kind::List(..) => children("value").try_for_each(|value| read_part(value, place.push()))?,
        Kind::Set(ty, _) => children("value").try_for_each(|it| key(it, ty).map(|key| _ = place.entry(key.get())))?,
        Kind::Map(ty, ..) => children("key").zip(children("value")).try_for_each(|(holder, value)| {
            let mut entry = place.entry(key(holder, ty)?.get());
            entry.reset();
            read_part(value, entry)
        })?,
        _ => {
            let mut written = children("attr");
            for (index, name) in ty.attributes().iter().map(|attribute| &attribute.name).enumerate() {
                let attribute = written.next().filter(|attribute| attribute.name == *name);
                let attribute =
                    attribute.ok_or_else(|| format!("the attribute `{name}` is missing or out of order"))?;
                read_part(attribute, place.reborrow().field(index)).map_err(|cause| format!("in `{name}`: {cause}"))?;
            }
        }
    }
    place.keep_bound();
    Ok(())
}
