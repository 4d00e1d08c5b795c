//! The context that cuBLAS works in.

use cuda_sys::driver::CUcontext;

use crate::error::Result;

/// The thread's context. Like the runtime, this starts the first device's primary one if there is none, and
/// brings one back after a reset. The program may go on to use it, so it is never released.
pub fn current() -> Result<CUcontext> {
    driver!(cuInit(0))?;
    let current: CUcontext = driver!(|context| cuCtxGetCurrent(context))?;
    if current.is_null() {
        let primary = retain_primary(0)?;
        return driver!(cuCtxSetCurrent(primary)).map(|()| primary);
    }
    if driver!(|id| cuCtxGetId(std::ptr::null_mut(), id)).is_err() {
        for device in 0..driver!(|count| cuDeviceGetCount(count))? {
            if retain_primary(device)? == current {
                break;
            }
            driver!(cuDevicePrimaryCtxRelease_v2(device))?;
        }
    }
    Ok(current)
}

fn retain_primary(device: i32) -> Result<CUcontext> {
    driver!(|context| cuDevicePrimaryCtxRetain(context, device))
}

/// Does `work` in `context`, and leaves the thread's own as it was.
pub fn within(context: CUcontext, work: impl FnOnce() -> Result) -> Result {
    if driver!(|current| cuCtxGetCurrent(current)).is_ok_and(|current: CUcontext| current == context) {
        return work();
    }
    driver!(cuCtxPushCurrent_v2(context))?;
    work().and(driver!(|popped| cuCtxPopCurrent_v2(popped)).map(drop::<CUcontext>))
}
