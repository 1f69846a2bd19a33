//! The files that a program has open, each known by a number and buffered as C's streams are.

use crate::Fault;
use crate::functions::MOST_BYTES;
use std::collections::BTreeMap;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{Error, Read, Result, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

const BUFFER: usize = 1 << 13;

static FILES: Mutex<BTreeMap<u64, Arc<Mutex<OpenFile>>>> = Mutex::new(BTreeMap::new());
/// It starts from the time, so that a number from a checkpoint of an earlier run names no file.
static NEXT_NUMBER: LazyLock<AtomicU64> = LazyLock::new(|| (crate::Timestamp::now().as_nanos() as u64 | 1).into());

pub struct OpenFile {
    file: File,
    path: PathBuf,
    writable: bool,
    /// Read from the file. The program has taken the first `taken` bytes.
    input: Vec<u8>,
    taken: usize,
    /// Not yet written to the file.
    output: Vec<u8>,
    /// Whether a read has asked for more than the file had.
    pub at_end: bool,
}

pub fn errno(number: i32) -> Error {
    Error::from_raw_os_error(number)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `mode` is as for C's `fopen`.
pub fn open(path: &Path, mode: &[u8]) -> Result<u64> {
    let (mut options, both) = (OpenOptions::new(), mode.contains(&b'+'));
    match mode.first() {
        Some(b'r') => options.read(true).write(both),
        Some(b'w') => options.read(both).write(true).create(true).truncate(true).create_new(mode.contains(&b'x')),
        Some(b'a') => options.read(both).append(true).create(true).create_new(mode.contains(&b'x')),
        _ => return Err(errno(libc::EINVAL)),
    };
    let mut file = options.open(path)?;
    if mode[0] == b'a' && !both {
        // Only `ftell` sees this, and a pipe has no position.
        _ = file.seek(SeekFrom::End(0));
    }
    let (writable, input, output) = (both || mode[0] != b'r', Vec::new(), Vec::new());
    let file = OpenFile { file, path: path.into(), writable, input, taken: 0, output, at_end: false };
    let number = NEXT_NUMBER.fetch_add(1, Relaxed);
    lock(&FILES).insert(number, Arc::new(Mutex::new(file)));
    Ok(number)
}

pub fn with<T>(number: u64, job: impl FnOnce(&mut OpenFile) -> Result<T>) -> Result<T> {
    let file = lock(&FILES).get(&number).cloned().ok_or_else(|| errno(libc::EBADF))?;
    job(&mut lock(&file))
}

pub fn close(number: u64) -> Result<()> {
    let flushed = with(number, OpenFile::flush);
    lock(&FILES).remove(&number);
    flushed
}

/// Writes out the buffers of all the files that programs have open.
pub fn flush_all() -> std::result::Result<(), Fault> {
    let files: Vec<_> = lock(&FILES).values().cloned().collect();
    let flush = |file: &mut OpenFile| file.flush().map_err(|error| Fault::io("write to", file.path.display(), &error));
    files.iter().map(|file| flush(&mut lock(file))).collect::<Vec<_>>().into_iter().collect()
}

impl OpenFile {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if !self.writable {
            return Err(errno(libc::EBADF));
        } else if !self.ahead().is_empty() {
            self.seek(SeekFrom::Current(0))?;
        }
        self.output.extend_from_slice(bytes);
        if self.output.len() < BUFFER { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        let written = self.file.write_all(&self.output);
        self.output.clear();
        written
    }

    pub fn position(&mut self) -> Result<u64> {
        self.flush()?;
        Ok(self.file.stream_position()?.saturating_sub(self.ahead().len() as u64))
    }

    pub fn seek(&mut self, to: SeekFrom) -> Result<()> {
        self.flush()?;
        self.file.seek(match to {
            SeekFrom::Current(offset) => SeekFrom::Current(offset.saturating_sub(self.ahead().len() as i64)),
            absolute => absolute,
        })?;
        (self.taken, self.at_end) = (self.input.len(), false);
        Ok(())
    }

    pub fn metadata(&mut self) -> Result<Metadata> {
        self.flush()?;
        self.file.metadata()
    }

    /// What has been read from the file but not taken.
    pub fn ahead(&self) -> &[u8] {
        &self.input[self.taken..]
    }

    pub fn take(&mut self, count: usize) -> &[u8] {
        self.taken += count;
        &self.input[self.taken - count..self.taken]
    }

    /// Reads further ahead, by as much again as there is, and says whether there was more.
    pub fn read_more(&mut self) -> Result<bool> {
        self.flush()?;
        self.input.drain(..std::mem::take(&mut self.taken));
        let (held, room) = (self.input.len(), (MOST_BYTES as usize + 1).saturating_sub(self.input.len()));
        if room == 0 {
            return Err(errno(libc::EFBIG));
        }
        // A pipe gives little at a time, so only a file is asked for more than a buffer.
        let grows = held > BUFFER && self.file.metadata()?.is_file();
        self.input.resize(held + room.min(if grows { held } else { 8 * BUFFER }), 0);
        let count = self.file.read(&mut self.input[held..]);
        self.input.truncate(held + count.as_ref().unwrap_or(&0));
        Ok(count? > 0)
    }

    /// How many bytes lie ahead before one that `stops`, or before the end.
    pub fn count_until(&mut self, stops: impl Fn(u8) -> bool) -> Result<usize> {
        let mut seen = 0;
        loop {
            if let Some(at) = self.ahead()[seen..].iter().position(|byte| stops(*byte)) {
                return Ok(seen + at);
            }
            seen = self.ahead().len();
            if !self.read_more()? {
                self.at_end = true;
                return Ok(seen);
            }
        }
    }

    /// Takes `count` bytes, or as many as there are.
    pub fn take_up_to(&mut self, count: usize) -> Result<&[u8]> {
        while self.ahead().len() < count && self.read_more()? {}
        self.at_end |= self.ahead().len() < count;
        Ok(self.take(count.min(self.ahead().len())))
    }
}
