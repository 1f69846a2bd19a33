//! Casts, and the few conversions that need none.

use super::Body;
use super::optional::present;
use crate::{Checked, Reported};
use splume_ir::{Evaluator, Expr, ExprKind};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Attribute, Class, Kind, Type};

fn is_machine_number(ty: Type) -> bool {
    ty.is(Class::Integral) || ty.is(Class::Float)
}

/// Whether SPL makes the value a `ty` without being asked: only to an optional, also inside a tuple literal.
pub(super) fn promotes(value: &Expr, ty: Type) -> bool {
    match (&value.kind, ty.kind()) {
        _ if value.ty == ty => true,
        (_, Kind::Optional(inner)) => value.ty == Type::null() || promotes(value, *inner),
        (ExprKind::Struct(fields), Kind::Tuple(wanted)) => {
            value.ty.attributes().iter().map(|it| &it.name).eq(wanted.iter().map(|it| &it.name))
                && fields.iter().zip(wanted).all(|(field, wanted)| promotes(field, wanted.ty))
        }
        _ => false,
    }
}

/// The value as a `ty`, or as it was unless it [`promotes`].
pub(super) fn promote(value: Expr, ty: Type) -> Expr {
    match (value.ty, ty.kind()) {
        (from, _) if from == ty || !promotes(&value, ty) => value,
        (from, _) if from == Type::null() => Expr::default_of(ty).at(value.span),
        (_, Kind::Optional(inner)) => present(promote(value, *inner)),
        _ => match value.kind {
            ExprKind::Struct(fields) => {
                let fields = fields.into_iter().zip(ty.attributes()).map(|(field, wanted)| promote(field, wanted.ty));
                Expr { kind: ExprKind::Struct(fields.collect()), ty, span: value.span }
            }
            _ => value,
        },
    }
}

/// The type of values that stand side by side: the first's, unless a later one makes it optional.
pub(super) fn common_type<'e>(first: &'e Expr, others: impl IntoIterator<Item = &'e Expr>) -> Type {
    others.into_iter().fold(first.ty, |ty, other| match (ty == Type::null(), other.ty == Type::null()) {
        (true, false) => other.ty.optional(),
        (false, true) => ty.optional(),
        _ if promotes(first, other.ty) && !promotes(other, ty) => other.ty,
        _ => ty,
    })
}

/// Whether SPL has a cast from one type to another.
fn casts(from: Type, to: Type) -> bool {
    use Kind::*;
    let both = |class| from.is(class) && to.is(class);
    let parts_cast = |(a, b): (Type, Type)| a == b || (a.is(Class::Primitive) && b.is(Class::Primitive) && casts(a, b));
    match (from.kind(), to.kind()) {
        _ if from == to || from.is(Class::String) || to.is(Class::String) => true,
        (_, Optional(inner)) => from == Type::null() || casts(from.required(), *inner),
        _ if both(Class::Real) || both(Class::Complex) || both(Class::Xml) => true,
        (Enum(_), Int { .. }) | (Int { .. }, Enum(_)) | (Float(64), Timestamp) | (Timestamp, Float(64)) => true,
        (Tuple(_), Xml(_)) | (Xml(_), Tuple(_)) => true,
        (Blob, List(element, _)) | (List(element, _), Blob) => *element == Type::uint8(),
        (List(element, _), Complex(_)) => element.is(Class::Real),
        (List(..), List(..)) | (Set(..), Set(..)) | (Map(..), Map(..)) => {
            from.parts().into_iter().zip(to.parts()).all(parts_cast)
        }
        (Tuple(_), Tuple(_)) => lacking(from, to).is_none(),
        _ => false,
    }
}

/// An attribute of the tuple type `to` that `from` cannot supply.
fn lacking(from: Type, to: Type) -> Option<&'static Attribute> {
    let fits = |given: Type, wanted: Type| {
        [wanted, wanted.required()].contains(&given) || (given == Type::null() && wanted.is(Class::Optional))
    };
    to.attributes().iter().find(|wanted| !from.attribute(&wanted.name).is_some_and(|(_, ty)| fits(ty, wanted.ty)))
}

/// What to do where neither a promotion nor a cast leads from one type to the other.
fn help_without_cast(from: Type, to: Type) -> String {
    match (from.kind(), to.kind()) {
        (Kind::Null, _) => format!("only an optional can be null; declare it as `{}`", to.optional()),
        (Kind::Optional(_), _) if !to.is(Class::Optional) => {
            "it may be null: unwrap it with `x!`, or give a fallback with `x ?: y`".into()
        }
        (Kind::Boolean, _) if to.is(Class::Real) => "choose a number, as in `b ? 1 : 0`".into(),
        (_, Kind::Boolean) => "compare it with something, as in `x != 0`".into(),
        (Kind::List(..), Kind::Set(..)) => "use `toSet`".into(),
        (_, Kind::Complex(_)) if from.is(Class::Real) => format!("give both parts, as in `({to})[x, 0.0]`"),
        (Kind::Tuple(_), Kind::Tuple(_)) if let Some(wanted) = lacking(from, to) => {
            format!("it needs an attribute `{}` that is {}", wanted.name, wanted.ty.with_article())
        }
        _ => "SPL has no conversion between these two types".into(),
    }
}

impl Body<'_, '_> {
    /// The value as a `ty`, if SPL converts it without being asked.
    pub(crate) fn promoted(&mut self, value: &Expr, ty: Type) -> Option<Expr> {
        promotes(value, ty).then(|| promote(value.clone(), ty))
    }

