//! Messages to tuples, and back.

use crate::endpoint::unescaped;
use crate::http::ingest::FORM;
use crate::message::Message;
use crate::postgres::{DELETE, WRITE, values};
use splume_formats::table::cell::filled;
use splume_formats::table::{self, Column, Form, cell};
use splume_formats::{Format, Layout, Writer, Writing};
use splume_types::{Kind, Type};
use splume_value::{Mut, Owned, Ref, Value};
use std::borrow::Cow;

/// What of a message an attribute holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Value,
    Key,
    Topic,
    Partition,
    Offset,
    Time,
    Headers,
}

impl Part {
    pub const fn types(self) -> &'static str {
        match self {
            Part::Value | Part::Key => "rstring|ustring|blob|int32|int64|uint32|uint64|float32|float64",
            Part::Topic => "rstring|ustring",
            Part::Partition => "int32",
            Part::Offset | Part::Time => "int64",
            Part::Headers => "map<rstring,rstring>|map<ustring,ustring>",
        }
    }

    pub fn fits(self, ty: Type) -> bool {
        self.types().split('|').any(|it| it == ty.required().to_string().replace(' ', ""))
    }
}

/// How the rest of a tuple lies in a message's value.
#[derive(Clone, Default)]
pub(crate) enum Body {
    #[default]
    None,
    /// Some attributes, as one row of a file.
    Row(Format, Vec<usize>),
    /// The same, as the fields of a form.
    Form(Vec<usize>),
    /// All attributes, as a table's row with no header.
    Table(Format, Vec<Column>),
    /// The parameters of a statement. With a `key`, the first attribute says whether the row comes or goes.
    Statement { values: Vec<(usize, Form)>, key: Option<Vec<(usize, Form)>> },
}

#[derive(Clone, Default)]
pub(crate) struct Mapping {
    pub parts: Vec<(usize, Part)>,
    pub body: Body,
}

pub(crate) struct Codec {
    mapping: Mapping,
    layout: Layout,
    /// For [`Body::Row`]: a default and a scratch tuple of its attributes, once their types are known.
    rest: Option<[Owned; 2]>,
    writer: Option<Writer>,
}

/// Numbers are in network order, as Kafka's serializers for Java write them.
fn set_bytes(place: Mut, bytes: &[u8]) -> Result<(), String> {
    let mut place = filled(place);
    let (ty, bits) = (place.ty(), bytes.iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte)));
    match ty.kind() {
        Kind::Int { .. } | Kind::Float(_) if bytes.len() != ty.size() => {
            return Err(format!("{} bytes are not {}", bytes.len(), ty.with_article()));
        }
        Kind::Int { .. } => place.set(&Value::wrapped(bits as i64, ty)),
        Kind::Float(32) => place.set(&Value::Float(f32::from_bits(bits as u32).into())),
        Kind::Float(_) => place.set(&Value::Float(f64::from_bits(bits))),
        Kind::UString => place.set_bytes(String::from_utf8_lossy(bytes).as_bytes()),
        _ => place.set_bytes(bytes),
    }
    Ok(())
}

fn bytes_of(value: Ref) -> Vec<u8> {
    match value.ty().kind() {
        Kind::Int { .. } => value.int().to_be_bytes()[8 - value.ty().size()..].into(),
        Kind::Float(32) => (value.float() as f32).to_be_bytes().into(),
        Kind::Float(_) => value.float().to_be_bytes().into(),
        _ => value.str().to_vec(),
    }
}

pub(crate) fn text_of(value: Ref) -> String {
    let mut text = Vec::new();
    cell::present(value).into_iter().for_each(|it| cell::write(&Form::Plain, it, &mut text));
    String::from_utf8_lossy(&text).into()
}

pub(crate) fn form_of(tuple: Ref, places: &[usize]) -> String {
    let escaped = |text: &str| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        text.bytes()
            .map(|it| if is_plain(it) { char::from(it).into() } else { format!("%{it:02X}") })
            .collect::<String>()
    };
    let field =
        |at: &usize| format!("{}={}", escaped(&tuple.ty().attributes()[*at].name), escaped(&text_of(tuple.field(*at))));
    places.iter().map(field).collect::<Vec<_>>().join("&")
}

/// An attribute that the form lacks keeps its default.
fn read_form(form: &[u8], places: &[usize], mut row: Mut) -> Result<(), String> {
    for (name, text) in String::from_utf8_lossy(form).replace('+', " ").split('&').filter_map(|it| it.split_once('=')) {
        let Some((at, ty)) = row.ty().attribute(&unescaped(name)).filter(|it| places.contains(&it.0)) else { continue };
        let text = unescaped(text).into_bytes();
        if cell::read(&Form::Plain, &text, filled(row.reborrow().field(at))).is_none() {
            return Err(format!(
                "cannot read the attribute `{name}`: {}",
                cell::complaint(&Form::Plain, ty.required(), &text)
            ));
        }
    }
    Ok(())
}

/// The value without a byte order mark, and on one line if it is JSON.
pub(crate) fn as_line(format: Format, value: &[u8]) -> Cow<'_, [u8]> {
    let value = if format.is_binary() { value } else { value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value) };
    match format == Format::Json && value.iter().fold(false, |found, byte| found | (*byte == b'\n')) {
        true => value.iter().map(|byte| if *byte == b'\n' { b'\r' } else { *byte }).collect(),
        false => value.into(),
    }
}

