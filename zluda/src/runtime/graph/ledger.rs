//! The memory of allocation nodes.
//!
//! A node gets its addresses when it is made, and a launch maps a block of physical memory there. The mapping
//! stays after the free, so the next launch costs nothing. Meanwhile other ranges may map the same block, which is
//! how graphs that never run at the same time share memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::exec::Point;
use crate::error::{Error, Result, require};
use crate::runtime::command::Command;
use crate::runtime::config::CONFIG;
use crate::runtime::device::{Charge, Device};
use crate::runtime::memory::{self, Backing};
use crate::runtime::pool::Usage;
use crate::runtime::stream::Stream;
use crate::runtime::{check, platform};
use crate::ze;

/// No stream is given work while it is locked, since captures lock it.
static LEDGER: Mutex<Ledger> =
    Mutex::new(Ledger { ranges: BTreeMap::new(), blocks: BTreeMap::new(), totals: BTreeMap::new() });

pub struct Range {
    /// It is dropped before the addresses.
    mapping: Mutex<Option<(ze::Mapping, Arc<Physical>)>>,
    addresses: ze::Reservation,
    /// In whole pages.
    pub(super) size: usize,
    pub(super) device: &'static Device,
    /// The id of the graph that allocates it.
    pub(super) owner: u32,
    /// The id of the latest graph with a node that frees it.
    pub(super) freed_by: Mutex<Option<u32>>,
}

struct Physical {
    memory: ze::PhysicalMemory,
    _charge: Charge,
}

/// The state that the work submitted so far will leave.
struct Ledger {
    /// By address.
    ranges: BTreeMap<u64, RangeState>,
    /// By id.
    blocks: BTreeMap<u64, Block>,
    /// By device.
    totals: BTreeMap<i32, Totals>,
}

#[derive(Default)]
struct Turn {
    allocated: bool,
    last_free: Option<Point>,
}

struct RangeState {
    range: Arc<Range>,
    block: Option<u64>,
    turn: Turn,
}

struct Block {
    physical: Arc<Physical>,
    device: i32,
    size: usize,
    turn: Turn,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// The blocks that some graph has mapped.
    pub used: Usage,
    pub reserved: Usage,
}

impl Turn {
    fn is_idle(&self) -> bool {
        !self.allocated && self.last_free.as_ref().is_none_or(Point::is_reached)
    }

    fn is_open_to(&self, stream: &Stream) -> bool {
        !self.allocated && self.last_free.as_ref().is_none_or(|free| free.precedes(stream))
    }
}

impl Ledger {
    fn range(&mut self, address: u64) -> Result<&mut RangeState> {
        self.ranges.get_mut(&address).ok_or_else(|| {
            Error::INVALID_VALUE
                .because(format_args!("{address:#x} is not an address that an allocation node returned"))
        })
    }

    /// Forgets the ranges that nothing can use any more, and counts again.
    fn tidy(&mut self) {
        let is_dead =
            |_: &u64, state: &mut RangeState| Arc::strong_count(&state.range) == 1 && state.turn.is_idle();
        self.ranges.extract_if(.., is_dead).for_each(|(address, _)| _ = memory::remove(address));
        let mapped: BTreeSet<_> = self.ranges.values().filter_map(|state| state.block).collect();
        for totals in self.totals.values_mut() {
            (totals.used.current, totals.reserved.current) = (0, 0);
        }
        for (id, block) in &self.blocks {
            let totals = self.totals.entry(block.device).or_default();
            totals.reserved.add(block.size as u64);
            totals.used.add(if mapped.contains(id) { block.size as u64 } else { 0 });
        }
    }

    /// Frees the blocks that no pending work uses.
    fn trim(&mut self, device: Option<i32>) {
        self.blocks
            .retain(|_, block| device.is_some_and(|device| device != block.device) || !block.turn.is_idle());
        for state in self.ranges.values_mut() {
            if state.block.take_if(|id| !self.blocks.contains_key(id)).is_some() {
                *state.range.mapping.lock() = None;
            }
        }
        self.tidy();
    }

    /// Allocates a range on paper, if a block allows. Returns what it must follow, and the memory if that is new to it.
    fn take(&mut self, range: &Range, stream: &Stream) -> Result<Option<Taken>> {
        let state = self.range(range.address())?;
        require!(
            !state.turn.allocated,
            "the graph's allocation at {:#x} has not been freed",
            range.address()
        );
        let (own, after) = (state.block, state.turn.last_free.clone());
        let suits = |block: &Block| {
            block.device == range.device.ordinal
                && (range.size..=2 * range.size).contains(&block.size)
                && block.turn.is_open_to(stream)
        };
        let is_ours = |block: &Block| {
            let frees = block.turn.last_free.as_ref().zip(after.as_ref());
            !block.turn.allocated && frees.is_some_and(|(one, other)| Arc::ptr_eq(&one.marker, &other.marker))
        };
        let kept = own.filter(|id| self.blocks.get(id).is_some_and(|block| is_ours(block) || suits(block)));
        let smallest =
            || self.blocks.iter().filter(|(_, block)| suits(block)).min_by_key(|(_, block)| block.size);
        let Some(id) = kept.or_else(|| smallest().map(|(&id, _)| id)) else { return Ok(None) };
        let block = self.blocks.get_mut(&id).expect("it was just found");
        block.turn.allocated = true;
        let physical = kept.is_none().then(|| block.physical.clone());
        let state = self.range(range.address())?;
        (state.block, state.turn.allocated) = (Some(id), true);
        if kept.is_none() {
            self.tidy();
        }
        Ok(Some(Taken { after, physical }))
    }

