//! `Decompress`.

use super::compress::{blobs, compression};
use crate::saved;
use splume_formats::{Compression, Reading};
use splume_sema::{Checked, Invocation, Markers, Operator, Parameter, Sees};
use splume_value::native::Library;
use splume_value::{Context, Fault, Handle, Ref, Resource, natives};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read};
use std::rc::Rc;

pub(super) const DECOMPRESS: Operator = Operator {
    namespace: "spl.utility",
    name: "Decompress",
    doc: "Unpacks the stream that the blobs of its input make up. It leaves in blobs of up to 64 KiB, and ends with a window marker.",
    parameters: &[
        Parameter::word("compression", Compression::NAMES, "The kind of stream that comes in.").required(),
        Parameter::expression(
            "decompressionInput",
            Sees::Every,
            "blob",
            "The bytes, if the input has other attributes.",
        ),
        Parameter::constant("flushOnPunct", "boolean", "Whether each window marker ends a stream."),
        Parameter::constant(
            "flushPerTuple",
            "boolean",
            "Whether each blob is a whole stream, which leaves as one blob.",
        ),
    ],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let (input, output) = blobs(this, "decompressionInput")?;
    let options = super::options::literal(this, &["compression"], &[]);
    let drain = |ended: bool| {
        format!(
            "while (true) {{
                {output} out = core::struct(nextUnpacked(unpacker, {ended}));
                if (core::size(core::field(out, 0)) == 0l) break;
                submit(out, 0);
            }}"
        )
    };
    let (more, rest, marker) = (drain(false), drain(true), "submit(Sys.WindowMarker, 0);");
    let streaming = format!(
        "state handle<Unpacker> unpacker = newUnpacker({options});
        on tuple 0 (t) {{ feedUnpacker(unpacker, {input}); {more} }}"
    );
    let code = match ["flushOnPunct", "flushPerTuple"].map(|name| this.flag(name) == Some(true)) {
        [false, false] => format!("{streaming} on final 0 {{ {rest} {marker} }}"),
        [true, false] => format!("{streaming} on marker 0 {{ {rest} {marker} }} on final 0 {{ {rest} }}"),
        [false, true] => format!(
            "on tuple 0 (t) {{ {output} out = core::struct(unpackWhole({options}, {input})); submit(out, 0); }}
            on marker 0 {{ {marker} }}"
        ),
        [true, true] => {
            let span = this.given("flushPerTuple").unwrap_or(this.span());
            return this.refuse(
                span,
                "`flushPerTuple` and `flushOnPunct` both say where a stream ends",
                "remove one of the two",
            );
        }
    };
    this.expand(&code)
}

const BLOB: u64 = 64 << 10;
/// A decoder's state cannot be saved, so a checkpoint holds the stream so far, up to this size.
const MOST_REPLAYED: usize = 16 << 20;

struct Unpacker {
    compression: Compression,
    input: Input,
    reader: Option<Box<dyn Read>>,
    /// The stream so far, unless it has grown too long.
    history: Option<Vec<u8>>,
    /// How many unpacked bytes have left, and how many of those are to be made again and dropped after a restore.
    given: u64,
    repeated: u64,
}

/// Bytes that have come, and whether they are the last. A read says that it would block if they are not.
#[derive(Clone, Default)]
struct Input(Rc<RefCell<(VecDeque<u8>, bool)>>);

impl Read for Input {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        match &mut *self.0.borrow_mut() {
            (bytes, false) if bytes.is_empty() => Err(ErrorKind::WouldBlock.into()),
            (bytes, _) => bytes.read(room),
        }
    }
}

fn damaged(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::UnexpectedEof => Fault::new("cannot decompress the input: it ends in the middle of a stream"),
        _ => Fault::io("decompress", "the input", &error),
    }
}

impl Unpacker {
    fn new(compression: Compression) -> Unpacker {
        Unpacker {
            compression,
            input: Input::default(),
            reader: None,
            history: Some(Vec::new()),
            given: 0,
            repeated: 0,
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.input.0.borrow_mut().0.extend(bytes);
        self.history.take_if(|history| history.len() + bytes.len() > MOST_REPLAYED);
        self.history.iter_mut().for_each(|history| history.extend_from_slice(bytes));
    }

    fn read(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(self.compression.reader(BufReader::new(self.input.clone()))?),
        };
        let mut repeats = reader.take(self.repeated);
        let skipped = io::copy(&mut repeats, &mut io::sink());
        self.repeated = repeats.limit();
        skipped.and_then(|_| reader.take(BLOB).read_to_end(out)).map(drop)
    }

