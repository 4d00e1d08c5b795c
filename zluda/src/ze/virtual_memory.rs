//! Addresses without memory, memory without an address, and mappings of one to the other.

use std::ffi::c_void;
use std::ptr;

use level_zero_sys::*;

use super::{Device, Driver, Raw, Result, Type, call};

/// What the size of `size` bytes of virtual or physical memory must be a multiple of.
pub fn page_bytes(device: &Device, size: usize) -> Result<usize> {
    let (driver, mut page) = (device.driver, 0);
    // SAFETY: the handles are live.
    unsafe {
        call!(driver.api, zeVirtualMemQueryPageSize(driver.context.0, device.handle.0, size, &mut page))
    }?;
    Ok(page.max(1))
}

pub struct Reservation {
    driver: &'static Driver,
    start: Raw<*mut c_void>,
    size: usize,
}

impl Reservation {
    /// Reserves `size` bytes, from `hint` if the driver can and it is not zero.
    pub fn new(driver: &'static Driver, hint: u64, size: usize) -> Result<Self> {
        // SAFETY: the hint is only a number to the driver.
        let start = Raw::create(|start| unsafe {
            call!(driver.api, zeVirtualMemReserve(driver.context.0, hint as *const c_void, size, start))
        })?;
        Ok(Self { driver, start, size })
    }

    pub fn address(&self) -> u64 {
        self.start.0 as u64
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the reservation is ours, and is not used again.
        unsafe { self.driver.api.zeVirtualMemFree(self.driver.context.0, self.start.0, self.size) };
    }
}

/// Memory that must have no [`Mapping`] when it is dropped.
pub struct PhysicalMemory {
    driver: &'static Driver,
    handle: Raw<ze_physical_mem_handle_t>,
}

impl PhysicalMemory {
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let driver = device.driver;
        let stype = Type::ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC;
        let mut descriptor = ze_physical_mem_desc_t { stype, pNext: ptr::null(), flags: 0, size };
        // SAFETY: the handles are live and the descriptor outlives the call.
        let handle = Raw::create(|memory| unsafe {
            call!(driver.api, zePhysicalMemCreate(driver.context.0, device.handle.0, &mut descriptor, memory))
        })?;
        Ok(Self { driver, handle })
    }

    /// Makes its first `size` bytes readable and writable at reserved addresses.
    pub fn map(&self, address: u64, size: usize) -> Result<Mapping> {
        let Self { driver, handle } = *self;
        let (start, access) =
            (address as *const c_void, ze_memory_access_attribute_t::ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE);
        // SAFETY: the handles are live, and the driver refuses addresses that it has not reserved.
        unsafe { call!(driver.api, zeVirtualMemMap(driver.context.0, start, size, handle.0, 0, access)) }?;
        Ok(Mapping { driver, address, size })
    }
}

impl Drop for PhysicalMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and is not used again.
        unsafe { self.driver.api.zePhysicalMemDestroy(self.driver.context.0, self.handle.0) };
    }
}

/// A mapping, which the device must be done with when it is dropped.
pub struct Mapping {
    driver: &'static Driver,
    address: u64,
    size: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let start = self.address as *const c_void;
        // SAFETY: the mapping is ours, and is not used again.
        unsafe { self.driver.api.zeVirtualMemUnmap(self.driver.context.0, start, self.size) };
    }
}
