//! A device as CUDA sees it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::primary::Primary;
use crate::error::{Error, Result};
use crate::ze;

pub struct Device {
    pub ordinal: i32,
    pub ze: ze::Device,
    pub limits: Limits,
    pub(super) primary: Mutex<Primary>,
    pub(super) clock_khz: OnceLock<u32>,
    pub(super) can_cooperate: OnceLock<bool>,
    allocated: AtomicU64,
}

/// The lesser of the device's limits and those of compute capability 8.6.
#[derive(Debug)]
pub struct Limits {
    pub threads_per_block: u32,
    pub block: [u32; 3],
    pub grid: [u32; 3],
    /// Shared memory that a block gets without asking.
    pub shared_per_block: u32,
    pub shared_per_block_opt_in: u32,
    pub shared_per_multiprocessor: u32,
    pub blocks_per_multiprocessor: u32,
}

impl Limits {
    pub const THREADS_PER_MULTIPROCESSOR: u32 = 1536;
    pub const REGISTERS: u32 = 65536;
    pub const PITCH: usize = i32::MAX as usize;
    pub const PITCH_ALIGNMENT: usize = 512;
    pub const ACCESS_POLICY_WINDOW_BYTES: usize = 128 << 20;

    fn new(device: &ze::Device) -> Self {
        let least = |a: [u32; 3], b: [u32; 3]| std::array::from_fn(|axis| a[axis].min(b[axis]));
        // A flattened block lies along the first axis.
        let threads = device.max_group_size.min(device.max_group_shape[0]).min(1024);
        Self {
            threads_per_block: threads,
            block: least(device.max_group_shape, [threads, threads, 64]),
            grid: least(device.max_group_count, [i32::MAX as u32, 65535, 65535]),
            shared_per_block: device.local_memory_bytes.min(48 << 10),
            shared_per_block_opt_in: device.local_memory_bytes.min(99 << 10),
            shared_per_multiprocessor: device.local_memory_bytes.min(100 << 10),
            blocks_per_multiprocessor: device.threads_per_core.min(16),
        }
    }
}

impl Device {
    pub(super) fn new(ordinal: i32, ze: ze::Device) -> Self {
        Self {
            ordinal,
            limits: Limits::new(&ze),
            ze,
            primary: Mutex::default(),
            clock_khz: OnceLock::new(),
            can_cooperate: OnceLock::new(),
            allocated: AtomicU64::new(0),
        }
    }

    /// The domain, bus, device and function.
    pub fn pci_address(&self) -> [u32; 4] {
        let pci = self.ze.pci;
        [pci.domain, pci.bus, pci.device, pci.function]
    }

    /// Whether this device can use the memory of another one.
    pub fn has_peer(&self, other: &Self) -> Result<bool> {
        Ok(self.ordinal != other.ordinal && self.ze.can_access(&other.ze)?)
    }

    /// Whether it is `other`, or can use its memory.
    pub fn can_reach(&self, other: &Self) -> Result<bool> {
        Ok(self.ordinal == other.ordinal || self.has_peer(other)?)
    }

    /// Memory that this process has not allocated. Level Zero's core does not tell what others use.
    pub fn free_bytes(&self) -> u64 {
        self.ze.memory_bytes - self.allocated.load(Ordering::Relaxed)
    }

    pub fn allocate(&'static self, size: usize, align: usize) -> Result<DeviceMemory> {
        Ok(DeviceMemory {
            _charge: self.charge(size)?,
            memory: ze::Memory::on_device(&self.ze, size, align)?,
        })
    }

    /// For memory that kernels must not overrun. The gap does not count as used.
    pub(super) fn allocate_with_gap(&'static self, size: usize, align: usize) -> Result<DeviceMemory> {
        Ok(DeviceMemory {
            _charge: self.charge(size)?,
            memory: ze::Memory::on_device(&self.ze, super::check::with_gap(size), align)?,
        })
    }

    pub(super) fn charge(&'static self, size: usize) -> Result<Charge> {
        let grow = |used: u64| used.checked_add(size as u64).filter(|&used| used <= self.ze.memory_bytes);
        self.allocated
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow)
            .map_err(|_| Error::OUT_OF_MEMORY)?;
        Ok(Charge { device: self, size })
    }
}

/// Memory that counts against its device's total.
pub struct DeviceMemory {
    memory: ze::Memory,
    _charge: Charge,
}

impl DeviceMemory {
    pub fn address(&self) -> u64 {
        self.memory.address()
    }
}

/// Bytes that count against a device's total until it is dropped.
pub struct Charge {
    device: &'static Device,
    size: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.device.allocated.fetch_sub(self.size as u64, Ordering::Relaxed);
    }
}
