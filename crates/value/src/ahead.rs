//! Brings the table entries that some tuples are about to need into the cache, all at once.
//!
//! A look-up reads a slot, then an entry, and perhaps then a list. One tuple after another would wait for each in turn.
//! Whether the saving outweighs the work depends on the keys and on the machine, so that is found by trial.

use crate::buffer::HEADER;
use crate::table::Table;
use splume_types::{Kind, Repr, Type};
use std::cell::Cell;
use std::time::Instant;

const LINE: usize = 64;
/// A smaller table is likely to be in the cache already.
const FEWEST_BYTES: usize = 8 << 10;
/// Of every `PERIOD` runs of tuples, the first `TRIAL` are done with and without fetching in turn.
const PERIOD: u32 = 512;
const TRIAL: u32 = 32;

/// Generated code adds the notes. No table may change between that and [`Ahead::fetch`].
#[repr(C)]
pub struct Ahead {
    count: Cell<usize>,
    notes: [Cell<Note>; Ahead::ROOM],
    trial: Cell<Trial>,
}

#[derive(Clone, Copy, Default)]
struct Trial {
    runs: u32,
    /// When the last run began, and its size.
    began: Option<(Instant, usize)>,
    /// The time for each unit of size in the run before that.
    pace: f64,
    /// How often a run with fetching has been quicker than the one after it.
    wins: u32,
}

impl Trial {
    /// A run begins. Says whether to fetch in it.
    fn next(&mut self, size: usize, now: impl FnOnce() -> Instant) -> bool {
        let turn = self.runs % PERIOD;
        self.runs = self.runs.wrapping_add(1);
        if turn <= TRIAL {
            let now = now();
            let pace = self.began.map_or(0.0, |(then, size)| (now - then).as_secs_f64() / size as f64);
            self.wins = if turn == 0 { 0 } else { self.wins + u32::from(turn.is_multiple_of(2) && self.pace < pace) };
            (self.began, self.pace) = (Some((now, size)), pace);
        }
        if turn < TRIAL { turn.is_multiple_of(2) } else { self.wins > TRIAL / 4 }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Note {
    table: *const Table,
    /// The key's hash, and later the address of its entry.
    key: usize,
    shape: Shape,
}

/// What is worth fetching of an entry.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Shape {
    size: u32,
    /// Where its first list or ring lies, with the lowest bit set for a ring; or 0, where the key is.
    list: u16,
    stride: u16,
}

impl Shape {
    pub fn of(entry: Type) -> Shape {
        fn first_list(ty: Type, at: usize) -> Option<(usize, Type)> {
            match (ty.kind(), ty.repr()) {
                (Kind::Ring(element), _) => Some((at | 1, *element)),
                (_, Repr::List(element)) => Some((at, *element)),
                _ => ty.fields().iter().find_map(|field| first_list(field.ty, at + field.offset)),
            }
        }
        let small = |(at, element): (usize, Type)| u16::try_from(at).ok().zip(u16::try_from(element.size()).ok());
        let (list, stride) = first_list(entry, 0).and_then(small).unwrap_or_default();
        Shape { size: entry.size() as u32, list, stride }
    }

    pub fn bits(self) -> u64 {
        u64::from(self.size) | u64::from(self.list) << 32 | u64::from(self.stride) << 48
    }

    /// From how many entries on a table is worth fetching from.
    pub fn fewest_entries(self) -> usize {
        FEWEST_BYTES / (self.size as usize + 12 + if self.list > 0 { 2 * LINE } else { 0 })
    }
}

#[inline(always)]
fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch has no effect on memory, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

impl Ahead {
    /// So many tuples are looked at together, and each may leave so many notes.
    pub const TUPLES: usize = 64;
    pub const NOTES: usize = 8;
    pub const ROOM: usize = Ahead::TUPLES * Ahead::NOTES;
    pub const FIRST: usize = std::mem::offset_of!(Ahead, notes);
    pub const STRIDE: usize = size_of::<Note>();

    pub(crate) fn new() -> Ahead {
        let none = Note { table: std::ptr::null(), key: 0, shape: Shape::default() };
        Ahead { count: Cell::new(0), notes: std::array::from_fn(|_| Cell::new(none)), trial: Cell::default() }
    }

    /// A run of many tuples begins, whose size is in any unit. Says whether to look ahead in it.
    pub fn pays(&self, size: usize) -> bool {
        let mut trial = self.trial.get();
        (trial.next(size, Instant::now), self.trial.set(trial)).0
    }

    /// Fetches what has been noted, and says whether there was anything.
    ///
    /// # Safety
    /// The tables are live and as they were when they were noted. None is empty, and each has entries of its shape.
    pub(crate) unsafe fn fetch(&self) -> bool {
        let notes = &self.notes[..self.count.take().min(Ahead::ROOM)];
        // SAFETY: as the caller promises. `likely` gives the position of a live entry.
        unsafe {
            notes.iter().map(Cell::get).for_each(|note| prefetch((*note.table).home(note.key as u32)));
            for cell in notes {
                let (note, table) = (cell.get(), &*cell.get().table);
                let (position, size) = (table.likely(note.key as u32), note.shape.size as usize);
                let entry = table.entries.data.add(position * size);
                prefetch(entry);
                prefetch(entry.wrapping_add(size.min(2 * LINE)).wrapping_sub(1));
                if size > LINE {
                    prefetch(entry.add(LINE));
                }
                table.needed_to_remove(note.key as u32).into_iter().flatten().for_each(prefetch);
                cell.set(Note { key: entry.expose_provenance(), ..note });
            }
            for Note { key, shape, .. } in notes.iter().map(Cell::get).filter(|note| note.shape.list > 0) {
                let list = std::ptr::with_exposed_provenance::<usize>(key + usize::from(shape.list & !1));
                let data = std::ptr::without_provenance::<u8>(*list);
                // A ring has its head and its count after its list, whose length is a power of two.
                let ends = match shape.list & 1 {
                    0 => [0, *list.add(1)],
                    _ => [*list.add(2) + 1, *list.add(2) + *list.add(3)].map(|at| at & (*list.add(1)).wrapping_sub(1)),
                };
                prefetch(data.wrapping_sub(HEADER));
                ends.into_iter().for_each(|at| prefetch(data.wrapping_add(at * usize::from(shape.stride))));
            }
        }
        !notes.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn each_trial_chooses_the_quicker_way() {
        let (mut trial, mut now) = (Trial::default(), Instant::now());
        for (with, without) in [(3, 4), (5, 4), (1, 2)] {
            let mut run = |number: u32| {
                let size = 1 + number % 7;
                let fetches = trial.next(size as usize, || now);
                now += Duration::from_micros(if fetches { with } else { without }) * size;
                fetches
            };
            let choices: Vec<_> = (0..PERIOD).map(&mut run).collect();
            assert!(choices[TRIAL as usize..].iter().all(|fetches| *fetches == (with < without)));
        }
    }
}
