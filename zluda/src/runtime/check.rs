//! `ZLUDA_CHECK`: tells each kernel which memory it may use, and explains an access outside it.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use cuda_sys::driver::CUresult;
use parking_lot::Mutex;
use ptx::Program;
use ptx::abi::check::{Action, Memory, Problem, Region, Report, Rights, Table, VARIABLE_GAP};

use super::command::Command;
use super::config::CONFIG;
use super::context::Context;
use super::device::DeviceMemory;
use super::fill::Fill;
use super::function::{FUNCTIONS, Function};
use super::handle::Handle;
use super::location::Access;
use super::marker::Marker;
use super::memory::{self, Allocation, Backing};
use crate::error::{Error, Result};

/// An access that runs off one allocation by less than this cannot land in the next.
const GAP_BYTES: usize = 4 << 10;

/// Memory that a stream will free. A launch that was held back, or that a kernel makes, may still use it.
static BEING_FREED: Mutex<Vec<(Arc<Marker>, Range<u64>)>> = Mutex::new(Vec::new());

/// The bytes to reserve for an allocation of the program's.
pub(super) fn with_gap(size: usize) -> usize {
    if CONFIG.check { size.saturating_add(GAP_BYTES) } else { size }
}

pub(super) fn variable_gap() -> u64 {
    if CONFIG.check { VARIABLE_GAP } else { 0 }
}

/// Bytes that belong together, and what a message calls them.
#[derive(Clone)]
pub struct Object {
    range: Range<u64>,
    name: String,
}

/// Confines kernels to the variables in the allocation at `address`, which has a program's managed ones or its others.
pub(super) fn note_variables(address: u64, program: &Program, managed: bool) {
    let Some(allocation) = CONFIG.check.then(|| memory::find(address)).flatten() else { return };
    let first = if managed { program.data().managed.start } else { 0 };
    let variables = program.data_variables().filter(|variable| variable.managed == managed).map(|variable| {
        let start = address + (variable.offset - first);
        Object { range: start..start + variable.size, name: format!("the variable `{}`", variable.name) }
    });
    allocation.variables.get_or_init(|| variables.collect());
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
    let mut regions = Vec::new();
    // An allocation joins the second list before it leaves the first.
    for allocation in memory::all() {
        let rights = match (&allocation.backing, allocation.access(context.device)) {
            (_, Access::None) => continue,
            (_, Access::Read) => Rights::Read,
            (Backing::Heap, _) => Rights::UseBlocks,
            _ => Rights::Write,
        };
        match allocation.variables.get() {
            Some(variables) => {
                regions.extend(variables.iter().map(|it| Region { range: it.range.clone(), rights }))
            }
            None => regions.push(Region { range: allocation.range.clone(), rights }),
        }
    }
    let mut being_freed = BEING_FREED.lock();
    being_freed.retain(|(marker, _)| !marker.is_reached().unwrap_or(true));
    let others = being_freed.iter().map(|(_, range)| range.clone()).chain(lent);
    regions.extend(others.map(|range| Region { range, rights: Rights::Write }));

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

/// Places stray bytes beside the nearest allocation or variable.
fn relate(Range { start, end }: Range<u64>) -> String {
    let near = GAP_BYTES as u64;
    let before = memory::overlapping(start.saturating_sub(near)..start.saturating_add(1));
    if before.as_ref().is_some_and(|it| matches!(it.backing, Backing::Heap)) {
        return "is in no live block of the heap of device malloc".into();
    }
    let after = memory::overlapping(start..end.saturating_add(near));
    let objects = before.into_iter().chain(after).flat_map(|allocation| {
        let whole = || vec![Object { range: allocation.range.clone(), name: "the allocation".into() }];
        allocation.variables.get().cloned().unwrap_or_else(whole)
    });
    let relations = objects.map(|Object { range, name }| {
        let name = format!("{name} of {} bytes at {:#x}", range.end - range.start, range.start);
        match start.checked_sub(range.end) {
            Some(distance) => (distance, format!("is {distance} bytes past the end of {name}")),
            None if start < range.start => {
                let distance = range.start - start;
                (distance, format!("is {distance} bytes before {name}"))
            }
            None if end > range.end => (0, format!("runs over the end of {name}")),
            None => (0, format!("is in {name}, which the device has no access to")),
        }
    });
    relations.min().map_or("is in no allocation".into(), |(_, text)| text)
}
