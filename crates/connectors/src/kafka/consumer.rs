//! Reads partitions from the offsets in the checkpoint. It joins no group, so nothing is ever rebalanced under it.

use super::client::{self, Ear, TIMEOUT};
use crate::endpoint::Endpoint;
use crate::link::Notices;
use crate::message::{Batch, Event, Message, Outcome, Partition, Positions, Receipt, Source, Trouble, fatal, passing};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Headers, Message as _};
use rdkafka::{Offset, TopicPartitionList};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

const DISCOVERY: Duration = Duration::from_secs(5);
const COMMITS: Duration = Duration::from_secs(1);

struct Reader {
    consumer: BaseConsumer<Ear>,
    endpoint: Endpoint,
    notices: Notices,
    saved: Positions,
    /// Where each was first read from, and where a bounded source leaves it.
    assigned: BTreeMap<Partition, (i64, Option<i64>)>,
    finished: BTreeSet<Partition>,
    paused: BTreeSet<Partition>,
    is_bounded: bool,
    discovered: Option<Instant>,
    /// Offsets go to the group only if the user has named one.
    has_group: bool,
    uncommitted: Option<Positions>,
    committed: Instant,
}

pub(super) fn open(endpoint: &Endpoint, saved: &Positions, notices: &Notices) -> Outcome<Box<dyn Source>> {
    let defaults =
        [("isolation.level", "read_committed"), ("fetch.wait.max.ms", "100"), ("fetch.queue.backoff.ms", "10")];
    let (mut config, is_bounded) = (client::config(endpoint, notices, &defaults)?, endpoint.flag("bounded")?);
    let group = endpoint.text("groupId").or(endpoint.text("properties.group.id"));
    config
        .set("group.id", group.unwrap_or("splume"))
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "error");
    config.set("enable.partition.eof", "true");
    let (assigned, finished, paused, discovered, uncommitted) = Default::default();
    Ok(Box::new(Reader {
        consumer: config.create_with_context(Ear::default())?,
        endpoint: endpoint.clone(),
        notices: notices.clone(),
        saved: saved.clone(),
        has_group: group.is_some(),
        committed: Instant::now(),
        assigned,
        finished,
        paused,
        is_bounded,
        discovered,
        uncommitted,
    }))
}

fn list<'a>(places: impl IntoIterator<Item = (&'a str, i32, Offset)>) -> Outcome<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    places
        .into_iter()
        .try_for_each(|(topic, partition, offset)| list.add_partition_offset(topic, partition, offset))?;
    Ok(list)
}

fn first_offset(list: &TopicPartitionList) -> Outcome<Option<i64>> {
    let elements = list.elements();
    elements.iter().try_for_each(|it| it.error())?;
    Ok(elements.first().and_then(|it| if let Offset::Offset(offset) = it.offset() { Some(offset) } else { None }))
}

impl Reader {
    /// The partitions that are this channel's.
    fn partitions(&self) -> Outcome<Vec<Partition>> {
        let (endpoint, mut found) = (&self.endpoint, Vec::new());
        let pattern = endpoint.text("pattern").map(|it| regex::Regex::new(&format!("^(?:{it})$"))).transpose();
        let pattern = pattern.or_else(|error| fatal(format!("`pattern`: {error}")))?;
        let asked: Vec<_> = endpoint.all("topic").iter().flat_map(|it| it.split([',', ';'])).map(Some).collect();
        for name in if pattern.is_some() { vec![None] } else { asked } {
            for topic in self.consumer.fetch_metadata(name, TIMEOUT)?.topics() {
                if pattern.as_ref().is_some_and(|it| !it.is_match(topic.name()) || topic.name().starts_with("__")) {
                    continue;
                }
                match topic.error().map(Code::from) {
                    Some(Code::UnknownTopicOrPartition) => {
                        return passing(format!("there is no topic `{}`", topic.name()));
                    }
                    Some(code) => return Err(KafkaError::MetadataFetch(code).into()),
                    None => found.extend(topic.partitions().iter().map(|it| (topic.name().to_owned(), it.id()))),
                }
            }
        }
        let (chosen, channel) = (endpoint.numbers::<i32>("partition")?, endpoint.number("channel")?.unwrap_or(0));
        if let Some(missing) = chosen.iter().find(|it| !found.iter().any(|(_, number)| number == *it)) {
            return fatal(format!("there is no partition {missing}"));
        }
        let channels = endpoint.number("channels")?.unwrap_or(1);
        found.retain(
            |(_, number)| if chosen.is_empty() { number % channels == channel } else { chosen.contains(number) },
        );
        Ok(found)
    }

