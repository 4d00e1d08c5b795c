//! What the device says about itself.

use std::iter;

use level_zero_sys::*;

use super::arguments::{Array, DeviceHandle, Out, Structure};
use super::{c_array, call};
use crate::device::FILL_PATTERN_BYTES;
use crate::spirv;

const SUB_GROUP_SIZES: [u32; 5] = [4, 8, 16, 32, 64];

/// The flags of one enumeration, combined.
macro_rules! flags {
    ($type:ident: $($name:ident)|+) => { $($type::$name.0)|+ };
}

const IEEE_754: u32 = flags!(ze_device_fp_flag_t:
    ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | ZE_DEVICE_FP_FLAG_FMA);
const EXACT_DIVISION: u32 = ze_device_fp_flag_t::ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT.0;
const ACCESS_IN_TURN: u32 =
    flags!(ze_memory_access_cap_flag_t: ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC);
const ANY_ACCESS: u32 = ACCESS_IN_TURN
    | flags!(ze_memory_access_cap_flag_t: ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC);
const ANY_ATOMIC: u32 = flags!(ze_device_fp_atomic_ext_flag_t:
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE
    | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD
    | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX);
const ANY_COMMAND: u32 = flags!(ze_command_queue_group_property_flag_t:
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
    | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS);

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGet(
    driver: DeviceHandle,
    count: Option<&mut u32>,
    devices: Array<DeviceHandle>,
) -> ze_result_t {
    call(|| devices.list(count, (0..driver.get()?.units).map(|unit| DeviceHandle::new(Some(unit)))))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetSubDevices(
    device: DeviceHandle,
    count: Option<&mut u32>,
    devices: Array<DeviceHandle>,
) -> ze_result_t {
    call(|| device.get().and_then(|_| devices.list(count, iter::empty())))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetProperties(
    device: DeviceHandle,
    mut properties: Structure<ze_device_properties_t>,
) -> ze_result_t {
    call(|| {
        let (unit, device, properties) = (device.unit()?, device.get()?, properties.get_mut()?);
        let mut id = device.identity;
        id[0] ^= unit as u8;
        let (facts, limits) = (&device.facts, &device.limits);
        let in_hertz = properties.stype == ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        let shares_memory = flags!(ze_device_property_flag_t: ZE_DEVICE_PROPERTY_FLAG_INTEGRATED | ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING);
        *properties = ze_device_properties_t {
            type_: if limits.like_gpu {
                ze_device_type_t::ZE_DEVICE_TYPE_GPU
            } else {
                ze_device_type_t::ZE_DEVICE_TYPE_CPU
            },
            vendorId: facts.vendor,
            deviceId: 0,
            flags: if limits.like_gpu { 0 } else { shares_memory },
            subdeviceId: 0,
            coreClockRate: facts.megahertz,
            maxMemAllocSize: limits.allocation_bytes as u64,
            maxHardwareContexts: u32::MAX,
            maxCommandQueuePriority: 0,
            // A core runs one group at a time, as a sub-slice with one thread would.
            numThreadsPerEU: 1,
            physicalEUSimdWidth: if limits.like_gpu { 8 } else { facts.vector_width },
            numEUsPerSubslice: 1,
            numSubslicesPerSlice: facts.cores,
            numSlices: 1,
            timerResolution: if in_hertz { 1_000_000_000 } else { 1 },
            timestampValidBits: u64::BITS,
            kernelTimestampValidBits: u64::BITS,
            uuid: ze_device_uuid_t { id },
            name: c_array(facts.name.as_bytes()),
            ..*properties
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetComputeProperties(
    device: DeviceHandle,
    mut properties: Structure<ze_device_compute_properties_t>,
) -> ze_result_t {
    call(|| {
        let (limits, properties) = (&device.get()?.limits, properties.get_mut()?);
        *properties = ze_device_compute_properties_t {
            maxTotalGroupSize: limits.group,
            maxGroupSizeX: limits.group,
            maxGroupSizeY: limits.group,
            maxGroupSizeZ: limits.group,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: limits.local_bytes as u32,
            numSubGroupSizes: SUB_GROUP_SIZES.len() as u32,
            subGroupSizes: std::array::from_fn(|index| SUB_GROUP_SIZES.get(index).copied().unwrap_or(0)),
            ..*properties
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetModuleProperties(
    device: DeviceHandle,
    mut properties: Structure<ze_device_module_properties_t>,
) -> ze_result_t {
    call(|| {
        let device = device.get()?;
        let if_f64 = |flags| if device.limits.like_gpu { 0 } else { flags };
        if let Some(mut atomics) = properties.extension::<ze_float_atomic_ext_properties_t>() {
            let atomics = atomics.get_mut()?;
            (atomics.fp16Flags, atomics.fp32Flags, atomics.fp64Flags) = (0, ANY_ATOMIC, if_f64(ANY_ATOMIC));
        }
        let properties = properties.get_mut()?;
        *properties = ze_device_module_properties_t {
            spirvVersionSupported: spirv::VERSION.0 << 16 | spirv::VERSION.1,
            flags: flags!(ze_device_module_flag_t: ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS)
                | if_f64(ze_device_module_flag_t::ZE_DEVICE_MODULE_FLAG_FP64.0),
            fp16flags: IEEE_754,
            fp32flags: IEEE_754 | EXACT_DIVISION,
            fp64flags: if_f64(IEEE_754 | EXACT_DIVISION),
            maxArgumentsSize: device.limits.argument_bytes as u32,
            printfBufferSize: 1 << 20,
            nativeKernelSupported: ze_native_kernel_uuid_t { id: device.identity },
            ..*properties
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetCommandQueueGroupProperties(
    device: DeviceHandle,
    count: Option<&mut u32>,
    groups: Structure<ze_command_queue_group_properties_t>,
) -> ze_result_t {
    call(|| {
        device.get()?;
        groups.list_one(count, |group| {
            (group.flags, group.maxMemoryFillPatternSize, group.numQueues) =
                (ANY_COMMAND, FILL_PATTERN_BYTES, 1);
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetMemoryProperties(
    device: DeviceHandle,
    count: Option<&mut u32>,
    memories: Structure<ze_device_memory_properties_t>,
) -> ze_result_t {
    call(|| {
        let device = device.get()?;
        let size = (device.facts.memory_bytes / device.units) as u64;
        memories.list_one(count, |memory| {
            (memory.flags, memory.maxClockRate, memory.maxBusWidth) = (0, 0, 64);
            (memory.totalSize, memory.name) = (size, c_array(b"System memory"));
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetMemoryAccessProperties(
    device: DeviceHandle,
    mut properties: Structure<ze_device_memory_access_properties_t>,
) -> ze_result_t {
    call(|| {
        let (limits, properties) = (&device.get()?.limits, properties.get_mut()?);
        properties.hostAllocCapabilities = ANY_ACCESS;
        properties.deviceAllocCapabilities = ANY_ACCESS;
        properties.sharedSingleDeviceAllocCapabilities =
            if limits.like_gpu { ACCESS_IN_TURN } else { ANY_ACCESS };
        properties.sharedCrossDeviceAllocCapabilities = if limits.like_gpu { 0 } else { ANY_ACCESS };
        properties.sharedSystemAllocCapabilities = if limits.like_gpu { 0 } else { ANY_ACCESS };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetCacheProperties(
    device: DeviceHandle,
    count: Option<&mut u32>,
    caches: Structure<ze_device_cache_properties_t>,
) -> ze_result_t {
    call(|| {
        let size = device.get()?.facts.cache_bytes;
        caches.list_one(count, |cache| (cache.flags, cache.cacheSize) = (0, size))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceCanAccessPeer(
    device: DeviceHandle,
    peer: DeviceHandle,
    answer: Out<ze_bool_t>,
) -> ze_result_t {
    call(|| answer.set(device.get()?.links(device.unit()?, peer.unit()?).into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetP2PProperties(
    device: DeviceHandle,
    peer: DeviceHandle,
    mut properties: Structure<ze_device_p2p_properties_t>,
) -> ze_result_t {
    call(|| {
        let all = flags!(ze_device_p2p_property_flag_t: ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS);
        properties.get_mut()?.flags = if device.get()?.links(device.unit()?, peer.unit()?) { all } else { 0 };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetStatus(device: DeviceHandle) -> ze_result_t {
    call(|| device.get()?.status())
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDeviceGetGlobalTimestamps(
    device: DeviceHandle,
    on_host: Out<u64>,
    on_device: Out<u64>,
) -> ze_result_t {
    call(|| {
        let now = device.get()?.timestamp();
        on_host.set(now).and(on_device.set(now))
    })
}
