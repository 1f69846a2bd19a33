//! Where checkpoints are kept: a flat set of named objects, with one owner at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub trait Store: Send + Sync {
    /// An object's place as a person would look for it. The empty name stands for the store.
    fn describe(&self, name: &str) -> String;

    /// Makes the store if it is missing, and becomes its owner until this is dropped. False if another run is that.
    fn acquire(&self) -> io::Result<bool>;

    fn list(&self) -> io::Result<Vec<String>>;

    /// Fails with [`ErrorKind::NotFound`] if there is no such object.
    fn read(&self, name: &str) -> io::Result<Vec<u8>>;

    /// Once this returns the object is durable, and nobody ever sees a part of it.
    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()>;

    fn remove(&self, name: &str) -> io::Result<()>;
}

/// The store that `--state` names.
pub fn open(place: &str) -> Result<Arc<dyn Store>, String> {
    match place.split_once("://") {
        None => Ok(Arc::new(Folder { path: place.into(), lock: OnceLock::new() })),
        Some((scheme, _)) => Err(format!("state cannot be kept at a `{scheme}://` address")),
    }
}

struct Folder {
    path: PathBuf,
    /// The system releases it when the process ends, however that happens.
    lock: OnceLock<File>,
}

impl Store for Folder {
    fn describe(&self, name: &str) -> String {
        if name.is_empty() { self.path.clone() } else { self.path.join(name) }.display().to_string()
    }

    fn acquire(&self) -> io::Result<bool> {
        fs::create_dir_all(&self.path)?;
        // The folder itself is locked, so that no file's loss can let a second owner in.
        let folder = File::open(&self.path)?;
        match folder.try_lock() {
            Ok(()) => Ok(self.lock.set(folder).is_ok()),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.path.join(name))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let partial = self.path.join("partial");
        let written = File::create(&partial).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
        // On a full disk, the part that was written would keep it full.
        written.inspect_err(|_| _ = fs::remove_file(&partial))?;
        fs::rename(&partial, self.path.join(name))?;
        File::open(&self.path)?.sync_all()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}
