//! Virtual memory management.

use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{Address, FromC, Out};
use super::location::{check_unshared, grants, location, placement};
use crate::error::{Error, Result, require};
use crate::runtime::device::Device;
use crate::runtime::handle::Handle;
use crate::runtime::location::Location;
use crate::runtime::virtual_memory::{self, Physical};
use crate::runtime::{memory, platform};

super::entry_points! {
    cuMemGetAllocationGranularity => granularity(out, properties, which),
    cuMemAddressReserve => reserve(out, size, alignment, hint, flags),
    cuMemAddressFree => free_addresses(address, size),
    cuMemCreate => create(out, size, properties, flags),
    cuMemRelease => release(physical),
    cuMemRetainAllocationHandle => retain(out, address),
    cuMemGetAllocationPropertiesFromHandle => properties(out, physical),
    cuMemMap => map(address, size, offset, physical, flags),
    cuMemUnmap => unmap(address, size),
    cuMemSetAccess => set_access(address, size, list, count),
    cuMemGetAccess => access(out, place, address),
}

impl FromC<CUmemGenericAllocationHandle> for Arc<Physical> {
    unsafe fn from_c(handle: CUmemGenericAllocationHandle) -> Result<Self> {
        Physical::find(Handle(handle as usize))
    }
}

const PINNED: CUmemAllocationType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;

fn device(properties: &CUmemAllocationProp) -> Result<&'static Device> {
    let place = placement(properties.location)?;
    require!(properties.type_ == PINNED, "physical memory must have the type CU_MEM_ALLOCATION_TYPE_PINNED");
    place.device().ok_or_else(|| Error::NOT_SUPPORTED.because("physical memory must be on a device"))
}

fn granularity(
    out: Out<usize>,
    properties: &CUmemAllocationProp,
    which: CUmemAllocationGranularity_flags,
) -> Result {
    let last = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED;
    require!(which.0 <= last.0, "{} is no kind of granularity", which.0);
    out.set(virtual_memory::granularity(device(properties)?)?)
}

fn reserve(out: Out<CUdeviceptr>, size: usize, alignment: usize, hint: CUdeviceptr, flags: u64) -> Result {
    require!(flags == 0, "the flags must be 0");
    out.set(virtual_memory::reserve(size, alignment, hint)?)
}

fn free_addresses(address: CUdeviceptr, size: usize) -> Result {
    platform::devices()?;
    virtual_memory::free_addresses(address, size)
}

/// Compression is a hint, and the handle's properties show that it was not taken.
fn create(
    out: Out<CUmemGenericAllocationHandle>,
    size: usize,
    properties: &CUmemAllocationProp,
    flags: u64,
) -> Result {
    require!(flags == 0, "the flags must be 0");
    let device = device(properties)?;
    check_unshared(properties.requestedHandleTypes)?;
    if properties.allocFlags.gpuDirectRDMACapable != 0 || properties.allocFlags.usage != 0 {
        return Err(
            Error::NOT_SUPPORTED.because("physical memory cannot serve RDMA, sparse arrays or decompression")
        );
    }
    out.set(Physical::create(device, size)?.0 as u64)
}

fn release(physical: Arc<Physical>) -> Result {
    physical.release()
}

fn retain(out: Out<CUmemGenericAllocationHandle>, Address(address): Address) -> Result {
    platform::devices()?;
    out.set(Physical::retain(address)?.0 as u64)
}

fn properties(out: Out<CUmemAllocationProp>, physical: Arc<Physical>) -> Result {
    let location = Location::Device(physical.device.ordinal).to_c();
    out.set(CUmemAllocationProp { type_: PINNED, location, ..Default::default() })
}

fn map(address: CUdeviceptr, size: usize, offset: usize, physical: Arc<Physical>, flags: u64) -> Result {
    require!(flags == 0 && offset == 0, "the offset and the flags must be 0");
    physical.map(address, size)
}

fn unmap(address: CUdeviceptr, size: usize) -> Result {
    platform::devices()?;
    virtual_memory::unmap(address, size)
}

unsafe fn set_access(
    address: CUdeviceptr,
    size: usize,
    list: *const CUmemAccessDesc,
    count: usize,
) -> Result {
    require!(count != 0, "the list of locations is empty");
    // SAFETY: the caller vouches for the list.
    virtual_memory::set_access(address, size, &unsafe { grants(list, count) }?)
}

unsafe fn access(out: Out<u64>, place: *const CUmemLocation, address: CUdeviceptr) -> Result {
    // SAFETY: the caller vouches for the location.
    let place = unsafe { location(place) }?;
    let allocation = memory::find(address).ok_or(Error::INVALID_VALUE)?;
    out.set(allocation.mapping().ok_or(Error::INVALID_VALUE)?.grants.lock().of(place) as u64)
}