    /// See [`Body::expect`].
    pub(crate) fn coerce(&mut self, value: Expr, ty: Type, need: &str) -> Checked<Expr> {
        if promotes(&value, ty) {
            return Ok(promote(value, ty));
        }
        let (subject, wanted) = (self.quote(value.span), ty.with_article());
        let message = match value.ty == Type::null() {
            true => format!("this is null, but {need} {wanted}"),
            false => format!("{subject} is {}, but {need} {wanted}", value.ty.with_article()),
        };
        Err(self.report(Diagnostic::error(value.span, message).help(self.conversion_help(&value, ty))))
    }

    pub(super) fn conversion_help(&self, value: &Expr, ty: Type) -> String {
        let (from, text) = (value.ty, self.checker.sources.snippet(value.span));
        let is_simple =
            text.len() <= 30 && !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.$\"".contains(c));
        let cast = || format!("`({ty}){}`", if is_simple { text } else { "(...)" });
        if !casts(from, ty) || ty == Type::boolean() || from == Type::null() || from.required() == ty {
            help_without_cast(from, ty)
        } else if from.is(Class::Real) && ty.required().is(Class::Real) {
            format!("SPL does not convert numbers by itself; write {}", cast())
        } else if from.is(Class::String) != ty.is(Class::String) && ty.is(Class::Primitive) {
            format!("SPL does not convert to or from text by itself; write {}", cast())
        } else if from.is(Class::Tuple) && ty.is(Class::Tuple) {
            "the attributes must be the same and in the same order; a cast reorders and drops them".into()
        } else if ty.contains(&|part| part.is(Class::Tuple)) || from.is(Class::String) != ty.is(Class::String) {
            "the two types must be exactly the same".into()
        } else {
            format!("SPL does not convert by itself; write {}", cast())
        }
    }

    pub(super) fn written_cast(&mut self, ty: &ast::TypeExpr, operand: &ast::Expr, span: Span) -> Checked<Expr> {
        let ty = self.resolve_type(ty)?;
        let value = self.expr(operand, Some(ty))?;
        self.cast(value, ty, span)
    }

    pub(crate) fn cast(&mut self, value: Expr, to: Type, span: Span) -> Checked<Expr> {
        if promotes(&value, to) {
            return Ok(promote(value, to));
        } else if !casts(value.ty, to) {
            let message = format!("{} cannot be cast to {}", value.ty.with_article(), to.with_article());
            return self.fail(span, message, help_without_cast(value.ty, to));
        }
        let is_constant = value.as_constant().is_some();
        let result = self.converted(value, to, span)?;
        if !is_constant || !to.is(Class::Primitive) {
            return Ok(result);
        }
        // A constant that does not convert fails when it is reached, but xml is checked when compiling.
        let folded = match to.is(Class::Xml) {
            true => self.checker.fold(&result)?,
            false => Evaluator::new(&self.checker.program, crate::FOLDING_STEPS).value(&result).ok(),
        };
        Ok(folded.map_or(result, |value| Expr::constant(value, to).at(span)))
    }

    /// A cast that is known to exist.
    fn converted(&mut self, value: Expr, to: Type, span: Span) -> Checked<Expr> {
        use Kind::*;
        let (from, rstring) = (value.ty, Type::rstring());
        match (from.kind(), to.kind()) {
            _ if from == to => Ok(value),
            _ if from.bound().is_some() => self.converted(value.retype(from.with_bound(None)), to, span),
            _ if to.bound().is_some() => {
                self.converted(value, to.with_bound(None), span).and_then(|whole| self.cut(whole, to, span))
            }
            (Optional(_), Optional(_)) => self.map_optional(value, to, |this, it| this.cast(it, to.required(), span)),
            // The text "null" is null, unless it is to stay a text.
            (_, Optional(inner)) if !from.is(Class::String) || inner.is(Class::String) || inner.is(Class::Xml) => {
                self.cast(value, *inner, span).map(present)
            }
            (UString, _) | (Xml(_), RString(_)) => self.converted(value.retype(rstring), to, span),
            (Xml(_), Xml(_)) => Ok(value.retype(to)),
            (RString(_), UString | Xml(_)) => self.built_in_as("opCast", vec![value], to, span),
            (RString(_), Int { .. }) => self.built_in_as("integerFromText", vec![value], to, span),
            (RString(_), _) => self.built_in_as("fromText", vec![value], to, span),
            (_, RString(_)) => self.built_in("textOf", vec![value], span),
            (_, UString) => self.converted(value, rstring, span).and_then(|text| self.converted(text, to, span)),
            _ if is_machine_number(to) && (is_machine_number(from) || from.is(Class::Enum)) => Ok(value.convert(to)),
            (Int { .. }, Enum(values)) => {
                self.built_in_as("enumAt", vec![value, Expr::int(values.len() as i64, Type::uint64())], to, span)
            }
            (Tuple(_), Tuple(_)) => self.project(value, to),
            _ => self.built_in_as("opCast", vec![value], to, span),
        }
    }

    /// A tuple of those attributes of another that have the same names.
    fn project(&mut self, value: Expr, to: Type) -> Checked<Expr> {
        let mut out = Vec::new();
        let whole = self.once("whole", value, &mut out);
        let pick =
            |wanted: &Attribute| Some(promote(whole.clone().field(whole.ty.attribute(&wanted.name)?.0), wanted.ty));
        let fields = to.attributes().iter().map(pick).collect::<Option<_>>().ok_or(Reported)?;
        Ok(Expr::new(ExprKind::Struct(fields), to).after(out))
    }
}
