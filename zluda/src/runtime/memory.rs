//! The process's one address space: every range that a device can use, by address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use cuda_sys::driver::CU_MEMHOSTREGISTER_READ_ONLY;
use parking_lot::{Mutex, RwLock};

use super::context::{CONTEXTS, Context};
use super::device::{Device, DeviceMemory};
use super::handle::Handle;
use super::location::{Access, Location};
use super::managed::Hints;
use super::pool::{self, Block};
use super::virtual_memory::{self, Mapping};
use super::{check, graph, marker, registration};
use crate::error::{Error, Result, require};
use crate::ze;

static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

pub enum Backing {
    Device(#[expect(dead_code, reason = "it is freed with the allocation")] DeviceMemory),
    /// A module's variables, which the module owns.
    Module,
    /// The memory of `malloc` in kernels, which the context owns.
    Heap,
    Pinned(#[expect(dead_code, reason = "it is freed with the allocation")] ze::Memory),
    /// The program's own memory, which kernels can use only if it is mapped.
    Registered {
        mapped: bool,
    },
    Managed(#[expect(dead_code, reason = "it is freed with the allocation")] ze::Memory),
    /// A program's `.managed` variables.
    ManagedVariables(#[expect(dead_code, reason = "it is freed with the allocation")] ze::Memory),
    Pooled(Block),
    /// The addresses of a graph's allocation node, whether or not they are allocated now.
    Graph,
    /// Physical memory at reserved addresses.
    Mapped(Mapping),
}

impl Backing {
    /// Whether `cuMemFree` takes it.
    pub fn is_freed_as_device_memory(&self) -> bool {
        matches!(self, Self::Device(_) | Self::Managed(_) | Self::Pooled(_) | Self::Graph)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    Device,
    Host,
    /// Wherever it is used.
    Managed,
}

pub struct Allocation {
    pub range: Range<u64>,
    pub backing: Backing,
    /// The flags that host memory was allocated or registered with.
    pub flags: u32,
    pub id: u64,
    pub device: &'static Device,
    /// Null if it outlives every context.
    pub context: Handle,
    /// Whether fills and copies between device allocations wait too, unless they are asynchronous by name.
    pub synchronous: AtomicBool,
    pub(super) hints: Mutex<Hints>,
    /// The only parts that a checked kernel may use, if it holds variables.
    pub(super) variables: OnceLock<Vec<check::Object>>,
    context_id: u64,
}

impl Allocation {
    pub fn size(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    pub fn residence(&self) -> Residence {
        match &self.backing {
            Backing::Pinned(_) | Backing::Registered { .. } => Residence::Host,
            Backing::Managed(_) | Backing::ManagedVariables(_) => Residence::Managed,
            Backing::Pooled(block) => block.pool.kind.residence(),
            _ => Residence::Device,
        }
    }

    pub fn is_on_host(&self) -> bool {
        self.residence() == Residence::Host
    }

    pub fn mapping(&self) -> Option<&Mapping> {
        if let Backing::Mapped(mapping) = &self.backing { Some(mapping) } else { None }
    }

    /// What a device's kernels are allowed to do with it.
    pub fn access(&self, device: &Device) -> Access {
        match &self.backing {
            Backing::Mapped(mapping) => mapping.grants.lock().of(Location::Device(device.ordinal)),
            Backing::Pooled(block) if !self.is_on_host() => {
                block.pool.access(Location::Device(device.ordinal))
            }
            Backing::Registered { mapped: false } => Access::None,
            Backing::Registered { .. } if self.flags & CU_MEMHOSTREGISTER_READ_ONLY != 0 => Access::Read,
            _ => Access::ReadWrite,
        }
    }

    /// Whether kernels can use it, at the address that it has on the host.
    pub fn is_mapped(&self) -> bool {
        !matches!(self.backing, Backing::Registered { mapped: false })
    }

    /// Whether a synchronous fill or copy of it must have ended when its call returns.
    pub(super) fn needs_wait(&self) -> bool {
        self.residence() != Residence::Device || self.synchronous.load(Ordering::Relaxed)
    }

    /// Checks that commands on `device` can use `size` bytes from `address`, which lies in the allocation.
    pub(super) fn check_access(&self, role: &str, address: u64, size: u64, device: &Device) -> Result {
        let mut end = self.range.end;
        for mapping in self.mappings(address, size) {
            mapping.check_granted(role, Access::Read, device)?;
            end = mapping.range.end;
        }
        let excess = size.saturating_sub(end - address);
        require!(
            excess == 0,
            "the {role} of {size} bytes at {address:#x} runs {excess} bytes past the end of its allocation of {} \
             bytes; check the size and the offset",
            self.size()
        );
        if self.residence() == Residence::Device && !device.can_reach(self.device)? {
            return Err(Error::NOT_SUPPORTED.because(format_args!(
                "device {} cannot reach the memory of device {}; copy through host memory",
                device.ordinal, self.device.ordinal
            )));
        }
        Ok(())
    }

    /// Checks that commands can also write those bytes.
    pub(super) fn check_writable(&self, address: u64, size: u64, device: &Device) -> Result {
        self.mappings(address, size)
            .try_for_each(|mapping| mapping.check_granted("destination", Access::ReadWrite, device))
    }

    /// The mappings of virtual memory that the bytes lie in. A command can run on from one into the next.
    fn mappings(&self, address: u64, size: u64) -> impl Iterator<Item = Arc<Self>> {
        self.mapping().into_iter().flat_map(move |_| virtual_memory::run(address, size))
    }

    fn check_granted(&self, role: &str, needed: Access, device: &Device) -> Result {
        require!(
            self.access(device).max(self.access(self.device)) >= needed,
            "the {role}'s mapping at {:#x} does not allow {needed:?} access; call cuMemSetAccess",
            self.range.start
        );
        Ok(())
    }
}

pub(super) fn all() -> Vec<Arc<Allocation>> {
    ALLOCATIONS.read().values().cloned().collect()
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
    let unowned = unowned(context.device, address, size, backing);
    publish(Allocation { flags, context: context.handle, context_id: context.id, ..unowned });
    address
}

/// Adds an allocation that no context frees.
pub(super) fn insert_unowned(
    device: &'static Device,
    address: u64,
    size: usize,
    backing: Backing,
) -> Arc<Allocation> {
    publish(unowned(device, address, size, backing))
}

fn unowned(device: &'static Device, address: u64, size: usize, backing: Backing) -> Allocation {
    Allocation {
        range: address..address + size as u64,
        backing,
        flags: 0,
        id: super::unique_id(),
        device,
        context: Handle(0),
        synchronous: AtomicBool::new(false),
        hints: Mutex::default(),
        variables: OnceLock::new(),
        context_id: 0,
    }
}

fn publish(allocation: Allocation) -> Arc<Allocation> {
    let allocation = Arc::new(allocation);
    ALLOCATIONS.write().insert(allocation.range.start, allocation.clone());
    allocation
}

/// Removes an allocation, unless another thread has freed it since it was found.
pub(super) fn withdraw(allocation: &Allocation) -> Result {
    let (mut allocations, start) = (ALLOCATIONS.write(), allocation.range.start);
    allocations.get(&start).filter(|live| live.id == allocation.id).ok_or(Error::INVALID_VALUE)?;
    allocations.remove(&start);
    Ok(())
}

/// If there is no memory, it tries again after the pools have given back what they do not use.
pub(super) fn reclaiming<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
    match allocate() {
        Err(error) if error.code == Error::OUT_OF_MEMORY.code => {
            pool::registry::release_idle();
            graph::ledger::trim(None);
            allocate()
        }
        outcome => outcome,
    }
}

pub(super) fn remove(address: u64) -> Option<Arc<Allocation>> {
    ALLOCATIONS.write().remove(&address)
}

pub fn allocate_device(context: &Context, size: usize) -> Result<u64> {
    if size == 0 {
        return Err(Error::INVALID_VALUE);
    }
    let memory = reclaiming(|| context.device.allocate_with_gap(size, 0))?;
    Ok(insert(context, memory.address(), size, Backing::Device(memory), 0))
}

pub fn allocate_pinned(context: &Context, size: usize, flags: u32) -> Result<u64> {
    if size == 0 {
        return Ok(0);
    }
    let memory = ze::Memory::on_host(&context.device.ze, check::with_gap(size))?;
    Ok(insert(context, memory.address(), size, Backing::Pinned(memory), flags))
}

/// The allocation that a program wants to free, if `is_kind` accepts it.
pub(super) fn starting_at(
    address: u64,
    kind: &str,
    is_kind: fn(&Backing) -> bool,
) -> Result<Arc<Allocation>> {
    let allocation = find(address).filter(|found| found.range.start == address && is_kind(&found.backing));
    allocation.ok_or_else(|| {
        Error::INVALID_VALUE.because(format_args!(
            "{address:#x} is not the start of live {kind} memory; free each allocation once, by its own function"
        ))
    })
}

/// Frees an allocation once no work can be using it. For a pool's, that is the program's to ensure.
pub fn free(address: u64, kind: &str, is_kind: fn(&Backing) -> bool) -> Result {
    let allocation = starting_at(address, kind, is_kind)?;
    if let Backing::Pooled(block) = &allocation.backing {
        return block.free(&allocation, None);
    }
    wait_for_all_work()?;
    if matches!(allocation.backing, Backing::Graph) {
        return graph::ledger::free(address, None);
    }
    withdraw(&allocation)?;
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
