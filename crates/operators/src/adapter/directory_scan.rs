//! `DirectoryScan`.

use super::journal::Journal;
use super::options::{self, Options, path};
use crate::each;
use splume_ir::Ending;
use splume_sema::{Checked, Invocation, Operator, OutputRules, Parameter, Sees};
use splume_types::Type;
use splume_value::native::Library;
use splume_value::{Context, Fault, Handle, Ref, Value, metrics, natives};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;

pub(super) const DIRECTORY_SCAN: Operator = Operator {
    namespace: "spl.adapter",
    name: "DirectoryScan",
    doc: "Watches a directory without end, and makes a tuple for each regular file that is new or has changed. \
          An unassigned `rstring` attribute gets the file's absolute path.",
    inputs: 0..=0,
    parameters: &[
        Parameter::setting("directory", "rstring", "The directory. Those inside it are not searched.").required(),
        Parameter::setting("pattern", "rstring", "A POSIX regular expression that must be found in a file's name."),
        Parameter::setting("sleepTime", "float64", "The least seconds from one scan to the next; 5 by default."),
        Parameter::setting("initDelay", "float64", "The seconds to wait before the first scan."),
        Parameter::word(
            "sortBy",
            &["date", "name"],
            "The order of one scan's files; by the time of their last change by default.",
        ),
        Parameter::word("order", &["ascending", "descending"], "Which way they are sorted; ascending by default."),
        Parameter::setting("moveToDirectory", "rstring", "Where to move each file, before its tuple is sent."),
        Parameter::setting("ignoreDotFiles", "boolean", "Whether to pass over names that start with a dot."),
        Parameter::setting(
            "ignoreExistingFilesAtStartup",
            "boolean",
            "Whether to pass over what is there at the start.",
        ),
    ],
    output_functions: &[
        ("rstring FileName()", "The file's name, without its directory."),
        ("rstring FilePath()", "Its path, starting with `directory` as that was given."),
        ("rstring FullPath()", "Its absolute path, with no `..` or links in the directory."),
        ("rstring Directory()", "`directory`, as that was given."),
        ("rstring DestinationFilePath()", "Its path after any move."),
        ("rstring DestinationFullPath()", "Its absolute path after any move."),
        ("rstring DestinationDirectory()", "Its directory after any move."),
        ("uint64 Size()", "Its size in bytes."),
        ("uint64 Atime()", "When it was last read, in seconds since 1970."),
        ("uint64 Ctime()", "When it or its properties last changed."),
        ("uint64 Mtime()", "When it was last written."),
    ],
    expand,
    ..Operator::BASIC
};

/// Even with a `sleepTime` of 0, an idle scanner leaves the processor to others.
const LEAST_SLEEP: f64 = 0.01;

