//! The buffers in which rows wait to leave a region. Generated code adds a row by itself while there is room.

use std::cell::{Cell, RefCell, RefMut};
use std::mem::offset_of;

/// Before each row: its inlet, and its position in its parcel, as two little-endian `u32`s.
pub const HEADER: usize = 8;
/// At this size a builder leaves every row to the engine, which sends what it has.
pub const FULL: usize = 128 << 10;

pub fn stride(size: usize) -> usize {
    HEADER + size.next_multiple_of(8)
}

/// A batch being filled. Its buffer is kept and never cleared, so a row costs only its own stores.
#[derive(Default)]
#[repr(C)]
pub struct Builder {
    used: Cell<usize>,
    /// How far generated code may fill the buffer, and the buffer's address.
    limit: Cell<usize>,
    data: Cell<usize>,
    buffer: RefCell<Vec<u8>>,
    /// The long strings and the collections that the rows refer to.
    side: RefCell<Vec<u8>>,
}

impl Builder {
    pub const USED: i32 = offset_of!(Builder, used) as i32;
    pub const LIMIT: i32 = offset_of!(Builder, limit) as i32;
    pub const DATA: i32 = offset_of!(Builder, data) as i32;

    pub fn bytes(&self) -> usize {
        self.used.get() + self.side.borrow().len()
    }

    pub fn row_bytes(&self) -> usize {
        self.used.get()
    }

    fn set_limit(&self) {
        let mut buffer = self.buffer.borrow_mut();
        self.data.set(buffer.as_mut_ptr().expose_provenance());
        self.limit.set(buffer.len().min(FULL.saturating_sub(self.side.borrow().len())));
    }

    /// Room for a row's bytes.
    pub fn add(&self, inlet: usize, position: u32, size: usize) -> RefMut<'_, [u8]> {
        let (start, end) = (self.used.get(), self.used.get() + stride(size));
        if end > self.buffer.borrow().len() {
            self.buffer.borrow_mut().resize(2 * end, 0);
        }
        self.used.set(end);
        self.set_limit();
        RefMut::map(self.buffer.borrow_mut(), |buffer| {
            let (header, row) = buffer[start..end].split_at_mut(HEADER);
            header.copy_from_slice(&(u64::from(position) << 32 | inlet as u64).to_le_bytes());
            row
        })
    }

    /// Has `write` append to the side, and says where that starts.
    pub fn attach(&self, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let mut side = self.side.borrow_mut();
        let offset = side.len();
        write(&mut side);
        self.limit.set(self.limit.get().min(FULL.saturating_sub(side.len())));
        offset
    }

    /// The rows and their side.
    pub fn take(&self) -> (Vec<u8>, Vec<u8>) {
        let taken = (self.buffer.borrow()[..self.used.take()].to_vec(), self.side.take());
        self.set_limit();
        taken
    }
}

/// Where an outlet's rows go: to one of `count` builders from `first`, as their key's hash picks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Route {
    pub first: u32,
    pub count: u32,
    pub inlet: u32,
}

/// All of a task's builders.
#[repr(C)]
pub struct Outgoing {
    /// The position of the row last added, and what a row adds to it.
    pub position: Cell<u32>,
    step: u32,
    /// That row's builder.
    current: Cell<usize>,
    /// How many routes there are, their address, and that of the builders.
    raw: [usize; 3],
    routes: Vec<Route>,
    /// The last is never filled, and so never has room.
    builders: Vec<Builder>,
}

impl Outgoing {
    pub const POSITION: i32 = offset_of!(Outgoing, position) as i32;
    pub const STEP: i32 = offset_of!(Outgoing, step) as i32;
    pub const CURRENT: i32 = offset_of!(Outgoing, current) as i32;
    pub const OUTLETS: i32 = offset_of!(Outgoing, raw) as i32;
    pub const ROUTES: i32 = Outgoing::OUTLETS + 8;
    pub const BUILDERS: i32 = Outgoing::OUTLETS + 16;

    /// An outlet with no route leaves every row to the engine.
    pub fn new(builders: usize, routes: impl Iterator<Item = Option<Route>>, numbers_rows: bool) -> Outgoing {
        let is_sound = |route: &Route| route.count > 0 && route.first as usize + route.count as usize <= builders;
        let none = Route { first: builders as u32, count: 1, inlet: 0 };
        let routes: Vec<_> = routes.map(|route| route.filter(is_sound).unwrap_or(none)).collect();
        let builders: Vec<_> = (0..=builders).map(|_| Builder::default()).collect();
        let raw = [routes.len(), routes.as_ptr().expose_provenance(), builders.as_ptr().expose_provenance()];
        Outgoing { position: Cell::new(0), step: numbers_rows.into(), current: Cell::new(0), raw, routes, builders }
    }

    pub fn builders(&self) -> &[Builder] {
        &self.builders[..self.builders.len() - 1]
    }

    /// Room for a row, as generated code would make it.
    pub fn add(&self, builder: usize, inlet: usize, size: usize) -> *mut u8 {
        self.current.set(builder);
        self.position.set(self.position.get().wrapping_add(self.step));
        self.builders()[builder].add(inlet, self.position.get(), size).as_mut_ptr()
    }

    /// The builder of the row last added.
    pub fn current(&self) -> &Builder {
        &self.builders[self.current.get()]
    }
}

impl Default for Outgoing {
    fn default() -> Outgoing {
        Outgoing::new(0, std::iter::empty(), false)
    }
}
