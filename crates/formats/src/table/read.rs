//! The general reader of a table's rows, which defines what each means.

use super::{Column, Form, cell};
use crate::read::BadRow;
use crate::read::json::{Json, Read};
use crate::rfc4180::Fields;
use crate::{Format, Layout, lines};
use splume_types::{Class, Kind};
use splume_value::Mut;
use splume_value::text::Reader;
use std::borrow::Cow;

/// Reads the first row at or after `at` of a chunk, and says where it starts and ends; `None` if there is no other.
pub fn read_row(
    layout: &Layout,
    columns: &[Column],
    text: &[u8],
    at: usize,
    mut row: Mut,
) -> Result<Option<[usize; 2]>, BadRow> {
    if layout.format.is_container() {
        row.reset();
        return (at < text.len()).then(|| crate::packed::read_row(text, at, row).map(|end| [at, end])).transpose();
    }
    // A table of one column writes NULL as an empty line.
    let has_empty_rows = layout.columns.len() == 1 && row.get().field(0).ty().is(Class::Optional);
    // A spreadsheet program saves an empty row as separators alone, which is no row where a column cannot be NULL.
    let is_filler = |byte: u8| {
        layout.format == Format::Csv
            && byte == layout.separator
            && row.ty().attributes().iter().any(|it| !it.ty.is(Class::Optional))
    };
    let is_blank = |byte: &u8| {
        byte.is_ascii_whitespace() && (*byte != layout.separator || layout.format == Format::Json) || is_filler(*byte)
    };
    let mut start = at;
    while !has_empty_rows && text[start..].first().is_some_and(is_blank) {
        if !text[start..lines::end(text, start)].iter().all(is_blank) {
            break;
        }
        start = lines::next(text, start).unwrap_or(text.len());
    }
    if start == text.len() {
        return Ok(None);
    }
    row.reset();
    let end = match layout.format {
        Format::Json => json_row(columns, text, start, row)?,
        _ => csv_row(layout, columns, text, start, row)?,
    };
    Ok(Some([start, end]))
}

fn blame(column: &Column, cause: &str) -> String {
    format!("cannot read the column `{}`: {cause}", column.name)
}

fn csv_row(layout: &Layout, columns: &[Column], text: &[u8], start: usize, mut row: Mut) -> Result<usize, BadRow> {
    let (mut fields, mut count, mut problem) = (Fields::new(text, start, layout.separator), 0, None);
    for field in &mut fields {
        let (field, index) = (field?, layout.columns.get(count).filter(|it| **it != Layout::IGNORED));
        count += 1;
        let Some(index) = index.map(|index| *index as usize).filter(|_| problem.is_none()) else { continue };
        let (column, place) = (&columns[index], row.reborrow().field(index));
        let (ty, is_optional) = (place.ty().required(), place.ty().is(Class::Optional));
        let is_null = if ty.is(Class::String) {
            field.text.is_empty() && !field.is_quoted
        } else {
            field.text.trim_ascii().is_empty()
        };
        let mut value = Cow::from(&*field.text);
        // Where fields are parted by semicolons, the comma is the decimal point.
        if layout.separator == b';' && (ty.is(Class::Float) || matches!(column.form, Form::Decimal { .. })) {
            value = value.iter().map(|byte| if *byte == b',' { b'.' } else { *byte }).collect();
        }
        let cause = match is_null {
            true => (!is_optional).then(|| "it is empty, and cannot be NULL".into()),
            false => cell::read(&column.form, &value, cell::filled(place))
                .is_none()
                .then(|| cell::complaint(&column.form, ty, &field.text)),
        };
        problem = cause.map(|cause| (field.at, blame(column, &cause)));
    }
    if count != layout.columns.len() {
        let noun = if count == 1 { "field" } else { "fields" };
        problem = Some((start, format!("the row has {count} {noun}, but the header has {}", layout.columns.len())));
    }
    problem.map_or(Ok(fields.at), |(at, cause)| Err(BadRow { resume: fields.at, ..BadRow::new(text, at, cause) }))
}

