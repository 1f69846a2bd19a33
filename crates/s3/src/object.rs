//! One object, as a file: read from its start, or replaced whole.

use crate::objects::PART;
use crate::{Bucket, Request};
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, Write};
use std::path::Path;

pub struct Object {
    bucket: Bucket,
    key: String,
    /// The piece that is being read, and where the next starts; `None` after the last.
    piece: Cursor<Vec<u8>>,
    next: Option<usize>,
    tag: Option<String>,
}

impl Object {
    pub fn is_named_by(path: &Path) -> bool {
        path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
    }

    /// Nothing is sent yet.
    pub fn new(url: &Path) -> io::Result<Object> {
        let parts = url.to_str().and_then(|it| it.strip_prefix("s3://")?.split_once('/'));
        let (bucket, key) = parts
            .filter(|(_, key)| !key.split('/').any(|it| ["", ".", ".."].contains(&it)))
            .ok_or_else(|| io::Error::other("an object is named s3://BUCKET/KEY, with no `.` or `..` in it"))?;
        let name = url.display().to_string();
        let on_delay = Box::new(move |how| _ = writeln!(io::stderr(), "warning: {name} waits, {how}"));
        let bucket = Bucket::new(bucket, on_delay).map_err(io::Error::other)?;
        Ok(Object { bucket, key: key.into(), piece: Cursor::default(), next: Some(0), tag: None })
    }

    /// Opens it to be read, and so finds out whether it is there.
    pub fn open(url: &Path) -> io::Result<Object> {
        let mut object = Object::new(url)?;
        object.fetch(0).map(|()| object)
    }

    pub fn replace_with(&self, mut file: File) -> io::Result<()> {
        let length = file.metadata()?.len() as usize;
        match self.bucket.put_from(&self.key, &file, length) {
            // An object that is there now might be the old one.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                file.rewind().and_then(|()| self.bucket.put_from(&self.key, file, length))
            }
            done => done,
        }
    }

    fn fetch(&mut self, start: usize) -> io::Result<()> {
        let range = format!("bytes={start}-{}", start + PART - 1);
        let request = Request { method: "GET", key: &self.key, header: Some(("range", &range)), ..Request::default() };
        let (body, whole) = match self.bucket.send(request) {
            Ok(reply) if *self.tag.get_or_insert(reply.tag.clone()) == reply.tag => (reply.body, reply.whole),
            // No range lies within an empty object.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && start == 0 => (Vec::new(), None),
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
            _ => return Err(io::Error::other("it was replaced while it was being read")),
        };
        let end = start + body.len();
        (self.next, self.piece) = (whole.filter(|whole| end < *whole).map(|_| end), Cursor::new(body));
        Ok(())
    }
}

impl Read for Object {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        match (self.piece.read(room)?, self.next) {
            (0, Some(next)) if !room.is_empty() => self.fetch(next).and_then(|()| self.piece.read(room)),
            (count, _) => Ok(count),
        }
    }
}
