//! What a [checked](super::Options::checked) kernel is told about memory, and what it says of a stray access.
//! `builtins/check.c` has the same structs.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::FunctionId;

/// Global memory that a kernel may use.
#[derive(Clone, Debug)]
pub struct Region {
    /// Its addresses.
    pub range: Range<u64>,
    /// What may be done there.
    pub rights: Rights,
}

/// What a kernel may do in a [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// Load.
    Read,
    /// Load and store.
    Write,
    /// It is a whole [heap](super::heap), of which the kernel may use the live blocks.
    UseBlocks,
}

/// The room after each variable, so that an access which runs off one cannot land in the next.
pub const VARIABLE_GAP: u64 = 64;

/// What [`Service::Checks`](super::Service::Checks) points to.
#[derive(Clone, Debug)]
pub struct Table {
    /// Any number but zero, for [`Report::kernel`].
    pub kernel: u64,
    /// The address of a zeroed `u32` in device memory. The thread that sets it writes the report.
    pub claim: u64,
    /// The address of [`Report::WORDS`] zeroed words that the host can read.
    pub report: u64,
    /// In ascending order, and without overlaps.
    pub regions: Vec<Region>,
}

impl Table {
    /// As the kernel reads it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [self.kernel, self.claim, self.report, self.regions.len() as u64];
        let regions = self.regions.iter().flat_map(|it| [it.range.start, it.range.end, it.rights as u64]);
        header.into_iter().chain(regions).flat_map(u64::to_le_bytes).collect()
    }
}

/// The memory that an access was meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Constant memory is part of it.
    Global,
    /// The block's.
    Shared,
    /// The thread's.
    Local,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It only reads.
    Load,
    /// It only writes.
    Store,
    /// It does both.
    Update,
}

/// What is wrong with an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Its address is no multiple of its size.
    Misaligned,
    /// Not all of its bytes lie in one region.
    Outside,
    /// It writes to a region that is not writable.
    ReadOnly,
}

/// An instruction. Like a [fingerprint](crate::Program::fingerprint), it does not depend on other functions' text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its function.
    pub function: FunctionId,
    /// Its offset in the text of that function's body.
    pub offset: u32,
}

impl Site {
    pub(crate) fn to_word(self) -> u64 {
        (self.function.index() as u64) << 32 | u64::from(self.offset)
    }
}

/// The first stray access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    /// [`Table::kernel`]
    pub kernel: u64,
    /// What is wrong.
    pub problem: Problem,
    /// What it tried.
    pub action: Action,
    /// Where.
    pub memory: Memory,
    /// In shared and local memory it is an offset.
    pub address: u64,
    /// How much.
    pub bytes: u64,
    /// The instruction.
    pub site: Site,
    /// The thread's index in its block.
    pub thread: [u64; 3],
    /// The block's index in its grid.
    pub block: [u64; 3],
}

impl Report {
    /// Its size in `u64`s.
    pub const WORDS: usize = 13;

    /// `None` until a thread has written all of it. The first word must have been read first.
    pub fn from_words(words: [u64; Self::WORDS]) -> Option<Self> {
        let [kernel, problem, action, memory, address, bytes, site, tx, ty, tz, bx, by, bz] = words;
        Some(Self {
            kernel: (kernel != 0).then_some(kernel)?,
            problem: *[Problem::Misaligned, Problem::Outside, Problem::ReadOnly].get(problem as usize)?,
            action: *[Action::Load, Action::Store, Action::Update].get(action as usize)?,
            memory: *[Memory::Global, Memory::Shared, Memory::Local].get(memory as usize)?,
            address,
            bytes,
            site: Site { function: FunctionId::new((site >> 32) as usize), offset: site as u32 },
            thread: [tx, ty, tz],
            block: [bx, by, bz],
        })
    }
}
