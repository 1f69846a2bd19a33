//! What a connector is: a [`Source`], a [`Sink`] or a [`Service`] of messages. Each runs on a thread of its own, may
//! block, and is dropped and connected anew after any error.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The most bytes that one message may have.
pub(crate) const LARGEST: usize = 256 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// A topic, a subject, a routing key, a URL or a statement.
    pub topic: String,
    pub partition: Option<i32>,
    /// Where a system has no offsets, messages are counted from the start of the connection.
    pub offset: i64,
    /// In milliseconds since 1970.
    pub time: Option<i64>,
    #[serde(with = "serde_bytes")]
    pub key: Option<Vec<u8>>,
    /// Absent in a tombstone.
    #[serde(with = "serde_bytes")]
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, String)>,
}

impl Message {
    pub fn bytes(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }

    /// About how much memory it takes.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Message>() + self.topic.len() + self.bytes().len() + self.key.as_ref().map_or(0, Vec::len)
    }

    pub fn place(&self) -> String {
        let partition = self.partition.map_or(String::new(), |it| format!(", partition {it}"));
        format!("`{}`{partition}, offset {}", self.topic.escape_debug(), self.offset)
    }
}

/// A topic and a number.
pub(crate) type Partition = (String, i32);

/// The next offset to read, for each log that can be read again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Positions(BTreeMap<String, BTreeMap<i32, i64>>);

impl Positions {
    pub fn get(&self, topic: &str, partition: i32) -> Option<i64> {
        self.0.get(topic)?.get(&partition).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i32, i64)> {
        self.0.iter().flat_map(|(topic, all)| all.iter().map(move |(partition, next)| (&**topic, *partition, *next)))
    }

    pub fn begin(&mut self, (topic, partition): &Partition, offset: i64) {
        self.0.entry(topic.clone()).or_default().entry(*partition).or_insert(offset);
    }

    pub fn set(&mut self, (topic, partition): &Partition, offset: i64) {
        self.0.entry(topic.clone()).or_default().insert(*partition, offset);
    }

    /// Passes over offsets that have no messages, if the position has come to them.
    pub fn leap(&mut self, (topic, partition): &Partition, gap: &Range<i64>) {
        if let Some(next) = self.0.get_mut(topic).and_then(|all| all.get_mut(partition)).filter(|it| gap.contains(it)) {
            *next = gap.end;
        }
    }

    /// A source with a single log names it by an empty topic, whatever its messages' topics are.
    pub fn pass(&mut self, message: &Message) {
        // Comparing with an empty string reads at a dangling address, which some processors take very long over.
        let all = match message.partition {
            Some(_) => self.0.get_mut(&message.topic),
            None => self.0.iter_mut().next().filter(|it| it.0.is_empty()).map(|it| it.1),
        };
        if let Some(next) = all.and_then(|all| all.get_mut(&message.partition.unwrap_or(0))) {
            *next = message.offset + 1;
        }
    }
}

#[derive(Debug)]
pub(crate) enum Trouble {
    /// Connecting again may mend it.
    Passing(String),
    Fatal(String),
}

pub(crate) type Outcome<T = ()> = Result<T, Trouble>;

pub(crate) fn fatal<T>(cause: impl Into<String>) -> Outcome<T> {
    Err(Trouble::Fatal(cause.into()))
}

pub(crate) fn passing<T>(cause: impl Into<String>) -> Outcome<T> {
    Err(Trouble::Passing(cause.into()))
}

impl From<std::io::Error> for Trouble {
    fn from(error: std::io::Error) -> Trouble {
        let text = error.to_string();
        match error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) {
            true => Trouble::Fatal(format!("TLS failed: {text}")),
            false => Trouble::Passing(text.split(" (os error").next().unwrap_or_default().into()),
        }
    }
}

/// What has become of a partition.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    /// It will be read from this offset, and its position belongs in checkpoints.
    Found(i64),
    /// Its position is now this, whatever it was.
    Moved(i64),
    /// All that it has for now has been read.
    Drained,
    Finished,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub messages: Vec<Message>,
    /// They happened after the messages.
    pub events: Vec<(Partition, Event)>,
    /// Offsets after a partition's last message that hold none, such as a transaction's marker. A source gives only the end.
    pub gaps: Vec<(Partition, Range<i64>)>,
    /// Whether the other side can do little more until these are acknowledged.
    pub is_urgent: bool,
    pub is_last: bool,
}

impl Batch {
    pub const ROOM: usize = 1024;
}

/// What the job will never ask for again.
#[derive(Clone, Default)]
pub(crate) struct Receipt {
    /// How many messages, in the order that they were received.
    pub count: u64,
    pub positions: Positions,
    /// The offsets of those that were bad, and why.
    pub rejected: Vec<(i64, String)>,
}

pub(crate) trait Source {
    /// Adds what has arrived. It waits only a moment for the first message.
    fn receive(&mut self, batch: &mut Batch) -> Outcome;

    /// The receipt counts the messages of this connection that no earlier one has.
    fn acknowledge(&mut self, _receipt: &Receipt) -> Outcome {
        Ok(())
    }

    /// Asks for no messages of these partitions, and for those of all others.
    fn pause(&mut self, _partitions: &BTreeSet<Partition>) -> Outcome {
        Ok(())
    }

    /// Comes in the place of [`Source::receive`] while the job is behind.
    fn keep_alive(&mut self) -> Outcome {
        Ok(())
    }
}

pub(crate) trait Sink {
    /// Returns once the system has taken them all. With a `mark`, it stores that too, in one transaction with them.
    fn send(&mut self, messages: &[&Message], mark: Option<u64>) -> Outcome;

    /// The last mark that this writer has stored, once no earlier connection can store another.
    fn mark(&mut self, _unconfirmed: &[&Message]) -> Outcome<u64> {
        Ok(0)
    }

    /// If not, `mark` may give an old one when it is asked about other messages than the last that were sent.
    fn has_one_mark(&self) -> bool {
        true
    }

    /// How many messages to send at once if they have no mark. That many may be repeated after an error.
    fn appetite(&self) -> usize {
        4096
    }

    /// Comes every second while there is nothing to send.
    fn keep_alive(&mut self) -> Outcome {
        Ok(())
    }
}

/// Rows of text, in which NULL is absent.
#[derive(Default)]
pub(crate) struct Answer {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
    /// The code and the text with which the other side has refused.
    pub refusal: Option<(String, String)>,
}

pub(crate) trait Service {
    fn call(&mut self, request: &Message) -> Outcome<Answer>;
}

#[test]
fn a_position_leaps_a_gap_only_once_it_has_reached_it() {
    let (mut positions, partition) = (Positions::default(), (String::from("t"), 0));
    positions.begin(&partition, 3);
    positions.leap(&partition, &(4..6));
    assert_eq!(positions.get("t", 0), Some(3));
    positions.pass(&Message { topic: "t".into(), partition: Some(0), offset: 3, ..Message::default() });
    positions.leap(&partition, &(4..6));
    assert_eq!(positions.get("t", 0), Some(6));
}
