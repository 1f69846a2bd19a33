//! Finds and reads the source files of an application and its toolkits.

use crate::Compilation;
use splume_sema::{Settings, SourceFile};
use splume_syntax::{Diagnostic, Dialect, Origin, Span};
use splume_value::Fault;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_SOURCE_BYTES: u64 = 64 << 20;

impl Compilation<'_> {
    fn refuse<T>(&mut self, message: String, help: &str) -> Option<T> {
        self.diagnostics.push(Diagnostic::error(Span::NONE, message).help(help));
        None
    }

    /// The folder that the request names, or the one that holds its file.
    fn application_directory(&self) -> PathBuf {
        let path = &self.request.path;
        if path.is_dir() { path.clone() } else { path.parent().map(Path::to_owned).unwrap_or_default() }
    }

    pub(crate) fn read_project(&mut self, check_only: bool) -> Option<(Vec<SourceFile>, Settings)> {
        let request = self.request;
        let mut files = self.read_application()?;
        for toolkit in &request.toolkits {
            files.extend(self.read_folder(toolkit, false)?);
        }
        let application_directory = self.application_directory();
        let default_data = Some(application_directory.join("data")).filter(|data| data.is_dir());
        let data_directory = request.data_directory.clone().or(default_data).unwrap_or_default();
        let settings = Settings {
            main: request.main.clone(),
            submission_values: request.submission_values.clone(),
            compile_values: request.compile_values.clone(),
            check_only,
            data_directory: data_directory.strip_prefix(".").map_or(data_directory.clone(), Path::to_owned),
            application_directory,
        };
        self.is_sound().then_some((files, settings))
    }

    pub(crate) fn read_application(&mut self) -> Option<Vec<SourceFile>> {
        let path = &self.request.path;
        if !path.is_dir() {
            return Some(vec![self.read_file(path, &self.application_directory(), true)?]);
        }
        let files = self.read_folder(path, true)?;
        if files.is_empty() && self.is_sound() {
            return self.refuse(
                format!("there is no .spl file in {}", path.display()),
                "name a program's file, or its folder",
            );
        }
        Some(files)
    }

    fn read_folder(&mut self, root: &Path, in_application: bool) -> Option<Vec<SourceFile>> {
        let mut paths = Vec::new();
        if let Err(error) = find_sources(root, &mut HashSet::new(), &mut paths) {
            return self.refuse(Fault::io("read the folder", root.display(), &error).message, "check the path");
        }
        Some(paths.iter().filter_map(|path| self.read_file(path, root, in_application)).collect())
    }

    fn read_file(&mut self, path: &Path, toolkit: &Path, in_application: bool) -> Option<SourceFile> {
        let (name, mut bytes) = (path.strip_prefix(".").unwrap_or(path).display(), Vec::new());
        if let Err(error) =
            std::fs::File::open(path).and_then(|file| file.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes))
        {
            return self.refuse(Fault::io("read", name, &error).message, "name a program's file, or its folder");
        } else if bytes.len() as u64 > MAX_SOURCE_BYTES {
            return self.refuse(
                format!("{name} is larger than {} MiB", MAX_SOURCE_BYTES >> 20),
                "split it into several files",
            );
        }
        let id = self.sources.add(name.to_string(), &String::from_utf8_lossy(&bytes), Origin::User);
        let text = self.sources.text(id);
        if std::str::from_utf8(&bytes).is_err() {
            let start = text.find('\u{fffd}').unwrap_or(0) as u32;
            let error = Diagnostic::error(Span { file: id, start, end: start + 3 }, "this file is not in UTF-8");
            self.diagnostics.push(error.help("save it as UTF-8"));
            return None;
        }
        let parsed = splume_syntax::parse(id, &text, Dialect::Spl);
        self.diagnostics.extend(parsed.errors);
        Some(SourceFile { id, tree: parsed.file, path: path.to_owned(), toolkit: toolkit.to_owned(), in_application })
    }
}

/// The `.spl` files under a folder, in the order of their names, but for those in hidden folders.
fn find_sources(folder: &Path, seen: &mut HashSet<PathBuf>, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    if !seen.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let mut paths =
        std::fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    paths.sort();
    for path in
        paths.into_iter().filter(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."))
    {
        if path.is_dir() {
            find_sources(&path, seen, found)?;
        } else if path.extension().is_some_and(|extension| extension == "spl") {
            found.push(path);
        }
    }
    Ok(())
}
