//! The runtime API of CUDA 12, `cuda_runtime_api.h`. Its handles are the driver's.

use std::ffi::CStr;

mod functions;
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod types;

pub use crate::default_stream::{LEGACY as cudaStreamLegacy, PER_THREAD as cudaStreamPerThread};
pub use functions::ERROR_NAMES;
pub use types::*;

impl cudaError_t {
    /// The constant's name in the header, such as `cudaErrorInvalidValue`.
    pub fn name(self) -> Option<&'static CStr> {
        ERROR_NAMES.iter().find(|(code, _)| *code == self).map(|(_, name)| *name)
    }
}
