//! Compiles the building of a regular row from its cells, so that it runs inline at the head of the region.
//!
//! Whatever this code declines goes to the general reader, with which it must agree on all that it accepts.

use crate::each;
use splume_formats::{Format, Layout, cells, read};
use splume_sema::Invocation;
use splume_types::{Kind, Repr, Type};
use splume_value::ahead::Ahead;
use splume_value::native::{Aside, Library};
use splume_value::scan::cells::{Kind as Cell, OTHER};
use splume_value::{Mut, Ref, natives};

/// The attributes after so many share a function for each conversion, which keeps a wide tuple quick to compile.
const INLINE: usize = 24;
/// Code for more attributes than this would take longer to compile than it saves.
const WIDEST: usize = 256;
const CELLS: [Cell; 6] = [Cell::Int, Cell::Float64, Cell::Float32, Cell::Span, Cell::Text, Cell::Other];

/// How one attribute is read.
pub(super) struct Field {
    /// Whether the plain forms of its type mean what they do in SPL.
    pub is_plain: bool,
    /// Core code that reads the other forms from the `size` bytes of `text` at `from` into `value`, or returns false.
    /// It may use `separator`, and `empty`, the attribute's default.
    pub general: String,
}

/// The pieces of a loop over the rows of a chunk `c`, whose `text` is read up to `at`, into a `Row row`.
pub(super) struct Quick {
    /// They need a `Row defaults`.
    pub definitions: String,
    /// Goes before the loop.
    pub find: String,
    /// Reads a row if it can, and ends with `else`.
    pub attempt: String,
    /// Starts the general way, which reads into `spare[0l]`.
    pub give_up: &'static str,
    /// Follows the general way.
    pub catch_up: String,
    /// Guesses `row` from its `record`, with no check.
    guess: String,
}

/// Where the general way puts what it reads. `row` only borrows its strings, from here or from the text, so no code
/// downstream needs to count them.
const SPARE: &str = "mutable list<Row> spare; splice(spare, 0l, 0l, 1l);";

/// Core code that makes `to` stand for `from`.
fn lend(ty: Type, to: &str, from: &str) -> String {
    match ty.required().kind() {
        Kind::RString(None) if ty == ty.required() => format!("{to} = core::borrow({from}, 0l, core::size({from}));"),
        Kind::RString(None) => {
            let [to_text, from_text] = [to, from].map(|optional| format!("core::field({optional}, 1)"));
            format!("core::field({to}, 0) = core::field({from}, 0); {}", lend(ty.required(), &to_text, &from_text))
        }
        _ => format!("{to} = {from};"),
    }
}

impl Quick {
    /// All rows take the general way.
    pub(super) fn none() -> Quick {
        let (definitions, attempt, guess) = Default::default();
        Quick { definitions, find: SPARE.into(), attempt, give_up: "", catch_up: "row = spare[0l];".into(), guess }
    }

