//! Copies and fills of memory that their stream's device cannot reach. The memory's own device does them,
//! while the host waits.

use super::copy::{Region, Transfer};
use super::device::Device;
use super::memory::{self, Residence};
use super::stream::Stream;
use super::{marker, platform};
use crate::error::{Error, Result};
use crate::ze::{self, Priority};

/// The device that holds `address`, if `device` cannot reach it.
pub(super) fn owner(address: u64, device: &Device) -> Result<Option<&'static Device>> {
    if platform::devices()?.len() == 1 {
        return Ok(None);
    }
    let Some(allocation) = memory::find(address) else { return Ok(None) };
    let is_far = allocation.residence() == Residence::Device && !device.can_reach(allocation.device)?;
    Ok(is_far.then_some(allocation.device))
}

/// Runs commands on `device` to their end, after the work of `stream`.
pub(super) fn run(
    stream: &Stream,
    device: &Device,
    append: impl FnOnce(&mut ze::CommandList) -> Result,
) -> Result {
    marker::check_may_wait()?;
    stream.context.settle(stream.mark(false)?.wait())?;
    let mut list = ze::CommandList::new(&device.ze, Priority::Normal)?;
    append(&mut list)?;
    Ok(list.synchronize()?)
}

/// Copies through host memory: one device reads the source, and then another writes the destination.
pub(super) fn copy(stream: &Stream, transfer: Transfer, [writer, reader]: [&Device; 2]) -> Result {
    let [width, rows, slices] = transfer.extent;
    let size = (width * rows).checked_mul(slices).ok_or(Error::OUT_OF_MEMORY)?;
    let buffer = ze::Memory::on_host(&reader.ze, size as usize)?;
    let packed = Region { address: buffer.address(), row_pitch: width, slice_pitch: width * rows };
    run(stream, reader, |list| Transfer { to: packed, ..transfer }.append(list))?;
    run(stream, writer, |list| Transfer { from: packed, ..transfer }.append(list))
}
