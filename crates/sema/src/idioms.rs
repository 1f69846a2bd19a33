//! Rewrites common ways of using the library to cheaper code. No result and no error changes.

use crate::Checker;
use crate::body::Body;
use crate::scope::Scope;
use splume_ir::{Access, BinaryOp, Expr, ExprKind, Function, FunctionId, LocalId, Prim, Stmt};
use splume_types::Type;
use splume_value::Value;

/// So many tokens are likely to lie in the first 64 bytes of a text.
const EARLY_TOKENS: i64 = 10;

fn native_call<'e>(expr: &'e Expr, signature: &str) -> Option<&'e [Expr]> {
    match &expr.kind {
        ExprKind::Native(native, arguments) if native.native().signature == signature => Some(arguments),
        _ => None,
    }
}

fn text_of(expr: &Expr) -> Option<&[u8]> {
    expr.as_constant()?.as_bytes()
}

fn is_local(expr: &Expr, local: LocalId) -> bool {
    matches!(expr.kind, ExprKind::Local(it) if it == local)
}

impl Checker<'_> {
    pub(crate) fn rewrite_idioms(&mut self) {
        for id in (0..self.program.functions.len()).map(FunctionId::from) {
            let mut body = std::mem::take(&mut self.program.functions[id].body);
            self.leave_tokens_uncut(id, &mut body);
            body.iter_mut().for_each(|statement| statement.walk_mut(&mut |expr| _ = self.test_prefix(expr)));
            self.program.functions[id].body = body;
        }
    }

    /// Calls a function of `spl.core`, whose faults are reported where `like` is.
    fn helper(&mut self, name: &str, arguments: Vec<Expr>, like: &Expr) -> Option<Expr> {
        let scope = Scope::of_file(&self.world.files[0], None);
        Some(
            Body::new(self, Function::new(name, None), &scope).built_in(name, arguments, like.span).ok()?.at(like.span),
        )
    }

    /// `findFirst(text, "abc") == 0` needs no search.
    fn test_prefix(&mut self, expr: &mut Expr) -> Option<()> {
        let ExprKind::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), found, zero) = &expr.kind else {
            return None;
        };
        let arguments = native_call(found, "public int32 findFirst(rstring text, rstring part)")?;
        let applies = zero.as_constant() == Some(&Value::Int(0)) && (1..=8).contains(&text_of(&arguments[1])?.len());
        let test = self.helper("beginsWith", applies.then(|| arguments.to_vec())?, expr)?;
        *expr = if *op == BinaryOp::Equal { test } else { test.unary(splume_ir::UnaryOp::Not) };
        Some(())
    }

    /// A list from `tokenize` that is only measured and subscripted need not be built.
    fn leave_tokens_uncut(&mut self, function: FunctionId, block: &mut [Stmt]) {
        for at in 0..block.len() {
            let (statement, later) = block[at..].split_first_mut().expect("the position is within the block");
            match statement {
                Stmt::Let(local, value) => _ = self.note_bounds(function, *local, value, later),
                Stmt::If(_, then, otherwise) => {
                    [then, otherwise].into_iter().for_each(|it| self.leave_tokens_uncut(function, it))
                }
                Stmt::Block(body) | Stmt::Loop(body) | Stmt::Catch(body) | Stmt::With(_, _, body) => {
                    self.leave_tokens_uncut(function, body)
                }
                _ => {}
            }
        }
    }

    fn note_bounds(
        &mut self,
        function: FunctionId,
        local: LocalId,
        value: &mut Expr,
        scope: &mut [Stmt],
    ) -> Option<()> {
        let arguments = native_call(
            value,
            "public list<rstring> tokenize(rstring text, rstring delimiters, boolean keepEmptyTokens)",
        )?;
        let (mut uses, mut plain_uses, mut is_place) = (0, 0, false);
        for statement in &*scope {
            statement.walk(&mut |expr| {
                uses += usize::from(is_local(expr, local));
                plain_uses += usize::from(self.plain_use(expr, local).is_some());
            });
            is_place |= has_with_of(statement, local);
        }
        let applies = text_of(&arguments[1])?.len() == 1 && uses == plain_uses && !is_place;
        let is_constant = !self.program.functions[function].locals[local].mutable;
        *value = self.helper("tokensOf", (applies && is_constant).then(|| arguments.to_vec())?, value)?;
        let tokens = Expr::new(ExprKind::Local(local), value.ty);
        let variable = &mut self.program.functions[function].locals[local];
        (variable.ty, variable.mutable) = (value.ty, true);
        for statement in scope {
            statement.walk_mut(&mut |expr| {
                let Some(index) = self.plain_use(expr, local) else { return };
                let call = match index {
                    Some(index) => self.token(tokens.clone(), index, expr),
                    None => self.helper("countTokens", vec![tokens.clone()], expr),
                };
                if let Some(call) = call {
                    *expr = if expr.ty == Type::rstring() { call } else { call.convert(expr.ty) };
                }
            });
        }
        Some(())
    }

    fn token(&mut self, tokens: Expr, index: Expr, like: &Expr) -> Option<Expr> {
        let number = if let ExprKind::Convert(number) = &index.kind { number } else { &index };
        let Some(before @ 0..EARLY_TOKENS) = number.as_constant().and_then(Value::as_int) else {
            return self.helper("tokenAt", vec![tokens, index], like);
        };
        let mut arguments = vec![tokens.clone(), index];
        for name in ["firstStarts", "firstEnds"] {
            let bits = tokens.clone().field(tokens.ty.attributes().iter().position(|it| &*it.name == name)?);
            arguments.push((0..before).try_fold(bits, |bits, _| self.helper("withoutLowest", vec![bits], like))?);
        }
        self.helper("earlyToken", arguments, like)
    }

    /// The subscript, if this is one of a list; or `None` within, if it is the list's size.
    fn plain_use(&self, expr: &Expr, list: LocalId) -> Option<Option<Expr>> {
        let is_size = |function: FunctionId| {
            let [Stmt::Return(Some(Expr { kind: ExprKind::Convert(size), .. }))] =
                &self.program.functions[function].body[..]
            else {
                return false;
            };
            matches!(&size.kind, ExprKind::Prim(Prim::Size, whole) if matches!(whole[0].kind, ExprKind::Local(_)))
        };
        match &expr.kind {
            ExprKind::Element(Access::Position, whole, index) if is_local(whole, list) => Some(Some((**index).clone())),
            ExprKind::Call(function, arguments)
                if matches!(&arguments[..], [it] if is_local(it, list)) && is_size(*function) =>
            {
                Some(None)
            }
            _ => None,
        }
    }
}

/// Whether a statement gives a name to a part of a variable.
fn has_with_of(statement: &Stmt, local: LocalId) -> bool {
    let within = |body: &[Stmt]| body.iter().any(|statement| has_with_of(statement, local));
    match statement {
        Stmt::With(_, place, body) => is_local(place.root(), local) || within(body),
        Stmt::If(_, then, otherwise) => within(then) || within(otherwise),
        Stmt::Block(body) | Stmt::Loop(body) | Stmt::Catch(body) => within(body),
        _ => false,
    }
}