    /// Starts each turn of the loop. Now and then, it has what `deliver` will look up for the next rows fetched.
    pub(super) fn look_ahead(&self, deliver: &str) -> String {
        if self.guess.is_empty() {
            return String::new();
        }
        format!(
            "if (core::foresees()) if (k >= foreseen) if (k == 0l && !paysToLookAhead(core::size(records))) {{
                foreseen = core::size(records);
            }} else {{
                foreseen = min(k + {}l, core::size(records) - 1l);
                mutable int64 coming = k;
                while (coming < foreseen) with (record = records[coming++]) if (core::foreseen()) {{
                    mutable Row row = defaults;
                    {} {deliver}
                }}
                if (!core::fetch()) foreseen = core::size(records);
            }}",
            Ahead::TUPLES,
            self.guess
        )
    }

    /// For SPL's sources.
    pub(super) fn of(this: &mut Invocation, format: Format, row: Type) -> Quick {
        let attributes = row.attributes();
        let is_nested = |ty: Type| matches!(ty.repr(), Repr::List(_) | Repr::Table(_)) || !ty.attributes().is_empty();
        let field = |ty: Type| {
            let general = match format {
                Format::Json => "if (size > 0l && !readJsonValue(text, from, size, value)) return false;",
                Format::Line if ty == Type::rstring() => "return false;",
                Format::Csv if ty.contains(&is_nested) => return None,
                // A lone empty field is a blank line.
                Format::Csv if attributes.len() == 1 => {
                    "if (!readField(text, from, size, separator, value)) return false;"
                }
                Format::Csv => {
                    "if (size == 0l) value = empty; else if (!readField(text, from, size, separator, value)) return false;"
                }
                _ => return None,
            };
            // In CSV, `null` is no string.
            let is_plain = format != Format::Csv || ty != Type::optional(Type::rstring());
            Some(Field { is_plain, general: general.into() })
        };
        let fields: Option<Vec<_>> = attributes.iter().map(|it| field(it.ty)).collect();
        fields.map_or_else(Quick::none, |fields| Quick::with(this, row, &fields))
    }

    pub(super) fn with(this: &mut Invocation, row: Type, fields: &[Field]) -> Quick {
        if this.settings().is_unoptimised || fields.len() > WIDEST {
            return Quick::none();
        }
        let (mut functions, mut shared, mut kinds) = (String::new(), Vec::new(), String::new());
        let (mut guess, mut lending) = (String::new(), String::new());
        let steps = each(row.attributes().iter().zip(fields).enumerate(), |(index, (attribute, field))| {
            let (name, kind) =
                (this.ty(attribute.ty), if field.is_plain { cell_of(attribute.ty) } else { Cell::Other });
            kinds += &(kind as u8).to_string();
            let [cell, default, place, spare] =
                [("record", index + 2), ("defaults", index), ("row", index), ("spare[0l]", index)]
                    .map(|(whole, index)| format!("core::field({whole}, {index})"));
            lending += &lend(attribute.ty, &place, &spare);
            let plain = plain(this, attribute.ty, kind, &place);
            guess.extend(plain.map(|(_, code)| format!("{{ int64 cell = {cell}; {code} }}")));
            if index < INLINE {
                let general = match attribute.ty.is_counted() {
                    true => format!(
                        "with (value = {spare}) {{ value = core::default(); {} }} {}",
                        field.general,
                        lend(attribute.ty, "value", &spare)
                    ),
                    false => field.general.clone(),
                };
                let code = conversion(this, attribute.ty, kind, &general);
                return format!(
                    "{{ int64 cell = {cell}; with (empty = {default}) with (value = {place}) {{ {code} }} }}"
                );
            }
            let code = conversion(this, attribute.ty, kind, &field.general);
            let rest = format!(
                "(rstring text, int64 cell, uint8 separator, {name} empty, mutable {name} value) {{ {code} return true; }}"
            );
            let number = shared.iter().position(|known| *known == rest).unwrap_or_else(|| {
                functions += &format!("boolean field{}{rest}", shared.len());
                shared.push(rest.clone());
                shared.len() - 1
            });
            format!("if (!field{number}(text, {cell}, separator, {default}, {place})) return false;")
        });
        let cells = each(0..fields.len(), |index| format!(", int64 cell{index}"));
        Quick {
            definitions: format!(
                "type Record = tuple<uint32 start, uint32 next {cells}>; {functions}
                boolean quickRow(rstring text, list<Record> records, int64 k, uint8 separator, mutable int64 at, mutable Row row, mutable list<Row> spare) {{
                    with (record = records[k]) {{
                        if ((int64)record.start != at + 1l) return false;
                        {steps}
                        at = (int64)record.next;
                    }}
                    return true;
                }}"
            ),
            find: format!(
                "{SPARE} mutable int64 k = 0l;
                mutable list<Record> found;
                uint8 separator = findRecords(text, c.layout, c.lines, defaults, \"{kinds}\", found);
                list<Record> records = found;
                mutable int64 foreseen = core::size(records) > 16l ? 0l : 17l;"
            ),
            attempt: "if (quickRow(text, records, k, separator, at, row, spare)) k++; else".into(),
            // What the quick way left here is then read by nothing, and so need not be built.
            give_up: "core::rarely(); row = core::default();",
            catch_up: lending + "while ((int64)records[k].start <= at) k++;",
            guess,
        }
    }
}

