//! Reserved addresses, and what is mapped at them.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use super::pages::{Physical, Protection, Span};
use crate::error::{Result, ensure};

/// The page size of virtual memory, as on Intel's GPUs.
pub const PAGE_BYTES: usize = 64 << 10;

pub struct Reservation {
    /// A page longer than `range`, which leaves room to align it.
    span: Span,
    range: Range<usize>,
    /// The mapped pages, by address.
    mapped: Mutex<BTreeMap<usize, Protection>>,
}

impl Reservation {
    pub fn new(hint: usize, size: usize) -> Result<Self> {
        Self::check_pages(hint, size)?;
        let span = Span::new(hint, size.saturating_add(PAGE_BYTES))?;
        let start = span.start().next_multiple_of(PAGE_BYTES);
        Ok(Self { span, range: start..start + size, mapped: Mutex::default() })
    }

    /// Checks that `size` bytes from `start` are one or more whole pages.
    pub fn check_pages(start: usize, size: usize) -> Result {
        ensure!(
            size > 0 && size.is_multiple_of(PAGE_BYTES),
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "{size} bytes are not a number of pages of {PAGE_BYTES}"
        );
        ensure!(
            start.is_multiple_of(PAGE_BYTES),
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
            "{start:#x} is not the start of a page of {PAGE_BYTES} bytes"
        );
        Ok(())
    }

    pub fn address(&self) -> usize {
        self.range.start
    }

    pub fn map(
        &self,
        address: usize,
        size: usize,
        memory: &Physical,
        offset: usize,
        access: Protection,
    ) -> Result {
        let range = self.part(address, size)?;
        Self::check_pages(offset, size)?;
        ensure!(
            offset.saturating_add(size) <= memory.size,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes from offset {offset} pass the end of the physical memory"
        );
        let mut mapped = self.mapped.lock();
        ensure!(
            mapped.range(range.clone()).next().is_none(),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "some of {range:x?} is mapped already"
        );
        self.span.back(&range, Some((memory, offset)), access)?;
        mapped.extend(pages(&range).map(|page| (page, access)));
        Ok(())
    }

    pub fn unmap(&self, address: usize, size: usize) -> Result {
        let range = self.part(address, size)?;
        self.check_access(range.clone(), Protection::None)?;
        self.span.back(&range, None, Protection::None)?;
        let mut mapped = self.mapped.lock();
        pages(&range).for_each(|page| _ = mapped.remove(&page));
        Ok(())
    }

    pub fn protect(&self, address: usize, size: usize, access: Protection) -> Result {
        let range = self.part(address, size)?;
        self.check_access(range.clone(), Protection::None)?;
        self.span.protect(&range, access)?;
        self.mapped.lock().extend(pages(&range).map(|page| (page, access)));
        Ok(())
    }

    /// The protection of the first page, and how many of the bytes share it.
    pub fn protection(&self, address: usize, size: usize) -> Result<(Protection, usize)> {
        let range = self.part(address, size)?;
        let mapped = self.mapped.lock();
        let of = |page| mapped.get(&page).copied().unwrap_or(Protection::None);
        let first = of(address);
        Ok((first, pages(&range).take_while(|&page| of(page) == first).count() * PAGE_BYTES))
    }

    /// Checks that all of `range` is mapped, with at least the `needed` protection.
    pub(super) fn check_access(&self, range: Range<usize>, needed: Protection) -> Result {
        let mapped = self.mapped.lock();
        for page in pages(&range) {
            let found = mapped.get(&page);
            ensure!(found.is_some(), ZE_RESULT_ERROR_INVALID_ARGUMENT, "the page at {page:#x} is not mapped");
            ensure!(
                found >= Some(&needed),
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "the page at {page:#x} does not allow {needed:?} access"
            );
        }
        Ok(())
    }

    fn part(&self, address: usize, size: usize) -> Result<Range<usize>> {
        Self::check_pages(address, size)?;
        ensure!(
            self.range.contains(&address) && size <= self.range.end - address,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes at {address:#x} pass the end of their reservation"
        );
        Ok(address..address + size)
    }
}

/// The address of each page that `range` touches.
fn pages(range: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
    (range.start - range.start % PAGE_BYTES..range.end).step_by(PAGE_BYTES)
}
