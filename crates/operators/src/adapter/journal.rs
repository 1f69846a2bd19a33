//! What an operator has done to files since a checkpoint, noted beforehand so that a resumed job can undo it.
//!
//! Each save begins an epoch, with a file of its own. Once the checkpoint is durable, the epoch before it is settled:
//! its closed files are published, and what it set aside is dropped. Resuming undoes all later epochs.

use super::file_reader::{is_link_to, move_file, target_in};
use splume_formats::saved;
use splume_value::{Context, Fault, Resource, durable};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub(super) struct Journal {
    directory: PathBuf,
    /// Tells this operator's journals from all others.
    token: u64,
    /// 0 until the first save. In a job with no checkpoints it stays so, and nothing is noted.
    epoch: u64,
    file: Option<File>,
    length: u64,
    /// The files whose contents before this epoch have been noted.
    noted: HashSet<PathBuf>,
    /// Whether the epoch before has anything to settle.
    unsettled: bool,
}

/// One change to the file at `path`.
struct Entry {
    path: PathBuf,
    change: Change,
}

enum Change {
    Created,
    /// With its length before.
    Appended(u64),
    Moved(PathBuf),
    /// It is about to be replaced, and lives on under this hidden name.
    SetAside(PathBuf),
    /// It waits under a hidden name to be moved to its target.
    Staged(PathBuf, PathBuf),
}

impl Journal {
    /// The journal lives with the checkpoints, or in `fallback` if they are not in a folder.
    pub(super) fn new(cx: &Context, fallback: PathBuf) -> Journal {
        let (directory, token) = (cx.host.state_folder().unwrap_or(fallback), RandomState::new().hash_one(0));
        Journal { directory, token, epoch: 0, file: None, length: 0, noted: HashSet::new(), unsettled: false }
    }

    /// Notes nothing until the next save.
    pub(super) fn stop(&mut self) {
        self.epoch = 0;
    }

    fn path(&self, epoch: u64) -> PathBuf {
        self.directory.join(format!(".journal-{:016x}-{epoch}", self.token))
    }

    /// A name beside `path` that no other entry has.
    fn hidden(&self, path: &Path) -> PathBuf {
        path.with_file_name(format!(".splume-{:016x}-{}-{}", self.token, self.epoch, self.length))
    }

    fn note(&mut self, path: &Path, change: Change) -> Result<(), Fault> {
        let (bytes, own) = (Entry { path: path.into(), change }.encode()?, self.path(self.epoch));
        let failed = |error| Fault::fatal(Fault::io("write to", own.display(), &error).message);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::options().append(true).create(true).open(&own).map_err(failed)?),
        };
        file.write_all(&bytes).and_then(|()| file.sync_data()).map_err(failed)?;
        let is_new = self.length == 0;
        self.length += bytes.len() as u64;
        if is_new { keep_name(&own) } else { Ok(()) }
    }

    /// Comes before a file is opened to be written.
    pub(super) fn before_writing(&mut self, path: &Path, append: bool) -> Result<(), Fault> {
        // These stand for what the process was given, even if that is a regular file.
        let is_inherited = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
        if self.epoch == 0 || is_inherited {
            return Ok(());
        }
        match fs::metadata(path) {
            _ if !self.noted.insert(path.into()) => Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => self.note(path, Change::Created),
            Ok(old) if old.is_file() && (append || old.len() == 0) => self.note(path, Change::Appended(old.len())),
            Ok(old) if old.is_file() => {
                // A link is to go on leading to the file.
                let path = &if path.is_symlink() { path.canonicalize().unwrap_or(path.into()) } else { path.into() };
                let aside = self.hidden(path);
                self.note(path, Change::SetAside(aside.clone()))?;
                relocate(path, &aside)?;
                self.note(path, Change::Created)?;
                let created = File::create(path).and_then(|file| file.set_permissions(old.permissions()));
                created.map_err(|error| Fault::io("write to", path.display(), &error))
            }
            _ => Ok(()),
        }
    }

    /// Moves a file now, and gives its new path.
    pub(super) fn move_into(&mut self, path: &Path, directory: &Path) -> Result<PathBuf, Fault> {
        let target = target_in(directory, path);
        if self.epoch == 0 {
            return move_file(path, &target).map(|()| target);
        }
        if target.is_file() {
            let aside = self.hidden(&target);
            self.note(&target, Change::SetAside(aside.clone()))?;
            fs::hard_link(&target, &aside).or_else(|_| relocate(&target, &aside))?;
        }
        let before = self.length;
        self.noted.remove(path);
        self.note(path, Change::Moved(target.clone()))?;
        relocate(path, &target).map(|()| target).inspect_err(|_| {
            // Whoever took the file first answers for it.
            if self.file.as_ref().is_some_and(|file| file.set_len(before).is_ok()) {
                self.length = before;
            }
        })
    }

    /// Deletes a file, which a resumed job gets back until a checkpoint covers that.
    pub(super) fn discard(&mut self, path: &Path) -> Result<(), Fault> {
        if self.epoch == 0 {
            return unless_missing("delete", path, fs::remove_file);
        }
        let aside = self.hidden(path);
        self.noted.remove(path);
        self.note(path, Change::SetAside(aside.clone()))?;
        relocate(path, &aside)
    }

    /// Has a file moved once a checkpoint covers it, and gives where it is until then. Its name is free at once.
    pub(super) fn publish(&mut self, path: &Path, directory: &Path) -> Result<PathBuf, Fault> {
        if self.epoch == 0 {
            return self.move_into(path, directory);
        }
        let staged = self.hidden(path);
        self.noted.remove(path);
        self.note(path, Change::Staged(staged.clone(), target_in(directory, path)))?;
        relocate(path, &staged).map(|()| staged)
    }

    /// An epoch's entries, each with its offset. One that a crash cut short was never acted on.
    fn read(&self, epoch: u64) -> Result<Vec<(u64, Entry)>, Fault> {
        let bytes = unless_missing("read", &self.path(epoch), fs::read)?;
        let (mut entries, mut offset) = (Vec::new(), 0);
        while let Some(entry) = Entry::decode(&bytes[offset..]) {
            let length = entry.encode()?.len();
            entries.push((offset as u64, entry));
            offset = bytes.len().min(offset + length);
        }
        Ok(entries)
    }

    fn settle(&self, epoch: u64) -> Result<(), Fault> {
        for (_, entry) in self.read(epoch)? {
            match entry.change {
                Change::SetAside(aside) => delete(&aside)?,
                Change::Staged(staged, target) if staged.exists() => relocate(&staged, &target)?,
                _ => {}
            }
        }
        unless_missing("delete", &self.path(epoch), fs::remove_file)
    }

    /// Puts the files back as they were at the checkpoint that was restored, if one was.
    pub(super) fn resume(&mut self) -> Result<(), Fault> {
        let Some(before) = self.epoch.checked_sub(1) else { return Ok(()) };
        self.settle(before)?;
        // The next checkpoint may have been damaged, and the one after it begun.
        for epoch in (self.epoch..=self.epoch + 2).rev() {
            for (offset, entry) in self.read(epoch)?.into_iter().rev() {
                entry.undo()?;
                // After another crash, this entry must not be undone on top of earlier ones.
                cut(&self.path(epoch), offset)?;
            }
            delete(&self.path(epoch))?;
        }
        Ok(())
    }
}

