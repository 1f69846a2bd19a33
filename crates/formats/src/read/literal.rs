//! SPL's literals in a file, and the `txt` format, whose rows are tuple literals.

use super::BadRow;
use crate::lines;
use splume_types::Kind;
use splume_value::text::{Misread, Reader};
use splume_value::{Mut, Value};

/// Reads a literal into a place that holds the default. Unlike a cast, a file may spell out `nan` and `inf`.
pub(super) fn value(reader: &mut Reader, mut place: Mut) -> Result<(), Misread> {
    if matches!(place.ty().kind(), Kind::Float(_))
        && let Some((length, special)) = special_float(reader.rest())
    {
        reader.at += length;
        place.set(&Value::Float(special));
        return Ok(());
    }
    reader.value(place)
}

fn special_float(text: &[u8]) -> Option<(usize, f64)> {
    let signed = usize::from(matches!(text.first()?, b'-' | b'+'));
    text.get(signed).filter(|byte| byte.is_ascii_alphabetic())?;
    let words = [("infinity", f64::INFINITY), ("inf", f64::INFINITY), ("nan", f64::NAN)];
    let is_next =
        |word: &str| text[signed..].get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
    let (word, magnitude) = words.into_iter().find(|(word, _)| is_next(word))?;
    Some((signed + word.len(), if text[0] == b'-' { -magnitude } else { magnitude }))
}

/// A literal that starts at `start` is wrong.
pub(super) fn bad_row(text: &[u8], start: usize, misread: Misread) -> BadRow {
    let mut rest = Reader { text, at: misread.at.min(text.len()) };
    rest.skip_space();
    let unfinished = rest.peek().is_none_or(|byte| b"\"'".contains(&byte) && rest.quoted(false).is_err());
    BadRow { attribute: misread.attribute, unfinished, reach: rest.at, ..BadRow::new(text, start, misread.cause) }
}

pub(super) fn row(text: &[u8], start: usize, mut row: Mut) -> Result<usize, BadRow> {
    let mut reader = Reader { text, at: start };
    let expect = |reader: &mut Reader, byte: u8| match reader.eat(byte) {
        true => Ok(()),
        false => Err(bad_row(text, start, reader.expected(&format!("`{}`", byte as char)))),
    };
    expect(&mut reader, b'{')?;
    for (index, attribute) in row.ty().attributes().iter().enumerate() {
        if index > 0 {
            expect(&mut reader, b',').map_err(|bad| bad.within(&attribute.name))?;
        }
        reader.skip_space();
        let at = reader.at;
        let read = name(&mut reader, &attribute.name).and_then(|()| value(&mut reader, row.reborrow().field(index)));
        read.map_err(|misread| {
            BadRow { at, resume: lines::resume(text, start), ..bad_row(text, at, misread) }.within(&attribute.name)
        })?;
    }
    expect(&mut reader, b'}')?;
    Ok(reader.at)
}

/// Takes `name=`, which may be left out.
fn name(reader: &mut Reader, name: &str) -> Result<(), Misread> {
    let start = reader.at;
    let word = reader.take_while(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte));
    let named = reader.eat(b'=');
    if named && word == name.as_bytes() {
        reader.skip_space();
        return Ok(());
    }
    reader.at = start;
    if named { Err(reader.expected(&format!("`{name}=`"))) } else { Ok(()) }
}
