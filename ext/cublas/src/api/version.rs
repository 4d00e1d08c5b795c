//! Versions, and the texts of status codes.

use std::ffi::{CStr, c_char, c_int};

use crate::argument::Argument;
use crate::error::{Error, Result};
use crate::sys::{ERROR_NAMES, cublasStatus_t as Status, libraryPropertyType};

#[repr(C)]
struct Release {
    /// Major, minor and patch level.
    version: [c_int; 3],
    runtime: usize,
}

#[unsafe(export_name = "cublas_release_12")]
static RELEASE_12: Release = Release { version: [12, 9, 1], runtime: 12090 };
#[unsafe(export_name = "cublas_release_13")]
static RELEASE_13: Release = Release { version: [13, 3, 0], runtime: 13020 };

unsafe extern "C" {
    /// Each library's linker script makes this one of the two.
    #[link_name = "cublas_release"]
    safe static RELEASE: Release;
}

const UNKNOWN: &CStr = c"<unknown>";

c_api::implement! {
    cublasGetVersion_v2 => |_handle, out| answer(out, version()),
    cublasLtGetVersion => || Ok(version() as usize),
    cublasGetCudartVersion | cublasLtGetCudartVersion => || Ok(RELEASE.runtime),
    cublasGetProperty | cublasLtGetProperty => |which, out| answer(out, property(which)?),
    cublasGetStatusName | cublasLtGetStatusName => |status| Ok(name(status)),
    cublasGetStatusString | cublasLtGetStatusString => |status| Ok(description(status)),
}

fn answer(out: *mut c_int, value: c_int) -> Result {
    // SAFETY: only the functions above call this, with the program's place for the result.
    unsafe { out.accept() }.set(value)
}

fn version() -> c_int {
    RELEASE.version.iter().fold(0, |number, part| number * 100 + part)
}

fn property(which: libraryPropertyType) -> Result<c_int> {
    let part = RELEASE.version.get(which.0 as usize).copied();
    part.ok_or_else(|| Error::invalid(format_args!("{} is no property", which.0)))
}

fn name(status: Status) -> *const c_char {
    ERROR_NAMES.iter().find(|(code, _)| *code == status).map_or(UNKNOWN, |(_, name)| name).as_ptr()
}

fn description(status: Status) -> *const c_char {
    let text = match status {
        Status::CUBLAS_STATUS_SUCCESS => c"success",
        Status::CUBLAS_STATUS_NOT_INITIALIZED => c"the handle or the driver is not initialized",
        Status::CUBLAS_STATUS_ALLOC_FAILED => c"memory could not be allocated",
        Status::CUBLAS_STATUS_INVALID_VALUE => c"an argument is invalid",
        Status::CUBLAS_STATUS_MAPPING_ERROR => c"a copy to or from the device failed",
        Status::CUBLAS_STATUS_EXECUTION_FAILED => c"the work could not be run on the device",
        Status::CUBLAS_STATUS_INTERNAL_ERROR => c"an internal error occurred",
        Status::CUBLAS_STATUS_NOT_SUPPORTED => c"the function or these types are not supported",
        // We never return the others.
        _ => return name(status),
    };
    text.as_ptr()
}
