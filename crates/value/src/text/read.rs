//! Text to values.

use super::{check_xml, excerpt};
use crate::{Decimal, Mut, Owned, Value};
use splume_types::{Kind, Type};

/// Why some text is not a value of the type asked for.
#[derive(Debug)]
pub struct Misread {
    /// Where the part that failed starts.
    pub at: usize,
    /// The innermost attribute that was being read.
    pub attribute: Option<&'static str>,
    pub cause: String,
}

/// Reads a whole text as one value, with nothing but white space around it.
pub fn from_bytes(text: &[u8], place: Mut) -> Result<(), Misread> {
    let mut reader = Reader::new(text);
    reader.value(place)?;
    reader.skip_space();
    if reader.rest().is_empty() {
        Ok(())
    } else {
        Err(reader.fail(format!("`{}` is left over", excerpt(reader.rest()))))
    }
}

/// A position in a text.
pub struct Reader<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Reader { text, at: 0 }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline]
    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let taken = &rest[..rest.iter().position(|byte| !test(*byte)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    #[inline]
    pub fn skip_space(&mut self) {
        self.take_while(|byte| byte.is_ascii_whitespace() || byte == 0x0b);
    }

    /// Takes `byte` if it comes next, after any white space.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        self.skip_space();
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    pub fn fail(&self, cause: String) -> Misread {
        Misread { at: self.at, attribute: None, cause }
    }

    pub fn expected(&self, what: &str) -> Misread {
        let line = self.rest().split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        self.fail(match line {
            [] => format!("expected {what}, found nothing"),
            _ => format!("expected {what}, found `{}`", excerpt(line)),
        })
    }

    fn expect(&mut self, byte: u8) -> Result<(), Misread> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", byte as char))) }
    }

    fn word(&mut self) -> &'a [u8] {
        self.skip_space();
        self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// Reads a value into a place that holds the default.
    pub fn value(&mut self, mut place: Mut) -> Result<(), Misread> {
        self.skip_space();
        let ty = place.ty();
        match ty.kind() {
            Kind::Boolean | Kind::Enum(_) | Kind::Int { .. } | Kind::Float(_) => place.set(&self.scalar(ty)?),
            Kind::RString(_) | Kind::UString => {
                let bytes = self.quoted(false)?;
                match ty.kind() {
                    Kind::UString => place.set_bytes(String::from_utf8_lossy(&bytes).as_bytes()),
                    _ => place.set_bytes(&bytes),
                }
                self.at += usize::from(matches!(self.peek(), Some(b'r' | b'u')));
            }
            Kind::Decimal(_) => self.decimal(ty)?.store(place.reborrow()),
            Kind::Blob => place.set_bytes(&self.hexadecimal()?),
            Kind::Xml(_) => place.set_bytes(&self.xml()?),
            Kind::Complex(_) => {
                self.expect(b'(')?;
                self.value(place.reborrow().field(0))?;
                self.expect(b',')?;
                self.value(place.reborrow().field(1))?;
                self.expect(b')')?;
            }
            Kind::Optional(_) => {
                let start = self.at;
                if self.word() != b"null" {
                    self.at = start;
                    place.reborrow().field(0).set(&true.into());
                    self.value(place.reborrow().field(1))?;
                }
            }
            Kind::Timestamp => self.timestamp(place.reborrow())?,
            Kind::List(..) => self.enclosed(b"[]", |reader| reader.value(place.push()))?,
            Kind::Set(key, _) | Kind::Map(key, ..) => self.enclosed(b"{}", |reader| {
                let mut key = Owned::default_of(*key);
                reader.value(key.get_mut())?;
                let mut value = place.entry(key.get());
                value.reset();
                if matches!(ty.kind(), Kind::Map(..)) {
                    reader.expect(b':').and_then(|()| reader.value(value))
                } else {
                    Ok(())
                }
            })?,
            Kind::Tuple(attributes) => {
                self.expect(b'{')?;
                for (index, attribute) in attributes.iter().enumerate() {
                    let read = self.attribute(index > 0, &attribute.name, place.reborrow().field(index));
                    read.map_err(|error| Misread { attribute: error.attribute.or(Some(&attribute.name)), ..error })?;
                }
                self.expect(b'}')?;
            }
            _ => return Err(self.fail(format!("{} cannot be read from text", ty.with_article()))),
        }
        place.keep_bound();
        Ok(())
    }

    fn decimal(&mut self, ty: Type) -> Result<Decimal, Misread> {
        let start = self.at;
        // A decimal is spelt as a float is, whether or not a float could hold it.
        let spelt = self.float(64).map(|_| &self.text[start..self.at]);
        let cause = match spelt.and_then(|spelt| Decimal::parse(spelt, ty)) {
            Some(decimal) if decimal.number.is_finite() => return Ok(decimal),
            _ => spelt.map(|spelt| format!("{} is out of range for {}", excerpt(spelt), ty.with_article())),
        };
        self.at = start;
        Err(cause.map_or_else(|| self.expected(&ty.with_article()), |cause| self.fail(cause)))
    }

    fn hexadecimal(&mut self) -> Result<Vec<u8>, Misread> {
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        match self.take_while(|byte| byte.is_ascii_hexdigit()).as_chunks() {
            (pairs, []) => Ok(pairs.iter().map(|[high, low]| digit(*high) << 4 | digit(*low)).collect()),
            _ => Err(self.expected("a blob's second hex digit")),
        }
    }

    fn xml(&mut self) -> Result<Vec<u8>, Misread> {
        let (at, document) = (self.at, self.quoted(false)?);
        self.at += usize::from(self.peek() == Some(b'x'));
        match check_xml(&document) {
            // The default value is empty, and must be read as it was written.
            Err(cause) if !document.is_empty() => {
                Err(Misread { at, ..self.fail(format!("the xml is not well formed: {cause}")) })
            }
            _ => Ok(document),
        }
    }

    fn attribute(&mut self, after_comma: bool, name: &str, place: Mut) -> Result<(), Misread> {
        if after_comma {
            self.expect(b',')?;
        }
        let start = self.at;
        if self.word() != name.as_bytes() {
            self.at = start;
            return Err(self.expected(&format!("`{name}=`")));
        }
        self.expect(b'=')?;
        self.value(place)
    }

    fn enclosed(
        &mut self,
        brackets: &[u8; 2],
        mut part: impl FnMut(&mut Self) -> Result<(), Misread>,
    ) -> Result<(), Misread> {
        self.expect(brackets[0])?;
        if self.eat(brackets[1]) {
            return Ok(());
        }
        loop {
            part(self)?;
            if !self.eat(b',') {
                return self.expect(brackets[1]);
            }
        }
    }

    fn timestamp(&mut self, mut place: Mut) -> Result<(), Misread> {
        self.expect(b'(')?;
        self.value(place.reborrow().field(0))?;
        self.expect(b',')?;
        self.value(place.reborrow().field(1))?;
        if place.get().field(1).int() >= 1_000_000_000 {
            return Err(self.fail("a timestamp's nanoseconds must be under 1000000000".into()));
        }
        if self.eat(b',') {
            self.value(place.field(2))?;
        }
        self.expect(b')')
    }

    /// A boolean, an enumeration's value, an integer or a float. On failure nothing is taken.
    pub fn scalar(&mut self, ty: Type) -> Result<Value, Misread> {
        let start = self.at;
        let position = |names: &[&str], word: &[u8]| names.iter().position(|name| name.as_bytes() == word);
        let value = match ty.kind() {
            Kind::Boolean => position(&["false", "true"], self.word()).map(|at| Some(Value::Int(at as i64))),
            Kind::Enum(names) => {
                let word = self.word();
                names.iter().position(|name| name.as_bytes() == word).map(|at| Some(Value::Int(at as i64)))
            }
            Kind::Float(bits) => self.float(*bits),
            _ => self.integer(ty),
        };
        let taken = &self.text[start..self.at];
        match value {
            Some(Some(value)) => Ok(value),
            failed => {
                self.at = start;
                Err(match failed {
                    Some(_) => self.fail(format!("{} is out of range for {}", excerpt(taken), ty.with_article())),
                    None => self.expected(&ty.with_article()),
                })
            }
        }
    }

    /// `None` if there is no number, and `Some(None)` if it does not fit.
    fn integer(&mut self, ty: Type) -> Option<Option<Value>> {
        let negative = self.peek() == Some(b'-');
        self.at += usize::from(negative || self.peek() == Some(b'+'));
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let magnitude =
            digits.iter().try_fold(0u64, |n, digit| n.checked_mul(10)?.checked_add(u64::from(digit - b'0')));
        let bits = 8 * ty.size() as u32;
        // C++ streams let a negative number wrap in an unsigned type, except in the one-byte one.
        let most = match (ty.is_signed(), negative) {
            (true, _) => (1 << (bits - 1)) - u64::from(!negative),
            (false, true) if bits == 8 => 0,
            (false, _) => u64::MAX >> (64 - bits),
        };
        let signed = |n: u64| if negative { (n as i64).wrapping_neg() } else { n as i64 };
        (!digits.is_empty()).then(|| magnitude.filter(|n| *n <= most).map(|n| Value::wrapped(signed(n), ty)))
    }

    fn float(&mut self, bits: u32) -> Option<Option<Value>> {
        let rest = self.rest();
        // The words `nan` and `inf` are written, but not read.
        rest.iter().find(|byte| !b"+-".contains(byte)).filter(|byte| byte.is_ascii_digit() || **byte == b'.')?;
        let (x, length) = match bits {
            32 => fast_float2::parse_partial::<f32, _>(rest).map(|(x, length)| (f64::from(x), length)).ok()?,
            _ => fast_float2::parse_partial::<f64, _>(rest).ok()?,
        };
        self.at += length;
        Some(x.is_finite().then_some(Value::Float(x)))
    }

    /// A string in either kind of quotes. With `doubling`, two quotes stand for one, as in CSV.
    pub fn quoted(&mut self, doubling: bool) -> Result<Vec<u8>, Misread> {
        let Some(quote @ (b'"' | b'\'')) = self.peek() else { return Err(self.expected("a string in quotes")) };
        let (mut at, mut bytes) = (self.at + 1, Vec::new());
        while let Some(found) = self.text.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
            bytes.extend_from_slice(&self.text[at..at + found]);
            at += found;
            if self.text[at] == b'\\' {
                at += escape(&self.text[at..], &mut bytes);
            } else if doubling && self.text.get(at + 1) == Some(&quote) {
                bytes.push(quote);
                at += 2;
            } else {
                self.at = at + 1;
                return Ok(bytes);
            }
        }
        Err(self.fail(format!("the quote {} that opens here is never closed", quote as char)))
    }
}

/// Appends what the escape at the start of `text` stands for, and gives its length. An unknown one stands for itself.
fn escape(text: &[u8], out: &mut Vec<u8>) -> usize {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0u16, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    if let Some(Ok(character)) = unit(0).and_then(|first| char::decode_utf16([first].into_iter().chain(unit(6))).next())
    {
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        return 6 * character.len_utf16();
    }
    let known = text.get(1).and_then(|letter| b"\"'?\\abfnrtv0".iter().position(|known| known == letter));
    out.push(known.map_or(b'\\', |index| b"\"'?\\\x07\x08\x0c\n\r\t\x0b\0"[index]));
    1 + usize::from(known.is_some())
}
