//! `libcuda.so.1`: CUDA's driver API on Level Zero.
//!
//! - `api` holds the C entry points, which convert, check and call.
//! - `runtime` holds CUDA's objects and rules.
//! - `ze` holds owning wrappers of Level Zero's objects.

mod api;
mod error;
mod os;
mod runtime;
mod ze;

use std::ffi::CStr;

use cuda_sys::driver::CUresult;

pub struct Driver;

impl c_api::Library for Driver {
    type Status = CUresult;
    type Error = error::Error;

    const SUCCESS: CUresult = CUresult::CUDA_SUCCESS;
    const NOT_SUPPORTED: CUresult = CUresult::CUDA_ERROR_NOT_SUPPORTED;
    const PANICKED: CUresult = CUresult::CUDA_ERROR_UNKNOWN;

    fn failed(function: &'static str, error: error::Error) -> CUresult {
        error.report(function);
        error.code
    }

    fn name(status: CUresult) -> Option<&'static CStr> {
        status.name()
    }

    #[inline]
    fn around(_call: &c_api::Call, body: impl FnOnce() -> CUresult) -> CUresult {
        runtime::exit::watch_this_thread();
        body()
    }

    fn traced() {
        runtime::timeline::write_oldest();
    }
}

c_api::library!(crate::Driver, cuda_sys::driver, cuda_sys::driver_functions);
