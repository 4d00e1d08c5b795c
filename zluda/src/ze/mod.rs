//! Owning wrappers of Level Zero's objects.
//!
//! They free what they own and enforce the specification's threading rules: a call that must not overlap
//! another on the same handle takes `&mut self`. They do not know when the device is done with an object;
//! that is the job of [`crate::runtime`].

mod device;
mod driver;
mod event;
mod list;
mod memory;
mod module;
mod virtual_memory;

use std::ffi::c_char;
use std::{fmt, ptr};

use level_zero_sys::{ze_result_t, ze_structure_type_t as Type};

pub use device::Device;
pub use driver::{Driver, Wanted};
pub use event::{Event, EventPool};
pub use list::{CommandList, Priority, Strided};
pub use memory::{HostMemory, Memory, MemoryAccess};
pub use module::{BuildError, Format, Kernel};
pub use virtual_memory::{Mapping, PhysicalMemory, Reservation, page_bytes};

/// A call that failed.
#[derive(Clone, Copy, Debug)]
pub struct Error {
    pub function: &'static str,
    pub result: ze_result_t,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} returned {:#x}", self.function, self.result.0)
    }
}

/// Calls a function of a [`LevelZero`](level_zero_sys::LevelZero), and names it if it fails.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::ze::check(stringify!($function), $api.$function($($argument),*))
    };
}
use call;

fn check(function: &'static str, result: ze_result_t) -> Result<()> {
    if result == ze_result_t::ZE_RESULT_SUCCESS { Ok(()) } else { Err(Error { function, result }) }
}

/// Whether a wait with a time limit saw what it waited for.
fn is_ready(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(Error { result: ze_result_t::ZE_RESULT_NOT_READY, .. }) => Ok(false),
        other => other.map(|()| true),
    }
}

/// Runs a query twice: for the count of items, then for the items.
fn enumerate<T: Clone>(blank: T, query: impl Fn(&mut u32, *mut T) -> Result<()>) -> Result<Vec<T>> {
    let mut count = 0;
    query(&mut count, ptr::null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        query(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A handle that may move between threads. Its wrapper decides which calls may overlap.
#[derive(Clone, Copy, Debug)]
struct Raw<P>(P);

// SAFETY: no Level Zero object is tied to the thread that made it.
unsafe impl<T> Send for Raw<*mut T> {}
// SAFETY: sharing the handle's value is harmless; calls that need exclusion take `&mut` of the wrapper.
unsafe impl<T> Sync for Raw<*mut T> {}

impl<T> Raw<*mut T> {
    /// The handle that `create` writes.
    fn create(create: impl FnOnce(&mut *mut T) -> Result<()>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        create(&mut handle).map(|()| Self(handle))
    }
}
