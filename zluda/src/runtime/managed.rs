//! Memory that the host and all devices use at one address, and what the program has hinted about it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use cuda_sys::driver::CUdevice;
use rangemap::RangeMap;

use super::command::Command;
use super::context::Context;
use super::device::Device;
use super::fill::Fill;
use super::location::Location;
use super::memory::{self, Allocation, Backing, Residence};
use super::platform;
use super::stream::Stream;
use crate::error::{Error, Result, require};
use crate::{os, ze};

/// Whether the driver migrates memory between all the processors. If not, managed memory stays on the host.
pub fn migrates(device: &Device) -> Result<bool> {
    Ok(match platform::devices()? {
        [_] => device.ze.shared_memory.usable,
        all => all.iter().all(|device| device.ze.cross_device_memory.usable),
    })
}

/// What a device can do with managed memory.
pub fn capabilities(device: &Device) -> Result<ze::MemoryAccess> {
    Ok(match (migrates(device)?, platform::devices()?) {
        (false, _) => device.ze.host_memory,
        (true, [_]) => device.ze.shared_memory,
        (true, _) => device.ze.cross_device_memory,
    })
}

pub(super) fn memory(device: &Device, size: usize, align: usize) -> Result<ze::Memory> {
    let owner = (platform::devices()?.len() == 1).then_some(&device.ze);
    Ok(match migrates(device)? {
        true => ze::Memory::shared(&device.ze, owner, size, align)?,
        false => ze::Memory::on_host_aligned(&device.ze, size, align)?,
    })
}

/// Clearing more would commit pages that a program may never touch.
const LARGEST_CLEARED: usize = 32 << 20;

pub fn allocate(context: &Context, size: usize) -> Result<u64> {
    if size == 0 {
        return Err(Error::INVALID_VALUE);
    }
    let memory = memory::reclaiming(|| memory(context.device, super::check::with_gap(size), 0))?;
    // CUDA does not promise zeros, but NVIDIA's fresh pages have them, and programs count on it for flags.
    if size <= LARGEST_CLEARED {
        context.run(Command::Fill(Fill::zeros(memory.address(), size)))?;
    }
    Ok(memory::insert(context, memory.address(), size, Backing::Managed(memory), 0))
}

/// The managed variables of a program, which all of its modules share.
pub struct Variables(pub(super) u64);

impl Variables {
    pub(super) fn new(device: &'static Device, size: usize, align: usize) -> Result<Self> {
        let memory = memory(device, size, align)?;
        let address = memory.address();
        memory::insert_unowned(device, address, size, Backing::ManagedVariables(memory));
        Ok(Self(address))
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        memory::remove(self.0);
    }
}

/// What has been said about a page.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    pub read_mostly: bool,
    pub preferred: Option<Location>,
    pub accessed_by: BTreeSet<CUdevice>,
    pub prefetched: Option<Location>,
}

#[derive(Default)]
pub struct Hints(RangeMap<u64, Page>);

impl Hints {
    /// Changes each page that `bytes` touches.
    pub(super) fn change(&mut self, bytes: Range<u64>, change: impl Fn(&mut Page)) {
        let size = os::page_size();
        for (pages, mut page) in
            self.parts(bytes.start - bytes.start % size..bytes.end.next_multiple_of(size))
        {
            change(&mut page);
            self.0.insert(pages, page);
        }
    }

    fn parts(&self, bytes: Range<u64>) -> Vec<(Range<u64>, Page)> {
        let within = |part: &Range<u64>| part.start.max(bytes.start)..part.end.min(bytes.end);
        let hinted = self.0.overlapping(&bytes).map(|(part, page)| (within(part), page.clone()));
        hinted.chain(self.0.gaps(&bytes).map(|part| (part, Page::default()))).collect()
    }
}

/// Some bytes of one managed allocation.
pub struct Span {
    pub allocation: Arc<Allocation>,
    bytes: Range<u64>,
}

impl Span {
    pub fn new(address: u64, size: usize) -> Result<Self> {
        platform::devices()?;
        let allocation = memory::find(address).filter(|found| found.residence() == Residence::Managed);
        let Some(allocation) = allocation else {
            return Err(Error::INVALID_VALUE.because(format_args!("{address:#x} is not managed memory")));
        };
        require!(
            (1..=allocation.range.end - address).contains(&(size as u64)),
            "the {size} bytes at {address:#x} must be at least one, and within their allocation of {} bytes",
            allocation.size()
        );
        Ok(Self { allocation, bytes: address..address + size as u64 })
    }

    /// Advice is kept for the queries. Where the pages go is left to the device's driver.
    pub fn advise(&self, change: impl Fn(&mut Page)) {
        self.allocation.hints.lock().change(self.bytes.clone(), change);
    }

    pub fn prefetch(&self, to: Location, stream: &Stream) -> Result {
        let device = stream.context.device;
        // Level Zero prefetches only to the device of the list. Other processors fetch pages as they touch them.
        if to == Location::Device(device.ordinal) && migrates(device)? {
            stream.submit(Command::Prefetch(self.bytes.clone()))?;
        }
        stream.context.health.check().map(|()| self.advise(|page| page.prefetched = Some(to)))
    }

    /// What holds for all of its pages.
    pub fn common(&self) -> Page {
        let pages = self.allocation.hints.lock().parts(self.bytes.clone()).into_iter().map(|(_, page)| page);
        let both = |a: Page, b: Page| Page {
            read_mostly: a.read_mostly && b.read_mostly,
            preferred: a.preferred.filter(|_| a.preferred == b.preferred),
            accessed_by: &a.accessed_by & &b.accessed_by,
            prefetched: a.prefetched.filter(|_| a.prefetched == b.prefetched),
        };
        pages.reduce(both).unwrap_or_default()
    }
}
