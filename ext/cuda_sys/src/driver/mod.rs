//! The driver API, `cuda.h`.
//!
//! Clients call it through [`linked`] or through a [`Library`] that they open at run time.

use std::ffi::{CStr, c_int, c_void};

mod client;
mod functions;
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod types;

pub use crate::default_stream::{LEGACY as CU_STREAM_LEGACY, PER_THREAD as CU_STREAM_PER_THREAD};
pub use client::{Library, linked};
pub use functions::ERROR_NAMES;
pub use types::*;

// The header defines these with casts, which bindgen leaves out.
pub const CU_DEVICE_CPU: CUdevice = -1;
pub const CU_DEVICE_INVALID: CUdevice = -2;
pub const CU_LAUNCH_PARAM_END: *mut c_void = std::ptr::null_mut();
pub const CU_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void = std::ptr::without_provenance_mut(1);
pub const CU_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void = std::ptr::without_provenance_mut(2);

/// The header overlays `id` with the name of a part of a device, and our devices have no such parts.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CUmemLocation_st {
    pub type_: CUmemLocationType,
    pub id: c_int,
}

impl CUresult {
    /// The constant's name in the header, such as `CUDA_ERROR_INVALID_VALUE`.
    pub fn name(self) -> Option<&'static CStr> {
        ERROR_NAMES.iter().find(|(code, _)| *code == self).map(|(_, name)| *name)
    }
}