fn expand(this: &mut Invocation) -> Checked<()> {
    let unassigned = this.unassigned(0);
    if let Some(other) = unassigned.attributes().iter().find(|it| it.ty != Type::rstring()) {
        let help = "only an `rstring` gets the file's path by itself; assign this in an `output` clause";
        return this.refuse(this.output_span(0), format!("the attribute `{}` is not assigned", other.name), help);
    }
    let output = this.output(0, OutputRules { sees: Sees::Nothing, rest: Some(unassigned), ..OutputRules::PLAIN })?;
    let results = each(&output.calls, |call| {
        let (place, part) =
            call.name.strip_prefix("Destination").map_or(("source", &*call.name), |part| ("target", part));
        match part {
            "FilePath" => format!(", pathIn({place}Given, file.FileName)"),
            "FullPath" => format!(", resolvedDirectory({place}) + \"/\" + file.FileName"),
            "Directory" => format!(", {place}Given"),
            _ => format!(", file.{part}"),
        }
    });
    let paths = each(unassigned.attributes(), |it| format!("paths.{} = target + \"/\" + file.FileName;", it.name));
    let options = options::literal(this, &["directory", "moveToDirectory", "sortBy", "order", "ignoreDotFiles"], &[]);
    let wanted =
        this.parameter("pattern").map_or("true".into(), |it| format!("size(regexMatch(file.FileName, {it}())) > 0"));
    let (sleep, delay) = (this.setting("sleepTime", "5.0"), this.setting("initDelay", "0.0"));
    let (skips, moves) =
        (this.setting("ignoreExistingFilesAtStartup", "false"), this.given("moveToDirectory").is_some());
    let target = if moves { "moveToDirectory" } else { "directory" };
    let [source_given, target_given] = ["directory", target].map(|name| this.setting(name, ""));
    let (unassigned, build) = (this.ty(unassigned), output.build);
    this.node().ending = Ending::Manual;
    this.expand(&format!(
        "type File = tuple<rstring FileName, int64 changed, uint64 Size, uint64 Atime, uint64 Ctime, uint64 Mtime>;
        state rstring source = directoryOption({options}, \"directory\");
        state rstring target = directoryOption({options}, \"{target}\");
        state rstring sourceGiven = {source_given}, targetGiven = {target_given};
        state handle<Journal> journal = newMoveJournal({options});
        state mutable map<rstring, int64> seen;
        state mutable ring<File> found;
        state mutable boolean begun = false;
        state mutable float64 nextScan = 0.0;

        stateful void scan() {{
            list<File> files = listFiles({options});
            mutable map<rstring, int64> present = {{}};
            for (File file in files) {{
                present[file.FileName] = file.changed;
                boolean known = file.FileName in seen && seen[file.FileName] == file.changed;
                if (begun && !known && {wanted}) pushBack(found, file);
            }}
            seen = present;
        }}

        on start {{
            undoMoves(journal);
            if (!begun && {skips}) scan();
            setTimer(tick, begun ? 0.0 : now() + {delay});
            begun = true;
        }}

        on timer tick {{
            if (found.count == 0l) {{
                nextScan = now() + max({sleep}, {LEAST_SLEEP});
                scan();
                setTimer(tick, found.count > 0l ? 0.0 : nextScan);
                return;
            }}
            File file = found[0l];
            popFront(found);
            setTimer(tick, found.count > 0l ? 0.0 : nextScan);
            if ({moves} && !claimFile(journal, source + \"/\" + file.FileName, target)) return;
            mutable {unassigned} paths = core::default();
            {paths}
            countRows(1ul);
            submit({build}(paths{results}), 0);
        }}"
    ))
}

fn list_files(options: Options) -> Result<Value, Fault> {
    let directory = options.path("directory").unwrap_or_default();
    let entries = fs::read_dir(&directory).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| Fault::io("scan", directory.display(), &error))?;
    // A file may be gone by the time that it is looked at.
    let mut files: Vec<_> = entries
        .iter()
        .filter_map(|entry| Some((entry.file_name().into_vec(), fs::metadata(entry.path()).ok()?)))
        .filter(|(name, metadata)| metadata.is_file() && !(options.flag("ignoreDotFiles") && name.starts_with(b".")))
        .collect();
    let changed =
        |metadata: &fs::Metadata| metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec());
    files.sort_by(|a, b| a.0.cmp(&b.0));
    if options.text("sortBy").is_none_or(|by| by == "date") {
        files.sort_by_key(|(_, metadata)| changed(metadata));
    }
    if options.text("order").is_some_and(|order| order == "descending") {
        files.reverse();
    }
    let file = |(name, it): (Vec<u8>, fs::Metadata)| {
        let numbers = [changed(&it), it.len() as i64, it.atime(), it.ctime(), it.mtime()].map(Value::Int);
        Value::Struct([Value::Str(name)].into_iter().chain(numbers).collect())
    };
    Ok(Value::List(files.into_iter().map(file).collect()))
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        /// The absolute path that an option gives, with no `/` at its end.
        "<tuple T> stateful rstring directoryOption(T options, rstring name)"
        fn directory_option(_cx: &Context, options: Ref, name: &[u8]) -> Vec<u8> {
            let directory = Options(options).path(&String::from_utf8_lossy(name)).unwrap_or_default();
            let absolute = std::path::absolute(&directory).unwrap_or(directory);
            absolute.components().as_path().as_os_str().as_bytes().into()
        }

        "rstring pathIn(rstring directory, rstring name)"
        fn path_in(directory: &[u8], name: &[u8]) -> Vec<u8> {
            path(directory).join(path(name)).into_os_string().into_vec()
        }

        "stateful rstring resolvedDirectory(rstring directory)"
        fn resolved(_cx: &Context, directory: &[u8]) -> Vec<u8> {
            fs::canonicalize(path(directory)).map_or(directory.into(), |resolved| resolved.into_os_string().into_vec())
        }

        "<tuple T, list L> stateful L listFiles(T options)"
        fn list(cx: &Context, options: Ref) -> Result<Value, Fault> {
            let declare = || metrics::declare(cx, "nScans", "How often the directory was scanned.", metrics::Kind::Counter);
            metrics::find(cx, "nScans").map_or_else(declare, Ok)?.add(1);
            list_files(Options(options))
        }

        "<tuple T> stateful handle<Journal> newMoveJournal(T options)"
        fn new_journal(cx: &Context, options: Ref) -> Handle<Journal> {
            Handle::new(Journal::new(cx, Options(options).path("moveToDirectory").unwrap_or_default()))
        }

        /// Brings back the files that were moved after the checkpoint, so that they are found again.
        "stateful void undoMoves(handle<Journal> journal)"
        fn undo_moves(_cx: &Context, journal: &Handle<Journal>) -> Result<(), Fault> {
            journal.get()?.resume()
        }

        /// Moves a file, unless another scanner of the same directory has taken it first.
        "stateful boolean claimFile(handle<Journal> journal, rstring file, rstring directory)"
        fn claim(_cx: &Context, journal: &Handle<Journal>, file: &[u8], directory: &[u8]) -> Result<bool, Fault> {
            match journal.get()?.move_into(path(file), path(directory)) {
                Err(_) if !path(file).exists() => Ok(false),
                moved => moved.map(|_| true),
            }
        }
    },
};
