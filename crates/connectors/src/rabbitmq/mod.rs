//! RabbitMQ: a queue is consumed with acknowledgements, and an exchange is published to with confirmations.

pub(crate) mod operators;
mod session;

use crate::endpoint::{Endpoint, Side, System};
use crate::link::Notices;
use crate::message::{Batch, Message, Outcome, Positions, Receipt, Sink, Source, fatal, passing};
use crate::wire::{Fields, garbled};
use session::{Frame, Method, NO_TABLE, Session, arguments};
use splume_ir::Guarantee;
use std::collections::BTreeSet;

pub(crate) static RABBITMQ: System = System {
    name: "RabbitMQ",
    schemes: &[("amqp", 5672, false), ("amqps", 5671, true)],
    subject: "queueName",
    source: Some(Side {
        open: Consumer::open,
        settings: &["virtualHost", "exchangeName", "exchangeType", "routingKey"],
        weakness: |endpoint| match endpoint.text("queueName") {
            Some(_) => Some((Guarantee::AtLeastOnce, "gets again what it had not acknowledged")),
            None => Some((Guarantee::None, "has no `queueName`, so its queue ends with its connection")),
        },
    }),
    sink: Some(Side {
        open: Publisher::open,
        settings: &["virtualHost", "exchangeName", "exchangeType", "deliveryMode"],
        weakness: |_| Some((Guarantee::AtLeastOnce, "publishes again what the server had not confirmed")),
    }),
    service: None,
};

const BLOCKED: Method = (10, 60);
const EXCHANGE_DECLARE: Method = (40, 10);
const QUEUE_DECLARE: Method = (50, 10);
const QUEUE_BIND: Method = (50, 20);
const QOS: Method = (60, 10);
const CONSUME: Method = (60, 20);
const CANCEL: Method = (60, 30);
const PUBLISH: Method = (60, 40);
const RETURN: Method = (60, 50);
const DELIVER: Method = (60, 60);
const ACK: Method = (60, 80);
const NACK: Method = (60, 120);
const CONFIRM_SELECT: Method = (85, 10);

/// How many messages may be unacknowledged. Quorum queues allow no more.
const WINDOW: u16 = 2000;
/// Half of the deliveries that a quorum queue allows by default.
const MANY_RETURNS: u32 = 10;

/// Connects, and gives the exchange, which is empty for the default one.
fn connect(endpoint: &Endpoint) -> Outcome<(Session, &str)> {
    let (mut session, exchange) = (Session::open(endpoint)?, endpoint.text("exchangeName").unwrap_or_default());
    if !exchange.is_empty() {
        session.ensure(EXCHANGE_DECLARE, &[exchange, endpoint.text("exchangeType").unwrap_or("direct")])?;
    }
    Ok((session, exchange))
}

struct Consumer {
    session: Session,
    /// The message that is arriving, and the size of its body once that is known.
    partial: Option<(Message, Option<usize>)>,
    /// Deliveries are numbered from 1 on each channel.
    delivered: u64,
    acknowledged: u64,
    /// Set until the user is told of messages that keep coming back.
    notices: Option<Notices>,
}

impl Consumer {
    fn open(endpoint: &Endpoint, _: &Positions, notices: &Notices) -> Outcome<Box<dyn Source>> {
        let (mut session, exchange) = connect(endpoint)?;
        let queue = match endpoint.text("queueName") {
            Some(queue) => session.ensure(QUEUE_DECLARE, &[queue]).map(|()| queue.to_owned())?,
            None if exchange.is_empty() => return fatal("a source needs a `queueName` or an `exchangeName`"),
            // It is exclusive, and deleted with its consumer.
            None => Fields(&session.call(QUEUE_DECLARE, &arguments(&[""], &[&[0b1100], &NO_TABLE])?)?).text(1)?,
        };
        let keys = endpoint.all("routingKey");
        for key in keys.iter().map(|it| &**it).chain(keys.is_empty().then_some("")).filter(|_| !exchange.is_empty()) {
            session.call(QUEUE_BIND, &arguments(&[&queue, exchange, key], &[&[0], &NO_TABLE])?)?;
        }
        session.call(QOS, &[&[0; 4][..], &WINDOW.to_be_bytes(), &[0]].concat())?;
        session.call(CONSUME, &arguments(&[&queue, ""], &[&[0], &NO_TABLE])?)?;
        Ok(Box::new(Consumer { session, partial: None, delivered: 0, acknowledged: 0, notices: Some(notices.clone()) }))
    }
}

