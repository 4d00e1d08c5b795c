//! Allocations.

use level_zero_sys::*;

use super::arguments::{DeviceHandle, Handle, Out, Structure, Tagged};
use super::{call, check_flags};
use crate::context::Context;
use crate::error::{Result, ensure, error};
use crate::memory::Protection;

type ForDevice = Structure<ze_device_mem_alloc_desc_t>;
type ForHost = Structure<ze_host_mem_alloc_desc_t>;

/// Checks the descriptor, and tells whether it relaxes the limit on size.
fn check_for_device(description: &ForDevice) -> Result<bool> {
    let &ze_device_mem_alloc_desc_t { flags, ordinal, .. } = description.get()?;
    ensure!(ordinal == 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the device has no memory {ordinal}");
    check_flags(flags, 0b111).and_then(|()| is_relaxed(description))
}

/// The same for the host's descriptor.
fn check_for_host(description: &ForHost) -> Result<bool> {
    check_flags(description.get()?.flags, 0b1_1111).and_then(|()| is_relaxed(description))
}

fn is_relaxed(description: &Structure<impl Tagged>) -> Result<bool> {
    let Some(limits) = description.extension::<ze_relaxed_allocation_limits_exp_desc_t>() else {
        return Ok(false);
    };
    Ok(limits.get()?.flags
        & ze_relaxed_allocation_limits_exp_flag_t::ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0
        != 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn zeMemAllocDevice(
    context: Handle<Context>,
    description: ForDevice,
    size: usize,
    alignment: usize,
    device: DeviceHandle,
    address: Out<usize>,
) -> ze_result_t {
    call(|| {
        let (context, unit, relaxed) = (context.get()?, device.unit()?, check_for_device(&description)?);
        address.fill(|| {
            context.memory.allocate(
                ze_memory_type_t::ZE_MEMORY_TYPE_DEVICE,
                Some(unit),
                size,
                alignment,
                relaxed,
            )
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeMemAllocShared(
    context: Handle<Context>,
    for_device: ForDevice,
    for_host: ForHost,
    size: usize,
    alignment: usize,
    device: DeviceHandle,
    address: Out<usize>,
) -> ze_result_t {
    call(|| {
        let (context, relaxed) =
            (context.get()?, check_for_device(&for_device)? | check_for_host(&for_host)?);
        address.fill(|| {
            context.memory.allocate(
                ze_memory_type_t::ZE_MEMORY_TYPE_SHARED,
                device.unit().ok(),
                size,
                alignment,
                relaxed,
            )
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeMemAllocHost(
    context: Handle<Context>,
    description: ForHost,
    size: usize,
    alignment: usize,
    address: Out<usize>,
) -> ze_result_t {
    call(|| {
        let (context, relaxed) = (context.get()?, check_for_host(&description)?);
        let Some(system) = description.extension::<ze_external_memmap_sysmem_ext_desc_t>() else {
            return address.fill(|| {
                context.memory.allocate(ze_memory_type_t::ZE_MEMORY_TYPE_HOST, None, size, alignment, relaxed)
            });
        };
        let system = system.get()?;
        address.fill(|| context.memory.import(system.pSystemMemory.addr(), system.size as usize))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeMemFree(context: Handle<Context>, address: usize) -> ze_result_t {
    call(|| {
        ensure!(address != 0, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the address is null");
        context.get()?.memory.free(address, None)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeMemGetAllocProperties(
    context: Handle<Context>,
    address: usize,
    mut properties: Structure<ze_memory_allocation_properties_t>,
    device: Out<DeviceHandle>,
) -> ze_result_t {
    call(|| {
        let (context, properties) = (context.get()?, properties.get_mut()?);
        let found =
            context.memory.inspect(address, |found| (found.kind, found.id, found.page_bytes() as u64));
        (properties.type_, properties.id, properties.pageSize) =
            found.unwrap_or((ze_memory_type_t::ZE_MEMORY_TYPE_UNKNOWN, 0, 0));
        device.offer(DeviceHandle::new(context.memory.inspect(address, |found| found.unit).flatten()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeMemGetAddressRange(
    context: Handle<Context>,
    address: usize,
    base: Out<usize>,
    size: Out<usize>,
) -> ze_result_t {
    call(|| {
        let range = context.get()?.memory.inspect(address, |found| found.range.clone());
        let range = range
            .ok_or_else(|| error!(ZE_RESULT_ERROR_ADDRESS_NOT_FOUND, "no allocation holds {address:#x}"))?;
        base.offer(range.start);
        size.offer(range.len());
        Ok(())
    })
}

/// All memory is always resident, so only the arguments are checked.
#[unsafe(no_mangle)]
pub extern "C" fn zeContextMakeMemoryResident(
    context: Handle<Context>,
    device: DeviceHandle,
    address: usize,
    size: usize,
) -> ze_result_t {
    call(|| {
        device.get()?;
        context.get()?.memory.allocated_access(address, size, Protection::None).map(drop)
    })
}
