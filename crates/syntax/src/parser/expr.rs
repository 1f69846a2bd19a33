//! Expressions.

use super::Parser;
use super::types::starts_type_literal;
use crate::ast::*;
use crate::{Diagnostic, NodeKind, TokenKind};

impl<'a> Parser<'a> {
    fn done(&mut self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.finish(NodeKind::Expression, start) }
    }

    /// The operator that starts here and how many tokens spell it: `>`, `>=`, `>>` and `>>=` come in pieces.
    fn operator(&self) -> (&'a str, usize) {
        let mut count = 1;
        if self.peek() == ">" {
            for piece in [">", "="] {
                let touches = self.token(self.at + count).start == self.token(self.at + count - 1).end;
                count += usize::from(touches && self.ahead(count) == piece);
            }
        }
        (&self.text[self.token(self.at).start as usize..self.token(self.at + count - 1).end as usize], count)
    }

    pub(super) fn expr(&mut self) -> Expr {
        self.nested(|parser| {
            let start = parser.at;
            let place = parser.conditional();
            let (text, count) = parser.operator();
            let op = match text.strip_suffix('=') {
                Some("") => None,
                Some(op @ ("+" | "-" | "*" | "/" | "%" | "<<" | ">>" | "&" | "^" | "|")) => BinaryOp::spelt(op),
                _ => return place,
            };
            parser.at += count;
            let value = parser.expr();
            parser.done(start, ExprKind::Assign(op, Box::new(place), Box::new(value)))
        })
    }

    fn conditional(&mut self) -> Expr {
        let start = self.at;
        let condition = self.binary(0);
        if !self.eat("?") {
            return condition;
        }
        let then = self.nested(Self::conditional);
        self.expect(":");
        self.deepen(2);
        let otherwise = self.conditional();
        self.done(start, ExprKind::Conditional(Box::new(condition), Box::new(then), Box::new(otherwise)))
    }

    /// Operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Expr {
        let start = self.at;
        let mut left = self.prefix();
        loop {
            let (text, count) = self.operator();
            let plain = text.strip_prefix('.');
            let Some(op) = BinaryOp::spelt(plain.unwrap_or(text)).filter(|op| op.precedence() > floor) else {
                return left;
            };
            self.at += count;
            self.deepen(1);
            let outer = self.depth;
            let operands = (Box::new(left), Box::new(self.binary(op.precedence())));
            self.depth = outer;
            let build = if plain.is_some() { ExprKind::Mapped } else { ExprKind::Binary };
            left = self.done(start, build(op, operands.0, operands.1));
        }
    }

    fn prefix(&mut self) -> Expr {
        let start = self.at;
        let operand = |parser: &mut Self| Box::new(parser.nested(Self::prefix));
        let kind = match self.peek() {
            "!" | "-" | "~" | "++" | "--" => match &*self.bump().text {
                "!" => ExprKind::Unary(UnaryOp::Not, operand(self)),
                "-" => ExprKind::Unary(UnaryOp::Negate, operand(self)),
                "~" => ExprKind::Unary(UnaryOp::Complement, operand(self)),
                step => ExprKind::Step { op: step_operator(step), prefix: true, place: operand(self) },
            },
            "(" if self.at_cast() => {
                self.bump();
                let ty = self.ty();
                self.expect(")");
                ExprKind::Cast(ty, operand(self))
            }
            _ => return self.postfix(),
        };
        self.done(start, kind)
    }

    /// `(T)-x` is read as a subtraction and `(xs)[0]` as a cast. The checker, which knows the names, mends both.
    fn at_cast(&self) -> bool {
        let operand_at = |at: usize| match self.token(at).kind {
            TokenKind::Identifier | TokenKind::Number | TokenKind::String => true,
            _ => matches!(self.text_at(at), "(" | "{" | "~" | "true" | "false" | "null"),
        };
        starts_type_literal(self.ahead(1))
            || self.type_end(self.at + 1).is_some_and(|end| {
                self.text_at(end) == ")"
                    && match self.text_at(end + 1) {
                        "!" | "++" | "--" => operand_at(end + 2),
                        "[" => !self.is_slice(end + 1),
                        _ => operand_at(end + 1),
                    }
            })
    }

    /// Whether the brackets that open here hold a slice's colon. It looks only a few levels in.
    fn is_slice(&self, open: usize) -> bool {
        let (mut depth, mut conditions) = (0, 0);
        for at in open + 1..self.significant.len() {
            match self.text_at(at) {
                "(" | "[" | "{" if depth < 8 => depth += 1,
                ")" | "]" | "}" if depth > 0 => depth -= 1,
                "?" if depth == 0 => conditions += 1,
                ":" if depth == 0 && conditions == 0 => return true,
                ":" if depth == 0 => conditions -= 1,
                "," if depth > 0 => {}
                "(" | "[" | "{" | ")" | "]" | "}" | "," | ";" => break,
                _ => {}
            }
        }
        false
    }

    fn postfix(&mut self) -> Expr {
        let start = self.at;
        let mut expr = self.primary();
        while matches!(self.peek(), "." | "[" | "++" | "--" | "!" | "??") {
            self.deepen(1);
            let operand = Box::new(expr);
            let kind = match &*self.bump().text {
                "." => ExprKind::Member(operand, self.name("an attribute's name")),
                "[" => self.subscript(operand),
                "!" => ExprKind::Unary(UnaryOp::Unwrap, operand),
                "??" => ExprKind::Unary(UnaryOp::IsPresent, operand),
                step => ExprKind::Step { op: step_operator(step), prefix: false, place: operand },
            };
            expr = self.done(start, kind);
        }
        expr
    }

    fn subscript(&mut self, operand: Box<Expr>) -> ExprKind {
        let from = (self.peek() != ":").then(|| Box::new(self.expr()));
        let kind = match (self.eat(":"), from) {
            (false, Some(index)) => ExprKind::Index(operand, index),
            (_, from) => ExprKind::Slice(operand, from, (self.peek() != "]").then(|| Box::new(self.expr()))),
        };
        self.expect("]");
        kind
    }

    fn primary(&mut self) -> Expr {
        let start = self.at;
        let kind = match (self.kind(), self.peek()) {
            (TokenKind::Number, _) => ExprKind::Number(self.bump().text),
            (TokenKind::String, _) => {
                let (bytes, suffix) = self.string();
                ExprKind::String(bytes, suffix)
            }
            (TokenKind::Identifier, _) => {
                let path = self.path("a name");
                match self.eat("(") {
                    true => ExprKind::Call(path, self.until(")", ",", Self::expr)),
                    false => ExprKind::Name(path),
                }
            }
            (_, "true" | "false") => ExprKind::Boolean(self.bump().text == "true"),
            (_, "null" | "(" | "[" | "{") => match &*self.bump().text {
                "null" => ExprKind::Null,
                "(" => ExprKind::Parenthesised(Box::new((self.expr(), self.expect(")")).0)),
                "[" => ExprKind::List(self.until("]", ",", Self::expr)),
                _ => self.curly(),
            },
            (_, found) => {
                match found {
                    "+" => self.expected_because("an expression", "SPL has no unary `+`; leave it out"),
                    _ => self.expected("an expression"),
                }
                ExprKind::Error
            }
        };
        self.done(start, kind)
    }

    /// A set, a map or a tuple, after its `{`.
    fn curly(&mut self) -> ExprKind {
        let entries = self.until("}", ",", |parser| (parser.expr(), parser.eat(":").then(|| parser.expr())));
        if self.lost {
            // The `}` of this literal must not be taken for the end of the block around it.
            self.skip_until(|parser| parser.peek() == ";");
            self.at += usize::from(self.peek() == "}" && matches!(self.ahead(1), "," | ")" | ";"));
            return ExprKind::Error;
        }
        let shape = |(key, value): &(Expr, Option<Expr>)| (key.binding().is_some(), value.is_some());
        let Some(first) = entries.first().map(shape) else { return ExprKind::Empty };
        if let Some((odd, _)) = entries.iter().find(|entry| shape(entry) != first || first == (true, true)) {
            let error = Diagnostic::error(odd.span, "this entry is not of the same kind as the first");
            self.errors.push(error.help("write a set as `{1, 2}`, a map as `{1 : 2}` and a tuple as `{a = 1}`"));
            return ExprKind::Error;
        }
        let entries = entries.into_iter();
        match first {
            (true, _) => ExprKind::Tuple(entries.filter_map(|(entry, _)| into_binding(entry)).collect()),
            (_, true) => ExprKind::Map(entries.filter_map(|(key, value)| Some((key, value?))).collect()),
            _ => ExprKind::Set(entries.map(|(element, _)| element).collect()),
        }
    }
}

fn into_binding(expr: Expr) -> Option<(Name, Expr)> {
    let (name, _) = expr.binding()?;
    let ExprKind::Assign(_, _, value) = expr.kind else { return None };
    Some((name, *value))
}

fn step_operator(symbol: &str) -> BinaryOp {
    if symbol == "++" { BinaryOp::Add } else { BinaryOp::Subtract }
}
