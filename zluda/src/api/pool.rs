//! Stream-ordered allocation, and its pools.

use std::ffi::c_void;
use std::sync::Arc;

use cuda_sys::driver::CUmemPool_attribute as Attribute;
use cuda_sys::driver::*;

use super::convert::{FromC, Out, slice};
use super::location::{check_unshared, grants, location, placement};
use crate::error::{Error, Result, require};
use crate::runtime::device::Device;
use crate::runtime::handle::Handle;
use crate::runtime::location::Location;
use crate::runtime::platform;
use crate::runtime::pool::registry::{self, POOLS};
use crate::runtime::pool::{self, Kind, Pool, Usage};
use crate::runtime::stream::Stream;

super::entry_points! {
    cuMemAllocAsync => allocate(out, size, stream),
    cuMemAllocFromPoolAsync => allocate_from(out, size, pool, stream),
    cuMemFreeAsync => free(address, stream),
    cuMemPoolCreate => create(out, properties),
    cuMemPoolDestroy => destroy(pool),
    cuMemPoolTrimTo => trim(pool, kept),
    cuMemPoolGetAttribute => attribute(pool, which, out),
    cuMemPoolSetAttribute => set_attribute(pool, which, value),
    cuMemPoolGetAccess => access(out, pool, place),
    cuMemPoolSetAccess => set_access(pool, list, count),
    cuDeviceGetDefaultMemPool => of_device(out, device; registry::default),
    cuDeviceGetMemPool => of_device(out, device; registry::current),
    cuDeviceSetMemPool => set_for_device(device, pool),
    cuMemGetDefaultMemPool => of_kind(out, place, type_; registry::default),
    cuMemGetMemPool => of_kind(out, place, type_; registry::current),
    cuMemSetMemPool => set_for_kind(place, type_, pool),
}

impl FromC<CUmemoryPool> for Arc<Pool> {
    unsafe fn from_c(handle: CUmemoryPool) -> Result<Self> {
        platform::devices()?;
        POOLS.get(Handle::of(handle)).map_err(|error| Error { code: Error::INVALID_VALUE.code, ..error })
    }
}

fn on(device: &Device) -> Kind {
    Kind::Pinned(Location::Device(device.ordinal))
}

fn kind(place: CUmemLocation, type_: CUmemAllocationType) -> Result<Kind> {
    platform::devices()?;
    let is_anywhere = place.type_ == CUmemLocationType::CU_MEM_LOCATION_TYPE_NONE;
    match type_ {
        CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED => placement(place).map(Kind::Pinned),
        CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED if is_anywhere => Ok(Kind::Managed(None)),
        CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED => placement(place).map(Some).map(Kind::Managed),
        _ => Err(Error::INVALID_VALUE.because(format_args!("{} is no type of allocation", type_.0))),
    }
}

fn allocate(out: Out<CUdeviceptr>, size: usize, stream: Stream) -> Result {
    allocate_from(out, size, registry::current(on(stream.context.device))?, stream)
}

fn allocate_from(out: Out<CUdeviceptr>, size: usize, pool: Arc<Pool>, stream: Stream) -> Result {
    if stream.is_capturing() {
        return out.set(super::graph::capture_allocation(&stream, pool.kind, size)?);
    }
    stream.check_not_capturing()?;
    out.set(pool.allocate(size, &stream)?)
}

fn free(address: CUdeviceptr, stream: Stream) -> Result {
    if address == 0 { Ok(()) } else { pool::free_in_order(address, &stream) }
}

fn create(out: Out<CUmemoryPool>, properties: &CUmemPoolProps) -> Result {
    let kind = kind(properties.location, properties.allocType)?;
    check_unshared(properties.handleTypes)?;
    require!(
        matches!(kind, Kind::Pinned(_)) || properties.maxSize == 0,
        "a managed pool has no maximum size"
    );
    if properties.usage != 0 {
        return Err(Error::NOT_SUPPORTED.because("the device cannot decompress memory"));
    }
    out.set_handle(registry::create(kind, properties.maxSize as u64)?.handle)
}

fn destroy(pool: Arc<Pool>) -> Result {
    registry::destroy(pool)
}

fn trim(pool: Arc<Pool>, kept: usize) -> Result {
    pool.trim(kept as u64);
    Ok(())
}

