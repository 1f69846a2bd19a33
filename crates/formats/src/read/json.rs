//! JSON Lines: one object on each line, read straight into a tuple.

use super::{BadRow, set_string, time};
use splume_types::{Kind, Type};
use splume_value::text::{self, Misread, Reader, excerpt};
use splume_value::{Mut, Owned, Value};
use std::borrow::Cow;

const DEEPEST: usize = 1000;

pub type Read<T = ()> = Result<T, Misread>;

pub(super) fn row(text: &[u8], start: usize, row: Mut) -> Result<usize, BadRow> {
    let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length + 1);
    let mut json = Json(Reader { text: &text[..end], at: start });
    let read = match super::check_utf8(&text[start..end]) {
        Ok(()) => json.value(row).and_then(|()| json.peek().map_or(Ok(()), |_| Err(json.0.expected("the line's end")))),
        Err(error) => Err(json.0.fail(format!("byte {} of the line is not UTF-8", error.valid_up_to() + 1))),
    };
    read.map(|()| end).map_err(|misread| BadRow {
        attribute: misread.attribute,
        resume: end,
        ..BadRow::new(text, start, misread.cause)
    })
}

/// A place in JSON text, for readers that have types of their own.
pub struct Json<'a>(pub Reader<'a>);

impl<'a> Json<'a> {
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        self.0.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n'));
        self.0.peek()
    }

    #[inline(always)]
    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.peek().is_some() && self.0.rest().starts_with(word.as_bytes());
        self.0.at += if found { word.len() } else { 0 };
        found
    }

    #[inline(always)]
    fn expect(&mut self, word: &str, what: &str) -> Read {
        if self.eat(word) { Ok(()) } else { Err(self.0.expected(what)) }
    }

    #[inline(always)]
    pub fn key(&mut self) -> Read<Cow<'a, [u8]>> {
        let key = self.string("a key in double quotes")?;
        self.expect(":", "`:`").map(|()| key)
    }

    #[inline]
    pub fn parts(&mut self, [open, close]: [&str; 2], what: &str, mut part: impl FnMut(&mut Self) -> Read) -> Read {
        self.expect(open, what)?;
        let mut more = !self.eat(close);
        while more {
            part(self)?;
            more = self.eat(",");
            if !more && !self.eat(close) {
                return Err(self.0.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    /// Reads a value into a place that holds the default.
    pub fn value(&mut self, mut place: Mut) -> Read {
        let ty = place.ty();
        match *ty.kind() {
            Kind::Optional(_) if self.eat("null") => {}
            Kind::Optional(_) => {
                place.reborrow().field(0).set(&Value::Int(1));
                self.value(place.field(1))?;
            }
            Kind::Boolean if self.eat("true") => place.set(&Value::Int(1)),
            Kind::Boolean => self.expect("false", "`true` or `false`")?,
            Kind::Int { .. } | Kind::Float(_) | Kind::Decimal(_) => self.number(place)?,
            Kind::Tuple(_) => self.object(place)?,
            Kind::List(_, bound) => {
                self.parts(["[", "]"], "an array", |json| json.value(place.push()))?;
                self.fits(&place, bound)?;
            }
            Kind::Set(element, bound) => {
                self.parts(["[", "]"], "an array", |json| {
                    let mut element = Owned::default_of(element);
                    json.value(element.get_mut()).map(|()| _ = place.entry(element.get()))
                })?;
                self.fits(&place, bound)?;
            }
            Kind::Map(key, _, bound) => {
                self.parts(["{", "}"], "an object", |json| json.entry(key, &mut place))?;
                self.fits(&place, bound)?;
            }
            _ => {
                let text = self.string("a string")?;
                from_string(&text, place).map_err(|cause| self.0.fail(cause))?;
            }
        }
        Ok(())
    }

    fn fits(&self, place: &Mut, bound: Option<u32>) -> Read {
        match bound.filter(|bound| place.get().elements().len() > *bound as usize) {
            Some(bound) => Err(self.0.fail(format!("there are more than the {bound} elements that the type holds"))),
            None => Ok(()),
        }
    }

    fn repeated(&self, key: &[u8]) -> Misread {
        self.0.fail(format!("the key \"{}\" is repeated", excerpt(key)))
    }

    fn entry(&mut self, key: Type, map: &mut Mut) -> Read {
        let (text, mut key) = (self.key()?, Owned::default_of(key));
        from_string(&text, key.get_mut()).map_err(|cause| self.0.fail(cause))?;
        if map.get().find(key.get()).is_some() { Err(self.repeated(&text)) } else { self.value(map.entry(key.get())) }
    }

    fn object(&mut self, mut place: Mut) -> Read {
        let attributes = place.ty().attributes();
        let (mut seen, mut likely) = (vec![false; attributes.len()], 0);
        let within =
            |index: usize, it: Misread| Misread { attribute: it.attribute.or(Some(&attributes[index].name)), ..it };
        self.parts(["{", "}"], "an object", |json| {
            let key = json.key()?;
            let mut order = (likely..attributes.len()).chain(0..likely);
            let Some(index) = order.find(|index| attributes[*index].name.as_bytes() == &*key) else {
                return json.skip();
            };
            likely = index + 1;
            let repeated = std::mem::replace(&mut seen[index], true);
            let read = if repeated { Err(json.repeated(&key)) } else { json.value(place.reborrow().field(index)) };
            read.map_err(|misread| within(index, misread))
        })?;
        let is_missing = |index: &usize| !seen[*index] && !matches!(attributes[*index].ty.kind(), Kind::Optional(_));
        match (0..attributes.len()).find(is_missing) {
            Some(index) => Err(within(index, self.0.fail("its key is missing, and it is not optional".into()))),
            None => Ok(()),
        }
    }

    fn number(&mut self, mut place: Mut) -> Read {
        let ty = place.ty();
        let mut number = self.numeral().ok_or_else(|| self.0.expected(&ty.with_article()))?;
        let fail = |cause: &str| self.0.fail(format!("{} {cause} {}", excerpt(number), ty.with_article()));
        if let Kind::Int { signed, .. } = ty.kind() {
            if number.iter().any(|byte| b".eE".contains(byte)) {
                return Err(fail("has a fraction or an exponent, so it is not"));
            } else if number == b"-0" {
                number = b"0";
            } else if !signed && number[0] == b'-' {
                return Err(fail("is out of range for"));
            }
        }
        Reader::new(number).value(place.reborrow())
    }

    /// Takes a number, if one comes next.
    #[inline]
    pub fn numeral(&mut self) -> Option<&'a [u8]> {
        self.peek();
        let mut reader = Reader::new(self.0.rest());
        let take =
            |reader: &mut Reader, bytes: &[u8]| reader.peek().filter(|it| bytes.contains(it)).map(|_| reader.at += 1);
        let digits = |reader: &mut Reader| reader.take_while(|byte| byte.is_ascii_digit()).first().map(drop);
        take(&mut reader, b"-");
        take(&mut reader, b"0").or_else(|| digits(&mut reader))?;
        if take(&mut reader, b".").is_some() {
            digits(&mut reader)?;
        }
        if take(&mut reader, b"eE").is_some() {
            take(&mut reader, b"+-");
            digits(&mut reader)?;
        }
        if reader.peek().is_some_and(|byte| byte.is_ascii_alphanumeric()) {
            return None;
        }
        self.0.at += reader.at;
        Some(&reader.text[..reader.at])
    }

    #[inline(always)]
    pub fn string(&mut self, what: &str) -> Read<Cow<'a, [u8]>> {
        self.expect("\"", what)?;
        let text = self.0.take_while(is_plain);
        if self.0.peek() != Some(b'"') {
            return self.escaped_string(text);
        }
        self.0.at += 1;
        Ok(text.into())
    }

    /// The rest of a string that begins with `start`.
    fn escaped_string(&mut self, start: &[u8]) -> Read<Cow<'a, [u8]>> {
        let mut text = start.to_vec();
        loop {
            match self.0.peek() {
                Some(b'"') => break,
                Some(b'\\') => text.extend_from_slice(self.escape()?.encode_utf8(&mut [0; 4]).as_bytes()),
                None | Some(b'\n' | b'\r') => return Err(self.0.fail("the line ends inside a string".into())),
                Some(byte) => return Err(self.0.fail(format!("a string must write this character as \\u{byte:04x}"))),
            }
            text.extend_from_slice(self.0.take_while(is_plain));
        }
        self.0.at += 1;
        Ok(text.into())
    }

    /// Half of a surrogate pair is well formed, and stands for no character.
    fn escape(&mut self) -> Read<char> {
        let rest = self.0.rest();
        let unit = |at: usize| {
            let digits = rest.get(at..at + 6)?.strip_prefix(b"\\u")?;
            digits.iter().try_fold(0u16, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
        };
        if let Some(decoded) = unit(0).and_then(|first| char::decode_utf16([first].into_iter().chain(unit(6))).next()) {
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            self.0.at += 6 * character.len_utf16();
            return Ok(character);
        }
        let known = rest.get(1).and_then(|letter| b"\"\\/bfnrt".iter().position(|known| known == letter));
        let index = known.ok_or_else(|| self.0.expected("one of JSON's escapes"))?;
        self.0.at += 2;
        Ok(b"\"\\/\x08\x0c\n\r\t"[index].into())
    }

    /// Passes over any value. It keeps its own stack, since the input decides how deep that goes.
    pub fn skip(&mut self) -> Read {
        let mut closers = Vec::new();
        loop {
            let closer = [("{", "}"), ("[", "]")].into_iter().find(|(open, _)| self.eat(open)).map(|pair| pair.1);
            let opened = closer.filter(|closer| !self.eat(closer));
            closers.extend(opened);
            if closers.len() >= DEEPEST {
                return Err(self.0.fail(format!("values are nested more than {DEEPEST} deep")));
            } else if closer.is_none() && self.peek() == Some(b'"') {
                self.string("")?;
            } else if closer.is_none()
                && self.numeral().is_none()
                && !["true", "false", "null"].iter().any(|it| self.eat(it))
            {
                return Err(self.0.expected("a value"));
            }
            while opened.is_none() && (closers.is_empty() || !self.eat(",")) {
                let Some(closer) = closers.pop() else { return Ok(()) };
                self.expect(closer, "`,` or a closing bracket")?;
            }
            if closers.last() == Some(&"}") {
                self.key()?;
            }
        }
    }
}

#[inline(always)]
fn is_plain(byte: u8) -> bool {
    !matches!(byte, ..0x20 | b'"' | b'\\')
}

/// A value that JSON holds as a string, or any map's key.
fn from_string(string: &[u8], place: Mut) -> Result<(), String> {
    match place.ty().kind() {
        Kind::RString(_) | Kind::UString => {
            set_string(place, string);
            Ok(())
        }
        Kind::Timestamp => time::read(string, place),
        _ => text::from_bytes(string, place).map_err(|misread| misread.cause),
    }
}
