//! The attributes of the device and the texts of errors, in memory that kernels can read.

use std::ffi::CStr;

use cuda_sys::driver::CUdevice_attribute;
use cuda_sys::runtime::cudaError_t;
use ptx::abi::device_runtime::Facts;

use super::DeviceRuntime;
use crate::error::Result;
use crate::runtime::context::Context;
use crate::runtime::memory::{self, Backing};
use crate::runtime::{attribute, platform};

impl DeviceRuntime {
    /// Their address.
    pub fn facts(&self, context: &Context) -> Result<u64> {
        let mut stored = self.facts.lock();
        if let Some(memory) = &*stored {
            return Ok(memory.address());
        }
        let device = context.device;
        let codes = (0..=cudaError_t::cudaErrorUnknown.0).map(cudaError_t);
        let known =
            codes.filter_map(|code| code.name().map(|name| (code.0, name, describe(code).unwrap_or(name))));
        let facts = Facts {
            device: device.ordinal as u64,
            device_count: platform::devices()?.len() as u64,
            attributes: (1..=attribute::LAST)
                .map(|number| device.attribute(CUdevice_attribute(number)))
                .collect::<Result<_>>()?,
            errors: known.chain([(0, UNRECOGNIZED, UNRECOGNIZED)]).collect(),
        };
        let size = facts.to_bytes(0).len();
        let memory = device.allocate(size, 0)?;
        context.upload(memory.address(), &facts.to_bytes(memory.address()))?;
        // Kernels can then read the names of errors.
        memory::insert(context, memory.address(), size, Backing::Module, 0);
        Ok(stored.insert(memory).address())
    }
}

const UNRECOGNIZED: &CStr = c"unrecognized error code";

/// The errors that the device runtime returns, in the sense that they have there.
fn describe(code: cudaError_t) -> Option<&'static CStr> {
    Some(match code {
        cudaError_t::cudaSuccess => c"no error",
        cudaError_t::cudaErrorInvalidValue => c"an argument is not valid",
        cudaError_t::cudaErrorMemoryAllocation => c"the heap has no room; raise cudaLimitMallocHeapSize",
        cudaError_t::cudaErrorInvalidConfiguration => c"the grid or block size is invalid for this kernel",
        cudaError_t::cudaErrorInvalidPitchValue => c"a pitch is less than the width",
        cudaError_t::cudaErrorInvalidMemcpyDirection => c"a kernel can copy only from device to device",
        cudaError_t::cudaErrorLaunchMaxDepthExceeded => c"launches nest too deeply",
        cudaError_t::cudaErrorLaunchPendingCountExceeded => {
            c"too many launches are pending; raise cudaLimitDevRuntimePendingLaunchCount"
        }
        cudaError_t::cudaErrorInvalidDeviceFunction => c"the function is not a kernel of this module",
        cudaError_t::cudaErrorInvalidDevice => c"a kernel can ask only about its own device",
        cudaError_t::cudaErrorUnsupportedLimit => c"the device has no such limit",
        cudaError_t::cudaErrorInvalidResourceHandle => c"the stream or event was not created by a kernel",
        _ => return None,
    })
}
