//! Types.

use super::{Dialect, MAX_NESTING, Parser};
use crate::ast::*;
use crate::lexer::is_simple_type;
use crate::{NodeKind, TokenKind};

impl Parser<'_> {
    pub(super) fn at_type(&self) -> bool {
        self.is_identifier(self.at) || starts_type_literal(self.peek())
    }

    /// Where the type that starts at `at` would end. It looks only at brackets, and takes nothing.
    pub(super) fn type_end(&self, at: usize) -> Option<usize> {
        let word = self.text_at(at);
        if !starts_type_literal(word) && !self.is_core_type(at) {
            let end = self.is_identifier(at).then(|| self.path_end(at))?;
            return Some(if self.text_at(end) == "." && self.is_identifier(end + 1) { end + 2 } else { end });
        }
        let mut end = at + 1;
        for (open, close) in [("<", ">"), ("{", "}"), ("[", "]")] {
            if self.text_at(end) == open && (open != "{" || word == "enum") {
                end = self.group_end(end, open, close)?;
            }
        }
        Some(end)
    }

    pub(super) fn group_end(&self, mut at: usize, open: &str, close: &str) -> Option<usize> {
        let mut depth = 0usize;
        while self.token(at).kind != TokenKind::End && self.text_at(at) != ";" && depth <= MAX_NESTING {
            depth = depth + usize::from(self.text_at(at) == open) - usize::from(self.text_at(at) == close);
            at += 1;
            if depth == 0 {
                return Some(at);
            }
        }
        None
    }

    fn is_core_type(&self, at: usize) -> bool {
        self.dialect == Dialect::Core && matches!(self.text_at(at), "ring" | "handle") && self.text_at(at + 1) == "<"
    }

    pub(super) fn ty(&mut self) -> TypeExpr {
        let start = self.at;
        let kind = self.nested(Self::type_kind);
        let boundable = matches!(&kind, TypeKind::List(_) | TypeKind::Set(_) | TypeKind::Map(..))
            || matches!(&kind, TypeKind::Simple(name) if name == "rstring");
        let mut ty = TypeExpr { kind, span: self.span_from(start) };
        if boundable && self.eat("[") {
            ty.kind = TypeKind::Bounded(Box::new(ty.clone()), Box::new(self.expr()));
            self.expect("]");
        }
        TypeExpr { span: self.finish(NodeKind::Type, start), ..ty }
    }

    fn type_kind(&mut self) -> TypeKind {
        if self.is_identifier(self.at) && !self.is_core_type(self.at) {
            let path = self.path("a type");
            return TypeKind::Named(path, self.eat(".").then(|| self.name("a type's name")));
        }
        if !self.at_type() {
            self.expected("a type");
            return TypeKind::Error;
        }
        let word = self.bump().text;
        match &*word {
            "list" => TypeKind::List(self.type_argument()),
            "set" => TypeKind::Set(self.type_argument()),
            "optional" => TypeKind::Optional(self.type_argument()),
            "ring" => TypeKind::Ring(self.type_argument()),
            "handle" => TypeKind::Handle(self.angled(|parser| parser.name("a handle's name"))),
            "tuple" => self.tuple_arguments().kind,
            "map" => self.angled(|parser| {
                let key = parser.ty();
                parser.expect(",");
                TypeKind::Map(Box::new(key), Box::new(parser.ty()))
            }),
            "enum" => {
                self.expect("{");
                let values = self.separated(",", |parser| parser.name("an enumeration's value"));
                self.expect("}");
                self.enums.push(values.clone());
                TypeKind::Enum(values)
            }
            "xml" if self.peek() == "<" => TypeKind::Xml(Some(self.angled(|parser| match parser.kind() {
                TokenKind::String => String::from_utf8_lossy(&parser.string().0).into_owned(),
                _ => (parser.expected("a schema's name in quotes"), String::new()).1,
            }))),
            "xml" => TypeKind::Xml(None),
            _ => TypeKind::Simple(word),
        }
    }

    fn angled<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        self.expect("<");
        let parsed = inner(self);
        self.expect(">");
        parsed
    }

    pub(super) fn type_argument(&mut self) -> Box<TypeExpr> {
        Box::new(self.angled(Self::ty))
    }

    pub(super) fn tuple_arguments(&mut self) -> TypeExpr {
        self.angled(Self::tuple_body)
    }

    /// Attributes, or tuple types to join.
    pub(super) fn tuple_body(&mut self) -> TypeExpr {
        let start = self.at;
        if self.dialect == Dialect::Core && self.peek() == ">" {
            return TypeExpr { kind: TypeKind::Attributes(Vec::new()), span: self.span() };
        }
        let joins = (self.is_identifier(start) || self.peek() == "tuple")
            && self.type_end(start).is_some_and(|end| matches!(self.text_at(end), "," | ">" | ";"));
        let kind = match joins {
            true => TypeKind::Joined(self.separated(",", Self::ty)),
            false => {
                TypeKind::Attributes(self.separated(",", |parser| (parser.ty(), parser.name("an attribute's name"))))
            }
        };
        TypeExpr { kind, span: self.span_from(start) }
    }
}

pub(super) fn starts_type_literal(word: &str) -> bool {
    is_simple_type(word) || matches!(word, "rstring" | "list" | "set" | "map" | "optional" | "tuple" | "enum" | "xml")
}
