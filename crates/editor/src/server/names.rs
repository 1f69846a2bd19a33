//! What each name in a file stands for, as far as syntax tells. That is far enough even while the file has mistakes.

use super::completion::Surroundings;
use super::document::Document;
use super::library::{self, Entry, Kind};
use serde_json::Value as Json;
use splume_syntax::ast::{self, Item, Logic, Name, StmtKind, TypeExpr, TypeKind};
use splume_syntax::{Dialect, FileId, Span, Token, TokenKind};
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// So many files of a project are looked through for a name.
const MOST_FILES: usize = 2000;
const EVERYWHERE: Range<usize> = 0..usize::MAX;

#[derive(Clone)]
pub(super) struct Definition {
    pub name: Name,
    pub kind: Kind,
    scope: Range<usize>,
    /// The text that declares it.
    pub shown: Range<usize>,
    ty: Option<TypeExpr>,
    /// Of a composite.
    pub formals: Vec<Definition>,
}

pub(super) struct Index {
    /// Without blanks and comments.
    pub tokens: Vec<Token>,
    pub definitions: Vec<Definition>,
    namespace: Option<String>,
}

fn definition(name: &Name, kind: Kind, scope: Range<usize>, from: Span, ty: Option<&TypeExpr>) -> Definition {
    let shown = from.start.min(name.span.start) as usize..from.end.max(name.span.end) as usize;
    Definition { name: name.clone(), kind, scope, shown, ty: ty.cloned(), formals: Vec::new() }
}

impl Index {
    pub fn of(text: &str) -> Index {
        let file = splume_syntax::parse(FileId::LONE, text, Dialect::Spl).file;
        let tokens = splume_syntax::tokens(text).into_iter().filter(|token| !token.is_trivia()).collect();
        let mut index = Index { tokens, definitions: Vec::new(), namespace: file.namespace.map(|name| name.text) };
        for item in &file.items {
            match item {
                Item::Type(it) => index.add(&it.name, Kind::Type, EVERYWHERE, &it.ty),
                Item::Function(function) => {
                    let signature = &function.signature;
                    index.definitions.push(definition(
                        &signature.name,
                        Kind::Function,
                        EVERYWHERE,
                        signature.span,
                        None,
                    ));
                    signature.parameters.iter().for_each(|it| {
                        index.add(&it.name, Kind::Variable, signature.span.to(function.body.span).range(), &it.ty)
                    });
                    index.statement(&function.body, 0);
                }
                Item::Composite(composite) => index.composite(composite),
                Item::State(_) | Item::Handler(_) => {}
            }
        }
        index
            .definitions
            .extend(file.enums.iter().flatten().map(|name| definition(name, Kind::Word, EVERYWHERE, name.span, None)));
        index
    }

    fn add(&mut self, name: &Name, kind: Kind, scope: Range<usize>, ty: &TypeExpr) {
        self.definitions.push(definition(name, kind, scope, ty.span, Some(ty)));
    }

