//! Strings to and from the literals that spell them.

use crate::native::Library;
use crate::text::{self, Reader};
use crate::{Fault, natives};

fn literal(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 2);
    text::write_quoted(text, &mut out);
    out
}

/// Only the quotes at the two ends count, so any between them stand for themselves.
fn interpret(literal: &[u8]) -> Result<Vec<u8>, Fault> {
    let wrong = |cause: &str| Fault::new(format!("`{}` is not a string literal: {cause}", text::excerpt(literal)));
    let ([b'"', inside @ .., b'"'] | [b'\'', inside @ .., b'\'']) = literal else {
        return Err(wrong("it must start and end with the same kind of quote"));
    };
    let (mut strict, mut escaped) = (vec![b'"'], false);
    for byte in inside {
        strict.extend((*byte == b'"' && !escaped).then_some(b'\\'));
        strict.push(*byte);
        escaped = *byte == b'\\' && !escaped;
    }
    strict.push(b'"');
    Reader::new(&strict).quoted(false).map_err(|misread| wrong(&misread.cause))
}

pub const LIBRARY: Library = Library {
    namespace: "spl.string",
    prelude: "",
    natives: natives! {
        /// The literal that spells a string, with quotes and escapes.
        "public rstring makeRStringLiteral(rstring text)"
        fn make_bytes(text: &[u8]) -> Vec<u8> {
            literal(text)
        }

        /// The literal that spells a string, with quotes and escapes.
        "public rstring makeUStringLiteral(ustring text)"
        fn make_characters(text: &[u8]) -> Vec<u8> {
            literal(text)
        }

        /// The string that a literal in quotes spells.
        "public rstring interpretRStringLiteral(rstring literal)"
        fn interpret_bytes(literal: &[u8]) -> Result<Vec<u8>, Fault> {
            interpret(literal)
        }

        /// The string that a literal in quotes spells.
        "public ustring interpretUStringLiteral(rstring literal)"
        fn interpret_characters(literal: &[u8]) -> Result<String, Fault> {
            interpret(literal).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        }
    },
};
