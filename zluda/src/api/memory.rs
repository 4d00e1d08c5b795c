//! Allocating, registering and freeing memory.

use std::ffi::{c_uint, c_void};
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{Address, Out, check_flags, set_optional};
use crate::error::{Error, Result, require};
use crate::runtime::device::Limits;
use crate::runtime::graph::capture::check_unrepeatable;
use crate::runtime::memory::{self, Allocation, Backing};
use crate::runtime::{current, registration};

super::entry_points! {
    cuMemGetInfo_v2 => totals(free_bytes, total_bytes),
    cuMemAlloc_v2 => allocate(out, size),
    cuMemAllocPitch_v2 => allocate_pitched(out, pitch, width, height, element),
    cuMemFree_v2 => free(address; "device", Backing::is_freed_as_device_memory),
    cuMemGetAddressRange_v2 => range(start, size, address),
    cuMemAllocHost_v2 => allocate_pinned(out, size; 0),
    cuMemHostAlloc => allocate_pinned(out, size, flags),
    cuMemFreeHost => free(address; "pinned", |backing| matches!(backing, Backing::Pinned(_))),
    cuMemHostGetDevicePointer_v2 => device_pointer(out, address, flags),
    cuMemHostGetFlags => host_flags(out, address),
    cuMemHostRegister_v2 | cuMemHostRegister => register(address, size, flags),
    cuMemHostUnregister => unregister(address),
}

fn totals(free: Option<Out<usize>>, total: Option<Out<usize>>) -> Result {
    let device = current::context()?.device;
    set_optional(free, device.free_bytes() as usize)?;
    set_optional(total, device.ze.memory_bytes as usize)
}

fn allocate(out: Out<CUdeviceptr>, size: usize) -> Result {
    check_unrepeatable()?;
    out.set(memory::allocate_device(&*current::context()?, size)?)
}

fn allocate_pitched(
    out: Out<CUdeviceptr>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element: c_uint,
) -> Result {
    require!(matches!(element, 4 | 8 | 16), "the element size must be 4, 8 or 16, not {element}");
    let row = width.checked_next_multiple_of(Limits::PITCH_ALIGNMENT).ok_or(Error::OUT_OF_MEMORY)?;
    allocate(out, row.checked_mul(height).ok_or(Error::OUT_OF_MEMORY)?)?;
    pitch.set(row)
}

fn free(Address(address): Address, kind: &str, is_kind: fn(&Backing) -> bool) -> Result {
    crate::runtime::platform::devices()?;
    if address == 0 {
        Ok(())
    } else {
        check_unrepeatable().and_then(|()| memory::free(address, kind, is_kind))
    }
}

fn range(start: Option<Out<CUdeviceptr>>, size: Option<Out<usize>>, address: CUdeviceptr) -> Result {
    current::context()?;
    let allocation = memory::find(address).ok_or(Error::NOT_FOUND)?;
    set_optional(start, allocation.range.start)?;
    set_optional(size, allocation.size())
}

fn allocate_pinned(out: Out<*mut c_void>, size: usize, flags: c_uint) -> Result {
    check_flags(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)?;
    check_unrepeatable()?;
    // With one address space, all pinned memory is mapped.
    out.set(memory::allocate_pinned(&*current::context()?, size, flags | CU_MEMHOSTALLOC_DEVICEMAP)?
        as *mut c_void)
}

fn on_host(address: u64) -> Result<Arc<Allocation>> {
    current::context()?;
    memory::find(address).filter(|allocation| allocation.is_on_host()).ok_or(Error::INVALID_VALUE)
}

fn device_pointer(out: Out<CUdeviceptr>, Address(address): Address, flags: c_uint) -> Result {
    check_flags(flags, 0)?;
    if on_host(address)?.is_mapped() { out.set(address) } else { Err(registration::cannot_map()) }
}

fn host_flags(out: Out<c_uint>, Address(address): Address) -> Result {
    out.set(on_host(address)?.flags)
}

fn register(Address(address): Address, size: usize, flags: c_uint) -> Result {
    if flags & CU_MEMHOSTREGISTER_IOMEMORY != 0 {
        return Err(Error::NOT_SUPPORTED.because("the memory of other PCI devices cannot be registered"));
    }
    check_flags(
        flags,
        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY,
    )?;
    check_unrepeatable()?;
    registration::register(&*current::context()?, address, size, flags)
}

fn unregister(Address(address): Address) -> Result {
    current::context()?;
    check_unrepeatable()?;
    registration::unregister(address)
}
