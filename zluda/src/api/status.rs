//! The names and descriptions of status codes.

use std::ffi::{CStr, c_char};
use std::ptr;

use cuda_sys::driver::CUresult;

use super::convert::Out;
use crate::error::{Error, Result};

super::entry_points! {
    cuGetErrorName => give(code, text; CUresult::name),
    cuGetErrorString => give(code, text; describe),
}

fn give(code: CUresult, out: Out<*const c_char>, text: fn(CUresult) -> Option<&'static CStr>) -> Result {
    let text = text(code);
    out.set(text.map_or(ptr::null(), CStr::as_ptr))?;
    text.map(drop).ok_or(Error::INVALID_VALUE)
}

/// Codes that this driver never returns are described by their names.
fn describe(code: CUresult) -> Option<&'static CStr> {
    Some(match code {
        CUresult::CUDA_SUCCESS => c"no error",
        CUresult::CUDA_ERROR_INVALID_VALUE => c"an argument is not valid",
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => c"out of memory",
        CUresult::CUDA_ERROR_NOT_INITIALIZED => c"cuInit has not succeeded in this process",
        CUresult::CUDA_ERROR_DEINITIALIZED => c"the process is exiting, and the driver has stopped",
        CUresult::CUDA_ERROR_NO_DEVICE => c"no device was found",
        CUresult::CUDA_ERROR_INVALID_DEVICE => c"no device has this number",
        CUresult::CUDA_ERROR_INVALID_IMAGE => c"the module's image is damaged or of an unknown kind",
        CUresult::CUDA_ERROR_INVALID_CONTEXT => c"there is no current context, or the given one is not valid",
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => c"the image holds no PTX, so the device cannot run it",
        CUresult::CUDA_ERROR_UNSUPPORTED_LIMIT => c"the device has no such limit",
        CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED => c"the two devices cannot use each other's memory",
        CUresult::CUDA_ERROR_INVALID_PTX => c"the PTX is not valid",
        CUresult::CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY => {
            c"a context cannot be limited to part of this device"
        }
        CUresult::CUDA_ERROR_FILE_NOT_FOUND => c"the file cannot be read",
        CUresult::CUDA_ERROR_INVALID_HANDLE => c"a handle is not valid here",
        CUresult::CUDA_ERROR_NOT_FOUND => c"nothing has this name",
        CUresult::CUDA_ERROR_NOT_READY => c"the work has not ended yet",
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => c"a kernel used an address that is not aligned",
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS => c"a kernel used memory that is not its own",
        CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => c"the launch needs more than the device has",
        CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => c"access to this peer is already on",
        CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED => c"access to this peer is not on",
        CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED => c"the current context has been destroyed or reset",
        CUresult::CUDA_ERROR_ASSERT => c"an assertion in a kernel failed",
        CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED => c"some of this memory is registered already",
        CUresult::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED => c"this memory is not registered",
        CUresult::CUDA_ERROR_INVALID_PC => c"a kernel jumped to an invalid target",
        CUresult::CUDA_ERROR_LAUNCH_FAILED => c"a kernel failed while it ran",
        CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => {
            c"the device cannot run this many blocks at once"
        }
        CUresult::CUDA_ERROR_NOT_PERMITTED => c"the call is not allowed here",
        CUresult::CUDA_ERROR_NOT_SUPPORTED => c"this driver does not support the operation",
        CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE => c"the device has no clusters of blocks",
        CUresult::CUDA_ERROR_UNKNOWN => c"the driver failed internally",
        other => other.name()?,
    })
}
