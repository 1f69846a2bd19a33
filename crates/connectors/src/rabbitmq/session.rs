//! A connection in AMQP 0-9-1, with one channel.

use crate::endpoint::Endpoint;
use crate::message::{LARGEST, Message, Outcome, fatal, passing};
use crate::wire::{Fields, Wire, counted, garbled};

/// A class and one of its methods.
pub(super) type Method = (u8, u8);
const CONNECTION_CLOSE: Method = (10, 50);
const CHANNEL_CLOSE: Method = (20, 40);
pub(super) const NO_TABLE: [u8; 4] = [0; 4];

const METHOD: u8 = 1;
const HEADER: u8 = 2;
const BODY: u8 = 3;
const END: u8 = 0xce;
const HEARTBEAT: [u8; 8] = [8, 0, 0, 0, 0, 0, 0, END];

pub(super) struct Session {
    pub wire: Wire,
    largest_frame: usize,
}

pub(super) enum Frame<'a> {
    Method(Method, Fields<'a>),
    Header(Fields<'a>),
    Body(&'a [u8]),
}

/// The arguments of most methods: a reserved field, names, and the rest.
pub(super) fn arguments(names: &[&str], rest: &[&[u8]]) -> Outcome<Vec<u8>> {
    let mut bytes = vec![0, 0];
    names.iter().try_for_each(|name| counted(&mut bytes, 1, name))?;
    rest.iter().for_each(|part| bytes.extend_from_slice(part));
    Ok(bytes)
}

impl Session {
    pub fn open(endpoint: &Endpoint) -> Outcome<Session> {
        let mut session = Session { wire: Wire::connect(endpoint)?, largest_frame: 4096 };
        if Wire::wants_tls(endpoint)? {
            session.wire.secure(endpoint)?;
        }
        session.wire.out.extend(b"AMQP\0\0\x09\x01");
        session.expect((10, 10))?;
        let [user, password] = ["user", "password"].map(|it| endpoint.text(it).unwrap_or("guest"));
        let (mut table, mut hello) = (b"\x07productS\0\0\0\x06splume\x0ccapabilitiesF".to_vec(), Vec::new());
        let abilities =
            b"\x1cauthentication_failure_closet\x01\x16consumer_cancel_notifyt\x01\x12connection.blockedt\x01";
        counted(&mut table, 4, abilities)?;
        counted(&mut hello, 4, table)?;
        counted(&mut hello, 1, "PLAIN")?;
        counted(&mut hello, 4, format!("\0{user}\0{password}"))?;
        counted(&mut hello, 1, "en_US")?;
        session.put((10, 11), &hello);
        let offered = Fields(&session.expect((10, 30))?).number(6)? as u32;
        session.largest_frame = if offered == 0 { 1 << 17 } else { offered.max(4096) as usize };
        // The server then sends a heartbeat every five seconds.
        session.put((10, 31), &[&[0, 1], &(session.largest_frame as u32).to_be_bytes()[..], &[0, 10]].concat());
        let host = arguments(&[endpoint.text("virtualHost").unwrap_or("/")], &[&[0, 0]])?;
        session.call((10, 40), &host[2..])?;
        session.call((20, 10), &[0]).map(|_| session)
    }

    fn put_frame(&mut self, kind: u8, channel: u8, parts: &[&[u8]]) {
        let out = &mut self.wire.out;
        out.extend([kind, 0, channel]);
        out.extend((parts.iter().map(|it| it.len()).sum::<usize>() as u32).to_be_bytes());
        parts.iter().for_each(|part| out.extend_from_slice(part));
        out.push(END);
    }

    pub fn put(&mut self, (class, method): Method, arguments: &[u8]) {
        self.put_frame(METHOD, u8::from(class != 10), &[&[0, class, 0, method], arguments]);
    }

    pub fn put_content(&mut self, message: &Message, mode: u8) -> Outcome {
        let (mut table, mut properties) = (Vec::new(), vec![0x30, 0]);
        for (name, value) in &message.headers {
            counted(&mut table, 1, name)?;
            table.push(b'S');
            counted(&mut table, 4, value)?;
        }
        counted(&mut properties, 4, table)?;
        self.put_frame(
            HEADER,
            1,
            &[&[0, 60, 0, 0], &(message.bytes().len() as u64).to_be_bytes(), &properties, &[mode]],
        );
        message.bytes().chunks(self.largest_frame - 8).for_each(|piece| self.put_frame(BODY, 1, &[piece]));
        Ok(())
    }

    /// Calls a method whose answer is the one after it.
    pub fn call(&mut self, method: Method, arguments: &[u8]) -> Outcome<Vec<u8>> {
        self.put(method, arguments);
        self.expect((method.0, method.1 + 1))
    }

    fn expect(&mut self, wanted: Method) -> Outcome<Vec<u8>> {
        loop {
            match self.frame()? {
                Some(Frame::Method(method, Fields(rest))) if method == wanted => return Ok(rest.into()),
                Some(_) => return Err(garbled()),
                None => self.wire.fill()?,
            }
        }
    }

    /// Declares an exchange or a queue, unless it exists with whatever settings.
    pub fn ensure(&mut self, method: Method, names: &[&str]) -> Outcome {
        let [passive, durable] = [1, 2].map(|flags| arguments(names, &[&[flags], &NO_TABLE]));
        match self.call(method, &passive?) {
            Err(crate::message::Trouble::Passing(cause)) if cause.contains("NOT_FOUND") => {
                self.put((20, 41), &[]);
                self.call((20, 10), &[0])?;
                self.call(method, &durable?).map(drop)
            }
            other => other.map(drop),
        }
    }

    /// The next frame, if all of it has arrived.
    pub fn frame(&mut self) -> Outcome<Option<Frame<'_>>> {
        while self.wire.unread().starts_with(&HEARTBEAT) {
            self.wire.take(HEARTBEAT.len());
        }
        let Some(&[kind, _, _, a, b, c, d]) = self.wire.unread().first_chunk() else { return Ok(None) };
        if !matches!(kind, METHOD | HEADER | BODY | 8) {
            return Err(garbled());
        }
        let Some(frame) = self.wire.take(8 + u32::from_be_bytes([a, b, c, d]) as usize) else { return Ok(None) };
        let mut fields = Fields(frame[7..].strip_suffix(&[END]).ok_or_else(garbled)?);
        if kind != METHOD {
            return Ok(Some(if kind == HEADER { Frame::Header(fields) } else { Frame::Body(fields.0) }));
        }
        let method = (fields.number(2)? as u8, fields.number(2)? as u8);
        if method != CONNECTION_CLOSE && method != CHANNEL_CLOSE {
            return Ok(Some(Frame::Method(method, fields)));
        }
        let (code, cause) = (fields.number(2)?, format!("the server says {}", fields.text(1)?));
        if matches!(code, 320 | 404 | 405 | 506 | 541) || cause.contains("timed out") {
            passing(cause)
        } else {
            fatal(cause)
        }
    }

    pub fn converse(&mut self) -> Outcome {
        self.wire.converse(&HEARTBEAT)
    }

    pub fn pulse(&mut self) -> Outcome {
        self.wire.pulse(&HEARTBEAT)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing the channel first has it handle the last acknowledgements.
        self.put(CHANNEL_CLOSE, &[0, 200, 0, 0, 0, 0, 0]);
        self.put(CONNECTION_CLOSE, &[0, 200, 0, 0, 0, 0, 0]);
        self.wire.part(b"");
    }
}

/// Reads a content header into a message, and gives the size of the body.
pub(super) fn read_header(mut fields: Fields, message: &mut Message) -> Outcome<usize> {
    let (_, size, flags) = (fields.bytes(4)?, fields.number(8)? as usize, fields.number(2)?);
    if size > LARGEST {
        return fatal(format!("{}: the message has more than {} MiB", message.place(), LARGEST >> 20));
    }
    for bit in (6..16).rev().filter(|bit| flags >> bit & 1 != 0) {
        match bit {
            13 => message.headers = table(Fields(fields.counted(4)?))?,
            12 | 11 => _ = fields.bytes(1)?,
            6 => message.time = Some((fields.number(8)? as i64).saturating_mul(1000)),
            _ => _ = fields.counted(1)?,
        }
    }
    Ok(size)
}

/// The entries that are text, numbers or booleans.
fn table(mut fields: Fields) -> Outcome<Vec<(String, String)>> {
    let mut entries = Vec::new();
    while !fields.0.is_empty() {
        let (name, kind) = (fields.text(1)?, fields.number(1)? as u8);
        let value = match kind {
            b'S' | b'x' => Some(fields.text(4)?),
            b't' => Some((fields.number(1)? != 0).to_string()),
            b'b' => Some((fields.number(1)? as i8).to_string()),
            b's' => Some((fields.number(2)? as i16).to_string()),
            b'I' => Some((fields.number(4)? as i32).to_string()),
            b'l' | b'T' => Some((fields.number(8)? as i64).to_string()),
            b'B' => Some(fields.number(1)?.to_string()),
            b'u' => Some(fields.number(2)?.to_string()),
            b'i' => Some(fields.number(4)?.to_string()),
            b'f' => Some(f32::from_bits(fields.number(4)? as u32).to_string()),
            b'd' => Some(f64::from_bits(fields.number(8)?).to_string()),
            b'D' => fields.bytes(5).map(|_| None)?,
            b'V' => None,
            _ => fields.counted(4).map(|_| None)?,
        };
        entries.extend(value.map(|value| (name, value)));
    }
    Ok(entries)
}
