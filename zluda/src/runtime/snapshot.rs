//! Copies of the [inputs that a kernel would overwrite while its blocks still read them](SharedInput).

use std::ops::Range;

use ptx::abi::SharedInput;

use super::device::{Device, DeviceMemory};
use super::launch::Values;
use super::memory;
use crate::error::Result;
use crate::ze;

/// A copy for each allocation. The launches of one queue can share them, as they never overlap.
#[derive(Default)]
pub struct Snapshots(Vec<Snapshot>);

struct Snapshot {
    /// The id of the allocation.
    of: u64,
    memory: DeviceMemory,
    size: u64,
}

impl Snapshots {
    /// Where the next command of `list` finds what `address` holds now. Nothing tells how far it will read, so
    /// the whole allocation is copied.
    pub(super) fn take(
        &mut self,
        address: u64,
        device: &'static Device,
        list: &mut ze::CommandList,
    ) -> Result<u64> {
        // Reads can run on from one mapping of virtual memory into the next.
        let whole = memory::find(address).filter(|allocation| allocation.backing.is_freed_as_device_memory());
        let Some(allocation) = whole else { return Ok(address) };
        let copy = match self.0.iter().find(|copy| copy.of == allocation.id) {
            Some(copy) => copy.memory.address(),
            None => match device.allocate_with_gap(allocation.size(), ALIGNMENT) {
                Ok(memory) => {
                    let copy = Snapshot { of: allocation.id, memory, size: allocation.size() as u64 };
                    self.0.push_mut(copy).memory.address()
                }
                // CUDA promises no copy, so the want of one is no reason to fail.
                Err(_) => return Ok(address),
            },
        };
        list.copy(copy, allocation.range.start, allocation.size())?;
        Ok(copy + (address - allocation.range.start))
    }

    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|copy| copy.memory.address()..copy.memory.address() + copy.size)
    }
}

const ALIGNMENT: usize = 256;

/// Whether several blocks read the input, and the launch has the same pointer as an output.
pub(super) fn is_overwritten(input: &SharedInput, grid: [u32; 3], values: Values) -> bool {
    let is_shared = input.axes.iter().zip(grid).any(|(&is_shared, blocks)| is_shared && blocks > 1);
    is_shared
        && input.outputs.iter().any(|&output| values.scalar(output, 8) == values.scalar(input.offset, 8))
}
