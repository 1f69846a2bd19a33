//! Compiles the conversion of a regular row's fields, so that it runs inline at the head of the region.
//!
//! Whatever this code declines goes to the general reader, with which it must agree on all that it accepts.

use crate::each;
use splume_formats::{Format, Layout, read, regular};
use splume_sema::Invocation;
use splume_types::{Kind, Repr, Type};
use splume_value::native::Library;
use splume_value::{List, Mut, natives};

/// The attributes after so many share a function for each type, which keeps a wide tuple quick to compile.
const INLINE: usize = 16;

/// Core code that defines `quickRow(text, starts, k, separator, row)`, which reads the row whose fields start at
/// `starts[k]` and says whether it could. `None` if only the general reader can read such rows.
pub(super) fn definition(this: &mut Invocation, format: Format, row: Type) -> Option<String> {
    let attributes = row.attributes();
    let is_nested = |ty: Type| matches!(ty.repr(), Repr::List(_) | Repr::Table(_)) || !ty.attributes().is_empty();
    let (mut shared, mut functions) = (Vec::new(), String::new());
    let body = match format {
        Format::Line if attributes[0].ty == Type::rstring() => {
            format!("row.{} = core::borrow(text, (int64)starts[k], (int64)starts[k + 1l] - 1l);", attributes[0].name)
        }
        Format::Csv if !attributes.iter().any(|it| it.ty.contains(&is_nested)) => {
            each(attributes.iter().enumerate(), |(index, it)| {
                let (place, ty) = (format!("row.{}", it.name), this.ty(it.ty));
                // A lone empty field is a blank line.
                let empty = if attributes.len() == 1 {
                    "return false;".into()
                } else {
                    format!("{place} = defaults.{};", it.name)
                };
                let conversion = if index < INLINE {
                    conversion(it.ty, &ty, &place)
                } else {
                    let known = shared.iter().position(|known| *known == it.ty).unwrap_or_else(|| {
                    functions += &format!(
                        "boolean field{}(rstring text, int64 from, int64 size, uint8 separator, mutable {ty} value) {{ {} return true; }}",
                        shared.len(),
                        conversion(it.ty, &ty, "value")
                    );
                    shared.push(it.ty);
                    shared.len() - 1
                });
                    format!("if (!field{known}(text, from, size, separator, {place})) return false;")
                };
                format!(
                    "{{ int64 from = (int64)starts[k + {index}l], size = (int64)starts[k + {}l] - from - 1l;
                if (size == 0l) {{ {empty} }} else {{ {conversion} }} }}",
                    index + 1
                )
            })
        }
        _ => return None,
    };
    Some(format!(
        "{functions}
        boolean quickRow(rstring text, list<uint32> starts, int64 k, uint8 separator, mutable Row row) {{ {body} return true; }}"
    ))
}

/// Core code that converts the `size` bytes at `from`, which are some, into `place`. `name` is the type's.
fn conversion(ty: Type, name: &str, place: &str) -> String {
    let otherwise = format!("if (!readField(text, from, size, separator, {place})) return false;");
    match *ty.kind() {
        Kind::Int { signed, bits } => {
            let most = (u64::MAX >> (64 - bits + u32::from(signed))).min(i64::MAX as u64);
            format!(
                "int64 number = size <= 8l ? digitsOf(core::word(text, from), size) : longDigits(text, from, size);
                if ((uint64)number <= {most}ul) {place} = ({name})number; else {otherwise}"
            )
        }
        // The digits and the power of ten are both exact, so their quotient is correctly rounded.
        Kind::Float(bits) => format!(
            "list<{name}> powers = [{}];
            mutable int64 decimals = 0l;
            int64 digits = size <= 8l ? shortDecimal(core::word(text, from), size, decimals) : {};
            if ((uint64)digits < {}ul) {place} = ({name})digits / powers[decimals]; else {otherwise}",
            (0..=8).map(|power| format!("({name}){}", 10u32.pow(power))).collect::<Vec<_>>().join(", "),
            if bits == 32 { "-1l" } else { "longDecimal(text, from, size, decimals)" },
            1u64 << if bits == 32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS },
        ),
        // Blanks, `#` and both quotes come before `(`.
        Kind::RString(None) => format!(
            "uint64 first = core::word(text, from) & 255ul;
            if (first >= 40ul) {place} = core::borrow(text, from, from + size);
            else if (first == 34ul || first == 39ul) {place} = core::borrow(text, from + 1l, from + size - 1l);
            else {otherwise}"
        ),
        _ => otherwise,
    }
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: include_str!("quick.spl"),
    natives: natives! {
        /// See `regular::Starts`.
        "list<uint32> fieldStarts(rstring text, rstring layout, int64 lines, int64 fields, mutable int64 stride, mutable uint8 separator)"
        fn field_starts(text: &[u8], layout: &[u8], lines: i64, fields: i64, stride: &mut i64, separator: &mut u8) -> List<u32> {
            let layout = Layout::from_bytes(layout).unwrap_or_default();
            let found = regular::starts(&layout, text, lines as usize, fields as usize);
            (*stride, *separator) = (found.stride as i64, layout.separator);
            found.starts
        }

        "<any T> boolean readField(rstring text, int64 from, int64 size, uint8 separator, mutable T value)"
        fn read_field(text: &[u8], from: i64, size: i64, separator: u8, value: Mut) -> bool {
            read::field(&text[from as usize..][..size as usize], separator, value)
        }
    },
};