    fn start(&self, (topic, number): &Partition, (low, high): (i64, i64)) -> Outcome<i64> {
        let endpoint = &self.endpoint;
        if let Some(next) = self.saved.get(topic, *number) {
            return Ok(next);
        } else if self.discovered.is_some() || self.saved.iter().next().is_some() {
            // It has been added since the job began.
            return Ok(low);
        }
        let at = |offset| list([(&**topic, *number, offset)]);
        let (time, offsets) = (endpoint.number::<i64>("startTime")?, endpoint.numbers::<i64>("startOffset")?);
        Ok(match endpoint.word("startPosition", &["Default", "Beginning", "End", "Time", "Offset"])? {
            "Beginning" => low,
            "End" => high,
            "Time" => {
                let Some(time) = time else { return fatal("starting at a time needs `startTime`") };
                first_offset(&self.consumer.offsets_for_times(at(Offset::Offset(time))?, TIMEOUT)?)?.unwrap_or(high)
            }
            "Offset" => match endpoint.numbers::<i32>("partition")?.iter().zip(offsets).find(|it| it.0 == number) {
                Some((_, offset)) => offset,
                None => return fatal("starting at an offset needs a `startOffset` for each `partition`"),
            },
            _ => {
                let committed = self
                    .has_group
                    .then(|| first_offset(&self.consumer.committed_offsets(at(Offset::Invalid)?, TIMEOUT)?));
                let reset = endpoint.word("properties.auto.offset.reset", &["earliest", "latest", "none"])?;
                match (committed.transpose()?.flatten(), reset) {
                    (Some(offset), _) => offset,
                    (None, "none") => {
                        return fatal(format!("the group has no offset for `{topic}`, partition {number}"));
                    }
                    (None, reset) => {
                        if reset == "latest" {
                            high
                        } else {
                            low
                        }
                    }
                }
            }
        })
    }

    /// To a reader of what is committed, a log seems to end where its oldest open transaction starts.
    fn end_of_log(&self, (topic, number): &Partition) -> Outcome<i64> {
        let mut config = client::config(&self.endpoint, &Notices::default(), &[])?;
        let reader: BaseConsumer = config.set("isolation.level", "read_uncommitted").create()?;
        Ok(reader.fetch_watermarks(topic, *number, TIMEOUT)?.1)
    }

    fn discover(&mut self, batch: &mut Batch) -> Outcome {
        let mut added = Vec::new();
        for partition in self.partitions()?.into_iter().filter(|it| !self.assigned.contains_key(it)) {
            let ((topic, number), (low, high)) =
                (&partition, self.consumer.fetch_watermarks(&partition.0, partition.1, TIMEOUT)?);
            let start = self.start(&partition, (low, high))?;
            if start < low || start > high && start > self.end_of_log(&partition)? {
                let why = if start < low {
                    "messages were deleted before they were read"
                } else {
                    "it has been cut back or replaced"
                };
                return fatal(format!(
                    "`{topic}`, partition {number} was to be read from offset {start}, but holds {low} to {high}: {why}"
                ));
            }
            added.push((partition, (start, self.is_bounded.then_some(high))));
        }
        if !added.is_empty() {
            let places = added.iter().map(|((topic, number), (start, _))| (&**topic, *number, Offset::Offset(*start)));
            self.consumer.incremental_assign(&list(places)?)?;
        }
        batch.events.extend(added.iter().map(|(partition, (start, _))| (partition.clone(), Event::Found(*start))));
        self.assigned.extend(added);
        self.discovered = Some(Instant::now());
        Ok(())
    }

    fn finish(&mut self, partition: Partition, batch: &mut Batch) -> Outcome {
        if self.finished.insert(partition.clone()) {
            self.consumer.pause(&list([(&*partition.0, partition.1, Offset::Invalid)])?)?;
            batch.events.push((partition, Event::Finished));
        }
        Ok(())
    }