    fn composite(&mut self, composite: &ast::Composite) {
        let scope = composite.span.start as usize..composite.span.end as usize + 1;
        let formals: Vec<_> = composite
            .formals
            .iter()
            .map(|it| definition(&it.name, Kind::Parameter, scope.clone(), it.name.span, None))
            .collect();
        let head = composite
            .inputs
            .iter()
            .chain(&composite.outputs)
            .fold(composite.name.span, |head, port| head.to(port.name.span));
        self.definitions.extend(formals.iter().cloned());
        self.definitions
            .push(Definition { formals, ..definition(&composite.name, Kind::Operator, EVERYWHERE, head, None) });
        composite.types.iter().for_each(|it| self.add(&it.name, Kind::Type, scope.clone(), &it.ty));
        self.definitions.extend(
            composite
                .inputs
                .iter()
                .map(|it| definition(&it.name, Kind::Stream, scope.clone(), it.name.span, it.ty.as_ref())),
        );
        let ends = composite.graph.iter().skip(1).map(|next| next.operator.span.start as usize).chain([scope.end]);
        for (invocation, end) in composite.graph.iter().zip(ends) {
            let own = invocation.operator.span.start as usize..end;
            for port in &invocation.outputs {
                self.add(&port.name, Kind::Stream, scope.clone(), &port.ty);
                port.alias.iter().for_each(|alias| self.add(alias, Kind::Stream, own.clone(), &port.ty));
            }
            for (alias, stream) in
                invocation.inputs.iter().filter_map(|port| port.alias.as_ref().zip(port.streams.first()))
            {
                let path = ast::Path { namespace: None, name: stream.text.clone(), span: stream.span };
                self.add(
                    alias,
                    Kind::Stream,
                    own.clone(),
                    &TypeExpr { kind: TypeKind::Named(path, None), span: stream.span },
                );
            }
            for logic in &invocation.logic {
                match logic {
                    Logic::State(_, declarations) => declarations.iter().for_each(|it| self.declaration(it, end)),
                    Logic::OnTuple(_, body) | Logic::OnPunct(_, body) | Logic::OnProcess(_, body) => {
                        self.statement(body, end)
                    }
                }
            }
        }
    }

    fn declaration(&mut self, declaration: &ast::Declaration, end: usize) {
        declaration
            .variables
            .iter()
            .for_each(|(name, _)| self.add(name, Kind::Variable, name.span.start as usize..end, &declaration.ty));
    }

    /// `end` is that of the block around it.
    fn statement(&mut self, statement: &ast::Stmt, end: usize) {
        let own = statement.span.range();
        match &statement.kind {
            StmtKind::Block(body) => body.iter().for_each(|inner| self.statement(inner, own.end + 1)),
            StmtKind::Declaration(declaration) => self.declaration(declaration, end),
            StmtKind::Type(it) => self.add(&it.name, Kind::Type, own.start..end, &it.ty),
            StmtKind::If(_, then, otherwise) => {
                [then].into_iter().chain(otherwise).for_each(|inner| self.statement(inner, own.end))
            }
            StmtKind::While(_, body) => self.statement(body, own.end),
            StmtKind::For(ty, name, _, body) => {
                self.add(name, Kind::Variable, own.clone(), ty);
                self.statement(body, own.end);
            }
            _ => {}
        }
    }

    pub fn in_sight(&self, at: usize) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(move |definition| definition.scope.contains(&at))
    }

    pub fn named(&self, name: &str, at: usize) -> Option<&Definition> {
        self.in_sight(at)
            .filter(|definition| definition.name.text == name)
            .min_by_key(|definition| definition.scope.len())
    }

    /// Those of a stream, a variable, a type or an attribute, if it is a tuple.
    pub fn attributes(&self, owner: &Definition) -> Vec<Definition> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(&owner.ty));
        // Types may name each other in a circle.
        for _ in 0..1000 {
            let Some(ty) = pending.pop() else { break };
            match &ty.kind {
                TypeKind::Attributes(all) => found.extend(
                    all.iter().map(|(ty, name)| definition(name, Kind::Attribute, EVERYWHERE, ty.span, Some(ty))),
                ),
                TypeKind::Joined(parts) => pending.extend(parts.iter().rev()),
                TypeKind::Optional(inner) => pending.push(inner),
                TypeKind::Named(path, None) => {
                    pending.extend(self.named(&path.name, ty.span.start as usize).and_then(|it| it.ty.as_ref()))
                }
                _ => {}
            }
        }
        found
    }
}

pub(super) enum Found {
    Written { path: PathBuf, range: Json, text: String, doc: String },
    BuiltIn(Entry),
}

fn written(document: &Document, definition: &Definition) -> Found {
    let above =
        document.text[..definition.shown.start].rsplit('\n').skip(1).map_while(|line| line.trim().strip_prefix("//"));
    let doc = above.take(20).fold(String::new(), |doc, line| format!("{} {doc}", line.trim_start_matches('/').trim()));
    let (path, range) = (document.path.clone(), document.range(definition.name.span.range()));
    Found::Written {
        path,
        range,
        text: document.text[definition.shown.clone()].chars().take(2000).collect(),
        doc: doc.trim().into(),
    }
}