impl Source for Consumer {
    fn receive(&mut self, batch: &mut Batch) -> Outcome {
        self.session.pulse()?;
        self.session.wire.fill()?;
        while let Some(frame) = self.session.frame()? {
            match (frame, &mut self.partial) {
                (Frame::Method(DELIVER, mut fields), None) => {
                    let (_, offset, _, _) =
                        (fields.counted(1)?, fields.number(8)? as i64, fields.bytes(1)?, fields.counted(1)?);
                    self.partial = Some((Message { topic: fields.text(1)?, offset, ..Message::default() }, None));
                }
                (Frame::Method(CANCEL, _), _) => return passing("the queue has been deleted or has moved"),
                (Frame::Header(fields), Some((message, size))) => *size = Some(session::read_header(fields, message)?),
                (Frame::Body(piece), Some((message, Some(_)))) => {
                    message.value.get_or_insert_default().extend_from_slice(piece)
                }
                _ => return Err(garbled()),
            }
            if let Some((mut message, _)) =
                self.partial.take_if(|(it, size)| size.is_some_and(|size| it.bytes().len() >= size))
            {
                message.value.get_or_insert_default();
                let returns =
                    message.headers.iter().find(|it| it.0 == "x-delivery-count").and_then(|it| it.1.parse().ok());
                if let Some(notices) = self.notices.take_if(|_| returns >= Some(MANY_RETURNS)) {
                    notices.warn(format!("messages have come {MANY_RETURNS} times or more; a quorum queue drops them at its `delivery-limit`"));
                }
                batch.messages.push(message);
                self.delivered += 1;
            }
        }
        batch.is_urgent = self.delivered - self.acknowledged > u64::from(WINDOW / 2);
        Ok(())
    }

    fn acknowledge(&mut self, receipt: &Receipt) -> Outcome {
        self.acknowledged += receipt.count;
        self.session.put(ACK, &[&self.acknowledged.to_be_bytes()[..], &[1]].concat());
        self.session.wire.flush()
    }

    fn keep_alive(&mut self) -> Outcome {
        self.session.pulse()
    }
}

struct Publisher {
    session: Session,
    notices: Notices,
    exchange: String,
    mode: u8,
    published: u64,
}

impl Publisher {
    fn open(endpoint: &Endpoint, notices: &Notices) -> Outcome<Box<dyn Sink>> {
        let mode = if endpoint.word("deliveryMode", &["2", "1"])? == "2" { 2 } else { 1 };
        let (mut session, exchange) = connect(endpoint)?;
        if let Some(queue) = endpoint.text("queueName").filter(|_| exchange.is_empty()) {
            session.ensure(QUEUE_DECLARE, &[queue])?;
        }
        session.call(CONFIRM_SELECT, &[0])?;
        Ok(Box::new(Publisher { session, notices: notices.clone(), exchange: exchange.into(), mode, published: 0 }))
    }
}

fn tell_of_alarm(notices: &Notices, mut reason: Fields) -> Outcome {
    reason.text(1).map(|reason| notices.warn(format!("RabbitMQ takes no messages for now, as it is {reason}")))
}

impl Sink for Publisher {
    fn send(&mut self, messages: &[&Message], _: Option<u64>) -> Outcome {
        let mut waiting: BTreeSet<_> = (self.published + 1..).take(messages.len()).collect();
        self.published += messages.len() as u64;
        for message in messages {
            // It is mandatory, so that the server says if no queue takes it.
            self.session.put(PUBLISH, &arguments(&[&self.exchange, &message.topic], &[&[1]])?);
            self.session.put_content(message, self.mode)?;
        }
        let mut returned = 0;
        while !waiting.is_empty() {
            match self.session.frame()? {
                Some(Frame::Method(ACK, mut fields)) => match (fields.number(8)?, fields.number(1)? & 1) {
                    (tag, 0) => _ = waiting.remove(&tag),
                    (tag, _) => waiting = waiting.split_off(&tag.saturating_add(1)),
                },
                Some(Frame::Method(NACK, _)) => return passing("the server could not take a message"),
                Some(Frame::Method(RETURN, _)) => returned += 1,
                Some(Frame::Method(BLOCKED, fields)) => tell_of_alarm(&self.notices, fields)?,
                Some(_) => {}
                None => self.session.converse()?,
            }
        }
        if returned > 0 {
            self.notices.warn(format!(
                "RabbitMQ has dropped {returned} messages, since no queue is bound to their routing keys"
            ));
        }
        Ok(())
    }

    fn keep_alive(&mut self) -> Outcome {
        self.session.converse()?;
        match self.session.frame()? {
            Some(Frame::Method(BLOCKED, fields)) => tell_of_alarm(&self.notices, fields),
            _ => Ok(()),
        }
    }
}
