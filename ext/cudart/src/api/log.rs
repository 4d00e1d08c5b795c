//! The driver's error log, which can be read even if the driver fails to start.

use std::mem;

use cuda_sys::driver::CUlogsCallback;
use cuda_sys::runtime::v13::cudaLogsCallback_t;

c_api::implement! {
    cudaLogsCurrent => |iterator, flags| driver!(cuLogsCurrent(iterator, flags)),
    cudaLogsDumpToFile => |iterator, path, flags| driver!(cuLogsDumpToFile(iterator, path, flags)),
    cudaLogsDumpToMemory => |iterator, buffer, size, flags| driver!(cuLogsDumpToMemory(iterator, buffer, size, flags)),
    cudaLogsRegisterCallback =>
        |callback, data, handle| driver!(cuLogsRegisterCallback(for_driver(callback), data, handle.cast())),
    cudaLogsUnregisterCallback => |handle| driver!(cuLogsUnregisterCallback(handle.cast())),
}

fn for_driver(callback: cudaLogsCallback_t) -> CUlogsCallback {
    // SAFETY: the two differ only in the type of the level, and both of those wrap the same numbers.
    unsafe { mem::transmute::<cudaLogsCallback_t, CUlogsCallback>(callback) }
}
