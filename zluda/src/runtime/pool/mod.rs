//! Stream-ordered allocation.
//!
//! A [`Pool`] cuts allocations from the chunks of its [`arena`]. A free leaves a [gap](gaps) that carries a
//! marker in the freeing stream, so that stream can reuse the memory at once, and others when the marker is
//! reached. Pools and their allocations belong to no context. The [`registry`] knows them all.

mod arena;
mod gaps;
pub mod registry;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use self::arena::{Arena, GRANULE_BYTES};
use self::gaps::{Free, Piece};
use super::command::Command;
use super::config::CONFIG;
use super::device::{Device, Limits};
use super::handle::Handle;
use super::location::{Access, Grants, Location};
use super::memory::{self, Allocation, Backing, Residence};
use super::stream::Stream;
use super::{check, platform};
use crate::error::{Error, Result};

/// What a pool's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pinned(Location),
    /// With the location that it prefers.
    Managed(Option<Location>),
}

impl Kind {
    pub fn location(self) -> Option<Location> {
        match self {
            Self::Pinned(location) => Some(location),
            Self::Managed(location) => location,
        }
    }

    pub(super) fn residence(self) -> Residence {
        match self {
            Self::Pinned(Location::Device(_)) => Residence::Device,
            Self::Pinned(_) => Residence::Host,
            Self::Managed(_) => Residence::Managed,
        }
    }

    /// The device that the memory is allocated against.
    fn device(self) -> Result<&'static Device> {
        self.location().and_then(Location::device).map_or_else(|| platform::device(0), Ok)
    }
}

/// A count of bytes, and the highest that it has been.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub current: u64,
    pub highest: u64,
}

impl Usage {
    pub(super) fn add(&mut self, bytes: u64) {
        self.current += bytes;
        self.highest = self.highest.max(self.current);
    }
}

/// What the program can set.
#[derive(Clone, Copy)]
pub struct Policy {
    /// The bytes that the pool keeps when the host synchronises.
    pub release_threshold: u64,
    /// Whether a stream reuses a free that an event has ordered it after.
    pub follows_events: bool,
    /// Whether a free that has ended is reused before the host has synchronised.
    pub is_opportunistic: bool,
    /// Whether a stream may be made to wait for another one's free.
    pub adds_dependencies: bool,
}

pub struct Pool {
    pub handle: Handle,
    pub kind: Kind,
    /// The most bytes that it may reserve, or zero for no limit.
    pub max_bytes: u64,
    state: Mutex<State>,
}

struct State {
    policy: Policy,
    arena: Arena,
    used: Usage,
    grants: Grants,
    frees: u64,
}

/// The memory of one allocation.
pub struct Block {
    pub pool: Arc<Pool>,
    piece: Piece,
}

impl Pool {
    fn new(handle: Handle, kind: Kind, max_bytes: u64) -> Self {
        let policy = Policy {
            release_threshold: 0,
            follows_events: true,
            is_opportunistic: true,
            adds_dependencies: true,
        };
        let state = State {
            policy,
            arena: Arena::default(),
            used: Usage::default(),
            grants: Grants::default(),
            frees: 0,
        };
        Self { handle, kind, max_bytes, state: Mutex::new(state) }
    }

    /// Allocates memory for the work that `stream` is given from now on.
    pub fn allocate(self: &Arc<Self>, size: usize, stream: &Stream) -> Result<u64> {
        stream.context.health.check()?;
        if size == 0 {
            return Ok(0);
        }
        // No address space has this many bytes, and below it no sum overflows.
        if size >= 1 << 56 {
            return Err(Error::OUT_OF_MEMORY);
        }
        let padded = check::with_gap(size).next_multiple_of(Limits::PITCH_ALIGNMENT) as u64;
        let (device, mut state) = (self.kind.device()?, self.state.lock());
        if self.own_limit().is_some_and(|limit| state.used.current + size as u64 > limit) {
            return Err(Error::OUT_OF_MEMORY);
        }
        let start = self.find_room(&mut state, padded, stream)?;
        let piece = state.arena.gaps.take(start, padded);
        state.used.add(size as u64);
        drop(state);
        let allocation =
            memory::insert_unowned(device, start, size, Backing::Pooled(Block { pool: self.clone(), piece }));
        if let Kind::Managed(preferred @ Some(_)) = self.kind {
            allocation.hints.lock().change(allocation.range.clone(), |page| page.preferred = preferred);
        }
        Ok(start)
    }

    /// The start of a gap that the stream can use, by the cheapest means that finds one.
    fn find_room(&self, state: &mut MutexGuard<State>, size: u64, stream: &Stream) -> Result<u64> {
        let (lane, policy) = (stream.lane.id, state.policy);
        if let Some(start) = state.arena.gaps.best_fit(lane, size) {
            return Ok(start);
        }
        let followed = if policy.follows_events { *stream.lane.followed.lock() } else { Default::default() };
        if let Some(start) =
            followed.into_iter().flatten().find_map(|seen| state.arena.gaps.best_fit_after(seen, size))
        {
            return Ok(start);
        }
        if policy.is_opportunistic {
            state.arena.gaps.retire();
            if let Some(start) = state.arena.gaps.best_fit(lane, size) {
                return Ok(start);
            }
        }
        // A host that runs far ahead of the device must not fill it with memory that is as good as free.
        let pending: u64 = state.arena.gaps.pending().map(|(gap, _)| gap.size()).sum();
        if pending > self.kind.device()?.ze.memory_bytes / 4
            && let Some(start) = state.follow_free(size, stream)?
        {
            return Ok(start);
        }
        state.release_excess();
        if let Some(start) = self.grow(state, size)? {
            return Ok(start);
        }
        if let Some(start) = state.follow_free(size, stream)? {
            return Ok(start);
        }
        if size > self.limit().saturating_sub(state.used.current) {
            return Err(Error::OUT_OF_MEMORY);
        }

        // No gap is large enough, so whole chunks must make way for a larger one.
        let awaited = state
            .arena
            .gaps
            .pending()
            .filter(|(_, free)| policy.adds_dependencies || free.progress.lane == lane);
        let markers: Vec<_> = awaited.map(|(_, free)| free.marker.clone()).collect();
        MutexGuard::unlocked(state, || {
            markers.iter().try_for_each(|marker| marker.wait()).map(|()| registry::release_idle())
        })?;
        match state.arena.gaps.best_fit(lane, size) {
            Some(start) => Ok(start),
            None => self.grow(state, size)?.ok_or(Error::OUT_OF_MEMORY),
        }
    }

