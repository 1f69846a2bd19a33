//! Annotations and `config` clauses. What they say holds for everything inside a composite, unless overridden.

use crate::scope::Scope;
use crate::{Checker, listed};
use splume_syntax::{Diagnostic, ast};
use std::rc::Rc;

#[derive(Clone, Default)]
pub(crate) struct Directives {
    pub catches: bool,
}

impl Directives {
    pub(crate) fn apply(&self, node: &mut splume_ir::Node, _inputs: &[super::Terminal]) {
        node.catches = self.catches;
    }
}

impl Checker<'_> {
    pub(super) fn directives(
        &mut self,
        inherited: &Directives,
        annotations: &[ast::Annotation],
        config: &[ast::Entry],
        _scope: &Rc<Scope>,
    ) -> Directives {
        for annotation in annotations {
            self.report(Diagnostic::error(
                annotation.name.span,
                format!("`@{}` is not supported yet", annotation.name.text),
            ));
        }
        for entry in config.iter().filter(|entry| entry.name.text != "placement") {
            self.report(Diagnostic::warning(
                entry.name.span,
                format!("`config {}` has no effect", listed([&entry.name.text], "")),
            ));
        }
        inherited.clone()
    }
}
