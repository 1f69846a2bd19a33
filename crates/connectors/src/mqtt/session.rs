//! A connection to a broker: its packets, and the handshake.

use crate::endpoint::Endpoint;
use crate::message::{Outcome, fatal, passing};
use crate::wire::{Fields, Wire, counted, garbled};

const CONNECT: u8 = 0x10;
const CONNACK: u8 = 0x20;
pub(super) const PUBLISH: u8 = 0x30;
pub(super) const PUBACK: u8 = 0x40;
pub(super) const PUBREC: u8 = 0x50;
pub(super) const PUBREL: u8 = 0x62;
pub(super) const PUBCOMP: u8 = 0x70;
pub(super) const SUBSCRIBE: u8 = 0x82;
pub(super) const SUBACK: u8 = 0x90;
const PINGREQ: u8 = 0xc0;
const DISCONNECT: u8 = 0xe0;

const SESSION_EXPIRY: u8 = 0x11;
const RECEIVE_MAXIMUM: u8 = 0x21;

pub(super) struct Session {
    pub wire: Wire,
    pub is_v5: bool,
    /// How many unconfirmed messages the broker takes.
    pub window: usize,
    /// Whether the broker has kept an earlier session of this client.
    pub is_resumed: bool,
}

/// A number of up to four bytes of seven bits, and how many it has.
fn varying(bytes: &[u8]) -> Option<(usize, usize)> {
    let width = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
    Some((bytes[..width].iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)), width))
}

pub(super) fn properties<'a>(fields: &mut Fields<'a>, is_v5: bool) -> Outcome<Fields<'a>> {
    let (length, width) = if is_v5 { varying(fields.0).ok_or_else(garbled)? } else { (0, 0) };
    Ok(Fields(&fields.bytes(width + length)?[width..]))
}

/// What a reason code means, if it is an error.
pub(super) fn refusal(what: &str, code: u8) -> Outcome {
    let why = match code {
        ..0x80 => return Ok(()),
        0x85 => "the client's identifier is not valid",
        0x86 | 0x87 | 0x8a | 0x8c => "the user or the password is wrong, or is not allowed to",
        0x8e => return passing("another client has the same `clientID`"),
        0x8f | 0x90 => "the topic is not valid",
        0x95 => "it is too large",
        0x83 if what == "a message" => "it may be too large",
        0x81 | 0x82 | 0x99 => "it finds it malformed",
        0x9e => "it offers no shared subscriptions",
        0xa2 => "it offers no wildcards",
        0x9a => "it retains no messages",
        0x9b => "it does not offer this `qos`",
        0x80 if what == "a subscription" => "it does not say why",
        _ => return passing(format!("the broker has refused {what}, with the reason code {code:#x}")),
    };
    fatal(format!("the broker has refused {what}: {why}"))
}

impl Session {
    /// A session that `lasts` keeps its subscriptions and its messages while the client is away.
    pub fn open(endpoint: &Endpoint, lasts: bool) -> Outcome<Session> {
        match Session::greet(endpoint, lasts, true)? {
            Some(session) => Ok(session),
            None => Session::greet(endpoint, lasts, false)?
                .map_or_else(|| fatal("the broker speaks neither MQTT 5 nor 3.1.1"), Ok),
        }
    }

