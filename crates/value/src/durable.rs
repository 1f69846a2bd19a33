//! Changes to folders that outlive a loss of power. Syncing a file keeps its bytes, but not its name.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Keeps the fact that `path` is there, or that it is gone.
pub fn name(path: &Path) -> io::Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some file systems cannot sync a folder, and a folder for dropping files into cannot be opened.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}

/// Makes a folder, and those above it, unless they are there.
pub fn folder(path: &Path) -> io::Result<()> {
    folder_with_mode(path, 0o777)
}

pub fn folder_with_mode(path: &Path, mode: u32) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists()).collect();
    DirBuilder::new().recursive(true).mode(mode).create(path)?;
    missing.into_iter().try_for_each(name)
}

/// Writes a file by way of `partial`, so that nobody ever sees a part of it.
pub fn replace(path: &Path, partial: &Path, bytes: &[u8]) -> io::Result<()> {
    let written = File::create(partial).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    // On a full disk, the part that was written would keep it full.
    written.and_then(|()| fs::rename(partial, path)).inspect_err(|_| _ = fs::remove_file(partial))?;
    name(path)
}
