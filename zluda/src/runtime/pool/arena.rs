//! A pool's memory: chunks from the driver, and the counts of their use.

use std::collections::BTreeMap;
use std::ops::Range;

use super::gaps::{Gaps, Piece};
use super::{Kind, Usage};
use crate::error::{Error, Result};
use crate::runtime::device::Charge;
use crate::runtime::managed;
use crate::runtime::memory::Residence;
use crate::ze;

/// Chunks and a pool's limit are multiples of this.
pub const GRANULE_BYTES: u64 = 2 << 20;

struct Chunk {
    memory: ze::Memory,
    _charge: Option<Charge>,
}

impl Chunk {
    fn new(kind: Kind, size: usize) -> Result<Self> {
        let device = kind.device()?;
        let (charge, memory) = match kind.residence() {
            Residence::Device => (Some(device.charge(size)?), ze::Memory::on_device(&device.ze, size, 0)?),
            Residence::Host => (None, ze::Memory::on_host(&device.ze, size)?),
            Residence::Managed => (None, managed::memory(device, size, 0)?),
        };
        Ok(Self { memory, _charge: charge })
    }

    fn range(&self) -> Range<u64> {
        self.memory.address()..self.memory.address() + self.memory.size() as u64
    }
}

#[derive(Default)]
pub struct Arena {
    pub gaps: Gaps,
    pub reserved: Usage,
    /// By address.
    chunks: BTreeMap<u64, Chunk>,
}

impl Arena {
    /// Adds a chunk for `size` bytes, if that keeps the arena within `limit`, and returns its address.
    pub fn grow(&mut self, kind: Kind, size: u64, limit: u64) -> Result<u64> {
        let size = size.next_multiple_of(GRANULE_BYTES);
        if self.reserved.current + size > limit {
            return Err(Error::OUT_OF_MEMORY);
        }
        let chunk = Chunk::new(kind, size as usize)?;
        let range @ Range { start, .. } = chunk.range();
        self.chunks.insert(start, chunk);
        self.reserved.add(size);
        self.gaps.insert(Piece { range, chunk: start, after: None });
        Ok(start)
    }

    /// Gives idle chunks back to the driver. `agrees` sees the bytes reserved before and after each.
    pub fn release(&mut self, agrees: impl Fn(u64, u64) -> bool) {
        self.chunks.retain(|&start, chunk| {
            let (before, size) = (self.reserved.current, chunk.memory.size() as u64);
            let released = agrees(before, before - size) && self.gaps.is_idle(&chunk.range());
            if released {
                self.gaps.remove(start);
                self.reserved.current -= size;
            }
            !released
        });
    }
}
