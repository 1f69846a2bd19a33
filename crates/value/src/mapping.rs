//! An allocator that gives each large block a mapping of its own.
//!
//! Such a block grows by moving its pages, so a large table is never copied and leaves no smaller copies of itself behind.

use std::alloc::{GlobalAlloc, Layout};

/// Leaves all other blocks to the allocator within, as it does every block on systems that cannot move pages.
pub struct Mapping<A>(pub A);

const HUGE_PAGE: usize = 2 << 20;

fn is_mapped(size: usize, align: usize) -> bool {
    cfg!(target_os = "linux") && size >= 2 * HUGE_PAGE && align <= 4096
}

/// The kernel aligns a mapping for huge pages only if it is a whole number of them.
fn length(size: usize) -> usize {
    size.next_multiple_of(HUGE_PAGE)
}

fn or_null(address: *mut libc::c_void) -> *mut u8 {
    if address == libc::MAP_FAILED { std::ptr::null_mut() } else { address.cast() }
}

#[cold]
fn map(size: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and the advice changes none of its bytes.
    unsafe {
        let block = or_null(libc::mmap(std::ptr::null_mut(), length(size), access, kind, -1, 0));
        #[cfg(target_os = "linux")]
        if !block.is_null() {
            libc::madvise(block.cast(), length(size), libc::MADV_HUGEPAGE);
        }
        block
    }
}

impl<A: GlobalAlloc> Mapping<A> {
    /// # Safety
    /// As for [`GlobalAlloc::realloc`].
    #[cold]
    unsafe fn resize_large(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live, and its layout says where it came from.
        unsafe {
            #[cfg(target_os = "linux")]
            if is_mapped(old.size().min(size), old.align()) {
                return or_null(libc::mremap(block.cast(), length(old.size()), length(size), libc::MREMAP_MAYMOVE));
            }
            let new = self.alloc(Layout::from_size_align_unchecked(size, old.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, old.size().min(size));
                self.dealloc(block, old);
            }
            new
        }
    }
}

// SAFETY: a block's layout alone decides who has it. A mapping starts as zeros, on a page's boundary.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Mapping<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        if is_mapped(layout.size(), layout.align()) { map(layout.size()) } else { unsafe { self.0.alloc(layout) } }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match is_mapped(layout.size(), layout.align()) {
            true => map(layout.size()),
            // SAFETY: as the caller promises.
            false => unsafe { self.0.alloc_zeroed(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe {
            match is_mapped(layout.size(), layout.align()) {
                true => _ = libc::munmap(block.cast(), length(layout.size())),
                false => self.0.dealloc(block, layout),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        unsafe {
            match is_mapped(old.size().max(size), old.align()) {
                true => self.resize_large(block, old, size),
                false => self.0.realloc(block, old, size),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_across_the_limit() {
        let (allocator, limit) = (Mapping(std::alloc::System), 2 * HUGE_PAGE);
        let layout = |size| Layout::from_size_align(size, 8).unwrap();
        let sizes = [limit, 3 * limit + 1, limit + 1, limit - 1, 100, limit, limit + 7, 5];
        // SAFETY: each access lies within the block's size at the time.
        unsafe {
            let mut block = allocator.alloc_zeroed(layout(sizes[0]));
            for (round, pair) in (0..).zip(sizes.windows(2)) {
                let kept = pair[0].min(pair[1]);
                block = allocator.realloc(block, layout(pair[0]), pair[1]);
                assert!(std::slice::from_raw_parts(block, kept) == vec![round; kept], "{pair:?}");
                block.write_bytes(round + 1, pair[1]);
            }
            allocator.dealloc(block, layout(5));
        }
    }
}
