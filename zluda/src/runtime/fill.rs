//! Filling rows of memory with a value of one, two or four bytes.

use std::sync::Arc;

use super::command::Command;
use super::copy::{Mode, Region, Transfer};
use super::device::Device;
use super::graph::work::Operation;
use super::memory::Allocation;
use super::stream::Stream;
use super::{detour, memory};
use crate::error::{Error, Result, require};
use crate::ze;

#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub to: Region,
    pub value: u32,
    pub value_bytes: u64,
    /// The count of values in a row.
    pub columns: u64,
    pub rows: u64,
}

impl Fill {
    pub(super) fn zeros(address: u64, size: usize) -> Self {
        Self { to: Region::linear(address), value: 0, value_bytes: 1, columns: size as u64, rows: 1 }
    }

    pub fn submit(self, stream: &Stream, mode: Mode) -> Result {
        if self.columns == 0 || self.rows == 0 {
            return stream.context.health.check();
        }
        if mode == Mode::Asynchronous && stream.is_capturing() {
            return stream.capture(Operation::fill(self, stream.context.clone())?);
        }
        let (allocation, owner) = self.check(stream.context.device)?;
        if let Some(device) = owner {
            detour::run(stream, device, |list| self.append(list))
        } else if mode == Mode::Synchronous && allocation.needs_wait() {
            stream.run(Command::Fill(self))
        } else {
            stream.submit(Command::Fill(self))
        }
    }

    /// Checks a fill that is not empty. Returns its allocation, and that one's device if `device` cannot reach it.
    pub(super) fn check(self, device: &Device) -> Result<(Arc<Allocation>, Option<&'static Device>)> {
        let Self { to, value_bytes, columns, rows, .. } = self;
        require!(
            to.address.is_multiple_of(value_bytes) && (rows == 1 || to.row_pitch.is_multiple_of(value_bytes)),
            "the address {:#x} and the pitch must be multiples of {value_bytes} bytes",
            to.address
        );
        let width = columns.checked_mul(value_bytes).ok_or(Error::INVALID_VALUE)?;
        let span = to.span("destination", [width, rows, 1])?;
        let allocation = memory::expect("destination", to.address)?;
        let owner = detour::owner(to.address, device)?;
        let device = owner.unwrap_or(device);
        allocation.check_access("destination", to.address, span, device)?;
        allocation.check_writable(to.address, span, device).map(|()| (allocation, owner))
    }

    pub(super) fn append(&self, list: &mut ze::CommandList) -> Result {
        let Self { to, rows, .. } = *self;
        let pattern = &self.value.to_le_bytes()[..self.value_bytes as usize];
        let width = self.columns * self.value_bytes;
        if rows == 1 || to.row_pitch == width {
            return Ok(list.fill(to.address, pattern, (width * rows) as usize)?);
        }
        // Level Zero has no pitched fill, so the rows that are done are copied, doubling them each time.
        list.fill(to.address, pattern, width as usize)?;
        std::iter::successors(Some(1), |done| Some(done * 2)).take_while(|&done| done < rows).try_for_each(
            |done| {
                let extent = [width, done.min(rows - done), 1];
                Transfer { to: to.offset(done * to.row_pitch), from: to, extent }.append(list)
            },
        )
    }
}