unsafe fn attribute(pool: Arc<Pool>, which: Attribute, out: *mut c_void) -> Result {
    // SAFETY: the caller gives room for the attribute's type, and only that one is written.
    let (narrow, wide) =
        unsafe { (Out::<i32>::from_c(out.cast::<i32>())?, Out::<u64>::from_c(out.cast::<u64>())?) };
    let (policy, (reserved, used)) = (pool.policy(), pool.usage(|reserved, used| (*reserved, *used)));
    let place = pool.kind.location().map(Location::to_c);
    match which {
        Attribute::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES => {
            narrow.set(policy.follows_events.into())
        }
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC => narrow.set(policy.is_opportunistic.into()),
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {
            narrow.set(policy.adds_dependencies.into())
        }
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => wide.set(policy.release_threshold),
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => wide.set(reserved.current),
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => wide.set(reserved.highest),
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT => wide.set(used.current),
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH => wide.set(used.highest),
        Attribute::CU_MEMPOOL_ATTR_MAX_POOL_SIZE => wide.set(pool.max_bytes),
        Attribute::CU_MEMPOOL_ATTR_LOCATION_TYPE => narrow.set(place.map_or(0, |place| place.type_.0 as i32)),
        Attribute::CU_MEMPOOL_ATTR_LOCATION_ID => {
            narrow.set(place.map_or(CU_DEVICE_INVALID, |place| place.id))
        }
        Attribute::CU_MEMPOOL_ATTR_ALLOCATION_TYPE => narrow.set(match pool.kind {
            Kind::Pinned(_) => CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED.0 as i32,
            Kind::Managed(_) => CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED.0 as i32,
        }),
        Attribute::CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES | Attribute::CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => {
            narrow.set(0)
        }
        _ => Err(Error::INVALID_VALUE.because(format_args!("pools have no attribute {}", which.0))),
    }
}

unsafe fn set_attribute(pool: Arc<Pool>, which: Attribute, value: *mut c_void) -> Result {
    require!(!value.is_null(), "the attribute's value is a null pointer");
    // SAFETY: the value has the attribute's type, and only that one is read.
    let (flag, bytes) =
        unsafe { (|| value.cast::<i32>().read_unaligned() != 0, || value.cast::<u64>().read_unaligned()) };
    let reset = |usage: &mut Usage| {
        require!(bytes() == 0, "a high-water mark can only be reset, with the value 0");
        usage.highest = usage.current;
        Ok(())
    };
    match which {
        Attribute::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES => {
            pool.set_policy(|policy| policy.follows_events = flag())
        }
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC => {
            pool.set_policy(|policy| policy.is_opportunistic = flag())
        }
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {
            pool.set_policy(|policy| policy.adds_dependencies = flag())
        }
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => {
            pool.set_policy(|policy| policy.release_threshold = bytes())
        }
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => pool.usage(|reserved, _| reset(reserved))?,
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH => pool.usage(|_, used| reset(used))?,
        _ => {
            return Err(
                Error::INVALID_VALUE.because(format_args!("pool attribute {} cannot be set", which.0))
            );
        }
    }
    Ok(())
}

unsafe fn access(out: Out<CUmemAccess_flags>, pool: Arc<Pool>, place: *mut CUmemLocation) -> Result {
    // SAFETY: the caller vouches for the location.
    out.set(CUmemAccess_flags(pool.access(unsafe { location(place) }?) as u32))
}

unsafe fn set_access(pool: Arc<Pool>, list: *const CUmemAccessDesc, count: usize) -> Result {
    // SAFETY: the caller vouches for the list.
    pool.set_access(&unsafe { grants(list, count) }?)
}

fn of_device(out: Out<CUmemoryPool>, device: &Device, choose: fn(Kind) -> Result<Arc<Pool>>) -> Result {
    out.set_handle(choose(on(device))?.handle)
}

unsafe fn of_kind(
    out: Out<CUmemoryPool>,
    place: *mut CUmemLocation,
    type_: CUmemAllocationType,
    choose: fn(Kind) -> Result<Arc<Pool>>,
) -> Result {
    // SAFETY: the caller vouches for the location.
    out.set_handle(choose(kind(unsafe { slice(place, 1) }?[0], type_)?)?.handle)
}

unsafe fn set_for_kind(place: *mut CUmemLocation, type_: CUmemAllocationType, pool: Arc<Pool>) -> Result {
    // SAFETY: the caller vouches for the location.
    registry::set_current(kind(unsafe { slice(place, 1) }?[0], type_)?, pool)
}

fn set_for_device(device: &Device, pool: Arc<Pool>) -> Result {
    registry::set_current(on(device), pool)
}
