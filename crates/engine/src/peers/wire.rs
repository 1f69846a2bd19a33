//! A stream of bytes to another process, which notices when that process has gone or frozen.
//!
//! It is cut into frames, each after its length as a little-endian `u32`. An empty frame is a heartbeat. One thread may
//! read while another writes, and neither holds the TLS lock while it waits for the socket.

use super::lock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// Silence is counted in heartbeats and not by the clock, so a job that is suspended as a whole comes to no harm.
const MOST_MISSED: u64 = 20;
const LARGEST_FRAME: usize = 256 << 10;
/// In place of a length: nothing follows.
const END: u32 = u32::MAX;

/// Its errors say what the other side did, as in "closed its connection". Clones share the connection.
#[derive(Clone)]
pub struct Wire(Arc<Line>);

struct Line {
    socket: Arc<TcpStream>,
    tls: Option<Mutex<rustls::Connection>>,
    incoming: Mutex<Incoming>,
    /// Room for TLS records, and `None` after the end. Its lock keeps frames whole and in order.
    outgoing: Mutex<Option<Vec<u8>>>,
}

struct Incoming {
    socket: BufReader<Watched>,
    decrypted: VecDeque<u8>,
    /// What is left of the current frame.
    left: u32,
}

/// A socket on which silence and an end of file are errors.
struct Watched {
    socket: Arc<TcpStream>,
    most_missed: u64,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        for _ in 0..self.most_missed {
            match (&*self.socket).read(buffer).map_err(|error| error.kind()) {
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                Ok(0) | Err(_) => return Err(closed()),
                Ok(count) => return Ok(count),
            }
        }
        Err(io::Error::other(format!("has not answered for {} s", (HEARTBEAT * MOST_MISSED as u32).as_secs())))
    }
}

fn closed() -> io::Error {
    io::Error::other("closed its connection")
}

fn garbled(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("sent something that cannot be read: {error}"))
}

impl Wire {
    pub(super) fn new(socket: TcpStream, mut tls: Option<rustls::Connection>) -> io::Result<Wire> {
        socket.set_read_timeout(Some(HEARTBEAT))?;
        let (socket, mut decrypted) = (Arc::new(socket), VecDeque::new());
        tls.as_mut().map(|tls| decrypt(tls, &mut decrypted)).transpose()?;
        let reader = BufReader::with_capacity(32 << 10, Watched { socket: socket.clone(), most_missed: MOST_MISSED });
        let incoming = Mutex::new(Incoming { socket: reader, decrypted, left: 0 });
        let line =
            Arc::new(Line { socket, tls: tls.map(Mutex::new), incoming, outgoing: Mutex::new(Some(Vec::new())) });
        let weak = Arc::downgrade(&line);
        std::thread::Builder::new().spawn(move || {
            while weak.upgrade().is_some_and(|line| line.put(0, &[]).is_ok()) {
                std::thread::sleep(HEARTBEAT);
            }
        })?;
        Ok(Wire(line))
    }

    /// Makes reads wait for as long as the connection is open.
    pub fn allow_silence(&self) {
        lock(&self.0.incoming).socket.get_mut().most_missed = u64::MAX;
    }

    /// Only one thread at a time may send.
    pub fn send(&self, value: &impl Serialize) -> io::Result<()> {
        let mut writer = BufWriter::new(self.clone());
        bincode::serialize_into(&mut writer, value).map_err(|_| closed())?;
        writer.flush()
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        bincode::deserialize_from(self.clone()).map_err(|error| match *error {
            bincode::ErrorKind::Io(error) => error,
            error => garbled(error),
        })
    }

    /// Tells the other side that nothing more will come, after which its reads give an end of file.
    pub(crate) fn finish(&self) -> io::Result<()> {
        self.0.put(END, &[])
    }

    /// Ends the connection in a way that the other side sees as an error.
    pub(crate) fn cut(&self) {
        _ = self.0.socket.shutdown(Shutdown::Both);
    }
}

fn decrypt(tls: &mut rustls::Connection, into: &mut VecDeque<u8>) -> io::Result<()> {
    let ready = tls.process_new_packets().map_err(garbled)?.plaintext_bytes_to_read();
    io::copy(&mut tls.reader().take(ready as u64), into).map(drop)
}

impl Line {
    fn put(&self, header: u32, body: &[u8]) -> io::Result<()> {
        let mut outgoing = lock(&self.outgoing);
        let (records, length) = (outgoing.as_mut().ok_or_else(closed)?, header.to_le_bytes());
        let mut parts = [IoSlice::new(&length), IoSlice::new(body)];
        if let Some(tls) = &self.tls {
            let mut tls = lock(tls);
            records.clear();
            // It takes all, since its buffer has no limit.
            _ = tls.writer().write_vectored(&parts)?;
            while tls.wants_write() {
                tls.write_tls(records)?;
            }
            parts = [IoSlice::new(records), IoSlice::new(&[])];
        }
        let mut parts = &mut parts[..];
        while !parts.is_empty() {
            match (&*self.socket).write_vectored(parts) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return Err(closed()),
                Ok(count) => IoSlice::advance_slices(&mut parts, count),
            }
        }
        outgoing.take_if(|_| header == END);
        Ok(())
    }

    /// Reads at least one byte.
    fn get(&self, incoming: &mut Incoming, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &self.tls else { return incoming.socket.read(buffer) };
        while incoming.decrypted.is_empty() {
            let mut records = incoming.socket.fill_buf()?;
            let mut tls = lock(tls);
            match tls.read_tls(&mut records)? {
                0 => return Err(closed()),
                count => incoming.socket.consume(count),
            }
            decrypt(&mut tls, &mut incoming.decrypted)?;
        }
        incoming.decrypted.read(buffer)
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let incoming = &mut *lock(&self.0.incoming);
        while incoming.left == 0 && !buffer.is_empty() {
            let (mut header, mut filled) = ([0; 4], 0);
            while filled < header.len() {
                filled += self.0.get(incoming, &mut header[filled..])?;
            }
            incoming.left = u32::from_le_bytes(header);
        }
        if incoming.left == END || buffer.is_empty() {
            return Ok(0);
        }
        let most = buffer.len().min(incoming.left as usize);
        self.0.get(incoming, &mut buffer[..most]).inspect(|count| incoming.left -= *count as u32)
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let body = &bytes[..bytes.len().min(LARGEST_FRAME)];
        self.0.put(body.len() as u32, body).map(|()| body.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
