//! The tables through which the Level Zero loader finds the entry points.

use std::mem::offset_of;

use level_zero_sys::*;

use super::{device, driver, event, kernel, list, memory, module, virtual_memory};

/// A function, its offset in its table, and the version of the API that added it.
type Entry = (*const (), usize, ze_api_version_t);

/// Writes the entries that exist in `version`. An older loader's tables are shorter than ours.
///
/// # Safety
/// `table` must be null, or the table that the entries belong to, as `version` defines it.
unsafe fn fill(version: ze_api_version_t, table: *mut *const (), entries: &[Entry]) -> ze_result_t {
    if table.is_null() {
        return ze_result_t::ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    if version.0 >> 16 != 1 {
        return ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    for &(function, offset, _) in entries.iter().filter(|(_, _, since)| since.0 <= version.0) {
        // SAFETY: the caller's table has this entry.
        unsafe { table.byte_add(offset).write(function) };
    }
    ze_result_t::ZE_RESULT_SUCCESS
}

macro_rules! getter {
    ($name:ident, $entries:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(version: ze_api_version_t, table: *mut *const ()) -> ze_result_t {
            // SAFETY: the loader passes the table that the getter is named after.
            unsafe { fill(version, table, $entries) }
        }
    };
}

macro_rules! tables {
    (@since) => { ze_api_version_t::ZE_API_VERSION_1_0 };
    (@since $version:ident) => { ze_api_version_t::$version };
    ($($name:ident: $table:ty { $($field:ident: $module:ident::$function:ident $(since $version:ident)?,)* })*) => {$(
        getter!($name, &[$(($module::$function as *const (), offset_of!($table, $field), tables!(@since $($version)?))),*]);
    )*};
}

/// Older loaders skip a driver that lacks any getter.
macro_rules! empty_tables {
    ($($name:ident)*) => { $(getter!($name, &[]);)* };
}

tables! {
    zeGetGlobalProcAddrTable: ze_global_dditable_t {
        pfnInit: driver::zeInit,
    }
    zeGetDriverProcAddrTable: ze_driver_dditable_t {
        pfnGet: driver::zeDriverGet,
        pfnGetApiVersion: driver::zeDriverGetApiVersion,
        pfnGetProperties: driver::zeDriverGetProperties,
        pfnGetExtensionProperties: driver::zeDriverGetExtensionProperties,
        pfnGetLastErrorDescription: driver::zeDriverGetLastErrorDescription since ZE_API_VERSION_1_6,
    }
    zeGetDeviceProcAddrTable: ze_device_dditable_t {
        pfnGet: device::zeDeviceGet,
        pfnGetSubDevices: device::zeDeviceGetSubDevices,
        pfnGetProperties: device::zeDeviceGetProperties,
        pfnGetComputeProperties: device::zeDeviceGetComputeProperties,
        pfnGetModuleProperties: device::zeDeviceGetModuleProperties,
        pfnGetCommandQueueGroupProperties: device::zeDeviceGetCommandQueueGroupProperties,
        pfnGetMemoryProperties: device::zeDeviceGetMemoryProperties,
        pfnGetMemoryAccessProperties: device::zeDeviceGetMemoryAccessProperties,
        pfnGetCacheProperties: device::zeDeviceGetCacheProperties,
        pfnGetP2PProperties: device::zeDeviceGetP2PProperties,
        pfnCanAccessPeer: device::zeDeviceCanAccessPeer,
        pfnGetStatus: device::zeDeviceGetStatus,
        pfnGetGlobalTimestamps: device::zeDeviceGetGlobalTimestamps since ZE_API_VERSION_1_1,
    }
    zeGetContextProcAddrTable: ze_context_dditable_t {
        pfnCreate: driver::zeContextCreate,
        pfnDestroy: driver::zeContextDestroy,
        pfnGetStatus: driver::zeContextGetStatus,
        pfnMakeMemoryResident: memory::zeContextMakeMemoryResident,
    }
    zeGetCommandListProcAddrTable: ze_command_list_dditable_t {
        pfnCreateImmediate: list::zeCommandListCreateImmediate,
        pfnDestroy: list::zeCommandListDestroy,
        pfnReset: list::zeCommandListReset,
        pfnHostSynchronize: list::zeCommandListHostSynchronize since ZE_API_VERSION_1_6,
        pfnAppendLaunchKernel: list::zeCommandListAppendLaunchKernel,
        pfnAppendLaunchCooperativeKernel: list::zeCommandListAppendLaunchCooperativeKernel,
        pfnAppendMemoryCopy: list::zeCommandListAppendMemoryCopy,
        pfnAppendMemoryCopyRegion: list::zeCommandListAppendMemoryCopyRegion,
        pfnAppendMemoryFill: list::zeCommandListAppendMemoryFill,
        pfnAppendWriteGlobalTimestamp: list::zeCommandListAppendWriteGlobalTimestamp,
        pfnAppendBarrier: list::zeCommandListAppendBarrier,
        pfnAppendSignalEvent: list::zeCommandListAppendSignalEvent,
        pfnAppendWaitOnEvents: list::zeCommandListAppendWaitOnEvents,
        pfnAppendEventReset: list::zeCommandListAppendEventReset,
        pfnAppendMemoryPrefetch: list::zeCommandListAppendMemoryPrefetch,
        pfnAppendMemAdvise: list::zeCommandListAppendMemAdvise,
    }
    zeGetEventPoolProcAddrTable: ze_event_pool_dditable_t {
        pfnCreate: event::zeEventPoolCreate,
        pfnDestroy: event::zeEventPoolDestroy,
    }
    zeGetEventProcAddrTable: ze_event_dditable_t {
        pfnCreate: event::zeEventCreate,
        pfnDestroy: event::zeEventDestroy,
        pfnHostSignal: event::zeEventHostSignal,
        pfnHostReset: event::zeEventHostReset,
        pfnHostSynchronize: event::zeEventHostSynchronize,
        pfnQueryStatus: event::zeEventQueryStatus,
    }
    zeGetKernelProcAddrTable: ze_kernel_dditable_t {
        pfnCreate: kernel::zeKernelCreate,
        pfnDestroy: kernel::zeKernelDestroy,
        pfnSetArgumentValue: kernel::zeKernelSetArgumentValue,
        pfnSetGroupSize: kernel::zeKernelSetGroupSize,
        pfnSuggestGroupSize: kernel::zeKernelSuggestGroupSize,
        pfnSuggestMaxCooperativeGroupCount: kernel::zeKernelSuggestMaxCooperativeGroupCount,
        pfnSetIndirectAccess: kernel::zeKernelSetIndirectAccess,
        pfnGetIndirectAccess: kernel::zeKernelGetIndirectAccess,
        pfnGetProperties: kernel::zeKernelGetProperties,
        pfnGetName: kernel::zeKernelGetName,
    }
    zeGetMemProcAddrTable: ze_mem_dditable_t {
        pfnAllocDevice: memory::zeMemAllocDevice,
        pfnAllocShared: memory::zeMemAllocShared,
        pfnAllocHost: memory::zeMemAllocHost,
        pfnFree: memory::zeMemFree,
        pfnGetAllocProperties: memory::zeMemGetAllocProperties,
        pfnGetAddressRange: memory::zeMemGetAddressRange,
    }
    zeGetModuleBuildLogProcAddrTable: ze_module_build_log_dditable_t {
        pfnGetString: module::zeModuleBuildLogGetString,
        pfnDestroy: module::zeModuleBuildLogDestroy,
    }
    zeGetModuleProcAddrTable: ze_module_dditable_t {
        pfnCreate: module::zeModuleCreate,
        pfnDestroy: module::zeModuleDestroy,
        pfnGetNativeBinary: module::zeModuleGetNativeBinary,
        pfnGetKernelNames: module::zeModuleGetKernelNames,
    }
    zeGetPhysicalMemProcAddrTable: ze_physical_mem_dditable_t {
        pfnCreate: virtual_memory::zePhysicalMemCreate,
        pfnDestroy: virtual_memory::zePhysicalMemDestroy,
    }
    zeGetVirtualMemProcAddrTable: ze_virtual_mem_dditable_t {
        pfnQueryPageSize: virtual_memory::zeVirtualMemQueryPageSize,
        pfnReserve: virtual_memory::zeVirtualMemReserve,
        pfnFree: virtual_memory::zeVirtualMemFree,
        pfnMap: virtual_memory::zeVirtualMemMap,
        pfnUnmap: virtual_memory::zeVirtualMemUnmap,
        pfnSetAccessAttribute: virtual_memory::zeVirtualMemSetAccessAttribute,
        pfnGetAccessAttribute: virtual_memory::zeVirtualMemGetAccessAttribute,
    }
}

empty_tables! {
    zeGetCommandQueueProcAddrTable zeGetFenceProcAddrTable zeGetImageProcAddrTable zeGetSamplerProcAddrTable
    zesGetDeviceProcAddrTable zesGetDiagnosticsProcAddrTable zesGetDriverProcAddrTable
    zesGetEngineProcAddrTable zesGetFabricPortProcAddrTable zesGetFanProcAddrTable
    zesGetFirmwareProcAddrTable zesGetFrequencyProcAddrTable zesGetLedProcAddrTable
    zesGetMemoryProcAddrTable zesGetPerformanceFactorProcAddrTable zesGetPowerProcAddrTable
    zesGetPsuProcAddrTable zesGetRasProcAddrTable zesGetSchedulerProcAddrTable zesGetStandbyProcAddrTable
    zesGetTemperatureProcAddrTable zetGetCommandListProcAddrTable zetGetContextProcAddrTable
    zetGetDebugProcAddrTable zetGetDeviceProcAddrTable zetGetKernelProcAddrTable zetGetMetricProcAddrTable
    zetGetMetricGroupProcAddrTable zetGetMetricQueryProcAddrTable zetGetMetricQueryPoolProcAddrTable
    zetGetMetricStreamerProcAddrTable zetGetModuleProcAddrTable zetGetTracerExpProcAddrTable
}
