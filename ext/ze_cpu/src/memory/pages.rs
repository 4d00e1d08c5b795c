//! Owning wrappers of `mmap`.

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;

use crate::error::{Error, Result, error};

pub const HOST_PAGE_BYTES: usize = 4096;

const UNBACKED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Each allows all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i32)]
pub enum Protection {
    None = libc::PROT_NONE,
    Read = libc::PROT_READ,
    ReadWrite = libc::PROT_READ | libc::PROT_WRITE,
}

/// Memory without a usable address. It is a shared mapping, which can be mapped again, and not a file, since
/// programs make more of these than they may open files.
pub struct Physical {
    pages: Span,
    pub size: usize,
}

impl Physical {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self {
            pages: Span::map(0, size, libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE)?,
            size,
        })
    }
}

/// Addresses that nothing else in the process will get.
pub struct Span(Range<usize>);

impl Span {
    /// Reserves `size` bytes, at `hint` if that is free.
    pub fn new(hint: usize, size: usize) -> Result<Self> {
        Self::map(hint, size, UNBACKED)
    }

    fn map(hint: usize, size: usize, flags: c_int) -> Result<Self> {
        // SAFETY: without `MAP_FIXED`, no existing mapping is touched.
        let start = unsafe { libc::mmap(hint as *mut c_void, size, libc::PROT_NONE, flags, -1, 0) };
        check(start != libc::MAP_FAILED).map(|()| Self(start.addr()..start.addr() + size))
    }

    pub fn start(&self) -> usize {
        self.0.start
    }

    /// Puts physical memory from an offset behind `range`, or nothing.
    pub fn back(
        &self,
        range: &Range<usize>,
        memory: Option<(&Physical, usize)>,
        protection: Protection,
    ) -> Result {
        let (start, size) = (self.start_of(range), range.len());
        // SAFETY: the range is within the span. With an old size of zero, `mremap` leaves its source as it is.
        let mapped = unsafe {
            match memory {
                Some((Physical { pages, .. }, offset)) => {
                    let source = pages.start_of(&(pages.start() + offset..pages.start() + offset + size));
                    libc::mremap(source, 0, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, start)
                }
                None => libc::mmap(start, size, libc::PROT_NONE, UNBACKED | libc::MAP_FIXED, -1, 0),
            }
        };
        check(mapped != libc::MAP_FAILED).and_then(|()| self.protect(range, protection))
    }

    pub fn protect(&self, range: &Range<usize>, protection: Protection) -> Result {
        // SAFETY: the range is within the span.
        check(unsafe { libc::mprotect(self.start_of(range), range.len(), protection as c_int) } == 0)
    }

    fn start_of(&self, range: &Range<usize>) -> *mut c_void {
        assert!(self.0.start <= range.start && range.end <= self.0.end);
        range.start as *mut c_void
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        // SAFETY: the span owns these addresses.
        unsafe { libc::munmap(self.0.start as *mut c_void, self.0.len()) };
    }
}

pub fn are_mapped(address: usize, size: usize) -> bool {
    // SAFETY: an asynchronous `msync` changes nothing, and fails if the range has a hole.
    unsafe { libc::msync(address as *mut c_void, size, libc::MS_ASYNC) == 0 }
}

fn check(succeeded: bool) -> Result {
    if succeeded { Ok(()) } else { Err(out_of_memory(io::Error::last_os_error())) }
}

fn out_of_memory(cause: io::Error) -> Error {
    error!(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "the system refused virtual memory: {cause}")
}
