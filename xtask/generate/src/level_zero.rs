//! The bindings of `level_zero_sys`.
//!
//! The committed ones come from Debian's `libze-dev` 1.32 (API 1.17), which is unpacked with Intel's
//! GPU driver. No package that can be pinned will do: conda-forge's has no headers, and those of
//! Debian's stable releases predate `ZE_extension_external_memmap_sysmem`.

use std::path::Path;

use anyhow::Result;

const FUNCTIONS: &[&str] = &[
    "zeInit",
    "zeDriverGet(ApiVersion|Properties|ExtensionProperties|ExtensionFunctionAddress|LastErrorDescription)?",
    "zeDeviceGet(SubDevices|Status|GlobalTimestamps)?",
    "zeDeviceGet(Compute|Module|Memory|MemoryAccess|Cache|CommandQueueGroup|P2P)?Properties",
    "zeDeviceCanAccessPeer",
    "zeDevicePciGetPropertiesExt",
    "zeContext(Create|Destroy|GetStatus|MakeMemoryResident|EvictMemory)",
    "zeCommandList(CreateImmediate|Destroy|Reset|HostSynchronize)",
    "zeCommandListAppend(Barrier|SignalEvent|WaitOnEvents|EventReset|WriteGlobalTimestamp)",
    "zeCommandListAppend(MemoryCopy|MemoryCopyRegion|MemoryFill|MemoryPrefetch|MemAdvise)",
    "zeCommandListAppendLaunch(Cooperative)?Kernel",
    "zeEventPool(Create|Destroy)",
    "zeEvent(Create|Destroy|HostSignal|HostSynchronize|HostReset|QueryStatus|QueryKernelTimestamp)",
    "zeMem(AllocDevice|AllocHost|AllocShared|Free|FreeExt|GetAllocProperties|GetAddressRange)",
    "zeModule(Create|Destroy|GetNativeBinary|GetKernelNames)",
    "zeModuleBuildLog(Destroy|GetString)",
    "zeKernel(Create|Destroy|GetName|GetProperties|SetArgumentValue|SetGroupSize|SetCacheConfig)",
    "zeKernel(SuggestGroupSize|SuggestMaxCooperativeGroupCount|[GS]etIndirectAccess)",
    "zeVirtualMem(Reserve|Free|QueryPageSize|Map|Unmap|[GS]etAccessAttribute)",
    "zePhysicalMem(Create|Destroy)",
];

/// What no function's signature names: flags, extension structures, and the tables that a driver fills.
const TYPES: &[&str] = &[
    "ze_base_(desc|properties)_t",
    "ze_(init|event_pool|event_scope|command_queue|command_queue_group_property|kernel_indirect_access)_flag_t",
    "ze_device_(property|module|fp|cache_property|mem_alloc|p2p_property)_flag_t",
    "ze_(host_mem_alloc|memory_access_cap|cache_config|physical_mem|kernel)_flag_t",
    "ze_(relaxed_allocation_limits_exp|driver_memory_free_policy_ext|device_fp_atomic_ext)_flag_t",
    "ze_(relaxed_allocation_limits_exp|external_memmap_sysmem_ext)_desc_t",
    "ze_(float_atomic|driver_memory_free)_ext_properties_t",
    "ze_kernel_max_group_size_properties_ext_t",
    "ze_device_ip_version_ext_t",
    "ze_(global|driver|device|context|command_list|event|event_pool|kernel|mem)_dditable_t",
    "ze_(module|module_build_log|physical_mem|virtual_mem)_dditable_t",
];

const CONSTANTS: &[&str] = &[
    "ZE_MAX_(DEVICE_NAME|EXTENSION_NAME|DEVICE_UUID_SIZE|DRIVER_UUID_SIZE)",
    "ZE_(EXTERNAL_MEMORY_MAPPING|FLOAT_ATOMICS|MEMORY_FREE_POLICIES|DEVICE_IP_VERSION)_EXT_NAME",
    "ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME",
    "ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME",
];

pub fn generate(include: &Path) -> Result<()> {
    let bindings = crate::builder(&include.join("ze_ddi.h"))
        .allowlist_function(FUNCTIONS.join("|"))
        .allowlist_type(TYPES.join("|"))
        .allowlist_var(CONSTANTS.join("|"))
        .generate_cstr(true)
        .merge_extern_blocks(true)
        .generate()?;
    // bindgen's own run-time loading panics on a missing function, so the declarations go to our macro.
    let code = bindings.to_string().replace("unsafe extern \"C\" {", "crate::library::declare! {");
    crate::write("level_zero_sys/src/bindings.rs", &code)
}
