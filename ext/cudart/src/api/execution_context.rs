//! CUDA 13's explicit contexts. A device is never divided, so each is a device's primary context.

use std::ffi::{c_int, c_uint};
use std::ptr;

use cuda_sys::driver::CUcontext;
use cuda_sys::runtime::cudaStream_t;
use cuda_sys::runtime::v13::cudaExecutionContext_t;

use crate::context;
use crate::error::{INVALID_VALUE, Result};

getters! {
    cudaDeviceGetExecutionCtx(ordinal) => Ok(context::primary(context::device(ordinal)?)?.cast()),
}

forward! {
    without context
    cudaExecutionCtxGetDevice(device, context) => cuCtxGetDevice_v2(device, ready(context)?),
    cudaExecutionCtxGetId(context, id) => cuCtxGetId(ready(context)?, id),
    cudaExecutionCtxSynchronize(context) => cuCtxSynchronize_v2(ready(context)?),
    cudaExecutionCtxRecordEvent(context, event) => cuCtxRecordEvent(ready(context)?, event),
    cudaExecutionCtxWaitEvent(context, event) => cuCtxWaitEvent(ready(context)?, event),
}

c_api::implement! {
    cudaExecutionCtxStreamCreate => create_stream,
}

/// The driver's context, brought back if it has been reset.
fn ready(context: cudaExecutionContext_t) -> Result<CUcontext> {
    context::primary(context::primary_device(context.cast()).ok_or(INVALID_VALUE)?)
}

unsafe fn create_stream(
    stream: *mut cudaStream_t,
    context: cudaExecutionContext_t,
    flags: c_uint,
    priority: c_int,
) -> Result<()> {
    driver!(cuCtxPushCurrent_v2(ready(context)?))?;
    let created = driver!(cuStreamCreateWithPriority(stream, flags, priority));
    created.and(driver!(cuCtxPopCurrent_v2(ptr::null_mut())))
}
