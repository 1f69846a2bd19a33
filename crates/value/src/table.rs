//! The hash table behind sets, maps and keyed state.
//!
//! Entries lie in a list in the order of their insertion, and removing one moves the last into its place. So the
//! order depends on the operations alone: not on the hash, the process or a restore. Generated code probes and appends inline.

use crate::list::RawList;
use crate::{Equality, Ref, hash, memory};
use splume_types::Type;

/// With so many slots, at most a quarter are used and not a half. They still fit the cache, and so the cost of a look-up
/// is mostly that of a collision, which the processor cannot predict.
const SPARSE: std::ops::RangeInclusive<usize> = 16..=16_384;

#[repr(C)]
pub struct Table {
    pub(crate) count: usize,
    pub(crate) entries: RawList,
    /// Open addressing with linear probing. A slot is zero, or an entry's position plus one in the bits of `mask`
    /// and the rest of its hash in the others.
    slots: *mut u32,
    mask: u32,
    has_removed: bool,
    /// How many entries fit before anything must grow.
    room: usize,
    /// The hash of each entry, and a place for that of each one that there is room for; and their address.
    hashes: Vec<u32>,
    first_hash: *mut u32,
    storage: Vec<u32>,
}

/// Passes the commonest sizes as constants, so that so many bytes are written with no call.
#[inline(always)]
fn with_size(size: usize, write: impl Fn(usize)) {
    match size {
        16 => write(16),
        24 => write(24),
        32 => write(32),
        48 => write(48),
        _ => write(size),
    }
}

impl Table {
    pub const COUNT: usize = std::mem::offset_of!(Table, count);
    pub const ENTRIES: usize = std::mem::offset_of!(Table, entries.data);
    pub const LEN: usize = std::mem::offset_of!(Table, entries.len);
    pub const SLOTS: usize = std::mem::offset_of!(Table, slots);
    pub const MASK: usize = std::mem::offset_of!(Table, mask);
    pub const ROOM: usize = std::mem::offset_of!(Table, room);
    pub const HASHES: usize = std::mem::offset_of!(Table, first_hash);

    fn create(entries: RawList, mut hashes: Vec<u32>, mut storage: Vec<u32>) -> *mut Table {
        let (slots, mask, first_hash) = (storage.as_mut_ptr(), storage.len() as u32 - 1, hashes.as_mut_ptr());
        let table = Table { count: 1, entries, slots, mask, has_removed: false, room: 0, hashes, first_hash, storage };
        Box::into_raw(Box::new(table))
    }

    /// Gives a table with the same entries that the caller alone holds, in exchange for its count of `table`.
    ///
    /// # Safety
    /// `table` is null, or live with entries of this type.
    #[inline]
    pub(crate) unsafe fn own(table: *mut Table, entry: Type) -> *mut Table {
        // SAFETY: as the caller promises.
        unsafe { if table.as_ref().is_some_and(|it| it.count == 1) { table } else { Table::fresh(table, entry) } }
    }

    /// # Safety
    /// `table` is null, or shared and live with entries of this type.
    #[cold]
    unsafe fn fresh(table: *mut Table, entry: Type) -> *mut Table {
        // SAFETY: as the caller promises.
        match unsafe { table.as_mut() } {
            None => Table::create(RawList { data: std::ptr::null_mut(), len: 0 }, Vec::new(), vec![0; 8]),
            Some(shared) => {
                shared.count -= 1;
                let mut entries = RawList { data: shared.entries.data, len: shared.entries.len };
                // SAFETY: with a second count, reserving copies the entries.
                unsafe {
                    entries.retain();
                    entries.reserve(entry, 0);
                }
                Table::create(entries, shared.hashes[..shared.entries.len].to_vec(), shared.storage.clone())
            }
        }
    }

    /// # Safety
    /// The count has fallen to zero, and the entries are of this type.
    pub(crate) unsafe fn free(table: *mut Table, entry: Type) {
        // SAFETY: tables are boxed, and own their list.
        unsafe {
            let table = Box::from_raw(table);
            if table.entries.was_last() {
                table.entries.free(entry);
            }
        }
    }

    /// The first slot from the home of `hash` that passes `test`. There must be one.
    #[inline]
    fn probe(&self, hash: u32, mut test: impl FnMut(u32) -> bool) -> usize {
        let mut at = hash & self.mask;
        while !test(self.storage[at as usize]) {
            at = (at + 1) & self.mask;
        }
        at as usize
    }

    #[inline(always)]
    pub(crate) fn home(&self, hash: u32) -> *const u32 {
        self.slots.wrapping_add((hash & self.mask) as usize)
    }

    /// The position of an entry that most likely has this hash, or else 0. It takes no branch.
    #[inline(always)]
    pub(crate) fn likely(&self, hash: u32) -> usize {
        let pick = |later: u32, step: u32| {
            // SAFETY: the mask keeps the address among the slots.
            let slot = unsafe { *self.home(hash.wrapping_add(step)) };
            std::hint::select_unpredictable(slot ^ hash <= self.mask, slot, later)
        };
        (([2, 1, 0].into_iter().fold(0, pick) & self.mask) as usize).saturating_sub(1)
    }

