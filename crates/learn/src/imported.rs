//! A model from a file, whichever format it has.

use crate::onnx::Network;
use crate::pmml::Document;
use splume_formats::Encoding;
use splume_value::Fault;
use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

const LARGEST_FILE: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImportError {
    pub message: String,
    pub help: String,
}

impl ImportError {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> ImportError {
        ImportError { message: message.into(), help: help.into() }
    }

    pub(crate) fn unsupported(place: &str, what: &str) -> ImportError {
        let help = "splume runs linear models, trees, forests, boosting and dense networks from PMML or ONNX, \
                    and support vector machines and naive Bayes from ONNX; see docs/scoring.md";
        ImportError::new(format!("{place}: this model cannot be run, since it uses {what}"), help)
    }

    pub(crate) fn damaged(place: &str, why: &str) -> ImportError {
        ImportError::new(format!("{place}: this model is damaged: {why}"), "export it again")
    }
}

impl std::fmt::Display for ImportError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ImportError {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// Otherwise it is a number or a boolean.
    pub is_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs<'a> {
    /// PMML's fields.
    Named(&'a [Field]),
    /// The width of ONNX's row.
    Columns(Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prediction {
    Number,
    Text,
}

/// The texts that a model knows, each of which it handles as a number.
#[derive(Default)]
pub(crate) struct Symbols {
    pub texts: Vec<String>,
    numbers: HashMap<Vec<u8>, usize>,
}

impl Symbols {
    pub(crate) fn intern(&mut self, text: &str) -> f64 {
        let number = self.numbers.entry(text.into()).or_insert_with(|| {
            self.texts.push(text.into());
            self.texts.len() - 1
        });
        *number as f64
    }

    pub(crate) fn text(&self, symbol: f64) -> Option<&str> {
        self.texts.get(symbol as usize).map(String::as_str)
    }
}

pub struct Imported {
    format: Format,
    /// What was read, with PMML in UTF-8.
    bytes: Vec<u8>,
}

enum Format {
    Pmml(Box<Document>),
    Onnx(Box<Network>),
}

impl Imported {
    pub fn open(path: &Path) -> Result<Imported, ImportError> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)).map_err(
            |error| ImportError::new(Fault::io("read", &name, &error).message, "a model's file is read when compiling"),
        )?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(ImportError::new(
                format!("{name} is over 256 MiB, too large for a model"),
                "use a smaller model",
            ));
        }
        Imported::read(&name, &bytes)
    }

    /// `name` is for messages. The format is told by the bytes.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Imported, ImportError> {
        Ok(match as_xml(bytes) {
            Some(text) => Imported { format: Format::Pmml(Document::read(name, &text)?.into()), bytes: text.into() },
            None => Imported { format: Format::Onnx(Network::read(name, bytes)?.into()), bytes: bytes.into() },
        })
    }

    /// The argument of `importedModel` in core code.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.bytes.clone()
    }

    pub fn inputs(&self) -> Inputs<'_> {
        match &self.format {
            Format::Pmml(document) => Inputs::Named(&document.inputs),
            Format::Onnx(network) => Inputs::Columns(Some(network.columns())),
        }
    }

    pub(crate) fn columns(&self) -> usize {
        match &self.format {
            Format::Pmml(document) => document.inputs.len(),
            Format::Onnx(network) => network.columns(),
        }
    }

    pub fn prediction(&self) -> Prediction {
        match &self.format {
            Format::Pmml(document) => document.prediction,
            Format::Onnx(network) => network.prediction(),
        }
    }

    /// The classes that the model gives probabilities for, if it gives any.
    pub fn classes(&self) -> &[String] {
        match &self.format {
            Format::Pmml(document) => &document.classes,
            Format::Onnx(network) => network.classes(),
        }
    }

    /// Which of two classes stands for true.
    pub(crate) fn true_class(&self) -> Option<usize> {
        let is_true = |class: &String| class == "1" || class.eq_ignore_ascii_case("true");
        self.classes().iter().position(is_true).filter(|_| self.classes().len() == 2)
    }

    pub fn has_probability(&self) -> bool {
        self.true_class().is_some()
    }

    pub(crate) fn symbols(&self) -> &Symbols {
        match &self.format {
            Format::Pmml(document) => &document.symbols,
            Format::Onnx(network) => network.symbols(),
        }
    }

    /// The number that stands for a text in a row. Texts that the model does not know equal none that it does.
    pub fn symbol(&self, text: &[u8]) -> f64 {
        self.symbols().numbers.get(text).map_or(-1.0, |number| *number as f64)
    }

    /// The text that a prediction stands for.
    pub fn text(&self, symbol: f64) -> Option<&str> {
        self.symbols().text(symbol)
    }

    pub fn score(&mut self, row: &[f64]) -> Option<f64> {
        let prediction = match &mut self.format {
            Format::Pmml(document) => document.score(row),
            Format::Onnx(network) => network.score(row),
        };
        (!prediction.is_nan() && !self.probabilities().iter().any(|it| it.is_nan())).then_some(prediction)
    }

    /// For each class, its probability in the row last scored.
    pub fn probabilities(&self) -> &[f64] {
        match &self.format {
            Format::Pmml(document) => document.probabilities(),
            Format::Onnx(network) => network.probabilities(),
        }
    }
}

/// The text, if it starts as XML does. What is neither UTF-16 nor UTF-8 is taken to be ISO 8859-1.
fn as_xml(bytes: &[u8]) -> Option<String> {
    let (mut encoding, bytes) = match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => (Encoding::Wide { unit: 2, big_endian: None }, bytes),
        [b'<', 0, ..] | [0, b'<', ..] => (Encoding::Wide { unit: 2, big_endian: Some(bytes[0] == 0) }, bytes),
        _ => {
            let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
            bytes.trim_ascii_start().strip_prefix(b"<")?;
            (if str::from_utf8(bytes).is_ok() { Encoding::Utf8 } else { Encoding::Direct(u8::MAX) }, bytes)
        }
    };
    let mut text = Vec::new();
    encoding.decode(bytes, true, &mut text);
    String::from_utf8(text).ok()
}