fn cell_of(ty: Type) -> Cell {
    match ty.required().kind() {
        Kind::Int { .. } => Cell::Int,
        Kind::Float(64) => Cell::Float64,
        Kind::Float(_) => Cell::Float32,
        Kind::RString(None) => Cell::Text,
        _ => Cell::Other,
    }
}

/// Core code that says whether `cell` is plain, and code that then sets `place` from it.
fn plain(this: &mut Invocation, ty: Type, kind: Cell, place: &str) -> Option<(String, String)> {
    let (name, is_plain) = (this.ty(ty.required()), format!("cell < {OTHER}l"));
    let (test, value) = match (kind, ty.required().kind()) {
        (Cell::Other, _) => return None,
        (Cell::Text, _) => (is_plain, "core::cell(text, cell)".into()),
        (Cell::Int, Kind::Int { signed: true, bits: 64 }) => (is_plain, "cell".into()),
        (Cell::Int, Kind::Int { bits: 64, .. }) => (format!("(uint64)cell < {OTHER}ul"), "(uint64)cell".into()),
        (Cell::Int, _) => (format!("(int64)({name})cell == cell"), format!("({name})cell")),
        _ => (is_plain, format!("({name})core::fromBits(cell)")),
    };
    Some(match ty == ty.required() {
        true => (test, format!("{place} = {value};")),
        false => (test, format!("core::field({place}, 0) = true; core::field({place}, 1) = {value};")),
    })
}

/// Core code that sets `value` from `cell`.
fn conversion(this: &mut Invocation, ty: Type, kind: Cell, general: &str) -> String {
    let general = format!("int64 from = cell & 16777215l, size = (cell >> 24 & 16777215l) - from; {general}");
    let Some((test, plain)) = plain(this, ty, kind, "value") else { return general };
    // A plain number that does not fit its type has no span.
    let unfit = if kind == Cell::Int { format!("if (cell < {OTHER}l) return false;") } else { String::new() };
    format!("if ({test}) {{ {plain} }} else {{ core::rarely(); {unfit} {general} }}")
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        /// See `cells::Rows`. `kinds` has a digit for each attribute. Gives the separator.
        "<tuple R, tuple C> uint8 findRecords(rstring text, rstring layout, int64 lines, R row, rstring kinds, mutable list<C> records)"
        fn find_records(text: &[u8], layout: &[u8], lines: i64, row: Ref, kinds: &[u8], records: Mut) -> u8 {
            let (layout, mut records) = (Layout::from_bytes(layout).unwrap_or_default(), records);
            let rows = cells::Rows::of(&layout, text, lines as usize, row.ty());
            let kinds: Vec<_> = kinds.iter().map(|digit| CELLS[usize::from(digit - b'0')]).collect();
            records.splice(0..0, rows.records());
            rows.convert(&kinds, records.words());
            layout.separator
        }

        "boolean paysToLookAhead(int64 rows)"
        fn pays(aside: Aside, rows: i64) -> bool {
            aside.0.ahead.pays(rows as usize)
        }

        "<any T> boolean readJsonValue(rstring text, int64 from, int64 size, mutable T value)"
        fn read_json_value(text: &[u8], from: i64, size: i64, value: Mut) -> bool {
            let mut json = read::json::Json(splume_value::text::Reader::new(&text[from as usize..][..size as usize]));
            json.value(value).is_ok() && json.peek().is_none()
        }

        "<any T> boolean readField(rstring text, int64 from, int64 size, uint8 separator, mutable T value)"
        fn read_field(text: &[u8], from: i64, size: i64, separator: u8, value: Mut) -> bool {
            read::field(&text[from as usize..][..size as usize], separator, value)
        }
    },
};
