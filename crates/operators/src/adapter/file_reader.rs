//! The serial half of `FileSource`: opens files, follows them, and remembers how far it has read.

use super::counters::{FILES_OPENED, INVALID_TUPLES};
use super::disposal::Disposal;
use super::options::{self, Options};
use super::reading::{self, Pacer, Step};
use super::whole_file;
use splume_containers::Table;
use splume_formats::Feed;
use splume_formats::saved;
use splume_formats::{Arrival, Compression, Framer, Reading};
use splume_s3::Object;
use splume_value::native::Library;
use splume_value::{Context, Fault, Handle, Mut, Ref, Resource, Value, clock, natives};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::task::Waker;

struct FileReader {
    reading: Rc<Reading>,
    directory: PathBuf,
    compression: Option<Compression>,
    table: Option<Table>,
    hot: bool,
    ignore_open_errors: bool,
    disposal: Disposal,
    pacer: Pacer,
    current: Option<Current>,
}

/// The file that is being read.
struct Current {
    path: PathBuf,
    framer: Framer,
    /// `None` after a restore, until the next read.
    input: Option<Input>,
    /// How many bytes the framer has had, and the first of them, by which the file is known again.
    position: u64,
    head: Vec<u8>,
    /// An error that waits for the rows before it to leave.
    broken: Option<io::Error>,
}

enum Input {
    Direct(File),
    Unpacked(Feed),
    /// A pipe or a device, and whether the user knows that it cannot be read again.
    Live(Feed, bool),
}

const HEAD: usize = 256;
/// The seconds between two looks at a `hotFile` that has nothing new.
const POLL: f64 = 0.05;

/// The path that a file has once it is moved into a directory.
pub(super) fn target_in(directory: &Path, path: &Path) -> PathBuf {
    directory.join(path.file_name().unwrap_or_default())
}

/// Moves a file into a directory, and gives its new path.
pub(super) fn move_into(path: &Path, directory: &Path) -> Result<PathBuf, Fault> {
    let target = target_in(directory, path);
    move_file(path, &target).map(|()| target)
}

fn inode(file: io::Result<fs::Metadata>) -> Option<(u64, u64)> {
    file.ok().map(|it| (it.dev(), it.ino()))
}

/// Whether two paths are the same name in the same folder, which may be mounted twice.
fn are_one_name(a: &Path, b: &Path) -> bool {
    let place = |path| (Path::file_name(path), inode(fs::metadata(path.with_file_name("."))));
    place(a) == place(b) && inode(fs::symlink_metadata(a)).is_some_and(|it| inode(fs::symlink_metadata(b)) == Some(it))
}

/// Whether `link` is another name of the file at `target`. A loss of power in the middle of a move may leave one.
pub(super) fn is_link_to(link: &Path, target: &Path) -> bool {
    fs::symlink_metadata(link).is_ok_and(|it| it.is_symlink() || it.nlink() > 1)
        && inode(fs::metadata(link)).is_some_and(|it| inode(fs::symlink_metadata(target)) == Some(it))
        && !are_one_name(link, target)
}

/// Moves a file, perhaps to another file system.
pub(super) fn move_file(path: &Path, target: &Path) -> Result<(), Fault> {
    if are_one_name(path, target) {
        return Ok(());
    }
    // Renaming a hard link over its file would leave both, and renaming a symbolic one would lose the file.
    let moved = if is_link_to(path, target) { fs::remove_file(path) } else { fs::rename(path, target) };
    let moved = moved.or_else(|error| match error.kind() {
        io::ErrorKind::CrossesDevices => {
            // Whoever watches the directory is to see the whole file or none of it.
            let partial =
                target.with_file_name(format!(".{}.partial", target.file_name().unwrap_or_default().display()));
            fs::copy(path, &partial).and_then(|_| File::open(&partial)?.sync_data())?;
            fs::rename(&partial, target).and_then(|()| splume_value::durable::name(target))?;
            fs::remove_file(path)
        }
        _ => Err(error),
    });
    moved.map_err(|error| Fault::io("move", format!("{} to {}", path.display(), target.display()), &error))
}

/// The directory of `moveFileToDirectory`, which is checked before any file needs it.
pub(super) fn destination(options: Options) -> Result<Option<PathBuf>, Fault> {
    let usable = |path: PathBuf| match fs::read_dir(&path) {
        Ok(_) => Ok(path),
        Err(error) => Err(Fault::io("move files to", path.display(), &error)),
    };
    options.path("moveFileToDirectory").map(usable).transpose()
}

/// Whether a file still starts with `head`, and still has `length` bytes.
fn is_intact(file: &File, head: &[u8], length: u64) -> io::Result<bool> {
    let mut start = vec![0; head.len()];
    Ok(file.metadata()?.len() >= length && file.read_exact_at(&mut start, 0).is_ok() && start == head)
}

