//! The error log. Its own errors have no message, which would change the log.

use std::ffi::{CStr, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{fs, ptr};

use cuda_sys::driver::*;

use super::convert::{Address, Out, set_optional, store_text};
use crate::error::{Error, Result};
use crate::runtime::log;

super::entry_points! {
    cuLogsCurrent => current(out, flags),
    cuLogsDumpToMemory => dump_to_memory(iterator, buffer, size, flags),
    cuLogsDumpToFile => dump_to_file(iterator, path, flags),
    cuLogsRegisterCallback => register(callback, data, out),
    cuLogsUnregisterCallback => unregister(handle),
}

fn check_reserved(flags: c_uint) -> Result {
    if flags == 0 { Ok(()) } else { Err(Error::INVALID_VALUE) }
}

fn current(out: Out<CUlogIterator>, flags: c_uint) -> Result {
    check_reserved(flags).and_then(|()| out.set(log::end()))
}

/// The iterator advances only if `write` succeeds.
fn dump(iterator: Option<&mut CUlogIterator>, room: usize, write: impl FnOnce(&str) -> Result) -> Result {
    let (text, end) = log::read(iterator.as_deref().copied().unwrap_or(0), room)?;
    write(&text)?;
    if let Some(iterator) = iterator {
        *iterator = end;
    }
    Ok(())
}

unsafe fn dump_to_memory(
    iterator: *mut CUlogIterator,
    buffer: *mut c_char,
    size: *mut usize,
    flags: c_uint,
) -> Result {
    check_reserved(flags)?;
    // SAFETY: the caller vouches for the iterator and the size, and for that much room.
    unsafe {
        let size = size.as_mut().ok_or(Error::INVALID_VALUE)?;
        let room = std::mem::take(size);
        dump(iterator.as_mut(), room.saturating_sub(1), |text| {
            store_text(buffer, room, text).map(|_| *size = text.len())
        })
    }
}

unsafe fn dump_to_file(iterator: *mut CUlogIterator, path: &CStr, flags: c_uint) -> Result {
    check_reserved(flags)?;
    let write =
        |text: &str| fs::write(OsStr::from_bytes(path.to_bytes()), text).or(Err(Error::INVALID_VALUE));
    // SAFETY: the caller vouches for the iterator.
    dump(unsafe { iterator.as_mut() }, usize::MAX, write)
}

unsafe fn register(
    callback: CUlogsCallback,
    Address(data): Address,
    out: Option<Out<CUlogsCallbackHandle>>,
) -> Result {
    let callback = callback.ok_or(Error::INVALID_VALUE)?;
    let id = log::listen(move |line| {
        let (length, mut line) = (line.count_bytes(), line.into_bytes_with_nul());
        // SAFETY: the program gave this function to be called with this data.
        unsafe {
            callback(data as *mut c_void, CUlogLevel::CU_LOG_LEVEL_ERROR, line.as_mut_ptr().cast(), length)
        }
    });
    set_optional(out, ptr::without_provenance_mut(id as usize))
}

fn unregister(Address(handle): Address) -> Result {
    log::stop_listening(handle)
}
