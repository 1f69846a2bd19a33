//! A blocking connection with buffers both ways, perhaps under TLS, which notices when the other side falls silent.

use crate::endpoint::Endpoint;
use crate::message::{LARGEST, Outcome, Trouble, fatal, passing};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

const CONNECTING: Duration = Duration::from_secs(5);
/// How long one read or write waits.
const MOMENT: Duration = Duration::from_millis(20);
/// Each protocol has the other side speak this often, and a connection that is silent for [`SILENCE`] is lost.
pub(crate) const PULSE: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(20);

pub(crate) struct Wire {
    socket: TcpStream,
    tls: Option<ClientConnection>,
    host: String,
    input: Vec<u8>,
    unread: std::ops::Range<usize>,
    pub out: Vec<u8>,
    /// For how long reads have waited in vain, and how long they may.
    waited: Duration,
    patience: Duration,
    last_pulse: Instant,
}

impl Wire {
    /// Connects to the first of the endpoint's addresses that answers.
    pub fn connect(endpoint: &Endpoint) -> Outcome<Wire> {
        let mut outcome = fatal("no address is given");
        for address in endpoint.all("address") {
            outcome = outcome.or_else(|_| Wire::to(address));
        }
        outcome
    }

    fn to(address: &str) -> Outcome<Wire> {
        let mut socket = Err(ErrorKind::AddrNotAvailable.into());
        for each in address.to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&each, CONNECTING));
        }
        let socket = socket?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(MOMENT))?;
        socket.set_write_timeout(Some(MOMENT))?;
        let host = address.rsplit_once(':').map_or(address, |it| it.0).trim_matches(['[', ']']).into();
        let (input, out, waited, last_pulse) = (vec![0; 128 << 10], Vec::new(), Duration::ZERO, Instant::now());
        Ok(Wire { socket, tls: None, host, input, unread: 0..0, out, waited, patience: SILENCE, last_pulse })
    }

    /// For a protocol with no heartbeat, whose server may take any time. The system's probes notice one that is gone.
    pub fn allow_silence(&mut self) -> Outcome {
        self.patience = Duration::MAX;
        let (raw, probes) = (socket2::SockRef::from(&self.socket), socket2::TcpKeepalive::new().with_time(PULSE));
        #[cfg(target_os = "linux")]
        raw.set_tcp_user_timeout(Some(SILENCE))?;
        Ok(raw.set_tcp_keepalive(&probes.with_interval(PULSE).with_retries(3))?)
    }

    pub fn wants_tls(endpoint: &Endpoint) -> Outcome<bool> {
        Ok(endpoint.flag("tls")? || endpoint.text("caFile").or(endpoint.text("certificateFile")).is_some())
    }

    /// Goes on under TLS. The server's certificate must be for the host that was called.
    pub fn secure(&mut self, endpoint: &Endpoint) -> Outcome {
        if !self.unread.is_empty() {
            return fatal("the server has sent plain text where TLS was to begin");
        }
        let session = || -> Result<_, Box<dyn Error>> {
            #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds with a C compiler alone")]
            let provider = Arc::new(rustls::crypto::ring::default_provider());
            let builder = ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .with_root_certificates(splume_operators::authorities(endpoint.path("caFile").as_deref())?);
            let config = match endpoint.path("certificateFile") {
                Some(file) => {
                    let (chain, key) = splume_operators::identity(&file, endpoint.text("keyPassword"))?;
                    builder.with_client_auth_cert(chain, key)?
                }
                None => builder.with_no_client_auth(),
            };
            Ok(ClientConnection::new(Arc::new(config), ServerName::try_from(self.host.clone())?)?)
        };
        let mut tls = session().or_else(|error| fatal(format!("cannot set up TLS: {error}")))?;
        self.socket.set_read_timeout(Some(CONNECTING))?;
        while tls.is_handshaking() {
            tls.complete_io(&mut self.socket)?;
        }
        self.tls = Some(tls);
        Ok(self.socket.set_read_timeout(Some(MOMENT))?)
    }

    pub fn flush(&mut self) -> Outcome {
        self.send(usize::MAX)
    }

    /// While the other side takes nothing, this reads: it may be waiting to write, or saying that it is still there.
    /// It leaves the rest for later once more than `enough` bytes are unread.
    fn send(&mut self, enough: usize) -> Outcome {
        let (mut sent, mut was_held) = (0, false);
        while (sent < self.out.len() || self.tls.as_ref().is_some_and(|tls| tls.wants_write()))
            && self.unread.len() <= enough
        {
            let written = match &mut self.tls {
                Some(tls) if tls.wants_write() => tls.write_tls(&mut self.socket).map(|_| 0),
                Some(tls) => tls.writer().write(&self.out[sent..]),
                None => self.socket.write(&self.out[sent..]),
            };
            match written {
                Ok(count) => (sent, self.waited) = (sent + count, if was_held { Duration::ZERO } else { self.waited }),
                Err(error) if is_delay(&error) => {
                    (was_held, self.waited) = (true, self.waited + MOMENT);
                    self.receive().inspect_err(|_| self.out.clear())?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.out.drain(..sent);
        Ok(())
    }

    fn add_if_due(&mut self, beat: &[u8]) {
        if self.last_pulse.elapsed() >= PULSE {
            self.last_pulse = Instant::now();
            self.out.extend(beat);
        }
    }

    /// Sends what is buffered, and `beat` if that is due.
    pub fn pulse(&mut self, beat: &[u8]) -> Outcome {
        self.add_if_due(beat);
        self.flush()
    }

    /// As [`Wire::pulse`] and then [`Wire::fill`], but it stops sending when the other side has said something.
    pub fn converse(&mut self, beat: &[u8]) -> Outcome {
        let before = self.unread.len();
        self.add_if_due(beat);
        self.send(before)?;
        if self.unread.len() > before { Ok(()) } else { self.receive() }
    }

    /// Sends what is buffered, and waits a moment for more bytes.
    pub fn fill(&mut self) -> Outcome {
        let before = self.unread.len();
        self.flush()?;
        if self.unread.len() > before { Ok(()) } else { self.receive() }
    }

    fn receive(&mut self) -> Outcome {
        if self.unread.start > 0 {
            self.input.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end > LARGEST + (1 << 20) {
            return fatal(format!("a message has more than {} MiB", LARGEST >> 20));
        } else if self.unread.end == self.input.len() {
            self.input.resize(self.input.len() * 3 / 2, 0);
        }
        let room = &mut self.input[self.unread.end..];
        let read = match &mut self.tls {
            Some(tls) => read_secured(tls, &mut self.socket, room),
            None => self.socket.read(room),
        };
        match read {
            Ok(0) => return passing("the server has closed the connection"),
            Ok(count) => (self.unread.end, self.waited) = (self.unread.end + count, Duration::ZERO),
            Err(error) if is_delay(&error) => self.waited += MOMENT,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                return passing("the server has closed the connection");
            }
            Err(error) => return Err(error.into()),
        }
        match self.waited < self.patience {
            true => Ok(()),
            false => passing(format!("the server has been silent for {} s", self.waited.as_secs())),
        }
    }

    /// Says goodbye, and reads on for a moment: closing with unread bytes might discard what was last sent.
    pub fn part(&mut self, farewell: &[u8]) {
        (self.waited, self.patience) = (Duration::ZERO, 10 * MOMENT);
        self.out.extend(farewell);
        let start = Instant::now();
        while self.fill().is_ok() && start.elapsed() < 10 * MOMENT {
            self.unread = 0..0;
        }
    }

    pub fn unread(&self) -> &[u8] {
        &self.input[self.unread.clone()]
    }

    /// So many bytes, if they have all arrived.
    pub fn take(&mut self, count: usize) -> Option<&[u8]> {
        let start = self.unread.start;
        (count <= self.unread.len()).then(|| {
            self.unread.start += count;
            &self.input[start..start + count]
        })
    }
}

fn is_delay(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Unlike a `rustls::Stream`, this does not first wait for what is being written.
fn read_secured(tls: &mut ClientConnection, socket: &mut TcpStream, room: &mut [u8]) -> io::Result<usize> {
    loop {
        match tls.reader().read(room) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => tls.read_tls(socket)?,
            read => return read,
        };
        tls.process_new_packets().map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
    }
}

/// The fields of a frame, with numbers in network order.
pub(crate) struct Fields<'a>(pub &'a [u8]);

pub(crate) fn garbled() -> Trouble {
    Trouble::Fatal("the server's answer makes no sense; are the port and the use of TLS right?".into())
}

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Outcome<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(garbled)
    }

    pub fn number(&mut self, width: usize) -> Outcome<u64> {
        Ok(self.bytes(width)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// Bytes that follow their count.
    pub fn counted(&mut self, width: usize) -> Outcome<&'a [u8]> {
        self.number(width).and_then(|count| self.bytes(count as usize))
    }

    pub fn text(&mut self, width: usize) -> Outcome<String> {
        Ok(String::from_utf8_lossy(self.counted(width)?).into())
    }
}

/// Adds bytes after their count.
pub(crate) fn counted(out: &mut Vec<u8>, width: usize, bytes: impl AsRef<[u8]>) -> Outcome {
    let (bytes, most) = (bytes.as_ref(), (1u64 << (8 * width)) - 1);
    if bytes.len() as u64 > most {
        return fatal(format!("a name or a value has {} bytes, and the protocol allows {most}", bytes.len()));
    }
    out.extend(&(bytes.len() as u64).to_be_bytes()[8 - width..]);
    out.extend(bytes);
    Ok(())
}
