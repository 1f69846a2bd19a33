//! Fetches documents and streams, a line at a time.

use super::client::Client;
use crate::endpoint::{Endpoint, without_secrets};
use crate::link::Notices;
use crate::message::{Batch, Event, LARGEST, Message, Outcome, Positions, Source, fatal};
use splume_web::client::ureq;
use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

/// A checkpoint has a hash of what tells a document's versions apart, as the position of this partition.
const VERSION: i32 = 1;

/// Fetches some URLs in turn, round after round. An offset counts fetches in its high half, and lines in its low.
pub(super) struct Fetcher {
    client: Client,
    urls: Vec<String>,
    rounds: i64,
    interval: Duration,
    is_whole: bool,
    next: i64,
    version: Option<i64>,
    is_announced: bool,
    /// Whether the answer has no length, and so may be silent for any time.
    is_stream: bool,
    body: Option<BufReader<ureq::BodyReader<'static>>>,
    due: Instant,
}

impl Fetcher {
    pub(super) fn open(endpoint: &Endpoint, saved: &Positions, notices: &Notices) -> Outcome<Box<dyn Source>> {
        let interval = endpoint.number::<f64>("fetchInterval")?;
        Ok(Box::new(Fetcher {
            client: Client::new(endpoint, notices)?,
            urls: endpoint.all("url").into(),
            rounds: endpoint.number("iterations")?.unwrap_or(if interval.is_some() { i64::MAX } else { 1 }),
            interval: Duration::from_secs_f64(interval.filter(|it| *it > 0.0).unwrap_or(0.0).min(1e9)),
            is_whole: endpoint.flag("emitTuplePerURI")?,
            next: saved.get("", 0).unwrap_or(0),
            version: saved.get("", VERSION),
            is_announced: false,
            is_stream: false,
            body: None,
            due: Instant::now(),
        }))
    }

    /// The next line with its end, which is empty after the last.
    fn line(&mut self) -> Outcome<Vec<u8>> {
        let (mut line, Some(body)) = (Vec::new(), &mut self.body) else { return Ok(Vec::new()) };
        let mut limited = body.take(LARGEST as u64);
        loop {
            match if self.is_whole { limited.read_to_end(&mut line) } else { limited.read_until(b'\n', &mut line) } {
                Err(error) if self.is_stream && is_timeout(&error) && !self.client.notices.is_closed() => {}
                Err(error) => return Err(error.into()),
                Ok(_) if line.len() < LARGEST => return Ok(line),
                Ok(_) => return fatal(format!("a line has more than {} MiB", LARGEST >> 20)),
            }
        }
    }

    /// Asks for a document, and passes over the lines of it that have been read already. A stream only goes on.
    fn begin(&mut self, url: &str, batch: &mut Batch) -> Outcome {
        let response = self.client.run(url, b"GET", &Message::default(), true)?;
        self.client.judge(&response)?;
        let (headers, length) = (response.headers(), response.body().content_length());
        let tag = headers.get("etag").or(headers.get("last-modified")).map_or(&[][..], |it| it.as_bytes());
        let version = xxhash_rust::xxh3::xxh3_64_with_seed(tag, length.unwrap_or(0)) as i64;
        self.is_stream = length.is_none();
        if self.version.replace(version) != Some(version) && !self.is_stream && self.next as u32 > 0 {
            let name = without_secrets(url);
            self.client
                .notices
                .warn(format!("{name} has changed since it was read in part, and is read from its start"));
            self.next &= !0 << 32;
        }
        batch
            .events
            .extend([(0, self.next), (VERSION, version)].map(|(at, it)| ((String::new(), at), Event::Moved(it))));
        self.body = Some(BufReader::with_capacity(64 << 10, response.into_body().into_reader()));
        (0..if self.is_stream { 0 } else { self.next as u32 }).try_for_each(|_| self.line().map(drop))
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.get_ref().and_then(|inner| inner.downcast_ref()), Some(ureq::Error::Timeout(_)))
}

impl Source for Fetcher {
    fn receive(&mut self, batch: &mut Batch) -> Outcome {
        let (fetch, count) = (self.next >> 32, self.urls.len().max(1) as i64);
        batch.is_last = fetch / count >= self.rounds || self.urls.is_empty();
        if batch.is_last || !std::mem::replace(&mut self.is_announced, true) {
            batch.events.push(((String::new(), 0), Event::Found(self.next)));
            return Ok(());
        }
        let url = self.urls[(fetch % count) as usize].clone();
        if self.body.is_none() {
            if self.due > Instant::now() {
                std::thread::sleep(self.due.duration_since(Instant::now()).min(Duration::from_millis(100)));
                return Ok(());
            }
            return self.begin(&url, batch);
        }
        let topic = without_secrets(&url);
        loop {
            let mut line = self.line()?;
            if line.is_empty() {
                (self.body, self.next) = (None, (fetch + 1) << 32);
                batch.events.push(((String::new(), 0), Event::Moved(self.next)));
                self.due = Instant::now() + if (fetch + 1) % count == 0 { self.interval } else { Duration::ZERO };
                return Ok(());
            }
            b"\n\r".iter().filter(|_| !self.is_whole).for_each(|end| _ = line.pop_if(|last| last == end));
            batch.messages.push(Message {
                topic: topic.clone(),
                offset: self.next,
                value: Some(line),
                ..Message::default()
            });
            self.next += 1;
            if !self.body.as_ref().is_some_and(|body| body.buffer().contains(&b'\n')) {
                return Ok(());
            }
        }
    }
}
