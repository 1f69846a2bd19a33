//! Literals.

use super::Body;
use super::cast::{common_type, promote};
use crate::{Checked, all};
use splume_ir::{Access, Expr, ExprKind, Stmt};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Class, Kind, Type};
use splume_value::{Owned, Value};

/// The type that a suffix gives: a kind, a width, or both in either order.
fn suffixed(suffix: &str, has_fraction: bool) -> Option<Type> {
    let kind = suffix.chars().find(|letter| "sufd".contains(*letter));
    let bits = suffix.chars().find_map(|letter| "bhwlq".find(letter)).map(|index| 8 << index);
    if suffix.len() != usize::from(kind.is_some()) + usize::from(bits.is_some()) {
        return None;
    }
    Some(Type::new(match (kind.unwrap_or(if has_fraction { 'f' } else { 's' }), bits) {
        ('f', None | Some(32 | 64)) => Kind::Float(bits.unwrap_or(64)),
        ('d', None | Some(32 | 64 | 128)) => Kind::Decimal(bits.unwrap_or(64)),
        (kind @ ('s' | 'u'), None | Some(..=64)) if !has_fraction => {
            Kind::Int { signed: kind == 's', bits: bits.unwrap_or(32) }
        }
        _ => return None,
    }))
}

impl Body<'_, '_> {
    /// A number. A minus sign before it is part of it, so that `-128b` fits.
    pub(super) fn number(&mut self, text: &str, negative: bool, span: Span) -> Checked<Expr> {
        if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            return self.hexadecimal(digits, negative, span);
        }
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let has_fraction = digits.contains(['.', 'e', 'E']);
        let is_octal = digits.starts_with('0') && digits[1..].starts_with(|c: char| c.is_ascii_digit());
        let ty = suffixed(&text[digits.len()..], has_fraction).filter(|_| digits.parse::<f64>().is_ok() && !is_octal);
        let Some(ty) = ty else {
            let help = match is_octal {
                true => "drop the leading zero; SPL has no octal numbers",
                false => "a suffix is a kind (s, u, f, d), a width (b, h, w, l, q), or both: `1ul` is a uint64",
            };
            return self.fail(
                span,
                format!("`{}` is not a number", splume_value::text::excerpt(text.as_bytes())),
                help,
            );
        };
        let signed =
            format!("{}{digits}", if negative && (ty.is_signed() || !ty.is(Class::Integral)) { "-" } else { "" });
        let mut value = Owned::default_of(ty);
        if splume_value::text::from_bytes(signed.as_bytes(), value.get_mut()).is_err() {
            let help = match (ty.is(Class::Decimal), ty.size()) {
                (true, ..16) => "a literal never widens by itself; the suffix `dq` gives 128 bits",
                (false, ..8) => "a literal never widens by itself; the suffix `l` gives 64 bits",
                _ => "no wider type of its kind exists",
            };
            let signed = splume_value::text::excerpt(signed.as_bytes());
            return self.fail(span, format!("{signed} is out of range for {}", ty.with_article()), help);
        }
        Ok(Expr::constant(Value::from(value.get()), ty)).map(|it| match it.as_constant() {
            Some(Value::Int(n)) if negative && !ty.is_signed() => Expr::int(n.wrapping_neg(), ty),
            _ => it,
        })
    }

    /// The width comes from the number of digits.
    fn hexadecimal(&mut self, text: &str, negative: bool, span: Span) -> Checked<Expr> {
        let digits = text.strip_suffix(['s', 'u']).unwrap_or(text);
        let Some(bits) = u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 16) else {
            return self.fail(
                span,
                format!("`0x{}` is not a number", splume_value::text::excerpt(text.as_bytes())),
                "write 1 to 16 hex digits, and `u` for an unsigned type",
            );
        };
        let ty = Type::new(Kind::Int {
            signed: !text.ends_with('u'),
            bits: 4 * digits.len().max(2).next_power_of_two() as u32,
        });
        Ok(Expr::int(if negative { bits.wrapping_neg() } else { bits } as i64, ty))
    }

    pub(super) fn string(&mut self, bytes: &[u8], suffix: char, span: Span) -> Checked<Expr> {
        let ty = match suffix {
            'u' => Type::ustring(),
            'x' => match splume_value::text::check_xml(bytes) {
                Ok(()) => Type::new(Kind::Xml(None)),
                Err(cause) => {
                    let help = "an xml literal is a whole document, as in `\"<a>1</a>\"x`";
                    return self.fail(span, format!("this xml is not well formed: {cause}"), help);
                }
            },
            _ => Type::rstring(),
        };
        Ok(Expr::constant(Value::Str(bytes.to_vec()), ty))
    }

    pub(super) fn tuple(
        &mut self,
        attributes: &[(ast::Name, ast::Expr)],
        expected: Option<Type>,
        span: Span,
    ) -> Checked<Expr> {
        let expected = |name: &ast::Name| Some(expected?.attribute(&name.text)?.1);
        let values = all(attributes.iter().map(|(name, value)| self.fitted(value, expected(name))))?;
        self.checker.distinct(attributes.iter().map(|(name, _)| name))?;
        let ty = Type::tuple(attributes.iter().zip(&values).map(|((name, _), value)| (&name.text, value.ty)));
        Ok(Expr::new(ExprKind::Struct(values), self.checker.within_limits(ty, span)?))
    }

    /// A part of a literal, which takes the expected type if it can do so without a cast.
    pub(super) fn fitted(&mut self, written: &ast::Expr, expected: Option<Type>) -> Checked<Expr> {
        let value = self.expr(written, expected)?;
        let ty = expected.unwrap_or(value.ty);
        Ok(promote(value, ty))
    }

    /// One or more elements, all of one type.
    fn alike<'e>(
        &mut self,
        written: impl Iterator<Item = &'e ast::Expr>,
        expected: Option<Type>,
    ) -> Checked<Vec<Expr>> {
        let mut hint = expected;
        let elements = all(written.map(|element| {
            let element = self.fitted(element, hint)?;
            hint = hint.or(Some(element.ty).filter(|ty| *ty != Type::null()));
            Ok(element)
        }))?;
        let ty = common_type(&elements[0], &elements[1..]);
        if ty == Type::null() {
            return self.fail(
                elements[0].span,
                "nothing here gives `null` a type",
                "cast it, as in `(optional<int32>)null`",
            );
        }
        self.checker.within_limits(Type::list(ty), elements[0].span)?;
        all(elements.into_iter().map(|element| self.coerce(element, ty, "the first of them is")))
    }

    pub(super) fn collection(&mut self, written: &ast::Expr, expected: Option<Type>) -> Checked<Expr> {
        let parts = expected.filter(|ty| ty.is(Class::Collection)).map(Type::parts).unwrap_or_default();
        let (ty, keys, values) = match &written.kind {
            ast::ExprKind::List(elements) if !elements.is_empty() => {
                let elements = self.alike(elements.iter(), parts.first().copied())?;
                (Type::list(elements[0].ty), Vec::new(), elements)
            }
            ast::ExprKind::Set(elements) => {
                let elements = self.alike(elements.iter(), parts.first().copied())?;
                (Type::set(elements[0].ty), elements.clone(), vec![Expr::default_of(Type::unit()); elements.len()])
            }
            ast::ExprKind::Map(entries) => {
                let keys = self.alike(entries.iter().map(|entry| &entry.0), parts.first().copied());
                let values = self.alike(entries.iter().map(|entry| &entry.1), parts.get(1).copied())?;
                let keys = keys?;
                (Type::map(keys[0].ty, values[0].ty), keys, values)
            }
            empty => return self.empty(matches!(empty, ast::ExprKind::List(_)), expected, written.span),
        };
        let mut out = Vec::new();
        let result = self.variable("literal", Expr::default_of(ty), &mut out);
        let is_constant = keys.iter().chain(&values).all(is_literal);
        let mut keys = keys.into_iter();
        if is_constant && ty.is(Class::List) {
            return Ok(Expr::constant(Value::List(values.iter().map(literal_value).collect()), ty));
        } else if is_constant {
            let entries = keys.zip(&values).map(|(key, value)| (literal_value(&key), literal_value(value)));
            // Building the table drops repeated keys.
            return Ok(Expr::constant(Owned::new(ty, &Value::Table(entries.collect())).get().into(), ty));
        }
        out.extend(values.into_iter().map(|value| match keys.next() {
            Some(key) => Stmt::Assign(result.clone().element(Access::Insert, key), value),
            None => Stmt::Expr(result.clone().push(value)),
        }));
        Ok(result.after(out))
    }

    fn empty(&mut self, is_list: bool, expected: Option<Type>, span: Span) -> Checked<Expr> {
        let fits = |ty: &Type| match ty.kind() {
            Kind::List(..) | Kind::Blob | Kind::Ring(_) => is_list,
            kind => !is_list && matches!(kind, Kind::Set(..) | Kind::Map(..) | Kind::Tuple(_)),
        };
        let (literal, example) = if is_list { ("[]", "(list<int32>)[]") } else { ("{}", "(set<int32>){}") };
        expected.filter(fits).map(Expr::default_of).ok_or_else(|| {
            self.report(match expected {
                Some(ty) => Diagnostic::error(span, format!("`{literal}` cannot be {}", ty.with_article()))
                    .help("`[]` is an empty list; `{}` is an empty set or map, or a tuple of defaults"),
                None => Diagnostic::error(span, format!("nothing here gives `{literal}` a type"))
                    .help(format!("cast it, as in `{example}`")),
            })
        })
    }
}

fn is_literal(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Struct(fields) if fields.iter().all(is_literal)) || expr.as_constant().is_some()
}

fn literal_value(expr: &Expr) -> Value {
    match &expr.kind {
        ExprKind::Struct(fields) => Value::Struct(fields.iter().map(literal_value).collect()),
        _ => expr.as_constant().cloned().unwrap_or(Value::UNIT),
    }
}
