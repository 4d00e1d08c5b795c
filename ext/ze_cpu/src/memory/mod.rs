//! A context's memory. It is ordinary memory of the process, which the OpenCL runtime is never told
//! about: kernels take any address.

mod block;
pub mod guard;
mod pages;
mod reservation;
mod transfer;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use level_zero_sys::ze_memory_type_t;
use parking_lot::RwLock;

use self::block::Block;
pub use self::pages::{Physical, Protection};
pub use self::reservation::{PAGE_BYTES, Reservation};
pub use self::transfer::{Region, Transfer};
use crate::device::Device;
use crate::error::{Result, ensure, error};

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub struct AddressSpace {
    device: &'static Device,
    /// By first address.
    allocations: RwLock<BTreeMap<usize, Arc<Allocation>>>,
}

pub struct Allocation {
    pub id: u64,
    pub kind: ze_memory_type_t,
    /// The unit of the device that it was allocated for.
    pub unit: Option<usize>,
    pub range: Range<usize>,
    backing: Backing,
}

enum Backing {
    Owned {
        _block: Block,
    },
    /// The program's own memory.
    Imported,
    Virtual(Reservation),
}

impl AddressSpace {
    pub fn new(device: &'static Device) -> Self {
        Self { device, allocations: RwLock::default() }
    }

    pub fn allocate(
        &self,
        kind: ze_memory_type_t,
        unit: Option<usize>,
        size: usize,
        alignment: usize,
        relaxed: bool,
    ) -> Result<usize> {
        let Device { limits, facts, .. } = self.device;
        ensure!(size > 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "an allocation cannot be empty");
        ensure!(
            relaxed || size <= limits.allocation_bytes,
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "an allocation of more than {} bytes needs relaxed limits",
            limits.allocation_bytes
        );
        ensure!(
            alignment == 0 || alignment.is_power_of_two(),
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
            "the alignment {alignment} is not a power of two"
        );
        let guarded = limits.like_gpu && kind == ze_memory_type_t::ZE_MEMORY_TYPE_DEVICE;
        let block = (size <= facts.memory_bytes).then(|| Block::new(size, alignment, guarded)).flatten();
        let block = block.ok_or_else(|| match kind {
            ze_memory_type_t::ZE_MEMORY_TYPE_HOST => {
                error!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "cannot allocate {size} bytes")
            }
            _ => error!(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "cannot allocate {size} bytes"),
        })?;
        self.insert(kind, unit, block.address(), size, Backing::Owned { _block: block })
    }

    /// Makes pages of the program's own a host allocation at the same address.
    pub fn import(&self, address: usize, size: usize) -> Result<usize> {
        ensure!(
            size > 0 && (address | size).is_multiple_of(pages::HOST_PAGE_BYTES),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{size} bytes at {address:#x} are not whole pages"
        );
        ensure!(
            pages::are_mapped(address, size),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{size} bytes at {address:#x} are not all mapped"
        );
        self.insert(ze_memory_type_t::ZE_MEMORY_TYPE_HOST_IMPORTED, None, address, size, Backing::Imported)
    }

    pub fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        let reservation = Reservation::new(hint, size)?;
        let kind = ze_memory_type_t::ZE_MEMORY_TYPE_DEVICE;
        self.insert(kind, None, reservation.address(), size, Backing::Virtual(reservation))
    }

    fn insert(
        &self,
        kind: ze_memory_type_t,
        unit: Option<usize>,
        address: usize,
        size: usize,
        backing: Backing,
    ) -> Result<usize> {
        let range = address..address + size;
        let mut allocations = self.allocations.write();
        ensure!(
            allocations.range(..range.end).next_back().is_none_or(|(_, other)| other.range.end <= address),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{size} bytes at {address:#x} overlap another allocation"
        );
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        allocations.insert(address, Arc::new(Allocation { id, kind, unit, range, backing }));
        Ok(address)
    }

    /// Frees an allocation or, given its size, a reservation.
    pub fn free(&self, address: usize, reserved: Option<usize>) -> Result {
        let mut allocations = self.allocations.write();
        let allocation = allocations
            .get(&address)
            .filter(|allocation| allocation.reservation().map(|_| allocation.range.len()) == reserved)
            .ok_or_else(|| {
                error!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no such allocation starts at {address:#x}")
            })?;
        ensure!(
            Arc::strong_count(allocation) == 1,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "a command list still refers to the memory at {address:#x}"
        );
        let _freed_after_unlocking = allocations.remove(&address);
        drop(allocations);
        Ok(())
    }

    /// Shows `look` the allocation that holds `address`.
    pub fn inspect<T>(&self, address: usize, look: impl FnOnce(&Arc<Allocation>) -> T) -> Option<T> {
        let allocations = self.allocations.read();
        let (_, allocation) = allocations.range(..=address).next_back()?;
        allocation.range.contains(&address).then(|| look(allocation))
    }

    /// Shows `work` the reservation that holds `address`.
    pub fn with_reservation<T>(
        &self,
        address: usize,
        work: impl FnOnce(&Reservation) -> Result<T>,
    ) -> Result<T> {
        self.inspect(address, |allocation| allocation.reservation().map(work))
            .flatten()
            .unwrap_or_else(|| Err(error!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "{address:#x} is not reserved")))
    }

    /// Checks an access by the device, and returns its allocation. The program's own memory has none.
    pub fn access(&self, address: usize, size: usize, needed: Protection) -> Result<Option<Arc<Allocation>>> {
        ensure!(address != 0, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the address is null");
        let Some(allocation) = self.inspect(address, Arc::clone) else { return Ok(None) };
        ensure!(
            size <= allocation.range.end - address,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes at {address:#x} pass the end of their allocation"
        );
        if let Some(reservation) = allocation.reservation() {
            reservation.check_access(address..address + size, needed)?;
        }
        Ok(Some(allocation))
    }

    /// Like [`Self::access`], for commands that cannot take the program's own memory.
    pub fn allocated_access(
        &self,
        address: usize,
        size: usize,
        needed: Protection,
    ) -> Result<Arc<Allocation>> {
        self.access(address, size, needed)?.ok_or_else(|| {
            error!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "{address:#x} is not memory of this context")
        })
    }
}

impl Allocation {
    fn reservation(&self) -> Option<&Reservation> {
        match &self.backing {
            Backing::Virtual(reservation) => Some(reservation),
            Backing::Owned { .. } | Backing::Imported => None,
        }
    }

    pub fn page_bytes(&self) -> usize {
        self.reservation().map_or(pages::HOST_PAGE_BYTES, |_| PAGE_BYTES)
    }
}
