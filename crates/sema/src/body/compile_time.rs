//! The functions whose values are known when compiling: given values, and facts about the source.

use super::Body;
use crate::{Checked, INTRINSICS, all, listed};
use splume_ir::{Expr, Stmt};
use splume_syntax::{Span, ast};
use splume_types::{Class, Type};
use splume_value::Value;
use std::path::Path;

/// A function, how many arguments it has, the one to look at, and the built-in function that fails if that is wrong.
const VETTED: &[(&str, usize, usize, &str)] = &[
    ("regexMatch", 2, 1, "vetPattern"),
    ("regexReplace", 4, 1, "vetPattern"),
    ("regexMatchPerl", 2, 1, "vetPerlPattern"),
    ("regexReplacePerl", 4, 1, "vetPerlPattern"),
    ("time", 3, 1, "vetZone"),
    ("toTimestamp", 3, 2, "vetZone"),
    ("timeStringToTimestamp", 4, 2, "vetZone"),
    ("convertToUtf8", 2, 1, "vetEncoding"),
    ("convertFromUtf8", 2, 1, "vetEncoding"),
    ("convertFromUtf8ToString", 2, 1, "vetEncoding"),
];

fn path_text(path: &Path) -> Expr {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    Expr::string(&std::path::absolute(path).as_deref().unwrap_or(path).components().as_path().to_string_lossy())
}

impl Body<'_, '_> {
    /// `None` if the name is not one of these.
    pub(super) fn compile_time(&mut self, name: &str, arguments: &[ast::Expr], span: Span) -> Checked<Option<Expr>> {
        let (file, settings) = (self.scope.file.clone(), self.checker.settings);
        Ok(Some(match (name, arguments.len()) {
            (
                "getSubmissionTimeValue"
                | "getSubmissionTimeListValue"
                | "getCompileTimeValue"
                | "getCompileTimeListValue",
                _,
            ) => {
                return self.given_value(name, arguments, span).map(Some);
            }
            ("getApplicationDir", 0) => path_text(&settings.application_directory),
            ("dataDirectory", 0) => path_text(&settings.data_directory),
            ("getThisToolkitDir", 0) => path_text(&file.toolkit),
            ("getToolkitDirectory", 1) => self.toolkit_directory(&arguments[0])?,
            ("getThisFilePath", 0) => path_text(&file.path),
            ("getThisFileDir", 0) => path_text(file.path.parent().unwrap_or(&file.path)),
            ("getThisFileName", 0) => Expr::string(&file.path.file_name().unwrap_or_default().to_string_lossy()),
            ("getThisLine", 0) => Expr::int(self.checker.sources.line_and_column(span).0 as i64, Type::int32()),
            ("getMainCompositeName" | "getApplicationName" | "getJobName", 0) => {
                Expr::string(&self.checker.program.name)
            }
            ("getThisCompositeInstanceName", 0) => match &self.scope.instance {
                Some(instance) => {
                    Expr::string(instance.prefix.strip_suffix('.').unwrap_or(&instance.composite.name.text))
                }
                None => return self.outside_composite(name, span),
            },
            ("inputPort" | "outputPort", 1) => self.port_number(name, &arguments[0], span)?,
            _ => {
                let forms: Vec<_> = INTRINSICS.iter().filter(|it| it.name() == name).map(|it| it.signature).collect();
                if forms.is_empty() {
                    return Ok(None);
                }
                let message = format!("`{name}` cannot be called with {}", crate::counted(arguments.len(), "argument"));
                return self.fail(span, message, format!("it is defined as\n  {}", forms.join("\n  ")));
            }
        }))
    }

    /// Refuses a constant argument with which a call of a built-in function could only fail.
    pub(super) fn vet(&mut self, function: &str, arguments: &[Expr]) -> Checked<()> {
        for (_, _, index, vetter) in VETTED.iter().filter(|it| (it.0, it.1) == (function, arguments.len())) {
            let argument = &arguments[*index];
            if argument.ty.is(Class::String) && argument.span.is_users() {
                let call = self.built_in(vetter, vec![argument.clone()], argument.span)?;
                self.checker.fold(&call)?;
            }
        }
        Ok(())
    }

    fn outside_composite<T>(&mut self, function: &str, span: Span) -> Checked<T> {
        let message = format!("`{function}` can only be used inside a composite");
        self.fail(span, message, "pass the value to this function as an argument")
    }

