//! A device and what it says about itself.

use std::fmt;

use level_zero_sys::*;

use super::{Driver, Error, MemoryAccess, Raw, Result, Type, call, enumerate, text};

pub struct Device {
    pub driver: &'static Driver,
    pub(super) handle: Raw<ze_device_handle_t>,
    /// The queue group that takes kernels, copies and fills alike.
    pub(super) queue_group: u32,
    pub name: String,
    pub uuid: [u8; 16],
    /// The vendor's and the model's number.
    pub model: [u32; 2],
    pub pci: ze_pci_address_ext_t,
    pub is_gpu: bool,
    pub integrated: bool,
    pub ecc: bool,
    pub clock_mhz: u32,
    /// Units that each run whole work-groups.
    pub cores: u32,
    /// Hardware threads of one core. Each resident work-group takes at least one.
    pub threads_per_core: u32,
    pub has_cooperative_launch: bool,
    pub max_group_size: u32,
    pub max_group_shape: [u32; 3],
    pub max_group_count: [u32; 3],
    pub local_memory_bytes: u32,
    pub max_argument_bytes: u32,
    pub has_f64: bool,
    pub emulates_i64: bool,
    pub memory_bytes: u64,
    pub memory_clock_mhz: u32,
    pub memory_bus_bits: u32,
    pub cache_bytes: usize,
    pub host_memory: MemoryAccess,
    /// Memory that migrates between the host and this device.
    pub shared_memory: MemoryAccess,
    /// Memory that migrates between the host and all devices.
    pub cross_device_memory: MemoryAccess,
    pub(super) max_allocation_bytes: u64,
    pub timestamp_hz: u64,
    pub timestamp_bits: u32,
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, model: [vendor, model], cores, .. } = self;
        let (mebibytes, version) = (self.memory_bytes >> 20, self.driver.version);
        // Intel's drivers pack their version like this. The specification only promises that it grows.
        let (major, minor, build) = (version >> 24, version >> 16 & 0xff, version & 0xffff);
        write!(f, "{name} [{vendor:04x}:{model:04x}], {cores} cores, {mebibytes} MiB, ")?;
        write!(f, "Level Zero driver {major}.{minor}.{build}")
    }
}

/// A zeroed structure with its `stype` set.
macro_rules! blank {
    ($structure:ident, $type:ident) => {
        $structure { stype: Type::$type, ..Default::default() }
    };
}

impl Device {
    fn general(api: &LevelZero, handle: ze_device_handle_t) -> Result<ze_device_properties_t> {
        // This `stype` gives the timer's rate exactly, rather than its period in whole nanoseconds.
        let mut general = blank!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
        // SAFETY: the handle came from `zeDeviceGet`.
        unsafe { call!(api, zeDeviceGetProperties(handle, &mut general)) }.map(|()| general)
    }

    pub(super) fn is_gpu(api: &LevelZero, handle: ze_device_handle_t) -> Result<bool> {
        Ok(Self::general(api, handle)?.type_ == ze_device_type_t::ZE_DEVICE_TYPE_GPU)
    }

