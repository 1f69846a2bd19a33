//! Calls, and the choice among overloads.

use super::Body;
use crate::functions::{Match, Overload};
use crate::scope::{Binding, Scope};
use crate::world::What;
use crate::{Checked, Reported, all};
use splume_ir::{Expr, ExprKind};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::Type;
use std::rc::Rc;

/// An overload, how far away it is defined, and the scope of its definition.
type Candidate = (u8, Rc<Overload>, Rc<Scope>);

/// How many overloads a message lists.
const SHOWN: usize = 6;

impl Body<'_, '_> {
    pub(super) fn call(
        &mut self,
        written: &ast::Path,
        arguments: &[ast::Expr],
        expected: Option<Type>,
        span: Span,
    ) -> Checked<Expr> {
        let (path, scope) = self.scope.follow(written);
        if let Some(result) = self.output_function(&path, arguments, expected, span)? {
            return Ok(result);
        }
        let candidates = match scope.find_path(&path) {
            Some((Binding::Broken, _)) => return Err(Reported),
            Some((Binding::Hole(function), _)) => return self.call_hole(function, arguments, span),
            Some((Binding::Function(function), home)) => vec![(0, Rc::new(Overload::Written(function)), home)],
            _ => self.candidates(&path, &scope),
        };
        if candidates.is_empty() {
            return match self.intrinsic(&path, arguments, expected, span)? {
                Some(result) => Ok(result),
                None => Err(self.report(self.checker.unknown(
                    &scope.file,
                    &path,
                    "function",
                    What::is_function,
                    &self.output_function_names(),
                ))),
            };
        }
        let arguments = all(arguments.iter().map(|argument| self.expr(argument, None)))?;
        let Some((overload, matched, arguments)) = self.choose(&candidates, &arguments, expected, false, span)? else {
            let signatures =
                all(candidates.iter().map(|(_, overload, _)| self.checker.signature(overload).map(|it| it.span)))?;
            return Err(self.no_overload(&path.name, &signatures, &arguments, span));
        };
        let signature = self.checker.signature(&overload)?;
        if let Some(pure) = self.pure.clone().filter(|_| signature.stateful) {
            let message = format!("`{}` is stateful, so `{}` must be too", path.name, pure.text);
            self.report(
                Diagnostic::error(span, message)
                    .help(format!("put `stateful` before the definition of `{}`", pure.text)),
            );
        }
        let places: Vec<_> =
            arguments.iter().zip(&signature.parameters).filter(|each| each.1.mutable).map(|each| each.0).collect();
        all(places.iter().map(|place| self.changes(place)))?;
        self.apart(&places)?;
        self.checker.call(&overload, matched, arguments, span)
    }

    fn call_hole(&mut self, function: splume_ir::FunctionId, arguments: &[ast::Expr], span: Span) -> Checked<Expr> {
        let hole = &self.checker.program.functions[function];
        let (parameters, ty): (Vec<_>, _) =
            (hole.parameter_list().map(|parameter| parameter.ty).collect(), hole.result);
        if parameters.len() != arguments.len() {
            return self.fail(
                span,
                format!("this hole takes {}", crate::counted(parameters.len(), "argument")),
                "pass a tuple for each port it sees",
            );
        }
        let arguments =
            all(arguments.iter().zip(parameters).map(|(argument, ty)| self.expect(argument, ty, "the hole takes")))?;
        Ok(Expr::new(ExprKind::Call(function, arguments), ty))
    }

    fn candidates(&self, path: &ast::Path, scope: &Rc<Scope>) -> Vec<Candidate> {
        let candidate = |(distance, definition): (u8, crate::world::Definition)| match definition.what {
            What::Function(overload) => Some((distance, overload, Scope::of_file(&definition.file, None))),
            _ => None,
        };
        self.checker.world.visible(&scope.file, path, What::is_function).into_iter().filter_map(candidate).collect()
    }

