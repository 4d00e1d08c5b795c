//! The memory behind an allocation. It shares no page with the program's heap, whose pages may be imported.

use std::alloc::{self, Layout};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::guard;
use super::pages::HOST_PAGE_BYTES;

/// Blocks start and end on a multiple of this, so that no two share a cache line or a vector.
const GRANULE_BYTES: usize = 256;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The page that small blocks are cut from, and how much of it is taken.
static OPEN_PAGE: Mutex<(Weak<Pages>, usize)> = Mutex::new((Weak::new(), 0));

pub struct Block {
    pages: Arc<Pages>,
    offset: usize,
}

impl Block {
    /// Allocates a block, which the host cannot touch if it is `guarded`.
    pub fn new(size: usize, alignment: usize, guarded: bool) -> Option<Self> {
        let layout = Layout::from_size_align(size.max(1), alignment.max(GRANULE_BYTES)).ok()?.pad_to_align();
        if guarded || layout.size() >= HOST_PAGE_BYTES {
            return Some(Self { pages: Pages::new(layout, guarded)?, offset: 0 });
        }
        let mut open = OPEN_PAGE.lock();
        let offset = open.1.next_multiple_of(layout.align());
        let block = match open.0.upgrade() {
            Some(pages) if offset + layout.size() <= HOST_PAGE_BYTES => Self { pages, offset },
            _ => Self { pages: Pages::new(layout, false)?, offset: 0 },
        };
        *open = (Arc::downgrade(&block.pages), block.offset + layout.size());
        Some(block)
    }

    pub fn address(&self) -> usize {
        self.pages.address + self.offset
    }
}

struct Pages {
    address: usize,
    layout: Layout,
    guarded: bool,
}

impl Pages {
    fn new(layout: Layout, guarded: bool) -> Option<Arc<Self>> {
        let layout = layout.align_to(HOST_PAGE_BYTES).ok()?.pad_to_align();
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            return None;
        }
        let address = start.expose_provenance();
        // SAFETY: either call needs whole pages of our own.
        unsafe {
            if layout.size() >= HUGE_PAGE_BYTES {
                libc::madvise(start.cast(), layout.size(), libc::MADV_HUGEPAGE);
            }
            if guarded {
                guard::add(address, layout.size());
            }
        }
        Some(Arc::new(Self { address, layout, guarded }))
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.guarded {
            guard::remove(self.address);
        }
        // SAFETY: the pages came from `alloc` with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}
