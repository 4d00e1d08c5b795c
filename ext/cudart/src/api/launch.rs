//! Launching kernels.

use std::cell::RefCell;
use std::ffi::{c_uint, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use cuda_sys::driver::{CUdevice_attribute, CUfunction, CUlaunchConfig};
use cuda_sys::runtime::*;
use smallvec::SmallVec;

use super::device::attribute;
use crate::driver::{load, store};
use crate::error::{INVALID_VALUE, Result};
use crate::{context, registry};

/// What stands between `<<<` and `>>>`.
type Configuration = (dim3, dim3, usize, cudaStream_t);

thread_local! {
    /// A stack, since working out a kernel's arguments may launch another kernel.
    static CONFIGURATIONS: RefCell<ManuallyDrop<SmallVec<[Configuration; 4]>>> = RefCell::default();
}

c_api::implement! {
    __cudaPushCallConfiguration => |grid, block, shared_bytes, stream| {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push((grid, block, shared_bytes, stream)));
        Ok(())
    },
    __cudaPopCallConfiguration => pop_configuration,
    cudaLaunchKernel => launch,
    __cudaLaunchKernel => |stub, grid, block, arguments, shared_bytes, stream| {
        // SAFETY: nvcc passes the kernel's arguments.
        unsafe { launch(stub.cast(), grid, block, arguments, shared_bytes, stream) }
    },
    cudaLaunchCooperativeKernel => launch_cooperatively,
    cudaLaunchKernelExC => launch_with_attributes,
}

getters! {
    // nvcc's code asks once and ignores the status, so the stub is its handle, and each launch can fail.
    __cudaGetKernel(stub) => Ok(stub.cast_mut().cast()),
}

unsafe fn pop_configuration(
    grid: *mut dim3,
    block: *mut dim3,
    shared_bytes: *mut usize,
    stream: *mut cudaStream_t,
) -> Result<()> {
    let top = CONFIGURATIONS
        .with_borrow_mut(|stack| stack.pop())
        .ok_or(cudaError_t::cudaErrorMissingConfiguration)?;
    // SAFETY: nvcc passes four places.
    unsafe {
        store(grid, || Ok(top.0))?;
        store(block, || Ok(top.1))?;
        store(shared_bytes, || Ok(top.2))?;
        store(stream, || Ok(top.3))
    }
}

unsafe fn launch(
    stub: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: *mut *mut c_void,
    shared_bytes: usize,
    stream: cudaStream_t,
) -> Result<()> {
    let config = cudaLaunchConfig_t {
        gridDim: grid,
        blockDim: block,
        dynamicSmemBytes: shared_bytes,
        stream,
        ..Default::default()
    };
    // SAFETY: the program passes the kernel's arguments.
    unsafe { launch_with_attributes(&config, stub, arguments, cudaStreamLegacy) }
}

unsafe fn launch_cooperatively(
    stub: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: *mut *mut c_void,
    shared_bytes: usize,
    stream: cudaStream_t,
) -> Result<()> {
    let mut attribute = cudaLaunchAttribute {
        id: cudaLaunchAttributeID::cudaLaunchAttributeCooperative,
        val: cudaLaunchAttributeValue { cooperative: 1 },
        ..Default::default()
    };
    let config = cudaLaunchConfig_t {
        gridDim: grid,
        blockDim: block,
        dynamicSmemBytes: shared_bytes,
        stream,
        attrs: &mut attribute,
        numAttrs: 1,
    };
    // SAFETY: the program passes the kernel's arguments.
    unsafe { launch_with_attributes(&config, stub, arguments, cudaStreamLegacy) }
}

unsafe fn launch_with_attributes(
    config: *const cudaLaunchConfig_t,
    stub: *const c_void,
    arguments: *mut *mut c_void,
    default_stream: cudaStream_t,
) -> Result<()> {
    // SAFETY: the program passes its configuration.
    let config = unsafe { load(config) }?;
    // The driver launches a kernel as the function that it has in the current context.
    let kernel: CUfunction = registry::kernel(stub)?.cast();
    let (grid, block, config) = (config.gridDim, config.blockDim, for_driver(config, default_stream));
    match driver!(cuLaunchKernelEx(&config, kernel, arguments, ptr::null_mut())) {
        Err(INVALID_VALUE) if !fits_device(grid, block)? => Err(cudaError_t::cudaErrorInvalidConfiguration),
        result => result,
    }
}

pub fn for_driver(config: cudaLaunchConfig_t, default_stream: cudaStream_t) -> CUlaunchConfig {
    let (grid, block) = (config.gridDim, config.blockDim);
    CUlaunchConfig {
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: config.dynamicSmemBytes.try_into().unwrap_or(c_uint::MAX),
        hStream: if config.stream.is_null() { default_stream } else { config.stream },
        // Both APIs lay attributes out alike.
        attrs: config.attrs.cast(),
        numAttrs: config.numAttrs,
    }
}

/// The runtime has an error of its own for a shape that no kernel could be launched with.
fn fits_device(grid: dim3, block: dim3) -> Result<bool> {
    let device = context::current_device()?;
    let threads = block.x.saturating_mul(block.y).saturating_mul(block.z);
    let limits = [
        (grid.x, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
        (grid.y, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
        (grid.z, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
        (block.x, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
        (block.y, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
        (block.z, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
        (threads, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
    ];
    limits.into_iter().try_fold(true, |fits, (size, limit)| {
        Ok(fits && (1..=attribute(device, limit)? as c_uint).contains(&size))
    })
}
