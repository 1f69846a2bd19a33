//! The files of a submitted program: gathering them, and unpacking them where they can do no harm.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use splume_driver::hosted::durable;
use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// With its encoding, a bundle this large still fits in a request.
const MOST_BYTES: u64 = 128 << 20;
const MOST_FILES: usize = 20_000;

/// It has either `text` or `base64`. There are no links, so nothing that is unpacked can lead elsewhere.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    pub executable: bool,
}

/// Collects files from this machine.
#[derive(Default)]
pub struct Gathering {
    pub files: Vec<File>,
    bytes: u64,
    /// The folders being read, so that a link back to one of them is not followed.
    open: Vec<PathBuf>,
}

impl Gathering {
    /// Adds a file or a folder under a name, but for hidden files and what lies at `left_out`.
    pub fn add(&mut self, path: &Path, name: &str, left_out: &[PathBuf]) -> Result<(), String> {
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        let (about, real) = (fs::metadata(path).map_err(unreadable)?, path.canonicalize().map_err(unreadable)?);
        if left_out.contains(&real) || self.open.contains(&real) {
            return Ok(());
        } else if about.is_dir() {
            self.open.push(real);
            let names = fs::read_dir(path).and_then(|all| all.map(|it| Ok(it?.file_name())).collect());
            let names: BTreeSet<_> = names.map_err(unreadable)?;
            for inner in names.iter().filter(|it| !it.as_encoded_bytes().starts_with(b".") && path.join(it).exists()) {
                self.add(&path.join(inner), &format!("{name}/{}", inner.to_string_lossy()), left_out)?;
            }
            self.open.pop();
        } else if about.is_file() {
            self.bytes += about.len();
            if self.bytes > MOST_BYTES || self.files.len() >= MOST_FILES {
                let (path, most) = (path.display(), MOST_BYTES >> 20);
                return Err(format!(
                    "with {path}, the program has over {most} MiB or {MOST_FILES} files; keep data elsewhere, and name it with `-d`"
                ));
            }
            let (text, base64) = match String::from_utf8(fs::read(path).map_err(unreadable)?) {
                Ok(text) if !text.contains('\0') => (Some(text), None),
                other => (None, Some(STANDARD.encode(other.map_or_else(|it| it.into_bytes(), String::into_bytes)))),
            };
            let executable = about.permissions().mode() & 0o100 != 0;
            self.files.push(File { path: name.into(), text, base64, executable });
        }
        Ok(())
    }
}

/// Refuses a path that could lead out of the folder that it is joined to.
pub(crate) fn check_path(path: &str) -> Result<(), String> {
    match path.split('/').any(|part| ["", ".", ".."].contains(&part) || part.len() > 255 || part.contains('\0')) {
        true => Err(format!("{path:?} cannot be a path in a bundle: it must be relative, with no `.` or `..` in it")),
        false => Ok(()),
    }
}

impl File {
    fn bytes(&self) -> Result<Vec<u8>, String> {
        match (&self.text, &self.base64) {
            (Some(text), None) => Ok(text.clone().into()),
            (None, Some(encoded)) => STANDARD.decode(encoded).map_err(|_| format!("{:?} is not in base64", self.path)),
            _ => Err(format!("{:?} needs either `text` or `base64`", self.path)),
        }
    }
}

pub(crate) fn check(files: &[File]) -> Result<(), String> {
    let paths: BTreeSet<_> = files.iter().map(|file| &*file.path).collect();
    if files.is_empty() || files.len() > MOST_FILES || paths.len() < files.len() {
        return Err(format!("a bundle has 1 to {MOST_FILES} `files`, each with a path of its own"));
    }
    files.iter().try_for_each(|file| {
        check_path(&file.path)?;
        match file.path.match_indices('/').map(|(at, _)| &file.path[..at]).find(|folder| paths.contains(folder)) {
            Some(clash) => Err(format!("{clash:?} is both a file and a folder of the bundle")),
            None => file.bytes().map(drop),
        }
    })
}

/// Makes a folder of the files, which appears whole or not at all.
pub(crate) fn unpack<'f>(files: impl IntoIterator<Item = (&'f str, &'f File)>, folder: &Path) -> Result<(), String> {
    let partial = folder.with_extension(crate::unique_name());
    let failed = |error| format!("cannot unpack the program into {}: {error}", folder.display());
    durable::folder(&partial).map_err(failed)?;
    let written = files.into_iter().try_for_each(|(name, file)| {
        check_path(name)?;
        let (path, bytes, mode) = (partial.join(name), file.bytes()?, if file.executable { 0o777 } else { 0o666 });
        path.parent().map_or(Ok(()), durable::folder).map_err(failed)?;
        let made = fs::File::options().write(true).create_new(true).mode(mode).open(&path);
        made.and_then(|mut made| made.write_all(&bytes).and_then(|()| made.sync_data())).map_err(failed)?;
        durable::name(&path).map_err(failed)
    });
    // Another process may have been quicker.
    let moved = written.and_then(|()| {
        fs::rename(&partial, folder).or_else(|error| folder.is_dir().then_some(()).ok_or(failed(error)))
    });
    _ = fs::remove_dir_all(&partial);
    moved.and_then(|()| durable::name(folder).map_err(failed))
}
