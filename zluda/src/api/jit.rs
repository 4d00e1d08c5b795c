//! The options of the functions that load and link PTX.

use std::ffi::{c_char, c_uint, c_void};
use std::time::Instant;

use cuda_sys::driver::CUjit_option;

use super::convert;
use crate::error::{Error, Result};

/// Where results go, as addresses in the caller's array of values. The other options only tune NVIDIA's
/// compiler.
#[derive(Default)]
pub struct Options {
    info: Log,
    error: Log,
    wall_time: Option<usize>,
}

#[derive(Default)]
struct Log {
    buffer: usize,
    room: usize,
    size_value: Option<usize>,
}

impl Options {
    /// # Safety
    /// Both arrays must have `count` items. The values, and the logs that they name, must outlive the result.
    pub unsafe fn new(count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void) -> Result<Self> {
        let mut all = Self::default();
        // SAFETY: the caller vouches for the arrays.
        let (options, given) =
            unsafe { (convert::slice(options, count as usize)?, convert::slice(values, count as usize)?) };
        for (index, (&option, &value)) in options.iter().zip(given).enumerate() {
            let (place, number) = (Some(values.wrapping_add(index) as usize), value as c_uint as usize);
            match option {
                CUjit_option::CU_JIT_INFO_LOG_BUFFER => all.info.buffer = value as usize,
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER => all.error.buffer = value as usize,
                CUjit_option::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => {
                    (all.info.room, all.info.size_value) = (number, place)
                }
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => {
                    (all.error.room, all.error.size_value) = (number, place);
                }
                CUjit_option::CU_JIT_WALL_TIME => all.wall_time = place,
                CUjit_option::CU_JIT_GLOBAL_SYMBOL_COUNT if number > 0 => {
                    return Err(Error::NOT_SUPPORTED.because(
                        "symbols cannot be bound to host addresses; pass the addresses as parameters",
                    ));
                }
                _ => {}
            }
        }
        Ok(all)
    }

    /// Does the work, and leaves its error and its time where the options say.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let outcome = work();
        let message = outcome.as_ref().err().and_then(|error| error.message.as_deref());
        // SAFETY: the caller of `new` vouched for these places.
        unsafe {
            self.info.write("");
            self.error.write(message.unwrap_or_default());
            if let Some(place) = self.wall_time {
                (place as *mut f32).write(start.elapsed().as_secs_f32() * 1e3);
            }
        }
        outcome
    }
}

impl Log {
    unsafe fn write(&self, text: &str) {
        // SAFETY: the caller vouches for the buffer and for the place of its size.
        unsafe {
            let stored = convert::store_text(self.buffer as *mut c_char, self.room, text).unwrap_or(0);
            if let Some(place) = self.size_value {
                (place as *mut usize).write(if text.is_empty() { 0 } else { stored });
            }
        }
    }
}
