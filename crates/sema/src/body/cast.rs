//! Casts, and the few conversions that need none.

use super::Body;
use crate::Checked;
use splume_ir::{Expr, ExprKind};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Class, Type};

fn is_machine_number(ty: Type) -> bool {
    ty.is(Class::Integral) || ty.is(Class::Float)
}

impl Body<'_, '_> {
    /// The value as a `ty`, if SPL converts it without being asked.
    pub(crate) fn promoted(&mut self, value: &Expr, ty: Type) -> Option<Expr> {
        (value.ty == ty).then(|| value.clone())
    }

    /// See [`Body::expect`].
    pub(crate) fn coerce(&mut self, value: Expr, ty: Type, need: &str) -> Checked<Expr> {
        if value.ty == ty {
            return Ok(value);
        }
        self.promoted(&value, ty).ok_or_else(|| {
            let message =
                format!("{} is {}, but {need} {}", self.quote(value.span), value.ty.with_article(), ty.with_article());
            self.report(Diagnostic::error(value.span, message).help(self.conversion_help(&value, ty)))
        })
    }

    pub(super) fn conversion_help(&self, value: &Expr, ty: Type) -> String {
        let text = self.checker.sources.snippet(value.span);
        let is_simple =
            text.len() <= 30 && !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.$\"".contains(c));
        let cast = format!("`({ty}){}`", if is_simple { text } else { "(...)" });
        if value.ty.is(Class::Real) && ty.is(Class::Real) {
            format!("SPL does not convert numbers by itself; write {cast}")
        } else if value.ty.is(Class::String) != ty.is(Class::String) && ty != Type::boolean() {
            format!("SPL does not convert to or from text by itself; write {cast}")
        } else if value.ty.is(Class::Tuple) && ty.is(Class::Tuple) {
            let wrong = ty
                .attributes()
                .iter()
                .find(|wanted| value.ty.attribute(&wanted.name).map(|found| found.1) != Some(wanted.ty));
            wrong.map_or(
                "the attributes must be the same and in the same order; a cast reorders and drops them".into(),
                |wanted| format!("it needs an attribute `{}` of type {}", wanted.name, wanted.ty),
            )
        } else if ty == Type::boolean() {
            "compare it with something, as in `x != 0`".into()
        } else {
            "both must have exactly the same type".into()
        }
    }

    pub(super) fn written_cast(&mut self, ty: &ast::TypeExpr, operand: &ast::Expr, span: Span) -> Checked<Expr> {
        // `(xs)[0]`, which the parser could not tell from a cast.
        if let (ast::TypeKind::Named(path, member), ast::ExprKind::List(elements)) = (&ty.kind, &operand.kind)
            && let ([selector], true) = (&elements[..], self.is_value(path))
        {
            let name = ast::Expr { kind: ast::ExprKind::Name(path.clone()), span: path.span };
            let member = member
                .clone()
                .map(|member| ast::Expr { kind: ast::ExprKind::Member(Box::new(name.clone()), member), span: ty.span });
            return self.index(&member.unwrap_or(name), selector, span);
        }
        let ty = self.resolve_type(ty)?;
        let value = self.expr(operand, Some(ty))?;
        self.cast(value, ty, span)
    }

    pub(crate) fn cast(&mut self, value: Expr, to: Type, span: Span) -> Checked<Expr> {
        let from = value.ty;
        if let Some(promoted) = self.promoted(&value, to) {
            return Ok(promoted);
        }
        let collections = from.is(Class::Collection) && to.is(Class::Collection);
        let parts_cast = from
            .parts()
            .into_iter()
            .zip(to.parts())
            .all(|(a, b)| a == b || (a.is(Class::Primitive) && b.is(Class::Primitive)));
        if (is_machine_number(from) && is_machine_number(to)) || (from.is(Class::Enum) && to.is(Class::Integral)) {
            return Ok(value.convert(to));
        } else if from.is(Class::Integral) && to.is(Class::Enum) {
            let count = Expr::int(to.enumerators().len() as i64, Type::uint64());
            return self.built_in_as("enumAt", vec![value, count], to, span);
        } else if from.is(Class::Tuple) && to.is(Class::Tuple) {
            return self.project(value, to, span);
        } else if (!collections || parts_cast)
            && let Some(call) = self.try_built_in("opCast", vec![value.clone()], Some(to), span)?
        {
            return Ok(call);
        } else if from == Type::rstring() {
            return self.built_in_as(
                if to.is(Class::Integral) { "integerFromText" } else { "fromText" },
                vec![value],
                to,
                span,
            );
        } else if to == Type::rstring() {
            return self.built_in("textOf", vec![value], span);
        }
        let help = match (from == Type::boolean(), to == Type::boolean()) {
            (true, _) => "write `b ? 1 : 0`",
            (_, true) => "compare it with something, as in `x != 0`",
            _ if from.is(Class::List) && to.is(Class::Set) => "use `toSet`",
            _ => "SPL has no conversion between these two",
        };
        self.fail(span, format!("{} cannot be cast to {}", from.with_article(), to.with_article()), help)
    }

    /// A tuple of those attributes of another that have the same names.
    fn project(&mut self, value: Expr, to: Type, span: Span) -> Checked<Expr> {
        let (original, mut out) = (value.clone(), Vec::new());
        let whole = self.once("whole", value, &mut out);
        let pick = |wanted: &splume_types::Attribute| {
            self.promoted(&whole.clone().field(whole.ty.attribute(&wanted.name)?.0), wanted.ty)
        };
        match to.attributes().iter().map(pick).collect() {
            Some(fields) => Ok(Expr::new(ExprKind::Struct(fields), to).after(out)),
            None => {
                let message = format!("{} cannot be cast to {}", original.ty.with_article(), to.with_article());
                self.fail(span, message, self.conversion_help(&original, to))
            }
        }
    }
}