    /// What else the removal of an entry would read, if entries leave this table: its hash, and those of its neighbours.
    #[inline(always)]
    pub(crate) fn needed_to_remove(&self, hash: u32) -> Option<[*const u32; 3]> {
        let own = |step: u32| {
            // SAFETY: the mask keeps the address among the slots.
            let slot = unsafe { *self.home(hash.wrapping_add(step)) };
            self.hashes.as_ptr().wrapping_add(((slot & self.mask) as usize).saturating_sub(1))
        };
        self.has_removed.then(|| [own(0), own(1), own(2)])
    }

    fn link(&mut self, index: usize) {
        let hash = self.hashes[index];
        let free = self.probe(hash, |slot| slot == 0);
        self.storage[free] = hash & !self.mask | (index as u32 + 1);
    }

    fn slot_of(&self, index: usize) -> usize {
        self.probe(self.hashes[index], |slot| slot & self.mask == index as u32 + 1)
    }

    /// # Safety
    /// The entries are of this type, and `key` is of their key's.
    pub(crate) unsafe fn find(&self, entry: Type, key: Ref) -> Option<usize> {
        let hash = hash::table_hash(key);
        let index = |slot: u32| (slot & self.mask) as usize - 1;
        // SAFETY: a slot in use names a live entry, which starts with its key.
        let key_at = |slot| unsafe { Ref::new(key.ty(), self.entries.data.add(index(slot) * entry.size())) };
        let fits = |slot: u32| (slot ^ hash) & !self.mask == 0 && key_at(slot).equals(key, Equality::Key);
        let slot = self.storage[self.probe(hash, |slot| slot == 0 || fits(slot))];
        (slot != 0).then(|| index(slot))
    }

    /// Adds an entry of all zeros under `hash`, for the caller to write the key to.
    ///
    /// # Safety
    /// The caller alone holds the table, whose entries are of this type.
    #[inline]
    pub(crate) unsafe fn append(&mut self, entry: Type, hash: u32) -> *mut u8 {
        let index = self.entries.len;
        // SAFETY: there is room for one more entry, and zeros are a value of every type.
        unsafe {
            if index >= self.room {
                self.grow(entry);
            }
            self.hashes[index] = hash;
            self.link(index);
            self.entries.len += 1;
            let added = self.entries.data.add(index * entry.size());
            with_size(entry.size(), |size| added.write_bytes(0, size));
            added
        }
    }

    /// # Safety
    /// As for [`Table::append`].
    #[cold]
    unsafe fn grow(&mut self, entry: Type) {
        let count = self.entries.len;
        let most = |slots: usize| if SPARSE.contains(&slots) { slots / 4 } else { slots / 2 };
        while count >= most(self.storage.len()) {
            self.storage = vec![0; 2 * self.storage.len()];
            self.mask = u32::try_from(self.storage.len() - 1).expect("a table has under 2^31 entries");
            (0..count).for_each(|earlier| self.link(earlier));
            self.slots = self.storage.as_mut_ptr();
        }
        self.room = most(self.storage.len()).min((2 * count).max(1));
        self.hashes.resize(self.room, 0);
        self.first_hash = self.hashes.as_mut_ptr();
        // SAFETY: as the caller promises.
        unsafe { self.entries.reserve(entry, self.room - count) };
    }

    /// # Safety
    /// The caller alone holds the table, whose entries are of this type, and `index` names one.
    pub(crate) unsafe fn remove(&mut self, entry: Type, index: usize) {
        // Later slots of the run move back into the hole, unless that would put them before their home.
        let mask = self.mask as usize;
        self.has_removed = true;
        let mut hole = self.slot_of(index);
        let mut next = (hole + 1) & mask;
        while self.storage[next] != 0 {
            let home = self.hashes[(self.storage[next] as usize & mask) - 1] as usize;
            if next.wrapping_sub(home) & mask >= next.wrapping_sub(hole) & mask {
                self.storage[hole] = self.storage[next];
                hole = next;
            }
            next = (next + 1) & mask;
        }
        self.storage[hole] = 0;
        let last = self.entries.len - 1;
        if index != last {
            let moved = self.slot_of(last);
            self.storage[moved] = self.storage[moved] & !self.mask | (index as u32 + 1);
        }
        self.hashes[index] = self.hashes[last];
        self.entries.len = last;
        // SAFETY: both positions hold live entries, and the last is forgotten once it has moved.
        unsafe {
            let at = |index: usize| self.entries.data.add(index * entry.size());
            if entry.is_counted() {
                memory::release(entry, at(index));
            }
            with_size(entry.size(), |size| at(index).copy_from(at(last), size));
        }
    }

    /// Whether so little of the table is in use that it is better freed than cleared.
    pub(crate) fn is_sparse(&self) -> bool {
        self.storage.len() > 64 + 16 * self.entries.len
    }

    /// # Safety
    /// The caller alone holds the table, whose entries are of this type.
    pub(crate) unsafe fn clear(&mut self, entry: Type) {
        // SAFETY: the entries are live until here.
        unsafe { memory::release_all(entry, self.entries.data, std::mem::take(&mut self.entries.len)) };
        self.storage.fill(0);
    }
}
