//! Allocating memory, and asking about it.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

use cuda_sys::driver::{CUdeviceptr, CUmemorytype, CUpointer_attribute};
use cuda_sys::runtime::*;

use crate::driver::{output, store};
use crate::error::Result;
use crate::{context, registry};

/// The header's `cudaInvalidDeviceId`.
const NO_DEVICE: c_int = -2;

/// The widest access for which the rows of pitched memory are aligned.
const WIDEST_ELEMENT: c_uint = 16;

forward! {
    cudaMemGetInfo(free, total) => cuMemGetInfo_v2(free, total),
    cudaHostRegister(memory, size, flags) => cuMemHostRegister_v2(memory, size, flags),
    cudaHostUnregister(memory) => cuMemHostUnregister(memory),
    cudaHostGetDevicePointer(device, host, flags) => cuMemHostGetDevicePointer_v2(device.cast(), host, flags),
    cudaHostGetFlags(flags, host) => cuMemHostGetFlags(flags, host),
}

getters! {
    cudaMalloc(size) => unless_empty(size, |memory| driver!(cuMemAlloc_v2(memory.cast(), size))),
    cudaMallocHost(size) => allocate_host(size, cudaHostAllocDefault),
    cudaHostAlloc(size, flags) => allocate_host(size, flags),
    cudaMallocPitch(pitch, width, height) => {
        let mut memory = ptr::null_mut();
        let allocate = || {
            let rows = allocate_rows(cudaExtent { width, height, depth: 1 })?;
            memory = rows.ptr;
            Ok(rows.pitch)
        };
        // SAFETY: the program passes a place for the pitch.
        unsafe { store(pitch, allocate) }?;
        Ok(memory)
    },
    cudaMalloc3D(extent) => allocate_rows(extent),
    cudaPointerGetAttributes(pointer) => pointer_attributes(pointer),
    cudaPointerGetAttributes_v13(pointer) => pointer_attributes(pointer).map(without_locality),
    cudaGetSymbolAddress(symbol) => Ok(registry::variable(symbol)?.0 as *mut c_void),
    cudaGetSymbolSize(symbol) => Ok(registry::variable(symbol)?.1),
}

c_api::implement! {
    cudaFree => |memory| unless_null(memory, || driver!(cuMemFree_v2(memory as CUdeviceptr))),
    cudaFreeHost => |memory| unless_null(memory, || driver!(cuMemFreeHost(memory))),
}

/// The driver refuses to allocate no bytes; the runtime gives a null pointer.
pub fn unless_empty(
    size: usize,
    allocate: impl FnOnce(*mut *mut c_void) -> Result<()>,
) -> Result<*mut c_void> {
    context::enter()?;
    if size == 0 { Ok(ptr::null_mut()) } else { output(allocate) }
}

/// Programs free a null pointer to have the context created.
pub(super) fn unless_null(memory: *mut c_void, free: impl FnOnce() -> Result<()>) -> Result<()> {
    context::enter()?;
    if memory.is_null() { Ok(()) } else { free() }
}

fn allocate_host(size: usize, flags: c_uint) -> Result<*mut c_void> {
    unless_empty(size, |memory| driver!(cuMemHostAlloc(memory, size, flags)))
}

fn allocate_rows(cudaExtent { width, height, depth }: cudaExtent) -> Result<cudaPitchedPtr> {
    let rows = height.checked_mul(depth).ok_or(cudaError_t::cudaErrorMemoryAllocation)?;
    let mut pitch = 0;
    let ptr = unless_empty(width.min(rows), |memory| {
        driver!(cuMemAllocPitch_v2(memory.cast(), &mut pitch, width, rows, WIDEST_ELEMENT))
    })?;
    Ok(cudaPitchedPtr { ptr, pitch, xsize: width, ysize: height })
}

fn without_locality(old: cudaPointerAttributes) -> v13::cudaPointerAttributes {
    let cudaPointerAttributes { type_, device, devicePointer, hostPointer } = old;
    let mut new =
        v13::cudaPointerAttributes { type_, device, devicePointer, hostPointer, ..Default::default() };
    new.__bindgen_anon_1.localityDomainOrdinal = -1;
    new
}

fn pointer_attributes(pointer: *const c_void) -> Result<cudaPointerAttributes> {
    context::enter()?;
    let mut found = cudaPointerAttributes::default();
    let (mut kind, mut managed) = (CUmemorytype::default(), 0 as c_uint);
    let questions: [(_, *mut c_void); _] = [
        (CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast()),
        (CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut managed).cast()),
        (CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut found.device).cast()),
        (CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut found.devicePointer).cast()),
        (CUpointer_attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER, (&raw mut found.hostPointer).cast()),
    ];
    let (mut attributes, mut places) = (questions.map(|pair| pair.0), questions.map(|pair| pair.1));
    let count = questions.len() as c_uint;
    driver!(cuPointerGetAttributes(
        count,
        attributes.as_mut_ptr(),
        places.as_mut_ptr(),
        pointer as CUdeviceptr
    ))?;

    found.type_ = match kind {
        _ if managed != 0 => cudaMemoryType::cudaMemoryTypeManaged,
        CUmemorytype::CU_MEMORYTYPE_HOST => cudaMemoryType::cudaMemoryTypeHost,
        CUmemorytype::CU_MEMORYTYPE_DEVICE => cudaMemoryType::cudaMemoryTypeDevice,
        _ => {
            found.device = NO_DEVICE;
            cudaMemoryType::cudaMemoryTypeUnregistered
        }
    };
    Ok(found)
}
