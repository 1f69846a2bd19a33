//! The functions whose values are known when compiling: given values, and facts about the source.

use super::Body;
use crate::{Checked, all};
use splume_ir::{Expr, Stmt};
use splume_syntax::{Span, ast};
use splume_types::Type;
use splume_value::Value;
use std::path::Path;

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
            ("getThisFilePath", 0) => path_text(&file.path),
            ("getThisFileDir", 0) => path_text(file.path.parent().unwrap_or(&file.path)),
            ("getThisFileName", 0) => Expr::string(&file.path.file_name().unwrap_or_default().to_string_lossy()),
            ("getThisLine", 0) => Expr::int(self.checker.sources.line_and_column(span).0 as i64, Type::uint32()),
            ("getMainCompositeName", 0) => Expr::string(&self.checker.program.name),
            _ => return Ok(None),
        }))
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
            return self.fail(
                span,
                format!("`{function}` can only be used inside a composite"),
                "pass the value to this function as an argument",
            );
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
                let unknown =
                    self.built_in("warn", vec![Expr::string(&format!("the {what} value `{name}` is missing"))], span)?;
                Ok(Expr::default_of(ty).after(vec![Stmt::Expr(unknown)]))
            }
            (None, None) => self.fail(
                span,
                format!("the {what} value `{name}` is missing"),
                format!("give it with `{flag} {name}=VALUE`"),
            ),
        }
    }
}
