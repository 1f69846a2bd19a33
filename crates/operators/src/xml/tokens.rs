//! Cuts XML that arrives in pieces into whole tokens, looking at each byte once however small the pieces are.

use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    Text,
    Tag,
    CData,
    Comment,
    Instruction,
    DocType,
}

/// How each kind of markup opens and closes. One with no closing ends at the first `>` outside quotes.
const MARKUP: [(Token, &[u8], &[u8]); 4] = [
    (Token::Comment, b"<!--", b"-->"),
    (Token::CData, b"<![CDATA[", b"]]>"),
    (Token::Instruction, b"<?", b"?>"),
    (Token::DocType, b"<!DOCTYPE", b""),
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tokens {
    bytes: Vec<u8>,
    /// Where the next token starts, and how much of it has been searched for its end.
    start: usize,
    searched: usize,
    /// What closes the quotation that the search has stopped in; `-` for a comment in a `DOCTYPE`.
    quote: Option<u8>,
    in_subset: bool,
}

pub(super) fn is_name(name: &str) -> bool {
    let starts = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b':' | 128..);
    let continues = |byte: &u8| starts(byte) || matches!(byte, b'0'..=b'9' | b'-' | b'.');
    name.as_bytes().split_first().is_some_and(|(first, rest)| starts(first) && rest.iter().all(continues))
}

impl Tokens {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.extend_from_slice(bytes);
    }

    /// What has come and is not yet a token.
    pub(super) fn pending(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub(super) fn bytes(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }

    pub(super) fn skip(&mut self, count: usize) {
        (self.start, self.searched, self.quote, self.in_subset) = (self.start + count, 0, None, false);
    }

    /// The next token and where its content lies, or `None` if more must come first. An error skips a byte.
    pub(super) fn next(&mut self) -> Result<Option<(Token, Range<usize>)>, &'static str> {
        let pending = self.pending();
        let (token, opening, closing): (_, &[u8], &[u8]) = match pending {
            [] | [b'<'] => return Ok(None),
            [b'<', b'!' | b'?', ..] => match MARKUP.iter().find(|(_, opening, _)| pending.starts_with(opening)) {
                Some(markup) => *markup,
                None if MARKUP.iter().any(|(_, opening, _)| opening.starts_with(pending)) => return Ok(None),
                None => {
                    self.skip(1);
                    return Err("`<!` starts no comment, CDATA section or DOCTYPE");
                }
            },
            [b'<', ..] => (Token::Tag, b"<", b""),
            _ => (Token::Text, b"", b""),
        };
        let (size, from) = (pending.len(), self.searched.saturating_sub(closing.len()).max(opening.len()));
        let (end, closing) = match token {
            Token::Text => (memchr(b'<', &pending[from..]).map(|at| from + at), 0),
            Token::Tag => (self.tag_end(from)?, 1),
            Token::DocType => (self.doctype_end(from), 1),
            _ => (memmem::find(&pending[from..], closing).map(|at| from + at), closing.len()),
        };
        let Some(end) = end else {
            self.searched = size;
            return Ok(None);
        };
        let content = self.start + opening.len()..self.start + end;
        self.skip(end + closing);
        Ok(Some((token, content)))
    }

    fn tag_end(&mut self, from: usize) -> Result<Option<usize>, &'static str> {
        for (at, byte) in (from..).zip(&self.bytes[self.start + from..]) {
            match (byte, self.quote) {
                (b'<', _) => {
                    self.skip(at);
                    return Err("a tag has a `<` in it; in text, that is written `&lt;`");
                }
                (b'>', None) => return Ok(Some(at)),
                (b'"' | b'\'', None) => self.quote = Some(*byte),
                (_, Some(quote)) if quote == *byte => self.quote = None,
                _ => {}
            }
        }
        Ok(None)
    }

    fn doctype_end(&mut self, from: usize) -> Option<usize> {
        let pending = &self.bytes[self.start..];
        for at in from..pending.len() {
            match (pending[at], self.quote) {
                (_, Some(b'-')) => self.quote = self.quote.filter(|_| !pending[..=at].ends_with(b"-->")),
                (byte, Some(quote)) => self.quote = (byte != quote).then_some(quote),
                (byte @ (b'"' | b'\''), None) => self.quote = Some(byte),
                (b'-', None) if pending[..=at].ends_with(b"<!--") => self.quote = Some(b'-'),
                (byte @ (b'[' | b']'), None) => self.in_subset = byte == b'[',
                (b'>', None) if !self.in_subset => return Some(at),
                _ => {}
            }
        }
        None
    }
}
