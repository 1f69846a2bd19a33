//! How two processes prove to each other that they belong to one job, without sending the secret.
//!
//! Each sends a greeting: the version, the name, whether it uses TLS, a process number, and a random challenge. TLS
//! starts next. Then the caller, and after it the listener, sends an HMAC of its role, both greetings, and a key exported
//! from the TLS session. So a proof cannot be replayed, reflected, or relayed into another session.

use super::{Tls, Wire};
use ring::hmac::{self, HMAC_SHA256, Key};
use ring::rand::{SystemRandom, generate};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// Of everything that travels between processes.
const VERSION: u8 = 1;
const NAME: &[u8; 6] = b"splume";
const PATIENCE: Duration = Duration::from_secs(10);
/// A crowded door may drop a caller, so it calls this often.
const CALLS: usize = 3;

/// What the processes of one job know, and nobody else.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn random() -> Secret {
        Secret(hex(&random::<32>()))
    }

    pub fn from_text(text: &str) -> Secret {
        Secret(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    generate(&SystemRandom::new()).expect("the system gives random numbers").expose()
}

#[derive(Clone)]
pub struct Credentials {
    pub secret: Secret,
    pub tls: Option<Tls>,
}

/// A connection on which the greetings have been exchanged.
pub(super) struct Handshake {
    socket: TcpStream,
    tls: Option<rustls::Connection>,
    key: Key,
    transcript: Vec<u8>,
    /// The number in the other side's greeting.
    process: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Caller,
    Listener,
}

impl Credentials {
    /// Connects to a door, as the process with this number. An error says what the other side did.
    pub fn call(&self, address: SocketAddr, process: usize) -> io::Result<Wire> {
        let attempt = || {
            let mut handshake = self.greet(TcpStream::connect_timeout(&address, PATIENCE)?, Role::Caller, process)?;
            handshake.prove(Role::Caller)?;
            handshake.verify(Role::Listener)?;
            Wire::new(handshake.socket, handshake.tls)
        };
        let was_dropped = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
        };
        let outcome = (0..CALLS).map(|_| attempt()).find(|outcome| !outcome.as_ref().is_err_and(was_dropped));
        outcome.unwrap_or_else(|| Err(refusal("refused the secret"))).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => error,
            _ => io::Error::other(format!("cannot be reached: {error}")),
        })
    }

    /// Checks a caller's proof.
    pub(super) fn answer(&self, socket: TcpStream) -> io::Result<Handshake> {
        let mut handshake = self.greet(socket, Role::Listener, 0)?;
        handshake.verify(Role::Caller).map(|()| handshake)
    }

    fn greet(&self, mut socket: TcpStream, role: Role, process: usize) -> io::Result<Handshake> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let (uses_tls, number) = (u8::from(self.tls.is_some()), (process as u32).to_le_bytes());
        let own = [&[VERSION], &NAME[..], &[uses_tls], &number, &random::<32>()].concat();
        socket.write_all(&own)?;
        let mut other = vec![0; own.len()];
        socket.read_exact(&mut other[..1 + NAME.len()])?;
        if other[1..7] != *NAME {
            return Err(refusal("is not splume"));
        } else if other[0] != VERSION {
            return Err(refusal(&format!("speaks version {} of the protocol, and not {VERSION}", other[0])));
        }
        socket.read_exact(&mut other[7..])?;
        if other[7] != uses_tls {
            return Err(refusal("disagrees about the use of TLS"));
        }
        let process = u32::from_le_bytes([other[8], other[9], other[10], other[11]]) as usize;
        let mut transcript = if role == Role::Caller { [own, other] } else { [other, own] }.concat();
        let tls = self.tls.as_ref().map(|tls| tls.start(role, &mut socket)).transpose()?;
        if let Some(tls) = &tls {
            transcript.extend(tls.export_keying_material([0; 32], NAME, None).map_err(io::Error::other)?);
        }
        Ok(Handshake { socket, tls, key: Key::new(HMAC_SHA256, self.secret.0.as_bytes()), transcript, process })
    }
}

impl Handshake {
    /// Gives a caller who has proved itself the listener's own proof.
    pub(super) fn welcome(mut self) -> io::Result<(usize, Wire)> {
        self.prove(Role::Listener)?;
        Ok((self.process, Wire::new(self.socket, self.tls)?))
    }

    fn statement(&self, role: Role) -> Vec<u8> {
        [&[role as u8], &self.transcript[..]].concat()
    }

    fn prove(&mut self, role: Role) -> io::Result<()> {
        let proof = hmac::sign(&self.key, &self.statement(role));
        match &mut self.tls {
            None => self.socket.write_all(proof.as_ref()),
            Some(tls) => tls.writer().write_all(proof.as_ref()).and(tls.complete_io(&mut self.socket).map(drop)),
        }
    }

    fn verify(&mut self, role: Role) -> io::Result<()> {
        let mut proof = [0; 32];
        match &mut self.tls {
            None => self.socket.read_exact(&mut proof),
            Some(rustls::Connection::Client(tls)) => rustls::Stream::new(tls, &mut self.socket).read_exact(&mut proof),
            Some(rustls::Connection::Server(tls)) => rustls::Stream::new(tls, &mut self.socket).read_exact(&mut proof),
        }?;
        hmac::verify(&self.key, &self.statement(role), &proof).map_err(|_| refusal("does not know the secret"))
    }
}

fn refusal(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, reason)
}
