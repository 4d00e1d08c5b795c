//! Streams and host callbacks. Their handles, flags and attributes are the driver's.

use std::mem;

use cuda_sys::driver::{CUlaunchAttributeID, CUstreamCallback};
use cuda_sys::runtime::{cudaStreamCallback_t, cudaStreamDefault};

forward! {
    cudaStreamCreate(stream) => cuStreamCreate(stream, cudaStreamDefault),
    cudaStreamCreateWithFlags(stream, flags) => cuStreamCreate(stream, flags),
    cudaStreamCreateWithPriority(stream, flags, priority) => cuStreamCreateWithPriority(stream, flags, priority),
    cudaStreamDestroy(stream) => cuStreamDestroy_v2(stream),
    cudaStreamQuery(stream) => cuStreamQuery(stream),
    cudaStreamSynchronize(stream) => cuStreamSynchronize(stream),
    cudaStreamWaitEvent(stream, event, flags) => cuStreamWaitEvent(stream, event, flags),
    cudaStreamGetFlags(stream, flags) => cuStreamGetFlags(stream, flags),
    cudaStreamGetPriority(stream, priority) => cuStreamGetPriority(stream, priority),
    cudaStreamGetId(stream, id) => cuStreamGetId(stream, id),
    cudaStreamGetAttribute(stream, id, value) => cuStreamGetAttribute(stream, CUlaunchAttributeID(id.0), value.cast()),
    cudaStreamSetAttribute(stream, id, value) => cuStreamSetAttribute(stream, CUlaunchAttributeID(id.0), value.cast()),
    cudaStreamCopyAttributes(to, from) => cuStreamCopyAttributes(to, from),
    cudaStreamIsCapturing(stream, status) => cuStreamIsCapturing(stream, status.cast()),
    cudaStreamAddCallback(stream, callback, data, flags) => cuStreamAddCallback(stream, for_driver(callback), data, flags),
    cudaStreamGetDevice(stream, device) => cuStreamGetDevice(stream, device),
    cudaLaunchHostFunc_v2(stream, function, data, mode) => cuLaunchHostFunc_v2(stream, function, data, mode),
    cudaLaunchHostFunc(stream, function, data) => cuLaunchHostFunc(stream, function, data),
}

fn for_driver(callback: cudaStreamCallback_t) -> CUstreamCallback {
    // SAFETY: the two differ only in the type of the status, and both of those wrap the same numbers.
    unsafe { mem::transmute::<cudaStreamCallback_t, CUstreamCallback>(callback) }
}
