//! Commands that write memory: copies, fills and timestamps.

use std::sync::Arc;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::{AddressSpace, Allocation, Protection};
use crate::device::{Device, FILL_PATTERN_BYTES};
use crate::error::{Result, ensure};
use crate::opencl::Queues;
use crate::process::exit;

/// From this size on, a copy gains more from all cores than it costs to start them.
const PARALLEL_COPY_BYTES: usize = 8 << 20;
/// A fill repeats a prefix of this size, which stays in the first-level cache.
const FILL_CHUNK_BYTES: usize = 16 << 10;

/// A checked command, which keeps its allocations from being freed.
pub struct Transfer {
    action: Action,
    allocations: [Option<Arc<Allocation>>; 2],
}

enum Action {
    Copy { from: usize, to: usize, size: usize },
    CopyRegion { from: Region, to: Region },
    Fill { to: usize, size: usize, pattern: SmallVec<[u8; 16]> },
    Timestamp { to: usize },
}

/// Rows of bytes in slices.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: usize,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [usize; 3],
    pub pitch: usize,
    pub slice_pitch: usize,
}

impl Region {
    /// The bytes from the start of the first row to the end of the last.
    fn span(&self) -> Result<usize> {
        let [width, height, depth] = self.extent;
        ensure!(!self.extent.contains(&0), ZE_RESULT_ERROR_INVALID_SIZE, "the region is empty");
        let slice = (height - 1) * self.pitch + width;
        ensure!(
            (height == 1 || width <= self.pitch) && (depth == 1 || slice <= self.slice_pitch),
            ZE_RESULT_ERROR_INVALID_SIZE,
            "the pitches are too small for a region of {:?}",
            self.extent
        );
        Ok((depth - 1) * self.slice_pitch + slice)
    }

    /// The address of each row, in ascending order.
    fn rows(self) -> impl Iterator<Item = usize> {
        let [_, height, depth] = self.extent;
        (0..depth)
            .flat_map(move |z| (0..height).map(move |y| self.start + z * self.slice_pitch + y * self.pitch))
    }

    fn overlaps(self, other: Self) -> bool {
        let width = self.extent[0];
        let mut others = other.rows().peekable();
        self.rows().any(|row| {
            while others.next_if(|&other| other + width <= row).is_some() {}
            others.peek().is_some_and(|&other| other < row + width)
        })
    }
}

impl Transfer {
    /// # Safety
    /// What is not in `memory` must stay valid until the command has run.
    pub unsafe fn copy(memory: &AddressSpace, from: usize, to: usize, size: usize) -> Result<Self> {
        Self::between(memory, (from, size), (to, size), Action::Copy { from, to, size })
    }

    /// # Safety
    /// As for [`Self::copy`].
    pub unsafe fn copy_region(memory: &AddressSpace, from: Region, to: Region) -> Result<Self> {
        ensure!(from.extent == to.extent, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the regions differ in size");
        let (source, target) = ((from.start, from.span()?), (to.start, to.span()?));
        let transfer = Self::between(memory, source, target, Action::CopyRegion { from, to })?;
        ensure!(!from.overlaps(to), ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the regions overlap");
        Ok(transfer)
    }

    pub fn fill(memory: &AddressSpace, to: usize, size: usize, pattern: &[u8]) -> Result<Self> {
        let unit = pattern.len();
        ensure!(
            unit.is_power_of_two() && unit <= FILL_PATTERN_BYTES,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "a pattern has {unit} bytes, which is not a power of two up to {FILL_PATTERN_BYTES}"
        );
        ensure!(
            size.is_multiple_of(unit),
            ZE_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes are not a number of patterns of {unit}"
        );
        Self::writing(memory, (to, size), unit, Action::Fill { to, size, pattern: pattern.into() })
    }

    pub fn timestamp(memory: &AddressSpace, to: usize) -> Result<Self> {
        Self::writing(memory, (to, size_of::<u64>()), align_of::<u64>(), Action::Timestamp { to })
    }

    fn between(
        memory: &AddressSpace,
        from: (usize, usize),
        to: (usize, usize),
        action: Action,
    ) -> Result<Self> {
        let source = memory.access(from.0, from.1, Protection::Read)?;
        let target = memory.access(to.0, to.1, Protection::ReadWrite)?;
        Ok(Self { action, allocations: [source, target] })
    }

    fn writing(
        memory: &AddressSpace,
        (to, size): (usize, usize),
        alignment: usize,
        action: Action,
    ) -> Result<Self> {
        let target = memory.allocated_access(to, size, Protection::ReadWrite)?;
        ensure!(
            to.is_multiple_of(alignment),
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
            "{to:#x} is not aligned to {alignment} bytes"
        );
        Ok(Self { action, allocations: [None, Some(target)] })
    }

    /// Checks that this unit of the device can use the memory.
    pub fn check_reach(&self, device: &Device, unit: usize) -> Result {
        for owner in self.allocations.iter().flatten().filter_map(|allocation| allocation.unit) {
            ensure!(
                device.links(unit, owner),
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "device {unit} cannot reach the memory of device {owner}"
            );
        }
        Ok(())
    }

    pub fn run(&self, device: &Device, queues: &mut Queues) -> Result {
        // SAFETY: the constructors checked bounds, alignment and overlap, or had their caller vouch for them.
        unsafe {
            match self.action {
                Action::Copy { from, to, size } => {
                    let parallel = size >= PARALLEL_COPY_BYTES && from.abs_diff(to) >= size;
                    match parallel.then(|| exit::RUNTIME.enter()) {
                        Some(Ok(pass)) => queues.copy(from as *const u8, to as *mut u8, size, &pass)?,
                        _ => ptr::copy(from as *const u8, to as *mut u8, size),
                    }
                }
                Action::CopyRegion { from, to } => {
                    for (source, target) in from.rows().zip(to.rows()) {
                        ptr::copy_nonoverlapping(source as *const u8, target as *mut u8, from.extent[0]);
                    }
                }
                Action::Fill { to, size, ref pattern } => {
                    fill(slice::from_raw_parts_mut(to as *mut u8, size), pattern)
                }
                Action::Timestamp { to } => (to as *mut u64).write(device.timestamp()),
            }
        }
        Ok(())
    }
}

fn fill(target: &mut [u8], pattern: &[u8]) {
    if target.is_empty() || pattern.iter().all(|&byte| byte == pattern[0]) {
        return target.fill(pattern[0]);
    }
    target[..pattern.len()].copy_from_slice(pattern);
    let mut filled = pattern.len();
    while filled < target.len() {
        let size = filled.min(FILL_CHUNK_BYTES).min(target.len() - filled);
        target.copy_within(..size, filled);
        filled += size;
    }
}
