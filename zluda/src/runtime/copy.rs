//! Copies of linear memory in up to three dimensions.

use std::ops::Range;
use std::sync::Arc;

use super::command::Command;
use super::device::{Device, Limits};
use super::graph::work::Operation;
use super::memory::Allocation;
use super::stream::Stream;
use super::{detour, memory, registration};
use crate::error::{Error, Result, require};
use crate::ze;

/// Memory in rows and slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Region {
    pub fn linear(address: u64) -> Self {
        Self { address, row_pitch: 0, slice_pitch: 0 }
    }

    /// The bytes from the first to the last of a non-empty extent, once its rows are known not to overlap.
    pub(super) fn span(&self, role: &str, [width, rows, slices]: [u64; 3]) -> Result<u64> {
        let Self { row_pitch, slice_pitch, .. } = *self;
        require!(
            rows == 1 || (width..=Limits::PITCH as u64).contains(&row_pitch),
            "the {role}'s pitch of {row_pitch} bytes must be at least the width of {width}, and under 2 GiB"
        );
        let slice = (rows - 1).checked_mul(row_pitch).and_then(|start| start.checked_add(width));
        require!(slices == 1 || slice <= Some(slice_pitch), "the {role}'s slices overlap; check its height");
        let span = slice.and_then(|slice| (slices - 1).checked_mul(slice_pitch)?.checked_add(slice));
        span.filter(|&span| self.address.checked_add(span).is_some()).ok_or_else(|| {
            Error::INVALID_VALUE
                .because(format_args!("the {role} runs past the end of memory; check its size"))
        })
    }

    pub(super) fn offset(self, bytes: u64) -> Self {
        Self { address: self.address + bytes, ..self }
    }
}

/// A copy whose ranges are known to be valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: Region,
    pub from: Region,
    /// Bytes, rows and slices.
    pub extent: [u64; 3],
}

impl Transfer {
    pub fn linear(to: u64, from: u64, size: usize) -> Self {
        Self { to: Region::linear(to), from: Region::linear(from), extent: [size as u64, 1, 1] }
    }

    /// The same copy, with rows and slices that have no gaps between them joined into one row.
    fn joined(mut self) -> Self {
        let [width, rows, slices] = &mut self.extent;
        if *rows == 1 || [self.to.row_pitch, self.from.row_pitch] == [*width; 2] {
            *width *= std::mem::replace(rows, 1);
            if [self.to.slice_pitch, self.from.slice_pitch] == [*width; 2] {
                *width *= std::mem::replace(slices, 1);
            }
        }
        self
    }

    /// One transfer for each row or slice.
    fn split(self, axis: usize) -> impl Iterator<Item = Self> {
        let pitch = move |region: Region| if axis == 1 { region.row_pitch } else { region.slice_pitch };
        let mut extent = self.extent;
        (0..std::mem::replace(&mut extent[axis], 1)).map(move |index| Self {
            to: self.to.offset(index * pitch(self.to)),
            from: self.from.offset(index * pitch(self.from)),
            extent,
        })
    }

    pub(super) fn append(&self, list: &mut ze::CommandList) -> Result {
        let joined @ Self { to, from, extent: [width, rows, slices] } = self.joined();
        if rows == 1 && slices == 1 {
            return Ok(list.copy(to.address, from.address, width as usize)?);
        }
        // Level Zero measures regions in 32 bits, and drivers compute offsets within them likewise.
        let strided = |region: Region| {
            let row_pitch = if rows == 1 { width } else { region.row_pitch };
            let slice_pitch = if slices == 1 { row_pitch * rows } else { region.slice_pitch };
            let (row_pitch, slice_pitch) = (row_pitch.try_into().ok()?, u32::try_from(slice_pitch).ok()?);
            slice_pitch.checked_mul(slices.try_into().ok()?)?;
            Some(ze::Strided { address: region.address, row_pitch, slice_pitch })
        };
        match (strided(to), strided(from)) {
            (Some(to), Some(from)) => {
                Ok(list.copy_region(to, from, joined.extent.map(|size| size as u32))?)
            }
            _ => joined.split(if slices > 1 { 2 } else { 1 }).try_for_each(|part| part.append(list)),
        }
    }
}

/// What the program says that a pointer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Device,
    /// Host memory, unless it lies in a device allocation.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Synchronous,
    Asynchronous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Device,
    Pinned,
    Pageable,
}

/// What is known of one side of a copy.
struct Side {
    place: Place,
    bytes: Range<u64>,
    needs_wait: bool,
    allocation: Option<Arc<Allocation>>,
}

