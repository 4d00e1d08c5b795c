//! Copies of the [inputs that a kernel would overwrite while its blocks still read them](SharedInput).

use ptx::abi::SharedInput;

use super::device::{Device, DeviceMemory};
use super::launch::Values;
use super::memory;
use crate::error::Result;
use crate::ze;

/// A copy for each allocation, by its id. The launches of one queue can share them, as they never overlap.
#[derive(Default)]
pub struct Snapshots(Vec<(u64, DeviceMemory)>);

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
        let copy = match self.0.iter().find(|(id, _)| *id == allocation.id) {
            Some((_, copy)) => copy.address(),
            None => match device.allocate(allocation.size(), ALIGNMENT) {
                Ok(copy) => self.0.push_mut((allocation.id, copy)).1.address(),
                // CUDA promises no copy, so the want of one is no reason to fail.
                Err(_) => return Ok(address),
            },
        };
        list.copy(copy, allocation.range.start, allocation.size())?;
        Ok(copy + (address - allocation.range.start))
    }
}

const ALIGNMENT: usize = 256;

/// Whether several blocks read the input, and the launch has the same pointer as an output.
pub(super) fn is_overwritten(input: &SharedInput, grid: [u32; 3], values: Values) -> bool {
    let is_shared = input.axes.iter().zip(grid).any(|(&is_shared, blocks)| is_shared && blocks > 1);
    is_shared
        && input.outputs.iter().any(|&output| values.scalar(output, 8) == values.scalar(input.offset, 8))
}
