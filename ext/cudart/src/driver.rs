//! Calls into libcuda, and the program's pointers.

use cuda_sys::driver::CUresult;
use cuda_sys::runtime::cudaError_t;

use crate::error::{INVALID_VALUE, Result};

/// Calls a function of the driver API and turns its status into a `Result`.
///
/// A pointer argument must be to a local, or one that the program gave us for the same purpose.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the driver looks handles up, and the pointers are as this macro demands.
        $crate::driver::check(unsafe { cuda_sys::driver::linked::$function($($argument),*) })
    };
}

/// Implements runtime functions that are one driver call in the current context, or `without context`.
macro_rules! forward {
    (@ $prepare:ident $($($name:ident)|+ ($($parameter:ident),*) => $function:ident $arguments:tt),* $(,)?) => {
        c_api::implement! {$(
            $($name)|+ => |$($parameter),*| {
                $crate::context::$prepare()?;
                driver!($function $arguments)
            }
        ),*}
    };
    (without context $($functions:tt)*) => { forward! { @ initialize $($functions)* } };
    ($($functions:tt)*) => { forward! { @ enter $($functions)* } };
}

/// The two APIs give the same number to the same error.
pub fn check(status: CUresult) -> Result<()> {
    match cudaError_t(status.0) {
        cudaError_t::cudaSuccess => Ok(()),
        error if error.name().is_some() => Err(error),
        _ => Err(cudaError_t::cudaErrorUnknown),
    }
}

/// The value that a driver call writes through a pointer.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// Writes `value()` to an output parameter. Null is an error, found before any work is done.
///
/// # Safety
///
/// `place` must be null or writable.
pub unsafe fn store<T>(place: *mut T, value: impl FnOnce() -> Result<T>) -> Result<()> {
    if place.is_null() {
        return Err(INVALID_VALUE);
    }
    let value = value()?;
    // SAFETY: the caller vouches for it.
    unsafe { place.write_unaligned(value) };
    Ok(())
}

/// Reads an input parameter.
///
/// # Safety
///
/// `place` must be null or readable.
pub unsafe fn load<T: Copy>(place: *const T) -> Result<T> {
    // SAFETY: the caller vouches for it.
    if place.is_null() { Err(INVALID_VALUE) } else { Ok(unsafe { place.read_unaligned() }) }
}

/// Implements runtime functions that compute a value for their first parameter.
macro_rules! getters {
    ($($($name:ident)|+ ($($parameter:ident),*) => $value:expr),* $(,)?) => {
        c_api::implement! {$(
            $($name)|+ => |place $(, $parameter)*| {
                let value = || $value;
                // SAFETY: the program passes a place for the result.
                unsafe { $crate::driver::store(place, value) }
            }
        ),*}
    };
}
