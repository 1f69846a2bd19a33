//! A connection to PostgreSQL. Values travel as text both ways, apart from the statement, and calls are pipelined.

use crate::endpoint::Endpoint;
use crate::message::{Answer, Outcome, Trouble, fatal, passing};
use crate::wire::{Fields, Wire, garbled};
use postgres_protocol::authentication::{md5_hash, sasl};

pub(super) struct Session {
    wire: Wire,
}

/// The parameters of a statement, as the protocol wants them.
pub(crate) struct Values(pub Vec<u8>);

impl Values {
    pub fn new(count: usize) -> Values {
        let mut bytes = Vec::with_capacity(16 * count + 2);
        bytes.extend((count as u16).to_be_bytes());
        Values(bytes)
    }

    /// `write` adds the text, and says whether there is one. If not, the value is NULL.
    pub fn add(&mut self, write: impl FnOnce(&mut Vec<u8>) -> bool) {
        self.0.extend((-1i32).to_be_bytes());
        let start = self.0.len();
        if write(&mut self.0) {
            let length = (self.0.len() - start) as u32;
            self.0[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
    }

    pub fn of(texts: &[&str]) -> Vec<u8> {
        let mut values = Values::new(texts.len());
        texts.iter().for_each(|text| values.add(|out| (out.extend(text.bytes()), true).1));
        values.0
    }
}

fn text(fields: &mut Fields) -> Outcome<String> {
    let length = fields.0.iter().position(|byte| *byte == 0).ok_or_else(garbled)?;
    Ok(String::from_utf8_lossy(&fields.bytes(length + 1)?[..length]).into())
}

/// The state and the text of an error that the statement is to blame for. Any other is trouble.
fn refusal(body: &[u8]) -> Outcome<(String, String)> {
    let field =
        |name| body.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(&[name])).map(String::from_utf8_lossy);
    let (state, message) = (field(b'C').unwrap_or_default(), field(b'M').unwrap_or_default());
    let message = field(b'D').map_or(message.to_string(), |detail| format!("{message}. {detail}"));
    // Connections, rollbacks, resources, a shutdown, the system, a server that is read-only for now, and locks.
    let is_passing =
        ["080", "40", "53", "57P", "58", "25006", "25P03", "25P04", "55P03"].iter().any(|it| state.starts_with(it));
    if is_passing { passing(message) } else { Ok((state.into(), message)) }
}

pub(super) fn blame((state, message): (String, String)) -> Trouble {
    Trouble::Fatal(format!("{message} (SQLSTATE {state})"))
}

impl Session {
    pub fn open(endpoint: &Endpoint) -> Outcome<Session> {
        let mut session = Session { wire: Wire::connect(endpoint)? };
        let mode = endpoint.word("sslmode", &["disable", "require", "verify-ca", "verify-full"])?;
        let is_demanded = endpoint.text("sslmode").is_none()
            && std::env::var("PGSSLMODE").is_ok_and(|it| it == "require" || it.starts_with("verify"));
        if mode != "disable" || is_demanded || endpoint.flag("ssl")? || Wire::wants_tls(endpoint)? {
            session.wire.out.extend([0, 0, 0, 8, 4, 210, 22, 47]);
            while session.wire.unread().is_empty() {
                session.wire.fill()?;
            }
            match session.wire.take(1) {
                Some(b"S") => session.wire.secure(endpoint)?,
                // Its words are not shown, since nothing proves yet who has sent them.
                Some(b"E") => return passing("the server cannot take a connection now"),
                _ => return fatal("the server does not offer TLS"),
            }
        }
        let given = |name: &str, variable| {
            endpoint
                .text(name)
                .or(endpoint.text(&format!("properties.{name}")))
                .map(String::from)
                .or(std::env::var(variable).ok())
        };
        let user = given("user", "PGUSER").or(std::env::var("USER").ok()).unwrap_or("postgres".into());
        let settings = [
            ("user", &*user),
            ("database", endpoint.text("database").unwrap_or(&user)),
            ("application_name", "splume"),
            ("client_encoding", "UTF8"),
            ("DateStyle", "ISO"),
            ("TimeZone", "UTC"),
        ];
        let body: String = settings.iter().map(|(name, value)| format!("{name}\0{value}\0")).collect();
        session.wire.out.extend([body.len() as u32 + 9, 3 << 16].map(u32::to_be_bytes).concat());
        session.wire.out.extend(body.bytes().chain([0]));
        session.log_in(&user, given("password", "PGPASSWORD"))?;
        session.answer()?.refusal.map_or(Ok(()), |it| Err(blame(it)))?;
        session.wire.allow_silence().map(|()| session)
    }