    fn port_number(&mut self, function: &str, stream: &ast::Expr, span: Span) -> Checked<Expr> {
        if self.scope.instance.is_none() {
            return self.outside_composite(function, span);
        }
        let kind = function.trim_end_matches("Port");
        let ports = &self.checker.graph.port_names[usize::from(kind == "output")];
        if let Some(number) = ports.iter().position(|names| names.iter().any(|name| Some(&**name) == stream.word())) {
            return Ok(Expr::int(number as i64, Type::int32()));
        }
        let help = match ports.is_empty() {
            true => format!("this operator has no {kind} port"),
            false => format!("name {}", listed(ports.iter().map(|names| &names[0]), "or")),
        };
        self.fail(stream.span, format!("{} is not an {kind} port of this operator", self.quote(stream.span)), help)
    }

    fn toolkit_directory(&mut self, written: &ast::Expr) -> Checked<Expr> {
        let name = self.expect(written, Type::rstring(), "a toolkit's name is")?;
        let Some(name) = self.checker.fold(&name)?.and_then(|name| name.as_text()) else {
            return self.fail(written.span, "the toolkit's name must be a constant", "write it as a string literal");
        };
        let toolkits = &self.checker.settings.surroundings.toolkits;
        match toolkits.iter().find(|(known, _)| *known == name) {
            Some((_, root)) => Ok(path_text(root)),
            None => self.fail(written.span, format!("there is no toolkit `{name}`"), "name its folder with `-t`"),
        }
    }

    fn given_value(&mut self, function: &str, arguments: &[ast::Expr], span: Span) -> Checked<Expr> {
        let (at_submission, is_list) = (function.contains("Submission"), function.contains("List"));
        let ty = if is_list { Type::list(Type::rstring()) } else { Type::rstring() };
        if !(1..=2).contains(&arguments.len()) {
            return self.fail(
                span,
                format!("`{function}` takes a name, and perhaps a default"),
                format!("write `{function}(\"name\")`"),
            );
        }
        let instance = self.scope.instance.clone();
        if at_submission && instance.is_none() {
            return self.outside_composite(function, span);
        }
        let constants = all(arguments.iter().zip([Type::rstring(), ty]).map(|(argument, ty)| {
            let value = self.expect(argument, ty, &format!("`{function}` takes"))?;
            let folded = self.checker.fold(&value)?;
            folded.map_or_else(
                || self.fail(argument.span, "this must be a constant", "it is needed before the job starts"),
                Ok,
            )
        }))?;
        let name = constants[0].as_text().unwrap_or_default();

        // `name`, or the same after its composite's name or instance. The most exact one wins.
        let mut keys = vec![name.clone()];
        if let Some(instance) = instance.filter(|_| at_submission) {
            let (namespace, composite) = (&self.scope.file.namespace, &instance.composite.name.text);
            keys.extend([format!("{composite}.{name}"), format!("{namespace}::{composite}.{name}")]);
            keys.extend((!instance.prefix.is_empty()).then(|| format!("{}{name}", instance.prefix)));
        }
        let settings = self.checker.settings;
        let (given, flag) =
            if at_submission { (&settings.submission_values, "-P") } else { (&settings.compile_values, "-C") };
        self.checker.graph.asked.extend(keys.iter().map(|key| (flag, key.clone())));
        let text =
            keys.iter().rev().find_map(|key| given.iter().rfind(|(given, _)| given == key)).map(|(_, text)| &**text);
        let what = if at_submission { "submission-time" } else { "compile-time" };
        match (text, constants.get(1)) {
            (Some(text), _) if is_list => {
                Ok(Expr::constant(Value::List(text.split(',').map(Value::from).collect()), ty))
            }
            (Some(text), _) => Ok(Expr::string(text)),
            (None, Some(default)) => Ok(Expr::constant(default.clone(), ty)),
            // Only checking: the value stays unknown, as an effect keeps it from being folded.
            (None, None) if at_submission && settings.check_only => {
                self.checker.graph.lacks_values = true;
                let unknown =
                    self.built_in("warn", vec![Expr::string(&format!("the {what} value `{name}` is missing"))], span)?;
                Ok(Expr::default_of(ty).after(vec![Stmt::Expr(unknown)]))
            }
            (None, None) => {
                let help = match splume_syntax::nearest(&name, given.iter().map(|(given, _)| &**given)) {
                    Some(near) => format!("`{flag} {near}` was given; did you mean `{flag} {name}`?"),
                    None => format!("give it with `{flag} {name}=VALUE`"),
                };
                self.fail(span, format!("the {what} value `{name}` is missing"), help)
            }
        }
    }
}