impl Codec {
    pub fn new(mapping: Mapping) -> Codec {
        let (mut layout, mut writer) = (Layout::default(), None);
        match &mapping.body {
            Body::Table(format, columns) => {
                (layout.format, layout.columns) = (*format, (0..columns.len() as u32).collect())
            }
            Body::Row(format, attributes) => {
                layout.format = *format;
                writer = Some(Writer::new(Writing {
                    format: *format,
                    separator: b',',
                    marker: Vec::new(),
                    quote_strings: true,
                    escapes_formulas: false,
                    attributes: attributes.clone(),
                    delays: false,
                    punctuation: false,
                    columns: None,
                }));
            }
            _ => {}
        }
        Codec { mapping, layout, rest: None, writer }
    }

    /// Whether a message is a tombstone that gives no row.
    pub fn passes_over(&self, message: &Message) -> bool {
        message.value.is_none() && !matches!(self.mapping.body, Body::None)
    }

    /// The tuple starts as the default.
    pub fn decode(&mut self, message: &Message, mut row: Mut) -> Result<(), String> {
        let text = as_line(self.layout.format, message.bytes());
        let end = match &self.mapping.body {
            Body::Row(_, places)
                if message.topic.starts_with('/') && message.key.as_deref() == Some(FORM.as_bytes()) =>
            {
                read_form(&text, places, row.reborrow()).map(|()| Some(text.len()))?
            }
            Body::Row(_, places) => {
                let [defaults, rest] = self.rest.get_or_insert_with(|| {
                    let ty =
                        Type::tuple(places.iter().map(|at| &row.ty().attributes()[*at]).map(|it| (&it.name, it.ty)));
                    [ty; 2].map(Owned::default_of)
                });
                let end = splume_formats::read::row(&self.layout, &text, 0, defaults.get(), rest.get_mut());
                places.iter().zip(rest.get().fields()).for_each(|(at, value)| row.reborrow().field(*at).assign(value));
                end.map_err(|bad| bad.describe("", 0, &text)[2..].to_owned())?
            }
            Body::Table(_, columns) => {
                let read = table::read_row(&self.layout, columns, &text, 0, row.reborrow());
                read.map_err(|bad| bad.cause.replace("the header has", "the table has"))?.map(|[_, end]| end)
            }
            _ => Some(text.len()),
        };
        if !text[end.ok_or("the message is empty")?..].trim_ascii().is_empty() {
            return Err("the message has more than one row".into());
        }
        for (at, part) in &self.mapping.parts {
            let (place, number) = (row.reborrow().field(*at), |place: Mut, number: Option<i64>| {
                number.into_iter().zip([place]).for_each(|(number, place)| filled(place).set(&Value::Int(number)));
            });
            match part {
                Part::Value => message.value.as_ref().map_or(Ok(()), |it| set_bytes(place, it))?,
                Part::Key => message.key.as_ref().map_or(Ok(()), |it| set_bytes(place, it))?,
                Part::Topic => set_bytes(place, message.topic.as_bytes())?,
                Part::Partition => number(place, message.partition.map(i64::from)),
                Part::Offset => number(place, Some(message.offset)),
                Part::Time => number(place, message.time),
                Part::Headers => {
                    let entries =
                        message.headers.iter().map(|(name, value)| (Value::from(&**name), Value::from(&**value)));
                    filled(place).set(&Value::Table(entries.collect()));
                }
            }
        }
        Ok(())
    }

    pub fn encode(&mut self, row: Ref) -> Message {
        let (mut message, mut text) = (Message::default(), Vec::new());
        let bind = |places: &[(usize, Form)]| values::bind(places.iter().map(|(at, form)| (form, row.field(*at))));
        match &self.mapping.body {
            Body::None => {}
            Body::Row(..) => self.writer.iter_mut().for_each(|writer| writer.row(row, &mut text)),
            Body::Form(places) => text = form_of(row, places).into(),
            Body::Table(format, columns) => table::write_row(*format, columns, b',', row, &mut text),
            Body::Statement { values, key } => {
                let (topic, values) = match key {
                    Some(key) if row.field(0).str().starts_with(b"-") => (DELETE, bind(key)),
                    _ => (WRITE, bind(values)),
                };
                return Message { topic: topic.into(), value: Some(values), ..message };
            }
        }
        text.pop_if(|last| *last == b'\n' && !self.layout.format.is_binary());
        message.value = (!matches!(self.mapping.body, Body::None)).then_some(text);
        for (value, part) in
            self.mapping.parts.iter().filter_map(|(at, part)| Some((cell::present(row.field(*at))?, part)))
        {
            match part {
                Part::Value => message.value = Some(bytes_of(value)),
                Part::Key => message.key = Some(bytes_of(value)),
                Part::Topic => message.topic = text_of(value),
                Part::Partition => message.partition = Some(value.int() as i32).filter(|it| *it >= 0),
                Part::Time => message.time = Some(value.int()),
                Part::Headers => {
                    message.headers = value.elements().map(|it| (text_of(it.field(0)), text_of(it.field(1)))).collect()
                }
                Part::Offset => {}
            }
        }
        message
    }
}
