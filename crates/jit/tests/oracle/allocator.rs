//! An allocator that makes leaks countable, and a use after free show as a wrong value.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Watchful;

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

/// The bytes that `body` allocated on this thread and did not free.
pub fn leaked_by(body: impl FnOnce()) -> isize {
    let before = LIVE_BYTES.get();
    body();
    LIVE_BYTES.get() - before
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: the block is the caller's until it is freed.
        unsafe {
            block.write_bytes(0xdd, layout.size());
            System.dealloc(block, layout);
        }
    }
}
