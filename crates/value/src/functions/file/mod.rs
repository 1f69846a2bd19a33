//! `spl.file`. As in C, a failure is a number, which each function leaves in its last argument.

pub(super) mod constants;
mod open;

pub use open::flush_all;

use crate::native::Library;
use crate::text::{self, Reader};
use crate::{Context, Fault, List, Mut, Owned, Ref, Str, Timestamp, natives};
use open::{OpenFile, errno};
use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// The error of a read at the end of a file.
const EOF: i32 = -1;

fn path(name: &[u8]) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(name))
}

fn reporting<T>(error: &mut i32, outcome: io::Result<T>) -> Option<T> {
    *error = outcome.as_ref().map_or_else(|failure| failure.raw_os_error().unwrap_or(libc::EINVAL), |_| 0);
    outcome.ok()
}

fn using<T>(file: u64, error: &mut i32, job: impl FnOnce(&mut OpenFile) -> io::Result<T>) -> Option<T> {
    reporting(error, open::with(file, job))
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Fails at the end of the file.
fn skip_space(file: &mut OpenFile) -> io::Result<()> {
    let count = file.count_until(|byte| !is_space(byte))?;
    file.take(count);
    if file.ahead().is_empty() { Err(errno(EOF)) } else { Ok(()) }
}

fn read_token(file: &mut OpenFile) -> io::Result<Str> {
    skip_space(file)?;
    let count = file.count_until(is_space)?;
    Ok(Str::new(file.take(count)))
}

/// Reads ahead until `read` makes a value of the bytes, and takes as many as it used. Its flag says that they are all.
fn read_value(file: &mut OpenFile, mut place: Mut, read: impl Fn(&[u8], bool, Mut) -> Option<usize>) -> io::Result<()> {
    let mut is_all = false;
    loop {
        let mut value = Owned::default_of(place.ty());
        if let Some(used) = read(file.ahead(), is_all, value.get_mut()) {
            file.take(used);
            file.at_end |= is_all && file.ahead().is_empty();
            place.assign(value.get());
            return Ok(());
        } else if is_all {
            return Err(errno(if file.ahead().is_empty() { EOF } else { libc::EIO }));
        }
        is_all = !file.read_more()?;
    }
}

fn read_text(file: &mut OpenFile, place: Mut) -> io::Result<()> {
    skip_space(file)?;
    let outcome = read_value(file, place, |bytes, is_all, value| {
        let mut reader = Reader::new(bytes);
        reader.value(value).ok()?;
        // A number that runs to the end of the buffer may go on in the file.
        (is_all || reader.rest().len() > 64 || reader.rest().iter().any(|byte| is_space(*byte))).then_some(reader.at)
    });
    // A loop that reads until the end of the file must get past what is wrong.
    outcome.inspect_err(|_| _ = read_token(file))
}

fn number_of(metadata: io::Result<Metadata>, what: &[u8]) -> io::Result<u64> {
    let metadata = metadata?;
    Ok(match what {
        b"dev" => metadata.dev(),
        b"rdev" => metadata.rdev(),
        b"ino" => metadata.ino(),
        b"nlink" => metadata.nlink(),
        b"mode" => metadata.mode().into(),
        b"size" => metadata.size(),
        b"uid" => metadata.uid().into(),
        b"gid" => metadata.gid().into(),
        b"blksize" => metadata.blksize(),
        b"blocks" => metadata.blocks(),
        _ => return Err(errno(libc::EINVAL)),
    })
}

fn time_of(metadata: io::Result<Metadata>, what: &[u8]) -> io::Result<Timestamp> {
    let metadata = metadata?;
    let (seconds, nanos) = match what {
        b"atime" => (metadata.atime(), metadata.atime_nsec()),
        b"ctime" => (metadata.ctime(), metadata.ctime_nsec()),
        b"mtime" => (metadata.mtime(), metadata.mtime_nsec()),
        _ => return Err(errno(libc::EINVAL)),
    };
    Ok(Timestamp { seconds, nanos: nanos as u32, machine: 0 })
}

/// The work of `freadBin`, for whoever knows the format. `read` says how many bytes a value took, if they hold one.
pub fn read_with(file: u64, error: &mut i32, place: Mut, read: fn(&[u8], Mut) -> Option<usize>) {
    using(file, error, |file| {
        let outcome = read_value(file, place, |bytes, _, value| read(bytes, value));
        // There is no telling where the next value starts after a bad one.
        outcome.inspect_err(|_| _ = file.take_up_to(usize::MAX))
    });
}

/// Writes to a file that a program has open.
pub fn write_bytes(file: u64, error: &mut i32, bytes: &[u8]) {
    using(file, error, |file| file.write(bytes));
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.file",
    prelude: "",
    natives: natives! {
        /// Opens a file in a mode such as `r`, `w`, `a` or `r+`, and returns its number, or 0.
        "<string T> public stateful uint64 fopen(T name, T mode, mutable int32 error)"
        fn fopen(_cx: &Context, name: &[u8], mode: &[u8], error: &mut i32) -> u64 {
            reporting(error, open::open(path(name), mode)).unwrap_or(0)
        }

        /// Closes a file, and returns 0, or -1 if it failed.
        "public stateful int32 fclose(uint64 file, mutable int32 error)"
        fn fclose(_cx: &Context, file: u64, error: &mut i32) -> i32 {
            reporting(error, open::close(file)).map_or(-1, |()| 0)
        }

        /// Writes out a file's buffer, and returns 0, or -1 if it failed.
        "public stateful int32 fflush(uint64 file, mutable int32 error)"
        fn fflush(_cx: &Context, file: u64, error: &mut i32) -> i32 {
            using(file, error, OpenFile::flush).map_or(-1, |()| 0)
        }

        /// The position in a file, or -1.
        "public stateful int64 ftell(uint64 file, mutable int32 error)"
        fn ftell(_cx: &Context, file: u64, error: &mut i32) -> i64 {
            using(file, error, OpenFile::position).map_or(-1, |position| position as i64)
        }

        /// Moves to `offset`, counted from where `optSEEK_SET`, `optSEEK_CUR` or `optSEEK_END` says.
        "public stateful void fseek(uint64 file, int64 offset, int32 whence, mutable int32 error)"
        fn fseek(_cx: &Context, file: u64, offset: i64, whence: i32, error: &mut i32) {
            using(file, error, |file| match whence {
                libc::SEEK_SET if offset >= 0 => file.seek(SeekFrom::Start(offset as u64)),
                libc::SEEK_CUR => file.seek(SeekFrom::Current(offset)),
                libc::SEEK_END => file.seek(SeekFrom::End(offset)),
                _ => Err(errno(libc::EINVAL)),
            });
        }

        /// Moves to the start of a file.
        "public stateful void rewind(uint64 file)"
        fn rewind(_cx: &Context, file: u64) -> Result<(), Fault> {
            open::with(file, |file| file.seek(SeekFrom::Start(0))).map_err(|error| Fault::io("rewind", "the file", &error))
        }

        /// Whether a read has met the end of a file, or the file is not open.
        "public stateful boolean feof(uint64 file)"
        fn feof(_cx: &Context, file: u64) -> bool {
            open::with(file, |file| Ok(file.at_end)).unwrap_or(true)
        }

        /// Forgets that a read has met the end of a file.
        "public stateful void clearerr(uint64 file)"
        fn clearerr(_cx: &Context, file: u64) {
            _ = open::with(file, |file| Ok(std::mem::take(&mut file.at_end)));
        }

        /// Writes a string as it is.
        "<string T> public stateful void fwriteString(T text, uint64 file, mutable int32 error)"
        fn write_string(_cx: &Context, text: &[u8], file: u64, error: &mut i32) {
            write_bytes(file, error, text);
        }

        /// Writes the bytes of a blob.
        "public stateful void fwriteblob(blob bytes, uint64 file, mutable int32 error)"
        fn write_blob(_cx: &Context, bytes: &[u8], file: u64, error: &mut i32) {
            write_bytes(file, error, bytes);
        }

        /// Writes `length` bytes of a list, from `offset` in it.
        "public stateful void fwrite(list<uint8> bytes, uint64 file, uint64 offset, uint64 length, mutable int32 error)"
        fn write_part(_cx: &Context, bytes: &List<u8>, file: u64, offset: u64, length: u64, error: &mut i32) {
            let part = bytes.get(offset as usize..offset.saturating_add(length) as usize);
            using(file, error, |file| file.write(part.ok_or_else(|| errno(libc::EINVAL))?));
        }

        /// Writes a value as a literal.
        "<any T> public stateful void fwriteTxt(T value, uint64 file, mutable int32 error)"
        fn write_literal(_cx: &Context, value: Ref, file: u64, error: &mut i32) {
            write_bytes(file, error, &text::to_bytes(value));
        }

        /// Reads a line, and returns it without its line feed.
        "public stateful rstring freadLine(uint64 file, mutable int32 error)"
        fn read_line(_cx: &Context, file: u64, error: &mut i32) -> Str {
            let line = using(file, error, |file| {
                let length = file.count_until(|byte| byte == b'\n')?;
                let line = file.take(file.ahead().len().min(length + 1));
                if line.is_empty() { Err(errno(EOF)) } else { Ok(Str::part(line, 0, length)) }
            });
            line.unwrap_or_default()
        }

        /// Reads the next word between white space.
        "public stateful rstring freadToken(uint64 file, mutable int32 error)"
        fn read_word(_cx: &Context, file: u64, error: &mut i32) -> Str {
            using(file, error, read_token).unwrap_or_default()
        }

        /// Reads a literal into `value`.
        "<any T> public stateful void freadTxt(mutable T value, uint64 file, mutable int32 error)"
        fn read_literal(_cx: &Context, value: Mut, file: u64, error: &mut i32) {
            using(file, error, |file| read_text(file, value));
        }

        /// Reads up to `length` bytes into a list, and returns how many it read.
        "public stateful uint64 fread(mutable list<uint8> bytes, uint64 file, uint64 length, mutable int32 error)"
        fn read_bytes(_cx: &Context, bytes: &mut List<u8>, file: u64, length: u64, error: &mut i32) -> u64 {
            let read = using(file, error, |file| match file.take_up_to(length as usize)? {
                [] if length > 0 => Err(errno(EOF)),
                read => Ok(read.iter().copied().collect()),
            });
            *bytes = read.unwrap_or_default();
            bytes.len() as u64
        }

        /// Reads the rest of a file into a blob.
        "public stateful void freadfile(mutable blob bytes, uint64 file, mutable int32 error)"
        fn read_rest(_cx: &Context, bytes: &mut Str, file: u64, error: &mut i32) {
            using(file, error, |file| file.take_up_to(usize::MAX).map(|rest| *bytes = Str::new(rest)));
        }

        /// Finds a file's `size`, `mode`, `uid`, `gid`, `nlink`, `ino`, `dev`, `rdev`, `blksize` or `blocks`.
        "<string T> public stateful void fstat(T name, T what, mutable uint64 result, mutable int32 error)"
        fn number_by_name(_cx: &Context, name: &[u8], what: &[u8], result: &mut u64, error: &mut i32) {
            *result = reporting(error, number_of(fs::metadata(path(name)), what)).unwrap_or(*result);
        }

        /// Finds an open file's `size`, `mode`, `uid`, `gid`, `nlink`, `ino`, `dev`, `rdev`, `blksize` or `blocks`.
        "<string T> public stateful void fstat(uint64 file, T what, mutable uint64 result, mutable int32 error)"
        fn number_of_open(_cx: &Context, file: u64, what: &[u8], result: &mut u64, error: &mut i32) {
            *result = using(file, error, |file| number_of(file.metadata(), what)).unwrap_or(*result);
        }

        /// Finds a file's `mtime`, `atime` or `ctime`.
        "<string T> public stateful void fstat(T name, T what, mutable timestamp result, mutable int32 error)"
        fn time_by_name(_cx: &Context, name: &[u8], what: &[u8], result: &mut Timestamp, error: &mut i32) {
            *result = reporting(error, time_of(fs::metadata(path(name)), what)).unwrap_or(*result);
        }

        /// Finds an open file's `mtime`, `atime` or `ctime`.
        "<string T> public stateful void fstat(uint64 file, T what, mutable timestamp result, mutable int32 error)"
        fn time_of_open(_cx: &Context, file: u64, what: &[u8], result: &mut Timestamp, error: &mut i32) {
            *result = using(file, error, |file| time_of(file.metadata(), what)).unwrap_or(*result);
        }

        /// Makes a directory with these permission bits.
        "public stateful void mkdir(rstring name, uint32 mode, mutable int32 error)"
        fn mkdir(_cx: &Context, name: &[u8], mode: u32, error: &mut i32) {
            reporting(error, DirBuilder::new().mode(mode).create(path(name)));
        }

        /// Deletes a file, or an empty directory.
        "<string T> public stateful void remove(T name, mutable int32 error)"
        fn remove(_cx: &Context, name: &[u8], error: &mut i32) {
            let removed = fs::remove_file(path(name)).or_else(|failure| match failure.kind() {
                ErrorKind::IsADirectory => fs::remove_dir(path(name)),
                _ => Err(failure),
            });
            reporting(error, removed);
        }
    },
};
