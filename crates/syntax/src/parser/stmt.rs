//! Statements.

use super::types::starts_type_literal;
use super::{Dialect, Parser};
use crate::ast::*;
use crate::{Diagnostic, NodeKind};

impl Parser<'_> {
    pub(super) fn braced<T>(&mut self, mut element: impl FnMut(&mut Self) -> T) -> Vec<T> {
        if self.peek() != "{" {
            self.expected("`{`");
            self.skip_until(|parser| matches!(parser.peek(), "{" | ";"));
        }
        let mut elements = Vec::new();
        if self.eat("{") {
            self.lost = false;
            // A clause's keyword cannot start a statement: this block lacks its `}`.
            while !self.at_end() && self.peek() != "}" && !self.at_clause() {
                let before = self.at;
                elements.push(element(self));
                self.at += usize::from(self.at == before && !self.at_end());
            }
            self.expect("}");
        }
        elements
    }

    pub(super) fn block(&mut self) -> Stmt {
        let start = self.at;
        let kind = StmtKind::Block(self.braced(Self::stmt));
        Stmt { kind, span: self.finish(NodeKind::Block, start) }
    }

    pub(super) fn stmt(&mut self) -> Stmt {
        if self.peek() == "{" {
            return self.nested(Self::block);
        }
        let start = self.at;
        let kind = self.stmt_kind();
        Stmt { kind, span: self.finish(NodeKind::Statement, start) }
    }

    /// The statement under an `if` or a loop, which is one level deeper with or without braces.
    fn body(&mut self) -> Box<Stmt> {
        Box::new(if self.peek() == "{" { self.stmt() } else { self.nested(Self::stmt) })
    }

    /// The `)` for the `(` here. It may lie past a `;`, as in C's `for`, but not in another block.
    fn closing_parenthesis(&self) -> Option<usize> {
        let mut depth = 0;
        let closes = |at: &usize| {
            depth += i32::from(self.text_at(*at) == "(") - i32::from(self.text_at(*at) == ")");
            depth == 0
        };
        (self.at..self.at + 200).take_while(|at| !matches!(self.text_at(*at), "{" | "}" | "")).find(closes)
    }

    fn in_parentheses<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let close = (self.peek() == "(").then(|| self.closing_parenthesis()).flatten();
        self.expect("(");
        let parsed = inner(self);
        self.expect(")");
        if self.lost {
            self.skip_until(|parser| match close {
                Some(close) => parser.at > close,
                None => matches!(parser.peek(), "{" | ";"),
            });
        }
        parsed
    }

    fn stmt_kind(&mut self) -> StmtKind {
        if let stray @ (";" | "else") = self.peek() {
            let (message, help) = match stray {
                ";" => ("this `;` ends no statement", "remove it; an empty statement is written `{}`"),
                _ => ("this `else` follows no `if`", "put braces around the statements of the `if`"),
            };
            self.error(Diagnostic::error(self.span(), message).help(help));
            self.bump();
            self.lost = self.at_end();
            return StmtKind::Error;
        }
        let declares = self.peek() == "mutable"
            || starts_type_literal(self.peek())
            || self.type_end(self.at).is_some_and(|end| self.is_identifier(end));
        if declares {
            return StmtKind::Declaration(self.declaration());
        }
        let kind = if self.eat("type") {
            return StmtKind::Type(self.type_definition());
        } else if self.eat("if") {
            let (condition, then) = (self.in_parentheses(Self::expr), self.body());
            let otherwise = self.eat("else").then(|| {
                let outer = self.depth;
                self.deepen(2);
                let otherwise = if self.peek() == "if" { Box::new(self.stmt()) } else { self.body() };
                self.depth = outer;
                otherwise
            });
            return StmtKind::If(condition, then, otherwise);
        } else if self.eat("while") {
            return StmtKind::While(self.in_parentheses(Self::expr), self.body());
        } else if self.eat("for") {
            let (ty, name, collection) = self.in_parentheses(|parser| {
                let (ty, name) = (parser.ty(), parser.name("a variable's name"));
                if !parser.eat("in") {
                    parser.expected_because("`in`", "`for` walks a collection; to count, write `int32 i in range(n)`");
                }
                (ty, name, parser.expr())
            });
            return StmtKind::For(ty, name, collection, self.body());
        } else if self.dialect == Dialect::Core && self.eat("with") {
            let (name, (), place) =
                self.in_parentheses(|parser| (parser.name("a name"), parser.expect("="), parser.expr()));
            return StmtKind::With(name, place, self.body());
        } else if self.eat("break") {
            StmtKind::Break
        } else if self.eat("continue") {
            StmtKind::Continue
        } else if self.eat("return") {
            StmtKind::Return((self.peek() != ";").then(|| self.expr()))
        } else {
            StmtKind::Expr(self.expr())
        };
        let kind = if self.lost { StmtKind::Error } else { kind };
        self.semicolon();
        kind
    }

    pub(super) fn declaration(&mut self) -> Declaration {
        let (mutable, ty) = (self.eat("mutable"), self.ty());
        let variables =
            self.separated(",", |parser| (parser.name("a variable's name"), parser.eat("=").then(|| parser.expr())));
        self.semicolon();
        Declaration { mutable, ty, variables }
    }
}
