//! How many blocks fit on a multiprocessor, by the limits that the device reports.

use ptx::abi::WARP_SIZE;

use super::device::Limits;
use super::function::Function;
use crate::error::Result;

pub struct Occupancy {
    max_threads: u32,
    static_shared: u32,
    max_dynamic_shared: u32,
    shared_per_multiprocessor: u32,
}

impl Occupancy {
    pub fn of(function: &Function) -> Result<Self> {
        let (entry, device) = (&function.entry, function.device());
        Ok(Self {
            max_threads: entry.max_threads(device),
            static_shared: entry.static_shared()?,
            max_dynamic_shared: entry.max_dynamic_shared(device, function.preferences())?,
            shared_per_multiprocessor: device.limits.shared_per_multiprocessor,
        })
    }

    /// Zero if such a block cannot be launched. It must have a thread.
    pub fn blocks(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if threads > self.max_threads || dynamic_shared > self.max_dynamic_shared as usize {
            return 0;
        }
        let by_threads = Limits::THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(WARP_SIZE);
        let by_shared =
            self.shared_per_multiprocessor.checked_div(self.static_shared + dynamic_shared as u32);
        by_threads.min(by_shared.unwrap_or(u32::MAX)).min(Limits::BLOCKS_PER_MULTIPROCESSOR)
    }

    /// The largest block size that keeps the most threads resident, and how many such blocks fit.
    pub fn best_block(&self, limit: u32, dynamic_shared: impl Fn(u32) -> usize) -> (u32, u32) {
        let limit = limit.min(self.max_threads);
        let sizes = (1..=limit.div_ceil(WARP_SIZE)).map(|warps| (warps * WARP_SIZE).min(limit));
        let fitting = sizes.map(|threads| (threads, self.blocks(threads, dynamic_shared(threads))));
        fitting
            .filter(|&(_, blocks)| blocks > 0)
            .max_by_key(|(threads, blocks)| threads * blocks)
            .unwrap_or((0, 0))
    }

    /// The most dynamic shared memory with which this many blocks still fit.
    pub fn spare_shared(&self, blocks: u32, threads: u32) -> Option<u32> {
        (blocks <= self.blocks(threads, 0)).then(|| {
            (self.shared_per_multiprocessor / blocks - self.static_shared).min(self.max_dynamic_shared)
        })
    }
}
