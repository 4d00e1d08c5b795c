//! Error codes, their texts, and each thread's last error.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::fmt::Display;

use cuda_sys::driver::CUresult;
use cuda_sys::runtime::cudaError_t;

use crate::driver::output;

pub type Result<T> = std::result::Result<T, cudaError_t>;

pub const INVALID_VALUE: cudaError_t = cudaError_t::cudaErrorInvalidValue;

const UNRECOGNIZED: &CStr = c"unrecognized error code";

thread_local! {
    static LAST_ERROR: Cell<Result<()>> = const { Cell::new(Ok(())) };
}

pub struct Runtime;

impl c_api::Library for Runtime {
    type Status = cudaError_t;
    type Error = cudaError_t;

    const SUCCESS: cudaError_t = cudaError_t::cudaSuccess;
    const NOT_SUPPORTED: cudaError_t = cudaError_t::cudaErrorNotSupported;
    const PANICKED: cudaError_t = cudaError_t::cudaErrorUnknown;

    fn failed(_function: &'static str, error: cudaError_t) -> cudaError_t {
        error
    }

    fn name(status: cudaError_t) -> Option<&'static CStr> {
        status.name()
    }

    #[inline]
    fn around(call: &c_api::Call, body: impl FnOnce() -> cudaError_t) -> cudaError_t {
        let status = body();
        // "Not ready" answers a question; it is no failure.
        let failed = !matches!(status, cudaError_t::cudaSuccess | cudaError_t::cudaErrorNotReady);
        if failed && call.symbol != "cudaGetLastError" {
            LAST_ERROR.set(Err(status));
        }
        status
    }
}

c_api::implement! {
    cudaGetLastError => || LAST_ERROR.replace(Ok(())),
    cudaPeekAtLastError => || LAST_ERROR.get(),
    cudaGetErrorName => |error| Ok(name(error)),
    cudaGetErrorString => |error| Ok(description(error)),
}

/// Says on stderr what the code alone would not.
pub fn explained(error: cudaError_t, message: impl Display) -> cudaError_t {
    c_api::report(message);
    error
}

fn name(error: cudaError_t) -> *const c_char {
    error.name().unwrap_or(UNRECOGNIZED).as_ptr()
}

fn description(error: cudaError_t) -> *const c_char {
    let text = match error {
        cudaError_t::cudaErrorInvalidConfiguration => c"the grid or block size is invalid for this device",
        cudaError_t::cudaErrorInvalidPitchValue => c"the pitch is invalid for this width",
        cudaError_t::cudaErrorInvalidSymbol => c"the symbol is not a device variable",
        cudaError_t::cudaErrorInvalidMemcpyDirection => c"the direction of the copy is invalid",
        cudaError_t::cudaErrorInvalidDeviceFunction => c"the function is not a kernel",
        cudaError_t::cudaErrorMissingConfiguration => c"the kernel was called without <<<grid, block>>>",
        cudaError_t::cudaErrorInsufficientDriver => c"the driver is older than the runtime",
        _ if error.name().is_none() => UNRECOGNIZED,
        // The driver describes the errors that it shares with us. We never return the others.
        _ => return output(|text| driver!(cuGetErrorString(CUresult(error.0), text))).unwrap_or(name(error)),
    };
    text.as_ptr()
}