    /// The next blob, which is empty if there is no more for now. After an end or an error, a new stream starts.
    fn next(&mut self, ended: bool) -> Result<Vec<u8>, Fault> {
        self.input.0.borrow_mut().1 = ended;
        let mut out = Vec::new();
        let error = self.read(&mut out).err().filter(|error| error.kind() != ErrorKind::WouldBlock);
        self.given += out.len() as u64;
        // What came before a premature end is good, and the next read meets that end again.
        let error = error.filter(|error| out.is_empty() || error.kind() != ErrorKind::UnexpectedEof);
        if error.is_some() || ended && out.is_empty() {
            *self = Unpacker::new(self.compression);
        }
        error.map_or(Ok(out), |error| Err(damaged(error)))
    }
}

impl Resource for Unpacker {
    fn save(&mut self, _cx: &Context) -> Result<Vec<u8>, Fault> {
        let too_long =
            "a `Decompress` cannot be saved over 16 MiB into a stream; give the source `compression` instead";
        saved::encode(&(self.history.as_ref().ok_or_else(|| Fault::fatal(too_long))?, self.given))
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let (history, given): (Vec<u8>, u64) = saved::decode(bytes)?;
        (self.given, self.repeated) = (given, given);
        self.feed(&history);
        Ok(())
    }
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        "<tuple T> stateful handle<Unpacker> newUnpacker(T options)"
        fn new(_cx: &Context, options: Ref) -> Result<Handle<Unpacker>, Fault> {
            Ok(Handle::new(Unpacker::new(compression(options)?)))
        }

        "stateful void feedUnpacker(handle<Unpacker> unpacker, blob bytes)"
        fn feed(_cx: &Context, unpacker: &Handle<Unpacker>, bytes: &[u8]) -> Result<(), Fault> {
            unpacker.get()?.feed(bytes);
            Ok(())
        }

        "stateful blob nextUnpacked(handle<Unpacker> unpacker, boolean ended)"
        fn next(_cx: &Context, unpacker: &Handle<Unpacker>, ended: bool) -> Result<Vec<u8>, Fault> {
            unpacker.get()?.next(ended)
        }

        "<tuple T> blob unpackWhole(T options, blob bytes)"
        fn whole(options: Ref, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
            unpack_whole(compression(options)?, bytes, Reading::ROW_LIMIT).map_err(damaged)
        }
    },
};

/// Unpacks a whole stream, unless it holds more than `most` bytes.
pub(super) fn unpack_whole(compression: Compression, bytes: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    match compression.reader(bytes)?.take(most as u64 + 1).read_to_end(&mut out)? > most {
        true => Err(io::Error::other(format!("it holds more than {most} bytes, the limit for one tuple"))),
        false => Ok(out),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use splume_formats::Compressor;
    use splume_value::NoHost;

    #[test]
    fn a_stream_survives_any_cuts_and_a_restore_at_each() {
        let (cx, text) =
            (Context::new(Rc::new(NoHost)), (0..30_000).map(|n| format!("{} ", n % 50)).collect::<String>());
        for compression in Compression::NAMES.iter().filter_map(|name| Compression::named(name)) {
            let mut compressor = Compressor::new(compression);
            let stream = [compressor.write(text.as_bytes()).unwrap(), compressor.finish().unwrap()].concat().repeat(2);
            for (size, restores) in [(1, false), (97, true)] {
                let (mut unpacker, mut out) = (Unpacker::new(compression), Vec::new());
                for piece in stream.chunks(size).chain([&[][..]]) {
                    if restores {
                        let saved = unpacker.save(&cx).unwrap();
                        unpacker = Unpacker::new(compression);
                        unpacker.restore(&saved).unwrap();
                    }
                    unpacker.feed(piece);
                    let blobs = std::iter::repeat_with(|| unpacker.next(piece.is_empty()).unwrap());
                    out.extend(blobs.take_while(|blob| !blob.is_empty()).flatten());
                }
                assert!(out == text.repeat(2).as_bytes(), "{compression:?} in pieces of {size}");
            }
        }
    }
}
