//! The memory image of a program's global and constant variables.

use std::ops::Range;

use crate::abi::module_header;

/// The allocation that holds a module's header and its global and constant variables, and the one that holds
/// its `.managed` variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    /// Its size, header included.
    pub size: u64,
    /// The offsets of the `.managed` variables, which follow all others. They stand for a second allocation.
    pub managed: Range<u64>,
    /// Where the constant variables end. They come first.
    pub constants_end: u64,
    /// The alignment that both allocations need.
    pub align: u32,
    /// The initial bytes, in ascending order and apart from each other. All the rest is zero.
    pub chunks: Vec<Chunk>,
    /// The places that hold addresses within the data, in ascending order. Each lies inside a chunk.
    pub relocations: Vec<Relocation>,
}

/// A run of initial bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Where it starts in the data.
    pub offset: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

/// A place that holds an address, or a part of one, which is known only when the data is allocated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is in the data.
    pub offset: u64,
    /// What to add to the data's address, with wrap-around.
    pub target: u64,
    /// Whether the target is a managed variable.
    pub managed: bool,
    /// Which bytes of the little-endian sum go there: all eight, or the one that a mask picks.
    pub bytes: Range<usize>,
}

/// A gap this short is filled with zeros, so that small variables need no copy each.
pub(super) const MAX_FILLED_GAP: u64 = 64;

impl Default for Data {
    fn default() -> Self {
        let size = module_header::SIZE;
        Self {
            size,
            managed: size..size,
            constants_end: size,
            align: 8,
            chunks: Vec::new(),
            relocations: Vec::new(),
        }
    }
}

impl Data {
    /// The part that holds the constant variables.
    pub fn constants(&self) -> Range<u64> {
        module_header::SIZE..self.constants_end
    }

    /// The chunks with their relocations applied, for allocations at these two addresses.
    pub fn relocated(&self, data: u64, managed: u64) -> impl Iterator<Item = Chunk> {
        let origins = [data, managed.wrapping_sub(self.managed.start)];
        let mut relocations = self.relocations.iter().peekable();
        self.chunks.iter().cloned().map(move |mut chunk| {
            let end = chunk.end();
            while let Some(Relocation { offset, target, managed, bytes }) =
                relocations.next_if(|next| next.offset < end)
            {
                let value =
                    &origins[usize::from(*managed)].wrapping_add(*target).to_le_bytes()[bytes.clone()];
                chunk.bytes[(offset - chunk.offset) as usize..][..value.len()].copy_from_slice(value);
            }
            chunk
        })
    }

    /// Adds bytes that come after all the others.
    pub(super) fn append(&mut self, offset: u64, bytes: &[u8]) {
        match self.chunks.last_mut() {
            Some(last) if offset - last.end() <= MAX_FILLED_GAP => {
                last.bytes.resize((offset - last.offset) as usize, 0);
                last.bytes.extend_from_slice(bytes);
            }
            _ => self.chunks.push(Chunk { offset, bytes: bytes.to_vec() }),
        }
    }
}

impl Chunk {
    fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}
