//! The process's one address space: every range that a device can use, by address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use ptx::abi::LARGE_ALLOCATION;

use super::context::{CONTEXTS, Context};
use super::device::{Device, DeviceMemory};
use super::handle::Handle;
use super::{marker, registration};
use crate::error::{Error, Result, require};
use crate::ze;

static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

pub enum Backing {
    Device(#[expect(dead_code, reason = "it is freed with the allocation")] DeviceMemory),
    /// A module's variables, which the module owns.
    Module,
    Pinned(#[expect(dead_code, reason = "it is freed with the allocation")] ze::Memory),
    /// The program's own memory, which kernels can use only if it is mapped.
    Registered {
        mapped: bool,
    },
}

pub struct Allocation {
    pub range: Range<u64>,
    pub backing: Backing,
    /// The flags that host memory was allocated or registered with.
    pub flags: u32,
    pub id: u64,
    pub device: &'static Device,
    pub context: Handle,
    /// Whether fills and copies between device allocations wait too, unless they are asynchronous by name.
    pub synchronous: AtomicBool,
    context_id: u64,
}

impl Allocation {
    pub fn size(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.backing, Backing::Pinned(_) | Backing::Registered { .. })
    }

    /// Whether kernels can use it, at the address that it has on the host.
    pub fn is_mapped(&self) -> bool {
        !matches!(self.backing, Backing::Registered { mapped: false })
    }

    /// Whether a synchronous fill or copy of it must have ended when its call returns.
    pub(super) fn needs_wait(&self) -> bool {
        self.is_on_host() || self.synchronous.load(Ordering::Relaxed)
    }

    /// Checks that commands on `device` can use `size` bytes from `address`, which lies in the allocation.
    pub(super) fn check_access(&self, role: &str, address: u64, size: u64, device: &Device) -> Result {
        let excess = size.saturating_sub(self.range.end - address);
        require!(
            excess == 0,
            "the {role} of {size} bytes at {address:#x} runs {excess} bytes past the end of its allocation of {} \
             bytes; check the size and the offset",
            self.size()
        );
        if !self.is_on_host() && self.device.ordinal != device.ordinal && !device.has_peer(self.device)? {
            return Err(Error::NOT_SUPPORTED.because(format_args!(
                "device {} cannot reach the memory of device {}; copy through host memory",
                device.ordinal, self.device.ordinal
            )));
        }
        Ok(())
    }
}

/// It is never cleared, so that kernels are compiled again at most once.
static HAD_LARGE: AtomicBool = AtomicBool::new(false);

/// Whether kernels may assume [`ptx::abi::Options::small_allocations`].
pub fn are_all_small() -> bool {
    !HAD_LARGE.load(Ordering::Relaxed)
}

/// The allocation that holds `address`.
pub fn find(address: u64) -> Option<Arc<Allocation>> {
    overlapping(address..address.checked_add(1)?)
}

pub(super) fn overlapping(range: Range<u64>) -> Option<Arc<Allocation>> {
    let allocations = ALLOCATIONS.read();
    let (_, last) = allocations.range(..range.end).next_back()?;
    (last.range.end > range.start).then(|| last.clone())
}

/// The allocation that holds what the program calls a device pointer.
pub(super) fn expect(role: &str, address: u64) -> Result<Arc<Allocation>> {
    find(address).filter(|allocation| allocation.is_mapped()).ok_or_else(|| {
        Error::INVALID_VALUE.because(format_args!(
            "the {role} {address:#x} is in no device allocation; check that it is a device pointer, and not freed"
        ))
    })
}

pub(super) fn insert(context: &Context, address: u64, size: usize, backing: Backing, flags: u32) -> u64 {
    let allocation = Allocation {
        range: address..address + size as u64,
        backing,
        flags,
        id: super::unique_id(),
        device: context.device,
        context: context.handle,
        synchronous: AtomicBool::new(false),
        context_id: context.id,
    };
    HAD_LARGE.fetch_or(size as u64 >= LARGE_ALLOCATION, Ordering::Relaxed);
    ALLOCATIONS.write().insert(address, Arc::new(allocation));
    address
}

pub(super) fn remove(address: u64) -> Option<Arc<Allocation>> {
    ALLOCATIONS.write().remove(&address)
}

pub fn allocate_device(context: &Context, size: usize) -> Result<u64> {
    if size == 0 {
        return Err(Error::INVALID_VALUE);
    }
    let memory = context.device.allocate(size, 0)?;
    Ok(insert(context, memory.address(), size, Backing::Device(memory), 0))
}

pub fn allocate_pinned(context: &Context, size: usize, flags: u32) -> Result<u64> {
    if size == 0 {
        return Ok(0);
    }
    let memory = ze::Memory::on_host(&context.device.ze, size)?;
    Ok(insert(context, memory.address(), size, Backing::Pinned(memory), flags))
}

/// Frees the allocation that starts at `address`, if `is_kind` accepts it, once no work can be using it.
pub fn free(address: u64, kind: &str, is_kind: fn(&Backing) -> bool) -> Result {
    let allocation = find(address).filter(|found| found.range.start == address && is_kind(&found.backing));
    let Some(allocation) = allocation else {
        return Err(Error::INVALID_VALUE.because(format_args!(
            "{address:#x} is not the start of live {kind} memory; free each allocation once, by its own function"
        )));
    };
    wait_for_all_work()?;
    remove(address).ok_or(Error::INVALID_VALUE)?;
    CONTEXTS.find(allocation.context).map_or(Ok(()), |owner| owner.settle(Ok(())))
}

pub(super) fn free_all(context: &Context) {
    let owned = |_: &u64, allocation: &mut Arc<Allocation>| allocation.context_id == context.id;
    let freed: Vec<_> = ALLOCATIONS.write().extract_if(.., owned).map(|(_, allocation)| allocation).collect();
    for allocation in
        freed.iter().filter(|allocation| matches!(allocation.backing, Backing::Registered { .. }))
    {
        // The context goes away whether or not its neighbours' pages can be mapped again.
        let _ = registration::unmap(&allocation.range);
    }
}

/// Any context can copy to any allocation, and kernels do not say which ones they use.
pub(super) fn wait_for_all_work() -> Result {
    marker::check_may_wait()?;
    for (_, context) in CONTEXTS.entries() {
        if let Err(error) = context.wait_for_lanes() {
            context.health.poison(error);
        }
    }
    Ok(())
}