impl FileReader {
    fn connect(&self, cx: &Context, path: &Path, position: u64) -> io::Result<Input> {
        let object = Object::is_named_by(path).then(|| Object::open(path)).transpose()?;
        if object.is_some() && (self.hot || self.disposal.acts()) {
            return Err(io::Error::other("an object on S3 cannot be followed, moved or deleted"));
        } else if let Some(table) = self.table.clone() {
            let path = if object.is_some() { path.to_owned() } else { fs::metadata(path).map(|_| path.to_owned())? };
            return Feed::new(move || table.read(whole_file::seekable(&path)?), None, position).map(Input::Unpacked);
        } else if let Some(object) = object {
            return Feed::new(|| Ok(object), self.compression, position).map(Input::Unpacked);
        } else if path == Path::new("/dev/stdin") {
            return Ok(Input::Live(Feed::new(|| Ok(super::table::stdin::whole()), self.compression, 0)?, false));
        }
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(io::Error::from_raw_os_error(21));
        } else if !metadata.is_file() {
            // Opening a named pipe waits for its writer.
            let path = path.to_owned();
            return Ok(Input::Live(Feed::new(|| File::open(path), self.compression, 0)?, false));
        }
        let mut file = File::open(path)?;
        if self.compression.is_some() {
            return Ok(Input::Unpacked(Feed::new(|| Ok(file), self.compression, position)?));
        }
        file.seek(SeekFrom::Start(position))?;
        cx.host.progress(0, 0, if self.hot { 0 } else { metadata.len().saturating_sub(position) });
        Ok(Input::Direct(file))
    }

    fn open(&mut self, cx: &Context, path: PathBuf) -> io::Result<()> {
        let input = self.connect(cx, &path, 0)?;
        let grows = self.hot || is_being_written(&path, || Waker::noop().clone());
        let arrival = if grows || matches!(input, Input::Live(..)) { Arrival::Live } else { Arrival::Whole };
        let framer = Framer::new(self.reading.clone(), path.display().to_string()).arriving(arrival);
        FILES_OPENED.add(cx, 1);
        self.current = Some(Current { path, framer, input: Some(input), position: 0, head: Vec::new(), broken: None });
        Ok(())
    }

    /// Opens the file again after a restore.
    fn resume(&mut self, cx: &Context) -> Result<(), Fault> {
        let Some(mut current) = self.current.take_if(|current| current.input.is_none()) else { return Ok(()) };
        let path = current.path.clone();
        let failed = |error| Fault::io("go on reading", path.display(), &error);
        let input = self.connect(cx, &path, current.position).map_err(failed)?;
        if let Input::Direct(file) = &input
            && !is_intact(file, &current.head, current.position).map_err(failed)?
        {
            if !self.hot {
                return Err(failed(io::Error::other("it has been changed since the checkpoint")));
            }
            cx.warn(&format!("{} was replaced since the checkpoint, and is read from its start", path.display()));
            return self.open(cx, current.path).map_err(failed);
        }
        current.input = Some(input);
        self.current = Some(current);
        Ok(())
    }

    fn step(&mut self, cx: &Context, timer: u32, mut chunk: Mut) -> Result<Step, Fault> {
        self.resume(cx)?;
        let Some(current) = &mut self.current else { return Ok(Step::End) };
        let mut step = self.pacer.step(cx, &mut current.framer, timer, chunk.reborrow())?;
        if step == Step::Hungry {
            if let Some(error) = &current.broken {
                return Err(Fault::io("read", current.path.display(), error));
            }
            match current.feed(cx, timer, self.hot) {
                Ok(false) => return Ok(Step::Wait),
                Ok(true) => {}
                Err(error) => {
                    current.framer.stop_holding_back();
                    current.broken = Some(error);
                }
            }
            step = self.pacer.step(cx, &mut current.framer, timer, chunk)?;
        }
        if step == Step::End && self.hot && matches!(current.input, Some(Input::Direct(_))) {
            let path = current.path.clone();
            self.open(cx, path.clone()).map_err(|error| Fault::io("open", path.display(), &error))?;
            step = Step::Hungry;
        }
        if step == Step::Hungry {
            cx.host.set_timer(timer, 0.0);
            step = Step::Wait;
        }
        Ok(step)
    }

    fn close_file(&mut self, cx: &Context) {
        if let Some(Current { path, .. }) = self.current.take() {
            self.disposal.add(cx, path);
        }
    }
}

impl Current {
    /// Gives the framer more bytes or their end, and says whether it could. If not, it sets the timer.
    fn feed(&mut self, cx: &Context, timer: u32, hot: bool) -> io::Result<bool> {
        let count = match &mut self.input {
            Some(Input::Direct(file)) => {
                let replaced = hot && is_replaced(&self.path, file)?;
                let cut = hot && !is_intact(file, &self.head, self.position)?;
                let count = if cut { 0 } else { self.framer.read_from(&mut Noting(file, &mut self.head))? };
                if count == 0 && is_being_written(&self.path, || cx.host.waker(timer)) {
                    return Ok(false);
                } else if count == 0 && hot && !cut && !replaced {
                    cx.host.set_timer(timer, clock::now() + POLL);
                    return Ok(false);
                }
                cx.host.progress(0, count as u64, 0);
                count
            }
            Some(Input::Unpacked(feed) | Input::Live(feed, _)) => {
                let Some(piece) = feed.poll(|| cx.host.waker(timer)).transpose()? else { return Ok(false) };
                self.framer.push(&piece);
                piece.len()
            }
            None => 0,
        };
        self.position += count as u64;
        if count == 0 {
            self.framer.finish();
        }
        Ok(true)
    }
}

