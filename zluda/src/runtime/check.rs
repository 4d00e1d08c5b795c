//! `ZLUDA_CHECK`: tells each kernel which memory it may use, and explains an access outside it.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use cuda_sys::driver::CUresult;
use parking_lot::Mutex;
use ptx::abi::check::{Action, Memory, Problem, Region, Report, Table};

use super::command::Command;
use super::config::CONFIG;
use super::context::Context;
use super::device::DeviceMemory;
use super::fill::Fill;
use super::function::{FUNCTIONS, Function};
use super::handle::Handle;
use super::location::Access;
use super::marker::Marker;
use super::memory::{self, Allocation};
use crate::error::{Error, Result};

/// An access that runs off one allocation by less than this cannot land in the next.
const GAP_BYTES: usize = 4 << 10;

/// Memory that a stream will free. A launch that was held back, or that a kernel makes, may still use it.
static BEING_FREED: Mutex<Vec<(Arc<Marker>, Range<u64>)>> = Mutex::new(Vec::new());

/// The bytes to reserve for an allocation of the program's.
pub(super) fn with_gap(size: usize) -> usize {
    if CONFIG.check { size.saturating_add(GAP_BYTES) } else { size }
}

pub(super) fn allow_until(marker: &Arc<Marker>, allocation: &Allocation) {
    if CONFIG.check {
        BEING_FREED.lock().push((marker.clone(), allocation.range.clone()));
    }
}

/// The word by which a context's threads agree on which of them reports.
#[derive(Default)]
pub struct Claim(Mutex<Option<DeviceMemory>>);

impl Claim {
    pub(super) fn address(&self, context: &Context) -> Result<u64> {
        let mut word = self.0.lock();
        if let Some(word) = &*word {
            return Ok(word.address());
        }
        let memory = context.device.allocate(size_of::<u32>(), 0)?;
        context.run(Command::Fill(Fill::zeros(memory.address(), size_of::<u32>())))?;
        Ok(word.insert(memory).address())
    }
}

/// For a launch that starts now. `lent` is the memory that the runtime provides to it alone.
pub(super) fn table(function: &Function, claim: u64, lent: impl Iterator<Item = Range<u64>>) -> Table {
    let context = &function.module.context;
    let usable = |allocation: Arc<Allocation>| match allocation.access(context.device) {
        Access::None => None,
        access => Some(Region { range: allocation.range.clone(), writable: access == Access::ReadWrite }),
    };
    // An allocation joins the second list before it leaves the first.
    let mut regions: Vec<_> = memory::all().into_iter().filter_map(usable).collect();
    let mut being_freed = BEING_FREED.lock();
    being_freed.retain(|(marker, _)| !marker.is_reached().unwrap_or(true));
    let others = being_freed.iter().map(|(_, range)| range.clone()).chain(lent);
    regions.extend(others.map(|range| Region { range, writable: true }));

    // A pool may already have reused what is being freed.
    regions.sort_by_key(|region| region.range.start);
    regions.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    Table { kernel: function.handle.0 as u64, claim, report: context.health.report_address(), regions }
}

/// `None` if the kernel's module has gone.
pub(super) fn explain(report: Report) -> Option<Error> {
    let Report { problem, action, memory, address, bytes, thread, block, .. } = report;
    let entry = &FUNCTIONS.find(Handle(report.kernel as _))?.entry;
    let verb = match action {
        Action::Load => "reads",
        Action::Store => "writes",
        Action::Update => "updates",
    };
    let place = match memory {
        Memory::Global => format!("address {address:#x}"),
        Memory::Shared => format!("offset {} of shared memory", address as i32),
        Memory::Local => format!("offset {} of local memory", address as i32),
    };
    let (code, fault) = match (problem, memory) {
        (Problem::Misaligned, _) => (CUresult::CUDA_ERROR_MISALIGNED_ADDRESS, "is misaligned".into()),
        (Problem::ReadOnly, _) => (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "is read-only".into()),
        (_, Memory::Global) => {
            (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, relate(address..address.saturating_add(bytes)))
        }
        _ => (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "is outside what the kernel has".into()),
    };
    let mut text = format!(
        "{entry}, thread {thread:?} of block {block:?}, {verb} {bytes} bytes at {place}, which {fault}"
    );

    let origin = entry.code.program.provenance(report.site)?;
    let _ = match &origin.source[..] {
        [] => write!(
            text,
            "; at {}: `{}` (build with -lineinfo for the source line)",
            origin.ptx, origin.instruction
        ),
        [line] => write!(text, "; at {line}"),
        [line, call, ..] => write!(text, "; at {line}, called from {call}"),
    };
    Some(Error::new(code).because(text))
}

/// Places stray bytes beside the nearest allocation.
fn relate(Range { start, end }: Range<u64>) -> String {
    let near = GAP_BYTES as u64;
    let name = |it: &Allocation| format!("the allocation of {} bytes at {:#x}", it.size(), it.range.start);
    let before = memory::overlapping(start.saturating_sub(near)..start.saturating_add(1));
    let after = memory::overlapping(start..end.saturating_add(near)).filter(|it| it.range.start > start);
    let past = before.map(|it| match start.checked_sub(it.range.end) {
        Some(distance) => (distance, format!("is {distance} bytes past the end of {}", name(&it))),
        None if end > it.range.end => (0, format!("runs over the end of {}", name(&it))),
        None => (0, format!("is in {}, which the device has no access to", name(&it))),
    });
    let ahead = after.map(|it| {
        let distance = it.range.start - start;
        (distance, format!("is {distance} bytes before {}", name(&it)))
    });
    past.into_iter().chain(ahead).min().map_or("is in no allocation".into(), |(_, text)| text)
}
