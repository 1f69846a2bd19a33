//! Writes to topics. A mark is stored as the offset of a group that is named as the transactional id is.

use super::client::{self, Ear, TIMEOUT};
use crate::endpoint::Endpoint;
use crate::link::{Notices, lock};
use crate::message::{Message, Outcome, Sink, passing};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use std::collections::BTreeSet;
use std::time::Duration;

const DELIVERY: Duration = Duration::from_secs(30);

struct Writer {
    producer: BaseProducer<Ear>,
    /// It only reads the marks.
    marks: Option<BaseConsumer<Ear>>,
    has_fixed_topics: bool,
}

pub(super) fn open(endpoint: &Endpoint, notices: &Notices) -> Outcome<Box<dyn Sink>> {
    endpoint.word("consistentRegionPolicy", &["Transactional", "NonTransactional"])?;
    let transaction = endpoint.number::<u32>("properties.transaction.timeout.ms")?;
    let timeout = transaction.unwrap_or(u32::MAX).min(20_000).to_string();
    // Keys go to the partitions that Java's producer would choose.
    let defaults = [
        ("partitioner", "murmur2_random"),
        ("enable.idempotence", if rules_out_idempotence(endpoint) { "false" } else { "true" }),
        ("message.timeout.ms", &timeout),
        ("linger.ms", "1"),
    ];
    let (mut config, mut marks) = (client::config(endpoint, notices, &defaults)?, None);
    if let Some(writer) = endpoint.text("writer") {
        let mut own = config.clone();
        own.set("group.id", writer).set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        marks = Some(own.create_with_context(Ear::default())?);
        config.set("transactional.id", writer);
    }
    let has_fixed_topics = endpoint.text("topic").is_some();
    let writer = Writer { producer: config.create_with_context(Ear::default())?, marks, has_fixed_topics };
    // This fences earlier producers off, and settles the transaction that they left.
    let opened = match writer.marks {
        Some(_) => writer.producer.init_transactions(2 * TIMEOUT),
        None => writer.producer.client().fetch_metadata(endpoint.text("topic"), TIMEOUT).map(drop),
    };
    writer.producer.poll(Duration::from_millis(1));
    opened.map_err(|error| writer.producer.context().explain(error.into()))?;
    Ok(Box::new(writer))
}

/// Java's producer then does without it. Transactions cannot.
fn rules_out_idempotence(endpoint: &Endpoint) -> bool {
    let conflicts = |(name, value): (&str, &str)| match name {
        "acks" => matches!(value, "0" | "1"),
        "retries" => value == "0",
        "max.in.flight.requests.per.connection" => value.parse().is_ok_and(|most: u32| most > 5),
        _ => false,
    };
    endpoint.text("writer").is_none() && endpoint.under("properties.").any(conflicts)
}

/// The mark is kept under every topic that is written, so any of them finds it again.
fn places(messages: &[&Message], offset: Offset) -> Outcome<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for topic in messages.iter().map(|it| &*it.topic).collect::<BTreeSet<_>>() {
        list.add_partition_offset(topic, 0, offset)?;
    }
    Ok(list)
}

impl Writer {
    fn produce(&self, message: &Message) -> Outcome {
        let mut record = BaseRecord::<[u8], [u8]>::to(&message.topic);
        (record.key, record.payload) = (message.key.as_deref(), message.value.as_deref());
        (record.partition, record.timestamp) = (message.partition, message.time);
        let add = |all: OwnedHeaders, (key, value): &(String, String)| all.insert(Header { key, value: Some(value) });
        record.headers = (!message.headers.is_empty()).then(|| message.headers.iter().fold(OwnedHeaders::new(), add));
        loop {
            record = match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(Code::QueueFull), record)) => record,
                Err((error, _)) => return Err(error.into()),
            };
            self.producer.poll(Duration::from_millis(1));
        }
    }
}

impl Sink for Writer {
    fn mark(&mut self, unconfirmed: &[&Message]) -> Outcome<u64> {
        let Some(marks) = &self.marks else { return Ok(0) };
        let (stored, mut mark) = (marks.committed_offsets(places(unconfirmed, Offset::Invalid)?, TIMEOUT)?, 0);
        for place in stored.elements() {
            place.error()?;
            mark = mark.max(place.offset().to_raw().unwrap_or(0));
        }
        Ok(mark as u64)
    }

    fn has_one_mark(&self) -> bool {
        self.has_fixed_topics
    }

    fn send(&mut self, messages: &[&Message], mark: Option<u64>) -> Outcome {
        if mark.is_some() {
            self.producer.begin_transaction()?;
        }
        messages.iter().try_for_each(|message| self.produce(message))?;
        // Each message is delivered or has failed within its timeout.
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(1));
        }
        lock(&self.producer.context().undelivered).take().map_or(Ok(()), Err)?;
        let Some((mark, marks)) = mark.zip(self.marks.as_ref()) else { return Ok(()) };
        let Some(group) = marks.group_metadata() else { return passing("the client has lost its group") };
        self.producer.send_offsets_to_transaction(&places(messages, Offset::Offset(mark as i64))?, &group, DELIVERY)?;
        Ok(self.producer.commit_transaction(DELIVERY)?)
    }

    fn appetite(&self) -> usize {
        100_000
    }

    fn keep_alive(&mut self) -> Outcome {
        self.producer.poll(Duration::ZERO);
        Ok(())
    }
}