/// Whether a test has more to write to a file.
fn is_being_written(path: &Path, reader: impl Fn() -> Waker) -> bool {
    clock::director().is_some_and(|director| director.is_writing(path, &reader))
}

/// Whether `path` names another file by now. Until that has something in it, the log's writer may still use the old one.
fn is_replaced(path: &Path, file: &File) -> io::Result<bool> {
    let old = file.metadata()?;
    Ok(fs::metadata(path).is_ok_and(|new| (new.dev(), new.ino()) != (old.dev(), old.ino()) && new.len() > 0))
}

/// Reads a file, and keeps its first bytes.
struct Noting<'a>(&'a mut File, &'a mut Vec<u8>);

impl Read for Noting<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(room)?;
        self.1.extend_from_slice(&room[..count.min(HEAD.saturating_sub(self.1.len()))]);
        Ok(count)
    }
}

impl Resource for FileReader {
    fn save(&mut self, cx: &Context) -> Result<Vec<u8>, Fault> {
        let mut open = None;
        if let Some(current) = &mut self.current {
            if let Some(Input::Live(_, warned @ false)) = &mut current.input {
                *warned = true;
                let path = current.path.display();
                cx.warn(&format!(
                    "{path} cannot be read again, so a crash loses what it gave since the last checkpoint"
                ));
            }
            open = Some((current.path.as_os_str(), current.framer.save()?, current.position, &current.head));
        }
        saved::encode(&(self.disposal.save(), open))
    }

    fn awaits_commit(&self) -> bool {
        self.disposal.awaits_commit()
    }

    fn commit(&mut self, cx: &Context) -> Result<(), Fault> {
        self.disposal.commit(cx);
        Ok(())
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let (disposal, open): (_, Option<(std::ffi::OsString, &[u8], _, _)>) = saved::decode(bytes)?;
        self.disposal.restore(disposal);
        if let Some((path, framer, position, head)) = open {
            let framer = Framer::restore(self.reading.clone(), framer)?;
            self.current = Some(Current { path: path.into(), framer, input: None, position, head, broken: None });
        }
        Ok(())
    }
}

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: "",
    natives: natives! {
        "<tuple T> stateful handle<FileReader> newFileReader(T options)"
        fn new(cx: &Context, options: Ref) -> Result<Handle<FileReader>, Fault> {
            FILES_OPENED.add(cx, 0);
            INVALID_TUPLES.add(cx, 0);
            let options = Options(options);
            let reading = reading::plan(options)?;
            Ok(Handle::new(FileReader {
                directory: options.data_directory(),
                compression: options.compression(),
                table: whole_file::table(options, "defaults")?,
                hot: options.flag("hotFile"),
                ignore_open_errors: options.flag("ignoreOpenErrors"),
                disposal: Disposal::new(options)?,
                pacer: Pacer::new(&reading),
                current: None,
                reading,
            }))
        }

        /// Gives 0, or the system's number for an error that is to be ignored.
        "stateful int32 openInputFile(handle<FileReader> reader, rstring name)"
        fn open(cx: &Context, reader: &Handle<FileReader>, name: &[u8]) -> Result<i32, Fault> {
            let mut reader = reader.get()?;
            let path = whole_file::joined(&reader.directory, options::path(name));
            let Err(error) = reader.open(cx, path.clone()) else { return Ok(0) };
            let fault = Fault::io("open", path.display(), &error);
            if !reader.ignore_open_errors {
                return Err(fault);
            }
            cx.warn(&fault.message);
            Ok(error.raw_os_error().unwrap_or(22))
        }

        "stateful rstring inputFilePath(handle<FileReader> reader, rstring name)"
        fn path(_cx: &Context, reader: &Handle<FileReader>, name: &[u8]) -> Result<Vec<u8>, Fault> {
            let path = whole_file::joined(&reader.get()?.directory, options::path(name));
            Ok(whole_file::absolute(path).as_os_str().as_bytes().into())
        }

        "<tuple T, enum S> stateful S stepInputFile(handle<FileReader> reader, uint32 timer, mutable T chunk)"
        fn step(cx: &Context, reader: &Handle<FileReader>, timer: u32, chunk: Mut) -> Result<Value, Fault> {
            Ok(Value::Int(reader.get()?.step(cx, timer, chunk)? as i64))
        }

        "stateful void closeInputFile(handle<FileReader> reader)"
        fn close(cx: &Context, reader: &Handle<FileReader>) -> Result<(), Fault> {
            reader.get().map(|mut reader| reader.close_file(cx))
        }
    },
};