    /// The client says which number has come to its end, but not of which topic.
    fn drained(&mut self, number: i32, batch: &mut Batch) -> Outcome {
        let alike: Vec<_> =
            self.assigned.iter().filter(|it| it.0.1 == number).map(|(it, ends)| (it.clone(), ends.0)).collect();
        let (is_certain, positions) = (alike.len() == 1, self.consumer.position()?.to_topic_map());
        for (partition, start) in alike {
            let next = if let Some(Offset::Offset(next)) = positions.get(&partition) { *next } else { start };
            if !self.is_bounded {
                batch.gaps.push((partition.clone(), next..next));
            }
            if !self.is_bounded && !self.endpoint.flag("isMerged")?
                || !is_certain && next < self.consumer.fetch_watermarks(&partition.0, number, TIMEOUT)?.1
            {
                continue;
            } else if self.is_bounded {
                self.finish(partition, batch)?;
            } else {
                batch.events.push((partition, Event::Drained));
            }
        }
        Ok(())
    }

    fn read(&mut self, batch: &mut Batch) -> Outcome {
        if self.discovered.is_none_or(|it| it.elapsed() > DISCOVERY) {
            self.discover(batch)?;
        }
        let mut weight = 0;
        while batch.events.is_empty() && batch.messages.len() < Batch::ROOM && weight < 1 << 20 {
            let wait = Duration::from_millis(if batch.messages.is_empty() { 50 } else { 0 });
            match self.consumer.poll(wait).map(|polled| polled.map(|it| owned(&it))) {
                None => break,
                Some(Ok(message)) => {
                    let partition = self.is_bounded.then(|| (message.topic.clone(), message.partition.unwrap_or(0)));
                    match partition.filter(|it| self.assigned.get(it).and_then(|it| it.1) <= Some(message.offset)) {
                        Some(partition) => self.finish(partition, batch)?,
                        None => (weight += message.weight(), batch.messages.push(message)).1,
                    }
                }
                Some(Err(KafkaError::PartitionEOF(number))) => self.drained(number, batch)?,
                Some(Err(error)) => match (error.rdkafka_error_code(), Trouble::from(error)) {
                    // The client turns to another broker by itself.
                    (Some(Code::BrokerTransportFailure | Code::Resolve), _) => break,
                    // The client looks for its group even if it will never use it.
                    (Some(Code::GroupAuthorizationFailed), _) if !self.has_group => {}
                    // Connecting again finds out which partition it is, and what is missing.
                    (Some(Code::AutoOffsetReset), Trouble::Fatal(cause)) => return passing(cause),
                    (_, trouble) => return Err(trouble),
                },
            }
        }
        batch.is_last = self.is_bounded && self.finished.len() == self.assigned.len();
        self.keep_alive()
    }

    /// The checkpoint is what counts, so a failure here is only reported.
    fn commit(&mut self) {
        let Some(positions) = self.uncommitted.take() else { return };
        let list = list(positions.iter().map(|(topic, number, next)| (topic, number, Offset::Offset(next))));
        if let Ok(Err(error)) = list.map(|list| self.consumer.commit(&list, CommitMode::Sync)) {
            self.notices.warn(format!("the group's offsets were not stored: {error}"));
        }
        self.committed = Instant::now();
    }
}

fn owned(message: &BorrowedMessage) -> Message {
    let headers = message.headers().into_iter().flat_map(|all| all.iter());
    Message {
        topic: message.topic().into(),
        partition: Some(message.partition()),
        offset: message.offset(),
        time: message.timestamp().to_millis(),
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers
            .map(|it| (it.key.into(), String::from_utf8_lossy(it.value.unwrap_or_default()).into()))
            .collect(),
    }
}

impl Source for Reader {
    fn receive(&mut self, batch: &mut Batch) -> Outcome {
        self.read(batch).map_err(|trouble| {
            // Polling brings out the client's complaints. What else it gives is read again by the next connection.
            (0..8).for_each(|_| drop(self.consumer.poll(Duration::ZERO)));
            self.consumer.context().explain(trouble)
        })
    }

    fn acknowledge(&mut self, receipt: &Receipt) -> Outcome {
        self.uncommitted = self.has_group.then(|| receipt.positions.clone());
        Ok(())
    }

    fn pause(&mut self, partitions: &BTreeSet<Partition>) -> Outcome {
        let of = |one: &BTreeSet<Partition>, other| {
            list(
                one.difference(other)
                    .filter(|it| !self.finished.contains(it))
                    .map(|it| (&*it.0, it.1, Offset::Invalid)),
            )
        };
        self.consumer.pause(&of(partitions, &self.paused)?)?;
        self.consumer.resume(&of(&self.paused, partitions)?)?;
        self.paused.clone_from(partitions);
        Ok(())
    }

    fn keep_alive(&mut self) -> Outcome {
        if self.committed.elapsed() > COMMITS {
            self.commit();
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.notices.is_closed() {
            self.commit();
        }
    }
}