    pub(super) fn new(driver: &'static Driver, handle: ze_device_handle_t, index: u32) -> Result<Self> {
        let api = driver.api;
        let general = Self::general(api, handle)?;
        let mut compute = blank!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
        let mut module = blank!(ze_device_module_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
        let mut pci = blank!(ze_pci_ext_properties_t, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
        let memory = blank!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        let cache = blank!(ze_device_cache_properties_t, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
        let mut access =
            blank!(ze_device_memory_access_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
        // SAFETY: the handle came from `zeDeviceGet`, and each pointer leads to what its call asks for.
        let (memories, caches) = unsafe {
            call!(api, zeDeviceGetComputeProperties(handle, &mut compute))?;
            call!(api, zeDeviceGetModuleProperties(handle, &mut module))?;
            call!(api, zeDeviceGetMemoryAccessProperties(handle, &mut access))?;
            // A device that is on no PCI bus keeps this address, since programs tell devices apart by it.
            pci.address.device = index;
            let _ = api.zeDevicePciGetPropertiesExt(handle, &mut pci);
            (
                enumerate(memory, |count, all| call!(api, zeDeviceGetMemoryProperties(handle, count, all)))?,
                enumerate(cache, |count, all| call!(api, zeDeviceGetCacheProperties(handle, count, all)))?,
            )
        };
        let is = |flag: ze_device_property_flag_t| general.flags & flag.0 != 0;
        let (queue_group, has_cooperative_launch) = Self::choose_queue_group(api, handle)?;
        Ok(Self {
            driver,
            handle: Raw(handle),
            queue_group,
            name: text(&general.name),
            uuid: general.uuid.id,
            model: [general.vendorId, general.deviceId],
            pci: pci.address,
            is_gpu: general.type_ == ze_device_type_t::ZE_DEVICE_TYPE_GPU,
            integrated: is(ze_device_property_flag_t::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED),
            ecc: is(ze_device_property_flag_t::ZE_DEVICE_PROPERTY_FLAG_ECC),
            clock_mhz: general.coreClockRate,
            cores: (general.numSlices * general.numSubslicesPerSlice).max(1),
            threads_per_core: (general.numEUsPerSubslice * general.numThreadsPerEU).max(1),
            has_cooperative_launch,
            max_group_size: compute.maxTotalGroupSize,
            max_group_shape: [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ],
            max_group_count: [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ],
            local_memory_bytes: compute.maxSharedLocalMemory,
            max_argument_bytes: module.maxArgumentsSize,
            has_f64: module.flags & ze_device_module_flag_t::ZE_DEVICE_MODULE_FLAG_FP64.0 != 0,
            // No property says so, but Intel's execution units of eight lanes lack the instructions.
            emulates_i64: general.type_ == ze_device_type_t::ZE_DEVICE_TYPE_GPU
                && general.physicalEUSimdWidth <= 8,
            memory_bytes: memories.iter().map(|memory| memory.totalSize).sum(),
            memory_clock_mhz: memories.first().map_or(0, |memory| memory.maxClockRate),
            memory_bus_bits: memories.first().map_or(0, |memory| memory.maxBusWidth),
            cache_bytes: caches.iter().map(|cache| cache.cacheSize).max().unwrap_or(0),
            host_memory: MemoryAccess::new(access.hostAllocCapabilities),
            shared_memory: MemoryAccess::new(access.sharedSingleDeviceAllocCapabilities),
            cross_device_memory: MemoryAccess::new(access.sharedCrossDeviceAllocCapabilities),
            max_allocation_bytes: general.maxMemAllocSize,
            timestamp_hz: general.timerResolution,
            timestamp_bits: general.timestampValidBits,
        })
    }

    /// Its ordinal, and whether it takes cooperative launches.
    fn choose_queue_group(api: &LevelZero, handle: ze_device_handle_t) -> Result<(u32, bool)> {
        use ze_command_queue_group_property_flag_t as Flag;
        let needed = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0
            | Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0;
        let group =
            blank!(ze_command_queue_group_properties_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        // SAFETY: `enumerate` passes room for `count` items.
        let groups = enumerate(group, |count, all| unsafe {
            call!(api, zeDeviceGetCommandQueueGroupProperties(handle, count, all))
        })?;
        let chosen = groups.iter().position(|group| {
            group.flags & needed == needed && group.maxMemoryFillPatternSize >= size_of::<u32>()
        });
        let cooperative = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS.0;
        chosen.map(|ordinal| (ordinal as u32, groups[ordinal].flags & cooperative != 0)).ok_or(Error {
            function: "the search for a queue group that computes and copies",
            result: ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        })
    }

    /// Whether this device's kernels and copies can use the memory of `peer`.
    pub fn can_access(&self, peer: &Self) -> Result<bool> {
        let mut answer = 0;
        // SAFETY: both handles are live.
        unsafe { call!(self.driver.api, zeDeviceCanAccessPeer(self.handle.0, peer.handle.0, &mut answer)) }?;
        Ok(answer != 0)
    }

    /// Whether its atomics work on the memory of `peer`.
    pub fn shares_atomics_with(&self, peer: &Self) -> Result<bool> {
        let mut link = blank!(ze_device_p2p_properties_t, ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES);
        // SAFETY: both handles are live, and the structure has its `stype`.
        unsafe { call!(self.driver.api, zeDeviceGetP2PProperties(self.handle.0, peer.handle.0, &mut link)) }?;
        Ok(link.flags & ze_device_p2p_property_flag_t::ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS.0 != 0)
    }
}