    fn greet(endpoint: &Endpoint, lasts: bool, is_v5: bool) -> Outcome<Option<Session>> {
        let mut session = Session {
            wire: Wire::connect(endpoint)?,
            is_v5,
            is_resumed: false,
            window: if is_v5 { usize::MAX } else { 20 },
        };
        if Wire::wants_tls(endpoint)? {
            session.wire.secure(endpoint)?;
        }
        let (user, password) = (endpoint.text("user"), endpoint.text("password"));
        if !is_v5 && user.is_none() && password.is_some() {
            return fatal("MQTT 3.1.1 takes a `password` only with a `user`");
        }
        let flags = u8::from(user.is_some()) << 7 | u8::from(password.is_some()) << 6 | u8::from(!lasts) << 1;
        let mut body = [&b"\0\x04MQTT"[..], &[4 + u8::from(is_v5), flags]].concat();
        body.extend(endpoint.number::<u16>("keepAliveInterval")?.unwrap_or(60).max(10).to_be_bytes());
        if is_v5 {
            let expiry = if lasts { 0xff } else { 0 };
            body.extend([8, SESSION_EXPIRY, expiry, expiry, expiry, expiry, RECEIVE_MAXIMUM, 0x80, 0]);
        }
        let id = match (
            endpoint.text("clientID"),
            endpoint.text("channel").filter(|_| endpoint.text("channels") != Some("1")),
        ) {
            (Some(id), Some(channel)) => format!("{id}-{channel}"),
            (Some(id), None) => id.into(),
            (None, _) => format!("splume{:016x}", fastrand::u64(..)),
        };
        [Some(&*id), user, password].into_iter().flatten().try_for_each(|text| counted(&mut body, 2, text))?;
        session.put(CONNECT, &[&body])?;
        loop {
            session.wire.fill()?;
            if session.wire.unread().first().is_some_and(|kind| *kind != CONNACK) {
                return Err(garbled());
            }
            let Some((_, mut fields)) = session.packet()? else { continue };
            let is_resumed = fields.number(1)? & 1 != 0;
            match fields.number(1)? as u8 {
                1 | 0x84 => return Ok(None),
                code @ 2..=5 => refusal("the connection", [0x85, 0x88, 0x86, 0x87][usize::from(code) - 2])?,
                code => refusal("the connection", code)?,
            }
            let (mut properties, mut window) = (properties(&mut fields, is_v5)?, None);
            while let Ok(id) = properties.number(1) {
                match id as u8 {
                    RECEIVE_MAXIMUM => window = Some(properties.number(2)?.max(1) as usize),
                    0x24 | 0x25 | 0x28..=0x2a => _ = properties.bytes(1)?,
                    0x13 | 0x22 => _ = properties.bytes(2)?,
                    SESSION_EXPIRY | 0x27 => _ = properties.bytes(4)?,
                    0x26 => _ = (properties.counted(2)?, properties.counted(2)?),
                    _ => _ = properties.counted(2)?,
                }
            }
            (session.window, session.is_resumed) = (window.unwrap_or(session.window), is_resumed);
            return Ok(Some(session));
        }
    }

    pub fn no_properties(&self) -> &'static [u8] {
        if self.is_v5 { &[0] } else { &[] }
    }

    pub fn put(&mut self, kind: u8, parts: &[&[u8]]) -> Outcome {
        let (mut length, out) = (parts.iter().map(|it| it.len()).sum::<usize>(), &mut self.wire.out);
        if length >= 1 << 28 {
            return fatal("a message has more than the 256 MiB that MQTT allows");
        }
        out.push(kind);
        while length >= 0x80 {
            out.push(length as u8 | 0x80);
            length >>= 7;
        }
        out.push(length as u8);
        parts.iter().for_each(|part| out.extend_from_slice(part));
        Ok(())
    }

    pub fn pulse(&mut self) -> Outcome {
        self.wire.pulse(&[PINGREQ, 0])
    }

    /// The next packet, if all of it has arrived.
    pub fn packet(&mut self) -> Outcome<Option<(u8, Fields<'_>)>> {
        let Some((&kind, rest)) = self.wire.unread().split_first() else { return Ok(None) };
        let Some((length, width)) = varying(rest) else {
            return if rest.len() < 4 { Ok(None) } else { Err(garbled()) };
        };
        let Some(body) = self.wire.take(1 + width + length).map(|it| &it[1 + width..]) else { return Ok(None) };
        if kind == DISCONNECT {
            refusal("to go on", body.first().copied().unwrap_or(0))?;
            return passing("the broker has ended the connection");
        }
        Ok(Some((kind, Fields(body))))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.wire.part(&[DISCONNECT, 0]);
    }
}
