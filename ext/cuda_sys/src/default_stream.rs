//! The two streams that a null stream handle can mean. Both APIs use the same handles.

use crate::driver::CUstream;

/// `CU_STREAM_LEGACY` and `cudaStreamLegacy`.
pub const LEGACY: CUstream = std::ptr::without_provenance_mut(1);

/// `CU_STREAM_PER_THREAD` and `cudaStreamPerThread`.
pub const PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);

/// The stream that `stream` means to a program built for the per-thread default stream.
#[inline]
pub fn per_thread(stream: CUstream) -> CUstream {
    if stream.is_null() { PER_THREAD } else { stream }
}
