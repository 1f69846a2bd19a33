//! Operators that read and write bytes: files, sockets and formats.

mod drain;
mod feed;
mod file_name;
mod file_reader;
mod file_sink;
mod file_source;
mod file_writer;
mod format;
mod options;
mod parse;
mod quick;
mod reading;
mod writing;

use splume_sema::Operator;
use splume_value::native::Library;

pub(crate) const OPERATORS: &[&Operator] =
    &[&file_source::FILE_SOURCE, &file_sink::FILE_SINK, &parse::PARSE, &format::FORMAT];

pub(crate) const LIBRARIES: &[&Library] = &[
    &reading::LIBRARY,
    &quick::LIBRARY,
    &parse::LIBRARY,
    &format::LIBRARY,
    &file_reader::LIBRARY,
    &file_writer::LIBRARY,
];
