//! `XMLParse`: all its paths are compiled to one automaton, which reads the input once and builds no tree.

mod automaton;
mod entities;
mod fill;
mod parser;
mod rules;
mod tokens;

use crate::each;
use rules::Rules;
use splume_sema::{Checked, Invocation, Markers, Operator, OutputRules, Parameter, all};
use splume_types::{Class, Kind, Type};
use splume_value::native::Library;

pub(crate) const OPERATORS: &[&Operator] = &[&XML_PARSE];

pub(crate) const LIBRARIES: &[&Library] = &[&parser::LIBRARY];

const XML_PARSE: Operator = Operator {
    namespace: "spl.XML",
    name: "XMLParse",
    doc: "Makes a tuple of each element that a trigger names, and a window marker after each document. \
          The input tuples are pieces of one text, cut anywhere.",
    outputs: 1..=Operator::MANY,
    parameters: &[
        Parameter::constant(
            "trigger",
            "rstring",
            "For each output port, the absolute path of its element, as in `/a/b`.",
        )
        .required()
        .several(),
        Parameter::attribute(
            "xmlInput",
            0,
            "string|blob|xml",
            "The attributes that hold the XML, if there are others.",
        )
        .several(),
        Parameter::word(
            "parsing",
            &["strict", "permissive"],
            "`strict`, the default, fails on bad input. `permissive` skips a bad tuple, or the rest of a bad document.",
        ),
        Parameter::word(
            "flatten",
            &["none", "attributes", "elements"],
            "What fills an unassigned scalar: nothing (the default), or the XML attribute or child element of its name.",
        ),
        Parameter::constant("attributesName", "rstring", "The map that gets all XML attributes; `_attrs` by default."),
        Parameter::constant("textName", "rstring", "The attribute that gets an element's text; `_text` by default."),
        Parameter::constant("nullify", "boolean", "Whether a missing XML attribute adds a default value to its list."),
        Parameter::constant("ignorecase", "boolean", "Whether names match in either case."),
        Parameter::constant("ignoreNamespaces", "boolean", "Whether `a:b` matches as `b`."),
        Parameter::constant(
            "ignorePrefix",
            "rstring",
            "A start to drop from attributes' names, so `__graph` reads `graph`.",
        ),
        Parameter::setting(
            "xmlParseHuge",
            "boolean",
            "Lifts the limits of 1,000 levels, and of 256 MiB for one tuple.",
        ),
    ],
    output_functions: &[
        ("rstring XPath(rstring path)", "The last match of a path that ends in `text()` or `@name`."),
        ("<tuple T> T XPath(rstring path, T fields)", "A tuple made from the last element that matches."),
        ("list<rstring> XPathList(rstring path)", "Every match."),
        ("<any T> list<T> XPathList(rstring path, T element)", "A value made from each element that matches."),
        ("map<rstring, rstring> XPathMap(rstring path)", "The XML attributes that match, such as `@*`, by name."),
    ],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let (feed, triggers, ports) = (feed(this)?, this.parameters("trigger"), this.outputs().len());
    if triggers.len() != ports {
        let message = format!("`trigger` and the output ports differ in number: {} and {ports}", triggers.len());
        return this.refuse(triggers[0].span, message, "give one path for each port, in their order");
    }
    let mut rules = Rules::new(this);
    let emit = all(triggers.iter().enumerate().map(|(port, trigger)| {
        let read = rules.add_port(this, port, trigger)?;
        let output = this.output(port, OutputRules { rest: Some(read), ..OutputRules::PLAIN })?;
        if let Some(call) = output.calls.first() {
            let help = "only a cast may surround it; compute the rest in a `Functor` afterwards";
            return this.refuse(call.span, format!("`{}` cannot be part of a larger expression", call.name), help);
        }
        let (read, build) = (this.ty(read), output.build);
        Ok(format!(
            "if (event == {port}) {{
                mutable {read} read = core::default();
                if (takeXml(parser, event, read)) submit({build}(t, read), {port});
            }}"
        ))
    }))?;
    let rules = this.constant(rules.into_value(), rules::list_type());
    let flag = |name| this.setting(name, "false");
    let options = ["ignorecase", "ignoreNamespaces", "xmlParseHuge"].map(flag).join(", ");
    let permissive = this.word("parsing") == Some("permissive");
    let markers = each(0..ports, |port| format!("submit(Sys.WindowMarker, {port});"));
    this.expand(&format!(
        "state handle<XmlParser> parser = xmlParser({rules}, {options}, {permissive});

        on tuple 0 (t) {{
            {feed}
            while (true) {{
                int32 event = nextXml(parser);
                if (event == {}) break;
                if (event == {}) {{ {markers} }}
                {}
            }}
        }}
        on marker 0 {{ resetXml(parser); }}
        on final 0 {{ resetXml(parser); }}",
        parser::NEEDS_INPUT,
        parser::DOCUMENT_END,
        emit.join("\n")
    ))
}

/// Core code that gives the parser what the tuple `t` holds.
fn feed(this: &mut Invocation) -> Checked<String> {
    let holds_xml = |ty: Type| ty.is(Class::String) || matches!(ty.kind(), Kind::Blob | Kind::Xml(_));
    let pieces: Vec<_> = match (this.parameters("xmlInput"), this.inputs()[0].attributes()) {
        (given, _) if !given.is_empty() => given.iter().map(|piece| (format!("{piece}(t)"), piece.ty)).collect(),
        (_, [only]) if holds_xml(only.ty) => vec![("core::field(t, 0)".into(), only.ty)],
        _ => {
            let help = "add `param xmlInput : ...;`, naming an rstring, ustring, blob or xml attribute";
            return this.refuse(this.input_span(0), "it is not clear which attribute holds the XML", help);
        }
    };
    Ok(each(pieces, |(piece, ty)| {
        let decoded = matches!(ty.kind(), Kind::UString | Kind::Xml(_));
        format!("{{ rstring bytes = core::retype({piece}); feedXml(parser, bytes, {decoded}); }}")
    }))
}