/// What the name at an offset stands for.
pub(super) fn find(document: &Document, at: usize, open: &HashMap<PathBuf, Document>) -> Option<Found> {
    let index = document.index();
    let is_there = |token: &&Token| {
        token.kind == TokenKind::Identifier && (token.start as usize..=token.end as usize).contains(&at)
    };
    let token = index.tokens.iter().find(is_there)?;
    let (start, name) = (token.start as usize, &document.text[token.start as usize..token.end as usize]);
    let around = Surroundings::of(document, start);
    if let Some(own) = index.definitions.iter().find(|it| it.name.span.start == token.start) {
        return Some(written(document, own));
    } else if let Some(definition) = around.written().iter().find(|it| around.label(it) == name)
        && namespaces(document, start, name).contains(&index.namespace.clone().unwrap_or_default())
    {
        return Some(written(document, definition));
    }
    let built_in = around.built_in().into_iter().chain(library::operators()).find(|entry| entry.name == name);
    built_in.map(Found::BuiltIn).or_else(|| {
        let visible = namespaces(document, start, name);
        let in_file = |other: &Document| {
            let index = Some(other.index()).filter(|it| visible.contains(&it.namespace.clone().unwrap_or_default()))?;
            index.named(name, usize::MAX - 1).map(|definition| written(other, definition))
        };
        let read = |path: &PathBuf| std::fs::read_to_string(path).ok().filter(|text| text.contains(name));
        let in_path = |path: PathBuf| {
            open.get(&path).map_or_else(|| in_file(&Document::new(path.clone(), read(&path)?)), in_file)
        };
        project_files(document).into_iter().find_map(in_path)
    })
}

/// Those in which the name at `start` may be defined: the one before it, or else the file's own and those that it uses.
fn namespaces(document: &Document, start: usize, name: &str) -> Vec<String> {
    let before = document.index().tokens.iter().take_while(|token| (token.start as usize) < start);
    let words: Vec<_> = before.map(|token| &document.text[token.start as usize..token.end as usize]).collect();
    let ending_at = |end: usize| {
        let dots = words[..end.saturating_sub(1)].rchunks_exact(2).take_while(|pair| pair[1] == ".").count();
        words[end.saturating_sub(1 + 2 * dots)..end].concat()
    };
    if words.last() == Some(&"::") {
        return vec![ending_at(words.len() - 1)];
    }
    let used = words.split_inclusive(|word| *word == ";").filter_map(|words| match words {
        ["use", namespace @ .., "::", last, ";"] if [name, "*"].contains(last) => Some(namespace.concat()),
        _ => None,
    });
    used.chain([document.index().namespace.clone().unwrap_or_default(), String::new()]).collect()
}

/// The SPL files under the folder that holds the document's namespace.
fn project_files(document: &Document) -> Vec<PathBuf> {
    let (folder, namespace) =
        (document.path.parent().unwrap_or(Path::new("/")), document.index().namespace.clone().unwrap_or_default());
    let depth = [namespace.clone(), namespace.replace('.', "/")].into_iter().find(|own| folder.ends_with(own));
    let root = folder.ancestors().nth(depth.map_or(0, |own| Path::new(&own).components().count())).unwrap_or(folder);
    let (mut folders, mut files, mut seen) = (std::collections::VecDeque::from([root.to_owned()]), Vec::new(), 0);
    while let Some(folder) = folders.pop_front().filter(|_| seen < MOST_FILES) {
        for entry in std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| !it.file_name().to_string_lossy().starts_with('.'))
        {
            seen += 1;
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push_back(entry.path()),
                Ok(kind) if kind.is_file() && entry.path().extension().is_some_and(|it| it == "spl") => {
                    files.push(entry.path())
                }
                _ => {}
            }
        }
    }
    files.sort();
    files
}
