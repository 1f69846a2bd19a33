//! The text that takes the place of a match, in each dialect's own notation.

use super::{Dialect, Pattern};
use crate::Fault;
use crate::functions::within_limit;

/// Appends the replacement for the pattern's last match in `text`.
pub fn write(template: &[u8], pattern: &Pattern, text: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    let mut writer = Writer { rest: template, pattern, text, out, case: None, next_case: None, muted: false };
    match pattern.dialect {
        Dialect::Posix => writer.posix(),
        Dialect::Icu => writer.icu(),
        Dialect::Perl { .. } => writer.perl(false, 0),
    }
}

#[derive(Clone, Copy)]
enum Case {
    Lower,
    Upper,
}

struct Writer<'a> {
    rest: &'a [u8],
    pattern: &'a Pattern,
    text: &'a [u8],
    out: &'a mut Vec<u8>,
    /// Set by Perl's `\L` and `\U`.
    case: Option<Case>,
    /// Set by `\l` and `\u`, for one character.
    next_case: Option<Case>,
    /// Set in the branch of a condition that is not taken.
    muted: bool,
}

impl<'a> Writer<'a> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, start: &[u8]) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    /// Up to `most` digits.
    fn number(&mut self, radix: u32, most: usize) -> Option<usize> {
        let count = self.rest.iter().take(most).take_while(|byte| char::from(**byte).is_digit(radix)).count();
        usize::from_str_radix(str::from_utf8(self.rest.split_off(..count)?).ok()?, radix).ok()
    }

    /// A group's number or name in braces. An unknown name is a group that does not exist.
    fn braced(&mut self) -> Option<usize> {
        let inside = self.rest.strip_prefix(b"{")?;
        let (name, rest) = inside.split_at(inside.iter().position(|byte| *byte == b'}')?);
        self.rest = &rest[1..];
        let number = str::from_utf8(name).ok().and_then(|name| name.parse().ok());
        Some(number.or_else(|| self.pattern.group_named(name)).unwrap_or(usize::MAX))
    }

    fn group(&self, number: usize) -> Option<&'a [u8]> {
        self.pattern.groups.get(number)?.clone().map(|range| &self.text[range])
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if self.muted || bytes.is_empty() {
            return Ok(());
        }
        let start = self.out.len();
        self.out.extend_from_slice(bytes);
        for (case, end) in [(self.case, self.out.len()), (self.next_case.take(), start + 1)] {
            match case {
                Some(Case::Lower) => self.out[start..end].make_ascii_lowercase(),
                Some(Case::Upper) => self.out[start..end].make_ascii_uppercase(),
                None => {}
            }
        }
        within_limit(self.out.len().saturating_sub(self.text.len()) as u64, 1)
    }

    fn put_code(&mut self, code: usize) -> Result<(), Fault> {
        match self.pattern.dialect {
            Dialect::Perl { unicode: false } => self.put(&[code as u8]),
            _ => self.put(char::from_u32(code as u32).unwrap_or('\u{fffd}').encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }

    fn put_existing(&mut self, number: usize) -> Result<(), Fault> {
        match self.pattern.groups.len() {
            count if number < count => self.put(self.group(number).unwrap_or_default()),
            count => {
                Err(Fault::new(format!("the replacement names a group that the match lacks: it has {}", count - 1)))
            }
        }
    }

    fn posix(&mut self) -> Result<(), Fault> {
        while let Some(byte) = self.next() {
            match (byte, self.rest.first()) {
                (b'\\', Some(digit @ b'1'..=b'9')) => self.put_existing(usize::from(digit - b'0'))?,
                (b'\\', Some(b'\\')) => self.out.push(b'\\'),
                _ => {
                    self.out.push(byte);
                    continue;
                }
            }
            self.next();
        }
        Ok(())
    }

    fn icu(&mut self) -> Result<(), Fault> {
        while let Some(byte) = self.next() {
            match byte {
                b'\\' if self.eat(b"u") => self.number(16, 4).map_or(Ok(()), |code| self.put_code(code))?,
                b'\\' if self.eat(b"U") => self.number(16, 8).map_or(Ok(()), |code| self.put_code(code))?,
                b'\\' => self.out.extend(self.rest.split_off_first()),
                b'$' => {
                    let digits = if self.pattern.groups.len() > 10 { 2 } else { 1 };
                    match self.braced().or_else(|| self.number(10, digits)) {
                        Some(number) => self.put_existing(number)?,
                        None => self.out.push(b'$'),
                    }
                }
                _ => self.out.push(byte),
            }
        }
        Ok(())
    }

    /// Goes on up to a `)`, or in a condition's first branch a `:`. Parentheses only group, and are not written.
    fn perl(&mut self, in_branch: bool, depth: usize) -> Result<(), Fault> {
        if depth > 100 {
            return Err(Fault::new("the replacement is nested too deeply"));
        }
        while self.rest.first().is_some_and(|byte| *byte != b')' && !(in_branch && *byte == b':')) {
            match self.next().unwrap_or_default() {
                b'$' => self.perl_variable()?,
                b'\\' => self.perl_escape()?,
                b'(' => {
                    self.perl(false, depth + 1)?;
                    self.next();
                }
                b'?' if let Some(number) = self.braced().or_else(|| self.number(10, 2)) => {
                    let (muted, took_part) = (self.muted, self.group(number).is_some());
                    self.muted = muted || !took_part;
                    self.perl(true, depth + 1)?;
                    if self.eat(b":") {
                        self.muted = muted || took_part;
                        self.perl(in_branch, depth + 1)?;
                    }
                    self.muted = muted;
                }
                byte => self.put(&[byte])?,
            }
        }
        Ok(())
    }

    fn perl_variable(&mut self) -> Result<(), Fault> {
        let whole = self.pattern.groups[0].clone().unwrap_or_default();
        let number = if self.eat(b"&") || self.eat(b"MATCH") {
            Some(0)
        } else if self.eat(b"`") || self.eat(b"PREMATCH") {
            return self.put(&self.text[..whole.start]);
        } else if self.eat(b"'") || self.eat(b"POSTMATCH") {
            return self.put(&self.text[whole.end..]);
        } else if self.eat(b"+") {
            self.braced().or(Some(self.pattern.groups.len() - 1))
        } else if self.eat(b"$") {
            None
        } else {
            self.braced().or_else(|| self.number(10, 9))
        };
        self.put(number.map_or(b"$", |number| self.group(number).unwrap_or_default()))
    }

    fn perl_escape(&mut self) -> Result<(), Fault> {
        match self.next().unwrap_or(b'\\') {
            b'L' => self.case = Some(Case::Lower),
            b'U' => self.case = Some(Case::Upper),
            b'E' => self.case = None,
            b'l' => self.next_case = Some(Case::Lower),
            b'u' => self.next_case = Some(Case::Upper),
            digit @ b'1'..=b'9' => self.put(self.group(usize::from(digit - b'0')).unwrap_or_default())?,
            b'0' => {
                let code = self.number(8, 3);
                self.put_code(code.unwrap_or(0))?;
            }
            b'x' => {
                let braced = self.eat(b"{");
                let code = self.number(16, if braced { 8 } else { 2 });
                _ = braced && self.eat(b"}");
                self.put_code(code.unwrap_or(b'x'.into()))?;
            }
            other => {
                let control = b"aefnrtv".iter().position(|letter| *letter == other);
                self.put(&[control.map_or(other, |index| b"\x07\x1b\x0c\n\r\t\x0b"[index])])?;
            }
        }
        Ok(())
    }
}
