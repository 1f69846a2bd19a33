//! String literals and their escapes.

use super::Parser;
use crate::{Diagnostic, Span};

impl Parser<'_> {
    /// Takes a string token, and gives its bytes and its suffix.
    pub(super) fn string(&mut self) -> (Vec<u8>, char) {
        let (text, span) = (self.peek(), self.span());
        self.bump();
        let quoted = text.trim_end_matches(['r', 'u', 'x']);
        let suffix = text[quoted.len()..].chars().next().unwrap_or('r');
        let mut rest = &quoted[1..quoted.len() - 1];
        let mut value = String::new();
        while let Some(backslash) = rest.find('\\') {
            value.push_str(&rest[..backslash]);
            rest = &rest[backslash..];
            let (character, length) = escape(rest).unwrap_or_else(|| {
                let length = 1 + rest[1..].chars().next().map_or(0, char::len_utf8);
                let start = span.start + (quoted.len() - 1 - rest.len()) as u32;
                let span = Span { start, end: start + length as u32, ..span };
                let error = Diagnostic::error(span, format!("`{}` is not an escape that SPL knows", &rest[..length]));
                self.errors.push(error.help(match &rest[..length] {
                    "\\u" => "`\\u` takes four hex digits, and a surrogate needs its pair",
                    _ => "write `\\\\` for a backslash",
                }));
                ('?', length)
            });
            value.push(character);
            rest = &rest[length..];
        }
        value.push_str(rest);
        (value.into_bytes(), suffix)
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u").filter(|digits| !digits.starts_with('+'))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let character = match text.as_bytes().get(1)? {
        b'u' => {
            let character = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
        same @ (b'\\' | b'"' | b'\'' | b'?') => *same as char,
        b'a' => '\x07',
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'v' => '\x0b',
        b'0' => '\0',
        _ => return None,
    };
    Some((character, 2))
}
