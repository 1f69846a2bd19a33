//! Puts the rows of a keyed stage's instances back in the order of the input.

use super::{Step, Task};
use crate::batch::{Batch, End};
use splume_jit::Instance;

/// How far one link of a merge has been read.
#[derive(Default)]
pub(super) struct Cursor {
    batch: Option<Batch>,
    at: usize,
    /// Whether it has no more rows in the current part.
    closed: bool,
}

impl Cursor {
    pub(super) fn is_between_parts(&self) -> bool {
        self.batch.is_none() && !self.closed
    }
}

impl Task {
    /// The position of a link's next row, or the greatest if its part has ended; `None` if that is yet to be seen.
    fn next_position(&self, link: usize, cursor: &mut Cursor, forced: bool) -> Option<u64> {
        while !cursor.closed {
            if cursor.batch.is_none() {
                (cursor.batch, cursor.at) = (self.inbox.borrow_mut().pop(link), 0);
            }
            let batch = cursor.batch.as_ref()?;
            match (batch.row(cursor.at, &self.region().inlets), &batch.end) {
                (Some(row), _) => return Some(row.position.into()),
                (None, End::Failure(position, _)) => return Some((*position).into()),
                (None, end) => cursor.closed = !matches!(end, End::Nothing),
            }
            self.acknowledge(link, batch.weight(), forced);
            cursor.batch = None;
        }
        Some(u64::MAX)
    }

    /// Runs rows until a part ends or some link has not shown its next one. Says whether a part ended.
    pub(super) fn merge(&self, instance: &Instance, cursors: &mut [Cursor], forced: bool) -> Step<bool> {
        let inlets = &self.region().inlets;
        let positions = cursors.iter_mut().enumerate().map(|(link, cursor)| self.next_position(link, cursor, forced));
        let Some(mut positions) = positions.collect::<Option<Vec<_>>>() else { return Ok(false) };
        loop {
            let link = (0..positions.len()).min_by_key(|link| positions[*link]).unwrap_or(0);
            let cursor = &mut cursors[link];
            let Some(batch) = &cursor.batch else {
                cursors.iter_mut().for_each(|cursor| cursor.closed = false);
                return Ok(true);
            };
            match (batch.row(cursor.at, inlets), &batch.end) {
                (None, End::Failure(_, failure)) => return Err(self.inherit(failure.clone())),
                (None, _) => {}
                (Some(row), _) => {
                    cursor.at = row.next;
                    self.fire(instance.call_with(row.inlet.entry, row.bytes, &batch.side))?;
                }
            }
            let Some(position) = self.next_position(link, cursor, forced) else { return Ok(false) };
            positions[link] = position;
        }
    }
}
