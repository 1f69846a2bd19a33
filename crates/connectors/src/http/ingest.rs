//! Messages that callers post. A post is answered only when its messages are acknowledged.

use super::server::{Reply, Route};
use crate::endpoint::Endpoint;
use crate::link::Notices;
use crate::message::{Batch, LARGEST, Message, Outcome, Positions, Receipt, Source};
use splume_web::axum::body::{Bytes, to_bytes};
use splume_web::axum::extract::Request;
use splume_web::axum::http::{Method, StatusCode};
use splume_web::axum::response::IntoResponse;
use splume_web::tokio::sync::{Semaphore, oneshot};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
/// So many bytes of bodies are held at once, and other callers wait.
const ROOM: usize = 2 * LARGEST;

struct Post {
    kind: String,
    body: Bytes,
    verdict: oneshot::Sender<Vec<String>>,
}

struct Waiting {
    offsets: Range<i64>,
    since: Instant,
    verdict: oneshot::Sender<Vec<String>>,
    complaints: Vec<String>,
}

pub(super) struct Ingest {
    posts: mpsc::Receiver<Post>,
    waiting: VecDeque<Waiting>,
    name: String,
    received: i64,
    acknowledged: i64,
    _route: Route,
}

fn answer(request: Request, posts: mpsc::Sender<Post>, room: Arc<Semaphore>) -> Reply {
    Box::pin(async move {
        let headers = request.headers();
        let header = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let kind = header("content-type").split(';').next().unwrap_or_default().trim().to_lowercase();
        let size = header("content-length").parse().unwrap_or(LARGEST);
        let too_large = (StatusCode::PAYLOAD_TOO_LARGE, "a body may have 256 MiB\n");
        if request.method() != Method::POST {
            return (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response();
        } else if size > LARGEST {
            return too_large.into_response();
        }
        let _held = room.acquire_many(size as u32).await;
        let body = splume_web::tokio::time::timeout(Duration::from_secs(60), to_bytes(request.into_body(), size)).await;
        let body = match body {
            Ok(Ok(body)) => body,
            Ok(Err(_)) => return too_large.into_response(),
            Err(_) => return StatusCode::REQUEST_TIMEOUT.into_response(),
        };
        let (verdict, answered) = oneshot::channel();
        _ = posts.send(Post { kind, body, verdict });
        match answered.await {
            Ok(complaints) if complaints.is_empty() => StatusCode::NO_CONTENT.into_response(),
            Ok(complaints) => (StatusCode::BAD_REQUEST, complaints.concat()).into_response(),
            Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the job is stopping\n").into_response(),
        }
    })
}

impl Ingest {
    pub(super) fn open(endpoint: &Endpoint, _: &Positions, _: &Notices) -> Outcome<Box<dyn Source>> {
        let ((sender, posts), room) = (mpsc::channel(), Arc::new(Semaphore::new(ROOM)));
        let _route = Route::add(endpoint, "ports/output/0/inject", move |it| answer(it, sender.clone(), room.clone()))?;
        let name = format!("/{}", endpoint.text("path").unwrap_or("inject"));
        Ok(Box::new(Ingest { posts, waiting: VecDeque::new(), name, received: 0, acknowledged: 0, _route }))
    }
}

impl Source for Ingest {
    fn receive(&mut self, batch: &mut Batch) -> Outcome {
        // While callers wait, an acknowledgement is about to come, and must not be held up for much of their wait.
        let pause = self.waiting.front().map(|it| (it.since.elapsed() / 16).min(Duration::from_millis(1)));
        let first = self.posts.recv_timeout(pause.unwrap_or(Duration::from_millis(50)).max(Duration::from_micros(5)));
        for Post { kind, body, verdict } in first.into_iter().chain(self.posts.try_iter()).take(Batch::ROOM) {
            let has_lines = matches!(&*kind, "application/x-ndjson" | "application/jsonl" | "text/csv");
            let (start, body) = (self.received, body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body));
            // `curl -d` calls anything a form.
            let key = (kind == FORM && !body.trim_ascii_start().starts_with(b"{")).then(|| FORM.as_bytes().to_vec());
            for value in
                body.split(|byte| has_lines && *byte == b'\n').filter(|it| !has_lines || !it.trim_ascii().is_empty())
            {
                let (topic, key, value) = (self.name.clone(), key.clone(), Some(value.into()));
                batch.messages.push(Message { topic, offset: self.received, key, value, ..Message::default() });
                self.received += 1;
            }
            match start == self.received {
                true => _ = verdict.send(Vec::new()),
                false => self.waiting.push_back(Waiting {
                    offsets: start..self.received,
                    since: Instant::now(),
                    verdict,
                    complaints: Vec::new(),
                }),
            }
        }
        batch.is_urgent = true;
        Ok(())
    }

    fn acknowledge(&mut self, receipt: &Receipt) -> Outcome {
        for (offset, cause) in &receipt.rejected {
            let post =
                self.waiting.iter_mut().find(|it| it.offsets.contains(offset)).filter(|it| it.complaints.len() < 100);
            post.into_iter()
                .for_each(|it| it.complaints.push(format!("message {}: {cause}\n", offset - it.offsets.start + 1)));
        }
        self.acknowledged += receipt.count as i64;
        while let Some(post) = self.waiting.pop_front_if(|it| it.offsets.end <= self.acknowledged) {
            _ = post.verdict.send(post.complaints);
        }
        Ok(())
    }
}