    /// The start of a new chunk, unless there is no memory for one.
    fn grow(&self, state: &mut State, size: u64) -> Result<Option<u64>> {
        match state.arena.grow(self.kind, size, self.limit()) {
            Err(error) if error.code == Error::OUT_OF_MEMORY.code => Ok(None),
            grown => grown.map(Some),
        }
    }

    fn own_limit(&self) -> Option<u64> {
        self.max_bytes.checked_next_multiple_of(GRANULE_BYTES).filter(|&bytes| bytes != 0)
    }

    /// The most that it may reserve.
    fn limit(&self) -> u64 {
        // A program may count on filling a limited pool to the byte, whatever gaps the checks need.
        let own = self.own_limit().filter(|_| !CONFIG.check);
        let device = self.kind.device().ok().filter(|_| self.kind.residence() == Residence::Device);
        own.into_iter().chain(device.map(|device| device.ze.memory_bytes)).min().unwrap_or(u64::MAX)
    }

    /// Gives back what it can, and keeps at least `kept` bytes.
    pub fn trim(&self, kept: u64) {
        let arena = &mut self.state.lock().arena;
        arena.gaps.retire();
        arena.release(|_, after| after >= kept);
    }

    pub fn policy(&self) -> Policy {
        self.state.lock().policy
    }

    pub fn set_policy(&self, change: impl FnOnce(&mut Policy)) {
        change(&mut self.state.lock().policy);
        registry::note_excess();
    }

    /// Shows `access` the bytes that are reserved, and those that are in use.
    pub fn usage<T>(&self, access: impl FnOnce(&mut Usage, &mut Usage) -> T) -> T {
        let State { arena, used, .. } = &mut *self.state.lock();
        access(&mut arena.reserved, used)
    }

    pub fn access(&self, location: Location) -> Access {
        if self.is_open_to(location) { Access::ReadWrite } else { self.state.lock().grants.of(location) }
    }

    pub fn set_access(&self, grants: &[(Location, Access)]) -> Result {
        if grants.iter().any(|&(location, access)| self.is_open_to(location) && access != Access::ReadWrite) {
            return Err(Error::INVALID_DEVICE.because("a pool's own location cannot lose access to it"));
        }
        if self.kind.residence() == Residence::Device {
            Grants::check(self.kind.device()?, grants)?;
        }
        self.state.lock().grants.set(grants);
        Ok(())
    }

    fn is_open_to(&self, location: Location) -> bool {
        !matches!(self.kind, Kind::Pinned(own) if own.ordinal() != location.ordinal())
    }
}

impl State {
    /// Makes the stream wait for the earliest free that leaves `size` bytes, and returns their start.
    fn follow_free(&self, size: u64, stream: &Stream) -> Result<Option<u64>> {
        let fitting =
            self.arena.gaps.pending().filter(|(gap, _)| self.policy.adds_dependencies && gap.size() >= size);
        let Some((gap, free)) = fitting.min_by_key(|(_, free)| free.order) else { return Ok(None) };
        stream.submit(Command::Wait(free.marker.clone()))?;
        Ok(Some(gap.range.start))
    }

    fn release_excess(&mut self) {
        let threshold = self.policy.release_threshold;
        self.arena.release(|before, _| before > threshold);
    }
}

impl Block {
    /// Frees the block's allocation after the work of `stream`. Without one, its own use must have ended.
    pub(super) fn free(&self, allocation: &Allocation, stream: Option<&Stream>) -> Result {
        // The lock keeps the order of the frees the same as that of their markers.
        let mut state = self.pool.state.lock();
        let mut piece = self.piece.clone();
        if let Some(stream) = stream {
            state.frees += 1;
            let marker = stream.mark(false)?;
            check::allow_until(&marker, allocation);
            piece.after = Some(Free { progress: stream.lane.progress(), order: state.frees, marker });
        }
        memory::withdraw(allocation)?;
        state.used.current -= allocation.size() as u64;
        state.arena.gaps.insert(piece);
        registry::note_excess();
        Ok(())
    }
}

/// Frees device memory after the work that `stream` has been given.
pub fn free_in_order(address: u64, stream: &Stream) -> Result {
    if stream.is_capturing() {
        return stream.capture_with(|graph, after| Ok((graph.add_free(after, address)?, ())));
    }
    let allocation = memory::starting_at(address, "device", Backing::is_freed_as_device_memory)?;
    if matches!(allocation.backing, Backing::Graph) {
        return super::graph::ledger::free(address, Some(stream));
    }
    if let Backing::Pooled(block) = &allocation.backing {
        return block.free(&allocation, Some(stream));
    }
    let marker = stream.mark(false)?;
    check::allow_until(&marker, &allocation);
    memory::withdraw(&allocation)?;
    registry::keep_until(marker, allocation);
    Ok(())
}
