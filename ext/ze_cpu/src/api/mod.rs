//! The C entry points: convert, check, call.
//!
//! Pointers arrive as references or as the types of [`arguments`], which have a pointer's layout and
//! which only a C caller can make. The specification's rules for that caller are what makes them valid.

#![allow(non_snake_case)]

mod arguments;
mod device;
mod driver;
mod event;
mod kernel;
mod list;
mod memory;
mod module;
mod tables;
mod virtual_memory;

use std::cell::Cell;
use std::ffi::c_char;
use std::time::{Duration, Instant};

use level_zero_sys::ze_result_t;

use crate::error::{Result, catching, ensure};

thread_local! {
    /// It has no destructor, so it is still there when the program's destructors run.
    static LAST_ERROR: Cell<[c_char; 1024]> = const { Cell::new([0; _]) };
}

/// Runs the body of an entry point.
fn call(body: impl FnOnce() -> Result) -> ze_result_t {
    let Err(failure) = catching(body) else {
        return ze_result_t::ZE_RESULT_SUCCESS;
    };
    if failure.code != ze_result_t::ZE_RESULT_NOT_READY {
        LAST_ERROR.set(c_array(failure.reason.as_bytes()));
    }
    failure.code
}

/// As much of `text` as fits, with a final NUL.
fn c_array<const N: usize>(text: &[u8]) -> [c_char; N] {
    let mut array = [0; N];
    array[..N - 1].iter_mut().zip(text).for_each(|(to, &from)| *to = from as c_char);
    array
}

/// When a time-out in nanoseconds ends, if ever.
fn deadline(timeout: u64) -> Option<Instant> {
    (timeout != u64::MAX).then(|| Instant::now() + Duration::from_nanos(timeout))
}

fn check_flags(flags: u32, known: u32) -> Result {
    ensure!(flags & !known == 0, ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown flags {:#x}", flags & !known);
    Ok(())
}
