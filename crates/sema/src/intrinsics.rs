//! The functions that the checker answers by itself, as messages and the reference page show them.

use splume_syntax::{Diagnostic, ast};
use splume_value::functions::REFUSED;

pub struct Intrinsic {
    pub namespace: &'static str,
    /// For people only, since some take what is not a value.
    pub signature: &'static str,
    pub doc: &'static str,
}

impl Intrinsic {
    pub fn name(&self) -> &'static str {
        self.signature.split([' ', '(']).nth(1).unwrap_or_default()
    }
}

const fn intrinsic(signature: &'static str, doc: &'static str) -> Intrinsic {
    Intrinsic { namespace: "spl.utility", signature, doc }
}

pub const INTRINSICS: &[Intrinsic] = &[
    intrinsic(
        "void submit(T item, port)",
        "Sends a tuple or a punctuation to an output port, given by its name or its number.",
    ),
    intrinsic("Sys.Punctuation currentPunct()", "The punctuation that an `onPunct` handler is handling."),
    intrinsic(
        "void assignFrom(mutable T target, U source)",
        "Copies the attributes that have the same name and type in both tuples.",
    ),
    intrinsic("int32 inputPort(stream)", "The number of the input port that a stream or an alias names."),
    intrinsic("int32 outputPort(stream)", "The number of the output port that a stream or an alias names."),
    intrinsic("rstring getSubmissionTimeValue(rstring name)", "The value given with `-P`, which is required."),
    intrinsic(
        "rstring getSubmissionTimeValue(rstring name, rstring otherwise)",
        "The value given with `-P`, or else `otherwise`.",
    ),
    intrinsic(
        "list<rstring> getSubmissionTimeListValue(rstring name)",
        "The value given with `-P`, split at its commas.",
    ),
    intrinsic(
        "list<rstring> getSubmissionTimeListValue(rstring name, list<rstring> otherwise)",
        "The value given with `-P`, split at its commas, or else `otherwise`.",
    ),
    intrinsic("rstring getCompileTimeValue(rstring name)", "The value given with `-C`, which is required."),
    intrinsic(
        "rstring getCompileTimeValue(rstring name, rstring otherwise)",
        "The value given with `-C`, or else `otherwise`.",
    ),
    intrinsic("list<rstring> getCompileTimeListValue(rstring name)", "The value given with `-C`, split at its commas."),
    intrinsic("rstring dataDirectory()", "The full path of the data directory."),
    intrinsic("rstring getApplicationDir()", "The full path of the application's folder."),
    intrinsic("rstring getThisToolkitDir()", "The full path of the toolkit or application that this file belongs to."),
    intrinsic("rstring getToolkitDirectory(rstring name)", "The full path of the toolkit with this name."),
    intrinsic("rstring getThisFilePath()", "The full path of this source file."),
    intrinsic("rstring getThisFileDir()", "The full path of this source file's folder."),
    intrinsic("rstring getThisFileName()", "The name of this source file."),
    intrinsic("int32 getThisLine()", "The number of this line."),
    intrinsic("rstring getThisCompositeInstanceName()", "The full name of this use of the composite."),
    intrinsic("rstring getMainCompositeName()", "The name of the main composite."),
    intrinsic("rstring getApplicationName()", "The application's name, which is that of its main composite."),
    intrinsic("rstring getJobName()", "The job's name, which is that of its main composite."),
    Intrinsic {
        namespace: "spl.eventtime",
        signature: "timestamp getEventTime(T tuple)",
        doc: "The event time of a tuple, from the attribute that `@eventTime` names.",
    },
];

/// Whether a `use` may name this, although nothing defines it.
pub(crate) fn is_known(namespace: &str, name: &str) -> bool {
    INTRINSICS.iter().any(|intrinsic| intrinsic.namespace == namespace && intrinsic.name() == name)
        || REFUSED.iter().any(|refused| refused.namespace == namespace && refused.names.contains(&name))
}

/// The error for a path that names one of IBM's functions that splume does not have.
pub(crate) fn refusal(path: &ast::Path) -> Option<Diagnostic> {
    let in_sight = |namespace| path.namespace.as_deref().is_none_or(|written| written == namespace);
    let refused = REFUSED.iter().find(|it| in_sight(it.namespace) && it.names.contains(&&*path.name))?;
    Some(Diagnostic::error(path.span, format!("`{}` is not supported", path.name)).help(refused.help))
}