fn unless_missing<'p, T: Default>(
    verb: &str,
    path: &'p Path,
    act: impl FnOnce(&'p Path) -> io::Result<T>,
) -> Result<T, Fault> {
    match act(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        outcome => outcome.map_err(|error| Fault::io(verb, path.display(), &error)),
    }
}

pub(super) fn keep_name(path: &Path) -> Result<(), Fault> {
    durable::name(path).map_err(|error| Fault::io("write to the folder of", path.display(), &error))
}

/// This, `delete` and `cut` are durable when they return, so that a loss of power cannot change their order.
fn relocate(from: &Path, to: &Path) -> Result<(), Fault> {
    move_file(from, to).and_then(|()| keep_name(to))?;
    if from.parent() == to.parent() { Ok(()) } else { keep_name(from) }
}

fn delete(path: &Path) -> Result<(), Fault> {
    unless_missing("delete", path, |path| fs::remove_file(path).and_then(|()| durable::name(path)))
}

fn cut(path: &Path, length: u64) -> Result<(), Fault> {
    unless_missing("cut back", path, |path| {
        let file = File::options().write(true).open(path)?;
        file.set_len(length.min(file.metadata()?.len())).and_then(|()| file.sync_data())
    })
}

impl Entry {
    /// A crash may have come between the entry and its change, or just after an earlier undoing.
    fn undo(&self) -> Result<(), Fault> {
        match &self.change {
            Change::Created => delete(&self.path),
            Change::Appended(length) => cut(&self.path, *length),
            Change::SetAside(aside) if self.path.exists() => delete(aside),
            Change::Moved(place) | Change::SetAside(place) | Change::Staged(place, _) => {
                let is_away = place.exists() && !self.path.exists() || is_link_to(place, &self.path);
                if is_away { relocate(place, &self.path) } else { Ok(()) }
            }
        }
    }

    fn encode(&self) -> Result<Vec<u8>, Fault> {
        let none = Path::new("");
        let (kind, length, place, target): (u64, u64, &Path, &Path) = match &self.change {
            Change::Created => (0, 0, none, none),
            Change::Appended(length) => (1, *length, none, none),
            Change::Moved(place) => (2, 0, place, none),
            Change::SetAside(place) => (3, 0, place, none),
            Change::Staged(place, target) => (4, 0, place, target),
        };
        saved::encode(&(kind, length, [&self.path, place, target].map(Path::as_os_str)))
    }

    fn decode(bytes: &[u8]) -> Option<Entry> {
        let (kind, length, paths): (u64, u64, [OsString; 3]) = saved::decode(bytes).ok()?;
        let [path, place, target] = paths.map(PathBuf::from);
        let change = match kind {
            0 => Change::Created,
            1 => Change::Appended(length),
            2 => Change::Moved(place),
            3 => Change::SetAside(place),
            4 => Change::Staged(place, target),
            _ => return None,
        };
        Some(Entry { path, change })
    }
}

impl Resource for Journal {
    fn save(&mut self, _cx: &Context) -> Result<Vec<u8>, Fault> {
        self.unsettled = self.file.take().is_some();
        (self.epoch, self.length) = (self.epoch + 1, 0);
        self.noted.clear();
        saved::encode(&(self.token, self.epoch))
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        (self.token, self.epoch) = saved::decode(bytes)?;
        Ok(())
    }

    fn awaits_commit(&self) -> bool {
        self.unsettled
    }

    fn commit(&mut self, _cx: &Context) -> Result<(), Fault> {
        if std::mem::take(&mut self.unsettled) { self.settle(self.epoch - 1) } else { Ok(()) }
    }
}
