//! How many blocks fit on a multiprocessor, by the limits that the device reports.

use ptx::abi::WARP_SIZE;

use super::cooperative;
use super::device::Limits;
use super::function::Function;
use crate::error::Result;

pub struct Occupancy<'a> {
    function: &'a Function,
    max_threads: u32,
    static_shared: u32,
    max_dynamic_shared: u32,
}

impl<'a> Occupancy<'a> {
    pub fn of(function: &'a Function) -> Result<Self> {
        let (entry, device) = (&function.entry, function.device());
        Ok(Self {
            function,
            max_threads: entry.max_threads(device),
            static_shared: entry.static_shared()?,
            max_dynamic_shared: entry.max_dynamic_shared(device, function.preferences())?,
        })
    }

    /// Zero if such a block cannot be launched. It must have a thread.
    pub fn blocks(&self, threads: u32, dynamic_shared: usize) -> Result<u32> {
        let blocks = self.blocks_within_limits(threads, dynamic_shared);
        if blocks <= 1 || !self.function.entry.resources()?.grid_workspace {
            return Ok(blocks);
        }
        // A cooperative launch will be sized by the answer, so it is worth compiling the kernel to ask the device.
        let block = self.function.entry.declaration().required_threads.unwrap_or([threads, 1, 1]);
        let variant = self.function.variant(Some(block))?;
        let resident = cooperative::resident_blocks(&variant, block, dynamic_shared as u32)?;
        Ok((resident / self.function.device().ze.cores).clamp(1, blocks))
    }

    fn blocks_within_limits(&self, threads: u32, dynamic_shared: usize) -> u32 {
        self.blocks_with_room(threads, dynamic_shared)
            .min(self.function.device().limits.blocks_per_multiprocessor)
    }

    /// How many blocks there are threads and shared memory for.
    fn blocks_with_room(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if threads > self.max_threads || dynamic_shared > self.max_dynamic_shared as usize {
            return 0;
        }
        let limits = &self.function.device().limits;
        let by_threads = Limits::THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(WARP_SIZE);
        let by_shared =
            limits.shared_per_multiprocessor.checked_div(self.static_shared + dynamic_shared as u32);
        by_threads.min(by_shared.unwrap_or(u32::MAX))
    }

    /// The largest block size that keeps the most threads resident, and how many such blocks fit.
    pub fn best_block(&self, limit: u32, dynamic_shared: impl Fn(u32) -> usize) -> Result<(u32, u32)> {
        let limit = limit.min(self.max_threads);
        let sizes = (1..=limit.div_ceil(WARP_SIZE)).map(|warps| (warps * WARP_SIZE).min(limit));
        let resident = sizes.map(|size| (size, size * self.blocks_within_limits(size, dynamic_shared(size))));
        match resident.max_by_key(|&(_, threads)| threads) {
            None | Some((_, 0)) => Ok((0, 0)),
            Some((size, _)) => Ok((size, self.blocks(size, dynamic_shared(size))?)),
        }
    }

    /// The most dynamic shared memory with which this many blocks still fit.
    pub fn spare_shared(&self, blocks: u32, threads: u32) -> Option<u32> {
        let available = self.function.device().limits.shared_per_multiprocessor;
        (blocks <= self.blocks_with_room(threads, 0))
            .then(|| (available / blocks - self.static_shared).min(self.max_dynamic_shared))
    }
}