    fn free(&mut self, address: u64, at: Option<Point>) -> Result {
        let state = self.range(address)?;
        require!(
            state.turn.allocated,
            "the graph's memory at {address:#x} is not allocated; launch its graph first"
        );
        // With no point, all work has ended, or none has used the memory since it was last freed.
        let release = |turn: &mut Turn| {
            *turn = Turn { allocated: false, last_free: at.clone().or(turn.last_free.take()) }
        };
        release(&mut state.turn);
        let block = state.block;
        block.and_then(|id| self.blocks.get_mut(&id)).into_iter().for_each(|block| release(&mut block.turn));
        Ok(())
    }
}

struct Taken {
    after: Option<Point>,
    physical: Option<Arc<Physical>>,
}

impl Range {
    /// Of its `size`, a checked kernel may use only the `requested` bytes.
    pub(super) fn new(
        owner: u32,
        device: &'static Device,
        size: usize,
        requested: usize,
    ) -> Result<Arc<Self>> {
        let page = ze::page_bytes(&device.ze, requested)?;
        let addresses =
            ze::Reservation::new(device.ze.driver, 0, check::with_gap(requested).next_multiple_of(page))?;
        let range = Arc::new(Self {
            mapping: Mutex::default(),
            addresses,
            size,
            device,
            owner,
            freed_by: Mutex::default(),
        });
        let state = RangeState { range: range.clone(), block: None, turn: Turn::default() };
        let mut ledger = LEDGER.lock();
        ledger.tidy();
        ledger.ranges.insert(range.address(), state);
        memory::insert_unowned(
            device,
            range.address(),
            if CONFIG.check { requested } else { size },
            Backing::Graph,
        );
        Ok(range)
    }

    pub fn address(&self) -> u64 {
        self.addresses.address()
    }

    pub(super) fn is_allocated(&self) -> bool {
        LEDGER.lock().range(self.address()).is_ok_and(|state| state.turn.allocated)
    }

    pub(super) fn allocate(self: &Arc<Self>, stream: &Stream) -> Result {
        let Taken { after, physical } = loop {
            let taken = LEDGER.lock().take(self, stream)?;
            match taken {
                Some(taken) => break taken,
                None => add_block(self.device, self.size)?,
            }
        };
        after.iter().try_for_each(|free| free.make_wait(stream))?;
        let Some(physical) = physical else { return Ok(()) };
        if after.is_none_or(|free| free.is_reached()) {
            return self.map(physical).inspect_err(|_| self.forget_block());
        }
        // The addresses are still in use, with their old memory.
        let (range, health) = (self.clone(), stream.context.health.clone());
        stream.submit(Command::Host(Arc::new(move || {
            if let Err(error) = platform::delay_exit().and_then(|_alive| range.map(physical.clone())) {
                health.poison(error);
            }
        })))
    }

    fn map(&self, physical: Arc<Physical>) -> Result {
        let mut mapping = self.mapping.lock();
        *mapping = None;
        *mapping = Some((physical.memory.map(self.address(), self.size)?, physical));
        Ok(())
    }

    fn forget_block(&self) {
        let mut ledger = LEDGER.lock();
        let _ = ledger.free(self.address(), None);
        let _ = ledger.range(self.address()).map(|state| state.block = None);
    }
}

fn add_block(device: &'static Device, size: usize) -> Result {
    let create =
        || Ok(Physical { _charge: device.charge(size)?, memory: ze::PhysicalMemory::new(&device.ze, size)? });
    let block = Block {
        physical: Arc::new(memory::reclaiming(create)?),
        device: device.ordinal,
        size,
        turn: Turn::default(),
    };
    LEDGER.lock().blocks.insert(crate::runtime::unique_id(), block);
    Ok(())
}

/// The range that starts at `address`.
pub(super) fn find(address: u64) -> Result<Arc<Range>> {
    LEDGER.lock().range(address).map(|state| state.range.clone())
}

/// Frees an allocation after the stream's work. Without a stream, all work must have ended.
pub fn free(address: u64, stream: Option<&Stream>) -> Result {
    let at = stream.map(Point::now).transpose()?;
    LEDGER.lock().free(address, at)
}

/// Gives back the memory that no graph is using, on one device or on all.
pub fn trim(device: Option<&Device>) {
    LEDGER.lock().trim(device.map(|device| device.ordinal));
}

pub fn totals<T>(device: &Device, access: impl FnOnce(&mut Totals) -> T) -> T {
    let mut ledger = LEDGER.lock();
    ledger.tidy();
    access(ledger.totals.entry(device.ordinal).or_default())
}
