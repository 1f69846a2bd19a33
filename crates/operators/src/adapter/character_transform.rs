//! `CharacterTransform`.

use splume_formats::Encoding;
use splume_sema::{Checked, Invocation, Markers, Operator, OutputRules};
use splume_value::native::Library;
use splume_value::{Fault, natives};

pub(super) const CHARACTER_TRANSFORM: Operator = Operator {
    namespace: "spl.utility",
    name: "CharacterTransform",
    doc: "Converts blobs from one character encoding to another. Unassigned attributes are copied by name.",
    output_functions: &[(
        "blob Convert(rstring from, rstring to, blob data)",
        "The same characters in another encoding. Each blob is a whole text.",
    )],
    markers: Markers::Pass,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    let output = this.output(0, OutputRules::PLAIN)?;
    let mut results = String::new();
    for call in &output.calls {
        for name in &call.arguments[..2] {
            if let Some(Err(help)) = name.text().map(|name| Encoding::named(&name)) {
                return this.refuse(name.span, "this is not an encoding", help);
            }
        }
        let arguments: Vec<_> = call.arguments.iter().map(|argument| format!("{argument}(t)")).collect();
        results += &format!(", convertCharacters({})", arguments.join(", "));
    }
    this.expand(&format!("on tuple 0 (t) {{ submit({}(t{results}), 0); }}", output.build))
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        "blob convertCharacters(rstring from, rstring to, blob data)"
        fn convert(from: &[u8], to: &[u8], data: &[u8]) -> Result<Vec<u8>, Fault> {
            let named = |name| Encoding::named(&String::from_utf8_lossy(name)).map_err(Fault::new);
            let (mut text, mut out) = (Vec::new(), Vec::new());
            named(from)?.decode(data, true, &mut text);
            named(to)?.encode(&text, &mut out);
            Ok(out)
        }
    },
};
