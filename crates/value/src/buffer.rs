//! The counted allocation behind strings and lists: a header, and the data right after it.

use std::alloc::{self, Layout};

#[repr(C)]
pub(crate) struct Header {
    pub count: usize,
    /// In elements.
    pub capacity: usize,
}

pub(crate) const HEADER: usize = size_of::<Header>();

fn layout(capacity: usize, stride: usize) -> Layout {
    let size = capacity.checked_mul(stride).and_then(|bytes| bytes.checked_add(HEADER));
    size.and_then(|size| Layout::from_size_align(size, 8).ok()).expect("a value fits in the address space")
}

/// Returns the data of a new buffer whose count is one.
#[inline]
pub(crate) fn allocate(capacity: usize, stride: usize) -> *mut u8 {
    let layout = layout(capacity, stride);
    // SAFETY: the layout is never empty, and has room for the header.
    unsafe { started(alloc::alloc(layout), layout, capacity) }
}

unsafe fn started(block: *mut u8, layout: Layout, capacity: usize) -> *mut u8 {
    if block.is_null() {
        alloc::handle_alloc_error(layout);
    }
    // SAFETY: the block was just allocated with this layout.
    unsafe {
        block.cast::<Header>().write(Header { count: 1, capacity });
        block.add(HEADER)
    }
}

/// # Safety
/// `data` is a live buffer's, and the reference is dropped before the header is next used.
#[inline]
pub(crate) unsafe fn header<'a>(data: *mut u8) -> &'a mut Header {
    // SAFETY: every buffer's data follows its header.
    unsafe { &mut *data.sub(HEADER).cast() }
}

/// # Safety
/// `data` is a live buffer's, of this stride, whose count is one.
pub(crate) unsafe fn grow(data: *mut u8, capacity: usize, stride: usize) -> *mut u8 {
    let new = layout(capacity, stride);
    // SAFETY: the header gives the layout that the block was allocated with.
    unsafe {
        started(alloc::realloc(data.sub(HEADER), layout(header(data).capacity, stride), new.size()), new, capacity)
    }
}

/// # Safety
/// `data` is a live buffer's, of this stride, and nothing uses it afterwards.
#[inline]
pub(crate) unsafe fn free(data: *mut u8, stride: usize) {
    // SAFETY: the header gives the layout that the block was allocated with.
    unsafe {
        let layout = Layout::from_size_align_unchecked(HEADER + header(data).capacity * stride, 8);
        alloc::dealloc(data.sub(HEADER), layout);
    }
}
