//! Allocation and free nodes, and their rules. The [`ledger`] has their memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuda_sys::driver::{CUmemAccessDesc, CUmemPoolProps};

use super::edge::Dependency;
use super::ledger::{self, Range};
use super::plan::Plan;
use super::work::{Operation, Verbatim, Work};
use super::{Graph, Role, conditional};
use crate::error::{Error, Result, require};
use crate::runtime::config::CONFIG;
use crate::runtime::device::Device;
use crate::runtime::handle::Handle;
use crate::runtime::stream::Stream;
use crate::ze;

/// What an allocation node asks for.
pub struct Request {
    pub device: &'static Device,
    pub size: usize,
    pub properties: Verbatim<CUmemPoolProps>,
    pub access: Vec<CUmemAccessDesc>,
}

pub struct Allocation {
    pub request: Request,
    pub range: Arc<Range>,
}

impl Graph {
    fn check_may_hold_memory(self: &Arc<Self>) -> Result {
        if self.lies_in(Role::Body) {
            return Err(conditional::unfit());
        }
        require!(self.parent.get().is_none(), "memory nodes cannot be added to a child graph");
        Ok(())
    }

    /// Returns the node and the address.
    pub fn add_allocation(
        self: &Arc<Self>,
        dependencies: &[Dependency],
        request: Request,
    ) -> Result<(Handle, u64)> {
        self.check_may_hold_memory()?;
        require!(request.size > 0, "an allocation node needs a size");
        let (device, mut address) = (request.device, 0);
        if request.size as u64 > device.ze.memory_bytes {
            return Err(Error::OUT_OF_MEMORY);
        }
        let size = request.size.next_multiple_of(ze::page_bytes(&device.ze, request.size)?);
        let node = self.add_with(dependencies, false, |contents, _| {
            // The checks know one size for each range.
            let suits = |range: &Range| {
                !CONFIG.check
                    && range.device.ordinal == device.ordinal
                    && (size..=2 * size).contains(&range.size)
            };
            let is_promising = contents.vacated.iter().any(|(_, range)| suits(range));
            let upstream = contents.upstream(if is_promising { dependencies } else { &[] });
            let range = match contents
                .vacated
                .iter()
                .position(|(free, range)| suits(range) && upstream.contains(free))
            {
                Some(index) => contents.vacated.swap_remove(index).1,
                None => Range::new(self.id, device, size, request.size)?,
            };
            address = range.address();
            *range.freed_by.lock() = None;
            Ok(Operation::Allocate(Arc::new(Allocation { request, range })).into())
        })?;
        Ok((node, address))
    }

    pub fn add_free(self: &Arc<Self>, dependencies: &[Dependency], address: u64) -> Result<Handle> {
        self.check_may_hold_memory()?;
        self.add_with(dependencies, false, |contents, node| {
            let range = ledger::find(address)?;
            let is_owner = range.owner == self.id;
            let frees_it =
                |work: &Work| matches!(work, Work::Single(Operation::Free(own)) if own.address() == address);
            let mut freed_by = range.freed_by.lock();
            let is_open = match *freed_by {
                None => true,
                Some(graph) if is_owner || graph == range.owner => false,
                Some(_) => !contents.nodes.values().any(|node| frees_it(&node.work)),
            };
            require!(
                is_open,
                "{address:#x} has a free node already; its own graph can free it once, or others can"
            );
            *freed_by = Some(self.id);
            contents.vacated.extend(is_owner.then(|| (node, range.clone())));
            Ok(Operation::Free(range.clone()).into())
        })
    }
}

/// Each range of a plan, with whether the plan's first step for it allocates it.
fn first_uses<'a>(plan: &'a Plan, found: &mut BTreeMap<u64, (&'a Arc<Range>, bool)>) {
    for step in plan.steps.values() {
        let (range, allocates) = match &step.work {
            Work::Single(Operation::Allocate(allocation)) => (&allocation.range, true),
            Work::Single(Operation::Free(range)) => (range, false),
            Work::Child(child) => {
                first_uses(child, found);
                continue;
            }
            _ => continue,
        };
        found.entry(range.address()).or_insert((range, allocates));
    }
}

/// Checks that a launch finds its memory as it expects, and takes back what a launch that fails has allocated.
pub(super) fn around_launch(
    plan: &Plan,
    stream: &Stream,
    auto_free: bool,
    launch: impl FnOnce() -> Result,
) -> Result {
    let mut ranges = BTreeMap::new();
    first_uses(plan, &mut ranges);
    for (address, &(range, allocates)) in &ranges {
        if allocates {
            require!(
                auto_free || !range.is_allocated(),
                "the graph's allocation at {address:#x} has not been freed since its last launch; free it, or \
                 instantiate with AUTO_FREE_ON_LAUNCH"
            );
        } else {
            require!(
                range.is_allocated(),
                "the graph frees {address:#x}, which is not allocated; launch its graph first"
            );
        }
    }
    let free_own = || {
        let mut own = ranges.iter().filter(|(_, (range, allocates))| *allocates && range.is_allocated());
        own.try_for_each(|(&address, _)| ledger::free(address, Some(stream)))
    };
    free_own()?;
    launch().inspect_err(|_| _ = free_own())
}

/// Maps memory for the allocations that a launch would make, by making and freeing them.
pub(super) fn upload(plan: &Plan, stream: &Stream) -> Result {
    let mut ranges = BTreeMap::new();
    first_uses(plan, &mut ranges);
    ranges.retain(|_, (range, allocates)| *allocates && !range.is_allocated());
    let outcome = ranges.values().try_for_each(|(range, _)| range.allocate(stream));
    let mut made = ranges.iter().filter(|(_, (range, _))| range.is_allocated());
    outcome.and(made.try_for_each(|(&address, _)| ledger::free(address, Some(stream))))
}
