//! A live view: the last messages as a JSON array, or those and all later ones as server-sent events.

use super::server::Route;
use crate::endpoint::Endpoint;
use crate::link::{Notices, lock};
use crate::message::{Message, Outcome, Sink};
use splume_web::axum::body::{Body, Bytes};
use splume_web::axum::extract::Request;
use splume_web::axum::http::{Method, StatusCode};
use splume_web::axum::response::{IntoResponse, Response};
use splume_web::tokio::sync::mpsc;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

/// A watcher that is so many batches behind is cut off, and never slows the job.
const BACKLOG: usize = 64;
/// A proxy may close a connection that is silent for longer.
const QUIET: Duration = Duration::from_secs(15);

#[derive(Default)]
struct Shown {
    last: VecDeque<Vec<u8>>,
    watchers: Vec<mpsc::Sender<Bytes>>,
}

pub(super) struct View {
    shown: Arc<Mutex<Shown>>,
    keep: usize,
    last_comment: Instant,
    _route: Route,
}

struct Events(mpsc::Receiver<Bytes>);

impl futures_core::Stream for Events {
    type Item = Result<Bytes, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_recv(cx).map(|it| it.map(Ok))
    }
}

/// JSON has no line end of its own, so each message is one event.
fn events<'a>(messages: impl Iterator<Item = &'a [u8]>) -> Bytes {
    messages.flat_map(|it| [b"data: ", it, b"\n\n"]).collect::<Vec<_>>().concat().into()
}

fn answer(request: &Request, shown: &mut Shown) -> Response {
    let accepts = request.headers().get("accept").and_then(|it| it.to_str().ok()).unwrap_or_default();
    if request.method() != Method::GET {
        return (StatusCode::METHOD_NOT_ALLOWED, [("allow", "GET")]).into_response();
    } else if !accepts.contains("text/event-stream") {
        let array = [&b"["[..], &shown.last.make_contiguous().join(&b','), b"]\n"].concat();
        return ([("content-type", "application/json"), ("x-content-type-options", "nosniff")], array).into_response();
    }
    let (watcher, stream) = mpsc::channel(BACKLOG);
    _ = watcher.try_send(events(shown.last.iter().map(|it| &it[..])));
    shown.watchers.push(watcher);
    ([("content-type", "text/event-stream"), ("cache-control", "no-store")], Body::from_stream(Events(stream)))
        .into_response()
}

impl View {
    pub(super) fn open(endpoint: &Endpoint, _: &Notices) -> Outcome<Box<dyn Sink>> {
        let (shown, keep) = (Arc::<Mutex<Shown>>::default(), endpoint.number("keep")?.unwrap_or(1));
        let own = shown.clone();
        let _route = Route::add(endpoint, "ports/input/0/tuples", move |request| {
            Box::pin(std::future::ready(answer(&request, &mut lock(&own))))
        })?;
        Ok(Box::new(View { shown, keep, last_comment: Instant::now(), _route }))
    }
}

impl Sink for View {
    fn send(&mut self, messages: &[&Message], _: Option<u64>) -> Outcome {
        let mut shown = lock(&self.shown);
        if !shown.watchers.is_empty() {
            let bytes = events(messages.iter().map(|it| it.bytes()));
            shown.watchers.retain(|watcher| watcher.try_send(bytes.clone()).is_ok());
        }
        shown.last.extend(messages[messages.len().saturating_sub(self.keep)..].iter().map(|it| it.bytes().to_vec()));
        let excess = shown.last.len().saturating_sub(self.keep);
        shown.last.drain(..excess);
        Ok(())
    }

    fn keep_alive(&mut self) -> Outcome {
        let watchers = &mut lock(&self.shown).watchers;
        watchers.retain(|watcher| !watcher.is_closed());
        if self.last_comment.elapsed() > QUIET {
            self.last_comment = Instant::now();
            watchers.iter().for_each(|watcher| _ = watcher.try_send(Bytes::from_static(b":\n\n")));
        }
        Ok(())
    }
}

impl Drop for View {
    fn drop(&mut self) {
        lock(&self.shown).watchers.clear();
    }
}
