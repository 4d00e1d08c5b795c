//! Start-up, and finding the driver's functions.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr;

use cuda_sys::driver::*;

use super::convert::{Out, check_flags, set_optional};
use crate::error::{Error, Result, require};
use crate::runtime::config::CONFIG;
use crate::runtime::{current, platform};

super::entry_points! {
    cuInit => initialize(flags),
    cuDriverGetVersion => version(version_out),
    cuGetProcAddress => look_up_or_fail(name, function, version, flags),
    cuGetProcAddress_v2 => look_up(name, function, version, flags, status),
    cuGetExportTable => export_table(table, id),
    cuProfilerStart | cuProfilerStop => switch_profiler(),
}

fn initialize(flags: c_uint) -> Result {
    check_flags(flags, 0)?;
    platform::initialize()
}

fn version(version: Out<c_int>) -> Result {
    version.set(CONFIG.driver_version as c_int)
}

fn find(name: &CStr, version: c_int, flags: u64) -> Result<std::result::Result<*mut c_void, c_api::Missing>> {
    let per_thread = u64::from(CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    require!(flags <= per_thread, "{flags:#x} is no flag of this function");
    let version =
        u32::try_from(version).ok().filter(|&version| version <= CONFIG.driver_version).ok_or_else(|| {
            let advice = "set ZLUDA_DRIVER_VERSION to at least that";
            Error::INVALID_VALUE
                .because(format_args!("the program asks for CUDA version {version}; {advice}"))
        })?;
    let found = c_api::find(crate::exports::FUNCTIONS, &name.to_string_lossy(), version, flags == per_thread);
    Ok(found.map(|function| function.address))
}

fn look_up(
    name: &CStr,
    function: Out<*mut c_void>,
    version: c_int,
    flags: u64,
    status: Option<Out<CUdriverProcAddressQueryResult>>,
) -> Result {
    use CUdriverProcAddressQueryResult as Status;
    let found = find(name, version, flags)?;
    function.set(found.unwrap_or(ptr::null_mut()))?;
    let outcome = match found {
        Ok(_) => Status::CU_GET_PROC_ADDRESS_SUCCESS,
        Err(c_api::Missing::Unknown) => Status::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
        Err(c_api::Missing::TooNew) => Status::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
    };
    set_optional(status, outcome)
}

/// The first version has no status, so a missing function is an error.
fn look_up_or_fail(name: &CStr, function: Out<*mut c_void>, version: c_int, flags: u64) -> Result {
    let found = find(name, version, flags)?;
    function.set(found.unwrap_or(ptr::null_mut()))?;
    found.map(drop).map_err(|_| Error::NOT_FOUND)
}

/// These tables are private to NVIDIA's libraries, and we provide none.
fn export_table(table: Out<*const c_void>, id: &CUuuid) -> Result {
    /// How the id that NVIDIA's runtime asks for starts. Its other libraries work without their tables.
    const RUNTIME: [u8; 4] = [0x6b, 0xd5, 0xfb, 0x6c];
    table.set(ptr::null())?;
    if id.bytes.map(|byte| byte as u8).starts_with(&RUNTIME) {
        return Err(Error::NOT_SUPPORTED.because(super::foreign::explain_runtime()));
    }
    Err(Error::NOT_SUPPORTED)
}

/// These only tell an attached profiler when to collect, and have no effect without one.
fn switch_profiler() -> Result {
    current::context().map(drop)
}
