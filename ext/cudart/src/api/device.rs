//! Choosing, configuring and resetting devices.

use std::cmp::Reverse;
use std::ffi::{c_int, c_uint};

use cuda_sys::driver::{
    CUdevice, CUdevice_P2PAttribute, CUdevice_attribute, CUfunc_cache, CUlimit, CUsharedconfig,
};
use cuda_sys::runtime::*;

use super::properties::{properties, properties_13};
use crate::context::{self, device};
use crate::driver::{load, output, store};
use crate::error::{INVALID_VALUE, Result};

forward! {
    cudaDeviceSynchronize | cudaThreadSynchronize() => cuCtxSynchronize(),
    cudaDeviceGetLimit | cudaThreadGetLimit(value, limit) => cuCtxGetLimit(value, CUlimit(limit.0)),
    cudaDeviceSetLimit | cudaThreadSetLimit(limit, value) => cuCtxSetLimit(CUlimit(limit.0), value),
    cudaDeviceGetCacheConfig | cudaThreadGetCacheConfig(config) => cuCtxGetCacheConfig(config.cast()),
    cudaDeviceSetCacheConfig | cudaThreadSetCacheConfig(config) => cuCtxSetCacheConfig(CUfunc_cache(config.0)),
    cudaDeviceGetSharedMemConfig(config) => cuCtxGetSharedMemConfig(config.cast()),
    cudaDeviceSetSharedMemConfig(config) => cuCtxSetSharedMemConfig(CUsharedconfig(config.0)),
    cudaDeviceGetStreamPriorityRange(least, greatest) => cuCtxGetStreamPriorityRange(least, greatest),
    cudaCtxResetPersistingL2Cache() => cuCtxResetPersistingL2Cache(),
}

getters! {
    cudaGetDevice() => context::current_device(),
    cudaGetDeviceFlags() => flags(),
    cudaGetDeviceProperties_v2 | cudaGetDeviceProperties(ordinal) => properties(device(ordinal)?),
    cudaGetDeviceProperties_v13(ordinal) => properties_13(device(ordinal)?),
    cudaDeviceGetAttribute(which, ordinal) => attribute(device(ordinal)?, CUdevice_attribute(which.0)),
    // SAFETY: the program passes the properties that it wants.
    cudaChooseDevice(wanted) => choose(&unsafe { load(wanted) }?),
    // SAFETY: likewise.
    cudaChooseDevice_v13(wanted) => choose_13(&unsafe { load(wanted) }?),
}

c_api::implement! {
    cudaGetDeviceCount => get_count,
    cudaSetDevice => context::select,
    cudaInitDevice => initialize,
    cudaSetValidDevices => set_valid_devices,
    cudaSetDeviceFlags => |flags| set_flags(context::current_device()?, flags),
    cudaDeviceReset | cudaThreadExit => reset,
    cudaDeviceGetPCIBusId => |text, length, ordinal| {
        let device = device(ordinal)?;
        driver!(cuDeviceGetPCIBusId(text, length, device))
    },
    cudaDeviceGetByPCIBusId => |device, text| {
        context::initialize()?;
        driver!(cuDeviceGetByPCIBusId(device, text))
    },
    cudaDeviceCanAccessPeer => |answer, ordinal, peer| {
        let (device, peer) = (device(ordinal)?, device(peer)?);
        driver!(cuDeviceCanAccessPeer(answer, device, peer))
    },
    cudaDeviceGetP2PAttribute => |value, which, from, to| {
        let (from, to) = (device(from)?, device(to)?);
        driver!(cuDeviceGetP2PAttribute(value, CUdevice_P2PAttribute(which.0), from, to))
    },
}

forward! {
    cudaDeviceEnablePeerAccess(peer, flags) => cuCtxEnablePeerAccess(context::primary(other_device(peer)?)?, flags),
    cudaDeviceDisablePeerAccess(peer) => cuCtxDisablePeerAccess(context::primary(device(peer)?)?),
    cudaDeviceGetHostAtomicCapabilities(answers, operations, count, ordinal) =>
        cuDeviceGetHostAtomicCapabilities(answers, operations.cast(), count, device(ordinal)?),
    cudaDeviceGetP2PAtomicCapabilities(answers, operations, count, from, to) =>
        cuDeviceGetP2PAtomicCapabilities(answers, operations.cast(), count, device(from)?, device(to)?),
}

