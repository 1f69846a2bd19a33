//! Compressed streams. Several in a row read as one, so a writer may finish one at any time and go on.

use std::io::{self, BufRead, Read, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zlib,
    Bzip2,
}

impl Compression {
    pub const NAMES: &[&str] = &["gzip", "zlib", "bzip2"];

    pub fn named(name: &str) -> Option<Compression> {
        let index = Compression::NAMES.iter().position(|known| *known == name)?;
        Some([Compression::Gzip, Compression::Zlib, Compression::Bzip2][index])
    }

    /// The compression that a stream's first bytes announce beyond doubt.
    pub fn announced(start: &[u8]) -> Option<&'static str> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some("gzip"),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => Some("bzip2"),
            _ => None,
        }
    }

    /// What `input` holds. An empty input holds nothing.
    pub fn reader<'a>(self, mut input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            _ if input.fill_buf()?.is_empty() => Box::new(io::empty()),
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Compression::Zlib => Box::new(ZlibStreams { input, stream: flate2::Decompress::new(true) }),
            Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        })
    }
}

struct ZlibStreams<R> {
    input: R,
    stream: flate2::Decompress,
}

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let (input, before) = (self.input.fill_buf()?, (self.stream.total_in(), self.stream.total_out()));
            let at_end = input.is_empty();
            if out.is_empty() || (at_end && before.0 == 0) {
                return Ok(0);
            }
            let status = self.stream.decompress(input, out, flate2::FlushDecompress::None)?;
            self.input.consume((self.stream.total_in() - before.0) as usize);
            let made = (self.stream.total_out() - before.1) as usize;
            if status == flate2::Status::StreamEnd {
                self.stream.reset(true);
            } else if at_end && made == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if made > 0 {
                return Ok(made);
            }
        }
    }
}

/// One stream that is being compressed.
pub struct Compressor(Encoder);

enum Encoder {
    Gzip(flate2::write::GzEncoder<Vec<u8>>),
    Zlib(flate2::write::ZlibEncoder<Vec<u8>>),
    Bzip2(bzip2::write::BzEncoder<Vec<u8>>),
}

macro_rules! with_encoder {
    ($any:expr, |$encoder:ident| $body:expr) => {
        match $any {
            Encoder::Gzip($encoder) => $body,
            Encoder::Zlib($encoder) => $body,
            Encoder::Bzip2($encoder) => $body,
        }
    };
}

impl Compressor {
    pub fn new(compression: Compression) -> Compressor {
        Compressor(match compression {
            Compression::Gzip => Encoder::Gzip(flate2::write::GzEncoder::new(Vec::new(), Default::default())),
            Compression::Zlib => Encoder::Zlib(flate2::write::ZlibEncoder::new(Vec::new(), Default::default())),
            Compression::Bzip2 => Encoder::Bzip2(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best())),
        })
    }

    /// Takes `bytes`, and gives as much of the stream as is ready.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        with_encoder!(&mut self.0, |encoder| encoder.write_all(bytes).map(|()| std::mem::take(encoder.get_mut())))
    }

    /// Gives the rest of the stream.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        with_encoder!(self.0, |encoder| encoder.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_in_a_row_read_as_one_and_a_cut_one_is_an_error() {
        for compression in Compression::NAMES.iter().filter_map(|name| Compression::named(name)) {
            let stream = |text: &[u8]| {
                let mut compressor = Compressor::new(compression);
                [compressor.write(text).unwrap(), compressor.finish().unwrap()].concat()
            };
            let bytes = [stream(b"one "), stream(b""), stream(b"two")].concat();
            let read = |bytes| io::read_to_string(compression.reader(bytes).unwrap()).ok();
            assert_eq!(read(&bytes[..]).as_deref(), Some("one two"));
            assert_eq!(read(&bytes[..bytes.len() - 2]), None);
        }
    }
}