    /// The best overload, with the arguments as it takes them. Exact beats converted, near beats far, and plain
    /// beats generic. With `strict`, the result must be the expected type.
    fn choose(
        &mut self,
        candidates: &[Candidate],
        arguments: &[Expr],
        expected: Option<Type>,
        strict: bool,
        span: Span,
    ) -> Checked<Option<(Rc<Overload>, Match, Vec<Expr>)>> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
        let mut fitting = Vec::new();
        for (distance, overload, home) in candidates {
            let signature = self.checker.signature(overload)?;
            let Some(matched) = self.checker.settle(signature, home, &types, expected)? else { continue };
            let fit = |((argument, ty), parameter): ((&Expr, &Type), &ast::Parameter)| match parameter.mutable {
                true => (argument.ty == *ty).then(|| argument.clone()),
                false => self.promoted(argument, *ty),
            };
            let converted: Option<Vec<_>> =
                arguments.iter().zip(&matched.parameters).zip(&signature.parameters).map(fit).collect();
            if let Some(converted) = converted.filter(|_| !strict || expected == Some(matched.result)) {
                let changed = types.iter().zip(&matched.parameters).filter(|(given, taken)| given != taken).count();
                fitting.push(((changed, *distance, signature.generics.len()), overload, home, matched, converted));
            }
        }
        fitting.sort_by_key(|fit| fit.0);
        if let [(rank, _, first, ..), (next, _, second, ..), ..] = &fitting[..]
            && rank == next
            && first.file.namespace != second.file.namespace
            && first.file.id != second.file.id
            && rank.1 == 2
        {
            let homes = crate::listed([&first.file.namespace, &second.file.namespace], "and");
            return self.fail(
                span,
                format!("this call is ambiguous: {homes} both have such a function"),
                "put the namespace before its name",
            );
        }
        Ok(fitting
            .into_iter()
            .next()
            .map(|(_, overload, _, matched, converted)| (overload.clone(), matched, converted)))
    }

    pub(crate) fn no_overload(&mut self, name: &str, signatures: &[Span], arguments: &[Expr], span: Span) -> Reported {
        let given: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        let spelt = |signature: &Span| self.checker.sources.snippet(*signature).replace("public ", "");
        let mut forms: Vec<_> = signatures.iter().map(spelt).collect();
        forms.sort_by_key(|form| {
            form.rsplit('(').next().is_none_or(|list| list.split(',').count() != arguments.len().max(1))
        });
        let more = forms.len().checked_sub(SHOWN + 1).map(|beyond| format!("and {} more", beyond + 1));
        let forms: Vec<_> = forms.into_iter().take(SHOWN).chain(more).collect();
        let error = Diagnostic::error(span, format!("`{name}` cannot be called with ({})", given.join(", ")));
        self.report(error.help(format!("arguments are not converted, and it is defined as\n  {}", forms.join("\n  "))))
    }

    /// A call of a built-in function that the checker itself needs, if one takes these arguments and, where
    /// `result` is given, returns that.
    pub(crate) fn try_built_in(
        &mut self,
        name: &str,
        arguments: Vec<Expr>,
        result: Option<Type>,
        span: Span,
    ) -> Checked<Option<Expr>> {
        let core = Scope::of_file(&self.checker.world.files[0], None);
        let candidates = self.candidates(&ast::Path { namespace: None, name: name.into(), span }, &core);
        let chosen = self.choose(&candidates, &arguments, result, result.is_some(), span)?;
        chosen.map(|(overload, matched, arguments)| self.checker.call(&overload, matched, arguments, span)).transpose()
    }

    fn required(&mut self, call: Option<Expr>, name: &str, span: Span) -> Checked<Expr> {
        call.ok_or_else(|| self.report(Diagnostic::error(span, format!("internal error: no built-in `{name}` fits"))))
    }

    pub(crate) fn built_in(&mut self, name: &str, arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        let call = self.try_built_in(name, arguments, None, span)?;
        self.required(call, name, span)
    }

    pub(crate) fn built_in_as(&mut self, name: &str, arguments: Vec<Expr>, result: Type, span: Span) -> Checked<Expr> {
        let call = self.try_built_in(name, arguments, Some(result), span)?;
        self.required(call, name, span)
    }
}
