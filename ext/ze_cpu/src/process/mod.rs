//! Living in somebody else's process: its exit, its signal handlers and its threads.

pub mod exit;
pub mod forked_exit;
pub mod signals;
pub mod threads;

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The file of the loaded library that holds `address`.
pub fn library_at(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` does not follow `address`, and on success fills `info`, with a C string as the name.
    unsafe {
        (libc::dladdr(address, info.as_mut_ptr()) != 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into())
    }
}
