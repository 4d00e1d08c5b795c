//! Virtual and physical memory.

use level_zero_sys::*;

use super::arguments::{DeviceHandle, Handle, Out, Structure};
use super::{call, check_flags};
use crate::context::Context;
use crate::error::{Result, ensure, error};
use crate::memory::{PAGE_BYTES, Physical, Protection, Reservation};

type Access = ze_memory_access_attribute_t;

fn attribute(protection: Protection) -> Access {
    match protection {
        Protection::None => Access::ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
        Protection::Read => Access::ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY,
        Protection::ReadWrite => Access::ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
    }
}

fn protection(access: Access) -> Result<Protection> {
    [Protection::None, Protection::Read, Protection::ReadWrite]
        .into_iter()
        .find(|&protection| attribute(protection) == access)
        .ok_or_else(|| error!(ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown access attribute {}", access.0))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemQueryPageSize(
    context: Handle<Context>,
    device: DeviceHandle,
    size: usize,
    page_size: Out<usize>,
) -> ze_result_t {
    call(|| {
        context.get().and(device.get())?;
        ensure!(size > 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is zero");
        page_size.set(PAGE_BYTES)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemReserve(
    context: Handle<Context>,
    hint: usize,
    size: usize,
    address: Out<usize>,
) -> ze_result_t {
    call(|| address.fill(|| context.get()?.memory.reserve(hint, size)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemFree(context: Handle<Context>, address: usize, size: usize) -> ze_result_t {
    call(|| context.get()?.memory.free(address, Some(size)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zePhysicalMemCreate(
    context: Handle<Context>,
    _: DeviceHandle,
    description: Structure<ze_physical_mem_desc_t>,
    memory: Out<Handle<Physical>>,
) -> ze_result_t {
    call(|| {
        let &ze_physical_mem_desc_t { flags, size, .. } = description.get()?;
        check_flags(flags, 0b11)?;
        Reservation::check_pages(0, size)?;
        ensure!(
            size <= context.get()?.device.facts.memory_bytes,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "the device has fewer than {size} bytes"
        );
        memory.create(|| Physical::new(size))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zePhysicalMemDestroy(context: Handle<Context>, memory: Handle<Physical>) -> ze_result_t {
    call(|| memory.destroy(|_| context.get().map(drop)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemMap(
    context: Handle<Context>,
    address: usize,
    size: usize,
    memory: Handle<Physical>,
    offset: usize,
    access: Access,
) -> ze_result_t {
    call(|| {
        let (memory, access) = (memory.get()?, protection(access)?);
        context
            .get()?
            .memory
            .with_reservation(address, |pages| pages.map(address, size, &memory, offset, access))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemUnmap(context: Handle<Context>, address: usize, size: usize) -> ze_result_t {
    call(|| context.get()?.memory.with_reservation(address, |pages| pages.unmap(address, size)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemSetAccessAttribute(
    context: Handle<Context>,
    address: usize,
    size: usize,
    access: Access,
) -> ze_result_t {
    call(|| {
        context
            .get()?
            .memory
            .with_reservation(address, |pages| pages.protect(address, size, protection(access)?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeVirtualMemGetAccessAttribute(
    context: Handle<Context>,
    address: usize,
    size: usize,
    access: Out<Access>,
    extent: Out<usize>,
) -> ze_result_t {
    call(|| {
        let (found, bytes) =
            context.get()?.memory.with_reservation(address, |pages| pages.protection(address, size))?;
        access.set(attribute(found)).and(extent.set(bytes))
    })
}
