//! Versions, the profiler, and the way to the driver's own functions.

use std::ffi::{c_char, c_uint, c_void};

use cuda_sys::driver::CUdriverProcAddress_flags;
use cuda_sys::runtime::*;

use crate::driver::output;
use crate::error::Result;

getters! {
    cudaRuntimeGetVersion() => Ok(CUDART_VERSION as _),
    cudaRuntimeGetVersion_v13() => Ok(v13::CUDART_VERSION as _),
}

forward! {
    cudaProfilerStart() => cuProfilerStart(),
    cudaProfilerStop() => cuProfilerStop(),
}

c_api::implement! {
    cudaDriverGetVersion => |version| driver!(cuDriverGetVersion(version)),
    cudaGetDriverEntryPointByVersion => driver_entry_point,
    cudaGetDriverEntryPoint => |name, function, flags, status, stream| {
        // SAFETY: the program keeps the function's contract.
        unsafe { driver_entry_point(name, function, known_to_driver(CUDART_VERSION)?, flags, status, stream) }
    },
    cudaGetDriverEntryPoint_v13 => |name, function, flags, status, stream| {
        // SAFETY: the program keeps the function's contract.
        unsafe { driver_entry_point(name, function, known_to_driver(v13::CUDART_VERSION)?, flags, status, stream) }
    },
}

/// The driver can be told to report a version below the runtime's.
fn known_to_driver(version: c_uint) -> Result<c_uint> {
    Ok(version.min(output(|driver| driver!(cuDriverGetVersion(driver)))? as c_uint))
}

unsafe fn driver_entry_point(
    name: *const c_char,
    function: *mut *mut c_void,
    version: c_uint,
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
    driver!(cuGetProcAddress_v2(name, function, version as _, flags, status.cast()))
}
