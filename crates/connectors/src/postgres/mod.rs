//! PostgreSQL. A message is a statement's parameters, and its topic says which statement.

pub(crate) mod operator;
mod reader;
mod session;
pub(crate) mod statements;
pub(crate) mod values;

use crate::endpoint::{Endpoint, Side, System};
use crate::link::Notices;
use crate::message::{Answer, Message, Outcome, Service, Sink, passing};
use session::{Session, blame};

pub(crate) static POSTGRES: System = System {
    name: "PostgreSQL",
    schemes: &[("postgresql", 5432, false), ("postgres", 5432, false)],
    subject: "database",
    source: Some(Side { open: reader::Reader::open, settings: &["table", "sslmode", "ssl"], weakness: |_| None }),
    sink: Some(Side { open: Writer::open, settings: &["table", "key", "sslmode", "ssl"], weakness: |_| None }),
    service: Some(|endpoint| Ok(Box::new(Runner { session: Session::open(endpoint)?, prepared: None }))),
};

/// The settings that hold a sink's statements, and the topics of their messages.
pub(crate) const WRITE: &str = "statement";
pub(crate) const DELETE: &str = "deletion";
/// Those that hold a source's query, and its order.
pub(crate) const ROWS: &str = "rows";
pub(crate) const ORDER: &str = "order";

const MARKS: &str = "CREATE TABLE IF NOT EXISTS splume_marks (writer text PRIMARY KEY, written bigint NOT NULL)";
/// So many statements are sent before their answers are looked at.
const PIPELINE: usize = 1024;
/// The state of a statement that has timed out, which no row is to blame for.
const CANCELLED: &str = "57014";

struct Writer {
    session: Session,
    name: String,
    mark: u64,
    /// Set if a row that is refused is left out, and then whether the user is told.
    skips: Option<Option<Notices>>,
}

impl Writer {
    fn open(endpoint: &Endpoint, notices: &Notices) -> Outcome<Box<dyn Sink>> {
        let mut session = Session::open(endpoint)?;
        // A transaction whose client is cut off must not hold its mark for long.
        session.queue("SET idle_in_transaction_session_timeout = '20s'", &[]);
        if endpoint.text("writer").is_some() {
            // Without it, a crash of the server could undo a commit that it has confirmed.
            session.queue("SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'", &[]);
        }
        [WRITE, DELETE]
            .into_iter()
            .for_each(|name| endpoint.text(name).into_iter().for_each(|it| session.prepare(name, it)));
        session.insist()?;
        let skips = match endpoint.word("sqlFailureAction", &["terminate", "log", "ignore"])? {
            "terminate" => None,
            action => Some((action == "log").then(|| notices.clone())),
        };
        Ok(Box::new(Writer { session, name: endpoint.text("writer").unwrap_or_default().into(), mark: 0, skips }))
    }

    /// If rows may be left out, a refused group is halved until they are found.
    fn write(&mut self, messages: &[&Message]) -> Outcome {
        self.skips.iter().for_each(|_| self.session.queue("SAVEPOINT rows", &[]));
        messages.iter().for_each(|message| self.session.run(&message.topic, message.bytes(), false));
        self.skips.iter().for_each(|_| self.session.queue("RELEASE rows", &[]));
        let Some(refusal) = self.session.sync()?.refusal else { return Ok(()) };
        if refusal.0 == CANCELLED {
            return passing(refusal.1);
        }
        let Some(notices) = self.skips.clone() else { return Err(blame(refusal)) };
        self.session.queue("ROLLBACK TO rows", &[]);
        self.session.queue("RELEASE rows", &[]);
        self.session.insist()?;
        if messages.len() > 1 {
            return messages.chunks(messages.len().div_ceil(2)).try_for_each(|half| self.write(half));
        }
        notices
            .iter()
            .for_each(|it| it.warn(format!("PostgreSQL has refused a row: {} (SQLSTATE {})", refusal.1, refusal.0)));
        Ok(())
    }
}

impl Sink for Writer {
    /// The update waits for a transaction that an earlier connection has left open.
    fn mark(&mut self, _: &[&Message]) -> Outcome<u64> {
        // It may fail for want of the right, or in a race with another sink. What counts is that the table is there.
        self.session.queue(MARKS, &[]);
        let creation = self.session.sync()?.refusal;
        let claim =
            "INSERT INTO splume_marks VALUES ($1, 0) ON CONFLICT (writer) DO UPDATE SET writer = $1 RETURNING written";
        self.session.queue(claim, &[&self.name]);
        let answer = self.session.sync()?;
        if let Some(refusal) = answer.refusal {
            return Err(blame(creation.unwrap_or(refusal)));
        }
        let stored = answer.rows.into_iter().flatten().flatten().next().unwrap_or_default();
        self.mark = splume_formats::table::cell::number(&stored).ok_or_else(crate::wire::garbled)?;
        Ok(self.mark)
    }

    fn send(&mut self, messages: &[&Message], mark: Option<u64>) -> Outcome {
        self.session.queue("BEGIN", &[]);
        // What is refused only by the commit could not be left out.
        self.skips.iter().for_each(|_| self.session.queue("SET CONSTRAINTS ALL IMMEDIATE", &[]));
        if let Some(mark) = mark {
            let advance = "UPDATE splume_marks SET written = $3 WHERE writer = $1 AND written = $2 RETURNING written";
            self.session.queue(advance, &[&self.name, &self.mark.to_string(), &mark.to_string()]);
            if self.session.insist()?.rows.is_empty() {
                return passing("another connection has written for this operator");
            }
            self.mark = mark;
        }
        messages.chunks(PIPELINE).try_for_each(|some| self.write(some))?;
        self.session.queue("COMMIT", &[]);
        self.session.insist().map(drop)
    }

    fn appetite(&self) -> usize {
        1 << 16
    }
}

struct Runner {
    session: Session,
    prepared: Option<String>,
}

impl Service for Runner {
    fn call(&mut self, request: &Message) -> Outcome<Answer> {
        if self.prepared.as_ref() != Some(&request.topic) {
            self.session.prepare("", &request.topic);
        }
        self.session.run("", request.bytes(), true);
        let answer = self.session.sync()?;
        self.prepared = answer.refusal.is_none().then(|| request.topic.clone());
        Ok(answer)
    }
}
