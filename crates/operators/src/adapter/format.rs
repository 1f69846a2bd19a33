//! `Format`.

use super::options::Options;
use super::writing;
use splume_formats::Writer;
use splume_sema::{Checked, Invocation, Markers, Operator, OutputRules};
use splume_value::native::Library;
use splume_value::{Context, Fault, Handle, Ref, Resource, Str, natives};

pub(super) const FORMAT: Operator = Operator {
    namespace: "spl.utility",
    name: "Format",
    doc: "Writes each tuple as a blob. With `writePunctuations`, punctuation becomes a blob too.",
    parameters: writing::PARAMETERS,
    output_functions: &[("blob Output()", "The bytes that a `FileSink` would write.")],
    markers: Markers::Pass,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let (options, output) = (writing::options(this, &[])?, this.output(0, OutputRules::PLAIN)?);
    if output.calls.is_empty() {
        let help = "add an `output` clause that assigns `Output()` to a `blob` attribute";
        return this.refuse(this.output_span(0), "nothing receives the bytes that `Format` makes", help);
    }
    let (input, results) = (this.inputs()[0], ", bytes".repeat(output.calls.len()));
    let (input, submit) = (this.ty(input), format!("submit({}(t{results}), 0);", output.build));
    let punctuation = crate::each([("marker", false), ("final", true)], |(event, is_final)| {
        format!(
            "on {event} 0 {{ {input} t = core::default(); blob bytes = formatPunctuation(formatter, {is_final}); {submit} }}"
        )
    });
    let punctuation = if this.flag("writePunctuations") == Some(true) { &*punctuation } else { "" };
    this.expand(&format!(
        "state handle<Formatter> formatter = newFormatter({options});
        on tuple 0 (t) {{ blob bytes = formatRow(formatter, t); {submit} }}
        {punctuation}"
    ))
}

struct Formatter {
    writer: Writer,
    bytes: Vec<u8>,
}

impl Resource for Formatter {}

fn written(formatter: &Handle<Formatter>, write: impl FnOnce(&mut Writer, &mut Vec<u8>)) -> Result<Str, Fault> {
    let Formatter { writer, bytes } = &mut *formatter.get()?;
    bytes.clear();
    write(writer, bytes);
    Ok(Str::new(bytes))
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        "<tuple T> stateful handle<Formatter> newFormatter(T options)"
        fn new(_cx: &Context, options: Ref) -> Result<Handle<Formatter>, Fault> {
            Ok(Handle::new(Formatter { writer: writing::writer(Options(options))?, bytes: Vec::new() }))
        }

        "<tuple T> stateful blob formatRow(handle<Formatter> formatter, T row)"
        fn format_row(_cx: &Context, formatter: &Handle<Formatter>, row: Ref) -> Result<Str, Fault> {
            written(formatter, |writer, bytes| writer.row(row, bytes))
        }

        "stateful blob formatPunctuation(handle<Formatter> formatter, boolean isFinal)"
        fn punctuation(_cx: &Context, formatter: &Handle<Formatter>, is_final: bool) -> Result<Str, Fault> {
            written(formatter, |writer, bytes| writer.punctuation(is_final, bytes))
        }
    },
};
