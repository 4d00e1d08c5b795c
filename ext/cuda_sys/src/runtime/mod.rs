//! The runtime API, `cuda_runtime_api.h`. Its handles are the driver's.
//!
//! The names and types are CUDA 12's. The list of functions also has those that CUDA 13 added, and those that
//! it changed, whose names end in `_v13`.

use std::ffi::CStr;

mod functions;
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod types;
/// The types that are new in CUDA 13, or laid out anew.
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
pub mod v13;

pub use crate::default_stream::{LEGACY as cudaStreamLegacy, PER_THREAD as cudaStreamPerThread};
pub use functions::ERROR_NAMES;
pub use types::*;

impl cudaError_t {
    /// The constant's name in the header, such as `cudaErrorInvalidValue`.
    pub fn name(self) -> Option<&'static CStr> {
        ERROR_NAMES.iter().find(|(code, _)| *code == self).map(|(_, name)| *name)
    }
}
