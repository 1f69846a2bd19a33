//! `Compress`.

use super::options::Options;
use crate::saved;
use splume_formats::{Compression, Compressor};
use splume_sema::{Checked, Invocation, Markers, Operator, Parameter, Sees};
use splume_types::Type;
use splume_value::native::Library;
use splume_value::{Context, Fault, Handle, Ref, Resource, natives};

pub(super) const COMPRESS: Operator = Operator {
    namespace: "spl.utility",
    name: "Compress",
    doc: "Compresses the blobs of its input as one stream, which leaves in blobs of any size and ends with a window marker.",
    parameters: &[
        Parameter::word("compression", Compression::NAMES, "The kind of stream to make.").required(),
        Parameter::expression("compressionInput", Sees::Every, "blob", "The bytes, if the input has other attributes."),
        Parameter::constant("flushOnPunct", "boolean", "Whether each window marker ends a stream."),
    ],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

/// Core code for the blob that the input tuple `t` brings, and for the output's type, which is one blob.
pub(super) fn blobs(this: &mut Invocation, parameter: &str) -> Checked<(String, String)> {
    let (is_blob, output) = (|ty: Type| matches!(ty.attributes(), [it] if it.ty == Type::blob()), this.outputs()[0]);
    if !is_blob(output) {
        return this.refuse(
            this.output_span(0),
            "this port must carry one `blob`",
            "declare it as `stream<blob data>`",
        );
    }
    match this.parameter(parameter) {
        Some(input) => Ok((format!("{input}(t)"), this.ty(output))),
        None if is_blob(this.inputs()[0]) => Ok(("core::field(t, 0)".into(), this.ty(output))),
        None => this.refuse(
            this.input_span(0),
            "this input is not just one `blob`",
            format!("add `param {parameter} : ...;`"),
        ),
    }
}

fn expand(this: &mut Invocation) -> Checked<()> {
    let (input, output) = blobs(this, "compressionInput")?;
    let options = super::options::literal(this, &["compression"], &[]);
    let send = |bytes: &str| {
        format!("{output} out = core::struct({bytes}); if (core::size(core::field(out, 0)) > 0l) submit(out, 0);")
    };
    let (write, finish) = (send(&format!("compress(packer, {input})")), send("finishCompressing(packer)"));
    let ends = match this.flag("flushOnPunct") {
        Some(true) => format!("on marker 0 {{ {finish} submit(Sys.WindowMarker, 0); }} on final 0 {{ {finish} }}"),
        _ => format!("on final 0 {{ {finish} submit(Sys.WindowMarker, 0); }}"),
    };
    this.expand(&format!(
        "state handle<Compressing> packer = newCompressing({options}); on tuple 0 (t) {{ {write} }} {ends}"
    ))
}

struct Compressing {
    compression: Compression,
    compressor: Option<Compressor>,
    /// The end of a stream that a checkpoint has finished. It leaves with the next bytes.
    unsent: Vec<u8>,
}

fn failed(error: std::io::Error) -> Fault {
    Fault::io("compress", "the input", &error)
}

impl Compressing {
    fn finish(&mut self) -> Result<(), Fault> {
        let rest = self.compressor.take().map(Compressor::finish).transpose().map_err(failed)?;
        self.unsent.extend(rest.unwrap_or_default());
        Ok(())
    }
}

impl Resource for Compressing {
    fn save(&mut self, _cx: &Context) -> Result<Vec<u8>, Fault> {
        self.finish().and_then(|()| saved::encode(&self.unsent))
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        saved::decode(bytes).map(|unsent| (self.compressor, self.unsent) = (None, unsent))
    }
}

pub(super) fn compression(options: Ref) -> Result<Compression, Fault> {
    Options(options).compression().ok_or_else(|| Fault::fatal("internal error: no compression is given"))
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        "<tuple T> stateful handle<Compressing> newCompressing(T options)"
        fn new(_cx: &Context, options: Ref) -> Result<Handle<Compressing>, Fault> {
            let compression = compression(options)?;
            Ok(Handle::new(Compressing { compression, compressor: Some(Compressor::new(compression)), unsent: Vec::new() }))
        }

        /// Gives as much of the stream as is ready.
        "stateful blob compress(handle<Compressing> compressing, blob bytes)"
        fn compress(_cx: &Context, compressing: &Handle<Compressing>, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
            let Compressing { compression, compressor, unsent } = &mut *compressing.get()?;
            unsent.extend(compressor.get_or_insert_with(|| Compressor::new(*compression)).write(bytes).map_err(failed)?);
            Ok(std::mem::take(unsent))
        }

        "stateful blob finishCompressing(handle<Compressing> compressing)"
        fn finish(_cx: &Context, compressing: &Handle<Compressing>) -> Result<Vec<u8>, Fault> {
            let mut compressing = compressing.get()?;
            compressing.finish().map(|()| std::mem::take(&mut compressing.unsent))
        }
    },
};
