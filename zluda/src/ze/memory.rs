//! Device, host and shared allocations.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use level_zero_sys::*;

use super::{Device, Driver, Raw, Result, Type, call};

/// What CUDA's allocations are aligned to.
const ALIGNMENT: usize = 512;

/// What a device can do with a kind of memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAccess {
    pub usable: bool,
    /// Whether other processors can use the memory while its kernels run.
    pub concurrent: bool,
    /// Whether its atomics are atomic to them too.
    pub concurrent_atomics: bool,
}

impl MemoryAccess {
    pub(super) fn new(flags: ze_memory_access_cap_flags_t) -> Self {
        use ze_memory_access_cap_flag_t as Flag;
        Self {
            usable: flags & Flag::ZE_MEMORY_ACCESS_CAP_FLAG_RW.0 != 0,
            concurrent: flags & Flag::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0 != 0,
            concurrent_atomics: flags & Flag::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0 != 0,
        }
    }
}

/// An allocation, which the device must be done with when it is dropped.
pub struct Memory {
    driver: &'static Driver,
    pointer: Raw<*mut c_void>,
    size: usize,
}

impl Memory {
    pub fn on_device(device: &Device, size: usize, align: usize) -> Result<Self> {
        let driver = device.driver;
        let relaxed = relaxed_limits();
        let descriptor = for_device(if_oversized(device, size, &relaxed));
        let (context, align) = (driver.context.0, align.max(ALIGNMENT));
        // SAFETY: the descriptor and its extension outlive the call.
        let pointer = Raw::create(|pointer| unsafe {
            call!(driver.api, zeMemAllocDevice(context, &descriptor, size, align, device.handle.0, pointer))
        })?;
        Ok(Self { driver, pointer, size })
    }

    /// Memory that migrates between the host and `owner`, or without one, all devices like this one.
    pub fn shared(device: &Device, owner: Option<&Device>, size: usize, align: usize) -> Result<Self> {
        let (driver, relaxed) = (device.driver, relaxed_limits());
        let descriptors = (for_device(if_oversized(device, size, &relaxed)), for_host(ptr::null(), 0));
        let (context, align) = (driver.context.0, align.max(ALIGNMENT));
        let owner = owner.map_or(ptr::null_mut(), |owner| owner.handle.0);
        // SAFETY: the descriptors and the extension outlive the call.
        let pointer = Raw::create(|pointer| unsafe {
            call!(
                driver.api,
                zeMemAllocShared(context, &descriptors.0, &descriptors.1, size, align, owner, pointer)
            )
        })?;
        Ok(Self { driver, pointer, size })
    }

    /// Host memory that every device can use.
    pub fn on_host(device: &Device, size: usize) -> Result<Self> {
        Self::on_host_aligned(device, size, 0)
    }

    pub fn on_host_aligned(device: &Device, size: usize, align: usize) -> Result<Self> {
        let relaxed = relaxed_limits();
        Self::host(device.driver, if_oversized(device, size, &relaxed), 0, size, align.max(ALIGNMENT))
    }

    /// Makes whole pages of the program's own memory accessible to devices, at the same address.
    pub fn import(driver: &'static Driver, pages: &Range<u64>, read_only: bool) -> Result<Self> {
        let size = pages.end - pages.start;
        let mapping = ze_external_memmap_sysmem_ext_desc_t {
            stype: Type::ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC,
            pNext: ptr::null(),
            pSystemMemory: pages.start as *mut c_void,
            size,
        };
        let flags =
            if read_only { ze_host_mem_alloc_flag_t::ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY.0 } else { 0 };
        Self::host(driver, (&raw const mapping).cast(), flags, size as usize, 0)
    }

    fn host(
        driver: &'static Driver,
        next: *const c_void,
        flags: u32,
        size: usize,
        align: usize,
    ) -> Result<Self> {
        let descriptor = for_host(next, flags);
        // SAFETY: the descriptor and its extension outlive the call.
        let pointer = Raw::create(|pointer| unsafe {
            call!(driver.api, zeMemAllocHost(driver.context.0, &descriptor, size, align, pointer))
        })?;
        Ok(Self { driver, pointer, size })
    }

    pub fn address(&self) -> u64 {
        self.pointer.0 as u64
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and is not used again.
        unsafe { self.driver.api.zeMemFree(self.driver.context.0, self.pointer.0) };
    }
}

fn for_device(next: *const c_void) -> ze_device_mem_alloc_desc_t {
    let stype = Type::ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC;
    ze_device_mem_alloc_desc_t { stype, pNext: next, ..Default::default() }
}

fn for_host(next: *const c_void, flags: u32) -> ze_host_mem_alloc_desc_t {
    ze_host_mem_alloc_desc_t { stype: Type::ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: next, flags }
}

fn relaxed_limits() -> ze_relaxed_allocation_limits_exp_desc_t {
    ze_relaxed_allocation_limits_exp_desc_t {
        stype: Type::ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        pNext: ptr::null(),
        flags: ze_relaxed_allocation_limits_exp_flag_t::ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
    }
}

fn if_oversized(
    device: &Device,
    size: usize,
    relaxed: &ze_relaxed_allocation_limits_exp_desc_t,
) -> *const c_void {
    let needed = size as u64 > device.max_allocation_bytes
        && device.driver.has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
    if needed { ptr::from_ref(relaxed).cast() } else { ptr::null() }
}

/// Zeroed host memory that both we and the device read and write.
pub struct HostMemory(Memory);

impl HostMemory {
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let memory = Memory::on_host(device, size)?;
        // SAFETY: the allocation is host memory of this size.
        unsafe { memory.pointer.0.write_bytes(0, size) };
        Ok(Self(memory))
    }

    pub fn address(&self) -> u64 {
        self.0.address()
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The bytes, while no command that uses them is under way.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is initialised host memory of this size, and `self` is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.0.pointer.0.cast(), self.0.size) }
    }

    /// A word that the device may write at any time.
    pub fn load(&self, index: usize) -> u64 {
        // SAFETY: the allocation is initialised and aligned, and is only accessed atomically while shared.
        let words = unsafe {
            std::slice::from_raw_parts(self.0.pointer.0.cast::<AtomicU64>(), self.0.size / size_of::<u64>())
        };
        words[index].load(Ordering::Acquire)
    }
}
