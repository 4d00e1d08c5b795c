//! Versions, the profiler, and the way to the driver's own functions.

use std::ffi::{c_char, c_void};

use cuda_sys::driver::CUdriverProcAddress_flags;
use cuda_sys::runtime::*;

use crate::error::Result;

getters! {
    cudaRuntimeGetVersion() => Ok(CUDART_VERSION as _),
}

forward! {
    cudaProfilerStart() => cuProfilerStart(),
    cudaProfilerStop() => cuProfilerStop(),
}

c_api::implement! {
    cudaDriverGetVersion => |version| driver!(cuDriverGetVersion(version)),
    cudaGetDriverEntryPoint => driver_entry_point,
}

unsafe fn driver_entry_point(
    name: *const c_char,
    function: *mut *mut c_void,
    flags: u64,
    status: *mut cudaDriverEntryPointQueryResult,
    default_stream: cudaStream_t,
) -> Result<()> {
    let flags = match flags {
        0 if default_stream == cudaStreamPerThread => {
            CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0.into()
        }
        _ => flags,
    };
    driver!(cuGetProcAddress_v2(name, function, CUDART_VERSION as _, flags, status.cast()))
}
