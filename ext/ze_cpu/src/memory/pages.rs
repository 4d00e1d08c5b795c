//! Owning wrappers of `mmap` and `memfd_create`.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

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

/// Memory without an address.
pub struct Physical {
    file: File,
    pub size: usize,
}

impl Physical {
    pub fn new(size: usize) -> Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"ze_cpu".as_ptr(), libc::MFD_CLOEXEC) };
        check(descriptor >= 0)?;
        // SAFETY: the descriptor is open, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(size as u64).map_err(out_of_memory)?;
        Ok(Self { file, size })
    }
}

/// Addresses that nothing else in the process will get.
pub struct Span(Range<usize>);

impl Span {
    /// Reserves `size` bytes, at `hint` if that is free.
    pub fn new(hint: usize, size: usize) -> Result<Self> {
        // SAFETY: without `MAP_FIXED`, no existing mapping is touched.
        let start = unsafe { libc::mmap(hint as *mut c_void, size, libc::PROT_NONE, UNBACKED, -1, 0) };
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
        let (flags, descriptor, offset) = match memory {
            Some((physical, offset)) => (libc::MAP_SHARED, physical.file.as_raw_fd(), offset as i64),
            None => (UNBACKED, -1, 0),
        };
        let (start, flags) = (self.start_of(range), flags | libc::MAP_FIXED);
        // SAFETY: the range is within the span.
        let mapped =
            unsafe { libc::mmap(start, range.len(), protection as c_int, flags, descriptor, offset) };
        check(mapped != libc::MAP_FAILED)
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