impl Side {
    fn locate(role: &str, region: Region, claim: Claim, extent: [u64; 3], device: &Device) -> Result<Self> {
        let span = region.span(role, extent)?;
        let bytes = region.address..region.address + span;
        let allocation = match claim {
            Claim::Device => Some(memory::expect(role, region.address)?),
            Claim::Unknown => memory::find(region.address),
        };
        let Some(allocation) = allocation else {
            require!(region.address != 0, "the {role} is a null pointer");
            return Ok(Self { place: Place::Pageable, bytes, needs_wait: true, allocation: None });
        };
        allocation.check_access(role, region.address, span, device)?;
        let on_host = if allocation.is_mapped() { Place::Pinned } else { Place::Pageable };
        let place = if allocation.is_on_host() { on_host } else { Place::Device };
        Ok(Self { place, bytes, needs_wait: allocation.needs_wait(), allocation: Some(allocation) })
    }

    fn crosses_import(&self) -> bool {
        self.place == Place::Pageable && !registration::boundaries(self.bytes.clone()).is_empty()
    }
}

/// A copy that has been checked.
struct Route {
    to: Side,
    from: Side,
    /// The devices that write and read, if the stream's cannot do both.
    detour: Option<[&'static Device; 2]>,
}

impl Route {
    fn plan(transfer: Transfer, [to, from]: [Claim; 2], device: &'static Device) -> Result<Self> {
        let owners =
            [detour::owner(transfer.to.address, device)?, detour::owner(transfer.from.address, device)?];
        let [writer, reader] = owners.map(|owner| owner.unwrap_or(device));
        let to = Side::locate("destination", transfer.to, to, transfer.extent, writer)?;
        let from = Side::locate("source", transfer.from, from, transfer.extent, reader)?;
        if let Some(allocation) = &to.allocation {
            allocation.check_writable(to.bytes.start, to.bytes.end - to.bytes.start, writer)?;
        }
        Ok(Self { to, from, detour: owners.iter().any(Option::is_some).then_some([writer, reader]) })
    }
}

/// Checks a copy that is not empty.
pub(super) fn check(transfer: Transfer, claims: [Claim; 2], device: &'static Device) -> Result {
    Route::plan(transfer, claims, device).map(drop)
}

/// Submits a graph's copy, which uses even pageable memory only when its turn comes.
pub(super) fn enqueue(stream: &Stream, transfer: Transfer, claims: [Claim; 2]) -> Result {
    match Route::plan(transfer, claims, stream.context.device)? {
        Route { detour: Some(devices), .. } => detour::copy(stream, transfer, devices),
        Route { to, from, .. } if to.crosses_import() || from.crosses_import() => {
            pieces(transfer).try_for_each(|piece| stream.submit(Command::Copy(piece, None)))
        }
        _ => stream.submit(Command::Copy(transfer, None)),
    }
}

/// Checks a copy and submits it. When it returns, pageable memory has been read or written.
///
/// # Safety
/// A side that lies in none of our allocations must be the program's own valid memory.
pub unsafe fn copy(stream: &Stream, mut transfer: Transfer, claims: [Claim; 2], mode: Mode) -> Result {
    let context = &stream.context;
    if transfer.extent.contains(&0) {
        return context.health.check();
    }
    if mode == Mode::Asynchronous && stream.is_capturing() {
        return stream.capture(Operation::copy(transfer, claims, context.clone(), None)?);
    }
    let Route { to, from, detour } = Route::plan(transfer, claims, context.device)?;
    if let Some(devices) = detour {
        return detour::copy(stream, transfer, devices);
    }
    let source_size = (from.bytes.end - from.bytes.start) as usize;
    let may_return = mode == Mode::Asynchronous || !(to.needs_wait || from.needs_wait);
    match (to.place, from.place) {
        (Place::Device, Place::Device | Place::Pinned) | (Place::Pinned, Place::Device) if may_return => {
            stream.submit(Command::Copy(transfer, None))
        }
        (Place::Device, Place::Pageable) if may_return && context.scratch.has_room(source_size) => {
            // SAFETY: the caller vouches for the source.
            let source = unsafe { std::slice::from_raw_parts(from.bytes.start as *const u8, source_size) };
            let staged = Arc::new(context.scratch.copy_of(source)?);
            transfer.from.address = staged.address;
            stream.submit(Command::Copy(transfer, Some(staged)))
        }
        _ if to.crosses_import() || from.crosses_import() => {
            pieces(transfer).try_for_each(|piece| stream.run(Command::Copy(piece, None)))
        }
        _ => stream.run(Command::Copy(transfer, None)),
    }
}

/// Cuts a transfer into linear ones that cross no end of imported memory.
fn pieces(transfer: Transfer) -> impl Iterator<Item = Transfer> {
    transfer.joined().split(2).flat_map(|slice| slice.split(1)).flat_map(|row| {
        let (to, from, width) = (row.to.address, row.from.address, row.extent[0]);
        let cuts_in =
            |start: u64| registration::boundaries(start..start + width).into_iter().map(move |at| at - start);
        let mut cuts: Vec<_> = cuts_in(to).chain(cuts_in(from)).chain([0, width]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let piece = |cut: &[u64]| Transfer::linear(to + cut[0], from + cut[0], (cut[1] - cut[0]) as usize);
        cuts.windows(2).map(piece).collect::<Vec<_>>()
    })
}