    fn log_in(&mut self, user: &str, password: Option<String>) -> Outcome {
        let (mut scram, wrong) = (None, |error| Trouble::Fatal(format!("logging in failed: {error}")));
        loop {
            let (kind, body) = self.message()?;
            let mut fields = Fields(&body);
            let step = match kind {
                b'R' => fields.number(4)?,
                b'E' => return Err(blame(refusal(&body)?)),
                _ => return Err(garbled()),
            };
            match (step, password.as_ref().map(String::as_bytes), &mut scram) {
                (0, _, None) => return Ok(()),
                (3 | 5 | 10, None, _) => return fatal("the server wants a password; give one, or set PGPASSWORD"),
                (3, Some(password), _) => self.put(b'p', &[password, b"\0"]),
                (5, Some(password), _) => {
                    let salt = *fields.0.first_chunk().ok_or_else(garbled)?;
                    self.put(b'p', &[md5_hash(user.as_bytes(), password, salt).as_bytes(), b"\0"]);
                }
                (10, Some(password), _) => {
                    let first =
                        scram.insert(sasl::ScramSha256::new(password, sasl::ChannelBinding::unsupported())).message();
                    self.put(b'p', &[b"SCRAM-SHA-256\0", &(first.len() as u32).to_be_bytes(), first]);
                }
                (11, _, Some(exchange)) => {
                    exchange.update(fields.0).map_err(wrong)?;
                    self.put(b'p', &[exchange.message()]);
                }
                (12, _, Some(exchange)) => {
                    exchange.finish(fields.0).map_err(wrong)?;
                    scram = None;
                }
                _ => return fatal("the server wants a way of logging in other than a password or a certificate"),
            }
        }
    }

    fn put(&mut self, kind: u8, parts: &[&[u8]]) {
        let out = &mut self.wire.out;
        out.push(kind);
        out.extend((4 + parts.iter().map(|it| it.len()).sum::<usize>() as u32).to_be_bytes());
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }

    fn message(&mut self) -> Outcome<(u8, Vec<u8>)> {
        loop {
            if let Some(&[kind, a, b, c, d]) = self.wire.unread().first_chunk()
                && let Some(all) = self.wire.take(1 + u32::from_be_bytes([a, b, c, d]) as usize)
            {
                return Ok((kind, all.get(5..).ok_or_else(garbled)?.into()));
            }
            self.wire.fill()?;
        }
    }

    pub fn prepare(&mut self, name: &str, statement: &str) {
        self.put(b'P', &[name.as_bytes(), b"\0", statement.replace('\0', " ").as_bytes(), &[0; 3]]);
    }

    /// Queues a run of a prepared statement, with [`Values`].
    pub fn run(&mut self, name: &str, values: &[u8], names_columns: bool) {
        self.put(b'B', &[b"\0", name.as_bytes(), &[0; 3], values, &[0; 2]]);
        if names_columns {
            self.put(b'D', &[b"P\0"]);
        }
        self.put(b'E', &[&[0; 5]]);
    }

    pub fn queue(&mut self, statement: &str, values: &[&str]) {
        self.prepare("", statement);
        self.run("", &Values::of(values), false);
    }

    /// Sends what is queued, and gives its rows. After a refusal, the server passes over the rest.
    pub fn sync(&mut self) -> Outcome<Answer> {
        self.put(b'S', &[]);
        self.answer()
    }

    /// As [`Session::sync`], but a refusal is an error.
    pub fn insist(&mut self) -> Outcome<Answer> {
        let mut answer = self.sync()?;
        answer.refusal.take().map_or(Ok(answer), |it| Err(blame(it)))
    }

    fn answer(&mut self) -> Outcome<Answer> {
        let (mut answer, mut size) = (Answer::default(), 0);
        loop {
            let (kind, body) = match (self.message(), answer.refusal.as_ref()) {
                (Err(_), Some(last_words)) => return Err(blame(last_words.clone())),
                (message, _) => message?,
            };
            let mut fields = Fields(&body);
            size += body.len();
            match kind {
                _ if size > crate::message::LARGEST => return fatal("a statement's result has more than 256 MiB"),
                b'Z' => return Ok(answer),
                b'E' => answer.refusal = Some(refusal(&body)?),
                b'G' | b'H' => return fatal("`COPY` cannot use the connection"),
                b'T' => {
                    let column = |fields: &mut Fields| text(fields).and_then(|name| fields.bytes(18).map(|_| name));
                    answer.columns = (0..fields.number(2)?).map(|_| column(&mut fields)).collect::<Outcome<_>>()?;
                }
                b'D' => {
                    let cell = |fields: &mut Fields| match fields.number(4)? {
                        0xffff_ffff => Ok(None),
                        length => fields.bytes(length as usize).map(|it| Some(it.to_vec())),
                    };
                    answer.rows.push((0..fields.number(2)?).map(|_| cell(&mut fields)).collect::<Outcome<_>>()?);
                }
                _ => {}
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.wire.out.clear();
        self.wire.part(b"X\0\0\0\x04");
    }
}
