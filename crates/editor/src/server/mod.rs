//! The language server. Requests are answered from syntax alone, while another thread compiles for the diagnostics.

mod completion;
mod diagnostics;
mod document;
mod library;
mod names;

use document::{Document, path_of, uri_of};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use names::Found;
use serde_json::{Value as Json, json};
use std::collections::HashMap;
use std::error::Error;
use std::path::PathBuf;

struct Server {
    documents: HashMap<PathBuf, Document>,
    /// As the editor spells them.
    uris: HashMap<PathBuf, String>,
    checker: diagnostics::Checker,
}

/// Speaks the protocol on standard input and output, until the editor says to stop.
pub fn serve() -> Result<(), Box<dyn Error + Send + Sync>> {
    let (connection, threads) = Connection::stdio();
    let (id, given) = connection.initialize_start()?;
    let capabilities = json!({
        "textDocumentSync": { "openClose": true, "change": 1, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
        "documentFormattingProvider": true,
    });
    connection.initialize_finish(id, json!({ "capabilities": capabilities, "serverInfo": { "name": "splume" } }))?;
    let toolkits = given["initializationOptions"]["toolkits"].as_array().into_iter().flatten().filter_map(Json::as_str);
    let sender = connection.sender.clone();
    let publish = move |parameters| {
        _ = sender.send(Notification::new("textDocument/publishDiagnostics".into(), parameters).into())
    };
    let checker = diagnostics::Checker::start(toolkits.map(PathBuf::from).collect(), publish)?;
    let mut server = Server { documents: HashMap::new(), uris: HashMap::new(), checker };
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => break,
            Message::Request(request) => connection.sender.send(server.answer(request).into())?,
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => _ = server.note(&notification),
            Message::Response(_) => {}
        }
    }
    drop((server, connection));
    Ok(threads.join()?)
}

impl Server {
    fn note(&mut self, Notification { method, params }: &Notification) -> Option<()> {
        let uri = params["textDocument"]["uri"].as_str()?;
        let (path, changed) = (path_of(uri)?, params["contentChanges"].as_array().and_then(|all| all.last()));
        match (&**method, changed.unwrap_or(&params["textDocument"])["text"].as_str()) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
                self.documents.insert(path.clone(), Document::new(path.clone(), text.into()));
            }
            ("textDocument/didClose", _) => _ = self.documents.remove(&path),
            ("textDocument/didSave", _) => {}
            _ => return None,
        }
        let open: Vec<_> = self.documents.values().map(|it| (it.path.clone(), it.text.clone())).collect();
        self.uris.insert(path.clone(), uri.into());
        // Any other file may depend on this one, but compiling them all at each key would be slow.
        let others = self.documents.keys().filter(|it| method == "textDocument/didSave" && **it != path);
        for path in [&path].into_iter().chain(others) {
            let uri = self.uris.get(path)?.clone();
            self.checker.check(diagnostics::Change { path: path.clone(), uri, open: open.clone() });
        }
        Some(())
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let path = params["textDocument"]["uri"].as_str().and_then(path_of);
        let document = path.and_then(|path| self.documents.get(&path)).filter(|it| it.is_spl());
        let at = document.and_then(|document| Some((document, document.offset(&params["position"])?)));
        let result = match &*method {
            "textDocument/formatting" => document.and_then(|document| {
                let body = document.text.trim_start_matches('\u{feff}');
                let (text, end) = (crate::format(splume_syntax::FileId::LONE, body).ok()?, document.text.len());
                Some(json!([{ "range": document.range(end - body.len()..end), "newText": text }]))
            }),
            "textDocument/hover" => at.and_then(|(document, at)| {
                let (code, doc) = match names::find(document, at, &self.documents)? {
                    Found::Written { text, doc, .. } => (text, doc),
                    Found::BuiltIn(entry) => (entry.detail, entry.doc),
                };
                Some(json!({ "contents": [{ "language": "spl", "value": code }, doc] }))
            }),
            "textDocument/definition" => {
                at.and_then(|(document, at)| match names::find(document, at, &self.documents)? {
                    Found::Written { path, range, .. } => Some(json!({ "uri": uri_of(&path), "range": range })),
                    Found::BuiltIn(_) => None,
                })
            }
            "textDocument/completion" => at.map(|(document, at)| completion::at(document, at)),
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("splume has no `{method}`")),
        };
        Response::new_ok(id, result)
    }
}
