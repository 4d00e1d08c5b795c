//! The memory behind an allocation.

use std::alloc::{self, Layout};

use super::guard;
use super::pages::HOST_PAGE_BYTES;

/// Blocks start and end on a multiple of this, so that no two share a cache line or a vector.
const GRANULE_BYTES: usize = 256;
const HUGE_PAGE_BYTES: usize = 2 << 20;

pub struct Block {
    address: usize,
    layout: Layout,
    guarded: bool,
}

impl Block {
    /// Allocates a block, which the host cannot touch if it is `guarded`.
    pub fn new(size: usize, alignment: usize, guarded: bool) -> Option<Self> {
        let huge = size >= HUGE_PAGE_BYTES;
        let granule = if guarded || huge { HOST_PAGE_BYTES } else { GRANULE_BYTES };
        let layout = Layout::from_size_align(size.max(1), alignment.max(granule)).ok()?.pad_to_align();
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            return None;
        }
        let address = start.expose_provenance();
        // SAFETY: either call needs whole pages of our own, which the granule gives it.
        unsafe {
            if huge {
                libc::madvise(start.cast(), layout.size(), libc::MADV_HUGEPAGE);
            }
            if guarded {
                guard::add(address, layout.size());
            }
        }
        Some(Self { address, layout, guarded })
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.guarded {
            guard::remove(self.address);
        }
        // SAFETY: the block came from `alloc` with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}
