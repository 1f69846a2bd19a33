//! Compiles a program whenever one of its files has changed, and tells the editor what was wrong in that file.

use super::document::{Document, uri_of};
use serde_json::{Value as Json, json};
use splume_driver::{Diagnostic, Request, Severity, Sources, Span};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};

pub(super) struct Change {
    pub path: PathBuf,
    pub uri: String,
    /// The text of each file that the editor has open.
    pub open: Vec<(PathBuf, String)>,
}

pub(super) struct Checker(Sender<Change>);

impl Checker {
    pub fn start(toolkits: Vec<PathBuf>, publish: impl Fn(Json) + Send + 'static) -> std::io::Result<Checker> {
        let (sender, changes) = channel::<Change>();
        std::thread::Builder::new().name("diagnostics".into()).spawn(move || {
            while let Ok(first) = changes.recv() {
                // Of the changes that came meanwhile, only the last to each file matters.
                let latest: BTreeMap<_, _> =
                    [first].into_iter().chain(changes.try_iter()).map(|it| (it.uri.clone(), it)).collect();
                for (uri, change) in latest {
                    publish(json!({ "uri": uri, "diagnostics": found_in(change, &toolkits) }));
                }
            }
        })?;
        Ok(Checker(sender))
    }

    pub fn check(&self, change: Change) {
        _ = self.0.send(change);
    }
}

fn found_in(Change { path, open, .. }: Change, toolkits: &[PathBuf]) -> Vec<Json> {
    if !open.iter().any(|(known, _)| *known == path) {
        return Vec::new();
    }
    // Any other file is part of a rule solution, which is a folder.
    let stands_alone = path.extension().is_some_and(|ending| ending == "spl" || ending == "sql");
    let solution =
        || path.ancestors().skip(1).take(8).find(|it| it.join("solution.toml").is_file() || has_model(it, 0));
    let nearby = || path.ancestors().skip(1).take(3).find(|it| has_model(it, 2));
    let Some(program) = (if stands_alone { Some(&*path) } else { solution().or_else(nearby) }) else {
        return Vec::new();
    };
    let outcome = splume_driver::check(&Request {
        path: program.into(),
        unsaved: open,
        toolkits: toolkits.into(),
        ..Request::default()
    });
    let mut places = Places { sources: &outcome.sources, documents: BTreeMap::new() };
    outcome.diagnostics.iter().filter_map(|diagnostic| places.diagnostic(diagnostic, &path)).collect()
}

/// Whether a business model lies in a folder, or up to `depth` below it.
fn has_model(folder: &Path, depth: usize) -> bool {
    let paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.iter().any(|path| path.extension().is_some_and(|ending| ending == "bmd"))
        || depth > 0 && paths.iter().filter(|path| path.is_dir()).take(100).any(|path| has_model(path, depth - 1))
}

struct Places<'a> {
    sources: &'a Sources,
    documents: BTreeMap<splume_syntax::FileId, Document>,
}

impl Places<'_> {
    fn of(&mut self, span: Span) -> Option<(PathBuf, Json)> {
        let span = Some(self.sources.origin(span)).filter(|span| span.is_users())?;
        let path = std::path::absolute(self.sources.file_name(span.file)).ok()?;
        let document = self
            .documents
            .entry(span.file)
            .or_insert_with(|| Document::new(path, self.sources.text(span.file).to_string()));
        Some((document.path.clone(), document.range(span.range())))
    }

    /// One that lies in another file is shown where this one leads to it, or else at the start if it is an error.
    fn diagnostic(&mut self, diagnostic: &Diagnostic, path: &Path) -> Option<Json> {
        let related = diagnostic.related.iter().map(|(span, message)| (*span, &**message));
        let all = [(diagnostic.span, "the mistake is here")].into_iter().chain(related);
        let mut places: Vec<_> = all.filter_map(|(span, message)| Some((self.of(span)?, message))).collect();
        let range = match places.iter().position(|((file, _), _)| file == path) {
            Some(own) => places.remove(own).0.1,
            None => diagnostic.is_error().then(|| Document::new(path.into(), String::new()).range(0..0))?,
        };
        let related = places.iter().map(|((file, range), message)| json!({ "location": { "uri": uri_of(file), "range": range }, "message": message }));
        Some(json!({
            "range": range,
            "severity": match diagnostic.severity { Severity::Error => 1, Severity::Warning => 2, Severity::Note => 3 },
            "source": "splume",
            "message": diagnostic.help.iter().fold(diagnostic.message.clone(), |message, help| format!("{message}\nhelp: {help}")),
            "relatedInformation": related.collect::<Json>(),
        }))
    }
}
