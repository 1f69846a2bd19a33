//! Local variables: which are in scope, which have no value yet, and which nothing has used.

use super::Body;
use crate::Checked;
use splume_ir::{Expr, LocalId};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::{Kind, Type};
use std::collections::{BTreeMap, HashSet};

/// The locals in scope. One whose declaration has an error has no id.
#[derive(Default)]
pub(super) struct Locals {
    /// What each name means and in how many blocks it lies, innermost last.
    meanings: BTreeMap<String, Vec<(Checked<LocalId>, usize)>>,
    /// The names that each open block has declared.
    blocks: Vec<Vec<String>>,
}

impl Locals {
    /// Says whether the name was new to the innermost block.
    pub(super) fn add(&mut self, name: &str, local: Checked<LocalId>) -> bool {
        let (meanings, depth) = (self.meanings.entry(name.into()).or_default(), self.blocks.len());
        let is_new = meanings.last().is_none_or(|(_, earlier)| *earlier < depth);
        meanings.push((local, depth));
        self.blocks.last_mut().into_iter().for_each(|block| block.push(name.into()));
        is_new
    }

    pub(super) fn find(&self, name: &str) -> Option<Checked<LocalId>> {
        Some(self.meanings.get(name)?.last()?.0)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.meanings.iter().filter(|(_, meanings)| !meanings.is_empty()).map(|(name, _)| name)
    }

    pub(super) fn open_block(&mut self) {
        self.blocks.push(Vec::new());
    }

    pub(super) fn close_block(&mut self) {
        for name in self.blocks.pop().unwrap_or_default() {
            self.meanings.get_mut(&name).and_then(Vec::pop);
        }
    }
}

/// What has become of the variables that a user declared.
#[derive(Default)]
pub(super) struct Usage {
    /// Those that some path to here has not assigned.
    unassigned: HashSet<LocalId>,
    /// Those that have left `unassigned`, in order, so that the end of a branch can put its own back.
    assigned: Vec<LocalId>,
    /// Set after a jump, where no path arrives and so none lacks a value.
    pub is_unreachable: bool,
    unused: BTreeMap<u32, ast::Name>,
}

/// The variables that a branch gave their first value, or `None` if its end cannot be reached.
pub(super) type Assigned = Option<HashSet<LocalId>>;

impl Usage {
    pub(super) fn assign(&mut self, local: LocalId) {
        self.assigned.extend(self.unassigned.take(&local));
    }

    /// Goes on from the end of either of two branches.
    pub(super) fn join(&mut self, first: Assigned, second: Assigned) {
        match (first, second) {
            (Some(first), Some(second)) => first.intersection(&second).for_each(|local| self.assign(*local)),
            (Some(only), None) | (None, Some(only)) => only.into_iter().for_each(|local| self.assign(local)),
            (None, None) => self.is_unreachable = true,
        }
    }
}

impl Body<'_, '_> {
    pub(crate) fn declare(&mut self, name: &ast::Name, ty: Type, mutable: bool) -> LocalId {
        let local = self.hidden(&name.text, ty, mutable);
        if !self.locals.add(&name.text, Ok(local)) {
            self.report(crate::world::duplicate(name));
        }
        local
    }

    /// Starts to watch a variable that a declaration has made.
    pub(super) fn watch(&mut self, local: LocalId, name: &ast::Name, is_assigned: bool) {
        if !self.is_core() {
            self.usage.unassigned.extend((!is_assigned).then_some(local));
            self.usage.unused.insert(local.0, name.clone());
        }
    }

    /// Checks code that may not run, and then forgets what it assigned.
    pub(super) fn branch<T>(&mut self, code: impl FnOnce(&mut Self) -> T) -> (T, Assigned) {
        let (mark, was_unreachable) = (self.usage.assigned.len(), self.usage.is_unreachable);
        let checked = code(self);
        let assigned: HashSet<_> = self.usage.assigned.drain(mark..).collect();
        self.usage.unassigned.extend(&assigned);
        (checked, (!std::mem::replace(&mut self.usage.is_unreachable, was_unreachable)).then_some(assigned))
    }

    /// A local's value.
    pub(super) fn read(&mut self, local: LocalId, span: Span) -> Expr {
        self.usage.unused.remove(&local.0);
        if !self.usage.is_unreachable && self.usage.unassigned.remove(&local) {
            let local = &self.function.locals[local];
            let error = Diagnostic::error(span, format!("`{}` may not have a value yet", local.name));
            let first = match local.ty.kind() {
                Kind::List(..) | Kind::Blob => "[]",
                Kind::Set(..) | Kind::Map(..) | Kind::Tuple(_) => "{}",
                Kind::Int { .. } | Kind::Float(_) | Kind::Decimal(_) => "0",
                Kind::RString(_) | Kind::UString => "\"\"",
                Kind::Optional(_) => "null",
                _ => "...",
            };
            self.report(error.help(format!("give it one where it is declared: `{} = {first}`", local.name)));
        }
        self.local(local)
    }

    pub(super) fn warn_of_unused(&mut self) {
        // A statement with an error may have been the use.
        for name in std::mem::take(&mut self.usage.unused).into_values().filter(|_| !self.is_broken) {
            self.checker
                .report(Diagnostic::warning(name.span, format!("`{}` is never used", name.text)).help("remove it"));
        }
    }
}
