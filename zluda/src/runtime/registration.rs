//! Making the program's own memory accessible to devices.
//!
//! CUDA registers bytes. Level Zero imports whole pages, and no page twice, so registrations that share a
//! page share one import.

use std::collections::BTreeMap;
use std::ops::Range;

use cuda_sys::driver::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_READ_ONLY, CUresult};
use parking_lot::Mutex;

use super::context::Context;
use super::memory::{self, Backing};
use super::platform;
use crate::error::{Error, Result, require};
use crate::{os, ze};

static IMPORTS: Mutex<Imports> = Mutex::new(Imports { wanted: BTreeMap::new(), live: Vec::new() });

#[derive(Clone, Debug, PartialEq, Eq)]
struct Pages {
    range: Range<u64>,
    read_only: bool,
}

struct Imports {
    /// The pages of each mapped registration, by its address.
    wanted: BTreeMap<u64, Pages>,
    live: Vec<(Pages, ze::Memory)>,
}

pub fn register(context: &Context, address: u64, size: usize, flags: u32) -> Result {
    let page = os::page_size();
    let end = address.checked_add(size as u64).and_then(|end| end.checked_next_multiple_of(page));
    let (Some(end), true) = (end, address != 0 && size != 0) else { return Err(Error::INVALID_VALUE) };
    let mapped = context.device.ze.driver.can_import_memory();
    if !mapped && flags & CU_MEMHOSTREGISTER_DEVICEMAP != 0 {
        return Err(cannot_map());
    }

    let mut imports = IMPORTS.lock();
    if let Some(other) = memory::overlapping(address..address + size as u64) {
        require!(
            matches!(other.backing, Backing::Registered { .. }),
            "CUDA's own allocations need no registering"
        );
        return Err(CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED.into());
    }
    if mapped {
        let read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY != 0;
        imports.wanted.insert(address, Pages { range: address - address % page..end, read_only });
        if let Err(error) = imports.update() {
            imports.wanted.remove(&address);
            return imports.update().and(Err(error));
        }
    }
    memory::insert(context, address, size, Backing::Registered { mapped }, flags);
    Ok(())
}

pub fn cannot_map() -> Error {
    Error::NOT_SUPPORTED.because(
        "the device's driver cannot map registered memory; update it, or allocate with cuMemHostAlloc",
    )
}

pub fn unregister(address: u64) -> Result {
    let allocation = memory::find(address)
        .filter(|allocation| matches!(allocation.backing, Backing::Registered { .. }))
        .ok_or(CUresult::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)?;
    require!(allocation.range.start == address, "{address:#x} is not the address that was registered");
    memory::wait_for_all_work()?;
    memory::remove(address).ok_or(CUresult::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)?;
    unmap(&allocation.range)
}

pub(super) fn unmap(registered: &Range<u64>) -> Result {
    let mut imports = IMPORTS.lock();
    imports.wanted.remove(&registered.start);
    imports.update()
}

/// The ends of imports that lie inside `range`. Unregistered memory can share a page with a registration,
/// and one command must stay within one allocation of Level Zero, or outside all of them.
pub(super) fn boundaries(range: Range<u64>) -> Vec<u64> {
    let imports = IMPORTS.lock();
    let ends = imports.live.iter().flat_map(|(pages, _)| [pages.range.start, pages.range.end]);
    ends.filter(|&end| range.start < end && end < range.end).collect()
}

impl Imports {
    fn update(&mut self) -> Result {
        let needed = merge(self.wanted.values());
        if self.live.iter().any(|(pages, _)| !needed.contains(pages)) {
            memory::wait_for_all_work()?;
            self.live.retain(|(pages, _)| needed.contains(pages));
        }
        let driver = platform::device(0)?.ze.driver;
        for pages in needed {
            if !self.live.iter().any(|(live, _)| *live == pages) {
                let unfit = |error| {
                    Error::INVALID_VALUE.because(format_args!(
                        "the memory at {:#x} cannot be mapped ({error}); check that it is allocated and writable",
                        pages.range.start
                    ))
                };
                let memory = ze::Memory::import(driver, &pages.range, pages.read_only)
                    .map_err(|error| Error::of_refusal(error, unfit))?;
                self.live.push((pages, memory));
            }
        }
        Ok(())
    }
}

/// Joins sorted ranges that share a page.
fn merge<'a>(sorted: impl Iterator<Item = &'a Pages>) -> Vec<Pages> {
    let mut merged: Vec<Pages> = Vec::new();
    for pages in sorted {
        match merged.last_mut() {
            Some(last) if pages.range.start < last.range.end => {
                last.range.end = pages.range.end;
                last.read_only &= pages.read_only;
            }
            _ => merged.push(pages.clone()),
        }
    }
    merged
}