fn other_device(ordinal: c_int) -> Result<CUdevice> {
    let device = device(ordinal)?;
    if device == context::current_device()? { Err(cudaError_t::cudaErrorInvalidDevice) } else { Ok(device) }
}

pub fn attribute(device: CUdevice, attribute: CUdevice_attribute) -> Result<c_int> {
    output(|value| driver!(cuDeviceGetAttribute(value, attribute, device)))
}

fn count() -> Result<c_int> {
    context::initialize()?;
    output(|count| driver!(cuDeviceGetCount(count)))
}

/// Programs that ignore the status still learn that there are no devices.
unsafe fn get_count(place: *mut c_int) -> Result<()> {
    let count = count();
    // SAFETY: the program passes a place for the count.
    unsafe { store(place, || Ok(count.unwrap_or(0))) }.and(count.map(drop))
}

/// The first of the devices that meet most of the wishes. A field left at zero is met by all.
fn choose(wanted: &cudaDeviceProp) -> Result<c_int> {
    let mut ranking = Vec::new();
    for ordinal in 0..count()? {
        let offered = properties(device(ordinal)?)?;
        let met = [
            offered.name == wanted.name,
            (offered.major, offered.minor) >= (wanted.major, wanted.minor),
            offered.totalGlobalMem >= wanted.totalGlobalMem,
            offered.sharedMemPerBlock >= wanted.sharedMemPerBlock,
            offered.multiProcessorCount >= wanted.multiProcessorCount,
            offered.maxThreadsPerBlock >= wanted.maxThreadsPerBlock,
        ];
        ranking.push((Reverse(met.into_iter().filter(|met| *met).count()), ordinal));
    }
    ranking.into_iter().min().map(|(_, ordinal)| ordinal).ok_or(cudaError_t::cudaErrorNoDevice)
}

fn choose_13(wanted: &v13::cudaDeviceProp) -> Result<c_int> {
    let v13::cudaDeviceProp {
        name,
        major,
        minor,
        totalGlobalMem,
        sharedMemPerBlock,
        multiProcessorCount,
        maxThreadsPerBlock,
        ..
    } = *wanted;
    choose(&cudaDeviceProp {
        name,
        major,
        minor,
        totalGlobalMem,
        sharedMemPerBlock,
        multiProcessorCount,
        maxThreadsPerBlock,
        ..Default::default()
    })
}

fn initialize(ordinal: c_int, device_flags: c_uint, flags: c_uint) -> Result<()> {
    let device = device(ordinal)?;
    if flags & !cudaInitDeviceFlagsAreValid != 0 {
        return Err(INVALID_VALUE);
    }
    if flags == cudaInitDeviceFlagsAreValid {
        set_flags(device, device_flags)?;
    }
    context::primary(device).map(drop)
}

/// No device is ever too busy for another context, so the first of the list is the one to use.
unsafe fn set_valid_devices(list: *mut c_int, length: c_int) -> Result<()> {
    let length = usize::try_from(length).map_err(|_| INVALID_VALUE)?;
    let mut first = 0;
    for index in (0..length).rev() {
        // SAFETY: the program passes `length` ordinals.
        first = unsafe { load(if list.is_null() { list } else { list.add(index) }) }?;
        device(first)?;
    }
    context::prefer(first);
    Ok(())
}

/// In the runtime API, host memory can always be mapped.
fn flags() -> Result<c_uint> {
    let device = context::current_device()?;
    let flags = if context::current()?.is_null() {
        output(|flags| driver!(cuDevicePrimaryCtxGetState(device, flags, &mut 0)))?
    } else {
        context::enter()?;
        output(|flags| driver!(cuCtxGetFlags(flags)))?
    };
    Ok(flags | cudaDeviceMapHost)
}

fn set_flags(device: CUdevice, flags: c_uint) -> Result<()> {
    if flags & !cudaDeviceMask != 0 {
        return Err(INVALID_VALUE);
    }
    driver!(cuDevicePrimaryCtxSetFlags_v2(device, flags & !cudaDeviceMapHost))
}

fn reset() -> Result<()> {
    let device = context::current_device()?;
    driver!(cuDevicePrimaryCtxReset_v2(device))
}