fn json_row(columns: &[Column], text: &[u8], start: usize, row: Mut) -> Result<usize, BadRow> {
    let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length + 1);
    let (mut json, mut blamed) = (Json(Reader { text: &text[..end], at: start }), None);
    let read = match crate::read::check_utf8(&text[start..end]) {
        Ok(()) => object(&mut json, columns, row, &mut blamed)
            .and_then(|()| json.peek().map_or(Ok(()), |_| Err(json.0.expected("the line's end")))),
        Err(error) => Err(json.0.fail(format!("byte {} of the line is not UTF-8", error.valid_up_to() + 1))),
    };
    read.map(|()| end).map_err(|misread| {
        let cause = blamed.map_or(misread.cause.clone(), |column| blame(column, &misread.cause));
        BadRow { resume: end, ..BadRow::new(text, start, cause) }
    })
}

/// `blamed` gets the innermost column that a mistake is in.
fn object<'c>(json: &mut Json, columns: &'c [Column], mut row: Mut, blamed: &mut Option<&'c Column>) -> Read {
    let (seen, mut likely) = (&mut [false; 64][..], 0);
    let mut many = vec![false; if columns.len() > seen.len() { columns.len() } else { 0 }];
    let seen = if many.is_empty() { seen } else { &mut many[..] };
    json.parts(["{", "}"], "an object", |json| {
        let key = json.key()?;
        let exact = (likely..columns.len()).chain(0..likely).find(|at| columns[*at].name.as_bytes() == &*key);
        let similar = || columns.iter().position(|it| it.name.as_bytes().eq_ignore_ascii_case(&key));
        let Some(index) = exact.or_else(similar) else { return json.skip() };
        likely = index + 1;
        let read = match std::mem::replace(&mut seen[index], true) {
            true => Err(json.0.fail("its key is repeated".into())),
            false => value(json, &columns[index].form, row.reborrow().field(index), blamed),
        };
        read.inspect_err(|_| _ = blamed.get_or_insert(&columns[index]))
    })?;
    *blamed = (0..columns.len())
        .find(|at| !seen[*at] && !row.get().field(*at).ty().is(Class::Optional))
        .map(|at| &columns[at]);
    blamed.map_or(Ok(()), |_| Err(json.0.fail("its key is missing, and it cannot be NULL".into())))
}

fn value<'c>(json: &mut Json, form: &'c Form, place: Mut, blamed: &mut Option<&'c Column>) -> Read {
    if json.peek() == Some(b'n') && json.eat("null") {
        return if place.ty().is(Class::Optional) { Ok(()) } else { Err(json.0.fail("it cannot be NULL".into())) };
    }
    let mut place = cell::filled(place);
    let (ty, is_string) = (place.ty(), json.peek() == Some(b'"'));
    let text = match (form, ty.kind()) {
        (Form::Row(columns), _) => return object(json, columns, place, blamed),
        (Form::Array(element), _) => {
            return json.parts(["[", "]"], "an array", |json| value(json, element, place.push(), blamed));
        }
        (Form::Date | Form::Time(_), _) | (_, Kind::Timestamp) => json.string("a string")?,
        // Many programs write a decimal as a string, so that no reader rounds it.
        (Form::Decimal { .. }, _) if is_string => json.string("a string")?,
        (_, Kind::Float(_)) if is_string => {
            // JSON has no numbers for these, so PostgreSQL and Java write them as strings.
            let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|it| json.eat(&format!("\"{it}\"")));
            word.ok_or_else(|| json.0.expected("a number"))?.as_bytes().into()
        }
        (Form::Decimal { .. }, _) | (_, Kind::Int { .. } | Kind::Float(_)) => {
            json.numeral().ok_or_else(|| json.0.expected("a number"))?.into()
        }
        (_, Kind::RString(None)) => return json.string("a string").map(|text| place.set_bytes(&text)),
        _ => return json.value(place),
    };
    cell::read(form, &text, place).ok_or_else(|| json.0.fail(cell::complaint(form, ty, &text)))
}
